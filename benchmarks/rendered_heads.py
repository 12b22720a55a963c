"""Renders sequences of ICT heads with exact pose, expression and depth, from the training steps' fitted portraits."""

import argparse
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from face_tracker_ros import Camera
from training import ict, raster
from training.archives import read_images
from training.photos import FRONTAL, load_photos
from training.render import BLINK, Renderer

CAMERA = Camera(480, 480, 600.0, 600.0, 239.5, 239.5)
RATE_HZ = 30
WALL_DISTANCE_M = 3.5
NEUTRAL_EXPRESSION = np.zeros(len(ict.EXPRESSIONS), np.float32)


class HeadPose(NamedTuple):
    position: np.ndarray  # of the sellion
    camera_from_head: np.ndarray


class RenderedFrame(NamedTuple):
    image: np.ndarray
    depth_m: np.ndarray


class RenderedHead:
    """One person, with a light and a background."""

    def __init__(self, renderer: Renderer, photo, portrait: np.ndarray, background: np.ndarray) -> None:
        self._model = renderer.model
        self._rng = renderer.rng
        self._subject = renderer.create_subject(photo, portrait, background)
        self._background = cv2.resize(background, (CAMERA.width, CAMERA.height))
        self._noise = self._rng.normal(0, self._rng.uniform(1, 4), (2 * CAMERA.height, CAMERA.width)).astype(np.float32)
        light_direction = self._rng.normal((1, 0, 0.3), 0.4)  # in the head frame
        normals = raster.compute_vertex_normals(self._subject.neutral_vertices, self._model.triangles)
        self._attributes = self._subject.attributes.copy()
        self._attributes[:3] *= 0.6 + 0.5 * (normals @ light_direction / np.linalg.norm(light_direction)).clip(0)

    def render_frame(
        self, pose: HeadPose, scale: float = 1.0, expression: np.ndarray = NEUTRAL_EXPRESSION
    ) -> RenderedFrame:
        vertices = self._subject.neutral_vertices.copy()
        for index in np.flatnonzero(expression):
            vertices += expression[index] * self._model.expression[index]
        vertices = scale * (vertices - vertices[ict.SELLION]) @ pose.camera_from_head.T + pose.position
        points = np.c_[CAMERA.project(vertices), vertices[:, 2]].astype(np.float32)
        canvas = np.zeros((CAMERA.height, CAMERA.width, 2), np.uint8)
        subject = self._subject
        depth_m = raster.rasterize_triangles(
            points, self._model.triangles, self._attributes, subject.face_texture, subject.hair_texture, canvas
        )
        image = cv2.GaussianBlur(np.where(canvas[..., 1], canvas[..., 0], self._background), (3, 3), 0.7)
        noise = self._noise[self._rng.integers(CAMERA.height) :][: CAMERA.height]
        return RenderedFrame(cv2.add(image, noise, dtype=cv2.CV_8U), np.minimum(depth_m, WALL_DISTANCE_M))


def generate_heads(options: argparse.Namespace, rng: np.random.Generator) -> Iterator[RenderedHead]:
    """Yield random heads without end. `options` has the `data` and `work` directories of the training steps."""
    photos, labeled_vertices = load_photos(options.work)
    photos = [photo for photo in photos if photo.archive == "portraits" and photo.expression[:BLINK].max() < 0.25]
    portraits = dict(read_images(options.data / "train" / "portraits.zip"))
    backgrounds = [image for _, image in islice(read_images(options.data / "train" / "backgrounds.zip"), 60)]
    renderer = Renderer(ict.load_head_model(options.data), labeled_vertices, rng)
    while True:
        photo = photos[rng.integers(len(photos))]
        yield RenderedHead(renderer, photo, portraits[photo.name], backgrounds[rng.integers(len(backgrounds))])


def create_pose(position: np.ndarray, yaw_pitch_roll_deg: np.ndarray) -> HeadPose:
    return HeadPose(position, (FRONTAL * Rotation.from_euler("ZYX", yaw_pitch_roll_deg, degrees=True)).as_matrix())


def sample_trajectory(
    rng: np.random.Generator, frame_count: int, distance_m: float, max_yaw_deg: float
) -> list[HeadPose]:
    """Return a smooth motion about a point in front of the camera."""
    times = np.arange(frame_count)[:, None] / RATE_HZ
    waves = np.sin(2 * np.pi * rng.uniform(0.15, 0.4, 6) * times + rng.uniform(0, 2 * np.pi, 6))
    positions = distance_m * (waves[:, :3] * (0.15, 0.05, 0.15) + (0, -0.03, 1))
    angles_deg = waves[:, 3:] * (max_yaw_deg, max_yaw_deg / 2.5, 8)
    return [create_pose(position, angles) for position, angles in zip(positions, angles_deg, strict=True)]
