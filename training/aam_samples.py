"""Augmented face crops with known points and occlusion masks, for training and benchmarking the AAM."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from face_tracker_ros.aam.model import MAX_BAND_YAWS_DEG
from face_tracker_ros.geometry.head_state import CROP_SIZE_PX, CROP_WIDTH_M
from face_tracker_ros.geometry.mesh import load_mesh
from training.augment import Augmenter, build_similarity_transform, composite_layer
from training.dataset import load_dataset
from training.render import CANVAS_CENTER, CANVAS_SIZE_PX, CANVAS_WIDTH_M

MAX_PITCH_DEG = 45
CROP_PX_PER_CANVAS_PX = CROP_SIZE_PX / CROP_WIDTH_M / (CANVAS_SIZE_PX / CANVAS_WIDTH_M)
SKIN_REGION = np.s_[40:56, 40:56]  # the crop's center


@dataclass(frozen=True)
class CropSample:
    gray: np.ndarray
    points: np.ndarray
    crop_from_head: np.ndarray
    occlusion_mask: np.ndarray


class CropSampler:
    """Samples crops from the data set. Turned heads are mirrored where necessary, so that all face the crop's right."""

    def __init__(self, data_directory: Path, work_directory: Path, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.augmenter = Augmenter(data_directory, CROP_SIZE_PX, self.rng)
        self._canvases, records = load_dataset(work_directory)
        self._records = np.array(records)
        forward = self._records["camera_from_head"][:, :, 0]
        self._yaw_deg = np.degrees(np.arctan2(forward[:, 0], -forward[:, 2]))
        self._pitch_deg = np.degrees(np.arcsin(forward[:, 1].clip(-1, 1)))

    def sample_rows(self, min_yaw_deg: float, max_yaw_deg: float, count: int) -> np.ndarray:
        """Return data set rows in this range of absolute yaw. Up to half of them are photographs."""
        is_eligible = (abs(self._yaw_deg) >= min_yaw_deg) & (abs(self._yaw_deg) < max_yaw_deg)
        is_eligible &= abs(self._pitch_deg) < MAX_PITCH_DEG
        is_photo = self._records["is_photo"]
        photo_rows = self.rng.permutation(np.flatnonzero(is_eligible & is_photo))[: count // 2]
        render_rows = self.rng.choice(np.flatnonzero(is_eligible & ~is_photo), count - len(photo_rows))
        return self.rng.permutation(np.r_[photo_rows, render_rows])

    def sample_crop(self, row: int, occlusion_ratio: float = 0.0) -> CropSample:
        record = self._records[row]
        is_mirrored = self._yaw_deg[row] < self.rng.uniform(-MAX_BAND_YAWS_DEG[0], MAX_BAND_YAWS_DEG[0])
        scale = CROP_PX_PER_CANVAS_PX * np.exp(self.rng.normal(0, 0.04))
        center = self.augmenter.center + self.rng.normal(0, 1.5, 2)
        roll_rad = self.rng.normal(0, 0.04)
        transform = build_similarity_transform(CANVAS_CENTER, scale, roll_rad, center, is_mirrored)
        points = record["points"]
        crop_from_head = record["camera_from_head"]
        if is_mirrored:
            points = points[load_mesh().mirror_indices]
            crop_from_head = np.diag([-1, 1, 1]) @ crop_from_head @ np.diag([1, -1, 1])
        points = points @ transform[:, :2].T + transform[:, 2]

        face_layer = self.augmenter.warp_image(self._canvases[row], transform)
        image = composite_layer(face_layer, self.augmenter.sample_background())
        occlusion_mask = np.zeros(image.shape, bool)
        if occlusion_ratio:
            occluder_layer = self._sample_occluder(points, occlusion_ratio, image[SKIN_REGION].mean())
            image = composite_layer(occluder_layer, image)
            occlusion_mask = occluder_layer[..., 1] > 127
        return CropSample(self._augment_photometric(image), points, crop_from_head, occlusion_mask)

    def replace_with_background(self, sample: CropSample) -> CropSample:
        """Return a negative sample: the same points, in an image with no face."""
        background = self.augmenter.sample_background().astype(np.float32)
        return replace(sample, gray=background, occlusion_mask=np.ones_like(sample.occlusion_mask))

    def _sample_occluder(self, points: np.ndarray, occlusion_ratio: float, skin_gray: float) -> np.ndarray:
        face_mask = rasterize_convex_hull(points)
        while True:
            center = points.mean(0) + self.rng.normal(0, 20, 2)
            extent_px = self.rng.uniform(60, 130) * np.sqrt(occlusion_ratio)
            layer = self.augmenter.sample_occluder(center, extent_px, skin_gray)
            actual_ratio = layer[..., 1][face_mask].mean() / 255
            if abs(actual_ratio - occlusion_ratio) < 0.15 * occlusion_ratio:
                return layer

    def _augment_photometric(self, image: np.ndarray) -> np.ndarray:
        if self.rng.random() < 0.15:
            image = self.augmenter.add_shadow(image)
        image = self.augmenter.degrade_resolution(image)
        gamma = self.rng.uniform(0.7, 1.4)
        gain = self.rng.uniform(0.3, 1.2)
        noise_sigma = 0.3 + 4 * self.rng.random() ** 4
        image = 255 * (image / np.float32(255)) ** gamma * gain
        image += noise_sigma * self.rng.standard_normal(image.shape, np.float32)
        return image.clip(0, 255).astype(np.float32)


def rasterize_convex_hull(points: np.ndarray) -> np.ndarray:
    hull = cv2.convexHull(points.round().astype(np.int32))
    return cv2.fillConvexPoly(np.zeros((CROP_SIZE_PX, CROP_SIZE_PX), np.uint8), hull, 1) > 0
