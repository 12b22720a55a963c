"""The tracker's output for one frame."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np

from face_tracker_ros.geometry.camera import Camera
from face_tracker_ros.geometry.mesh import ACTION_UNITS, load_mesh
from face_tracker_ros.geometry.rotation import compute_facing_angle_deg, compute_quaternion, compute_yaw_pitch_roll_deg


class PoseUncertainty(NamedTuple):
    """Standard deviations, along and across the ray from the camera to the face."""

    lateral_m: float = 0.0
    range_m: float = 0.0
    tilt_rad: float = 0.0  # about each axis across the ray
    roll_rad: float = 0.0  # about the ray


@dataclass(eq=False, slots=True)
class Face:
    """One face in one frame. Positions are meters in the camera's optical frame."""

    id: int  # from 1
    followed: bool
    confidence: float  # 0 to 1
    position: np.ndarray  # of the sellion
    camera_from_head: np.ndarray  # 3x3 rotation
    action_units: np.ndarray  # 0 to 1, in the order of ACTION_UNITS
    vertices: np.ndarray  # the fitted mesh, in the order of load_mesh().names
    visibility: np.ndarray  # per vertex: 0 if it is occluded or turned away, up to 1
    camera: Camera
    action_unit_confidences: np.ndarray = field(default_factory=lambda: np.zeros(len(ACTION_UNITS)))  # 0: not measured
    gaze_direction: np.ndarray | None = None  # the eyes' unit direction; None if they cannot be measured
    eye_contact: float = 0.0  # the probability that the person looks at the camera
    eye_closure: tuple[float, float] = (0.0, 0.0)  # 0 open to 1 closed, for the person's left and right eye
    speaking: float = 0.0  # probability, from the lips alone
    liveness: float = 0.5  # the probability that this is a person and not a picture
    pose_uncertainty: PoseUncertainty = field(default_factory=PoseUncertainty)

    @property
    def pose_covariance(self) -> np.ndarray:
        """6x6: of the position in meters, then of rotations in radians about the optical frame's x, y and z axes."""
        sigmas = self.pose_uncertainty
        along_ray = np.outer(self.position, self.position) / (self.position @ self.position)
        across_ray = np.eye(3) - along_ray
        covariance = np.zeros((6, 6))
        covariance[:3, :3] = sigmas.lateral_m**2 * across_ray + sigmas.range_m**2 * along_ray
        covariance[3:, 3:] = sigmas.tilt_rad**2 * across_ray + sigmas.roll_rad**2 * along_ray
        return covariance

    @property
    def orientation(self) -> np.ndarray:
        """The head frame's quaternion: x, y, z, w."""
        return compute_quaternion(self.camera_from_head)

    @property
    def yaw_pitch_roll_deg(self) -> tuple[float, float, float]:
        return compute_yaw_pitch_roll_deg(self.camera_from_head)

    @property
    def facing_deg(self) -> float:
        """The angle between the head's forward axis and the line from the face to the camera."""
        return compute_facing_angle_deg(self.camera_from_head[:, 0], self.position)

    @property
    def gaze_target(self) -> np.ndarray:
        """The point midway between the eyes."""
        return (self.point("left_eye_inner") + self.point("right_eye_inner")) / 2

    @property
    def bounding_box(self) -> tuple[float, float, float, float]:
        """Left, top, width and height of the mesh in pixels, clipped to the image."""
        pixels = self.camera.project(self.vertices)
        limits = self.camera.width - 1, self.camera.height - 1
        left, top = pixels.min(0).clip(0, limits).tolist()
        right, bottom = pixels.max(0).clip(0, limits).tolist()
        return left, top, right - left, bottom - top

    def point(self, name: str) -> np.ndarray:
        """Return a named vertex of the mesh, such as "nose_tip"."""
        return self.vertices[load_mesh().get_vertex_index(name)]


class Event(NamedTuple):
    name: str
    face_id: int
    stamp: float  # of the frame, as it was given to the tracker
    reason: str = ""  # of `left`
    previous_id: int | None = None  # of `id_changed`


class TrackerState(Enum):
    SEARCHING = "searching"
    TRACKING = "tracking"
    WAITING = "waiting"  # for the followed face, which is hidden


@dataclass(eq=False, slots=True)
class FrameResult:
    """Everything that the outputs need from one frame."""

    faces: list[Face]  # the followed face first
    state: TrackerState
    camera: Camera
    get_debug_textures: Callable[[], dict[str, np.ndarray]] = dict  # of the first face; valid until the next frame
    processing_ms: float = 0.0  # the tracker's time for this frame
    events: tuple[Event, ...] = ()
