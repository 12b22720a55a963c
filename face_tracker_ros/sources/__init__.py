"""Frame sources: videos, images, bags, cameras and network streams."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from face_tracker_ros.sources.bag_files import is_bag, list_bag_files
from face_tracker_ros.sources.camera import open_camera
from face_tracker_ros.sources.images import is_image_path, open_image, open_image_directory
from face_tracker_ros.sources.stream import URL_PATTERN, open_stream, redact_url
from face_tracker_ros.sources.video import open_video
from face_tracker_ros.structures.frame import Frame

if TYPE_CHECKING:
    from face_tracker_ros.sources.results_bag import ResultsBag

CAMERA_PATTERN = re.compile(r"(?:/dev/video)?([0-9]{1,4})")


@dataclass(frozen=True)
class Source:
    name: str  # safe to print: a URL's credentials are removed
    frames: Iterator[Frame]
    frame_count: int | None = None  # as declared by the source; None if unknown
    files: list[Path] = field(default_factory=list)  # which no output may overwrite
    image_directory: Path | None = None
    is_live: bool = False


def open_source(
    name: str, topic: str | None = None, depth_topic: str | None = None, is_cancelled: Callable[[], object] = bool
) -> "Source | ResultsBag":
    """`topic` and `depth_topic` select a bag's images. `is_cancelled` ends a stream's attempts to reconnect."""
    is_url = URL_PATTERN.match(name) is not None
    path = Path(os.path.expanduser(name))  # Path.expanduser raises on a name such as ~clip.mp4
    camera_index = None if is_url else _parse_camera_index(path)
    if not is_url and camera_index is None:
        _check_readable(name, path)
        if is_bag(path):
            from face_tracker_ros.sources.bag import open_bag  # imported on demand, since rosbags takes 10 MB

            content = open_bag(path, topic, depth_topic)
            if not isinstance(content, tuple):
                return content
            frames, image_count = content
            return Source(name, frames, image_count, list_bag_files(path))
    if topic is not None or depth_topic is not None:
        option = "--depth-topic" if topic is None else "--topic"
        raise ValueError(f"{option} is for bags, and {redact_url(name)} is not one")
    if is_url:
        frames, frame_count = open_stream(name, is_cancelled)
        return Source(redact_url(name), frames, frame_count, is_live=frame_count is None)
    if camera_index is not None:
        return Source(name, open_camera(camera_index), is_live=True)
    if path.is_dir():
        frames, image_count, files = open_image_directory(path)
        return Source(name, frames, image_count, files, path.resolve())
    frames, frame_count = open_image(path) if is_image_path(path) else open_video(path)
    return Source(name, frames, frame_count, [path])


def _parse_camera_index(path: Path) -> int | None:
    """From an index, /dev/videoN, or a link to that such as /dev/v4l/by-id/..."""
    if path.is_file() or path.is_dir():
        return None
    match = CAMERA_PATTERN.fullmatch(os.path.realpath(path) if path.is_symlink() else str(path))
    return int(match[1]) if match else None


def _check_readable(name: str, path: Path) -> None:
    if not (name and path.exists()):
        raise FileNotFoundError(f"{name}: no such file or directory")
    if path.is_file():
        path.open("rb").close()  # OpenCV would not report a permission error
