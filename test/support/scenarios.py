"""Runs the whole tracker on scenes that are composed from three real people."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
from matplotlib.cbook import get_sample_data
from skimage import data

from face_tracker_ros import Camera, FaceTracker, Settings
from face_tracker_ros.demo.clip import load_frames
from test.support.scenes import FRAME_RATE_HZ, FaceSprite, compose_frame, crop_sprite_images, find_sprite_index

CAMERA = Camera.from_fov(640, 360, 60)
BACKGROUND = cv2.resize(data.coffee()[..., ::-1], (CAMERA.width, CAMERA.height))
LEFT_U, CENTER_U, RIGHT_U, OUTSIDE_U = 120, 320, 520, 760
FACE_V = 170
NO_TARGET = -1


@cache
def load_sources():
    """Return each person's frames, face centers and eye span. The driver is a video; the others are photographs."""
    admiral = cv2.imread(str(get_sample_data("grace_hopper.jpg", asfileobj=False)))
    return {
        "driver": (load_frames()[:40], np.linspace((89, 65), (76, 66), 40), 29),
        "talking driver": (load_frames()[56:104], (76, 66), 29),
        "astronaut": ([data.astronaut()[..., ::-1].copy()], (224, 122), 56),
        "admiral": ([admiral], (266, 230), 110),
    }


def make_sprite(name, eye_span_px, path, v=FACE_V):
    """`path` is a sequence of (seconds, u)."""
    frames, centers_px, source_eye_span_px = load_sources()[name]
    images = crop_sprite_images(frames, centers_px, source_eye_span_px, eye_span_px)
    return FaceSprite(images, eye_span_px, [(seconds, u, v) for seconds, u in path])


def make_static_path(u, start_seconds=0, end_seconds=99):
    return [(start_seconds, u), (end_seconds, u)]


def to_frame_index(seconds):
    return round(seconds * FRAME_RATE_HZ)


class ScenarioRunner:
    """Records for each frame: each sprite's id (0 for none), the followed sprite's index, and the tracker's state."""

    def __init__(self, *sprites, **settings):
        self.sprites = sprites
        self.tracker = FaceTracker(CAMERA, Settings(**settings))
        self.ids = np.zeros((0, len(sprites)), int)
        self.targets = []
        self.states = []
        self.events = []
        self.faces = []  # of the last frame

    def run_until(self, seconds, edit_image=None, get_stamp=lambda index: index / FRAME_RATE_HZ, **settings):
        self.tracker.settings = replace(self.tracker.settings, **settings)
        for index in range(len(self.ids), to_frame_index(seconds)):
            image, visible_fractions = compose_frame(BACKGROUND, self.sprites, index)
            faces = self.tracker.track(edit_image(image) if edit_image else image, get_stamp(index))
            noses_px = [CAMERA.project(face.point("nose_tip"))[0] for face in faces]
            sprite_indices = [find_sprite_index(nose, self.sprites, index, visible_fractions) for nose in noses_px]
            assert None not in sprite_indices
            assert len(set(sprite_indices)) == len(faces) <= self.tracker.settings.max_faces
            assert not any(face.followed for face in faces[1:])
            self.ids = np.vstack([self.ids, np.zeros(len(self.sprites), int)])
            self.ids[-1, sprite_indices] = [face.id for face in faces]
            self.targets.append(sprite_indices[0] if faces and faces[0].followed else NO_TARGET)
            self.states.append(self.tracker.state)
            self.events += self.tracker.events
            self.faces = faces
        return self

    def get_ids(self, sprite_index, start_seconds=0):
        return set(self.ids[to_frame_index(start_seconds) :, sprite_index].tolist()) - {0}

    def get_targets(self, start_seconds=0, end_seconds=99):
        return set(self.targets[to_frame_index(start_seconds) : to_frame_index(end_seconds)])
