import cv2
import numpy as np
import pytest

from face_tracker_ros.anonymization.head_detector import Circle, Head
from face_tracker_ros.anonymization.mask_tracker import MaskTracker, create_observation

CIRCLE = Circle(100, 120, 30)


def create_texture(seed):
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    fine = np.random.default_rng(seed).integers(0, 256, (40, 53, 3), np.uint8)
    return cv2.addWeighted(cv2.resize(coarse, (320, 240)), 0.7, cv2.resize(fine, (320, 240)), 0.3, 0)


TEXTURE = create_texture(0)


def track_masks(frames):
    """`frames` are triples of a time, an image and its heads. Returns the last frame's masks."""
    tracker = MaskTracker()
    return [tracker.update_masks(create_observation(image, time, heads)) for time, image, heads in frames][-1]


@pytest.mark.parametrize("direction", [1, -1])
def test_undetected_head_is_masked_where_it_was_and_where_the_image_moved(direction):
    frames = [(direction * index / 10, np.roll(TEXTURE, 6 * index, axis=1), []) for index in range(11)]
    frames[0] = (0.0, TEXTURE, [Head(CIRCLE, is_certain=True)])
    moving, stationary = track_masks(frames)
    assert moving == pytest.approx((160, 120, 37.5), abs=1)
    assert stationary == CIRCLE


@pytest.mark.parametrize(
    ("is_certain", "time", "expected_count"), [(False, 0.2, 2), (False, 0.3, 0), (True, 29, 1), (True, 31, 0)]
)
def test_mask_expires_by_its_certainty(is_certain, time, expected_count):
    assert len(track_masks([(0, TEXTURE, [Head(CIRCLE, is_certain)]), (time, TEXTURE, [])])) == expected_count


def test_passerby_does_not_take_the_mask_of_an_undetected_head():
    frames = [(index / 10, TEXTURE, [Head(Circle(200 - 10 * index, 120, 30), True)]) for index in range(20)]
    frames[0][2].append(Head(CIRCLE, True))
    assert CIRCLE in track_masks(frames)


def test_uncertain_detection_does_not_shrink_a_certain_mask():
    smaller = Head(Circle(110, 120, 20), is_certain=False)
    assert CIRCLE in track_masks([(0, TEXTURE, [Head(CIRCLE, True)]), (0.1, TEXTURE, [smaller])])


def test_scene_cut_removes_masks_but_a_black_frame_does_not():
    first = (0, TEXTURE, [Head(CIRCLE, True)])
    assert track_masks([first, (0.1, create_texture(1), [])]) == []
    assert track_masks([first, (0.1, TEXTURE[:200], [])]) == []
    assert CIRCLE in track_masks([first, (0.1, 0 * TEXTURE, []), (0.2, TEXTURE, [])])
