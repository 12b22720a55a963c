"""Workarounds for OpenCV. This module does not import cv2, so that it can configure it first."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LOG_ENVIRONMENT = {"OPENCV_LOG_LEVEL": "SILENT", "OPENCV_FFMPEG_LOGLEVEL": "-8"}
CAPTURE_OPTIONS_VARIABLE = "OPENCV_FFMPEG_CAPTURE_OPTIONS"


def silence_opencv_log() -> None:
    """Their messages obscure the cause of an error. OpenCV reads its level on import, FFmpeg on the first capture."""
    for name, value in LOG_ENVIRONMENT.items():
        os.environ.setdefault(name, value)


def to_opencv_path(path: Path) -> str:
    """An absolute path, because FFmpeg parses a relative one with a colon as a URL."""
    name = str(path.absolute())
    if name.encode(errors="replace").decode() != name:  # OpenCV crashes on it
        raise ValueError(f"OpenCV cannot open {name!r}, whose name is not UTF-8: rename it")
    return name


@contextmanager
def set_capture_options(**options: str) -> Iterator[None]:
    """Passes FFmpeg options to the captures that are opened inside the block. The user's own take precedence."""
    user_options = os.environ.get(CAPTURE_OPTIONS_VARIABLE)
    entries = [f"{name};{value}" for name, value in options.items()]
    os.environ[CAPTURE_OPTIONS_VARIABLE] = "|".join([*entries, user_options] if user_options else entries)
    try:
        yield
    finally:
        del os.environ[CAPTURE_OPTIONS_VARIABLE]
        if user_options is not None:
            os.environ[CAPTURE_OPTIONS_VARIABLE] = user_options
