"""The node's output topics, compared with the Python API."""

from collections import Counter
from importlib.util import find_spec

import numpy as np
import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.qos import qos_profile_sensor_data
from std_srvs.srv import Trigger

from face_tracker_ros import ACTION_UNITS, Camera
from face_tracker_ros.demo import clip
from face_tracker_ros.messages.image import decode_bgr_image, get_stamp_ns
from test.support.camera_driver import (
    OPTICAL_FRAME,
    CameraDriver,
    compute_offline_poses,
    flatten_pose,
    flatten_pose_arrays,
    get_frame_stamp_ns,
    get_status_values,
    track_offline,
)
from test.support.node_harness import LATCHED_QOS

CAMERA = Camera.from_fov(176, 144, 60)


def get_events(messages):
    return [(status.name, get_status_values(status)) for message in messages for status in message.status]


def test_topics_of_the_followed_face_equal_the_python_api(harness):
    frames = clip.load_occluded_frames()
    results = track_offline(frames, CAMERA)
    followed = {index: face for index, result in enumerate(results) for face in result.faces if face.followed}
    assert len(followed) > 60 and not followed.keys() & set(clip.OCCLUDED_FRAMES)
    harness.start_thread()
    topics = ("~/head_pose", "~/gaze_target", "~/action_units", "~/action_units_stamped")
    received = [harness.record_topic(topic) for topic in topics]
    gazes = harness.record_topic("~/eye_gaze")
    best_effort_poses = harness.record_topic("~/head_pose", qos=qos_profile_sensor_data)
    CameraDriver(harness).play_frames(frames)

    harness.wait_until(lambda: min(map(len, received)) >= len(followed))
    for (index, face), pose, target, units, stamped_units in zip(followed.items(), *received, strict=True):
        assert (get_stamp_ns(pose), pose.header.frame_id) == (get_frame_stamp_ns(index), OPTICAL_FRAME)
        assert pose.header == target.header == stamped_units.header
        assert flatten_pose(pose.pose) == [*face.position, *face.orientation]
        assert [target.point.x, target.point.y, target.point.z] == face.gaze_target.tolist()
        assert list(units.data) == face.action_units.astype(np.float32).tolist()
        assert list(stamped_units.position) == face.action_units.tolist()
        assert units.layout.dim[0].label.split(",") == stamped_units.name == list(ACTION_UNITS)
    gaze_stamps = [get_frame_stamp_ns(index) for index, face in followed.items() if face.gaze_direction is not None]
    harness.wait_until(lambda: len(gazes) >= len(gaze_stamps))
    assert list(map(get_stamp_ns, gazes)) == gaze_stamps
    assert best_effort_poses
    assert harness.log.count("No calibration") == 1


def test_topics_of_all_faces_equal_the_python_api(harness, carphone, no_camera_timeout):
    frames = [np.hstack([frame, frame[:, ::-1]]) for frame in carphone[:30]]
    camera = Camera.from_fov(352, 144, 60)
    results = track_offline(frames, camera, max_faces=2)
    expected_poses = compute_offline_poses(frames, camera, max_faces=2)
    harness.start_thread(max_faces=2, frame_id="eye")
    infos = harness.record_topic("~/faces_info")
    events = harness.record_topic("~/events")
    meshes = harness.record_topic("~/mesh", qos=1)
    markers = harness.record_topic("~/markers", qos=1)
    responses = CameraDriver(harness).play_frames(frames)

    assert flatten_pose_arrays(responses) == expected_poses
    last = responses[-1]
    assert last.header.frame_id == "eye" and len(last.poses) == 2
    harness.wait_until(lambda: len(infos) == len(frames) and meshes and meshes[-1].header == last.header)
    for result, response, info in zip(results, responses, infos, strict=True):
        assert info.header == response.header
        for face, values in zip(result.faces, map(get_status_values, info.status), strict=True):
            assert (values["id"], values["followed"]) == (str(face.id), str(face.followed).lower())
            signals = [float(values[key]) for key in ("eye_contact", "speaking", "liveness", *ACTION_UNITS)]
            expected = [face.eye_contact, face.speaking, face.liveness, *face.action_units]
            assert signals == pytest.approx(expected, abs=1e-3)
    expected_events = [(event.name, event.face_id) for result in results for event in result.events]
    harness.wait_until(lambda: len(get_events(events)) >= len(expected_events))
    assert [(name, int(values["id"])) for name, values in get_events(events)] == expected_events
    points = np.array([[point.x, point.y, point.z] for point in meshes[-1].points])
    for pose, face_points in zip(last.poses, np.split(points, 2), strict=True):
        assert np.linalg.norm(face_points - flatten_pose(pose)[:3], axis=1).max() < 0.2
    harness.wait_until(lambda: markers and [marker.ns for marker in markers[-1].markers].count("label") == 2)


@pytest.mark.parametrize(("topic", "package"), [("/tf", "tf2_msgs"), ("~/detections", "vision_msgs")])
def test_optional_message_package_gives_its_topic_or_one_warning(harness, carphone, topic, package):
    harness.start_thread(tf_prefix="front")
    is_installed = find_spec(package) is not None
    received = harness.record_topic(topic) if is_installed else []
    driver = CameraDriver(harness)
    pose = driver.measure_pose(carphone[0])
    assert harness.log.count(f"{topic} is not published, because {package}") == (not is_installed)
    if is_installed and topic == "/tf":
        harness.wait_until(lambda: received and received[-1].transforms[0].header == driver.responses[-1].header)
        assert [transform.child_frame_id for transform in received[-1].transforms] == ["face_front1", "gaze_front1"]
        assert received[-1].transforms[0].transform.translation.z == pose[2]
    elif is_installed:
        harness.wait_until(lambda: len(received) == driver.frame_count)
        (detection,) = received[-1].detections
        assert (detection.id, flatten_pose(detection.results[0].pose.pose)) == ("1", pose)


@pytest.mark.parametrize("topic", ["~/debug_image", "~/debug_image/compressed"])
def test_debug_image_is_the_frame_with_the_overlay(harness, astronaut, topic):
    frame = astronaut[:400]
    harness.start_thread()
    driver = CameraDriver(harness)
    driver.measure_pose(frame, "rgb8")
    images = harness.record_topic(topic, qos=1)
    harness.wait_until(lambda: images, lambda: driver.play_frames([frame], "rgb8"))
    assert images[-1].header.frame_id == OPTICAL_FRAME
    difference = np.abs(decode_bgr_image(images[-1])[:400, :512].astype(int) - frame).max(axis=2)
    assert 0.005 < (difference > 40).mean() < 0.5


def test_tracking_is_latched_and_ends_with_the_images_while_the_ros_clock_is_stopped(harness, carphone):
    harness.start_thread(use_sim_time=True)
    states = harness.record_topic("~/tracking", qos=LATCHED_QOS)
    reports = harness.record_diagnostics()
    driver = CameraDriver(harness)
    assert not harness.wait_until(lambda: states)[0].data

    def get_last_values():
        return get_status_values(reports[-1].status[0]) if reports else {"state": None}

    harness.wait_until(
        lambda: states[-1].data and get_last_values()["state"] == "tracking", lambda: driver.play_frames(carphone[:1])
    )
    values = get_last_values()
    assert values["faces"] == "1" and float(values["rate_hz"]) > 0 and float(values["ms_per_frame"]) > 0
    harness.wait_until(lambda: not states[-1].data and get_last_values()["state"] == "no images")
    late_states = harness.record_topic("~/tracking", qos=LATCHED_QOS)
    assert [state.data for state in harness.wait_until(lambda: late_states)] == [False]


@pytest.mark.parametrize("reason", ["camera_stopped", "deactivated", "reset"])
def test_every_start_event_gets_its_end(harness, carphone, reason, request):
    if reason != "camera_stopped":
        request.getfixturevalue("no_camera_timeout")
    harness.start_thread()
    messages = harness.record_topic("~/events")
    CameraDriver(harness).play_frames(carphone[:60])
    if reason == "deactivated":
        harness.call_service(ChangeState, "change_state", transition=Transition(id=Transition.TRANSITION_DEACTIVATE))
    elif reason == "reset":
        harness.call_service(Trigger, "reset")
    harness.wait_until(lambda: get_events(messages)[-1:] == [("left", {"id": "1", "reason": reason})])
    counts = Counter(name for name, _ in get_events(messages))
    assert counts["entered"] == counts["left"]
    for signal in ("eye_contact", "speech", "smile"):
        assert counts[f"{signal}_start"] == counts[f"{signal}_end"]


def test_reset_is_served_while_images_stream_and_gives_a_new_id(harness, carphone):
    harness.start_thread()
    infos = harness.record_topic("~/faces_info")
    driver = CameraDriver(harness)
    client = harness.node.create_client(Trigger, "face_tracker/reset")
    harness.wait_until(client.service_is_ready)

    def measure_id():
        driver.measure_pose(carphone[0])
        harness.wait_until(lambda: len(infos) == driver.frame_count)
        return get_status_values(infos[-1].status[0])["id"]

    first_id = measure_id()
    future = client.call_async(Trigger.Request())
    harness.wait_until(future.done, lambda: driver.play_frames(carphone[:1]))
    assert future.result().success
    assert measure_id() != first_id
