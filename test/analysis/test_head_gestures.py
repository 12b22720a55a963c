import cv2
import numpy as np
import pytest

from face_tracker_ros import Camera, FaceTracker
from face_tracker_ros.analysis.head_gestures import HeadGestureDetector

RATES_HZ = [10, 15, 30, 60]
START_SECONDS = 1.01
JITTER_DEG = 0.1


def detect_gestures(get_yaw_deg, get_pitch_deg, rate_hz, rotation_error_deg=3):
    """Return (time, name) for a head that turns by these functions of the time since START_SECONDS."""
    rng = np.random.default_rng(0)
    detector = HeadGestureDetector(0.0)
    gestures = []
    for time in np.arange(-START_SECONDS, 5, 1 / rate_hz):
        yaw, pitch = np.radians(rng.normal([get_yaw_deg(time), get_pitch_deg(time)], JITTER_DEG))
        rotation = cv2.Rodrigues(np.array([0, 0, yaw]))[0] @ cv2.Rodrigues(np.array([0, pitch, 0]))[0]
        if name := detector.detect_gesture(
            rotation.T @ [-1, 0, 0], np.radians(rotation_error_deg), time + START_SECONDS
        ):
            gestures.append((time, name))
    return gestures


def create_nod(size_deg, frequency_hz, cycle_count):
    return lambda time: size_deg * np.sin(np.pi * np.clip(time * frequency_hz, 0, cycle_count)) ** 2


def create_shake(size_deg, frequency_hz, cycle_count):
    return lambda time: size_deg / 2 * np.sin(2 * np.pi * np.clip(time * frequency_hz, 0, cycle_count))


def create_path(times, angles_deg):
    return lambda time: np.interp(time, times, angles_deg)


@pytest.mark.parametrize("rate_hz", RATES_HZ)
@pytest.mark.parametrize("nod", [(5, 2, 1), (5, 2.5, 3), (20, 1.2, 1), (10, 2, 6)])
@pytest.mark.parametrize("yaw_deg", [0, 50])
def test_nod_is_reported_once_and_promptly(rate_hz, nod, yaw_deg):
    [(time, name)] = detect_gestures(lambda _: yaw_deg, create_nod(*nod), rate_hz)
    assert name == "nod" and time < nod[2] / nod[1] + 0.3


@pytest.mark.parametrize("rate_hz", RATES_HZ)
@pytest.mark.parametrize("shake", [(5, 2, 1.5), (10, 3, 2), (30, 1.2, 1), (12, 2, 6)])
def test_shake_is_reported_once_and_promptly(rate_hz, shake):
    [(time, name)] = detect_gestures(create_shake(*shake), lambda _: 10, rate_hz)
    assert name == "shake" and time < shake[2] / shake[1] + 0.3


def test_two_nods_with_a_pause_are_two_events():
    nod = create_nod(8, 2, 1)
    assert len(detect_gestures(lambda _: 0, lambda time: nod(time) + nod(time - 1.3), 30)) == 2


def test_uncertain_pose_gives_no_gesture():
    assert detect_gestures(lambda _: 0, create_nod(6, 2, 1), 30, rotation_error_deg=8) == []


STILL = create_path([0], [0])
OTHER_MOTIONS = {
    "turn": (create_path([0, 0.3], [0, 30]), STILL),
    "glance": (create_path([0, 0.3, 0.6], [0, 25, 0]), STILL),
    "look_left_and_right": (create_path([0, 0.3, 0.8, 1.2, 1.7, 2], [0, 25, 25, -25, -25, 0]), STILL),
    "look_down": (STILL, create_path([0, 0.25, 0.75, 1], [0, 20, 20, 0])),
    "look_up": (STILL, create_nod(-10, 2, 1)),
    "turn_with_a_dip": (create_path([0, 0.5], [0, 35]), create_nod(6, 2, 1)),
    "slow_sway": (create_shake(20, 0.4, 2), create_nod(8, 0.5, 2)),
    "tremor": (create_shake(2.5, 4, 12), create_nod(2.5, 3, 9)),
}


@pytest.mark.parametrize("rate_hz", RATES_HZ)
@pytest.mark.parametrize("name", OTHER_MOTIONS)
def test_other_motion_is_no_gesture(rate_hz, name):
    assert detect_gestures(*OTHER_MOTIONS[name], rate_hz) == []


@pytest.mark.parametrize("axis", [0, 1])
def test_camera_rotation_is_no_gesture(astronaut, axis):
    camera = Camera.from_fov(512, 512, 50)
    matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    tracker = FaceTracker(camera)
    names = []
    for time in np.arange(0, 2.5, 1 / 30):
        rotation = cv2.Rodrigues(np.eye(3)[axis] * np.radians(create_shake(10, 2, 3)(time - 0.5)))[0]
        assert tracker.track(
            cv2.warpPerspective(astronaut, matrix @ rotation @ np.linalg.inv(matrix), (512, 512)), time
        )
        names += [event.name for event in tracker.events]
    assert "entered" in names and not {"nod", "shake"} & set(names)
