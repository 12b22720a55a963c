"""Pairs the faces of one frame in two runs, and measures how each pair differs."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from face_tracker_ros.geometry.mesh import ACTION_UNITS
from face_tracker_ros.structures.records import GAZE_COLUMNS, POSITION_COLUMNS, QUATERNION_COLUMNS, FaceRecord

MAX_MATCH_OFFSET_M = 0.15  # across the line of sight; about the width of a head
SCALAR_CHECK_COLUMNS = {
    "action-units": ACTION_UNITS,
    "signals": ("eye_contact", "speaking", "liveness", "left_eye_closure", "right_eye_closure"),
}


class Difference(NamedTuple):
    check_name: str
    size: float  # infinite if only one run has a value
    column: str = ""  # the one that differs most, in a check of several columns


def match_faces(expected: Sequence[FaceRecord], actual: Sequence[FaceRecord]) -> dict[int, int]:
    """Return the index of the actual face for each expected one that has a match. Ids and distances are ignored."""
    candidates = []
    for expected_index, expected_face in enumerate(expected):
        position = _get_vector(expected_face, POSITION_COLUMNS)
        for actual_index, actual_face in enumerate(actual):
            bearing_rad = _compute_angle_rad(position, _get_vector(actual_face, POSITION_COLUMNS))
            if bearing_rad * math.hypot(*position) <= MAX_MATCH_OFFSET_M:
                candidates.append((bearing_rad, expected_index, actual_index))
    matches: dict[int, int] = {}
    for _, expected_index, actual_index in sorted(candidates):
        if expected_index not in matches and actual_index not in matches.values():
            matches[expected_index] = actual_index
    return matches


def measure_differences(expected: FaceRecord, actual: FaceRecord, columns: Collection[str]) -> Iterator[Difference]:
    """`columns` are those that both files have. A value that the expected run did not store is not compared."""
    yield Difference("followed", float(expected.followed != actual.followed))
    positions = _get_vector(expected, POSITION_COLUMNS), _get_vector(actual, POSITION_COLUMNS)
    yield Difference("position", math.dist(*positions))
    angle_rad = _compute_angle_rad(_get_vector(expected, QUATERNION_COLUMNS), _get_vector(actual, QUATERNION_COLUMNS))
    yield Difference("rotation", math.degrees(2 * min(angle_rad, math.pi - angle_rad)))  # q and -q are one rotation

    if "eye_contact" in expected.values and all(name in columns for name in GAZE_COLUMNS):
        gazes = [_get_vector(face, GAZE_COLUMNS) for face in (expected, actual) if _has_gaze(face)]
        if gazes:
            yield Difference("gaze", math.degrees(_compute_angle_rad(*gazes)) if len(gazes) == 2 else math.inf)

    for check_name, check_columns in SCALAR_CHECK_COLUMNS.items():
        sizes = [
            (abs(expected.values[name] - actual.values.get(name, math.inf)), name)
            for name in check_columns
            if name in expected.values and name in columns
        ]
        if sizes:
            size, column = max(sizes)
            yield Difference(check_name, size, column)


def _has_gaze(face: FaceRecord) -> bool:
    return all(name in face.values for name in GAZE_COLUMNS)


def _get_vector(face: FaceRecord, columns: tuple[str, ...]) -> list[float]:
    return [face.values[name] for name in columns]


def _compute_angle_rad(first: list[float], second: list[float]) -> float:
    """Kahan's formula, which is exactly 0 for equal vectors."""
    scaled_first = [math.hypot(*second) * value for value in first]
    scaled_second = [math.hypot(*first) * value for value in second]
    opposite_second = [-value for value in scaled_second]
    return 2 * math.atan2(math.dist(scaled_first, scaled_second), math.dist(scaled_first, opposite_second))
