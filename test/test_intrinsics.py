import numba
import numpy as np
import pytest

from face_tracker_ros import intrinsics
from face_tracker_ros.intrinsics import LANE_COUNT, broadcast_value, load_vector, store_vector, sum_lanes


@numba.njit(boundscheck=True)
def square_and_add(values, index, addend):
    result = load_vector(values, index) * load_vector(values, index) + broadcast_value(addend)
    store_vector(values, index, result)
    return sum_lanes(result)


@numba.njit
def load_bytes(array, offset):
    intrinsics.prefetch_byte(array, 1 << 40)
    return intrinsics.load_byte(array, offset), intrinsics.load_word(array, offset)


def test_vector_arithmetic_matches_numpy():
    values = np.random.default_rng(0).random(20, np.float32)
    expected = values.copy()
    expected[3 : 3 + LANE_COUNT] = expected[3 : 3 + LANE_COUNT] ** 2 + 0.5
    assert square_and_add(values, 3, 0.5) == pytest.approx(expected[3 : 3 + LANE_COUNT].sum())
    np.testing.assert_allclose(values, expected, rtol=1e-6)


def test_bounds_check_covers_the_last_lane():
    with pytest.raises(IndexError):
        square_and_add(np.zeros(LANE_COUNT, np.float32), 1, 0.0)


def test_unaligned_word_starts_with_its_least_significant_byte():
    assert load_bytes(np.arange(8, dtype=np.uint8), 1) == (1, 0x04030201)
