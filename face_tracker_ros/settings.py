"""The definition of every setting. The node's parameters, config/, `--config` and the docs are derived from it."""

import re
from dataclasses import Field, dataclass, field, fields
from difflib import get_close_matches
from numbers import Real
from typing import Any

NODE_NAME = "face_tracker"  # also names the tracker's section of a parameters file
MIN_TYPO_SIMILARITY = 0.8  # difflib's ratio; RealSense's enable_depth has 0.74 with `enabled`
TYPE_DESCRIPTIONS = {bool: "true or false", int: "an integer", float: "a number", str: "a string"}
# The prefix followed by a face's id is one token of a topic name, so ROS's naming rules apply.
TF_PREFIX_PATTERN = re.compile(r"(?!.*__)[A-Za-z][A-Za-z0-9_]{0,63}")


def define_setting(
    default: Any, description: str, *, limits: tuple[float, float] | None = None, choices: tuple[Any, ...] = ()
) -> Any:
    return field(default=default, metadata={"description": description, "limits": limits, "choices": choices})


@dataclass(frozen=True)
class Settings:
    """Validated on construction: a value of the wrong type or out of range raises ValueError."""

    # Camera
    fov: float = define_setting(
        60.0, "Horizontal field of view in degrees, used when there is no calibration.", limits=(5, 170)
    )
    rectified: bool = define_setting(
        False, "The image is already rectified: use the calibration's P and no distortion."
    )
    image_rotation: int = define_setting(
        0, "Clockwise rotation in degrees that makes people upright in the image.", choices=(0, 90, 180, 270)
    )
    # Faces
    max_faces: int = define_setting(1, "Maximum number of faces tracked at once.", limits=(1, 16))
    min_face_size: float = define_setting(
        0.0,
        "Smallest face to detect: outer eye corner distance as a fraction of the longer image side; "
        "0 selects 22 pixels, or 1/32 if that is less.",
        limits=(0, 0.5),
    )
    head_scale: float = define_setting(
        1.0, "Head size relative to an adult's; about 0.9 for a child of six.", limits=(0.5, 1.5)
    )
    identity_memory: float = define_setting(
        600.0, "Seconds for which a person who left keeps their id; held in RAM only.", limits=(0, 86400)
    )
    # Target selection
    follow_policy: str = define_setting(
        "nearest",
        "How the face to follow is selected.",
        choices=("nearest", "central", "facing", "speaker", "eye_contact"),
    )
    follow_takeover: bool = define_setting(
        True, "A live person at under half the followed face's distance is followed instead."
    )
    follow_id: int = define_setting(
        0, "Follow the face with this id while it is known; 0 uses follow_policy.", limits=(0, 2**31 - 1)
    )
    follow_wait: float = define_setting(
        2.0, "Seconds to wait for an occluded followed face before selecting another.", limits=(0, 60)
    )
    max_distance: float = define_setting(
        0.0, "Maximum distance in meters of a followed face; 0 sets no limit.", limits=(0, 100)
    )
    # Overlay
    debug_textures: bool = define_setting(
        False, "Show the followed face's texture, mean, edges and mask in the overlay."
    )
    # Node only
    autostart: bool = define_setting(True, "If false, the node waits for lifecycle transitions after it starts.")
    enabled: bool = define_setting(True, "If false, the node does not subscribe to images.")
    image_transport: str = define_setting("raw", "Which image topic to subscribe to.", choices=("raw", "compressed"))
    queue_size: int = define_setting(
        1, "Length of the image queue; at 1 only the newest image is kept.", limits=(1, 10000)
    )
    frame_id: str = define_setting("", "The optical frame of the outputs; empty keeps the image's.")
    correct_stamps: bool = define_setting(False, "Estimate and remove a constant offset in a live camera's stamps.")
    tf_prefix: str = define_setting("f", "Prefix of each face's id in /tf and ROS4HRI; give each camera its own.")
    ros4hri: bool = define_setting(False, "Also publish REP-155's /humans/faces topics; needs hri_msgs.")

    def __post_init__(self) -> None:
        for definition in fields(self):
            object.__setattr__(self, definition.name, _validate_value(definition, getattr(self, definition.name)))
        if not TF_PREFIX_PATTERN.fullmatch(self.tf_prefix):
            raise ValueError(
                "tf_prefix must be a letter, then up to 63 letters, digits and single underscores, "
                f"not {self.tf_prefix!r}"
            )


DEFINITIONS: dict[str, Field] = {definition.name: definition for definition in fields(Settings)}


def check_setting_name(name: str) -> None:
    """Raises ValueError, which suggests the most similar setting, unless `name` is one."""
    if name not in DEFINITIONS:
        nearest = get_close_matches(name.lower(), DEFINITIONS, n=1, cutoff=0)[0]
        raise ValueError(f"unknown setting {name!r}: the nearest is {nearest!r}")


def resembles_setting_name(name: str) -> bool:
    """Whether `name` is a setting or a typo of one, as opposed to another node's parameter."""
    return bool(get_close_matches(name.lower(), DEFINITIONS, cutoff=MIN_TYPO_SIMILARITY))


def describe_allowed_values(definition: Field) -> str:
    limits = definition.metadata["limits"]
    choices = definition.metadata["choices"]
    if limits:
        return f"from {limits[0]} to {limits[1]}"
    if choices:
        return f"{', '.join(map(str, choices[:-1]))} or {choices[-1]}"
    return TYPE_DESCRIPTIONS[type(definition.default)]


def _validate_value(definition: Field, value: Any) -> Any:
    """Returns `value` converted to the setting's type, or raises ValueError."""
    value_type: type = type(definition.default)
    limits = definition.metadata["limits"]
    choices = definition.metadata["choices"]
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number if value_type in (int, float) else isinstance(value, value_type)):
        raise ValueError(f"{definition.name} must be {TYPE_DESCRIPTIONS[value_type]}, not {value!r}")
    if (limits and not limits[0] <= value <= limits[1]) or (choices and value not in choices):
        raise ValueError(f"{definition.name} must be {describe_allowed_values(definition)}, not {value!r}")
    if value_type(value) != value:
        raise ValueError(f"{definition.name} must be {TYPE_DESCRIPTIONS[value_type]}, not {value!r}")
    return value_type(value)
