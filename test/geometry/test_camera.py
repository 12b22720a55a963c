import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from test.support.cameras import CAMERAS


@pytest.mark.parametrize("camera", CAMERAS)
@given(st.floats(0, 639), st.floats(0, 479))
def test_back_projected_ray_projects_to_its_pixel_as_in_opencv(camera, u, v):
    ray = camera.back_project(u, v)
    matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]], float)
    model = cv2.fisheye if camera.distortion_model == "equidistant" else cv2
    distortion = np.array(camera.distortion or (0,) * 5, float)
    opencv_pixel = model.projectPoints(ray[None, None], np.zeros(3), np.zeros(3), matrix, distortion)[0]
    assert np.linalg.norm(ray) == pytest.approx(1)
    np.testing.assert_allclose([camera.project(ray)[0], opencv_pixel.ravel()], [[u, v]] * 2, atol=1e-3)
