"""A camera for the node's benchmarks: a real face at 30 Hz, with a camera_info after each image."""

import argparse
import time
from pathlib import Path

import cv2
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import serialize_message
from sensor_msgs.msg import CameraInfo, CompressedImage

from face_tracker_ros.demo import clip
from face_tracker_ros.geometry.camera import Camera
from test.support.camera_driver import FRAME_PERIOD_NS, create_camera_info, create_header, encode_image

VGA_CAMERA = Camera.from_fov(640, 480, 60)
MAX_VIDEO_FRAME_COUNT = 150


def create_argument_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--video", type=Path, help="a clip with one face (default: the demo's, enlarged)")
    parser.add_argument("--no-profile", action="store_true", help="use Fast DDS's defaults, unlike the launch files")
    return parser


def load_frames(video_path):
    if video_path is None:
        return clip.load_frames()
    capture = cv2.VideoCapture(str(video_path))
    frames = [frame for _ in range(MAX_VIDEO_FRAME_COUNT) if (frame := capture.read()[1]) is not None]
    if not frames:
        raise SystemExit(f"cannot read {video_path}")
    return frames


def encode_loop(frames, encoding, camera=VGA_CAMERA):
    """Image messages of the frames forward and then backward, so that they loop with no cut."""
    images = [encode_image(cv2.resize(frame, (camera.width, camera.height)), encoding=encoding) for frame in frames]
    return images + images[::-1]


class ImageStream:
    """Publishes the images in a loop."""

    def __init__(self, harness, images, reliability="RELIABLE", camera=VGA_CAMERA):
        self.harness = harness
        self.frame_count = 0
        self._images = images
        self._info = create_camera_info(camera)
        qos = QoSProfile(depth=10, reliability=ReliabilityPolicy[reliability])
        topic = "image_raw/compressed" if isinstance(images[0], CompressedImage) else "image_raw"
        self.publisher = harness.node.create_publisher(type(images[0]), topic, qos)
        self._info_publisher = harness.node.create_publisher(CameraInfo, "camera_info", qos)

    def publish_frame(self):
        """Returns the time at which the serialized image was handed to ROS."""
        image = self._images[self.frame_count % len(self._images)]
        image.header = self._info.header = create_header(self.frame_count * FRAME_PERIOD_NS)
        serialized = serialize_message(image)
        publish_time = time.perf_counter()
        self.publisher.publish(serialized)
        self._info_publisher.publish(self._info)
        self.frame_count += 1
        return publish_time

    def play_frames(self, frame_count):
        """In real time. Returns the publish time of each stamp."""
        publish_times = {}
        next_frame_time = time.perf_counter()
        for _ in range(frame_count):
            stamp_ns = self.frame_count * FRAME_PERIOD_NS
            publish_times[stamp_ns] = self.publish_frame()
            # Like a camera, it sends no burst to make up for a stall.
            next_frame_time = max(next_frame_time + FRAME_PERIOD_NS / 1e9, time.perf_counter() + FRAME_PERIOD_NS / 2e9)
            while (remaining_seconds := next_frame_time - time.perf_counter()) > 0:
                self.harness.executor.spin_once(timeout_sec=remaining_seconds)
        return publish_times
