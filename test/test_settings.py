import dataclasses
import math
from pathlib import Path

import numpy as np
import pytest

from face_tracker_ros.config_files.settings_file import read_settings
from face_tracker_ros.settings import DEFINITIONS, Settings, check_setting_name
from tools import generate_settings_docs as generator

ROOT = Path(__file__).resolve().parents[1]


def test_numbers_are_converted_to_the_setting_type():
    settings = Settings(fov=70, max_faces=np.int64(3), head_scale=np.float32(0.75), queue_size=5.0)
    values = (settings.fov, settings.max_faces, settings.head_scale, settings.queue_size)
    assert values == (70, 3, 0.75, 5)
    assert [type(value) for value in values] == [float, int, float, int]


@pytest.mark.parametrize(
    ("name", "value", "expected_text"),
    [
        ("fov", "60", "a number"),
        ("fov", True, "a number"),
        ("fov", None, "a number"),
        ("fov", math.nan, "from 5 to 170"),
        ("fov", 10**400, "from 5 to 170"),
        ("max_faces", math.inf, "from 1 to 16"),
        ("max_faces", 2.5, "an integer"),
        ("rectified", 1, "true or false"),
        ("image_rotation", 45, "0, 90, 180 or 270"),
        ("image_rotation", False, "an integer"),
        ("follow_policy", "closest", "nearest, central, facing, speaker or eye_contact"),
        ("frame_id", 7, "a string"),
    ],
)
def test_invalid_value_is_rejected_with_the_allowed_values(name, value, expected_text):
    with pytest.raises(ValueError, match=f"^{name} must be {expected_text}, not "):
        Settings(**{name: value})


@pytest.mark.parametrize("name", [name for name in DEFINITIONS if DEFINITIONS[name].metadata["limits"]])
def test_limits_are_inclusive(name):
    low, high = DEFINITIONS[name].metadata["limits"]
    for inside, outside in ((low, low - 1), (high, high + 1)):
        assert getattr(Settings(**{name: inside}), name) == inside
        with pytest.raises(ValueError, match=name):
            dataclasses.replace(Settings(), **{name: outside})


@pytest.mark.parametrize("prefix", ["", "1", "_f", "a b", "a/b", "a-b", "a__b", "é", "f\n", "f" * 65])
def test_tf_prefix_must_be_a_ros_name_token(prefix):
    assert Settings(tf_prefix="left_cam2_").tf_prefix == "left_cam2_"
    with pytest.raises(ValueError, match="tf_prefix"):
        Settings(tf_prefix=prefix)


@pytest.mark.parametrize(
    ("misspelled", "expected"), [("max_face", "max_faces"), ("FOV", "fov"), ("headscale", "head_scale")]
)
def test_misspelled_name_suggests_the_most_similar_setting(misspelled, expected):
    with pytest.raises(ValueError, match=f"the nearest is '{expected}'"):
        check_setting_name(misspelled)


def test_generated_config_and_docs_are_up_to_date():
    hint = "run python -m tools.generate_settings_docs"
    page = (ROOT / generator.PAGE_PATH).read_text()
    assert (ROOT / generator.CONFIG_PATH).read_text() == generator.generate_config(), hint
    assert page == generator.replace_settings_table(page), hint
    assert all(f"| `{name}` |" in page for name in DEFINITIONS)
    assert read_settings(ROOT / generator.CONFIG_PATH) == Settings()
