"""Runs the landmark network on a crop and decodes its output."""

import math

import numpy as np

from face_tracker_ros.geometry.mesh import VERTEX_COUNT
from face_tracker_ros.jit import kernel
from face_tracker_ros.networks.onnx_session import get_bound_model
from face_tracker_ros.networks.tensor_format import (
    AXES_OFFSET,
    COEFFICIENTS_OFFSET,
    ERROR_ROW,
    OCCLUSION_ROW,
    PRESENCE_INDEX,
    ROTATION_ERROR_INDEX,
    U_ROW,
    V_ROW,
    VERTEX_ROWS_OFFSET,
)
from face_tracker_ros.structures.measurements import LandmarkPrediction

MAX_COEFFICIENT = 1.2
TRACKING_CROP_SIZE = 64


def predict_landmarks(gray: np.ndarray) -> LandmarkPrediction:
    """Run the network that takes a crop of this size. Both return crop pixels."""
    model_name = "tracking" if len(gray) == TRACKING_CROP_SIZE else "landmarks"
    model = get_bound_model(model_name, (1, 1, *gray.shape))
    model.inputs[0][...] = gray
    return decode_prediction(model.run_inference())


def decode_prediction(output: np.ndarray) -> LandmarkPrediction:
    # Allocated here, because numba takes microseconds to return each array.
    rotation = np.empty((3, 3))
    coefficients = np.empty(VERTEX_ROWS_OFFSET - COEFFICIENTS_OFFSET)
    points = np.empty((VERTEX_COUNT, 2))
    point_errors_px = np.empty(VERTEX_COUNT)
    occlusion_probability = np.empty(VERTEX_COUNT)
    presence, rotation_error_rad, occlusion_ratio = _decode_output(
        output, rotation, coefficients, points, point_errors_px, occlusion_probability
    )
    return LandmarkPrediction(
        presence,
        rotation,
        rotation_error_rad,
        coefficients,
        points,
        point_errors_px,
        occlusion_probability,
        occlusion_ratio,
    )


@kernel
def _decode_output(
    output: np.ndarray,
    rotation: np.ndarray,
    coefficients: np.ndarray,
    points: np.ndarray,
    point_errors_px: np.ndarray,
    occlusion_probability: np.ndarray,
) -> tuple[float, float, float]:
    """Fill the arrays. Return the presence, the expected rotation error and the occlusion ratio."""
    rows = output[VERTEX_ROWS_OFFSET:]
    occlusion_ratio = 0.0
    for v in range(VERTEX_COUNT):
        points[v, 0] = rows[U_ROW * VERTEX_COUNT + v]
        points[v, 1] = rows[V_ROW * VERTEX_COUNT + v]
        point_errors_px[v] = math.exp(rows[ERROR_ROW * VERTEX_COUNT + v])
        occlusion_probability[v] = 1 / (1 + math.exp(-rows[OCCLUSION_ROW * VERTEX_COUNT + v]))
        occlusion_ratio += occlusion_probability[v] / VERTEX_COUNT
    for i in range(len(coefficients)):
        coefficients[i] = min(max(output[COEFFICIENTS_OFFSET + i], 0.0), MAX_COEFFICIENT)
    _orthonormalize_axes(output[AXES_OFFSET:], rotation)
    presence = 1 / (1 + math.exp(-float(output[PRESENCE_INDEX])))
    return presence, math.exp(float(output[ROTATION_ERROR_INDEX])), occlusion_ratio


@kernel
def _orthonormalize_axes(axes: np.ndarray, rotation: np.ndarray) -> None:
    """Write the rotation that is nearest to the approximate x and z axes in the first six values."""
    x_norm = math.sqrt(axes[0] ** 2 + axes[1] ** 2 + axes[2] ** 2)
    z_norm = math.sqrt(axes[3] ** 2 + axes[4] ** 2 + axes[5] ** 2)
    cosine = (axes[0] * axes[3] + axes[1] * axes[4] + axes[2] * axes[5]) / (x_norm * z_norm)
    for i in range(3):
        x = axes[i] / x_norm
        z = axes[3 + i] / z_norm
        # The sum and the difference of two unit vectors are orthogonal.
        total = (x + z) / (2 * math.sqrt(1 + cosine))
        difference = (x - z) / (2 * math.sqrt(1 - cosine))
        rotation[i, 0] = total + difference
        rotation[i, 2] = total - difference
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        rotation[i, 1] = rotation[j, 2] * rotation[k, 0] - rotation[k, 2] * rotation[j, 0]
