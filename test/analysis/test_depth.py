from functools import partial

import cv2
import numpy as np
import pytest
from scipy.interpolate import griddata

from face_tracker_ros import Camera, FaceTracker, Settings
from face_tracker_ros.analysis import depth as depth_module
from face_tracker_ros.analysis.depth import DepthFilter, compute_depth_pixels, estimate_scale
from face_tracker_ros.structures.sensor_frame import SensorFrame
from test.support import scenarios
from test.support.posed_faces import CAMERA, create_posed_face
from test.support.scenarios import ScenarioRunner, make_sprite, make_static_path

CARPHONE_CAMERA = Camera.from_fov(176, 144, 50)
FACE = create_posed_face((0.05, -0.03, 0.7), yaw_deg=15)
WALL_DISTANCE_M = 3.0


def render_depth(camera, vertices):
    rows, columns = np.mgrid[: camera.height, : camera.width]
    return griddata(camera.project(vertices), vertices[:, 2], (columns, rows), fill_value=WALL_DISTANCE_M)


def run_filter(depth_filter, depth, seconds, start_seconds=0.0):
    for time in start_seconds + np.arange(0, seconds, 1 / 30):
        depth_filter.update_scale(SensorFrame(None, CAMERA, time, depth), FACE.vertices, FACE.visibility, 1 / 30)
    return depth_filter


def add_occluder(depth_m, first_row):
    occluded_m = depth_m.copy()
    occluded_m[first_row:] = depth_m.min() - 0.08
    return occluded_m


@pytest.fixture(scope="module")
def depth_m():
    return render_depth(CAMERA, 0.85 * FACE.vertices).astype(np.float32)


RANDOM_IMAGE = np.random.default_rng(0).random((CAMERA.height, CAMERA.width))
VARIANTS = {
    "meters": lambda depth_m: depth_m,
    "millimeters": lambda depth_m: (1000 * depth_m).round().astype(np.uint16),
    "big_endian": lambda depth_m: (1000 * depth_m).round().astype(">u2"),
    "quarter_resolution": lambda depth_m: cv2.resize(depth_m, (160, 120), interpolation=cv2.INTER_AREA),
    "holes": lambda depth_m: np.choose((5 * RANDOM_IMAGE).astype(int), [0, np.nan, np.inf, depth_m, depth_m]),
    "noise": lambda depth_m: depth_m + 0.02 * (RANDOM_IMAGE - 0.5),
    "misregistered": lambda depth_m: np.roll(depth_m, 6, axis=1),
    "hand_over_most_of_the_face": lambda depth_m: add_occluder(depth_m, 226),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_scale_is_within_one_percent(depth_m, name):
    depth_filter = run_filter(DepthFilter(), VARIANTS[name](depth_m), 1)
    assert depth_filter.scale == pytest.approx(0.85, rel=0.01) and not depth_filter.is_flat


@pytest.mark.parametrize("factor", [0, np.nan, -1, 10, 1000])
def test_implausible_readings_give_no_scale(depth_m, factor):
    assert run_filter(DepthFilter(), factor * depth_m, 1).scale is None


def test_scale_is_kept_through_a_full_occlusion_and_a_dropout(depth_m):
    depth_filter = run_filter(DepthFilter(), depth_m, 3)
    assert run_filter(depth_filter, add_occluder(depth_m, 0), 2, 3).scale == pytest.approx(0.85, rel=0.005)
    assert run_filter(depth_filter, None, 20, 5).scale == pytest.approx(0.85, rel=0.005)


def test_scale_that_was_learned_from_an_occluder_is_replaced(depth_m):
    depth_filter = run_filter(DepthFilter(), add_occluder(depth_m, 0), 0.5)
    assert run_filter(depth_filter, depth_m, 0.6, 0.5).scale == pytest.approx(0.85, rel=0.005)


@pytest.mark.parametrize("distance_m", [0.25, 0.7, 1.8])
@pytest.mark.parametrize("tilt", [0.0, 0.4])
def test_picture_of_any_size_is_flat_until_the_timeout(distance_m, tilt):
    plane_m = distance_m / np.linspace(1 - tilt, 1 + tilt, CAMERA.width) + 0.01 * RANDOM_IMAGE
    depth_filter = run_filter(DepthFilter(), plane_m, 0.5)
    assert run_filter(depth_filter, None, 2, 0.5).is_flat
    assert not run_filter(depth_filter, None, 4, 2.5).is_flat


def test_depth_pixels_match_numpy():
    vertices = FACE.vertices + np.array([0.33, 0, 0])
    visibility = RANDOM_IMAGE[0, : len(vertices)].copy()
    expected = np.floor((CAMERA.project(vertices) + 0.5) / 2)
    expected[(visibility <= 0.5) | (expected[:, 0] >= 320)] = -1
    rows, columns = compute_depth_pixels(CAMERA.packed_intrinsics, (480, 640), (240, 320), vertices, visibility)
    np.testing.assert_array_equal(np.c_[columns, rows], expected)


def test_scale_estimate_matches_numpy():
    rng = np.random.default_rng(0)
    ratios = rng.choice([0.7, 0.9, 3.0], len(FACE.vertices), p=[0.5, 0.42, 0.08]) + rng.normal(0, 0.003, 124)
    rows = rng.choice([-1, 5], len(ratios), p=[0.1, 0.9])
    readings_mm = 1000 * ratios * FACE.vertices[:, 2]
    scale = estimate_scale(FACE.vertices, readings_mm, rows, depth_module.METERS_PER_INTEGER_UNIT)
    assert scale == pytest.approx(ratios[(abs(ratios - 0.9) < 0.1) & (rows >= 0)].mean())
    np.testing.assert_allclose(readings_mm, np.where(rows >= 0, ratios * FACE.vertices[:, 2], np.nan))


def test_depth_replaces_head_scale_and_narrows_the_covariance(carphone):
    reference = FaceTracker(CARPHONE_CAMERA)
    tracker = FaceTracker(CARPHONE_CAMERA, Settings(head_scale=1.2))
    for index, image in enumerate(carphone[:30]):
        [expected] = reference.track(image, index / 30)
        depth_m = render_depth(CARPHONE_CAMERA, 0.85 * expected.vertices)[..., None] if index < 10 else None
        [face] = tracker.track(image, index / 30, depth_m)
        np.testing.assert_allclose(face.vertices, 0.85 * expected.vertices, atol=0.003)
        np.testing.assert_allclose(face.position, 0.85 * expected.position, atol=0.003)
        assert face.pose_covariance[2, 2] < expected.pose_covariance[2, 2] / 4


def test_head_scale_survives_an_id_change(monkeypatch):
    first_visit = make_sprite("driver", 50, make_static_path(scenarios.LEFT_U, end_seconds=0.5))
    second_visit = make_sprite("driver", 50, make_static_path(scenarios.RIGHT_U, 1))
    runner = ScenarioRunner(first_visit, second_visit).run_until(0.2)
    unscaled_z = runner.faces[0].position[2]
    depth_m = render_depth(scenarios.CAMERA, 0.7 * runner.faces[0].vertices)
    with monkeypatch.context() as patch:
        patch.setattr(runner.tracker, "track", partial(runner.tracker.track, depth=depth_m))
        runner.run_until(0.5)
    runner.run_until(0.9).run_until(1.6, lambda image: cv2.blur(image, (14, 1))).run_until(3)
    assert "id_changed" in [event.name for event in runner.events]
    assert runner.faces[0].position[2] == pytest.approx(0.7 * unscaled_z, rel=0.1)


def test_video_on_a_screen_has_low_liveness(carphone):
    def compute_liveness(depth):
        tracker = FaceTracker(CARPHONE_CAMERA)
        return [tracker.track(image, index / 30, depth)[0].liveness for index, image in enumerate(carphone)]

    assert max(compute_liveness(None)) > 0.5
    assert max(compute_liveness(np.full((144, 176), 500, np.uint16))) < 0.5


@pytest.mark.parametrize(
    ("depth", "message"),
    [
        (np.zeros((144, 176), np.uint8), "uint16 millimeters or float32 meters, not uint8"),
        ([[1.0]], "not list"),
        (np.zeros((144, 176, 3), np.float32), r"one channel, but its shape is \(144, 176, 3\)"),
        (np.zeros((0, 176), np.float32), "its shape is"),
        (np.zeros(176, np.float32), "its shape is"),
        (np.zeros((176, 144), np.uint16), "144x176, so it is not registered to the 176x144 image"),
    ],
)
def test_invalid_depth_is_rejected(carphone, depth, message):
    with pytest.raises(ValueError, match=message):
        FaceTracker(CARPHONE_CAMERA).track(carphone[0], 0.0, depth)
