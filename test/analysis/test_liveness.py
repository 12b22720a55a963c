import math

import numpy as np
import pytest

from face_tracker_ros.analysis.action_units import BLINK_INDEX, UNIT_COUNT
from face_tracker_ros.analysis.liveness import LivenessMonitor
from face_tracker_ros.selection.policies import MAX_STATIC_LIVENESS

JAW_INDEX = BLINK_INDEX - 1


def observe_face(monitor, times, bearing_rad=0.0, yaw_rad=0.0, blink=0.0, jaw=0.0, confidence=1.0):
    """Return the probability at each time. Each signal is a constant, or has a value for each time."""
    probabilities = []
    for time, bearing, yaw, unit_confidence, *values in np.broadcast(
        times, bearing_rad, yaw_rad, confidence, blink, jaw
    ):
        action_units = np.zeros(UNIT_COUNT)
        action_units[[BLINK_INDEX, JAW_INDEX]] = values
        position = np.array([math.sin(bearing), 0, math.cos(bearing)])
        view_direction = np.array([-math.cos(yaw), math.sin(yaw), 0])
        monitor.update_liveness(position, view_direction, action_units, np.full(UNIT_COUNT, unit_confidence), time)
        probabilities.append(monitor.probability)
    return np.array(probabilities)


@pytest.fixture(params=[10, 30, 60])
def times(request):
    return np.arange(0, 10, 1 / request.param)


def test_picture_becomes_static_while_the_camera_sways(times):
    noise = np.random.default_rng(0).normal(size=len(times))
    probabilities = observe_face(LivenessMonitor(), times, 0.1 * np.sin(times), 0.005 * noise, jaw=0.02 * abs(noise))
    assert probabilities.max() < 0.5
    assert probabilities[times < 4].min() > MAX_STATIC_LIVENESS > probabilities[-1]


def test_slow_change_of_perspective_is_not_live(times):
    assert observe_face(LivenessMonitor(), times, yaw_rad=0.05 * times).max() < 0.5


def test_fit_noise_during_a_fast_pan_is_not_live(times):
    noise = np.random.default_rng(0).uniform(size=len(times))
    probabilities = observe_face(LivenessMonitor(), times, bearing_rad=times, yaw_rad=0.2 * noise, blink=noise)
    assert MAX_STATIC_LIVENESS < probabilities.min() <= probabilities.max() < 0.5


def test_units_that_fade_with_their_confidence_are_not_live(times):
    is_measured = times % 2 > 1
    probabilities = observe_face(LivenessMonitor(), times, blink=is_measured, jaw=is_measured, confidence=is_measured)
    assert probabilities.max() < 0.5


def test_single_frame_blink_makes_a_static_face_live(times):
    blink_index = np.searchsorted(times, 9) + 1
    probabilities = observe_face(LivenessMonitor(), times, blink=times == times[blink_index])
    assert probabilities[blink_index - 1] < MAX_STATIC_LIVENESS
    assert probabilities[blink_index] >= 0.5


@pytest.mark.parametrize(("signal", "amplitude"), [("yaw_rad", 0.1), ("jaw", 0.5)])
def test_head_turn_or_expression_is_live_within_half_a_second(times, signal, amplitude):
    probabilities = observe_face(LivenessMonitor(), times, **{signal: amplitude * (times > 1)})
    assert probabilities[times < 1].max() < 0.5 <= probabilities[times < 1.5][-1]


def test_live_face_stays_live_through_ten_motionless_seconds(times):
    monitor = LivenessMonitor()
    observe_face(monitor, times, yaw_rad=0.2 * np.sin(3 * times))
    assert observe_face(monitor, 10 + times).min() >= 0.5


def test_change_across_a_reset_and_a_time_gap_is_no_evidence():
    monitor = LivenessMonitor()
    observe_face(monitor, np.arange(0, 1, 0.1))
    monitor.reset_temporal_state(1)
    probabilities = observe_face(monitor, np.array([1.1, 1.3, 1.4, 3600]), yaw_rad=0.5)
    assert MAX_STATIC_LIVENESS < probabilities.min() <= probabilities.max() < 0.5
