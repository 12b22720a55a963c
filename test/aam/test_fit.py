"""The masked AAM on a real photograph that is not in its training set."""

from typing import NamedTuple

import cv2
import numpy as np
import pytest

from face_tracker_ros.aam.fit import FACE_MISFIT, FAR, FitSchedule, find_front_facing_cells, fit_aam, mirror_points
from face_tracker_ros.aam.model import as_complex, as_pixels, load_band_model
from face_tracker_ros.geometry.head_state import CROP_CENTER_PX, CROP_SIZE_PX, CROP_WIDTH_M
from face_tracker_ros.geometry.mesh import HEAD_CENTER_M, VERTEX_COUNT, load_mesh
from face_tracker_ros.geometry.rotation import FRONTAL
from face_tracker_ros.geometry.warp import build_warp_map, warp_image

MESH = load_mesh()
MEAN_POINTS = as_pixels(load_band_model(0).shape.mean)
# Model-labelled pixels of the astronaut's portrait.
LANDMARKS = {
    "right_eye_outer": (194, 101),
    "left_eye_outer": (257, 104),
    "right_mouth_corner": (201, 139),
    "left_mouth_corner": (246, 142),
}
LANDMARK_INDICES = [MESH.get_vertex_index(name) for name in LANDMARKS]
EYE_SPAN_PX = 45
CROP_SHAPE = (CROP_SIZE_PX, CROP_SIZE_PX)
OCCLUDER_REGION = np.s_[100:196, 370:466, 1]  # the portrait's model of the space shuttle


class Crop(NamedTuple):
    gray: np.ndarray
    points: np.ndarray
    rotation: np.ndarray = FRONTAL


@pytest.fixture(scope="module")
def labeled_crop(astronaut):
    """The portrait's crop, with LANDMARKS as its points."""
    landmarks = np.array(list(LANDMARKS.values()), float)
    transform, _ = cv2.estimateAffinePartial2D(landmarks, MEAN_POINTS[LANDMARK_INDICES], ransacReprojThreshold=99)
    gray = cv2.GaussianBlur(cv2.cvtColor(astronaut, cv2.COLOR_BGR2GRAY), (0, 0), 0.5)
    crop = cv2.warpAffine(gray, transform, CROP_SHAPE).astype(np.float32)
    return Crop(crop, landmarks @ transform[:, :2].T + transform[:, 2])


@pytest.fixture(scope="module")
def face(labeled_crop):
    """The same crop, with all of the fitted points."""
    return labeled_crop._replace(points=fit_aam(labeled_crop.gray, MEAN_POINTS, FRONTAL, start=FAR).points)


def compute_mean_distance(points, expected_points):
    return np.linalg.norm(points - expected_points, axis=1).mean()


def compute_signed_areas(points):
    return np.linalg.det(np.c_[points, np.ones(len(points))][MESH.triangles])


def render_rotated_face(face, yaw_deg, pitch_deg=0):
    """Texture the mesh with the portrait, and project it orthographically."""
    yaw_rotation, _ = cv2.Rodrigues(np.radians([0.0, 0.0, yaw_deg]))
    pitch_rotation, _ = cv2.Rodrigues(np.radians([0.0, pitch_deg, 0.0]))
    rotation = FRONTAL @ yaw_rotation @ pitch_rotation
    vertices = (MESH.neutral - HEAD_CENTER_M) @ rotation.T
    points = vertices[:, :2] * CROP_SIZE_PX / CROP_WIDTH_M + CROP_CENTER_PX
    is_front_facing = compute_signed_areas(points) * np.sign(compute_signed_areas(MESH.uv_coordinates)) > 0.5
    warp_map = build_warp_map(points, MESH.triangles[is_front_facing], CROP_SIZE_PX, CROP_SIZE_PX)
    gray = np.where(warp_map.inside, warp_image(face.gray, face.points, warp_map), 90)
    return Crop(gray.astype(np.float32), points, rotation)


def add_occluder(gray, astronaut, region):
    occluded = gray.copy()
    occluded[region] = astronaut[OCCLUDER_REGION][region]
    return occluded


def compute_mask_iou(mask, region, points):
    """Compare `mask` with the part of `region` that is inside the face."""
    hull = cv2.convexHull(points.round().astype(np.int32))
    face_mask = cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), hull, 1)
    expected = np.zeros(mask.shape, bool)
    expected[region] = face_mask[region]
    return (mask & expected).sum() / (mask | expected).sum()


def keep_all_cells(errors, cells, blocks):
    return np.ones(len(cells), bool)


@pytest.mark.parametrize("offset_px", [(7, 0), (-7, 0), (0, 7), (0, -7), (5, -5)])
def test_far_schedule_converges_from_7_px(labeled_crop, offset_px):
    fit = fit_aam(labeled_crop.gray, MEAN_POINTS + offset_px, FRONTAL, start=FAR)
    assert compute_mean_distance(fit.points[LANDMARK_INDICES], labeled_crop.points) < 0.06 * EYE_SPAN_PX
    assert fit.covered_share < 0.05
    assert fit.misfit < FACE_MISFIT


@pytest.mark.parametrize("region", [np.s_[60:], np.s_[:, :36], np.s_[44:, 44:]])
def test_fit_masks_occluder_and_converges(face, astronaut, region):
    fit = fit_aam(add_occluder(face.gray, astronaut, region), face.points + np.array([4, -3]), FRONTAL, start=FAR)
    assert compute_mask_iou(fit.mask, region, face.points) > 0.6
    assert 0.2 < fit.covered_share < 0.5
    assert compute_mean_distance(fit.points, face.points) < 0.08 * EYE_SPAN_PX
    assert fit.misfit < FACE_MISFIT


def test_mask_reduces_point_error_under_occlusion(face, astronaut):
    rng = np.random.default_rng(0)
    masked_errors = []
    unmasked_errors = []
    for top, left in rng.integers(5, 46, (20, 2)):
        gray = add_occluder(face.gray, astronaut, np.s_[top : top + 45, left : left + 45])
        initial_points = face.points + rng.normal(0, 4, 2)
        masked = fit_aam(gray, initial_points, FRONTAL, start=FAR)
        unmasked = fit_aam(gray, initial_points, FRONTAL, start=FAR, compute_mask=keep_all_cells)
        masked_errors.append(compute_mean_distance(masked.points, face.points))
        unmasked_errors.append(compute_mean_distance(unmasked.points, face.points))
    assert np.mean(masked_errors) < 0.8 * np.mean(unmasked_errors)


@pytest.mark.parametrize(
    ("yaw_deg", "pitch_deg"), [(25, 0), (-25, 0), (50, 0), (-50, 20), (75, 0), (-80, 0), (0, 40), (0, -40)]
)
def test_fit_reduces_point_error_of_rotated_head(face, yaw_deg, pitch_deg):
    gray, points, rotation = render_rotated_face(face, yaw_deg, pitch_deg)
    initial_points = points + np.array([2, -2])
    fit = fit_aam(gray, initial_points, rotation)
    assert compute_mean_distance(fit.points, points) < 0.75 * compute_mean_distance(initial_points, points)
    assert fit.covered_share < 0.15
    assert fit.misfit < FACE_MISFIT


def test_fit_is_mirror_symmetric(face, astronaut):
    gray, points, rotation = render_rotated_face(face, 30)
    gray = add_occluder(gray, astronaut, np.s_[:, :40])
    occlusion_prior = 0.9 * (points[:, 0] < 40)
    mirrored_rotation = render_rotated_face(face, -30).rotation
    right = fit_aam(gray, points, rotation, occlusion_prior)
    left = fit_aam(gray[:, ::-1], mirror_points(points), mirrored_rotation, occlusion_prior[MESH.mirror_indices])
    assert right.mask.any()
    np.testing.assert_array_equal(left.mask[:, ::-1], right.mask)
    np.testing.assert_allclose(mirror_points(left.points), right.points, atol=1e-3)


def test_back_facing_cells_are_excluded(face):
    model = load_band_model(0)
    assert find_front_facing_cells(model.shape.mean, model).all()
    is_front_facing = find_front_facing_cells(as_complex(render_rotated_face(face, 50).points), model)
    assert not is_front_facing.all()
    assert is_front_facing[model.cells[:, 1] < 6].all()


def test_occlusion_prior_affects_first_mask(face, astronaut):
    gray = add_occluder(face.gray, astronaut, np.s_[60:])
    one_iteration = FitSchedule(1.5, (0, 0, 1))
    low = fit_aam(gray, face.points, FRONTAL, covered=np.zeros(VERTEX_COUNT), start=one_iteration)
    high = fit_aam(gray, face.points, FRONTAL, covered=np.ones(VERTEX_COUNT), start=one_iteration)
    assert low.covered_share < high.covered_share


@pytest.mark.parametrize("gain", [0.1, 1.0])
def test_dim_and_blurred_faces_are_accepted(face, gain):
    fit = fit_aam(cv2.GaussianBlur(face.gray, (0, 0), 1.5) * gain, face.points + 1, FRONTAL)
    assert fit.misfit < FACE_MISFIT
    assert fit.covered_share < 0.1


def test_crops_without_face_are_rejected(face, astronaut):
    noise = np.random.default_rng(0).uniform(0, 255, CROP_SHAPE)
    constant_images = [np.full(CROP_SHAPE, value) for value in (0, 128, np.nan, np.inf, -5)]
    for gray in (noise, *constant_images, astronaut[:96, :96, 1], astronaut[OCCLUDER_REGION]):
        fit = fit_aam(gray.astype(np.float32), face.points, FRONTAL)
        assert fit.misfit > FACE_MISFIT
        assert np.isfinite(fit.points).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [np.nan, 1e30, -500.0, 48.0])
def test_degenerate_points_are_rejected_unchanged(face, value):
    points = np.full((VERTEX_COUNT, 2), value)
    for yaw_deg in (-20, 20):
        fit = fit_aam(face.gray, points, render_rotated_face(face, yaw_deg).rotation)
        np.testing.assert_array_equal(fit.points, points)
        assert fit.misfit > FACE_MISFIT
        assert not fit.mask.any()


@pytest.mark.filterwarnings("error")
def test_fit_of_random_input_is_finite_and_deterministic(face):
    rng = np.random.default_rng(0)

    def sample_with_nan(shape):
        return np.where(rng.random(shape) < 0.1, np.nan, rng.normal(size=shape))

    for _ in range(100):
        points = face.points * rng.uniform(0, 2) + rng.normal(0, 40, 2)
        points += rng.normal(0, 20 * rng.random() ** 2, points.shape)
        rotation = sample_with_nan((3, 3))
        occlusion_prior = sample_with_nan(VERTEX_COUNT)
        original_points = points.copy()
        first = fit_aam(face.gray, points, rotation, occlusion_prior)
        second = fit_aam(face.gray, points, rotation, occlusion_prior)
        assert np.isfinite(first.points).all()
        assert 0 <= first.covered_share <= 1
        assert first.misfit == second.misfit >= 0
        assert first.mask.shape == CROP_SHAPE
        np.testing.assert_array_equal(first.points, second.points)
        np.testing.assert_array_equal(points, original_points)
