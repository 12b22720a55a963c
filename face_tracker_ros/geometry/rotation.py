"""Rotations between the head frame (REP-155) and the camera's optical frame."""

import math

import numpy as np

from face_tracker_ros.jit import kernel

# camera_from_head for a face that looks straight back along the optical axis.
FRONTAL = np.array([[0.0, 1.0, 0.0], [0.0, 0.0, -1.0], [-1.0, 0.0, 0.0]])


def compute_quaternion(rotation: np.ndarray) -> np.ndarray:
    """Return (x, y, z, w), with the sign that is nearest to the frontal pose, so that it is continuous over time."""
    (r00, r01, r02), (r10, r11, r12), (r20, r21, r22) = rotation.tolist()
    # Each of these is proportional to the quaternion. The branch taken is well conditioned (Shepperd).
    if r22 < 0 and r00 > r11:
        x, y, z, w = 1 + r00 - r11 - r22, r01 + r10, r02 + r20, r21 - r12
    elif r22 < 0:
        x, y, z, w = r01 + r10, 1 - r00 + r11 - r22, r12 + r21, r02 - r20
    elif r00 < -r11:
        x, y, z, w = r02 + r20, r12 + r21, 1 - r00 - r11 + r22, r10 - r01
    else:
        x, y, z, w = r21 - r12, r02 - r20, r10 - r01, 1 + r00 + r11 + r22
    scale = math.copysign(1 / math.hypot(x, y, z, w), x + y - z + w)
    return np.array([x * scale, y * scale, z * scale, w * scale])


def compute_yaw_pitch_roll_deg(camera_from_head: np.ndarray) -> tuple[float, float, float]:
    """Return Euler angles from the frontal pose, about the head's z (to the person's left), y (down) and x axes."""
    relative = FRONTAL.T @ camera_from_head
    yaw = math.atan2(relative[1, 0], relative[0, 0])
    pitch = math.atan2(-relative[2, 0], math.hypot(relative[0, 0], relative[1, 0]))
    roll = math.atan2(relative[2, 1], relative[2, 2])
    return math.degrees(yaw), math.degrees(pitch), math.degrees(roll)


def compute_facing_angle_deg(direction: np.ndarray, position: np.ndarray) -> float:
    """Return the angle between a unit direction at `position` and the line from there to the camera."""
    cosine = -float(direction @ position) / math.hypot(*position.tolist())
    return math.degrees(math.acos(min(max(cosine, -1.0), 1.0)))


@kernel
def multiply_3x3(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """numba's own @ operator needs scipy."""
    product = np.empty((3, 3))
    for i in range(3):
        for j in range(3):
            product[i, j] = left[i, 0] * right[0, j] + left[i, 1] * right[1, j] + left[i, 2] * right[2, j]
    return product


@kernel
def transpose_3x3(matrix: np.ndarray) -> np.ndarray:
    """Return a contiguous copy. For the layout of `.T`, numba would compile each callee again."""
    transpose = np.empty((3, 3))
    for i in range(3):
        for j in range(3):
            transpose[i, j] = matrix[j, i]
    return transpose


@kernel
def apply_rotation_vector(rotation: np.ndarray, x: float, y: float, z: float) -> np.ndarray:
    """Return rotation * exp(x, y, z). The rotation vector is in the rotated frame."""
    angle = math.sqrt(x * x + y * y + z * z) + 1e-12
    a = math.sin(angle) / angle
    b = 2 * (math.sin(angle / 2) / angle) ** 2
    cosine = math.cos(angle)
    step = np.empty((3, 3))
    step[0, 0], step[0, 1], step[0, 2] = cosine + b * x * x, b * x * y - a * z, b * x * z + a * y
    step[1, 0], step[1, 1], step[1, 2] = b * x * y + a * z, cosine + b * y * y, b * y * z - a * x
    step[2, 0], step[2, 1], step[2, 2] = b * x * z - a * y, b * y * z + a * x, cosine + b * z * z
    return multiply_3x3(rotation, step)


@kernel
def compute_relative_rotation_vector(start: np.ndarray, end: np.ndarray) -> tuple[float, float, float]:
    """Return log(start^T * end), the inverse of apply_rotation_vector."""
    x = y = z = trace = 0.0
    for i in range(3):
        x += start[i, 2] * end[i, 1] - start[i, 1] * end[i, 2]
        y += start[i, 0] * end[i, 2] - start[i, 2] * end[i, 0]
        z += start[i, 1] * end[i, 0] - start[i, 0] * end[i, 1]
        trace += start[i, 0] * end[i, 0] + start[i, 1] * end[i, 1] + start[i, 2] * end[i, 2]
    norm = math.sqrt(x * x + y * y + z * z) + 1e-12
    scale = math.atan2(norm, trace - 1) / norm
    return x * scale, y * scale, z * scale
