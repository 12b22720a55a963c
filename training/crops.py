"""Generates labelled face crops as the tracker extracts them: misaligned, degraded, occluded, or with no face."""

from pathlib import Path

import cv2
import numpy as np

from face_tracker_ros.geometry.head_state import CROP_SIZE_PX, CROP_WIDTH_M
from face_tracker_ros.geometry.mesh import load_mesh
from training.accessories import AccessoryPainter
from training.augment import Augmenter, build_similarity_transform, composite_layer, create_layer
from training.data_loader import Samples
from training.dataset import load_dataset
from training.ict import EXPRESSIONS
from training.photos import load_photos
from training.render import BLINK, CANVAS_CENTER, CANVAS_SIZE_PX, CANVAS_WIDTH_M, compute_ramp

CANVAS_TO_CROP_SCALE = (CROP_SIZE_PX / CROP_WIDTH_M) / (CANVAS_SIZE_PX / CANVAS_WIDTH_M)
PHOTO_FRACTION = 0.26
NEGATIVE_FRACTION = 0.09
ACCESSORY_PROBABILITY = 0.2
# Standard deviations of a tracked face's crop error: u and v in pixels, log scale, roll in radians.
TRACKING_JITTER = np.array([2.0, 2.0, 0.045, 0.05])
# Its multiples for tracking; a detection or a sudden move; a poor detection.
JITTER_FACTORS = (1, 3.5, 7)
ACCESSORY_OCCLUSION_WEIGHT = 0.6  # toward absence: an accessory moves with the head, so it still shows the pose
MIRRORED_EXPRESSIONS = [
    EXPRESSIONS.index({"mouthLeft": "mouthRight", "mouthRight": "mouthLeft"}.get(name, name)) for name in EXPRESSIONS
]


def list_balanced_photo_rows(work_directory: Path) -> np.ndarray:
    """Return the photographs' rows, with rare poses and closed eyes repeated: a regressor is biased to the mode."""
    photos = load_photos(work_directory)[0]
    yaw, pitch, _ = np.transpose([photo.yaw_pitch_roll_deg for photo in photos])
    is_closed = np.array([photo.expression[BLINK] > 0.6 for photo in photos])
    shows_whole_head = np.array([photo.archive != "fairface" for photo in photos])
    conditions = [shows_whole_head, abs(yaw) > 30, pitch < 2, pitch < -5, pitch < -12, pitch > 22, is_closed, is_closed]
    return np.repeat(np.arange(len(photos)), 1 + np.sum(conditions, 0))


class CropGenerator:
    def __init__(self, data_directory: Path, work_directory: Path, jitter_probabilities: tuple[float, ...]) -> None:
        """jitter_probabilities are those of JITTER_FACTORS."""
        mesh = load_mesh()
        canvases, records = load_dataset(work_directory)
        self.jitter_probabilities = jitter_probabilities
        self.rng = np.random.default_rng()
        self.augmenter = Augmenter(data_directory, CROP_SIZE_PX, self.rng)
        self.accessory_painter = AccessoryPainter(self.augmenter.backgrounds, self.rng)
        self.canvases = np.asarray(canvases)
        self.records = np.array(records)
        self.photo_rows = list_balanced_photo_rows(work_directory)
        self.first_render_row = int(self.records["is_photo"].sum())
        self.hard_negatives = np.load(work_directory / "hard_negatives.npy")
        self.mirror_indices = mesh.mirror_indices
        # Expression, vertex: concentrated on the vertices that each blendshape moves most.
        support = np.linalg.norm(mesh.expression_blendshapes, axis=2) ** 4
        self.expression_support = support / support.sum(1, keepdims=True)

    def generate_samples(self, count: int) -> Samples:
        rng = self.rng
        render_rows = rng.integers(self.first_render_row, len(self.records), count)
        rows = np.where(rng.random(count) < PHOTO_FRACTION, rng.choice(self.photo_rows, count), render_rows)
        records = self.records[rows]
        is_flipped = rng.random(count) < 0.5
        has_head = rng.random(count) > NEGATIVE_FRACTION
        jitter_factors = rng.choice(JITTER_FACTORS, count, p=self.jitter_probabilities)
        jitter = rng.normal(size=(count, 4)) * TRACKING_JITTER * jitter_factors[:, None]
        jitter[:, 2] = jitter[:, 2].clip(-0.5, 0.5)
        jitter[:, 3] *= np.where(jitter_factors == JITTER_FACTORS[-1], 1.7, 1)
        crops = [self._generate_crop(*arguments) for arguments in zip(rows, jitter, is_flipped, has_head, strict=True)]
        images, points, scene_occlusion, accessory_occlusion = map(np.array, zip(*crops, strict=True))

        occlusion = np.maximum(scene_occlusion, accessory_occlusion)
        hidden_fraction = np.maximum(scene_occlusion, ACCESSORY_OCCLUSION_WEIGHT * accessory_occlusion).mean(1)
        facing_deg = np.degrees(np.arccos(-records["camera_from_head"][:, 2, 0].clip(-1, 1)))
        expression = records["expression"]
        expression = np.where(is_flipped[:, None], expression[:, MIRRORED_EXPRESSIONS], expression)
        expression_visibility = compute_ramp((1 - occlusion) @ self.expression_support.T, 0.1, 0.35)
        x, y, z = records["camera_from_head"][:, :, [0, 2]].transpose(1, 0, 2)
        x = np.where(is_flipped[:, None], -x, x)
        cosine, sine = np.cos(jitter[:, 3:]), np.sin(jitter[:, 3:])
        labels = {
            "points": points.transpose(0, 2, 1),
            "occlusion": occlusion,
            "axes": np.stack([cosine * x - sine * y, sine * x + cosine * y, z], 2).reshape(count, 6),
            "expression": expression * expression_visibility,
            "presence": compute_ramp(hidden_fraction, 0.85, 0.65) * compute_ramp(facing_deg, 104, 90) * has_head,
            "is_photo": records["is_photo"],
            "has_head": has_head,
            "is_tracked": jitter_factors == JITTER_FACTORS[0],
        }
        return {"images": images[:, None]} | {name: values.astype(np.float32) for name, values in labels.items()}

    def _generate_crop(
        self, row: int, jitter: np.ndarray, is_flipped: bool, has_head: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return the image, the points, and each point's occlusion by the scene and by accessories."""
        rng, augmenter, record = self.rng, self.augmenter, self.records[row]
        scale = CANVAS_TO_CROP_SCALE * np.exp(jitter[2])
        center = augmenter.center + jitter[:2]
        transform = build_similarity_transform(CANVAS_CENTER, scale, jitter[3], center, is_flipped)
        if not has_head and rng.random() < 0.75:
            hard_negative = self.hard_negatives[rng.integers(len(self.hard_negatives))]
            image = augmenter.warp_image(hard_negative, transform, cv2.BORDER_REFLECT)
        else:
            image = augmenter.sample_background()
        if rng.random() < 0.06:
            image = composite_layer(self._sample_neighbor(rng.uniform(60, 85)), image)
        canvas = self.canvases[row] if has_head else self._sample_distractor(row)
        accessory_occlusion = np.zeros(len(self.mirror_indices))
        if rng.random() < ACCESSORY_PROBABILITY:
            canvas, accessory_occlusion = self.accessory_painter.add_accessories(canvas, record)
        image = composite_layer(augmenter.warp_image(canvas, transform), image)
        image, occlusion_mask = self._add_occluders(image, 0.5 if accessory_occlusion.any() else 1.0)
        if rng.random() < 0.25:
            image = augmenter.add_shadow(image)
        if rng.random() < 0.12:
            image = augmenter.add_motion_blur(image)
        image = augmenter.degrade_resolution(image)
        if rng.random() < 0.1:
            image, outside_mask = self._add_image_border(image)
            occlusion_mask = cv2.max(occlusion_mask, outside_mask)
        order = self.mirror_indices if is_flipped else slice(None)
        points = record["points"][order] @ transform[:, :2].T + transform[:, 2]
        u, v = (points + 0.5).astype(int).clip(0, CROP_SIZE_PX - 1).T
        return image, points, occlusion_mask[v, u] / 255, accessory_occlusion[order]

    def _sample_distractor(self, row: int) -> np.ndarray:
        """Return an empty canvas or, so that an outline alone is no evidence of a face, one with no face inside it."""
        if self.rng.random() < 0.85:
            return np.zeros_like(self.canvases[row])
        texture = cv2.resize(self.augmenter.sample_background(), (CANVAS_SIZE_PX, CANVAS_SIZE_PX))
        return create_layer(texture, self.canvases[row, ..., 1].copy())

    def _sample_neighbor(self, distance_px: float) -> np.ndarray:
        """Return a layer with another head, about distance_px from the crop's center."""
        angle_rad = self.rng.uniform(0, 2 * np.pi)
        direction = np.array([np.cos(angle_rad), 0.5 * np.sin(angle_rad) + 0.5 * np.sign(np.sin(angle_rad))])
        scale = CANVAS_TO_CROP_SCALE * self.rng.uniform(0.6, 1.3)
        transform = build_similarity_transform(CANVAS_CENTER, scale, 0, self.augmenter.center + distance_px * direction)
        canvas = self.canvases[self.rng.integers(self.first_render_row, len(self.canvases))]
        return self.augmenter.warp_image(canvas, transform)

    def _add_occluders(self, image: np.ndarray, probability_factor: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the image and the occluders' alpha."""
        rng, augmenter = self.rng, self.augmenter
        layers = []
        kind = rng.random() / probability_factor
        skin_gray = image[40:56, 40:56].mean()
        if kind < 0.07:
            center = augmenter.center + rng.normal((0, 8), 14)
            layers.append(augmenter.sample_occluder(center, rng.uniform(70, 130), skin_gray))
        elif kind < 0.31:
            center = augmenter.center + rng.normal((0, 8), 24)
            layers.append(augmenter.sample_occluder(center, rng.uniform(25, 70), skin_gray))
        elif kind < 0.33:
            layers.append(self._sample_neighbor(rng.uniform(55, 80)))
        if rng.random() < 0.07 * probability_factor:
            layers.append(augmenter.sample_half_plane(rng.uniform(-15, 30)))
        mask = np.zeros_like(image)
        for layer in layers:
            image = composite_layer(layer, image)
            mask = np.maximum(mask, layer[..., 1])
        return image, mask

    def _add_image_border(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A tight crop, or one edge of the camera image: most often the top, as when a person stands up."""
        rng = self.rng
        if rng.random() < 0.25:
            top_left, bottom_right = -rng.uniform(26, 48, 2), rng.uniform(26, 48, 2)
            return self.augmenter.add_image_border(image, top_left, bottom_right, rng.normal(0, 0.15))
        angle_rad = (0 if rng.random() < 0.35 else rng.integers(4) * np.pi / 2) + rng.normal(0, 0.18)
        top_left = np.array([-CROP_SIZE_PX, rng.triangular(-44, -4, 22)])
        return self.augmenter.add_image_border(image, top_left, np.full(2, CROP_SIZE_PX), angle_rad)
