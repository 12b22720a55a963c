"""Detects blinks that never look closed: incomplete ones, and those that are closed only between two frames.

In a single frame such a blink resembles a glance down. It differs in that the lid rises again at once.
"""

import math

# The lid signal is -log(opening + this offset), so its changes are relative, and narrow eyes count like wide ones.
OPENING_OFFSET_MM = 2.0
MIN_AMPLITUDE = 0.2  # in the units of the lid signal
MIN_AMPLITUDE_OVER_NOISE = 10.0
INITIAL_NOISE = 0.045  # that of a dark image
NOISE_CLIP_OFFSET = 0.01  # lets the noise estimate grow from 0
MIN_RECOVERY_FRACTION = 0.25  # of the amplitude
MAX_RECOVERY_DELAY_SECONDS = 0.21  # from the onset; a saccade and a fixation last longer
LEVEL_TIME_CONSTANT_SECONDS = 0.1
NOISE_TIME_CONSTANT_SECONDS = 0.7


class PartialBlinkDetector:
    def __init__(self) -> None:
        self._level = math.nan  # the lid signal's moving average, which is frozen during a pulse
        self._noise = INITIAL_NOISE  # the mean absolute deviation from that level
        self._amplitude = 0.0  # of the current pulse
        self._pulse_seconds = 0.0

    def detect_blink(self, opening_mm: float, elapsed_seconds: float) -> bool:
        """Return True in the frame in which the lid starts to rise again. `opening_mm` is between the lids."""
        lid_signal = -math.log(max(opening_mm, 0.0) + OPENING_OFFSET_MM)
        if math.isnan(self._level):
            self._level = lid_signal
            return False
        deviation = lid_signal - self._level
        if self._amplitude:
            self._pulse_seconds += elapsed_seconds
            self._amplitude = max(self._amplitude, deviation)
            is_expired = self._pulse_seconds > MAX_RECOVERY_DELAY_SECONDS
            has_recovered = deviation < (1 - MIN_RECOVERY_FRACTION) * self._amplitude
            if is_expired or has_recovered:
                self._amplitude = 0.0
                self._level = lid_signal
            return has_recovered and not is_expired
        if deviation > max(MIN_AMPLITUDE, MIN_AMPLITUDE_OVER_NOISE * self._noise):
            self._amplitude = deviation
            self._pulse_seconds = 0.0
            return False
        self._level += min(elapsed_seconds / LEVEL_TIME_CONSTANT_SECONDS, 1.0) * deviation
        noise_gain = min(elapsed_seconds / NOISE_TIME_CONSTANT_SECONDS, 1.0)
        self._noise += noise_gain * (min(abs(deviation), 3 * self._noise + NOISE_CLIP_OFFSET) - self._noise)
        return False
