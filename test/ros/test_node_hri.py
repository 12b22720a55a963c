"""ROS4HRI. PyPI has no hri_msgs, so most of these run only where ROS provides it."""

import re
from importlib.util import find_spec

import pytest

from face_tracker_ros.messages.hri import FACE_TOPICS
from face_tracker_ros.messages.image import decode_bgr_image
from face_tracker_ros.ros.hri_publishers import IDS_TOPIC, IDS_TYPE
from face_tracker_ros.ros.message_factory import get_message_class
from test.support.camera_driver import CameraDriver
from test.support.node_harness import NodeHarness

requires_hri_msgs = pytest.mark.skipif(find_spec("hri_msgs") is None, reason="hri_msgs is not installed")


def start_hri_node(harness):
    """Returns the messages of the id list, on a topic that is private to the test."""
    harness.start_thread("-r", f"{IDS_TOPIC}:=tracked", ros4hri=True)
    return harness.record_topic("tracked", IDS_TYPE)


def test_ros4hri_is_refused_without_hri_msgs(harness, carphone, monkeypatch):
    monkeypatch.setattr("face_tracker_ros.ros.hri_publishers.find_spec", lambda name: None)
    harness.start_thread(ros4hri=True)
    assert harness.log.count("apt install ros-$ROS_DISTRO-hri-msgs") == 1
    assert harness.get_parameter("ros4hri") is False
    result = harness.set_parameter("ros4hri", True)
    assert not result.successful and "hri-msgs" in result.reason
    CameraDriver(harness).measure_pose(carphone[0])


@requires_hri_msgs
def test_face_topics_exist_while_the_face_is_tracked(harness, carphone):
    id_lists = start_hri_node(harness)
    driver = CameraDriver(harness)
    driver.measure_pose(carphone[0])
    (face_id,) = harness.wait_until(lambda: id_lists and id_lists[-1].ids)
    assert re.fullmatch(r"f\d{4}", face_id)
    received = [
        harness.record_topic(f"/humans/faces/{face_id}/{name}", type_name, qos=1)
        for name, (type_name, _) in FACE_TOPICS.items()
    ]
    harness.wait_until(lambda: all(received), lambda: driver.play_frames(carphone[:1]))
    roi, landmarks, facs, cropped, aligned = (messages[-1] for messages in received)
    nose = landmarks.landmarks[landmarks.NOSE]
    assert roi.xmin < nose.x < roi.xmax and roi.ymin < nose.y < roi.ymax
    assert facs.confidence[facs.JAW_DROP] > 0 and facs.confidence[facs.CHEEK_RAISER] == 0
    assert decode_bgr_image(cropped).shape == decode_bgr_image(aligned).shape == (128, 128, 3)
    harness.wait_until(lambda: not id_lists[-1].ids)
    harness.wait_until(lambda: not harness.node.count_publishers(f"/humans/faces/{face_id}/roi"))


@requires_hri_msgs
def test_id_outlives_a_few_missed_frames_and_ends_with_ros4hri(harness, carphone, no_camera_timeout):
    id_lists = start_hri_node(harness)
    driver = CameraDriver(harness)
    driver.measure_pose(carphone[0])
    responses = driver.play_frames([carphone[0] * 0] * 20)
    harness.wait_until(lambda: id_lists and id_lists[-1].header == responses[-1].header)
    assert not responses[4].poses
    assert id_lists[-16].ids == ["f0001"] and not id_lists[-1].ids

    driver.measure_pose(carphone[0])
    harness.wait_until(lambda: id_lists[-1].ids)
    assert harness.set_parameter("ros4hri", False).successful
    harness.wait_until(lambda: not id_lists[-1].ids, lambda: driver.play_frames(carphone[:1]))
    harness.wait_until(lambda: not harness.node.count_publishers(f"{harness.namespace}/tracked"))


@requires_hri_msgs
def test_second_node_stays_off_the_topics_until_the_first_stops(harness):
    topic = f"{harness.namespace}/tracked"

    def get_publisher_namespaces():
        return [publisher.node_namespace for publisher in harness.node.get_publishers_info_by_topic(topic)]

    with NodeHarness() as first:
        first.start_thread("-r", f"{IDS_TOPIC}:={topic}", ros4hri=True)
        start_hri_node(harness)
        harness.wait_for_log(f"because {first.namespace}/face_tracker publishes it")
        assert get_publisher_namespaces() == [first.namespace]
    harness.wait_until(lambda: get_publisher_namespaces() == [harness.namespace])


@requires_hri_msgs
def test_node_yields_the_topics_to_another_program(harness):
    start_hri_node(harness)
    harness.node.create_publisher(get_message_class(IDS_TYPE), "tracked", 1)
    harness.wait_for_log("/probe publishes it")
    assert harness.node.count_publishers(f"{harness.namespace}/tracked") == 1
