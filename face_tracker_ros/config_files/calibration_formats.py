"""Parses each calibration file format into the fields of ROS's YAML format: strings, lists and dicts."""

import re
from typing import Any
from xml.etree import ElementTree

import yaml

Fields = dict[str, Any]

# Other names of the fields, in lowercase and without separators: CameraInfo's, the INI format's and OpenCV's samples'.
FIELD_ALIASES = {
    "image_width": ("width",),
    "image_height": ("height",),
    "resolution": ("cameraresolution", "imagesize"),
    "camera_matrix": ("k", "mtx"),
    "distortion_coefficients": ("d", "dist", "distortion", "distcoeff", "distcoeffs", "distortioncoeffs"),
    "projection_matrix": ("p", "projection"),
    "distortion_model": (),
    "camera_model": (),
    "fisheye_model": (),
    "binning_x": (),
    "binning_y": (),
}
FIELD_NAMES = {alias: name for name, aliases in FIELD_ALIASES.items() for alias in (name.replace("_", ""), *aliases)}
INI_SECTION = re.compile(r"^\s*\[image\]", re.MULTILINE | re.IGNORECASE)
INI_KEY = re.compile(r"\b(width|height|camera matrix|distortion|rectification|projection)\b", re.IGNORECASE)


def parse_cameras(text: str) -> list[Fields]:
    """Returns the fields of each camera in the file."""
    if text.lstrip().startswith("<"):
        return [_parse_xml(text)]
    if INI_SECTION.search(text):
        return [_parse_ini_camera(block) for block in INI_SECTION.split(text)[1:]]
    # BaseLoader ignores OpenCV's tags and keeps scalars as strings; YAML 1.1 would not parse 1e-05 as a number.
    document = next(yaml.load_all(text, yaml.BaseLoader), None)
    if not isinstance(document, dict):
        return [{}]
    kalibr_cameras = [_convert_kalibr_camera(value) for key, value in document.items() if re.fullmatch(r"cam\d+", key)]
    return kalibr_cameras or [_normalize_keys(document)]


def _normalize_keys(document: Any) -> Fields:
    items = document.items() if isinstance(document, dict) else ()
    return {FIELD_NAMES.get(re.sub(r"[_ ]", "", key.lower()), str(key)): value for key, value in items}


def _parse_xml(text: str) -> Fields:
    """The XML format of OpenCV's FileStorage."""
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise ValueError(f"not valid XML: {error}") from None
    return _normalize_keys(_convert_xml_element(root))


def _convert_xml_element(element: ElementTree.Element) -> Any:
    if len(element):
        return {child.tag: _convert_xml_element(child) for child in element}
    tokens = (element.text or "").split()
    return tokens[0].strip('"') if len(tokens) == 1 and element.tag != "data" else tokens


def _parse_ini_camera(block: str) -> Fields:
    """The format of camera_calibration's ost.txt: each key is followed by its whitespace-separated values."""
    parts = INI_KEY.split(re.sub(r"[#;].*|\[.*\]", "", block))
    fields = _normalize_keys({key: values.split() for key, values in zip(parts[1::2], parts[2::2], strict=True)})
    for name in fields.keys() & {"image_width", "image_height"}:
        fields[name] = " ".join(fields[name])
    # The format does not name the model. camera_calibration writes four coefficients only for a fisheye lens.
    if len(fields.get("distortion_coefficients", ())) == 4:
        fields["distortion_model"] = "equidistant"
    return fields


def _convert_kalibr_camera(camera: Any) -> Fields:
    fields = _normalize_keys(camera)
    intrinsics = fields.get("intrinsics")
    if not isinstance(intrinsics, list) or len(intrinsics) < 4:
        raise ValueError("a Kalibr camera needs `intrinsics` that end with fu, fv, pu, pv")
    *model_parameters, fx, fy, cx, cy = intrinsics
    fields["camera_matrix"] = [fx, "0", cx, "0", fy, cy, "0", "0", "1"]
    coefficients = fields.setdefault("distortion_coefficients", [])
    if model_parameters and isinstance(coefficients, list):  # omni, ds or eucm
        fields["distortion_model"] = fields.get("camera_model", "")
        fields["distortion_coefficients"] = model_parameters + coefficients
    return fields
