"""The colors of a person's hair and clothing, which rarely change within a visit and separate similar faces.

Each is a log ratio to the skin's color, so exposure and white balance cancel. The channel order does not matter.
"""

import math

import numpy as np

from face_tracker_ros.geometry.image_sampling import IMAGE_TYPE
from face_tracker_ros.jit import PrecompiledKernel, kernel
from face_tracker_ros.structures.measurements import Measurement
from face_tracker_ros.structures.sensor_frame import SensorFrame

BLACK_LEVEL = 15.0  # added before the logarithm, so that noise in dark hair does not dominate
CHROMA_WEIGHT = 3.0  # shading changes the brightness far more than the chroma

# In meters from the head's center, in the head frame. Each region is a patch of 3x3 points.
SKULL_CENTER_M = np.array([-0.06, 0.0, 0.05])
SKULL_RADII_M = np.array([0.092, 0.073, 0.088])
NECK_M = np.array([-0.07, 0.0, -0.05])
SKIN_POINTS_M = np.array(
    [(0.012, y, z) for y in (-0.04, -0.03, 0.03, 0.04) for z in (0.005, -0.005)] + [(0.03, 0.0, 0.05)]
)
PATCH_OFFSETS = np.mgrid[-1:2, -1:2].reshape(2, -1).T
HAIR_AZIMUTH_ELEVATION_DEG = np.array([(az, el) for el in (25, 45, 62) for az in (-60, -25, 0, 25, 60)])
# The shoulders do not turn with the head, so these are in the crop's frame: right and down from below the neck.
CLOTHING_POINTS_M = np.array([(x, 0.165) for x in (-0.1, -0.06, 0.06, 0.1)])[:, None] + (0.012, 0.01) * PATCH_OFFSETS
HAIR_REGION_COUNT = len(HAIR_AZIMUTH_ELEVATION_DEG)

# The log-odds are linear in the RMS distance. They are limited, because lighting or a coat can change any color,
# and colleagues may dress alike.
HAIR_DISTANCES = (0.1, 0.3)
HAIR_LOG_ODDS = (2.5, -2.5)
CLOTHING_DISTANCES = (0.25, 0.75)
CLOTHING_LOG_ODDS = (0.5, -2.0)
MIN_COLOR_LOG_ODDS = -1.5
MIN_COMPARED_REGION_COUNT = 2


def _build_hair_normals() -> np.ndarray:
    azimuth, elevation = np.radians(HAIR_AZIMUTH_ELEVATION_DEG[:, None] + (8, 6) * PATCH_OFFSETS).T
    return np.array([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)]).T


HAIR_NORMALS = _build_hair_normals()  # (region, point, xyz)
MEAN_HAIR_NORMALS = HAIR_NORMALS.mean(1)
HEAD_POINTS_M = np.concatenate([SKIN_POINTS_M[None], SKULL_CENTER_M + SKULL_RADII_M * HAIR_NORMALS])


def compute_color_descriptor(frame: SensorFrame, measurement: Measurement) -> np.ndarray:
    """Return (region, channel): the hair regions, then the clothing's. NaN if outside the image or turned away."""
    crop_from_head = measurement.head.rotation
    points = np.empty((len(HEAD_POINTS_M) + len(CLOTHING_POINTS_M), len(PATCH_OFFSETS), 3))
    np.dot(HEAD_POINTS_M, crop_from_head.T, out=points[: len(HEAD_POINTS_M)])
    points[len(HEAD_POINTS_M) :, :, :2] = np.add(CLOTHING_POINTS_M, (crop_from_head[0].dot(NECK_M), 0))
    points[len(HEAD_POINTS_M) :, :, 2] = 0
    points += measurement.head.position
    pixels = frame.camera.project(points.reshape(-1, 3).dot(measurement.crop.camera_from_crop.T))
    colors = np.empty((len(points), 3))
    _sample_colors_kernel.call(frame.image, pixels, colors)
    descriptor = colors[1:] - colors[0]
    descriptor[:HAIR_REGION_COUNT][MEAN_HAIR_NORMALS.dot(crop_from_head[2]) > 0] = np.nan
    return descriptor


def compute_color_log_odds(first: np.ndarray, second: np.ndarray) -> float:
    """Return the evidence that two descriptors show one person. It is 0 if they have no regions in common."""
    differences = first - second
    squared_distances = differences.mean(1) ** 2 + CHROMA_WEIGHT**2 * differences.var(1)
    hair = _convert_to_log_odds(squared_distances[:HAIR_REGION_COUNT], HAIR_DISTANCES, HAIR_LOG_ODDS)
    clothing = _convert_to_log_odds(squared_distances[HAIR_REGION_COUNT:], CLOTHING_DISTANCES, CLOTHING_LOG_ODDS)
    return max(hair + clothing, MIN_COLOR_LOG_ODDS)


@kernel
def sample_region_colors(image: np.ndarray, pixels: np.ndarray, colors: np.ndarray) -> None:
    """Write the log of the mean color of each region's consecutive `pixels`, or NaN if one is outside the image."""
    height, width, channel_count = image.shape
    point_count = len(pixels) // len(colors)
    for region in range(len(colors)):
        for channel in range(3):
            total = 0.0
            for i in range(region * point_count, (region + 1) * point_count):
                u, v = pixels[i, 0], pixels[i, 1]
                is_inside = 0 <= u <= width - 1 and 0 <= v <= height - 1
                total += image[int(v + 0.5), int(u + 0.5), min(channel, channel_count - 1)] if is_inside else math.nan
            colors[region, channel] = math.log(total / point_count + BLACK_LEVEL)


_sample_colors_kernel = PrecompiledKernel(sample_region_colors, IMAGE_TYPE)


def _convert_to_log_odds(
    squared_distances: np.ndarray, distances: tuple[float, float], log_odds: tuple[float, float]
) -> float:
    valid = squared_distances[~np.isnan(squared_distances)]
    if len(valid) < MIN_COMPARED_REGION_COUNT:
        return 0.0
    return float(np.interp(math.sqrt(valid.mean()), distances, log_odds))
