"""Frames, results and small videos for the tests of sources, sinks and the overlay."""

import cv2
import numpy as np

from face_tracker_ros.geometry.camera import Camera
from face_tracker_ros.geometry.mesh import ACTION_UNITS, load_mesh
from face_tracker_ros.geometry.rotation import FRONTAL
from face_tracker_ros.structures.frame import Frame
from face_tracker_ros.structures.records import FaceRecord, create_face_record
from face_tracker_ros.structures.results import Face, FrameResult, TrackerState

CAMERA = Camera.from_fov(640, 480, 60)


def create_posed_face(position=(0, -0.03, 0.5), yaw_deg=0, face_id=1, followed=True, visibility=1.0, **action_units):
    mesh = load_mesh()
    values = np.array([action_units.get(name, 0.0) for name in ACTION_UNITS])
    expression = np.zeros(len(mesh.expression_blendshapes))
    expression[: len(values)] = values
    rotation = FRONTAL @ cv2.Rodrigues(np.array([0, 0, np.radians(yaw_deg)]))[0]
    vertices = mesh.compute_vertices(np.zeros(len(mesh.shape_blendshapes)), expression) @ rotation.T + position
    vertex_visibility = np.full(len(vertices), visibility)
    return Face(
        face_id,
        followed,
        0.9,
        np.array(position, float),
        rotation,
        values,
        vertices,
        vertex_visibility,
        CAMERA,
    )


def create_posed_record(values=None, **face_arguments):
    """A FaceRecord of a posed face, in which `values` replace those of their columns."""
    record = create_face_record(create_posed_face(**face_arguments))
    return FaceRecord(record.id, record.followed, record.values | (values or {}))


def create_frame(stamp_ns=0, **fields):
    image = np.zeros((CAMERA.height, CAMERA.width, 3), np.uint8)
    return Frame(image, stamp_ns, image.copy, **fields)


def create_result(faces, **fields):
    state = TrackerState.TRACKING if faces else TrackerState.SEARCHING
    return FrameResult(faces, state, CAMERA, **fields)


def write_video(path, images, codec="MJPG", rate=30):
    video = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*codec), rate, images[0].shape[1::-1])
    for image in images:
        video.write(image)
    video.release()
    return path


def read_video(path):
    """Returns the images and the frame rate."""
    video, images = cv2.VideoCapture(str(path)), []
    while (image := video.read()[1]) is not None:
        images.append(image)
    return images, video.get(cv2.CAP_PROP_FPS)
