import math

import numpy as np
import pytest

from face_tracker_ros.analysis.eye_gaze import GazeFilter
from test.support.eye_predictions import FRAME_SECONDS, PIXELS_PER_METER, make_prediction


def update_gaze(gaze_filter, frame_count=1, closure=0.0, pixels_per_meter=PIXELS_PER_METER, **fields):
    """Return the filtered yaw in degrees, or None."""
    for _ in range(frame_count):
        gaze_filter.update_gaze(make_prediction(**fields), pixels_per_meter, closure, FRAME_SECONDS)
    direction = gaze_filter.compute_direction(np.eye(3))
    return None if direction is None else math.degrees(math.atan2(direction[0], -direction[2]))


def test_first_measurement_is_not_smoothed():
    assert update_gaze(GazeFilter(), yaw_deg=3) == pytest.approx(3)


def test_noise_is_attenuated_during_a_fixation():
    gaze_filter = GazeFilter()
    yaws_deg = [update_gaze(gaze_filter, yaw_deg=noise) for noise in np.random.default_rng(0).normal(0, 1, 300)]
    assert np.std(yaws_deg[10:]) < 0.5


@pytest.mark.parametrize("amplitude_deg", [5, 10, 30])
def test_saccade_is_followed_within_three_frames(amplitude_deg):
    gaze_filter = GazeFilter()
    update_gaze(gaze_filter, 30)
    assert update_gaze(gaze_filter, 3, yaw_deg=amplitude_deg) == pytest.approx(amplitude_deg, abs=1)


def test_gaze_and_contact_are_held_through_a_blink():
    gaze_filter = GazeFilter()
    update_gaze(gaze_filter, 10, yaw_deg=2)
    assert update_gaze(gaze_filter, 10, closure=1.0, yaw_deg=25) == pytest.approx(2)
    assert gaze_filter.compute_contact_probability(1.0, 1.0) > 0.9


@pytest.mark.parametrize(
    "condition", [{"closure": 1.0}, {"visibilities": (0.1, 0.1)}, {"pixels_per_meter": 200.0}, {"error_deg": 20}]
)
def test_unmeasurable_gaze_is_none_after_the_hold(condition):
    gaze_filter = GazeFilter()
    update_gaze(gaze_filter, 10)
    assert update_gaze(gaze_filter, 20, **condition) is None


def test_contact_follows_the_eyes_and_not_the_head():
    gaze_filter = GazeFilter()
    update_gaze(gaze_filter, 10, pitch_deg=20)
    assert gaze_filter.compute_contact_probability(0.0, 0.0) < 0.1
    update_gaze(gaze_filter, 10)
    assert gaze_filter.compute_contact_probability(math.radians(30), 0.0) > 0.9


def test_uncertain_gaze_near_the_camera_is_no_contact():
    certain, uncertain = GazeFilter(), GazeFilter()
    update_gaze(certain, yaw_deg=2.5, error_deg=4)
    update_gaze(uncertain, yaw_deg=2.5, error_deg=12)
    assert uncertain.compute_contact_probability(0.0, 0.0) < 0.5 < certain.compute_contact_probability(0.0, 0.0)


def test_contact_falls_back_on_the_head_with_less_certainty():
    gaze_filter = GazeFilter()
    assert 0.5 < gaze_filter.compute_contact_probability(0.0, 0.0) < 0.8
    assert gaze_filter.compute_contact_probability(math.radians(30), 0.0) < 0.1
    assert 0 < gaze_filter.compute_contact_probability(0.0, 1.0) < 0.1
