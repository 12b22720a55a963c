"""Reads an image file, or a directory of them, as frames."""

import logging
import mimetypes
import re
import statistics
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from face_tracker_ros.messages.intensity import IntensityScaler
from face_tracker_ros.sources.image_file import decode_pages, list_pages
from face_tracker_ros.structures.frame import Frame

FRAME_RATE_HZ = 30
IMAGE_SUFFIXES = {".bmp", ".jfif", ".jp2", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
IMAGE_SUFFIXES |= {".avif", ".heic", ".heif", ".jxl", ".tga"}
MAX_LISTED_NAMES = 5
MAX_SAMPLED_PAIRS = 5
THUMBNAIL_SIZE = (32, 32)
MIN_SEQUENCE_CORRELATION = 0.9  # between the thumbnails of consecutive images; video frames typically exceed 0.98

Pages = dict[Path, list[int]]  # the page indices of each file
log = logging.getLogger("face_tracker_ros")


def is_image_path(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def open_image(path: Path) -> tuple[Iterator[Frame], int]:
    """Returns the pages of one file, and their count."""
    page_indices = list_pages(path)
    return _read_frames({path: page_indices}, is_sequence=True), len(page_indices)


def open_image_directory(directory: Path) -> tuple[Iterator[Frame], int, list[Path]]:
    """Returns the frames in natural order (2.png before 10.png), their count, and the files."""
    pages = _list_directory_pages(directory)
    if not pages:
        raise ValueError(f"{directory} is not a bag, and contains no images")
    is_sequence = _is_sequence(pages)
    if is_sequence:
        log.info("Images have no stamps: reading %s as a video of %d frames a second", directory, FRAME_RATE_HZ)
    else:
        log.info("The images in %s are unrelated: tracking each one separately", directory)
    return _read_frames(pages, is_sequence), sum(map(len, pages.values())), list(pages)


def _list_directory_pages(directory: Path) -> Pages:
    """Includes a file that looks like an image by its name or its content, so that none is skipped silently."""
    pages: Pages = {}
    ignored_names = []
    for path in sorted(directory.iterdir(), key=_get_natural_sort_key):
        if not path.name.startswith("."):
            has_image_name = is_image_path(path) or (mimetypes.guess_type(path)[0] or "").startswith("image/")
            if has_image_name and (path.is_file() or not path.exists()):
                pages[path] = [0]  # if it is unreadable, it keeps its frame index and gets a warning
            if path.is_file():
                with suppress(ValueError):
                    pages[path] = list_pages(path)
        if path not in pages:
            ignored_names.append(path.name)
    if pages and ignored_names:
        names = ", ".join(ignored_names[:MAX_LISTED_NAMES]) + (", ..." if ignored_names[MAX_LISTED_NAMES:] else "")
        log.info("Ignoring %d entries that are hidden or not images: %s", len(ignored_names), names)
    return pages


def _get_natural_sort_key(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def _is_sequence(pages: Pages) -> bool:
    """Whether the files are consecutive frames, as opposed to unrelated photographs, judging by a few pairs."""
    paths = list(pages)
    correlations = []
    for index in range(0, len(paths) - 1, len(paths) // MAX_SAMPLED_PAIRS + 1):
        with suppress(ValueError):
            first, second = (_decode_thumbnail(path, pages[path]) for path in paths[index : index + 2])
            correlations.append(cv2.matchTemplate(first, second, cv2.TM_CCOEFF_NORMED).item())
    return not correlations or statistics.median(correlations) >= MIN_SEQUENCE_CORRELATION


def _decode_thumbnail(path: Path, page_indices: list[int]) -> np.ndarray:
    (image,) = decode_pages(path, page_indices[:1])
    return cv2.resize(image, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)


def _read_frames(pages: Pages, is_sequence: bool) -> Iterator[Frame]:
    scaler = IntensityScaler()
    end_index = 0
    for path, page_indices in pages.items():
        first_index = index = end_index
        end_index += len(page_indices)
        if not is_sequence:
            scaler = IntensityScaler()
        try:
            for image in decode_pages(path, page_indices):
                stamp_ns = round(index * 1e9 / FRAME_RATE_HZ)
                if image.dtype == np.uint16:
                    image = scaler.scale_to_uint8(image, stamp_ns)
                is_new_scene = not is_sequence and index == first_index
                yield Frame(image, stamp_ns, image.copy, index=index, file_name=path.name, is_new_scene=is_new_scene)
                index += 1
        except ValueError as error:
            if len(pages) == 1 and index == 0:
                raise
            skipped = f"frame {index}" if end_index - index == 1 else f"frames {index} to {end_index - 1}"
            log.warning("skipped %s: %s", skipped, error)
