"""Finds the heads of one frame exhaustively: with no limit on their number, no schedule, and lenient thresholds."""

import math
from typing import NamedTuple

import numpy as np

from face_tracker_ros.estimation.measurement import is_valid_prediction, measure_head
from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.fitting.motion import UNINFORMATIVE_SIGMA_SCALES
from face_tracker_ros.geometry.camera import Camera
from face_tracker_ros.geometry.crop import extract_crop
from face_tracker_ros.geometry.head_state import HeadState, load_basis, rotate_frame
from face_tracker_ros.geometry.mesh import EYE_SPAN_M, HEAD_CENTER_M
from face_tracker_ros.networks.detector import FaceDetector
from face_tracker_ros.structures.measurements import Detection, MotionPrior
from face_tracker_ros.structures.results import Face, FrameResult
from face_tracker_ros.structures.sensor_frame import SensorFrame
from face_tracker_ros.tracking.tile_schedule import PyramidLevel, compute_level_scales

MIN_EYE_SPAN_PX = 8  # a smaller face has too few pixels to be recognized
MIN_SIDEWAYS_EYE_SPAN_PX = 20  # such faces are rare, and the finest level takes most of the time
# The detector's score decides which detections the landmark network examines, and how much that network must agree.
MIN_SCORE = 0.2
MIN_SCORE_FOR_WEAK_LANDMARKS = 0.5
MIN_SCORE_WITHOUT_LANDMARKS = 0.8
MIN_PRESENCE = 0.7
MAX_CERTAIN_ROTATION_ERROR_RAD = math.radians(8)  # as the network expects it; it expects more for a false detection
# The sphere that encloses a head with its hair, ears and a hat, from the sellion in the head frame.
SPHERE_CENTER_M = np.array([-0.06, 0.0, 0.005])
SPHERE_RADIUS_M = 0.195
TIGHT_RADIUS_M = 0.13  # reaches the chin, with no margin
UNKNOWN_ORIENTATION_RADIUS_M = 0.225  # a detection alone does not tell on which side the skull is
MAX_DUPLICATE_OFFSET = 0.3  # as a fraction of the radius
MAX_DUPLICATE_RADIUS_RATIO = 1.5


class Circle(NamedTuple):
    """In image pixels."""

    u: float
    v: float
    radius: float


class Head(NamedTuple):
    circle: Circle
    is_certain: bool  # otherwise it may be a false detection


def detect_heads(image: np.ndarray, result: FrameResult, image_rotation_deg: int) -> list[Head]:
    """Return the heads of the tracked faces, then all others that the detector finds, by descending score."""
    frame = SensorFrame(np.atleast_3d(image), result.camera, time=0.0)
    detections = _search_pyramid(frame, image_rotation_deg, MIN_EYE_SPAN_PX)
    for offset_deg in (90, 270):
        detections += _search_pyramid(frame, (image_rotation_deg + offset_deg) % 360, MIN_SIDEWAYS_EYE_SPAN_PX)
    heads = [Head(_enclose_tracked_head(face), is_certain=True) for face in result.faces]
    certain_circles = np.array([head.circle for head in heads]).reshape(-1, 3)
    for detection in sorted(detections, key=lambda detection: -detection.score):
        if _is_inside_any(_enclose_head(frame.camera, detection.head, TIGHT_RADIUS_M), certain_circles):
            continue  # usually the same face, or a part of it
        head = _classify_detection(frame, detection)
        if head is not None and not any(_is_duplicate(known, head) for known in heads):
            heads.append(head)
            if head.is_certain:
                certain_circles = np.vstack([certain_circles, head.circle])
    return heads


def _is_inside_any(circle: Circle, others: np.ndarray) -> bool:
    """`others` has a row of u, v and radius for each circle."""
    distances = np.hypot(others[:, 0] - circle.u, others[:, 1] - circle.v)
    return bool((distances + circle.radius <= others[:, 2]).any())


def _search_pyramid(frame: SensorFrame, rotation_deg: int, min_eye_span_px: float) -> list[Detection]:
    detector = FaceDetector(frame.camera, rotation_deg)
    width, height = detector.upright_size
    return [
        detection
        for scale in compute_level_scales(width, height, min_eye_span_px / max(width, height))
        for tile in PyramidLevel(detector, scale, period_factor=1.0).tiles
        for detection in detector.detect_faces(frame.image, tile.region, MIN_SCORE)
    ]


def _classify_detection(frame: SensorFrame, detection: Detection) -> Head | None:
    """Return None for a false detection. The landmark fit also corrects the detection's size."""
    crop = extract_crop(frame.image, frame.camera, detection.head)
    prior = MotionPrior(detection.head, UNINFORMATIVE_SIGMA_SCALES)
    measurement = measure_head(frame, prior, crop, load_basis(), FitConfig())
    if measurement is not None and is_valid_prediction(measurement.prediction, MIN_PRESENCE):
        is_certain = measurement.prediction.rotation_error_rad < MAX_CERTAIN_ROTATION_ERROR_RAD
        if is_certain or detection.score >= MIN_SCORE_FOR_WEAK_LANDMARKS:
            head = rotate_frame(measurement.head, measurement.crop.camera_from_crop)
            return Head(_enclose_head(frame.camera, head, SPHERE_RADIUS_M), is_certain)
    if detection.score >= MIN_SCORE_WITHOUT_LANDMARKS:
        return Head(_enclose_head(frame.camera, detection.head, UNKNOWN_ORIENTATION_RADIUS_M), is_certain=False)
    return None


def _is_duplicate(known: Head, head: Head) -> bool:
    return (
        known.is_certain >= head.is_certain
        and math.dist(known.circle[:2], head.circle[:2]) < MAX_DUPLICATE_OFFSET * known.circle.radius
        and abs(math.log(known.circle.radius / head.circle.radius)) < math.log(MAX_DUPLICATE_RADIUS_RATIO)
    )


def _enclose_head(camera: Camera, head: HeadState, radius_m: float) -> Circle:
    return _project_sphere(camera, head.position + head.rotation @ (SPHERE_CENTER_M - HEAD_CENTER_M), radius_m)


def _enclose_tracked_head(face: Face) -> Circle:
    head_scale = math.dist(face.point("left_eye_outer"), face.point("right_eye_outer")) / EYE_SPAN_M
    center = face.position + head_scale * face.camera_from_head @ SPHERE_CENTER_M
    return _project_sphere(face.camera, center, head_scale * SPHERE_RADIUS_M)


def _project_sphere(camera: Camera, center: np.ndarray, radius_m: float) -> Circle:
    """The radius is the image's local scale at the center, along the direction in which the lens magnifies most."""
    step_m = 1e-3
    pixels = camera.project(np.vstack([center, center + step_m * np.eye(3)]))
    pixels_per_m = float(np.linalg.norm(pixels[1:] - pixels[0], ord=2)) / step_m
    u, v = pixels[0].tolist()
    return Circle(u, v, radius_m * pixels_per_m)
