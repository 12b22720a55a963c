"""Which faces start a track, and when."""

import cv2
import numpy as np
import pytest
from skimage import data

from face_tracker_ros import Camera, FaceTracker, Settings
from face_tracker_ros.tracking.manager import TrackManager

PORTRAIT_EYE_SPAN_PX = 56
BLACK = (20, 20, 20)
BLUE = (220, 180, 120)
WHITE = (250, 250, 250)


def create_background(width=640, height=480):
    return np.full((height, width, 3), 110, np.uint8)


def paste_head(image, astronaut, center_px, eye_span_px):
    size_px = round(210 * eye_span_px / PORTRAIT_EYE_SPAN_PX)
    left, top = np.subtract(center_px, size_px // 2)
    head = cv2.resize(astronaut[10:220, 118:328], (size_px, size_px), interpolation=cv2.INTER_AREA)
    image[top : top + size_px, left : left + size_px] = head
    return image


def create_tracker(image, **settings):
    return FaceTracker(Camera.from_fov(image.shape[1], image.shape[0], 60), Settings(**settings))


@pytest.fixture
def group_image(astronaut):
    image = create_background(1280, 720)
    for index in range(8):
        paste_head(image, astronaut, ((160, 1120, 480, 800)[index % 4], 180 + 360 * (index // 4)), 24 * 1.19**index)
    return image


def test_first_frame_returns_all_faces(group_image):
    assert len(create_tracker(group_image, max_faces=16).track(group_image, 0.0)) == 8


def test_first_frame_follows_nearest_face(group_image):
    tracker = create_tracker(group_image)
    (face,) = tracker.track(group_image, 0.0)
    np.testing.assert_allclose(tracker.camera.project(face.point("nose_tip"))[0], (800, 540), atol=40)


def test_scene_cut_returns_all_faces_in_same_frame(group_image):
    tracker = create_tracker(group_image, max_faces=16)
    previous_scene = cv2.resize(data.coffee(), (1280, 720))
    assert not any(tracker.track(previous_scene, index / 30) for index in range(10))
    assert len(tracker.track(group_image, 10 / 30)) == 8


def test_pose_after_reset_equals_that_of_new_tracker(astronaut):
    first_image = paste_head(create_background(), astronaut, (200, 200), 60)
    second_image = paste_head(create_background(), astronaut[:, ::-1][:, 66:], (220, 210), 70)
    tracker = create_tracker(first_image)
    assert tracker.track(first_image, 0.0)
    tracker.reset()
    (face,) = tracker.track(second_image, 1 / 30)
    (expected,) = create_tracker(second_image).track(second_image, 0.0)
    np.testing.assert_allclose(face.position, expected.position)
    np.testing.assert_allclose(face.orientation, expected.orientation)


@pytest.mark.parametrize("image_size", [(640, 480), (1920, 1080), (3840, 2160)])
def test_arriving_face_with_24_px_eye_span_is_found_at_any_resolution(astronaut, image_size):
    image = create_background(*image_size)
    tracker = create_tracker(image)
    assert not tracker.track(image, 0.0)
    paste_head(image, astronaut, np.subtract(image_size, 100), 24)
    assert any(tracker.track(image, index / 30) for index in range(1, 90))


def test_min_face_size_excludes_smaller_face(astronaut):
    image = paste_head(create_background(1920, 1080), astronaut, (900, 500), 24)
    assert not create_tracker(image, min_face_size=1 / 16).track(image, 0.0)


@pytest.mark.parametrize("roll_deg", [-100, -75, 90, 100])
def test_rolled_face_is_found_with_its_roll(astronaut, roll_deg):
    upright = paste_head(create_background(), astronaut, (320, 240), 60)
    rolled = cv2.warpAffine(upright, cv2.getRotationMatrix2D((320, 240), roll_deg, 1), (640, 480))
    angles_deg = []
    for image in (upright, rolled):
        (face,) = create_tracker(image).track(image, 0.0)
        x, y, _ = face.point("forehead") - face.point("chin")
        angles_deg.append(np.degrees(np.arctan2(-x, -y)))
    assert angles_deg[1] - angles_deg[0] == pytest.approx(roll_deg, abs=6)


def test_sideways_face_that_arrives_is_found_within_three_seconds(astronaut):
    image = create_background()
    tracker = create_tracker(image)
    assert not tracker.track(image, 0.0)
    paste_head(image, astronaut, (320, 240), 40)
    image[90:390, 170:470] = np.rot90(image[90:390, 170:470].copy())
    assert any(tracker.track(image, index / 30) for index in range(1, 90))


@pytest.mark.parametrize(
    ("mask_color", "has_sunglasses"),
    [(BLACK, False), (BLUE, False), (WHITE, False), (BLUE, True), (WHITE, True)],  # see docs/detection.md's limits
)
def test_masked_face_is_found(astronaut, mask_color, has_sunglasses):
    image = astronaut.copy()
    mask_outline = np.array([(180, 118), (224, 114), (268, 121), (258, 160), (222, 178), (188, 156)])
    cv2.fillConvexPoly(image, mask_outline, mask_color)
    for center in [(202, 101), (247, 104)] if has_sunglasses else []:
        cv2.ellipse(image, center, (19, 13), 0, 0, 360, (15, 15, 15), -1)
    tracker = create_tracker(image)
    (face,) = tracker.track(image, 0.0)
    np.testing.assert_allclose(tracker.camera.project(face.point("sellion"))[0], (225, 100), atol=8)


def test_face_that_fills_image_is_found(astronaut):
    image = cv2.resize(astronaut[72:168, 176:272], (224, 224))
    assert create_tracker(image).track(image, 0.0)


@pytest.mark.parametrize("load_image", [data.coffee, data.rocket, data.brick, data.page, data.clock])
def test_scene_without_face_gives_none(load_image):
    image = load_image()
    tracker = create_tracker(image)
    assert not any(tracker.track(np.roll(image, 3 * index, 1), index / 30) for index in range(30))


def test_much_nearer_face_is_verified_within_one_second_while_slots_are_full(astronaut, monkeypatch):
    image = paste_head(create_background(), astronaut, (100, 120), 36)
    tracker = create_tracker(image)
    assert all(tracker.track(image, index / 30) for index in range(5))
    distances_m = []
    start_track = TrackManager.start_or_resume_track

    def record_start(manager, detection, frame):
        distances_m.append(detection.head.position[2])
        return start_track(manager, detection, frame)

    monkeypatch.setattr(TrackManager, "start_or_resume_track", record_start)
    paste_head(image, astronaut, (420, 260), 80)
    for index in range(5, 35):
        tracker.track(image, index / 30)
    assert min(distances_m) < 0.8
