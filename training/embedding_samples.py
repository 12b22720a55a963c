"""The embedding network's inputs: UV textures of augmented photographs and renders, labeled by subject."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from face_tracker_ros.geometry.head_state import CROP_SIZE_PX
from face_tracker_ros.networks.embedding import extract_uv_texture
from face_tracker_ros.networks.landmarks import predict_landmarks
from training.archives import CALIBRATION_SUBJECTS, HELD_OUT_SUBJECTS
from training.augment import Augmenter, build_similarity_transform, composite_layer
from training.crops import CANVAS_TO_CROP_SCALE
from training.data_loader import Samples
from training.dataset import load_dataset
from training.photos import load_photos
from training.render import CANVAS_CENTER

CROP_JITTER = (1.5, 1.5, 0.03, 0.03)  # standard deviations: u and v in pixels, log scale, roll in radians
MIN_PROJECTION_VIEW_COSINE = 0.4  # a profile has too little texture to fit the projection on
PHOTO_REPEAT_COUNT = 2
SMILE_PAIR_REPEAT_COUNT = 12
SEVERE_SAMPLE_FRACTION = 0.4  # of those samples are repeated under severe conditions


def get_subject(name: str) -> str:
    """Only the London and Pointing'04 sets show a person more than once."""
    match = re.match(r"london/\w+/(\d+)_|pointing04/(\w+)/", name)
    return match[match.lastindex] if match else name


class TextureGenerator:
    def __init__(self, data_directory: Path, work_directory: Path) -> None:
        self.rng = np.random.default_rng(0)
        self._augmenter = Augmenter(data_directory, CROP_SIZE_PX, self.rng)
        self._canvases, self._records = load_dataset(work_directory)
        photo_names = np.array([photo.name for photo in load_photos(work_directory)[0]])
        self._names = photo_names[self._records["photo"]]
        subject_names = [get_subject(name) for name in self._names]
        self._subjects = np.unique(subject_names, return_inverse=True)[1]
        self._photo_rows: dict[int, list[int]] = defaultdict(list)
        self._render_rows: dict[int, list[int]] = defaultdict(list)
        for row in np.flatnonzero(~np.isin(subject_names, HELD_OUT_SUBJECTS)):
            rows = self._photo_rows if self._records["is_photo"][row] else self._render_rows
            rows[self._subjects[row]].append(row)
        # Two real photographs of one person show variation that no render has, so such subjects are drawn more often.
        weights = [min(len(self._photo_rows[subject]), 3) ** 3 for subject in self._render_rows]
        self._weighted_subjects = np.repeat(list(self._render_rows), weights)

    def generate_pairs(self, count: int) -> Samples:
        """Return two textures for each of `count` random subjects."""
        subjects = self.rng.choice(self._weighted_subjects, count)
        textures = [[self._sample_texture(subject) for _ in range(2)] for subject in subjects]
        return {"textures": np.float16(textures), "subjects": subjects}

    def generate_projection_samples(self) -> Samples:
        """Return unmirrored textures without the calibration subjects. `is_smile_pair` marks London's photos."""
        is_photo = self._records["is_photo"]
        is_smile_pair = is_photo & np.char.startswith(self._names, "london")
        is_usable = -self._records["camera_from_head"][:, 2, 0] > MIN_PROJECTION_VIEW_COSINE
        is_usable &= [not CALIBRATION_SUBJECTS.match(name) for name in self._names]
        repeat_counts = np.select([is_smile_pair, is_photo], [SMILE_PAIR_REPEAT_COUNT, PHOTO_REPEAT_COUNT], 1)
        rows = np.repeat(np.arange(len(is_photo)), repeat_counts * is_usable)
        severe_rows = self.rng.choice(rows, int(SEVERE_SAMPLE_FRACTION * len(rows)), replace=False)
        textures = [self._generate_texture(row) for row in rows]
        textures += [self._generate_texture(row, is_severe=True) for row in severe_rows]
        return {
            "textures": np.float16(textures),
            "subjects": self._subjects[np.r_[rows, severe_rows]],
            "is_smile_pair": np.r_[is_smile_pair[rows], np.zeros(len(severe_rows), bool)],
        }

    def _sample_texture(self, subject: int) -> np.ndarray:
        photo_probability = 0.6 if len(self._photo_rows[subject]) > 1 else 0.15
        rows = self._photo_rows if self.rng.random() < photo_probability else self._render_rows
        texture = self._generate_texture(self.rng.choice(rows[subject]))
        return texture[:, ::-1] if self.rng.random() < 0.5 else texture

    def _generate_texture(self, row: int, is_severe: bool = False) -> np.ndarray:
        rng = self.rng
        augmenter = self._augmenter
        *offset_px, log_scale, roll_rad = rng.normal(size=4) * CROP_JITTER
        scale = CANVAS_TO_CROP_SCALE * np.exp(log_scale)
        transform = build_similarity_transform(CANVAS_CENTER, scale, roll_rad, augmenter.center + offset_px)
        image = composite_layer(augmenter.warp_image(self._canvases[row], transform), augmenter.sample_background())
        if rng.random() < 0.15:
            center = augmenter.center + rng.normal(0, 24, 2)
            occluder = augmenter.sample_occluder(center, rng.uniform(25, 70), image[40:56, 40:56].mean())
            image = composite_layer(occluder, image)
        if rng.random() < 0.3:
            image = augmenter.add_shadow(image)
        if is_severe:
            image = self._add_severe_degradation(image)
        gray = (augmenter.degrade_resolution(image) / 255) ** 1.4 ** rng.uniform(-1, 1) * rng.uniform(80, 280)
        gray += 3 * rng.random() ** 3 * rng.standard_normal(gray.shape, np.float32)
        gray = gray.clip(0, 255).astype(np.float32)
        return extract_uv_texture(gray, predict_landmarks(gray))

    def _add_severe_degradation(self, image: np.ndarray) -> np.ndarray:
        """A panning camera, a window on one side, or an occluder over much of the face."""
        rng = self.rng
        kind = rng.random()
        if kind < 0.45:
            return self._augmenter.add_motion_blur(image)
        if kind < 0.8:
            edges_px = CROP_SIZE_PX / 2 + rng.normal(0, 8) + rng.uniform(3, 30) * np.array([-1, 1])
            gains = np.interp(np.arange(CROP_SIZE_PX), edges_px, rng.permutation([1.2, rng.uniform(0.08, 0.4)]))
            return (image * gains).clip(0, 255).astype(np.uint8)
        return composite_layer(self._augmenter.sample_half_plane(rng.uniform(-5, 20)), image)
