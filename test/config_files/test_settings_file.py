import random

import pytest

from face_tracker_ros.config_files.settings_file import read_settings
from face_tracker_ros.config_files.text_file import MAX_FILE_BYTES
from face_tracker_ros.settings import Settings
from tools.generate_settings_docs import generate_config

FLAT_FILE = "fov: 70\nmax_faces: 3\n"
PARAMETERS = "  ros__parameters:\n    fov: 70\n    max_faces: 3\n"
DRIVER_SECTION = "usb_cam:\n  ros__parameters:\n    frame_id: cam\n    framerate: 30.0\n    image_size: [640, 480]\n"


@pytest.fixture
def write_and_read(tmp_path):
    def write_and_read(content):
        (tmp_path / "my.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_settings(tmp_path / "my.yaml")

    return write_and_read


@pytest.mark.parametrize(
    "content",
    [
        FLAT_FILE,
        FLAT_FILE.replace("\n", "\r\n").encode("utf-8-sig"),
        FLAT_FILE.encode("utf-16"),
        f"%YAML:1.0\n---\n{FLAT_FILE}",
        f"%YAML 1.1\n---\n{FLAT_FILE}---\n",
        "fov: 7e1\nmax_faces: '3'\nuse_sim_time: true\n",
        "fov: 070\nmax_faces: 3.0\n",
        '{"fov": 70.0, "max_faces": 3}',
        f"face_tracker:\n{PARAMETERS}",
        f"/robot/face_tracker:\n{PARAMETERS}",
        f"/**:\n{PARAMETERS}",
        f"/**/face_tracker:\n{PARAMETERS}",
        f"renamed:\n{PARAMETERS}{DRIVER_SECTION}",
        "robot:\n  face_tracker:\n    ros__parameters: {fov: 70, max_faces: 3}\n",
        f"{DRIVER_SECTION}face_tracker:\n{PARAMETERS}",
        f"face_tracker:\n{PARAMETERS}/**:\n  ros__parameters:\n    fov: 50\n    use_sim_time: true\n",
        f"/**:\n{PARAMETERS}    qos_overrides:\n      /image_raw:\n        subscription: {{depth: 1}}\n",
        f"/**:\n{PARAMETERS}    qos_overrides./image_raw.subscription.depth: 1\n",
        f"/left/face_tracker:\n{PARAMETERS}/right/face_tracker:\n{PARAMETERS}",
    ],
)
def test_format_variants_give_the_same_settings(write_and_read, content):
    assert write_and_read(content) == Settings(fov=70, max_faces=3)


@pytest.mark.parametrize("content", ["", "# nothing yet\n", "face_tracker:\n  ros__parameters:\n    # fov: 70\n"])
def test_empty_file_gives_the_defaults(write_and_read, content):
    assert write_and_read(content) == Settings()


def test_value_is_parsed_as_the_type_of_its_setting(write_and_read):
    expected = Settings(tf_prefix="no", frame_id="007", rectified=True, enabled=False)
    assert write_and_read("tf_prefix: no\nframe_id: 007\nrectified: Yes\nenabled: FALSE") == expected


@pytest.mark.parametrize("other_sections", ["", DRIVER_SECTION, f"face_tracker:\n{PARAMETERS}"])
def test_driver_parameters_under_a_wildcard_are_ignored_with_a_warning(write_and_read, caplog, other_sections):
    driver_parameters = "    video_device: /dev/video2\n    enable_depth: true\n    image_size: [640, 480]\n"
    assert write_and_read(f"{other_sections}/**:\n{PARAMETERS}{driver_parameters}") == Settings(fov=70, max_faces=3)
    assert ["video_device, enable_depth, image_size" in line for line in caplog.messages] == [True]


@pytest.mark.parametrize(
    ("content", "expected_text"),
    [
        ("fov: 70\nmax_face: 3\n", "line 2: unknown setting 'max_face': the nearest is 'max_faces'"),
        (f"face_tracker:\n{PARAMETERS}    fow: 3\n", "the nearest is 'fov'"),
        (f"{DRIVER_SECTION}/**:\n{PARAMETERS}    head_scal: 1\n", "the nearest is 'head_scale'"),
        ("fov: 70,5\n", "line 1: fov must be a number, not '70,5'"),
        ("fov: nan\n", "from 5 to 170"),
        ("fov:\n", "fov must be a number"),
        ("fov: [70]\n", "not a list"),
        ("fov: 70\nfov: 80\n", "line 2: fov is set twice"),
        ("fov:70\n", "a space after the colon"),
        ("face_tracker:\n  ros_parameters:\n    fov: 70\n", "ros__parameters"),
        ("face_tracker:\n\tfov: 70\n", "not valid YAML.*line 2"),
        (DRIVER_SECTION, "'usb_cam', but none for face_tracker"),
        (f"/a/face_tracker:\n{PARAMETERS}/b/face_tracker:\n{PARAMETERS}    head_scale: 0.9\n", "different settings"),
        ("a: &a\n  b: *a\n", "aliases"),
        pytest.param("[" * 1500, "not valid YAML", id="deep"),
        pytest.param("#" * (MAX_FILE_BYTES + 1), "exceeds the limit", id="large"),
    ],
)
def test_invalid_file_raises_one_line_with_the_cause(write_and_read, content, expected_text):
    with pytest.raises(ValueError, match=f"my.yaml: .*{expected_text}") as caught:
        write_and_read(content)
    assert "\n" not in str(caught.value)


def test_fuzzed_file_gives_settings_or_a_one_line_error(write_and_read):
    rng = random.Random(0)
    rejected_count = 0
    pieces = [bytes([byte]) for byte in b"\x00\xff\t\n :-?[]{}&*!|>'\"%#.e9"] + [b"", b"\n---\n", b"\\U", b"!!int "]
    samples = [generate_config(), FLAT_FILE, f"{DRIVER_SECTION}/**:\n{PARAMETERS}"]
    for _ in range(300):
        content = bytearray(rng.choice(samples).encode())
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(content))
            content[start : start + rng.randrange(3)] = rng.choice(pieces)
        try:
            assert isinstance(write_and_read(content), Settings)
        except ValueError as error:
            assert "\n" not in str(error)
            rejected_count += 1
    assert 0 < rejected_count < 300
