"""Finds the storage files of a rosbag."""

import logging
import re
from pathlib import Path
from typing import NamedTuple

import yaml

METADATA_NAME = "metadata.yaml"
STORAGE_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")

log = logging.getLogger("face_tracker_ros")


class Topic(NamedTuple):
    name: str
    type_name: str


class SerializedMessage(NamedTuple):
    topic: Topic
    receive_time_ns: int
    data: bytes


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return bool(_read_metadata_paths(path) or _scan_storage_files(path))
    return path.name == METADATA_NAME or path.name.endswith((*STORAGE_SUFFIXES, ".bag"))


def list_bag_files(path: Path) -> list[Path]:
    """Every file of the bag, even if `path` names only one of them."""
    directory = path if path.is_dir() else path.parent
    return [path, *(file for file in directory.iterdir() if file.is_file() and is_bag(file))]


def find_storage_files(path: Path) -> list[Path]:
    """The files to read for `path`, which is a bag's directory, its metadata file or one storage file."""
    path.stat()  # raises if it does not exist
    if path.suffix == ".bag" and path.is_file():
        raise ValueError(f"{path} is a ROS 1 bag: convert it with `rosbags-convert --src OLD.bag --dst NEW`")
    if not path.is_dir() and path.name != METADATA_NAME:
        return [path]
    directory = path if path.is_dir() else path.parent
    expected_files = _read_metadata_paths(directory)
    files = [file for file in expected_files if file.exists()] or _scan_storage_files(directory)
    if not files:
        raise ValueError(f"{directory} contains no .mcap or .db3 file")
    if not expected_files:
        log.warning("%s has no readable %s, so the recording may be incomplete", directory, METADATA_NAME)
    elif missing_names := [file.name for file in expected_files if file not in files]:
        log.warning("%s lacks %s: reading the other files", directory, ", ".join(missing_names))
    return files


def _read_metadata_paths(directory: Path) -> list[Path]:
    try:
        metadata = yaml.safe_load((directory / METADATA_NAME).read_bytes())["rosbag2_bagfile_information"]
        return [directory / Path(name).name for name in metadata["relative_file_paths"]]
    except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError, RecursionError):
        return []


def _scan_storage_files(directory: Path) -> list[Path]:
    """In the order of their split indices. Of a file that exists both compressed and not, the latter is used."""
    files_by_key: dict[str, Path] = {}
    for file in sorted(directory.iterdir()):
        if file.name.endswith(STORAGE_SUFFIXES):
            key = re.sub(r"\d+", lambda digits: digits[0].zfill(9), file.name.removesuffix(".zstd"))
            files_by_key.setdefault(key, file)
    return [files_by_key[key] for key in sorted(files_by_key)]
