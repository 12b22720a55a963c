"""Detections that wait for verification, and a negative cache of those that failed it."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from face_tracker_ros.geometry.distances import OVERLAP_DISTANCE_M, compute_position_distance
from face_tracker_ros.geometry.head_state import HeadState
from face_tracker_ros.structures.measurements import Detection

CONFIDENT_SCORE = 0.6  # detections above this score are ordered by the follow policy
# Below that score most detections are false. After any rejection, they wait for this long.
WEAK_DETECTION_DELAY_SECONDS = 0.18
MAX_QUEUE_SECONDS = 0.25
MAX_BACKOFF_SECONDS = 2.0  # between two verifications of a rejected detection
MAX_REJECTION_COUNT = 32
# Between a detection and a rejected one that counts as the same.
MAX_SCORE_DIFFERENCE = 0.15
MAX_POSITION_DIFFERENCE_M = 0.03


class QueuedDetection(NamedTuple):
    detection: Detection
    time: float


class RejectedDetection(NamedTuple):
    """Its backoff grows for as long as the detection stays unchanged."""

    detection: Detection
    first_time: float
    retry_time: float

    def matches_detection(self, other: Detection) -> bool:
        return (
            abs(other.score - self.detection.score) < MAX_SCORE_DIFFERENCE
            and _compute_distance(other, self.detection) < MAX_POSITION_DIFFERENCE_M
        )


class DetectionQueue:
    def __init__(self) -> None:
        self._entries: list[QueuedDetection] = []
        self._rejections: list[RejectedDetection] = []
        self._last_rejection_time = -math.inf

    def __len__(self) -> int:
        return len(self._entries)

    def add_detections(
        self, detections: list[Detection], compute_cost: Callable[[HeadState], float], time: float
    ) -> None:
        """Each replaces the older entries at its position. Among confident ones, the lowest cost comes first."""
        self._entries = [
            entry
            for entry in self._entries
            if time - entry.time <= MAX_QUEUE_SECONDS
            and all(_compute_distance(entry.detection, detection) >= OVERLAP_DISTANCE_M for detection in detections)
        ]
        by_cost = sorted(detections, key=lambda detection: compute_cost(detection.head))
        self._entries += [QueuedDetection(detection, time) for detection in by_cost]
        self._entries.sort(key=lambda entry: -min(entry.detection.score, CONFIDENT_SCORE))

    def drop_detections(self, max_score: float = 1.0) -> None:
        self._entries = [entry for entry in self._entries if entry.detection.score > max_score]

    def has_due_detection(self, time: float) -> bool:
        """To bound its cost, a frame rejects one detection at most, and verifies no weak one that it has just found."""
        if not self._entries or time == self._last_rejection_time:
            return False
        detection, detection_time = self._entries[0]
        return detection.score >= CONFIDENT_SCORE or (
            detection_time < time and time - self._last_rejection_time > WEAK_DETECTION_DELAY_SECONDS
        )

    def pop_detections(self, time: float, is_rate_limited: bool = True) -> Iterator[Detection]:
        """Yield lazily, skipping the entries that have expired or are in backoff."""
        while self.has_due_detection(time) if is_rate_limited else self._entries:
            detection, detection_time = self._entries.pop(0)
            if time - detection_time <= MAX_QUEUE_SECONDS and not any(
                time < rejection.retry_time and rejection.matches_detection(detection) for rejection in self._rejections
            ):
                yield detection

    def record_rejection(self, detection: Detection, time: float) -> None:
        self._last_rejection_time = time
        known = next((entry for entry in self._rejections if entry.matches_detection(detection)), None)
        first_time = known.first_time if known and time - known.retry_time < MAX_BACKOFF_SECONDS else time
        retry_time = time + min(time - first_time, MAX_BACKOFF_SECONDS)
        self._rejections = [entry for entry in self._rejections[1 - MAX_REJECTION_COUNT :] if entry is not known]
        self._rejections.append(RejectedDetection(detection, first_time, retry_time))


def _compute_distance(first: Detection, second: Detection) -> float:
    return compute_position_distance(first.head.position, second.head.position)
