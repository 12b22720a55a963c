import numpy as np

from face_tracker_ros.analysis.partial_blink import OPENING_OFFSET_MM, PartialBlinkDetector
from test.support.eye_predictions import FRAME_SECONDS

OPEN_EYE_MM = [9.0] * 30


def find_blink_frames(openings_mm):
    detector = PartialBlinkDetector()
    return [index for index, value in enumerate(openings_mm) if detector.detect_blink(value, FRAME_SECONDS)]


def test_short_pulse_is_detected_once_as_the_lid_rises():
    assert find_blink_frames([*OPEN_EYE_MM, 6.0, 5.5, 7.0, 8.5, *OPEN_EYE_MM]) == [32]


def test_downward_fixation_is_no_blink():
    assert find_blink_frames([*OPEN_EYE_MM, *[5.0] * 8, *OPEN_EYE_MM]) == []


def test_noise_as_large_as_a_pulse_is_no_blink():
    noise = np.random.default_rng(0).normal(0, 0.1, 3000)
    assert find_blink_frames(11 * np.exp(noise) - OPENING_OFFSET_MM) == []


def test_negative_opening_counts_as_closed():
    assert find_blink_frames([*OPEN_EYE_MM, -5.0, *OPEN_EYE_MM]) == [31]
