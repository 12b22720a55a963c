"""Predicts the error of a published pose. `python -m benchmarks.pose_covariance` measures these constants.

Most of the error is a constant offset for each person, from the size and the shape of their head.
"""

import math

from face_tracker_ros.structures.results import PoseUncertainty

# Relative errors of the distance.
POPULATION_SCALE_SIGMA = 0.04  # among adults
LEARNED_SCALE_SIGMA = 0.008  # after depth has dropped out
MEASURED_SCALE_SIGMA = 0.002
# The other errors, per radian of the network's expected rotation error.
LATERAL_SIGMA_M_PER_RAD = 0.024
TILT_SIGMA_GAIN = 0.78
ROLL_SIGMA_GAIN = 0.49


def estimate_pose_uncertainty(
    distance_m: float, rotation_error_rad: float, depth_dropout_fraction: float | None
) -> PoseUncertainty:
    """`depth_dropout_fraction` is DepthFilter's, or None if depth has not measured this head."""
    if depth_dropout_fraction is None:
        scale_sigma = POPULATION_SCALE_SIGMA
    else:
        scale_sigma = MEASURED_SCALE_SIGMA + depth_dropout_fraction * (LEARNED_SCALE_SIGMA - MEASURED_SCALE_SIGMA)
    lateral_sigma_m = LATERAL_SIGMA_M_PER_RAD * rotation_error_rad
    return PoseUncertainty(
        lateral_sigma_m,
        math.hypot(lateral_sigma_m, scale_sigma * distance_m),
        TILT_SIGMA_GAIN * rotation_error_rad,
        ROLL_SIGMA_GAIN * rotation_error_rad,
    )
