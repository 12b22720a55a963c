"""The damped constant-velocity motion model.

A velocity has six values: radians per second about the head's axes, then meters per second in the camera frame.
"""

import math
from typing import NamedTuple

import numpy as np

from face_tracker_ros.geometry.head_state import (
    ROTATION_OFFSET,
    TRANSLATION_OFFSET,
    HeadState,
    apply_parameter_step,
    assign_head_state,
    copy_head_state,
)
from face_tracker_ros.geometry.rotation import compute_relative_rotation_vector
from face_tracker_ros.jit import kernel
from face_tracker_ros.structures.measurements import MotionPrior
from face_tracker_ros.structures.sensor_frame import NOMINAL_FRAME_SECONDS

VELOCITY_TIME_CONSTANT_SECONDS = 0.1  # about how long a head keeps its velocity
VELOCITY_UPDATE_RATE = 1.5  # per nominal frame
# Lower speeds are more likely noise than motion, and are attenuated.
ANGULAR_NOISE_RAD_PER_SECOND = 0.15
LINEAR_NOISE_M_PER_SECOND = 0.03
UNINFORMATIVE_SIGMA_SCALES = (1e4, 1e4, 1e4)


class MotionState(NamedTuple):
    """Preallocated, and updated in place. The heads are in the camera frame."""

    head: HeadState  # the best estimate so far
    previous_head: HeadState  # the estimate of the previous frame
    prior_head: HeadState  # the prediction for this frame
    sigma_scales: np.ndarray  # of that prediction
    velocity: np.ndarray
    step_seconds: np.ndarray  # one value: the time since the previous frame, or 0 in a track's first frame


def create_motion_state(head: HeadState) -> MotionState:
    return MotionState(
        head=copy_head_state(head),
        previous_head=copy_head_state(head),
        prior_head=copy_head_state(head),
        sigma_scales=np.array(UNINFORMATIVE_SIGMA_SCALES),
        velocity=np.zeros(6),
        step_seconds=np.zeros(1),
    )


@kernel
def advance_motion(motion: MotionState, step_seconds: float) -> None:
    """Begin a frame: update the velocity from the last one, and move the head to its predicted state."""
    if motion.step_seconds[0] > 0:
        update_velocity(motion.velocity, motion.previous_head, motion.head, motion.step_seconds[0])
    motion.step_seconds[0] = step_seconds
    prior = predict_motion(motion.head, motion.velocity, step_seconds)
    assign_head_state(motion.previous_head, motion.head)
    assign_head_state(motion.prior_head, prior.head)
    assign_head_state(motion.head, prior.head)
    for i in range(3):
        motion.sigma_scales[i] = prior.sigma_scales[i]


@kernel
def predict_motion(head: HeadState, velocity: np.ndarray, elapsed_seconds: float) -> MotionPrior:
    angular_snr = (velocity[0] ** 2 + velocity[1] ** 2 + velocity[2] ** 2) / ANGULAR_NOISE_RAD_PER_SECOND**2
    linear_snr = (velocity[3] ** 2 + velocity[4] ** 2 + velocity[5] ** 2) / LINEAR_NOISE_M_PER_SECOND**2
    filtered_velocity = np.empty(6)
    for i in range(3):
        filtered_velocity[ROTATION_OFFSET + i] = velocity[ROTATION_OFFSET + i] * angular_snr / (1 + angular_snr)
        filtered_velocity[TRANSLATION_OFFSET + i] = velocity[TRANSLATION_OFFSET + i] * linear_snr / (1 + linear_snr)
    damped_seconds = elapsed_seconds / (1 + (elapsed_seconds / VELOCITY_TIME_CONSTANT_SECONDS) ** 2)
    elapsed_frames = elapsed_seconds / NOMINAL_FRAME_SECONDS
    scale = max(elapsed_frames, math.sqrt(elapsed_frames))
    sigma_scales = scale * math.sqrt(1 + angular_snr / 16), scale * math.sqrt(1 + linear_snr / 4), scale
    return MotionPrior(apply_parameter_step(head, filtered_velocity, damped_seconds), sigma_scales)


@kernel
def update_velocity(velocity: np.ndarray, previous: HeadState, current: HeadState, elapsed_seconds: float) -> None:
    """Update the exponential moving average `velocity` in place."""
    rotation_vector = compute_relative_rotation_vector(previous.rotation, current.rotation)
    rate = 1 - math.exp(-VELOCITY_UPDATE_RATE * elapsed_seconds / NOMINAL_FRAME_SECONDS)
    for i in range(3):
        angular = rotation_vector[i] / elapsed_seconds
        linear = (current.position[i] - previous.position[i]) / elapsed_seconds
        velocity[ROTATION_OFFSET + i] += rate * (angular - velocity[ROTATION_OFFSET + i])
        velocity[TRANSLATION_OFFSET + i] += rate * (linear - velocity[TRANSLATION_OFFSET + i])
