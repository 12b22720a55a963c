"""Filters the eye network's gaze over time, and estimates the probability of eye contact.

Angles are measured from the ray to the camera, so they depend neither on the field of view nor on camera rotation.
"""

import math

import numpy as np

from face_tracker_ros.analysis.eye_closure import MIN_EYE_VISIBILITY
from face_tracker_ros.networks.eyes import EyePrediction, compute_sigmoid

MAX_GAZE_ERROR_RAD = math.radians(13)  # as expected by the network
MIN_PIXELS_PER_METER = 280.0  # 18 px between the pupils
MAX_GAZE_CLOSURE = 0.3  # a lower lid position reads as a downward gaze
MAX_HOLD_SECONDS = 0.5  # longer than a blink

FIXATION_TIME_CONSTANT_SECONDS = 0.2
SACCADE_SCALE_RAD = math.radians(4)  # a change of this size is half followed in one frame

CONTACT_RADIUS_RAD = math.radians(5)  # of the gaze's yaw plus the margin, where the probability is 0.5
# The margin, as a fraction of the expected error. The network's estimate tends to 0 when the image shows little.
CONTACT_MARGIN = 0.25
CONTACT_PITCH_WEIGHT = 0.5  # the error of the pitch is twice that of the yaw
CONTACT_SOFTNESS = 0.2  # the logistic function's scale, as a fraction of the expected error
MAX_HEAD_CONTACT_PROBABILITY = 0.7  # for a head that points at the camera, with the eyes unmeasured
HEAD_CONTACT_SIGMA_RAD = math.radians(14)
CLOSED_CONTACT_REDUCTION = 0.9  # lids that stay closed for longer than a blink all but exclude eye contact


class GazeFilter:
    def __init__(self) -> None:
        self._yaw_rad = 0.0
        self._pitch_rad = 0.0
        self._error_rad = MAX_GAZE_ERROR_RAD
        self._unmeasured_seconds = math.inf

    def reset_temporal_state(self) -> None:
        self._unmeasured_seconds = math.inf

    def update_gaze(
        self, prediction: EyePrediction, pixels_per_meter: float, min_closure: float, elapsed_seconds: float
    ) -> None:
        """`min_closure` is the closure of the eye that is more open."""
        is_measurable = (
            prediction.gaze_error_rad < MAX_GAZE_ERROR_RAD
            and pixels_per_meter >= MIN_PIXELS_PER_METER
            and max(prediction.visibilities) > MIN_EYE_VISIBILITY
            and min_closure < MAX_GAZE_CLOSURE
        )
        self._unmeasured_seconds += elapsed_seconds
        if not is_measurable:
            return
        yaw_change = prediction.gaze_yaw_rad - self._yaw_rad
        pitch_change = prediction.gaze_pitch_rad - self._pitch_rad
        # Small changes are noise, and are averaged. Large ones are saccades, and are followed at once.
        retention = math.exp(-self._unmeasured_seconds / FIXATION_TIME_CONSTANT_SECONDS)
        retention /= 1 + (yaw_change**2 + pitch_change**2) / SACCADE_SCALE_RAD**2
        self._yaw_rad += (1 - retention) * yaw_change
        self._pitch_rad += (1 - retention) * pitch_change
        self._error_rad += (1 - retention) * (prediction.gaze_error_rad - self._error_rad)
        self._unmeasured_seconds = 0.0

    def compute_direction(self, crop_from_camera: np.ndarray) -> np.ndarray | None:
        """Return the unit gaze direction in the camera frame, or None if there is no recent measurement."""
        if self._unmeasured_seconds > MAX_HOLD_SECONDS:
            return None
        horizontal = math.cos(self._pitch_rad)
        x = horizontal * math.sin(self._yaw_rad)
        z = -horizontal * math.cos(self._yaw_rad)
        y = math.sin(self._pitch_rad)
        # Written out, as np.dot takes several microseconds.
        (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = crop_from_camera.tolist()
        return np.array([x * xx + y * yx + z * zx, x * xy + y * yy + z * zy, x * xz + y * yz + z * zz])

    def compute_contact_probability(self, facing_rad: float, min_closure: float) -> float:
        """Without a gaze, fall back on `facing_rad`, the angle between the head's direction and the camera."""
        if self._unmeasured_seconds > MAX_HOLD_SECONDS:
            alignment = math.exp(-0.5 * (facing_rad / HEAD_CONTACT_SIGMA_RAD) ** 2)
            return MAX_HEAD_CONTACT_PROBABILITY * alignment * (1 - CLOSED_CONTACT_REDUCTION * min_closure)
        angle_rad = math.hypot(self._yaw_rad, CONTACT_PITCH_WEIGHT * self._pitch_rad) + CONTACT_MARGIN * self._error_rad
        return compute_sigmoid((CONTACT_RADIUS_RAD - angle_rad) / (CONTACT_SOFTNESS * self._error_rad))
