"""Builds outputs of the eye network for the tests of its filters."""

import math

from face_tracker_ros.networks.eyes import EyePrediction

PIXELS_PER_METER = 900.0
FRAME_SECONDS = 1 / 30


def make_prediction(
    yaw_deg=0.0,
    pitch_deg=0.0,
    error_deg=4.0,
    closures=(0.0, 0.0),
    closure_error=0.02,
    visibilities=(1.0, 1.0),
    openings_mm=(9.0, 9.0),
):
    """Pairs are (right, left)."""
    return EyePrediction(
        math.radians(yaw_deg),
        math.radians(pitch_deg),
        math.radians(error_deg),
        closures,
        (closure_error, closure_error),
        visibilities,
        openings_mm,
    )
