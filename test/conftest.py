import os

import pytest
from hypothesis import HealthCheck, settings
from skimage import data

from face_tracker_ros.demo import clip

# Set before any test imports rclpy or onnxruntime, and inherited by the processes that tests start.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"

# The same examples on every run, however slow the machine.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def read_only(image):
    """Session fixtures are shared: a test that wants to draw on one must copy it."""
    image.flags.writeable = False
    return image


@pytest.fixture(scope="session")
def carphone():
    """120 BGR frames of 176x144 at 30 Hz, of a man who talks in a car."""
    return [read_only(frame) for frame in clip.load_frames()]


@pytest.fixture(scope="session")
def astronaut():
    """A 512x512 BGR portrait."""
    return read_only(data.astronaut()[..., ::-1].copy())
