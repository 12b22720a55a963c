"""The perspective-normalized crop: a small upright image of one head, from a virtual camera that is aimed at it.

The crop removes the lens distortion, the viewing angle, the camera's mounting and the image size. Crop pixels are
those of a crop of CROP_SIZE_PX, also where it is sampled at another size.
"""

import math
from typing import NamedTuple

import numpy as np

from face_tracker_ros.geometry.camera import Camera, project_point
from face_tracker_ros.geometry.head_state import CROP_CENTER_PX, CROP_SIZE_PX, CROP_WIDTH_M, HeadState
from face_tracker_ros.geometry.image_sampling import IMAGE_TYPE, sample_gray
from face_tracker_ros.jit import PrecompiledKernel, kernel, vector_kernel

CELL_SIZE = 8  # samples between control points, which pass through the lens model; the others are interpolated
MAX_STRIDE_PX = 255


class FaceCrop(NamedTuple):
    camera_from_crop: np.ndarray
    focal_px: float
    gray: np.ndarray  # float32, 0 to 255


def extract_crop(image: np.ndarray, camera: Camera, head: HeadState, size: int = CROP_SIZE_PX) -> FaceCrop:
    """Return the crop of a head that is given in the camera frame. `size` is a multiple of CELL_SIZE."""
    camera_from_crop = np.empty((3, 3))
    focal_px = aim_virtual_camera(head.rotation, head.position, camera_from_crop)
    gray = np.empty((size, size), np.float32)
    _sample_crop.call(image, camera.packed_intrinsics, camera_from_crop, focal_px, gray)
    return FaceCrop(camera_from_crop, focal_px, gray)


@kernel
def aim_virtual_camera(rotation: np.ndarray, position: np.ndarray, camera_from_crop: np.ndarray) -> float:
    """Write the rotation of the crop of a head to `camera_from_crop`. Return the crop's focal length."""
    distance = math.sqrt(position[0] ** 2 + position[1] ** 2 + position[2] ** 2)
    up = rotation[0, 2], rotation[1, 2], rotation[2, 2]
    parallel = (up[0] * position[0] + up[1] * position[1] + up[2] * position[2]) / distance
    # `up` is not assumed to have unit length, as its rounding error would accumulate over frames.
    perpendicular = math.sqrt(up[0] ** 2 + up[1] ** 2 + up[2] ** 2 - parallel**2)
    r = camera_from_crop
    for i in range(3):
        r[i, 2] = position[i] / distance
        r[i, 1] = (parallel * r[i, 2] - up[i]) / perpendicular
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        r[i, 0] = r[j, 1] * r[k, 2] - r[k, 1] * r[j, 2]
    return distance * CROP_SIZE_PX / CROP_WIDTH_M


@kernel
def map_crop_to_image(
    intrinsics: np.ndarray, camera_from_crop: np.ndarray, focal_px: float, u: float, v: float
) -> tuple[float, float]:
    """Return the image pixel of a crop pixel."""
    r = camera_from_crop
    a = (u - CROP_CENTER_PX) / focal_px
    b = (v - CROP_CENTER_PX) / focal_px
    x = r[0, 0] * a + r[0, 1] * b + r[0, 2]
    y = r[1, 0] * a + r[1, 1] * b + r[1, 2]
    z = r[2, 0] * a + r[2, 1] * b + r[2, 2]
    return project_point(intrinsics, x, y, z)


@kernel
def compute_sampling_stride(intrinsics: np.ndarray, camera_from_crop: np.ndarray, focal_px: float) -> int:
    """Return the number of whole image pixels per crop pixel, and at least 1."""
    u0, v0 = map_crop_to_image(intrinsics, camera_from_crop, focal_px, CROP_CENTER_PX, CROP_CENTER_PX)
    u1, v1 = map_crop_to_image(intrinsics, camera_from_crop, focal_px, CROP_CENTER_PX + 1, CROP_CENTER_PX)
    spacing = math.sqrt((u1 - u0) ** 2 + (v1 - v0) ** 2)
    return int(min(spacing, MAX_STRIDE_PX)) if spacing > 1 else 1


@vector_kernel
def sample_crop(
    image: np.ndarray, intrinsics: np.ndarray, camera_from_crop: np.ndarray, focal_px: float, gray: np.ndarray
) -> None:
    """Fill the square image `gray`."""
    size = len(gray)
    scale = CROP_SIZE_PX / size
    control_count = size // CELL_SIZE + 1
    control_points = np.empty((control_count, 2), np.float32)
    lines = np.empty((2, control_count, size), np.float32)  # the rows that pass through the control points
    for row in range(control_count):
        for column in range(control_count):
            u = (column * CELL_SIZE + 0.5) * scale - 0.5
            v = (row * CELL_SIZE + 0.5) * scale - 0.5
            pixel = map_crop_to_image(intrinsics, camera_from_crop, focal_px, u, v)
            control_points[column, 0], control_points[column, 1] = pixel
        for axis in range(2):
            for cell in range(control_count - 1):
                start = control_points[cell, axis]
                step = (control_points[cell + 1, axis] - start) / CELL_SIZE
                for i in range(CELL_SIZE):
                    lines[axis, row, cell * CELL_SIZE + i] = start + i * step
    coordinates = np.empty((2, size * size), np.float32)
    for axis in range(2):
        for row in range(size):
            above, below = lines[axis, row // CELL_SIZE], lines[axis, row // CELL_SIZE + 1]
            fraction = np.float32(row % CELL_SIZE / CELL_SIZE)
            row_coordinates = coordinates[axis, row * size :]
            for column in range(size):
                row_coordinates[column] = above[column] + fraction * (below[column] - above[column])
    stride = compute_sampling_stride(intrinsics, camera_from_crop, focal_px / scale)
    sample_gray(image, coordinates, stride, gray.reshape(size * size))


_sample_crop = PrecompiledKernel(sample_crop, IMAGE_TYPE)
