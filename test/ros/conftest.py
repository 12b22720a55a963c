import math
from importlib.util import find_spec

import pytest

collect_ignore_glob = [] if find_spec("rclpy") else ["test_*.py"]


@pytest.fixture(scope="session")
def ros_context():
    import rclpy

    from face_tracker_ros.tracker import warm_up
    from test.support.node_harness import init_ros

    warm_up()  # fills numba's cache once, for every node that the tests start
    init_ros()
    yield
    rclpy.shutdown()


@pytest.fixture
def no_camera_timeout(monkeypatch):
    """On a loaded machine, a pause between two images would otherwise end the visits."""
    monkeypatch.setattr("face_tracker_ros.ros.pipeline.MAX_IDLE_TIMER_COUNT", math.inf)


@pytest.fixture
def harness(ros_context):
    from test.support.node_harness import NodeHarness

    with NodeHarness() as harness:
        yield harness
        assert "Traceback" not in harness.log
