import math

import pytest

from face_tracker_ros.estimation.schedule import MethodSchedule

FRONTAL = [-1.0, 0.0, 0.0]
TURNED = [-math.cos(0.3), math.sin(0.3), 0.0]


def create_schedule(measurement_time, error_deg=3):
    schedule = MethodSchedule(0.0, FRONTAL, math.radians(3))
    schedule.record_measurement(measurement_time, FRONTAL, math.radians(error_deg))
    return schedule


@pytest.mark.parametrize(
    ("measurement_time", "error_deg", "direction", "correlation", "period_seconds"),
    [
        (0.3, 3, FRONTAL, 0.98, 0.2),
        (10, 3, FRONTAL, 0.98, 1.0),
        (10, 3, TURNED, 0.98, 0.35),
        (10, 3, FRONTAL, 0.7, 0.19),
        (10, 8, FRONTAL, 0.98, 0.12),
    ],
    ids=["new track", "converged", "turned", "relit", "uncertain"],
)
def test_measurement_period(measurement_time, error_deg, direction, correlation, period_seconds):
    schedule = create_schedule(measurement_time, error_deg)
    assert not schedule.is_measurement_due(measurement_time + 0.9 * period_seconds, direction, correlation)
    assert schedule.is_measurement_due(measurement_time + 1.1 * period_seconds, direction, correlation)


@pytest.mark.parametrize(("time", "is_static", "can_coast"), [(1, True, True), (1, False, False), (0.1, True, False)])
def test_only_a_static_face_with_a_learned_appearance_coasts(time, is_static, can_coast):
    schedule = create_schedule(time)
    schedule.record_inference(time, is_static)
    assert (time < schedule.coasting_end_time) == can_coast


@pytest.mark.parametrize(
    ("unit_change", "time", "direction", "change", "is_sufficient"),
    [
        (0.0, 1.1, FRONTAL, 0.02, True),
        (0.3, 1.1, FRONTAL, 0.02, False),
        (0.0, 1.2, FRONTAL, 0.02, False),
        (0.0, 1.1, TURNED, 0.02, False),
        (0.0, 1.1, FRONTAL, 0.2, False),
        (0.0, 1.1, FRONTAL, math.nan, False),
    ],
    ids=["static", "expression onset", "expired", "turned", "changed", "failed"],
)
def test_alignment_limits(unit_change, time, direction, change, is_sufficient):
    schedule = create_schedule(1.0)
    schedule.record_keyframe(1.0, FRONTAL, unit_change)
    assert schedule.is_alignment_sufficient(time, direction, change) == is_sufficient
