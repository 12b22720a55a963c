"""Pure scores for associating a face with a lost track. Scores are the log-odds of compute_match_log_odds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from face_tracker_ros.geometry.distances import compute_position_distance

MIN_MATCH_LOG_ODDS = 7.0  # a false match rate under 0.1% for each pair; see benchmarks.embeddings
SINGLE_FRAME_MARGIN = 2.0  # a decision on one frame needs this much more than one on an average
REJECTION_MARGIN = 2.0  # hysteresis: a match is withdrawn only this far under the threshold
REFERENCE_GALLERY_SIZE = 10  # with more people in memory, the threshold rises so that their sum of errors does not

# The uncertainty of a lost track's position, at the loss and per second after it.
POSITION_SIGMA_M = 0.15
POSITION_SIGMA_M_PER_SECOND = 0.25
# Under equal conditions the position adds little, since the next person in a queue takes it too. Under mismatched
# ones, as when a face comes back blurred or half hidden, it decides until a comparable descriptor arrives.
BRIEF_LOSS_SECONDS = 0.6
RECENT_LOSS_SECONDS = 4.0
MAX_CONTINUITY_SECONDS = 7.0  # after this, the position adds under 0.01
BRIEF_LOSS_LOG_ODDS = 5.0
RECENT_LOSS_LOG_ODDS = SINGLE_FRAME_MARGIN
MISMATCH_LOG_ODDS = 15.0
UNBROKEN_LOG_ODDS = 16.0
OCCLUDER_LOG_ODDS = 3.0  # added: a face that comes out from behind a head is rarely a third person
# A smeared face can score as low as another person's. The log-odds are interpolated between these speeds.
BLUR_SPEEDS_M_PER_SECOND = (0.2, 0.6, 1.5)
BLUR_LOG_ODDS = (0.0, 15.0, 30.0)


class Continuity(NamedTuple):
    """How a face's position and time relate to those at which a person was last verified."""

    position_likelihood: float = 1.0
    lost_seconds: float = 0.0
    speed_m_per_second: float = 0.0  # across the image: the face's if it is known, and otherwise the lost track's
    is_unbroken: bool = False  # the face was tracked in every frame
    has_occluder: bool = False  # a tracked head is next to the lost position


class MatchEvidence(NamedTuple):
    """How well a face matches one lost track."""

    descriptor_log_odds: float
    continuity_log_odds: float = 0.0


def compute_position_likelihood(
    position: np.ndarray, last_position: np.ndarray, predicted_position: np.ndarray, lost_seconds: float
) -> float:
    """Return 1 for a head on the extrapolated path of a lost track, decreasing to 0 with the distance from it."""
    sigma_m = POSITION_SIGMA_M + POSITION_SIGMA_M_PER_SECOND * lost_seconds
    path = np.linspace(last_position, predicted_position, 4)
    distance_m = min(compute_position_distance(position, point) for point in path)
    return math.exp(-0.5 * (distance_m / sigma_m) ** 2)


def compute_continuity_log_odds(continuity: Continuity, condition_mismatch: float, precision_loss: float) -> float:
    """Return the evidence that position and time add to a comparison of two descriptors.

    The last two arguments are 0 to 1, from the functions of those names in descriptor.py.
    """
    blur_log_odds = float(np.interp(continuity.speed_m_per_second, BLUR_SPEEDS_M_PER_SECOND, BLUR_LOG_ODDS))
    brief_log_odds = BRIEF_LOSS_LOG_ODDS * math.exp(-((continuity.lost_seconds / BRIEF_LOSS_SECONDS) ** 4))
    recent_log_odds = max(RECENT_LOSS_LOG_ODDS, MISMATCH_LOG_ODDS * condition_mismatch, blur_log_odds * precision_loss)
    recent_log_odds += OCCLUDER_LOG_ODDS if continuity.has_occluder else 0.0
    recent_log_odds *= math.exp(-((continuity.lost_seconds / RECENT_LOSS_SECONDS) ** 4))
    unbroken_log_odds = UNBROKEN_LOG_ODDS if continuity.is_unbroken else 0.0
    return continuity.position_likelihood * max(brief_log_odds, recent_log_odds, unbroken_log_odds)


def is_match_rejected(match: MatchEvidence) -> bool:
    return match.descriptor_log_odds + match.continuity_log_odds < MIN_MATCH_LOG_ODDS - REJECTION_MARGIN


def find_best_match(matches: Sequence[MatchEvidence], is_single_frame: bool) -> int | None:
    """Return the index of the best match, or None if it does not reach the threshold."""
    if not matches:
        return None
    scores = [match.descriptor_log_odds + match.continuity_log_odds for match in matches]
    gallery_margin = math.log(max(len(matches) / REFERENCE_GALLERY_SIZE, 1))
    threshold = MIN_MATCH_LOG_ODDS + gallery_margin + SINGLE_FRAME_MARGIN * is_single_frame
    return scores.index(max(scores)) if max(scores) >= threshold else None
