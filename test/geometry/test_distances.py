import numpy as np
import pytest

from face_tracker_ros.geometry.distances import (
    HEAD_WIDTH_M,
    are_adjacent,
    are_overlapping,
    compute_lateral_distance,
    compute_position_distance,
    predict_reappearance_positions,
)
from face_tracker_ros.geometry.head_state import HeadState
from face_tracker_ros.geometry.rotation import FRONTAL


def test_overlap_depends_on_the_line_of_sight_alone():
    near, behind, beside = np.array([[0.1, 0, 1], [0.3, 0, 3], [0.3, 0, 1]])
    assert are_overlapping(near, behind)
    assert compute_position_distance(near, behind) > 0.25
    assert not are_overlapping(near, beside)
    assert compute_lateral_distance(near, beside) == pytest.approx(0.19, abs=0.01)


def test_reappearance_positions_are_on_both_sides_of_the_occluder():
    occluder = HeadState(FRONTAL, np.array([0, 0, 1.0]), np.zeros(0))
    positions = predict_reappearance_positions(occluder, np.array([0, 0, 2.0]))
    expected = [[-2 * HEAD_WIDTH_M, 0, 2], [2 * HEAD_WIDTH_M, 0, 2]]
    assert sorted(position.round(6).tolist() for position in positions) == expected
    for position in positions:
        assert are_adjacent(position, occluder.position)
        assert not are_overlapping(position, occluder.position)
