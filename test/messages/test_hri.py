from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from face_tracker_ros.geometry.mesh import load_mesh
from face_tracker_ros.messages import hri
from test.support.posed_faces import CAMERA, create_posed_face

FACE = replace(create_posed_face((0, 0, 0.6)), gaze_direction=np.array([0.0, 0.0, -1.0]))


def build_fields(topic, face, bgr_image=None):
    _, build = hri.FACE_TOPICS[topic]
    output = hri.FaceOutput(None, face, CAMERA, lambda: bgr_image)
    return build(lambda type_name, **fields: SimpleNamespace(**fields), output)


def compute_landmarks(face):
    """The columns x, y and confidence."""
    return np.array([[point.x, point.y, point.c] for point in build_fields("landmarks", face)["landmarks"]]).T


def test_landmarks_are_in_dlib_order():
    assert set(hri.LANDMARKS.replace("+", " ").split()) <= set(load_mesh().names)
    x, y, confidences = compute_landmarks(FACE)
    assert confidences == pytest.approx([FACE.confidence] * 70)
    assert (x[27], y[27]) == pytest.approx((0.5, 0.5), abs=1e-3)
    for first, last in [(2, 14), (17, 26), (31, 35), (36, 39), (42, 45), (48, 54), (60, 64), (68, 69)]:
        assert (np.diff(x[first : last + 1]) > 0).all()
    for first, last in [(39, 41), (45, 47), (54, 59), (64, 67)]:
        assert (np.diff(x[first : last + 1]) < 0).all()
    assert (np.diff(y[[19, 37, 41]]) > 0).all()
    assert (np.diff(y[[27, 28, 29, 30, 33, 51, 62, 57, 8]]) > 0).all()


def test_pupils_follow_the_gaze_and_have_no_confidence_without_it():
    frontal_x, _, _ = compute_landmarks(FACE)
    averted_x, _, _ = compute_landmarks(replace(FACE, gaze_direction=np.array([0.5, 0, -np.sqrt(0.75)])))
    expected_offset = 0.5 * hri.EYEBALL_RADIUS_M * CAMERA.fx / 0.6 / CAMERA.width
    assert (averted_x - frontal_x)[68:] == pytest.approx([expected_offset] * 2, rel=0.1)
    assert np.array_equal(averted_x[:68], frontal_x[:68])
    _, _, confidences = compute_landmarks(replace(FACE, gaze_direction=None))
    assert confidences[68:].tolist() == [0, 0] and confidences[:68].all()


def test_coordinates_are_clipped_for_a_face_partly_outside_the_image():
    face = create_posed_face((0.35, 0, 0.6))
    roi = build_fields("roi", face)
    x, _, confidences = compute_landmarks(face)
    assert 0.8 < roi["xmin"] < roi["xmax"] == 1 and 0 < roi["ymin"] < 0.5 < roi["ymax"] < 1
    assert (x[16], confidences[16]) == (1, 0) and confidences[0] > 0


def test_action_units_are_indexed_by_facs_code():
    values = np.arange(9) / 10
    facs = build_fields("facs", replace(FACE, action_units=values, action_unit_confidences=values))
    codes = [1, 2, 4, 10, 12, 15, 20, 26, 45]
    assert facs["intensity"][codes] == pytest.approx(values)
    assert np.flatnonzero(facs["confidence"]).tolist() == codes[1:] and len(facs["confidence"]) == 99


@pytest.mark.parametrize(("topic", "expected_roll_rad"), [("cropped", 0.5), ("aligned", 0)])
def test_only_the_aligned_image_has_level_eyes(topic, expected_roll_rad):
    rotation = cv2.Rodrigues(np.array([0, 0, 0.5]))[0]
    face = replace(FACE, vertices=FACE.vertices @ rotation.T - (0, 0, 0.2))
    bgr_image = np.zeros((CAMERA.height, CAMERA.width, 3), np.uint8)
    for name, color in (("right_eye_outer", (255, 0, 0)), ("left_eye_outer", (0, 255, 0))):
        cv2.circle(bgr_image, np.rint(CAMERA.project(face.point(name))[0]).astype(int).tolist(), 5, color, -1)
    crop = np.reshape(build_fields(topic, face, bgr_image)["data"], (128, 128, 3))
    offset_y, offset_x = np.argwhere(crop[..., 1] > 99).mean(0) - np.argwhere(crop[..., 0] > 99).mean(0)
    assert offset_x > 40
    assert np.arctan2(offset_y, offset_x) == pytest.approx(expected_roll_rad, abs=0.03)
