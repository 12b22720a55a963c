"""A simulated camera driver for the node's tests and benchmarks, and the Python API's results for the same frames."""

from array import array

import cv2
import numpy as np
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from face_tracker_ros import FaceTracker, Settings
from face_tracker_ros.messages.fields import build_header
from face_tracker_ros.messages.image import get_stamp_ns
from face_tracker_ros.ros.message_factory import create_message

OPTICAL_FRAME = "camera_optical_frame"
FRAME_PERIOD_NS = 33_333_333
START_STAMP_NS = 1_700_000_000_123_456_789
CONVERGENCE_FRAME_COUNT = 15


def get_frame_stamp_ns(index):
    return START_STAMP_NS + index * FRAME_PERIOD_NS


def create_header(stamp_ns, frame_id=OPTICAL_FRAME):
    return build_header(create_message, stamp_ns, frame_id)


def create_raw_image(pixels, header, encoding):
    height, width = pixels.shape[:2]
    data = array("B", pixels.tobytes())
    return Image(header=header, height=height, width=width, encoding=encoding, step=len(data) // height, data=data)


def encode_image(bgr_image, stamp_ns=0, encoding="bgr8", frame_id=OPTICAL_FRAME):
    """The encodings "jpeg" and "png" give a CompressedImage."""
    header = create_header(stamp_ns, frame_id)
    if encoding in ("jpeg", "png"):
        _, data = cv2.imencode(f".{encoding}", bgr_image)
        return CompressedImage(header=header, format=encoding, data=array("B", data.tobytes()))
    if encoding == "yuv422_yuy2":
        yuv = cv2.cvtColor(bgr_image, cv2.COLOR_BGR2YUV)
        pixels = yuv[..., :2].copy()
        pixels[:, 1::2, 1] = yuv[:, ::2, 2]
    elif encoding == "mono8":
        pixels = cv2.cvtColor(bgr_image, cv2.COLOR_BGR2GRAY)
    else:
        pixels = {"bgr8": bgr_image, "rgb8": bgr_image[..., ::-1]}[encoding]
    return create_raw_image(pixels, header, encoding)


def create_camera_info(camera, frame_id=OPTICAL_FRAME):
    return CameraInfo(
        header=create_header(0, frame_id),
        width=camera.width,
        height=camera.height,
        k=np.array([camera.fx, 0, camera.cx, 0, camera.fy, camera.cy, 0, 0, 1], float),
        distortion_model=camera.distortion_model,
        d=array("d", camera.distortion),
    )


def flatten_pose(pose):
    position = pose.position
    orientation = pose.orientation
    return [position.x, position.y, position.z, orientation.x, orientation.y, orientation.z, orientation.w]


def flatten_pose_arrays(messages):
    return [[flatten_pose(pose) for pose in message.poses] for message in messages]


def get_status_values(status):
    return {pair.key: pair.value for pair in status.values}


def track_offline(frames, camera, **settings):
    """Each frame's FrameResult."""
    tracker = FaceTracker(camera, Settings(**settings))
    return [tracker.process(frame, get_frame_stamp_ns(index) / 1e9) for index, frame in enumerate(frames)]


def compute_offline_poses(frames, camera, **settings):
    """In the form of `flatten_pose_arrays`."""
    results = track_offline(frames, camera, **settings)
    assert any(result.faces for result in results)
    return [[[*face.position, *face.orientation] for face in result.faces] for result in results]


class CameraDriver:
    """Publishes each image once the node has responded to the previous one on ~/faces.

    Create it after the test's subscriptions, as it waits for the node to discover them.
    """

    def __init__(self, harness, topic="image_raw", message_class=Image):
        self.harness = harness
        self.frame_id = OPTICAL_FRAME
        self.frame_count = 0
        self.responses = harness.record_topic("~/faces")
        self.publisher = harness.node.create_publisher(message_class, topic, 100)
        harness.wait_for_matching(self.publisher)

    def create_next_image(self, frame, encoding="bgr8"):
        image = encode_image(frame, get_frame_stamp_ns(self.frame_count), encoding, self.frame_id)
        self.frame_count += 1
        return image

    def publish_and_wait(self, image):
        """Returns the first new response that has the image's stamp."""
        start_index = len(self.responses)
        self.publisher.publish(image)

        def find_responses():
            return [message for message in self.responses[start_index:] if get_stamp_ns(message) == get_stamp_ns(image)]

        return self.harness.wait_until(find_responses)[0]

    def play_frames(self, frames, encoding="bgr8"):
        return [self.publish_and_wait(self.create_next_image(frame, encoding)) for frame in frames]

    def measure_pose(self, frame, encoding="bgr8"):
        """The converged pose in a still image."""
        response = self.play_frames([frame] * CONVERGENCE_FRAME_COUNT, encoding)[-1]
        assert response.poses
        return flatten_pose(response.poses[0])
