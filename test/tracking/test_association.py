import numpy as np
import pytest

from face_tracker_ros.tracking.association import (
    MIN_MATCH_LOG_ODDS,
    Continuity,
    MatchEvidence,
    compute_continuity_log_odds,
    compute_position_likelihood,
    find_best_match,
    is_match_rejected,
)

LAST_POSITION = np.array([0.0, 0, 1])
PREDICTED_POSITION = np.array([0.6, 0, 1])
BORDERLINE = MatchEvidence(MIN_MATCH_LOG_ODDS + 0.5)
IMPOSTOR = MatchEvidence(-10)


def test_position_likelihood_is_high_only_near_the_predicted_path():
    def compute_likelihood(x, lost_seconds):
        return compute_position_likelihood(np.array([x, 0, 1]), LAST_POSITION, PREDICTED_POSITION, lost_seconds)

    assert [compute_likelihood(x, 0.1) for x in (0, 0.4, 0.6)] == pytest.approx([1, 1, 1])
    assert compute_likelihood(-0.6, 0.1) < 0.01 < compute_likelihood(-0.6, 2)


@pytest.mark.parametrize(
    ("continuity", "mismatch", "precision_loss", "is_match"),
    [
        (Continuity(1, 0.03), 0, 0, True),
        (Continuity(1, 1.0), 0, 0, False),
        (Continuity(1, 1.0, has_occluder=True), 0, 0, True),
        (Continuity(1, 1.0), 1, 0, True),
        (Continuity(0.1, 1.0), 1, 0, False),
        (Continuity(1, 30), 1, 0, False),
        (Continuity(1, 1.0, speed_m_per_second=1.5), 0, 1, True),
        (Continuity(1, 1.0, speed_m_per_second=1.5), 0, 0, False),
        (Continuity(1, 1.0), 0, 1, False),
    ],
    ids=[
        "brief loss",
        "queue",
        "crossing",
        "occluded",
        "other position",
        "long loss",
        "blurred",
        "fast and sharp",
        "slow",
    ],
)
def test_continuity_decides_an_ambiguous_score_only_near_a_recent_loss(continuity, mismatch, precision_loss, is_match):
    match = MatchEvidence(5.5, compute_continuity_log_odds(continuity, mismatch, precision_loss))
    assert (find_best_match([match], is_single_frame=True) == 0) == is_match


@pytest.mark.parametrize(("log_odds", "is_rejected"), [(-7, False), (-14, True)])
def test_unbroken_track_is_rejected_only_on_strong_evidence(log_odds, is_rejected):
    match = MatchEvidence(log_odds, compute_continuity_log_odds(Continuity(is_unbroken=True), 0, 0))
    assert is_match_rejected(match) == is_rejected


def test_highest_total_score_wins():
    matches = [IMPOSTOR, MatchEvidence(15), MatchEvidence(12, 5)]
    assert find_best_match(matches, is_single_frame=True) == 2
    assert find_best_match([], is_single_frame=True) is None


def test_single_frame_needs_a_higher_score():
    assert find_best_match([BORDERLINE], is_single_frame=False) == 0
    assert find_best_match([BORDERLINE], is_single_frame=True) is None


def test_threshold_rises_with_the_gallery_size():
    assert find_best_match([BORDERLINE, *[IMPOSTOR] * 5], is_single_frame=False) == 0
    assert find_best_match([BORDERLINE, *[IMPOSTOR] * 50], is_single_frame=False) is None


def test_rejection_has_hysteresis():
    match = MatchEvidence(MIN_MATCH_LOG_ODDS - 1)
    assert find_best_match([match], is_single_frame=False) is None
    assert not is_match_rejected(match)
