import numpy as np

from face_tracker_ros import Camera
from face_tracker_ros.networks.detector import FaceDetector
from face_tracker_ros.tracking.change_detection import MIN_PIXEL_CHANGE, SceneCutDetector, count_changed_pixels


def find_cut_indices(images):
    cut_detector = SceneCutDetector(FaceDetector(Camera.from_fov(512, 512, 60), 0))
    return [index for index, image in enumerate(images) if cut_detector.detect_cut(image, index / 30)]


def test_changed_pixel_count_matches_numpy():
    current, previous = np.random.default_rng(0).normal(0, 0.1, (2, 20, 30)).astype(np.float32)
    assert count_changed_pixels(current, previous) == (abs(current - previous) > MIN_PIXEL_CHANGE).sum()


def test_first_image_and_different_scene_are_cuts(astronaut):
    assert find_cut_indices([astronaut] * 10 + [astronaut[::-1]] * 10) == [0, 10]


def test_accelerating_pan_is_not_a_cut(astronaut):
    assert find_cut_indices([np.roll(astronaut, index**2 // 2, 1) for index in range(40)]) == [0]
