import numpy as np
import pytest

from face_tracker_ros import ACTION_UNITS
from face_tracker_ros.analysis import action_units
from face_tracker_ros.analysis.action_units import (
    DIRECTIONS,
    FITTED_UNIT_COUNT,
    NOISE_LEVEL,
    ActionUnitFilter,
    ExpressionObservation,
)
from face_tracker_ros.geometry.mesh import VERTEX_COUNT, load_mesh

FRONTAL = np.array([-1.0, 0, 0])
TURNED = np.array([-0.866, 0.5, 0])
FROWN = ACTION_UNITS.index("au04")


def compute_expected_unit(coefficient, baseline=0.0):
    level = (coefficient - baseline) / (1 - baseline)
    return level**5 * (1 + NOISE_LEVEL**4) / (level**4 + NOISE_LEVEL**4)


def hold_expression(
    unit_filter, fitted, seconds, network=1.0, error_px=0.7, visibility=1.0, direction=FRONTAL, are_eyes_covered=False
):
    """Feed one observation for `seconds`, and return the frown unit."""
    observation = ExpressionObservation(
        np.full(40, fitted),
        np.full(16, network),
        np.full(VERTEX_COUNT, error_px),
        np.full(VERTEX_COUNT, visibility),
        direction,
        are_eyes_covered,
    )
    for _ in range(max(round(30 * seconds), 1)):
        unit_filter.update_units(observation, 0.0, 1.0, 1 / 30)
    return unit_filter.units[FROWN]


def test_units_are_relative_to_the_learned_baseline():
    unit_filter = ActionUnitFilter()
    assert hold_expression(unit_filter, 0.1, 20) < 0.005
    assert hold_expression(unit_filter, 0.5, 5) == pytest.approx(compute_expected_unit(0.5, 0.1), abs=0.005)


def test_strong_initial_expression_is_not_learned_as_the_baseline():
    unit_filter = ActionUnitFilter()
    assert hold_expression(unit_filter, 0.5, 5) == pytest.approx(compute_expected_unit(0.5))
    assert hold_expression(unit_filter, 0.05, 4) < 0.01


def test_faint_expression_with_an_onset_is_held_through_a_turn():
    unit_filter = ActionUnitFilter()
    hold_expression(unit_filter, 0.0, 3)
    assert hold_expression(unit_filter, 0.3, 30) == pytest.approx(compute_expected_unit(0.3))
    assert hold_expression(unit_filter, 0.3, 30, direction=TURNED) == pytest.approx(compute_expected_unit(0.3))


def test_onset_is_released_at_the_level_before_it():
    unit_filter = ActionUnitFilter()
    hold_expression(unit_filter, 0.47, 1)  # above the maximum baseline
    hold_expression(unit_filter, 0.9, 1)
    assert hold_expression(unit_filter, 0.4, 5) < 0.01


def test_offset_that_appears_during_a_turn_is_learned_for_that_direction_only():
    unit_filter = ActionUnitFilter()
    hold_expression(unit_filter, 0.0, 3)
    assert hold_expression(unit_filter, 0.2, 2, direction=TURNED) < 0.01
    assert hold_expression(unit_filter, 0.2, 0) == pytest.approx(compute_expected_unit(0.2), abs=0.01)


def test_rise_during_a_turn_counts_only_if_the_network_confirms_it():
    for network, expected in ((0.0, 0.0), (0.7, 0.7)):
        unit_filter = ActionUnitFilter()
        hold_expression(unit_filter, 0.0, 3, network=0.0)
        assert hold_expression(unit_filter, 0.7, 3, network, direction=TURNED) == pytest.approx(expected, abs=0.01)


def test_first_frame_after_a_reset_is_no_onset():
    unit_filter = ActionUnitFilter()
    hold_expression(unit_filter, 0.0, 1)
    unit_filter.reset_temporal_state()
    assert hold_expression(unit_filter, 0.3, 20) < 0.05


@pytest.mark.parametrize("condition", [{"visibility": 0.1}, {"error_px": 3.0}, {"are_eyes_covered": True}])
def test_unmeasurable_unit_is_zero_with_zero_confidence(condition):
    unit_filter = ActionUnitFilter()
    assert hold_expression(unit_filter, 0.9, 1) > 0.8
    assert unit_filter.confidences[FROWN] == 1
    assert hold_expression(unit_filter, 0.9, 0, **condition) == 0
    assert unit_filter.confidences[FROWN] == 0


def test_one_visible_side_of_the_face_is_enough():
    unit_filter = ActionUnitFilter()
    is_left = load_mesh().neutral[:, 1] > -0.001
    assert hold_expression(unit_filter, 0.9, 0, visibility=is_left * 1.0) > 0.8


def test_poor_image_limits_the_fit_to_what_the_network_confirms():
    assert hold_expression(ActionUnitFilter(), 0.9, 0, network=0.0) > 0.8
    assert hold_expression(ActionUnitFilter(), 0.9, 0, network=0.0, error_px=1.3) < 0.2
    assert hold_expression(ActionUnitFilter(), 0.9, 0, network=0.8, error_px=1.3) > 0.8


def test_poor_image_attenuates_only_faint_units():
    assert hold_expression(ActionUnitFilter(), 0.25, 0) > 0.2
    assert hold_expression(ActionUnitFilter(), 0.25, 0, error_px=1.45) < 0.05
    assert hold_expression(ActionUnitFilter(), 0.8, 0, error_px=1.45) > 0.75


def test_smile_suppresses_the_lip_corner_depressor():
    unit_filter = ActionUnitFilter()
    hold_expression(unit_filter, 0.7, 0)
    assert unit_filter.units[ACTION_UNITS.index("au12")] > 0.6
    assert unit_filter.units[ACTION_UNITS.index("au15")] == 0


def test_measure_units_matches_numpy():
    rng = np.random.default_rng(0)
    weights = action_units.compute_vertex_weights()
    for error_scale in (0.7, 0.95, 1.2, 1.7):
        state = np.zeros((action_units.OUTPUT_ROW + 1, len(ACTION_UNITS)))
        fitted = rng.random(40)
        network = rng.random(16) / 4
        errors_px = error_scale * rng.uniform(0.8, 1.2, VERTEX_COUNT)
        visibility = rng.uniform(0.7, 1, VERTEX_COUNT)
        action_units.measure_units(state, weights, fitted, network, errors_px, visibility, 0.15)

        side_weights = weights[np.arange(FITTED_UNIT_COUNT), (weights @ visibility).argmax(1)]
        unit_visibility = side_weights @ visibility
        unit_errors_px = side_weights @ errors_px
        confidences = np.interp(unit_visibility, action_units.VISIBILITY_RANGE[::-1], (0, 1))
        confidences *= np.interp(unit_errors_px, action_units.POINT_ERROR_RANGE_PX, (1, 0))
        excess = action_units.MIN_ALLOWED_EXCESS + np.interp(unit_errors_px, action_units.EXCESS_ERROR_RANGE_PX, (1, 0))
        drift_weight = np.interp(0.15, action_units.DRIFT_TURN_RANGE_RAD, (0, 1))
        drift = drift_weight * (fitted[:FITTED_UNIT_COUNT] - network[:FITTED_UNIT_COUNT]).clip(0)
        coefficients = np.minimum(fitted[:FITTED_UNIT_COUNT] - drift, network[:FITTED_UNIT_COUNT] + excess)
        noise_range = (NOISE_LEVEL, action_units.MAX_NOISE_LEVEL)
        noise_levels = np.interp(unit_errors_px, action_units.NOISE_ERROR_RANGE_PX, noise_range)
        np.testing.assert_allclose(state[action_units.NOISE_ROW, :-1], noise_levels, atol=1e-6)
        np.testing.assert_allclose(state[action_units.CONFIDENCE_ROW, :-1], confidences, atol=1e-6)
        np.testing.assert_allclose(state[action_units.COEFFICIENT_ROW, :-1], coefficients, atol=1e-6)


def test_filter_units_matches_numpy():
    rng = np.random.default_rng(0)
    direction = np.array([-0.9, 0.3, -0.2])
    baselines = rng.random((2, len(DIRECTIONS), FITTED_UNIT_COUNT)) / 3
    coefficients = rng.random(FITTED_UNIT_COUNT) / 2
    confidences = rng.random(FITTED_UNIT_COUNT)
    state = np.zeros((action_units.OUTPUT_ROW + 1, FITTED_UNIT_COUNT))
    state[[action_units.COEFFICIENT_ROW, action_units.AVERAGE_ROW]] = coefficients
    state[action_units.CONFIDENCE_ROW] = confidences
    state[action_units.NOISE_ROW] = NOISE_LEVEL

    weights = (1 + np.square((DIRECTIONS - direction[1:]) / action_units.BASELINE_BANDWIDTH_RAD).sum(1)) ** -2
    expected_baselines = baselines.copy()
    levels, seconds = expected_baselines
    baseline = weights @ (seconds * levels) / (weights @ seconds)
    expected_units = np.minimum(2 * confidences, 1) * compute_expected_unit(coefficients, baseline).clip(0)
    expected_units[5] = max(expected_units[5] - expected_units[4], 0)
    added = 0.1 * confidences * np.where(coefficients < baseline, 3, 1) * (coefficients < action_units.MAX_BASELINE)
    nearest = weights.argmax()
    seconds[nearest] += added
    levels[nearest] += (coefficients - levels[nearest]) * added / seconds[nearest]

    action_units.filter_units(state, baselines, direction, 0.0, 0.1)
    np.testing.assert_allclose(state[action_units.OUTPUT_ROW], expected_units)
    np.testing.assert_allclose(baselines, expected_baselines)
