"""Fields of the ROS4HRI (REP-155) face topics. Image coordinates run from 0 to 1, from the top left corner."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np

from face_tracker_ros.geometry.camera import Camera
from face_tracker_ros.geometry.mesh import ACTION_UNITS, load_mesh
from face_tracker_ros.messages.fields import Fields, MessageFactory
from face_tracker_ros.messages.output_images import build_image_fields
from face_tracker_ros.structures.results import Face

FACE_IMAGE_SIZE_PX = 128  # REP-155's default
MAX_SUPERSAMPLING_FACTOR = 8
FACS_CODE_COUNT = 99
FACS_CODES = [int(name.removeprefix("au")) for name in ACTION_UNITS]
EYEBALL_RADIUS_M = 0.012
PUPIL_INDICES = [68, 69]  # right, left
# The points of hri_msgs/FacialLandmarks in order, as mesh vertices. "a+b" is the mean of a and b.
LANDMARKS = """
    right_jaw_0 right_jaw_1 right_jaw_2 right_jaw_3 right_jaw_4 right_jaw_5 right_jaw_6 right_jaw_7 chin_bottom
    left_jaw_7 left_jaw_6 left_jaw_5 left_jaw_4 left_jaw_3 left_jaw_2 left_jaw_1 left_jaw_0
    right_brow_outer right_brow_mid_outer right_brow_mid right_brow_mid_inner right_brow_inner
    left_brow_inner left_brow_mid_inner left_brow_mid left_brow_mid_outer left_brow_outer
    sellion nose_bridge nose_ridge nose_tip
    right_nostril right_nostril+nose_base nose_base left_nostril+nose_base left_nostril
    right_eye_outer right_eye_upper_outer right_eye_upper_inner
    right_eye_inner right_eye_lower_inner right_eye_lower_outer
    left_eye_inner left_eye_upper_inner left_eye_upper_outer left_eye_outer left_eye_lower_outer left_eye_lower_inner
    right_mouth_corner right_upper_lip_outer right_upper_lip_peak upper_lip left_upper_lip_peak left_upper_lip_outer
    left_mouth_corner left_lower_lip_outer left_lower_lip lower_lip right_lower_lip right_lower_lip_outer
    right_mouth_corner right_upper_lip_inner upper_lip_inner left_upper_lip_inner
    left_mouth_corner left_lower_lip_inner lower_lip_inner right_lower_lip_inner
    right_eye_upper_outer+right_eye_upper_inner+right_eye_lower_inner+right_eye_lower_outer
    left_eye_upper_outer+left_eye_upper_inner+left_eye_lower_inner+left_eye_lower_outer
"""


@dataclass(frozen=True, eq=False)
class FaceOutput:
    """The input of every face topic's builder."""

    header: Any
    face: Face
    camera: Camera
    get_bgr_image: Callable[[], np.ndarray]


def build_roi(create_message: MessageFactory, output: FaceOutput) -> Fields:
    points = _project_normalized(output.face.vertices, output.camera).clip(0, 1)
    xmin, ymin = points.min(axis=0).tolist()
    xmax, ymax = points.max(axis=0).tolist()
    confidence = float(output.face.confidence)
    return {"header": output.header, "xmin": xmin, "ymin": ymin, "xmax": xmax, "ymax": ymax, "c": confidence}


def build_landmarks(create_message: MessageFactory, output: FaceOutput) -> Fields:
    """A landmark's confidence is 0 where it is occluded, outside the image or, for a pupil, not measured."""
    face = output.face
    weights = _get_landmark_weights()
    positions = weights @ face.vertices
    confidences = face.confidence * (weights @ face.visibility)
    if face.gaze_direction is None:
        confidences[PUPIL_INDICES] = 0
    else:
        # The eyeball's center is one radius behind the eye's center, and the pupil one radius along the gaze from it.
        positions[PUPIL_INDICES] += EYEBALL_RADIUS_M * (face.gaze_direction - face.camera_from_head[:, 0])
    points = _project_normalized(positions, output.camera)
    is_inside_image = ((points >= 0) & (points <= 1)).all(axis=1)
    rows = np.column_stack([points, confidences * is_inside_image]).clip(0, 1).tolist()
    return {
        "header": output.header,
        "landmarks": [create_message("hri_msgs/msg/NormalizedPointOfInterest2D", x=x, y=y, c=c) for x, y, c in rows],
        "height": output.camera.height,
        "width": output.camera.width,
    }


def build_facs(create_message: MessageFactory, output: FaceOutput) -> Fields:
    """Indexed by FACS code. A unit that is not measured has confidence 0."""
    intensities = np.zeros(FACS_CODE_COUNT, np.float32)
    intensities[FACS_CODES] = output.face.action_units
    confidences = np.zeros(FACS_CODE_COUNT, np.float32)
    confidences[FACS_CODES] = output.face.confidence * output.face.action_unit_confidences
    return {"header": output.header, "intensity": intensities, "confidence": confidences}


def build_cropped_image(create_message: MessageFactory, output: FaceOutput) -> Fields:
    pixels = output.camera.project(output.face.vertices)
    return build_image_fields(output.header, _crop_face(output.get_bgr_image(), pixels, np.eye(2)))


def build_aligned_image(create_message: MessageFactory, output: FaceOutput) -> Fields:
    """The crop, rotated so that the eyes are level."""
    pixels = output.camera.project(output.face.vertices)
    right_eye, left_eye = _get_landmark_weights()[PUPIL_INDICES] @ pixels
    cosine, sine = (left_eye - right_eye) / np.linalg.norm(left_eye - right_eye)
    rotation = np.array([[cosine, sine], [-sine, cosine]])
    return build_image_fields(output.header, _crop_face(output.get_bgr_image(), pixels, rotation))


# The type and the builder of each topic in /humans/faces/<id>.
FACE_TOPICS = {
    "roi": ("hri_msgs/msg/NormalizedRegionOfInterest2D", build_roi),
    "landmarks": ("hri_msgs/msg/FacialLandmarks", build_landmarks),
    "facs": ("hri_msgs/msg/FacialActionUnits", build_facs),
    "cropped": ("sensor_msgs/msg/Image", build_cropped_image),
    "aligned": ("sensor_msgs/msg/Image", build_aligned_image),
}


def _crop_face(bgr_image: np.ndarray, pixels: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """The bounding box of `pixels` after `rotation`, centered in a black square."""
    rotated_pixels = pixels @ rotation.T
    size = np.ptp(rotated_pixels, axis=0)
    scale = FACE_IMAGE_SIZE_PX / size.max()
    width, height = np.maximum(np.rint(size * scale), 1).astype(int).tolist()
    # Supersampling keeps a large face from aliasing.
    factor = int(np.clip(np.ceil(1 / scale), 1, MAX_SUPERSAMPLING_FACTOR))
    crop_from_image = factor * scale * np.column_stack([rotation, -rotated_pixels.min(axis=0)])
    supersampled = cv2.warpAffine(bgr_image, crop_from_image, (factor * width, factor * height))
    top = (FACE_IMAGE_SIZE_PX - height) // 2
    left = (FACE_IMAGE_SIZE_PX - width) // 2
    square = np.zeros((FACE_IMAGE_SIZE_PX, FACE_IMAGE_SIZE_PX, 3), np.uint8)
    crop = cv2.resize(supersampled, (width, height), interpolation=cv2.INTER_AREA)
    square[top : top + height, left : left + width] = crop
    return square


def _project_normalized(positions: np.ndarray, camera: Camera) -> np.ndarray:
    return (camera.project(positions) + 0.5) / (camera.width, camera.height)


@cache
def _get_landmark_weights() -> np.ndarray:
    """The matrix that maps mesh vertices to LANDMARKS."""
    names = load_mesh().names
    is_used = np.array([np.isin(names, entry.split("+")) for entry in LANDMARKS.split()])
    return is_used / is_used.sum(axis=1, keepdims=True)
