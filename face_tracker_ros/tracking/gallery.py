"""One person's descriptors, averaged by view direction."""

import math
from typing import NamedTuple

import numpy as np

from face_tracker_ros.tracking.association import Continuity, MatchEvidence, compute_continuity_log_odds
from face_tracker_ros.tracking.descriptor import (
    Descriptor,
    compute_condition_mismatch,
    compute_match_log_odds,
    compute_precision_loss,
    interpolate_descriptors,
)

ANGLE_BIN_RAD = math.radians(30)
MAX_TEMPLATE_WEIGHT = 5.0  # in clear descriptors; limited so that a template follows a change of lighting
DEGRADED_WEIGHT = 0.1  # of a descriptor with a degradation of 1, so that it hardly changes a clear template


class Template(NamedTuple):
    descriptor: Descriptor  # a weighted moving average
    weight: float
    sample_count: int


class Gallery:
    def __init__(self, descriptor: Descriptor) -> None:
        self._templates: dict[tuple[int, int], Template] = {}
        self.add_descriptor(descriptor)

    def get_template(self, view_direction: np.ndarray) -> Template | None:
        return self._templates.get(_get_bin(view_direction))

    def add_descriptor(self, descriptor: Descriptor) -> None:
        old = self.get_template(descriptor.view_direction) or Template(descriptor, 0.0, 0)
        weight = DEGRADED_WEIGHT ** float(descriptor.degradations.max())
        mean = interpolate_descriptors(old.descriptor, descriptor, weight / (old.weight + weight))
        total_weight = min(old.weight + weight, MAX_TEMPLATE_WEIGHT)
        self._templates[_get_bin(descriptor.view_direction)] = Template(mean, total_weight, old.sample_count + 1)

    def merge_gallery(self, other: "Gallery") -> None:
        """Of two templates for one direction, keep the one with more weight."""
        for key, template in other._templates.items():
            self._templates[key] = max(template, self._templates.get(key, template), key=lambda entry: entry.weight)

    def compute_match_log_odds(self, descriptor: Descriptor) -> float:
        return compute_match_log_odds(self._find_most_similar(descriptor), descriptor)

    def compute_match_evidence(self, descriptor: Descriptor, continuity: Continuity) -> MatchEvidence:
        """Conditions are compared with those of the well-observed templates: a match with a poor one proves little."""
        min_weight = min(1.0, max(template.weight for template in self._templates.values()))
        known = [template.descriptor for template in self._templates.values() if template.weight >= min_weight]
        mismatch = min(compute_condition_mismatch(entry, descriptor) for entry in known)
        precision_loss = max(compute_precision_loss(entry, descriptor) for entry in known)
        continuity_log_odds = compute_continuity_log_odds(continuity, mismatch, precision_loss)
        return MatchEvidence(self.compute_match_log_odds(descriptor), continuity_log_odds)

    def _find_most_similar(self, descriptor: Descriptor) -> Descriptor:
        known = [template.descriptor for template in self._templates.values()]
        embeddings = np.array([entry.embedding for entry in known])
        return known[np.argmax(embeddings @ descriptor.embedding / np.linalg.norm(embeddings, axis=1))]


def _get_bin(view_direction: np.ndarray) -> tuple[int, int]:
    x, y, z = view_direction.tolist()
    return round(math.atan2(y, -x) / ANGLE_BIN_RAD), round(math.atan2(z, math.hypot(x, y)) / ANGLE_BIN_RAD)
