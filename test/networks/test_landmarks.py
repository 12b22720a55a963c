import numpy as np
import pytest
from scipy.special import expit

from face_tracker_ros.geometry.mesh import VERTEX_COUNT
from face_tracker_ros.networks import tensor_format
from face_tracker_ros.networks.landmarks import MAX_COEFFICIENT, decode_prediction
from face_tracker_ros.networks.tensor_format import COEFFICIENTS_OFFSET, ROTATION_ERROR_INDEX, VERTEX_ROWS_OFFSET


def test_decoding_matches_tensor_format():
    output = np.random.default_rng(0).normal(size=VERTEX_ROWS_OFFSET + 4 * VERTEX_COUNT).astype(np.float32)
    prediction = decode_prediction(output)
    rows = output[VERTEX_ROWS_OFFSET:].reshape(4, -1)
    axes = output[tensor_format.AXES_OFFSET : ROTATION_ERROR_INDEX].reshape(2, 3)
    left, _, right = np.linalg.svd((axes / np.linalg.norm(axes, axis=1)[:, None]).T, full_matrices=False)
    x, z = (left @ right).T
    np.testing.assert_allclose(prediction.rotation, np.c_[x, np.cross(z, x), z], atol=1e-5)
    np.testing.assert_allclose(prediction.points, rows[:2].T)
    np.testing.assert_allclose(prediction.point_errors_px, np.exp(rows[tensor_format.ERROR_ROW]), rtol=1e-5)
    np.testing.assert_allclose(prediction.occlusion_probability, expit(rows[tensor_format.OCCLUSION_ROW]), rtol=1e-5)
    expected_coefficients = output[COEFFICIENTS_OFFSET:VERTEX_ROWS_OFFSET].clip(0, MAX_COEFFICIENT)
    np.testing.assert_allclose(prediction.coefficients, expected_coefficients, rtol=1e-5)
    assert prediction.presence == pytest.approx(expit(output[tensor_format.PRESENCE_INDEX]), rel=1e-5)
    assert prediction.rotation_error_rad == pytest.approx(np.exp(output[ROTATION_ERROR_INDEX]), rel=1e-5)
