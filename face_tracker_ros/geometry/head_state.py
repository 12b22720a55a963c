"""The estimated state of a head, and its projection into a crop."""

from functools import cache
from typing import NamedTuple

import numpy as np

from face_tracker_ros.geometry.mesh import HEAD_CENTER_M, load_mesh
from face_tracker_ros.geometry.rotation import apply_rotation_vector, transpose_3x3
from face_tracker_ros.jit import kernel, vector_kernel

# A crop is an upright gray image from a virtual camera that is aimed at HEAD_CENTER_M.
CROP_SIZE_PX = 96
CROP_WIDTH_M = 0.19  # at the head's distance
CROP_CENTER_PX = (CROP_SIZE_PX - 1) / 2

# The parameter vector: a rotation vector in the head frame, a translation, then expression and shape coefficients.
# They are numpy integers, because numba compiles a kernel again for each Python integer constant that it is passed.
ROTATION_OFFSET, TRANSLATION_OFFSET, EXPRESSION_OFFSET, SHAPE_OFFSET, PARAMETER_COUNT = np.array([0, 3, 6, 22, 46])
EXPRESSION_COUNT = SHAPE_OFFSET - EXPRESSION_OFFSET
SHAPE_COUNT = PARAMETER_COUNT - SHAPE_OFFSET


class HeadState(NamedTuple):
    """In the camera frame between images, and in a crop's frame during a fit."""

    rotation: np.ndarray  # 3x3, from the head frame
    position: np.ndarray  # of HEAD_CENTER_M, in meters
    coefficients: np.ndarray  # expression, then shape


class Basis(NamedTuple):
    """The mesh relative to HEAD_CENTER_M. The vertex is the last axis, so that loops over it vectorize."""

    neutral: np.ndarray  # (xyz, vertex)
    blendshapes: np.ndarray  # (blendshape, xyz, vertex)


@cache
def load_basis() -> Basis:
    mesh = load_mesh()
    neutral = (mesh.neutral - HEAD_CENTER_M).T
    blendshapes = np.concatenate([mesh.expression_blendshapes, mesh.shape_blendshapes]).transpose(0, 2, 1)
    return Basis(np.ascontiguousarray(neutral, np.float32), np.ascontiguousarray(blendshapes, np.float32))


def copy_head_state(head: HeadState) -> HeadState:
    return HeadState(head.rotation.copy(), head.position.copy(), head.coefficients.copy())


@kernel
def assign_head_state(destination: HeadState, source: HeadState) -> None:
    for i in range(3):
        destination.position[i] = source.position[i]
        for j in range(3):
            destination.rotation[i, j] = source.rotation[i, j]
    for i in range(len(source.coefficients)):
        destination.coefficients[i] = source.coefficients[i]


@kernel
def apply_parameter_step(head: HeadState, step: np.ndarray, step_size: float) -> HeadState:
    """Return the state after a step in the first len(step) parameters."""
    rotation = apply_rotation_vector(head.rotation, step_size * step[0], step_size * step[1], step_size * step[2])
    position = head.position.copy()
    for i in range(3):
        position[i] += step_size * step[TRANSLATION_OFFSET + i]
    coefficients = head.coefficients.copy()
    for i in range(len(step) - EXPRESSION_OFFSET):
        coefficients[i] += step_size * step[EXPRESSION_OFFSET + i]
    return HeadState(rotation, position, coefficients)


@kernel
def rotate_frame(head: HeadState, new_from_old: np.ndarray) -> HeadState:
    """Return the same head in a rotated coordinate frame."""
    rotation = np.zeros((3, 3))
    position = np.zeros(3)
    for i in range(3):
        for k in range(3):
            position[i] += new_from_old[i, k] * head.position[k]
            for j in range(3):
                rotation[i, j] += new_from_old[i, k] * head.rotation[k, j]
    return HeadState(rotation, position, head.coefficients)


@kernel
def transform_to_crop_frame(head: HeadState, camera_from_crop: np.ndarray) -> HeadState:
    return rotate_frame(head, transpose_3x3(camera_from_crop))


@vector_kernel
def deform_mesh(basis: Basis, coefficients: np.ndarray) -> np.ndarray:
    """Return the vertices as (xyz, vertex), in the head frame (Wang et al., eq. 1)."""
    shape = basis.neutral.copy()
    coordinates = shape.reshape(-1)
    blendshapes = basis.blendshapes.reshape(len(coefficients), -1)
    for index in range(len(coefficients)):
        coefficient = np.float32(coefficients[index])
        for i in range(len(coordinates)):
            coordinates[i] += coefficient * blendshapes[index, i]
    return shape


@kernel
def transform_vertices(head: HeadState, shape: np.ndarray) -> np.ndarray:
    """Return a deformed mesh as (vertex, xyz), in the frame that `head` is given in."""
    vertices = np.empty((shape.shape[1], 3))
    r = head.rotation
    for v in range(len(vertices)):
        for i in range(3):
            vertices[v, i] = r[i, 0] * shape[0, v] + r[i, 1] * shape[1, v] + r[i, 2] * shape[2, v] + head.position[i]
    return vertices


@kernel
def project_to_crop(vertices: np.ndarray, focal_px: float) -> np.ndarray:
    """Return (vertex, uv) in crop pixels, for vertices in the crop's frame."""
    points = np.empty((len(vertices), 2))
    for v in range(len(vertices)):
        scale = focal_px / vertices[v, 2]
        points[v, 0] = CROP_CENTER_PX + scale * vertices[v, 0]
        points[v, 1] = CROP_CENTER_PX + scale * vertices[v, 1]
    return points


@kernel
def compute_point_jacobian(
    basis: Basis, head: HeadState, shape: np.ndarray, focal_px: float, parameter_count: int
) -> np.ndarray:
    """Return (parameter, uv, vertex): the derivatives of the projected vertices by the first parameters."""
    vertices = transform_vertices(head, shape)
    vertex_count = len(vertices)
    jacobian = np.zeros((parameter_count, 2, vertex_count), np.float32)
    gradient = np.empty((3, vertex_count), np.float32)  # of one pixel coordinate, by position in the head frame
    for axis in range(2):
        for v in range(vertex_count):
            scale = focal_px / vertices[v, 2]
            normalized_coordinate = vertices[v, axis] / vertices[v, 2]
            jacobian[TRANSLATION_OFFSET + axis, axis, v] = scale
            jacobian[TRANSLATION_OFFSET + 2, axis, v] = -scale * normalized_coordinate
            for i in range(3):
                gradient[i, v] = scale * (head.rotation[axis, i] - normalized_coordinate * head.rotation[2, i])
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            for v in range(vertex_count):
                jacobian[ROTATION_OFFSET + i, axis, v] = shape[j, v] * gradient[k, v] - shape[k, v] * gradient[j, v]
        for index in range(parameter_count - EXPRESSION_OFFSET):
            mode = basis.blendshapes[index]
            row = jacobian[EXPRESSION_OFFSET + index, axis]
            for v in range(vertex_count):
                row[v] = gradient[0, v] * mode[0, v] + gradient[1, v] * mode[1, v] + gradient[2, v] * mode[2, v]
    return jacobian
