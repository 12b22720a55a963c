import numpy as np
import pytest

from face_tracker_ros.ros.stamp_corrector import WINDOW_FRAME_COUNT, StampCorrector

FRAME_COUNT = 600


def compute_errors_ms(clock_offsets_ms):
    """Of the corrected stamps, for a camera with a latency of 35 ms plus jitter and occasional stalls."""
    generator = np.random.default_rng(0)
    latencies_ms = 35 + generator.exponential(3, FRAME_COUNT) + 300 * (np.arange(FRAME_COUNT) % 50 == 0)
    corrector = StampCorrector()
    errors_ms = []
    for index, offset_ms in enumerate(np.broadcast_to(clock_offsets_ms, FRAME_COUNT)):
        exposure_ns = index * 33_333_333
        stamp_ns = exposure_ns + int(offset_ms * 1e6)
        arrival_ns = exposure_ns + int(latencies_ms[index] * 1e6)
        errors_ms.append((corrector.correct_stamp(stamp_ns, arrival_ns) - exposure_ns) / 1e6)
    return np.array(errors_ms)


@pytest.mark.parametrize("clock_offset_ms", [-990, -400, -60, 500])
def test_constant_offset_is_removed_without_adding_jitter(clock_offset_ms):
    errors_ms = compute_errors_ms(clock_offset_ms)[1:]
    assert np.abs(errors_ms).max() < 12
    assert np.ptp(errors_ms) == 0


def test_correct_stamps_are_unchanged():
    assert not compute_errors_ms(0)[1:].any()


def test_new_offset_after_a_driver_restart_is_removed():
    errors_ms = compute_errors_ms(np.repeat([-200, -800], FRAME_COUNT // 2))
    assert np.abs(errors_ms[FRAME_COUNT // 2 + WINDOW_FRAME_COUNT :]).max() < 12
