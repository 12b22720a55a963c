import cv2
import numpy as np
import pytest

from face_tracker_ros import Settings
from face_tracker_ros.geometry.calibration import create_camera
from face_tracker_ros.messages.camera_info import get_camera_info_topic, parse_camera_info
from test.support.images import create_camera_info

K = np.array([[510.5, 0, 322], [0, 505, 236.25], [0, 0, 1]])
POINTS = np.array([[0.3, -0.2, 1], [-0.1, 0.25, 0.7], [0.5, 0.4, 1]])
PLUMB_BOB = [-0.2, 0.05, 0.002, -0.001, 0.01]
RATIONAL = [0.4, -0.1, 0.002, -0.001, 0.01, 0.6, -0.05, 0.02]
FISHEYE = [0.05, -0.02, 0.01, -0.003]


def project_points(model, coefficients):
    calibration = parse_camera_info(create_camera_info(k=K.ravel(), distortion_model=model, d=coefficients))
    return create_camera(calibration, 640, 480, Settings()).project(POINTS)


def project_with_opencv(coefficients, project=cv2.projectPoints):
    return project(POINTS[None], np.zeros(3), np.zeros(3), K, np.array(coefficients, float))[0].reshape(-1, 2)


def test_rclpy_message_is_parsed():
    message_class = pytest.importorskip("sensor_msgs.msg").CameraInfo
    calibration = parse_camera_info(message_class(width=640, height=480, k=K.ravel().tolist(), d=PLUMB_BOB))
    assert (calibration.raw, calibration.distortion) == ((510.5, 505, 322, 236.25), tuple(PLUMB_BOB))
    assert parse_camera_info(message_class()) is None


@pytest.mark.parametrize(
    ("model", "coefficients"),
    [
        *((name, PLUMB_BOB) for name in ("plumb_bob", "", "Plumb Bob", "Brown-Conrady", "rational_polynomial")),
        ("radtan", PLUMB_BOB[:4]),
        ("plumb_bob", RATIONAL),
        ("rational_polynomial", RATIONAL),
        ("rational_polynomial", RATIONAL + [0] * 4),
        ("rational_polynomial", RATIONAL + [0] * 6),
        ("vendor_model", [0] * 5),
    ],
)
def test_pinhole_models_project_like_opencv(caplog, model, coefficients):
    assert project_points(model, coefficients) == pytest.approx(project_with_opencv(coefficients))
    assert not caplog.records


def test_small_tilt_coefficients_are_dropped_with_subpixel_error(caplog):
    coefficients = [*RATIONAL, 0, 0, 0, 0, 0.002, -0.001]
    actual = project_points("rational_polynomial", coefficients)
    assert actual == pytest.approx(project_with_opencv(coefficients), abs=0.5)
    assert not caplog.records


@pytest.mark.parametrize("model", ["equidistant", "fisheye", "Kannala Brandt4", "kb4"])
@pytest.mark.parametrize("coefficients", [FISHEYE, [*FISHEYE, 0], [0, 0, 0, 0]])
def test_fisheye_models_project_like_opencv(model, coefficients):
    expected = project_with_opencv(coefficients[:4], cv2.fisheye.projectPoints)
    assert project_points(model, coefficients) == pytest.approx(expected)


def compute_spherical_denominator(model, point):
    """The published projection equations divide x and y by this value."""
    x, y, z = point
    norm = np.linalg.norm(point)
    radius = np.hypot(x, y)
    return {
        "omni": z + 1.1 * norm,
        "double_sphere": 0.58 * np.hypot(radius, z - 0.2 * norm) + 0.42 * (z - 0.2 * norm),
        "eucm": 0.6 * np.sqrt(1.05 * radius**2 + z**2) + 0.4 * z,
        "fov": 0.9 * radius / np.arctan(2 * radius / z * np.tan(0.45)),
    }[model]


@pytest.mark.parametrize(
    ("model", "coefficients"), [("omni", [1.1]), ("double_sphere", [-0.2, 0.58]), ("eucm", [0.6, 1.05]), ("fov", [0.9])]
)
def test_spherical_models_are_converted_with_subpixel_error(model, coefficients):
    expected = [(K @ [*point[:2] / compute_spherical_denominator(model, point), 1])[:2] for point in POINTS]
    assert project_points(model, coefficients) == pytest.approx(np.array(expected), abs=0.1)


@pytest.mark.parametrize(("coefficients", "expected_coefficients"), [([0.1, 0.2], [0] * 5), (PLUMB_BOB, PLUMB_BOB)])
def test_unknown_model_keeps_the_camera_matrix_and_warns_once(caplog, coefficients, expected_coefficients):
    for _ in range(2):
        assert project_points("vendor_model", coefficients) == pytest.approx(project_with_opencv(expected_coefficients))
    assert ["vendor_model" in line for line in caplog.messages] == [True]


@pytest.mark.parametrize(
    ("fields", "expected_text"),
    [
        ({"fx": float("nan")}, "not finite"),
        ({"fx": -500}, "positive"),
        ({"d": [0.1, float("inf"), 0, 0, 0]}, "not finite"),
        ({"d": [0.5, -9], "distortion_model": "eucm"}, "not valid coefficients"),
    ],
)
def test_invalid_values_are_rejected(fields, expected_text):
    with pytest.raises(ValueError, match=expected_text):
        parse_camera_info(create_camera_info(**fields))


@pytest.mark.parametrize("image_topic", ["/head/image_raw", "/head/image_rect/compressed"])
def test_camera_info_topic_is_the_sibling_of_the_image_topic(image_topic):
    assert get_camera_info_topic(image_topic) == "/head/camera_info"


@pytest.mark.parametrize(
    ("topic", "is_rectified"),
    [("/head/image_rect", True), ("/head/image_rect_color/compressed", True), ("/color/image_rect_raw", False)],
)
def test_rectified_topic_uses_p_without_distortion(topic, is_rectified):
    calibration = parse_camera_info(create_camera_info(fx=480.0, k=K.ravel(), d=PLUMB_BOB), topic)
    camera = create_camera(calibration, 640, 480, Settings())
    assert (camera.fx, camera.distortion) == ((480, ()) if is_rectified else (510.5, tuple(PLUMB_BOB)))
