"""Scenes of several walking people, composed from the evaluation set's clips, with their true poses."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from face_tracker_ros import Camera
from test.support.scenes import FaceSprite, crop_sprite_images

CAMERA = Camera.from_fov(640, 480, 60)
SCENE_SECONDS = 16
MAX_CLIP_FRAME_COUNT = 200
OUTER_EYE_SPAN_M = 0.09
# One person each: the clip, its field of view in degrees, and how often each of its frames is repeated.
SOURCE_CLIPS = [
    ("rendered/talk_001", 56.145, 1), ("rendered/talk_005", 56.145, 1), ("rendered/talk_025", 56.145, 1),
    ("real/natural_talking", 53.13, 1), ("real/natural_webcam", 53.13, 1), ("real/natural_laughing", 53.13, 1),
    ("real/natural_sign-again", 53.13, 1), ("real/natural_turning", 53.13, 3),
]  # fmt: skip


class SourceClip(NamedTuple):
    frames: list[np.ndarray]
    centers_px: np.ndarray
    eye_span_px: float
    rotations: Rotation  # true, relative to the ray to the nose


class Scene(NamedTuple):
    background: np.ndarray
    sprites: list[FaceSprite]
    rotations: list[Rotation]  # for each sprite, one for each of its images


def compute_ray_rotation(camera: Camera, pixel: np.ndarray) -> Rotation:
    """Return the rotation from the optical axis to a pixel's ray. A moving sprite keeps its pose relative to it."""
    return Rotation.align_vectors([camera.back_project(*pixel)], [(0, 0, 1)])[0]


@cache
def load_source_clip(exam_directory: Path, clip_index: int) -> SourceClip:
    name, fov_deg, repeat_count = SOURCE_CLIPS[clip_index]
    truth = np.genfromtxt(exam_directory / f"{name}.truth.csv", delimiter=",", names=True)[:MAX_CLIP_FRAME_COUNT]
    video = cv2.VideoCapture(str(exam_directory / f"{name}.mp4"))
    frames = [frame for _ in truth for frame in [video.read()[1]] * repeat_count]
    truth = truth.repeat(repeat_count)
    height, width = frames[0].shape[:2]
    camera = Camera.from_fov(width, height, fov_deg)
    noses_px = np.c_[truth["nose_u"], truth["nose_v"]]
    rotations = Rotation.from_quat(np.c_[truth["qx"], truth["qy"], truth["qz"], truth["qw"]])
    ray_rotations = Rotation.concatenate([compute_ray_rotation(camera, nose) for nose in noses_px])
    centers_px = gaussian_filter1d(noses_px, 4, axis=0)
    return SourceClip(frames, centers_px, float(np.median(truth["eye_span"])), ray_rotations.inv() * rotations)


def generate_path(
    rng: np.random.Generator, eye_span_px: float, arrival_seconds: float, mean_v: float
) -> list[tuple[float, float, float]]:
    """Enter from one side, then cross the image repeatedly at 0.2 to 0.7 m/s, with pauses and short exits."""
    outside_u = (-1.5 * eye_span_px, CAMERA.width + 1.5 * eye_span_px)
    path = [(arrival_seconds, outside_u[rng.integers(2)], mean_v)]
    while path[-1][0] < SCENE_SECONDS:
        seconds, u, _ = path[-1]
        side = int(u < CAMERA.width / 2)
        is_exit = rng.random() < 0.25
        next_u = outside_u[side] if is_exit else CAMERA.width * rng.uniform(0.1 + 0.5 * side, 0.4 + 0.5 * side)
        seconds += abs(next_u - u) / (rng.uniform(0.2, 0.7) * eye_span_px / OUTER_EYE_SPAN_M)
        v = mean_v + rng.normal(0, 10)
        path += [(seconds, next_u, v), (seconds + rng.uniform(0.2, 1.5), next_u, v)]
    return path


def generate_scene(exam_directory: Path, person_count: int, rng: np.random.Generator) -> Scene:
    """People are 0.8 to 1.4 m away, in one row, or in two if there are more than four."""
    rooms = cv2.VideoCapture(str(exam_directory / "real/empty_rooms.mp4"))
    rooms.set(cv2.CAP_PROP_POS_FRAMES, rng.integers(rooms.get(cv2.CAP_PROP_FRAME_COUNT)))
    scene = Scene(cv2.resize(rooms.read()[1], (CAMERA.width, CAMERA.height)), [], [])
    eye_spans_px = rng.permutation(np.geomspace(36, 62, len(SOURCE_CLIPS)))
    for index, clip_index in enumerate(rng.permutation(len(SOURCE_CLIPS))[:person_count]):
        clip = load_source_clip(exam_directory, clip_index)
        mean_v = (150 + 170 * (index % 2) if person_count > 4 else 220) + rng.normal(0, 15)
        path = generate_path(rng, eye_spans_px[index], 0.7 * index, mean_v)
        images = crop_sprite_images(clip.frames, clip.centers_px, clip.eye_span_px, eye_spans_px[index])
        scene.sprites.append(FaceSprite(images, eye_spans_px[index], path))
        scene.rotations.append(clip.rotations)
    return scene
