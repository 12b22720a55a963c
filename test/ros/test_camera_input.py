"""CameraInput alone, polled by the test, so that the order of arrival is under its control."""

import numpy as np
import pytest
from rclpy.duration import Duration
from sensor_msgs.msg import CameraInfo, Image

from face_tracker_ros import Camera, Settings
from face_tracker_ros.messages.image import get_stamp_ns
from face_tracker_ros.ros import camera_input as camera_input_module
from face_tracker_ros.ros.camera_input import CameraInput
from face_tracker_ros.ros.depth_input import decode_depth
from test.support.camera_driver import create_camera_info, create_header, create_raw_image, get_frame_stamp_ns
from test.support.node_harness import TIMEOUT_SECONDS


class InputFixture:
    def __init__(self, harness, queue_size=1):
        self.frames = []
        types = {"image_raw": Image, "depth_image": Image, "camera_info": CameraInfo}
        self._publishers = {topic: harness.node.create_publisher(types[topic], topic, 10) for topic in types}
        self._input = CameraInput(harness.node, Settings(queue_size=queue_size), self.frames.append)
        harness.wait_until(lambda: all(publisher.get_subscription_count() for publisher in self._publishers.values()))

    def publish_message(self, topic, message):
        self._publishers[topic].publish(message)
        assert self._publishers[topic].wait_for_all_acked(Duration(seconds=TIMEOUT_SECONDS))

    def publish_image(self, index, frame_id="front"):
        header = create_header(get_frame_stamp_ns(index), frame_id)
        self.publish_message("image_raw", create_raw_image(np.zeros((48, 64), np.uint8), header, "mono8"))

    def publish_depth(self, index):
        header = create_header(get_frame_stamp_ns(index) + 5_000_000, "front")
        self.publish_message(
            "depth_image", create_raw_image(np.full((24, 32), 500 + index, np.uint16), header, "16UC1")
        )

    def publish_info(self, frame_id="front", fov_deg=60):
        self.publish_message("camera_info", create_camera_info(Camera.from_fov(64, 48, fov_deg), frame_id))

    def poll_frames(self):
        """The frames that can be dispatched now. Several polls, because a loaded machine may cut each one short."""
        self.frames.clear()
        for _ in range(8):
            self._input.poll_messages(0.01)
        return self.frames


@pytest.fixture
def long_waits(monkeypatch):
    monkeypatch.setattr(camera_input_module, "MAX_DEPTH_WAIT_SECONDS", TIMEOUT_SECONDS)
    monkeypatch.setattr(camera_input_module, "MAX_CAMERA_INFO_WAIT_SECONDS", TIMEOUT_SECONDS)
    monkeypatch.setattr("face_tracker_ros.ros.depth_input.DEPTH_TIMEOUT_SECONDS", TIMEOUT_SECONDS)


def get_depths(frames):
    return [frame.depth_message and decode_depth(frame.depth_message)[0, 0] for frame in frames]


@pytest.mark.parametrize("queue_size", [1, 3])
def test_full_queue_keeps_the_newest_images(harness, queue_size):
    fixture = InputFixture(harness, queue_size)
    fixture.publish_info()
    for index in range(8):
        fixture.publish_image(index)
    stamps = [get_stamp_ns(frame.image_message) for frame in fixture.poll_frames()]
    assert stamps == [get_frame_stamp_ns(index) for index in range(8 - queue_size, 8)]


def test_each_new_frame_id_waits_for_its_own_camera_info(harness, long_waits):
    fixture = InputFixture(harness)
    calibrations = []
    for frame_id, fov_deg in (("front", 60), ("rear", 90)):
        fixture.publish_image(0, frame_id)
        assert not fixture.poll_frames()
        fixture.publish_info(frame_id, fov_deg)
        calibrations.append(fixture.poll_frames()[0].calibration)
    assert None not in calibrations and calibrations[0] != calibrations[1]


def test_depth_is_paired_whether_it_arrives_before_or_after_its_image(harness, long_waits):
    fixture = InputFixture(harness)
    fixture.publish_info()
    fixture.publish_depth(0)
    fixture.publish_depth(1)
    fixture.publish_image(0)
    assert get_depths(fixture.poll_frames()) == [500]
    fixture.publish_image(2)
    assert not fixture.poll_frames()
    fixture.publish_depth(2)
    assert get_depths(fixture.poll_frames()) == [502]


def test_wait_for_depth_ends_at_a_later_depth_image_or_a_later_image(harness, long_waits):
    fixture = InputFixture(harness)
    fixture.publish_info()
    fixture.publish_depth(1)
    fixture.publish_image(0)
    assert get_depths(fixture.poll_frames()) == [None]
    fixture.publish_image(2)
    assert not fixture.poll_frames()
    fixture.publish_image(3)
    assert get_depths(fixture.poll_frames()) == [None]


def test_wait_for_depth_times_out(harness):
    fixture = InputFixture(harness)
    fixture.publish_info()
    fixture.publish_depth(0)
    fixture.publish_image(1)
    assert get_depths(fixture.poll_frames()) == [None]
