"""Distances between heads, as a camera sees them. Positions are meters in the camera frame."""

import math

import numpy as np

from face_tracker_ros.geometry.head_state import HeadState

OVERLAP_DISTANCE_M = 0.075  # lateral; at less than this, one face hides most of the other
HEAD_WIDTH_M = 0.15
ADJACENCY_DISTANCE_M = 1.7 * HEAD_WIDTH_M
LOG_DEPTH_WEIGHT_M = 0.25


def compute_lateral_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Return the meters between the two lines of sight, at the nearer head's distance."""
    x1, y1, z1 = first.tolist()
    x2, y2, z2 = second.tolist()
    range1 = math.hypot(x1, y1, z1)
    range2 = math.hypot(x2, y2, z2)
    chord = math.hypot(x1 / range1 - x2 / range2, y1 / range1 - y2 / range2, z1 / range1 - z2 / range2)
    return min(range1, range2) * chord


def compute_position_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Return meters, with depth counted as a log ratio, since one camera measures it far worse than direction."""
    log_depth_ratio = math.log(math.hypot(*first.tolist()) / math.hypot(*second.tolist()))
    return math.hypot(compute_lateral_distance(first, second), LOG_DEPTH_WEIGHT_M * log_depth_ratio)


def are_overlapping(first: np.ndarray, second: np.ndarray) -> bool:
    return compute_lateral_distance(first, second) < OVERLAP_DISTANCE_M


def are_adjacent(first: np.ndarray, second: np.ndarray) -> bool:
    return compute_lateral_distance(first, second) < ADJACENCY_DISTANCE_M


def predict_reappearance_positions(occluder: HeadState, hidden_position: np.ndarray) -> list[np.ndarray]:
    """Return the positions on both sides of `occluder` at which a hidden head can emerge."""
    offset = np.cross(occluder.rotation[:, 2], occluder.position)
    offset *= HEAD_WIDTH_M / np.linalg.norm(offset)
    depth_ratio = np.linalg.norm(hidden_position) / np.linalg.norm(occluder.position)
    return [(occluder.position + side * offset) * depth_ratio for side in (1, -1)]
