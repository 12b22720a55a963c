"""The eye signals of the whole tracker, on a portrait whose subject looks into the lens."""

import cv2
import numpy as np
import pytest
from skimage import data

from face_tracker_ros import ACTION_UNITS, Camera, FaceTracker

PUPILS_PX = ((204, 101), (247, 104))  # the person's right and left


def load_portrait():
    return data.astronaut()[:300, :400, ::-1].copy()


def track_still_image(image, fov_deg=40):
    tracker = FaceTracker(Camera.from_fov(image.shape[1], image.shape[0], fov_deg))
    for index in range(8):
        faces = tracker.track(image, index / 30)
    return faces[0]


def compute_angle_to_camera_deg(face):
    return np.degrees(np.arccos(-face.gaze_direction @ face.gaze_target / np.linalg.norm(face.gaze_target)))


def shift_irises(image, shift_px):
    v, u = np.indices(image.shape[:2], np.float32)
    weight = sum(np.exp(-(((u - x) / 7) ** 4) - ((v - y) / 4) ** 4) for x, y in PUPILS_PX)
    return cv2.remap(image, u - shift_px * weight, v, cv2.INTER_CUBIC)


def test_looking_into_the_lens_is_eye_contact_at_any_assumed_field_of_view():
    faces = [track_still_image(load_portrait(), fov_deg) for fov_deg in (25, 80)]
    for face in faces:
        assert np.linalg.norm(face.gaze_direction) == pytest.approx(1)
        assert face.eye_contact > 0.5
        assert max(face.eye_closure) < 0.2
        assert face.action_unit_confidences.min() > 0.5
    assert compute_angle_to_camera_deg(faces[0]) == pytest.approx(compute_angle_to_camera_deg(faces[1]), abs=2)


@pytest.mark.parametrize("sign", [-1, 1])
def test_gaze_follows_the_irises(sign):
    reference = track_still_image(load_portrait())
    face = track_still_image(shift_irises(load_portrait(), sign * 4))
    assert sign * (face.gaze_direction[0] - reference.gaze_direction[0]) > 0.2
    assert face.eye_contact < 0.5


def test_gaze_is_measured_with_one_eye_covered():
    image = load_portrait()
    cv2.circle(image, PUPILS_PX[0], 15, (40, 40, 40), cv2.FILLED)
    assert compute_angle_to_camera_deg(track_still_image(image)) < 15


def test_sunglasses_give_no_gaze_and_no_eye_or_brow_units():
    image = load_portrait()
    for center in PUPILS_PX:
        cv2.ellipse(image, center, (19, 15), 0, 0, 360, (15, 15, 15), cv2.FILLED)
    face = track_still_image(image)
    indices = [ACTION_UNITS.index(name) for name in ("au01", "au02", "au04", "au45")]
    assert face.gaze_direction is None
    assert 0 < face.eye_contact < 0.8
    assert not face.action_units[indices].any()
    assert not face.action_unit_confidences[indices].any()
