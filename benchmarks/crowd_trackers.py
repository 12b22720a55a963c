"""This tracker and MediaPipe Face Mesh behind one interface, for benchmarks.people."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.crowd_scenes import CAMERA, compute_ray_rotation
from face_tracker_ros import FaceTracker, Settings
from test.support.scenes import FRAME_RATE_HZ

WAIT_FRAME_COUNT = Settings().follow_wait * FRAME_RATE_HZ
FACE_MESH_POINTS = (4, 33, 263, 152, 10)  # the nose's tip, the outer eye corners, the chin and the forehead


class TrackedFace(NamedTuple):
    id: int
    is_followed: bool
    nose_px: np.ndarray
    rotation: Rotation  # of the head, relative to the ray to the nose


class OwnTracker:
    def __init__(self, max_faces: int) -> None:
        self._tracker = FaceTracker(CAMERA, Settings(max_faces=max_faces))

    def track_faces(self, image: np.ndarray, frame_index: int) -> list[TrackedFace]:
        faces = []
        for face in self._tracker.track(image, frame_index / FRAME_RATE_HZ):
            nose_px = CAMERA.project(face.point("nose_tip"))[0]
            rotation = compute_ray_rotation(CAMERA, nose_px).inv() * Rotation.from_matrix(face.camera_from_head)
            faces.append(TrackedFace(face.id, face.followed, nose_px, rotation))
        return faces


class Observation(NamedTuple):
    frame_index: int
    nose_px: np.ndarray
    eye_span_px: float


class FaceMeshTracker:
    """Face Mesh has no ids and no target, so this adds what a user would.

    A face gets the id of the nearest recent face of similar size. The target is kept, waited for, and then replaced
    by the largest face.
    """

    def __init__(self, max_faces: int) -> None:
        from mediapipe.python.solutions.face_mesh import FaceMesh

        self._mesh = FaceMesh(max_num_faces=max_faces)
        self._target_id = 0
        self._last_observations: dict[int, Observation] = {}

    def track_faces(self, image: np.ndarray, frame_index: int) -> list[TrackedFace]:
        meshes = self._mesh.process(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).multi_face_landmarks or []
        scale = (CAMERA.width, CAMERA.height, CAMERA.width)
        landmarks = [[mesh.landmark[index] for index in FACE_MESH_POINTS] for mesh in meshes]
        faces = [np.array([(point.x, point.y, point.z) for point in points]) * scale for points in landmarks]
        observations = [Observation(frame_index, face[0, :2], np.linalg.norm(face[2] - face[1])) for face in faces]
        recent = {
            face_id: last
            for face_id, last in self._last_observations.items()
            if frame_index - last.frame_index < WAIT_FRAME_COUNT
        }
        ids = associate_observations(observations, recent)
        for index, observation in enumerate(observations):
            self._last_observations[ids.setdefault(index, len(self._last_observations) + 1)] = observation
        if faces and self._target_id not in recent:
            self._target_id = ids[int(np.argmax([observation.eye_span_px for observation in observations]))]
        return [
            TrackedFace(ids[index], ids[index] == self._target_id, face[0, :2], estimate_rotation(face))
            for index, face in enumerate(faces)
        ]


def associate_observations(observations: list[Observation], recent: dict[int, Observation]) -> dict[int, int]:
    """Match greedily by distance in eye spans. Return the id for the index of each matched observation."""
    pairs = []
    for index, new in enumerate(observations):
        for face_id, last in recent.items():
            size_cost = 5 * abs(np.log(new.eye_span_px / last.eye_span_px))
            cost = np.linalg.norm(new.nose_px - last.nose_px) / last.eye_span_px + size_cost
            pairs.append((cost, new.frame_index - last.frame_index, index, face_id))
    ids: dict[int, int] = {}
    for cost, elapsed_frames, index, face_id in sorted(pairs):
        if cost < 1.5 + 4 * elapsed_frames / FRAME_RATE_HZ and index not in ids and face_id not in ids.values():
            ids[index] = face_id
    return ids


def estimate_rotation(points: np.ndarray) -> Rotation:
    _, right_eye, left_eye, chin, forehead = points
    return Rotation.align_vectors([left_eye - right_eye, forehead - chin], [(0, 1, 0), (0, 0, 1)])[0]
