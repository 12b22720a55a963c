import json
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from face_tracker_ros import ACTION_UNITS, Settings
from face_tracker_ros.messages import markers
from face_tracker_ros.messages.fields import FrameOutput
from face_tracker_ros.messages.image import decode_bgr_image
from face_tracker_ros.messages.poses import format_face_id
from face_tracker_ros.messages.topics import TOPICS
from face_tracker_ros.structures.records import SIGNAL_COLUMNS
from face_tracker_ros.structures.results import Event, PoseUncertainty
from test.support.images import create_header
from test.support.posed_faces import create_posed_face, create_result

CONFIG_DIRECTORY = Path(__file__).parents[2] / "config"
HEADER = create_header(7, "eye")
GAZE_DIRECTION = np.array([0.36, 0.48, -0.8])
FACE = replace(
    create_posed_face(yaw_deg=25, face_id=3, au12=0.5),
    gaze_direction=GAZE_DIRECTION,
    eye_contact=0.75,
    speaking=0.25,
    liveness=1.0,
    pose_uncertainty=PoseUncertainty(0.002, 0.03, 0.05, 0.02),
)
FACE_WITHOUT_GAZE = replace(FACE, gaze_direction=None)


def create_message(type_name, /, **fields):
    return SimpleNamespace(**fields)


def build_message(topic, faces, header=HEADER, events=()):
    output = FrameOutput(header, create_result(faces, events=events), Settings())
    return TOPICS[topic].build_message(create_message, output)


def get_values(status):
    return {pair.key: pair.value for pair in status.values}


def get_coordinates(point):
    return np.array([point.x, point.y, point.z])


def compute_rotation(quaternion):
    axis = get_coordinates(quaternion)
    assert axis @ axis + quaternion.w**2 == pytest.approx(1)
    return cv2.Rodrigues(2 * np.arccos(quaternion.w) * axis / np.linalg.norm(axis))[0]


def compute_camera_from_gaze(face):
    head, gaze = build_message("/tf", [face]).transforms
    return compute_rotation(head.transform.rotation) @ compute_rotation(gaze.transform.rotation)


def test_unfollowed_face_appears_only_on_the_topics_for_all_faces():
    faces = [replace(FACE, followed=False)]
    published = {name for name in TOPICS if build_message(name, faces)}
    assert published == {"~/tracking", "~/faces", "~/faces_info", "~/detections", "~/mesh", "~/markers", "/tf"}
    assert build_message("~/tracking", faces).data is False


def test_eye_gaze_starts_between_the_eyes_with_x_along_the_gaze():
    pose = build_message("~/eye_gaze", [FACE]).pose
    assert get_coordinates(pose.position) == pytest.approx(FACE.gaze_target)
    assert compute_rotation(pose.orientation)[:, 0] == pytest.approx(GAZE_DIRECTION)
    assert build_message("~/eye_gaze", [FACE_WITHOUT_GAZE]) is None


def test_gaze_frame_has_z_along_the_gaze_and_falls_back_on_the_head():
    assert compute_camera_from_gaze(FACE)[:, 2] == pytest.approx(GAZE_DIRECTION)
    assert compute_camera_from_gaze(FACE)[1, 1] > 0.8  # y points down
    forward, left, up = FACE.camera_from_head.T
    assert compute_camera_from_gaze(FACE_WITHOUT_GAZE) == pytest.approx(np.column_stack([-left, -up, forward]))


def test_transforms_chain_camera_face_and_gaze_frames():
    head, gaze = build_message("/tf", [FACE]).transforms
    assert (head.header.frame_id, head.child_frame_id) == ("eye", "face_f3")
    assert (gaze.header.frame_id, gaze.child_frame_id) == ("face_f3", "gaze_f3")
    assert gaze.header.stamp == HEADER.stamp
    assert build_message("/tf", [FACE], create_header(7, "")) is None


@pytest.mark.parametrize(
    ("prefix", "face_id", "expected"), [("f", 3, "f0003"), ("f", 123456, "f3456"), ("front", 12, "fr012")]
)
def test_ros4hri_ids_have_five_characters(prefix, face_id, expected):
    assert format_face_id(face_id, Settings(tf_prefix=prefix, ros4hri=True)) == expected
    assert format_face_id(face_id, Settings(tf_prefix=prefix)) == f"{prefix}{face_id}"


def test_faces_info_has_every_signal_of_every_face():
    first, second = build_message("~/faces_info", [FACE, replace(FACE, id=4, followed=False, speaking=1.0)]).status
    values = get_values(first)
    assert list(values)[:4] == ["id", "followed", "confidence", "facing_deg"]
    assert values.keys() >= {*ACTION_UNITS, *SIGNAL_COLUMNS}
    assert [float(values[key]) for key in ("eye_contact", "speaking", "liveness", "au12")] == [0.75, 0.25, 1, 0.5]
    assert [get_values(second)[key] for key in ("id", "followed", "speaking")] == ["4", "false", "1.000"]


def test_detection_has_id_covariance_scores_and_a_box_around_the_mesh():
    (detection,) = build_message("~/detections", [FACE]).detections
    scores = {result.hypothesis.class_id: result.hypothesis.score for result in detection.results}
    assert detection.id == "3"
    assert [scores[name] for name in ("face", "followed", "eye_contact", "au12")] == [FACE.confidence, 1, 0.75, 0.5]
    pose = detection.results[0].pose
    assert get_coordinates(pose.pose.position) == pytest.approx(FACE.position)
    assert pose.covariance.tolist() == FACE.pose_covariance.ravel().tolist() and pose.covariance[0] > 0
    center = detection.bbox.center
    offsets = (FACE.vertices - get_coordinates(center.position)) @ compute_rotation(center.orientation)
    assert 2 * np.abs(offsets).max(axis=0) == pytest.approx(get_coordinates(detection.bbox.size))


def test_events_have_a_status_each_and_no_message_when_empty():
    events = (Event("nod", 3, 0.0), Event("id_changed", 1, 0.0, previous_id=3), Event("left", 1, 0.0, "out_of_view"))
    assert [(status.name, get_values(status)) for status in build_message("~/events", [], events=events).status] == [
        ("nod", {"id": "3"}),
        ("id_changed", {"id": "1", "previous_id": "3"}),
        ("left", {"id": "1", "reason": "out_of_view"}),
    ]
    assert build_message("~/events", [FACE]) is None


def test_markers_replace_the_previous_frame_with_mesh_label_and_gaze_ray():
    delete_all, *added = build_message("~/markers", [FACE, replace(FACE_WITHOUT_GAZE, id=4)]).markers
    assert delete_all.action == markers.DELETE_ALL
    keys = [(marker.ns, marker.id) for marker in added]
    assert keys == [("mesh", 3), ("label", 3), ("gaze", 3), ("mesh", 4), ("label", 4)]
    mesh, label, ray = added[:3]
    assert len(mesh.points) % 3 == 0 and mesh.color == ray.color != added[3].color
    assert label.text == "#3\neye contact"
    start, end = map(get_coordinates, ray.points)
    assert end - start == pytest.approx(markers.GAZE_RAY_LENGTH_M * GAZE_DIRECTION)


def test_debug_image_is_drawn_once_for_both_of_its_topics(astronaut):
    images = [astronaut[:100, :150]]
    output = FrameOutput(HEADER, create_result([]), Settings(), draw_debug_image=images.pop)
    raw = decode_bgr_image(TOPICS["~/debug_image"].build_message(create_message, output))
    compressed = decode_bgr_image(TOPICS["~/debug_image/compressed"].build_message(create_message, output))
    assert np.array_equal(raw, astronaut[:100, :150])
    assert cv2.absdiff(raw, compressed).mean() < 4


@pytest.mark.parametrize("file_name", ["face_tracker.rviz", "face_tracker.foxglove.json"])
def test_viewer_layout_names_only_existing_topics(file_name):
    text = (CONFIG_DIRECTORY / file_name).read_text()
    names = {f"~/{name}" for name in re.findall(r"face_tracker/([\w/]+)", text)}
    assert "~/markers" in names and names <= TOPICS.keys()


def test_foxglove_layout_configures_each_of_its_panels():
    layout = json.loads((CONFIG_DIRECTORY / "face_tracker.foxglove.json").read_text())
    assert set(re.findall(r"\w+!\w+", json.dumps(layout["layout"]))) == layout["configById"].keys()
