import math

import numpy as np
import pytest

from face_tracker_ros.structures.sensor_frame import MAX_TIME_STEP_SECONDS, NOMINAL_FRAME_SECONDS, MonotonicClock


def test_clock_follows_valid_stamps_and_steps_over_invalid_ones():
    clock = MonotonicClock()
    stamps = 1.7e9, 1.7e9 + 0.5, 3, 3, math.nan, 4, 4.25, 1e300, math.inf, 0, 0.5
    expected = [0.5, *[NOMINAL_FRAME_SECONDS] * 4, 0.25, MAX_TIME_STEP_SECONDS, *[NOMINAL_FRAME_SECONDS] * 2, 0.5]
    assert np.diff([clock.advance_time(stamp) for stamp in stamps]) == pytest.approx(expected)
