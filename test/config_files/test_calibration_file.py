from contextlib import suppress
from dataclasses import astuple
from itertools import count

import cv2
import numpy as np
import pytest

from face_tracker_ros import Settings
from face_tracker_ros.config_files.calibration_file import read_calibration
from face_tracker_ros.geometry.calibration import Calibration, create_camera

K = [510.5, 0, 322, 0, 505, 236.25, 0, 0, 1]
D = [-0.2, 0.05, 1e-05, 0, 0]
P = [480, 0, 318, 0, 0, 481, 240, 0, 0, 0, 1, 0]
EXPECTED = Calibration(640, 480, (510.5, 505, 322, 236.25), (480, 481, 318, 240), "plumb_bob", tuple(D))
YAML_FILE = f"""\
image_width: 640
image_height: 480
camera_name: head
camera_matrix:
  rows: 3
  cols: 3
  data: {K}
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: {D}
projection_matrix:
  rows: 3
  cols: 4
  data: {P}
"""
INI_FILE = """\
# oST version 5.0 parameters

[image]

width
640

height
480

[narrow_stereo/left]

camera matrix
510.500000 0.000000 322.000000
0.000000 505.000000 236.250000
0.000000 0.000000 1.000000

distortion
-0.200000 0.050000 0.000010 0.000000 0.000000

rectification
1 0 0
0 1 0
0 0 1

projection
480 0 318 0
0 481 240 0
0 0 1 0
"""
KALIBR_FILE = """\
cam0:
  cam_overlaps: []
  camera_model: pinhole
  distortion_coeffs: [-0.2, 0.05, 1.0e-05, 0.0]
  distortion_model: radtan
  intrinsics: [510.5, 505.0, 322.0, 236.25]
  resolution: [640, 480]
  rostopic: /left/image_raw
"""


def write_and_read(directory, content):
    (directory / "camera.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_calibration(directory / "camera.yaml")


@pytest.mark.parametrize(
    "content",
    [
        YAML_FILE,
        YAML_FILE.replace("\n", "\r\n").encode("utf-8-sig"),
        YAML_FILE.encode("utf-16"),
        ("%YAML:1.0\n---\n" + YAML_FILE).encode("utf-8-sig"),
        "%YAML:1.0\n" + YAML_FILE.replace("matrix:", "matrix: !!opencv-matrix"),
        "%YAML 1.2\n---\n" + YAML_FILE,
        YAML_FILE.replace("640", "640.0").replace("distortion_model: plumb_bob\n", ""),
        f"width: 640\nheight: 480\nd: {D}\nk: {K}\np: {P}\nroi:\n  width: 0\n  do_rectify: false\n---\n",
        YAML_FILE.replace(str(K), str(np.reshape(K, (3, 3)).tolist())),
        INI_FILE,
        INI_FILE.replace("\n", "\r"),
        YAML_FILE.replace(" ", "\xa0"),
        INI_FILE.replace("\n", "\r\n").encode("utf-16"),
        ("# caméra\n" + YAML_FILE).encode("latin-1"),
    ],
    ids=count(),
)
def test_ros_format_variants_give_the_same_calibration(tmp_path, content):
    assert write_and_read(tmp_path, content) == EXPECTED


@pytest.mark.parametrize("name", ["camera.yaml", "camera.xml", "camera.json"])
def test_opencv_file_storage_formats_are_read(tmp_path, name):
    storage = cv2.FileStorage(str(tmp_path / name), cv2.FILE_STORAGE_WRITE)
    for key, value in {"image_width": 640, "image_height": 480, "fisheye_model": 1}.items():
        storage.write(key, value)
    storage.write("camera_matrix", np.reshape(K, (3, 3)))
    storage.write("distortion_coefficients", np.reshape(D[:4], (4, 1)))
    storage.release()
    expected = Calibration(640, 480, EXPECTED.raw, EXPECTED.raw, "equidistant", tuple(D[:4]))
    assert read_calibration(tmp_path / name) == expected


def test_opencv_argument_names_are_read_without_a_size(tmp_path):
    calibration = write_and_read(tmp_path, f"cameraMatrix: {K}\ndistCoeffs: [{D}]")
    assert calibration == Calibration(0, 0, EXPECTED.raw, EXPECTED.raw, "plumb_bob", tuple(D))


def test_ini_file_with_four_coefficients_is_a_fisheye(tmp_path):
    assert write_and_read(tmp_path, INI_FILE.replace("0.000010 0.000000", "0.000010")).distortion_model == "equidistant"


@pytest.mark.parametrize(("name", "expected_model"), [("radtan", "plumb_bob"), ("equidistant", "equidistant")])
def test_kalibr_file_is_read(tmp_path, name, expected_model):
    expected = Calibration(640, 480, EXPECTED.raw, EXPECTED.raw, expected_model, tuple(D[:4]))
    assert write_and_read(tmp_path, KALIBR_FILE.replace("radtan", name)) == expected


def test_kalibr_omni_focal_length_is_converted(tmp_path):
    calibration = write_and_read(tmp_path, KALIBR_FILE.replace("pinhole", "omni").replace("[510.5", "[1.5, 510.5"))
    assert calibration.raw.fx == pytest.approx(510.5 / 2.5, rel=1e-3)


def test_different_cameras_are_selected_by_topic(tmp_path):
    second_camera = KALIBR_FILE.replace("cam0", "cam1").replace("left", "right").replace("510.5", "700")
    with pytest.raises(ValueError, match="2 different cameras"):
        write_and_read(tmp_path, KALIBR_FILE + second_camera)
    assert read_calibration(tmp_path / "camera.yaml", "/right/image_raw/compressed").raw.fx == 700


def test_first_camera_of_a_stereo_pair_is_used_with_a_warning(tmp_path, caplog):
    assert write_and_read(tmp_path, INI_FILE + INI_FILE.replace("510.5", "512.0")) == EXPECTED
    assert "using the first" in caplog.text


def test_zero_camera_matrix_is_uncalibrated(tmp_path):
    assert write_and_read(tmp_path, YAML_FILE.replace(str(K), str([0] * 9))) is None


@pytest.mark.parametrize(
    ("content", "expected_text"),
    [
        ("", "no camera_matrix"),
        (YAML_FILE.replace("distortion_coefficients", "lens"), "no distortion_coefficients"),
        (YAML_FILE.replace("510.5", "510,5"), "camera_matrix must have 9 numbers, not 10"),
        (YAML_FILE.replace("-0.2", "-0,2"), "distortion_coefficients must have 5 numbers"),
        (YAML_FILE.replace("510.5", "fx"), "'fx', which is not a number"),
        (YAML_FILE.replace(str(K), str(np.reshape(K, (3, 3)).T.tolist())), "transposed"),
        (YAML_FILE.replace("640", "-640"), "image_width must be a non-negative integer"),
        (f"width: 640\nheight: 480\nk: {K}\nd: {D[:4]}", "plumb_bob or equidistant"),
        (YAML_FILE[:-10], "not valid YAML"),
        (b"\x89PNG\0\xff", "not valid YAML"),
        ("<opencv_storage><camera_matrix>", "not valid XML"),
        (INI_FILE.replace("510.5", "510,5"), "not a number"),
        ("cam0: {camera_model: pinhole}", "needs `intrinsics`"),
        ("- " * 5000, "not valid YAML"),
        (YAML_FILE + "#" * 300_000, "limit of 256 kB"),
    ],
    ids=count(),
)
def test_invalid_file_raises_one_line_with_its_name_and_the_cause(tmp_path, content, expected_text):
    with pytest.raises(ValueError, match=expected_text) as error:
        write_and_read(tmp_path, content)
    assert "camera.yaml" in str(error.value)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("original", [YAML_FILE, INI_FILE, KALIBR_FILE], ids=["yaml", "ini", "kalibr"])
def test_fuzzed_file_gives_a_camera_or_a_value_error(tmp_path, original):
    random = np.random.default_rng(0)
    pieces = [*"[]{}:,-?#!\n 09", "&a ", "*a", "nan", "1e999", "roi: ", "\0", ""]
    cameras = []
    for _ in range(200):
        text = list(original)
        for index in random.integers(0, len(text), random.integers(1, 4)):
            text[index] = pieces[random.integers(len(pieces))]
        with suppress(ValueError):
            cameras.append(create_camera(write_and_read(tmp_path, "".join(text)), 320, 240, Settings()))
    assert 0 < len(cameras) < 200
    assert all(np.isfinite(astuple(each)[:6]).all() for each in cameras)
