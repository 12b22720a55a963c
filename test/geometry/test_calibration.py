import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from face_tracker_ros import Camera, Settings
from face_tracker_ros.geometry.calibration import check_calibration, create_camera
from face_tracker_ros.messages.camera_info import parse_camera_info
from test.support.images import create_camera_info

K = [510.5, 0, 322, 0, 505, 236.25, 0, 0, 1]
D = [-0.2, 0.05, 1e-05, 0, 0]
P = [480, 0, 318, 0, 0, 481, 240, 0, 0, 0, 1, 0]
POINTS = np.array([[0.3, -0.2, 1], [-0.1, 0.25, 0.7]])


def create_test_camera(width=640, height=480, rectified=False, **fields):
    """The camera for images of `width` x `height`, from a 640x480 CameraInfo."""
    calibration = parse_camera_info(create_camera_info(**{"k": K, "d": D, "p": P} | fields))
    return create_camera(calibration, width, height, Settings(rectified=rectified))


def create_matrix(fx, cx, cy, fy=None):
    return [fx, 0, cx, 0, fy or fx, cy, 0, 0, 1]


def test_missing_calibration_uses_the_field_of_view():
    assert create_camera(None, 320, 240, Settings(fov=75)) == Camera.from_fov(320, 240, 75)


def test_rectified_image_uses_p_without_distortion():
    assert create_test_camera(rectified=True, distortion_model="equidistant") == Camera(640, 480, 480, 481, 318, 240)
    assert create_test_camera(rectified=True, p=[0] * 12) == Camera(640, 480, 510.5, 505, 322, 236.25)


@given(st.integers(0, 300), st.integers(0, 200), st.sampled_from([0, 1, 2, 4]), st.sampled_from([0, 1, 2, 4]))
def test_roi_and_binning_shift_and_scale_the_projection(left, top, binning_x, binning_y):
    binning = np.maximum([binning_x, binning_y], 1)
    width, height = ((320, 200) // binning).tolist()
    camera = create_test_camera(width, height, roi=(left, top, 320, 200), binning_x=binning_x, binning_y=binning_y)
    expected = (create_test_camera().project(POINTS) - (left, top) + 0.5) / binning - 0.5
    assert camera.project(POINTS) == pytest.approx(expected)


@pytest.mark.parametrize("scale", [0.5, 2])
def test_other_resolution_with_the_same_aspect_ratio_is_scaled(caplog, scale):
    camera = create_test_camera(int(640 * scale), int(480 * scale))
    assert camera.project(POINTS) == pytest.approx((create_test_camera().project(POINTS) + 0.5) * scale - 0.5)
    assert not caplog.records


@pytest.mark.parametrize(("width", "height"), [(640, 360), (848, 480)])
def test_resolution_that_differs_in_one_axis_keeps_the_focal_length(width, height):
    offset = np.array([width - 640, height - 480]) / 2
    expected = create_test_camera().project(POINTS) + offset
    assert create_test_camera(width, height).project(POINTS) == pytest.approx(expected)


def test_calibration_of_non_square_pixels_follows_their_resampling():
    calibration = parse_camera_info(create_camera_info(1440, 1080, k=create_matrix(1200, 719.5, 539.5, fy=1600)))
    camera = create_camera(calibration, 1920, 1080, Settings())
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == pytest.approx((1600, 1600, 959.5, 539.5))


def test_calibration_without_a_size_applies_to_the_image():
    calibration = parse_camera_info(create_camera_info(0, 0, k=K, d=D))
    assert create_camera(calibration, 640, 480, Settings()) == create_test_camera()


@pytest.mark.parametrize("factor", [0.25, 0.5, 1.25, 1.6, 2, 3, 6])
def test_matrix_of_another_resolution_is_rescaled_with_one_warning(caplog, factor):
    k = create_matrix(500 * factor, 323 * factor - 0.5, 237 * factor - 0.5)
    for _ in range(2):
        camera = create_test_camera(k=k)
    assert (camera.fx, camera.cx, camera.cy) == pytest.approx((500, 322.5, 236.5))
    assert [f"{640 * factor:.0f}x{480 * factor:.0f}" in line for line in caplog.messages] == [True]


def test_matrix_that_fits_the_image_overrides_a_wrong_declared_size():
    camera = create_test_camera(1280, 720, k=create_matrix(900, 645, 355))
    assert (camera.fx, camera.cx, camera.cy) == (900, 645, 355)


@pytest.mark.parametrize(("cx", "cy"), [(360, 270), (280, 210), (250, 185), (320, 60), (500, 240), (200, 330)])
def test_decentered_principal_point_is_kept(caplog, cx, cy):
    camera = create_test_camera(k=create_matrix(500, cx, cy))
    assert (camera.fx, camera.cx, camera.cy) == (500, cx, cy)
    assert not caplog.records


@pytest.mark.parametrize(
    ("size", "k", "expected_text"),
    [
        ((640, 480), create_matrix(900, 640, 360), "principal point (640, 360)"),
        ((640, 480), create_matrix(1, 0, 0), "principal point (0, 0)"),
        ((640, 480), create_matrix(0.8, 0.5, 0.5), "principal point"),
        ((640, 480), create_matrix(3.6, 320, 240), "too short to be in pixels"),
        ((1280, 720), K, "640x480, which has another aspect ratio than the 1280x720 images"),
        ((480, 640), K, "another aspect ratio"),
    ],
)
def test_matrix_that_cannot_belong_to_the_image_is_rejected(caplog, size, k, expected_text):
    calibration = parse_camera_info(create_camera_info(k=k))
    assert expected_text in check_calibration(calibration, *size)
    for _ in range(2):
        assert create_camera(calibration, *size, Settings(fov=70)) == Camera.from_fov(*size, 70)
    assert [expected_text in line for line in caplog.messages] == [True]
