"""The values of the setting follow_policy."""

import math
from typing import NamedTuple

from face_tracker_ros.geometry.head_state import HeadState
from face_tracker_ros.geometry.rotation import compute_facing_angle_deg

CUE_POLICIES = ("speaker", "eye_contact")  # these hand over while the target is in view
MIN_LIVE_PROBABILITY = 0.5
MAX_STATIC_LIVENESS = 0.06  # about 7 s after the start of a face that never moves


class Candidate(NamedTuple):
    """An active track."""

    id: int
    head: HeadState
    distance_m: float  # from the camera to the sellion
    liveness: float
    static_seconds: float = 0.0
    speaking: float = 0.0
    eye_contact: float = 0.0
    is_bystander: bool = False  # it was already there when the target was lost, so it is another person

    @property
    def is_live(self) -> bool:
        return self.liveness >= MIN_LIVE_PROBABILITY

    @property
    def is_static(self) -> bool:
        return self.liveness < MAX_STATIC_LIVENESS


def compute_policy_cost(head: HeadState, policy: str) -> float:
    """The policy prefers the head with the lowest cost. Among faces with equal cues, that is the nearest."""
    distance_m = math.hypot(*head.position.tolist())
    if policy == "central":
        return -head.position[2] / distance_m
    if policy == "facing":
        return compute_facing_angle_deg(head.rotation[:, 0], head.position)
    return distance_m


def get_cue_probability(candidate: Candidate, policy: str) -> float:
    """Return the probability that the face does what the policy follows, or 0 if the policy has no cue."""
    if policy == "speaker":
        return candidate.speaking
    if policy == "eye_contact" and candidate.is_live:  # most portraits look into the lens
        return candidate.eye_contact
    return 0.0
