"""A stop signal ends the node with exit status 0 and no traceback (which the harness checks), in every phase."""

import re
import signal

import pytest

from face_tracker_ros.ros import READY_LOG_PREFIX
from test.support.camera_driver import CameraDriver
from test.support.node_harness import TIMEOUT_SECONDS


def test_signal_during_imports(harness):
    harness.spawn_process(environment={"PYTHONPROFILEIMPORTTIME": "1"})
    harness.wait_until(lambda: re.search(r"\| +(numpy|rclpy)", harness.log))
    assert harness.stop_process(signal.SIGTERM) == 0


def test_signal_during_compilation(harness, tmp_path):
    harness.spawn_process(environment={"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CACHE_LOCATOR_CLASSES": ""})
    harness.wait_until(lambda: any(tmp_path.rglob("*.nbi")))
    assert harness.stop_process(signal.SIGINT) == 0
    assert READY_LOG_PREFIX not in harness.log


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_repeated_signals_while_tracking_still_publish_the_left_event(harness, carphone, signal_number):
    harness.start_process()
    events = harness.record_topic("~/events")
    driver = CameraDriver(harness)
    driver.play_frames(carphone[:30])
    image = driver.create_next_image(carphone[30])
    for _ in range(100):
        driver.publisher.publish(image)
        harness.process.send_signal(signal_number)
    assert harness.process.wait(TIMEOUT_SECONDS) == 0
    harness.process = None
    harness.wait_until(lambda: events and events[-1].status[-1].name == "left")
