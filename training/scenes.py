"""Generates the detector's training images: backgrounds with heads, and with head-shaped distractors."""

from pathlib import Path

import cv2
import numpy as np

from face_tracker_ros.geometry.head_state import CROP_WIDTH_M
from face_tracker_ros.networks.tensor_format import DETECTOR_FACE_SIZES_PX
from training.accessories import AccessoryPainter
from training.augment import Augmenter, build_similarity_transform, composite_layer, create_layer
from training.data_loader import Samples
from training.dataset import load_dataset
from training.render import CANVAS_CENTER, CANVAS_SIZE_PX, CANVAS_WIDTH_M

SCENE_SIZE_PX = 96  # drawn at twice this size, as a pyramid pixel is the mean of 2x2 samples
MAX_FACE_COUNT = 4
MAX_ROLL_RAD = np.radians(55)  # the tracker rotates the image to search beyond this
MIN_FACING_COSINE = 0.03  # just short of a full profile
NO_FACE = (-999.0, -999.0, 16.0, 0.0)  # u, v, size and roll, far outside the scene
FACE_SIZE_ON_CANVAS_PX = CANVAS_SIZE_PX * CROP_WIDTH_M / CANVAS_WIDTH_M


class SceneGenerator:
    def __init__(self, data_directory: Path, work_directory: Path) -> None:
        canvases, records = load_dataset(work_directory)
        self.rng = np.random.default_rng()
        self.augmenter = Augmenter(data_directory, 2 * SCENE_SIZE_PX, self.rng)
        self.accessory_painter = AccessoryPainter(self.augmenter.backgrounds, self.rng)
        self.canvases = np.asarray(canvases)
        self.records = np.array(records)
        faces_camera = -self.records["camera_from_head"][:, 2, 0] > MIN_FACING_COSINE
        self.photo_rows = np.flatnonzero(faces_camera & self.records["is_photo"])
        self.render_rows = np.flatnonzero(faces_camera & ~self.records["is_photo"])
        # These hide a photograph's square outline, which the detector would otherwise learn.
        radii = np.hypot(*(np.mgrid[:CANVAS_SIZE_PX, :CANVAS_SIZE_PX] - CANVAS_CENTER[0]))
        self.vignettes = [np.dstack([255 * np.clip((end - radii) / 14, 0, 1)] * 2).astype(np.uint8) for end in (60, 72)]

    def generate_samples(self, count: int) -> Samples:
        images, faces = zip(*(self._generate_scene() for _ in range(count)), strict=True)
        return {"images": np.array(images)[:, None], "faces": np.array(faces, np.float32)}

    def _generate_scene(self) -> tuple[np.ndarray, np.ndarray]:
        """Return an image, and MAX_FACE_COUNT rows of u, v, size and roll."""
        rng, augmenter = self.rng, self.augmenter
        image = augmenter.sample_background((0.3, 2.5))
        if rng.random() < 0.3:
            occluder = augmenter.sample_occluder(rng.uniform(0, 2 * SCENE_SIZE_PX, 2), rng.uniform(30, 130), 140)
            image = composite_layer(occluder, image)
        is_tight_crop = rng.random() < 0.1
        faces = self._sample_layout(1 if is_tight_crop else (0, 3, MAX_FACE_COUNT, MAX_FACE_COUNT)[rng.integers(4)])
        people = [
            (index, 2 * np.array([u, v]) + 0.5, 2 * size, roll_rad)
            for index, (u, v, size, roll_rad) in enumerate(faces)
            if u >= 0
        ]
        # All torsos first, or one could hide a face that is labelled as visible.
        for _, center, size, roll_rad in people:
            if rng.random() < 0.5:
                self._draw_torso(image, center, size, roll_rad)
        for index, center, size, roll_rad in people:
            is_distractor = rng.random() < 0.15
            image = self._draw_head(image, center, size, roll_rad, is_distractor)
            if is_distractor:
                faces[index] = NO_FACE
            if is_tight_crop:
                offset = center - augmenter.center
                margins = size * rng.uniform(0.27, 0.7, (2, 2))
                image = augmenter.add_image_border(image, offset - margins[0], offset + margins[1])[0]
        if rng.random() < 0.25:
            image = augmenter.add_shadow(image)
        if rng.random() < 0.06:
            image = augmenter.add_motion_blur(image, max_radius_px=8)
        if rng.random() < 0.2:
            image = augmenter.degrade_resolution(image)
        return cv2.resize(image, (SCENE_SIZE_PX, SCENE_SIZE_PX), interpolation=cv2.INTER_AREA), faces

    def _sample_head(self, is_distractor: bool) -> np.ndarray:
        """Return a layer. A distractor has a head's outline and a background's texture."""
        rng = self.rng
        is_photo = rng.random() < 0.6
        rows = self.photo_rows if is_photo else self.render_rows
        row = rows[rng.integers(len(rows))]
        canvas = np.array(self.canvases[row])
        if is_distractor:
            texture = self.augmenter.sample_background()[:CANVAS_SIZE_PX, :CANVAS_SIZE_PX]
            canvas = create_layer(texture, canvas[..., 1].copy())
        elif rng.random() < 0.2:
            canvas = self.accessory_painter.add_accessories(canvas, self.records[row])[0]
        return cv2.multiply(canvas, self.vignettes[rng.integers(2)], scale=1 / 255) if is_photo else canvas

    def _sample_layout(self, attempt_count: int) -> np.ndarray:
        """Return MAX_FACE_COUNT rows, of which up to attempt_count are faces that do not overlap."""
        rng = self.rng
        faces = np.tile(NO_FACE, (MAX_FACE_COUNT, 1))
        for face in faces[:attempt_count]:
            size = np.exp(
                rng.uniform(np.log(DETECTOR_FACE_SIZES_PX[0]) - 0.08, np.log(DETECTOR_FACE_SIZES_PX[1]) + 0.08)
            )
            center = rng.uniform(0, SCENE_SIZE_PX, 2)
            if (np.hypot(*(faces[:, :2] - center).T) > 0.55 * (faces[:, 2] + size)).all():
                roll_rad = rng.normal(0, 0.15) if rng.random() < 0.6 else rng.uniform(-MAX_ROLL_RAD, MAX_ROLL_RAD)
                face[:] = *center, size, roll_rad
        return faces

    def _draw_torso(self, image: np.ndarray, head_center: np.ndarray, size: float, roll_rad: float) -> None:
        angle_rad = roll_rad * (self.rng.random() < 0.7)
        center = head_center + size * self.rng.normal((-1.9 * np.sin(angle_rad), 1.9 * np.cos(angle_rad)), 0.1)
        cv2.ellipse(image, (tuple(center), (2.5 * size, 2.6 * size), 0), int(self.rng.integers(10, 230)), -1)

    def _draw_head(
        self, image: np.ndarray, center: np.ndarray, size: float, roll_rad: float, is_distractor: bool
    ) -> np.ndarray:
        rng, augmenter = self.rng, self.augmenter
        scale = size / FACE_SIZE_ON_CANVAS_PX
        head = self._sample_head(is_distractor)
        head[..., 0] = cv2.convertScaleAbs(head[..., 0], alpha=rng.uniform(0.45, 1.1))
        if scale < 0.6 and rng.random() < 0.6:
            head = cv2.blur(head, (3, 3))
        transform = build_similarity_transform(CANVAS_CENTER, scale, roll_rad, center, rng.random() < 0.5)
        image = composite_layer(augmenter.warp_image(head, transform), image)
        if rng.random() < 0.17:
            occluder_center = center + size * rng.normal((0, 0.15), 0.25)
            occluder = augmenter.sample_occluder(occluder_center, size * rng.uniform(0.3, 0.6), rng.uniform(60, 180))
            image = composite_layer(occluder, image)
        return image
