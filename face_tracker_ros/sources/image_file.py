"""Decodes an image file as a viewer shows it: oriented, with square pixels, and with every page.

Pillow reads the header, so the size is checked before any pixel is decoded. OpenCV decodes the formats that can have
16-bit color, which Pillow would truncate.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from face_tracker_ros.messages.compressed import check_image_size, decode_with_opencv, read_image_size
from face_tracker_ros.runtime.memory import is_out_of_memory
from face_tracker_ros.sources.pixel_aspect import resample_to_square_pixels

OPENCV_FORMATS = ("JPEG", "MPO", "PNG", "PPM", "TIFF")
PILLOW_FORMATS = ("BMP", "WEBP", "GIF", "JPEG2000", "AVIF", "TGA")
TIFF_SUBFILE_TYPE_TAG = 254  # its lowest bit marks a thumbnail
BIGTIFF_VERSION = 43

Image.MAX_IMAGE_PIXELS = None  # check_image_size is stricter, and names the size


def list_pages(path: Path) -> list[int]:
    """The indices of a TIFF's pages or an animation's frames. Raises ValueError if `path` is not a supported image."""
    with _open_image(path) as header:
        check_image_size(*header.size)
        if header.format == "MPO":  # its other images are previews and gain maps
            return [0]
        indices = list(range(getattr(header, "n_frames", 1)))
        if header.format == "TIFF":
            return [index for index in indices if not _is_thumbnail(header, index)] or [0]
        return indices


def decode_pages(path: Path, page_indices: list[int]) -> Iterator[np.ndarray]:
    """Yields BGR images of 8 or 16 bits."""
    with _open_image(path) as header:
        data = np.memmap(path, np.uint8, mode="c")  # copy-on-write
        for index in page_indices:
            header.seek(index)
            check_image_size(*header.size)
            pixel_aspect_ratio = _get_pixel_aspect_ratio(header.info)
            stored_height = header.height
            image = _decode_current_page(header, data)
            if image.dtype not in (np.uint8, np.uint16):
                raise ValueError(f"the image must have 8 or 16 bits, not {image.dtype}")
            yield resample_to_square_pixels(image, pixel_aspect_ratio, is_transposed=len(image) != stored_height)


@contextmanager
def _open_image(path: Path) -> Iterator[Any]:
    """Any error inside the block becomes a ValueError that names the file."""
    Image.init()
    formats = [name for name in (*OPENCV_FORMATS, *PILLOW_FORMATS) if name in Image.OPEN]
    try:
        with Image.open(path, formats=formats) as header:
            yield header
    except UnidentifiedImageError:
        raise ValueError(f"{path} is not a readable image in a supported format") from None
    except Exception as error:  # Pillow raises many types for a corrupt file
        if is_out_of_memory(error):
            raise
        raise ValueError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _is_thumbnail(header: Any, index: int) -> bool:
    header.seek(index)
    return bool(header.tag_v2.get(TIFF_SUBFILE_TYPE_TAG, 0) & 1)


def _decode_current_page(header: Any, data: np.ndarray) -> np.ndarray:
    if header.format == "TIFF":
        _set_first_tiff_page(data, header.tag_v2.offset)
    elif header.format in PILLOW_FORMATS or (header.format == "PNG" and _needs_pillow(header)):
        return cv2.cvtColor(np.asarray(ImageOps.exif_transpose(header).convert("RGB")), cv2.COLOR_RGB2BGR)
    read_image_size(data)  # raises for a truncated JPEG or PNG
    return decode_with_opencv(data, cv2.IMREAD_COLOR)


def _needs_pillow(png_header: Any) -> bool:
    """OpenCV decodes only the first frame of an animation, and old versions ignore a PNG's EXIF orientation."""
    return png_header.n_frames > 1 or ("exif" in png_header.info and not png_header.mode.startswith("I"))


def _set_first_tiff_page(data: np.ndarray, page_offset: int) -> None:
    """OpenCV decodes only the first page of a buffer, so this points the file header at another page."""
    byte_order = "<" if data[0] == ord("I") else ">"
    if BIGTIFF_VERSION in data[2:4]:
        struct.pack_into(f"{byte_order}Q", data.data, 8, page_offset)
    else:
        struct.pack_into(f"{byte_order}I", data.data, 4, page_offset)


def _get_pixel_aspect_ratio(info: dict[str, Any]) -> float:
    """A pixel's width over its height. Without a unit, the two values are that ratio, as FFmpeg writes it."""
    if "dpi" in info and info.get("jfif_unit") != 0:
        height, width = info["dpi"]  # densities, so the inverse of the sizes
    else:
        width, height = info.get("aspect") or info.get("jfif_density") or (1, 1)
    return float(width) / float(height) if width > 0 and height > 0 else 1.0
