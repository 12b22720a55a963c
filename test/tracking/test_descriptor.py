import cv2
import numpy as np
import pytest

from face_tracker_ros.estimation.verification import verify_detection
from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.structures.sensor_frame import SensorFrame
from face_tracker_ros.tracking.association import MIN_MATCH_LOG_ODDS
from face_tracker_ros.tracking.color_descriptor import (
    BLACK_LEVEL,
    HAIR_REGION_COUNT,
    compute_color_log_odds,
    sample_region_colors,
)
from face_tracker_ros.tracking.descriptor import (
    compute_condition_mismatch,
    compute_descriptor,
    compute_match_log_odds,
    interpolate_descriptors,
)
from face_tracker_ros.tracking.tile_schedule import TileSchedule
from test.support.scenarios import BACKGROUND, CAMERA, CENTER_U, FACE_V, make_sprite, make_static_path
from test.support.scenes import compose_frame


def describe_person(name, edit_image=np.asarray, eye_span_px=56, v=FACE_V):
    image = edit_image(
        compose_frame(BACKGROUND, [make_sprite(name, eye_span_px, make_static_path(CENTER_U), v)], 0).image
    )
    frame = SensorFrame(image, CAMERA, 0.0)
    detections = sorted(TileSchedule(CAMERA, 0, 0).run_all_tiles(image, 0.0), key=lambda detection: -detection.score)
    verified = next(filter(None, (verify_detection(frame, detection.head, FitConfig()) for detection in detections)))
    return compute_descriptor(frame, verified.measurement)


def add_side_light(image):
    gains = np.interp(np.arange(CAMERA.width), (CENTER_U - 25, CENTER_U + 25), (1, 0.3))
    return (image * gains[:, None]).astype(np.uint8)


@pytest.fixture(scope="module")
def reference():
    return describe_person("astronaut")


@pytest.mark.parametrize("name", ["astronaut", "admiral", "driver"])
def test_only_the_same_person_matches_at_another_distance(reference, name):
    log_odds = compute_match_log_odds(reference, describe_person(name, eye_span_px=42))
    assert log_odds > MIN_MATCH_LOG_ODDS if name == "astronaut" else log_odds < 0


def test_score_is_independent_of_the_channel_order():
    scores = [
        compute_match_log_odds(*(describe_person("astronaut", convert, span_px) for span_px in (56, 40)))
        for convert in (np.asarray, lambda image: image[..., ::-1])
    ]
    assert scores[0] == pytest.approx(scores[1], abs=1e-9)


def test_colors_are_invariant_to_exposure_and_white_balance(reference):
    other = describe_person("astronaut", lambda image: (image * (0.6, 0.7, 0.85)).astype(np.uint8))
    assert compute_color_log_odds(reference.colors, other.colors) > 2
    assert compute_color_log_odds(reference.colors, describe_person("admiral").colors) < 0


def test_gray_image_gives_colors_without_chroma():
    colors = describe_person("astronaut", lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)[..., None]).colors
    assert np.nanmax(np.ptp(colors, axis=1)) == 0


def test_clothing_outside_the_image_is_unknown_until_it_is_seen(reference):
    truncated = describe_person("astronaut", v=CAMERA.height - 70)
    assert np.isnan(truncated.colors[HAIR_REGION_COUNT:]).all()
    assert compute_color_log_odds(truncated.colors, reference.colors) > 2
    mean = interpolate_descriptors(truncated, reference, 0.1)
    assert np.array_equal(mean.colors[HAIR_REGION_COUNT:], reference.colors[HAIR_REGION_COUNT:])


@pytest.mark.parametrize(
    ("edit_image", "is_mismatch"),
    [(lambda image: image // 2, False), (lambda image: cv2.blur(image, (15, 1)), True), (add_side_light, True)],
    ids=["exposure", "blur", "side light"],
)
def test_condition_mismatch_detects_blur_and_side_light(reference, edit_image, is_mismatch):
    assert (compute_condition_mismatch(reference, describe_person("astronaut", edit_image)) > 0.5) == is_mismatch


@pytest.mark.parametrize("channel_count", [1, 3, 4])
def test_region_colors_match_numpy(channel_count):
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (20, 30, channel_count), np.uint8)
    pixels = rng.uniform(0, (29, 19), (5, 9, 2))
    u, v = pixels.round().astype(int).T
    expected = np.log(image[v, u, :3].mean(0) + BLACK_LEVEL) * np.ones(3)
    pixels[3, 4, 0] = -1
    expected[3] = np.nan
    colors = np.empty((5, 3))
    sample_region_colors(image, pixels.reshape(-1, 2), colors)
    np.testing.assert_allclose(colors, expected)
