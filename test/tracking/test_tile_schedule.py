import cv2
import numpy as np
import pytest

from face_tracker_ros import Camera
from face_tracker_ros.geometry.head_state import CROP_WIDTH_M
from face_tracker_ros.geometry.mesh import EYE_SPAN_M
from face_tracker_ros.networks.detector import FaceDetector
from face_tracker_ros.networks.tensor_format import DETECTOR_FACE_SIZES_PX
from face_tracker_ros.tracking import tile_schedule
from face_tracker_ros.tracking.tile_schedule import TileSchedule, compute_min_eye_span_px


@pytest.fixture
def detector_runs(monkeypatch):
    """The (detector, region) of each run."""
    runs = []
    detect_faces = FaceDetector.detect_faces

    def record_run(detector, image, region, min_score):
        runs.append((detector, region))
        return detect_faces(detector, image, region, min_score)

    monkeypatch.setattr(FaceDetector, "detect_faces", record_run)
    return runs


def create_schedule(width, height, min_face_size=0):
    return TileSchedule(Camera.from_fov(width, height, 60), 0, min_face_size)


def list_upright_regions(schedule):
    return [tile.region for level in schedule.levels[: len(schedule.levels) // 3] for tile in level.tiles]


def run_frame(schedule, image, index, frame_seconds=1 / 30):
    return schedule.run_due_tiles(image, index * frame_seconds, frame_seconds, [1.0] * len(schedule.levels))


@pytest.mark.parametrize(
    ("width", "min_face_size", "expected_px"), [(320, 0, 10), (640, 0, 20), (3840, 0, 22), (1920, 1 / 32, 60)]
)
def test_min_eye_span_is_automatic_only_for_zero(width, min_face_size, expected_px):
    assert compute_min_eye_span_px(width, width // 2, min_face_size) == expected_px


@pytest.mark.parametrize("image_size", [(640, 480), (480, 640), (3840, 2160), (176, 144), (1, 1)])
@pytest.mark.parametrize("min_face_size", [0, 1 / 128, 0.3])
def test_pyramid_covers_all_positions_and_face_sizes(image_size, min_face_size):
    regions = list_upright_regions(create_schedule(*image_size, min_face_size))
    min_level_size_px, max_level_size_px = DETECTOR_FACE_SIZES_PX
    min_size_px = compute_min_eye_span_px(*image_size, min_face_size) * CROP_WIDTH_M / EYE_SPAN_M
    min_size_px = max(min_size_px, min_level_size_px)
    for size_px in np.geomspace(min_size_px, max(2 * min(image_size), min_size_px), 20):
        in_range = [region for region in regions if min_level_size_px <= size_px / region.scale <= max_level_size_px]
        for u, v in np.random.default_rng(0).random((20, 2)) * image_size:
            assert any(
                0 <= u / region.scale - region.left <= region.width
                and 0 <= v / region.scale - region.top <= region.height
                for region in in_range
            )


def test_static_scene_runs_detector_only_after_a_change(astronaut, detector_runs):
    image = np.full((480, 640, 3), 110, np.uint8)
    schedule = create_schedule(640, 480)
    assert not any(run_frame(schedule, image, index) for index in range(60))
    assert len(detector_runs) == sum(len(level.tiles) for level in schedule.levels)
    image[300:380, 500:580] = cv2.resize(astronaut[10:220, 120:330], (80, 80), interpolation=cv2.INTER_AREA)
    detections = [detection for index in range(60, 75) for detection in run_frame(schedule, image, index)]
    np.testing.assert_allclose(schedule.detector.camera.project(detections[0].head.position)[0], (540, 342), atol=10)


@pytest.mark.parametrize("frame_rate_hz", [5, 30])
def test_changing_1080p_scene_is_swept_in_four_seconds_within_frame_budget(frame_rate_hz, detector_runs):
    noise = np.random.default_rng(0).integers(0, 256, (1080, 2100, 1), np.uint8)
    schedule = create_schedule(1920, 1080)
    schedule.run_all_tiles(noise[:, -1920:], -1 / frame_rate_hz)
    detector_runs.clear()
    max_pixel_count = tile_schedule.FRAME_BUDGET_PIXELS_PER_SECOND / frame_rate_hz + tile_schedule.MAX_TILE_SIZE_PX**2
    visited_regions = set()
    for index in range(4 * frame_rate_hz):
        run_frame(schedule, noise[:, index : index + 1920], index, 1 / frame_rate_hz)
        assert sum(region.pixel_count for _, region in detector_runs) <= max_pixel_count
        visited_regions.update(region for detector, region in detector_runs if detector is schedule.detector)
        detector_runs.clear()
    assert visited_regions == set(list_upright_regions(schedule))
