from itertools import pairwise

import numpy as np
import pytest

from face_tracker_ros import Settings
from face_tracker_ros.geometry.head_state import HeadState
from face_tracker_ros.geometry.rotation import FRONTAL
from face_tracker_ros.selection.policies import Candidate
from face_tracker_ros.selection.target import (
    CUE_SPARE_TRACK_COUNT,
    MIN_DWELL_SECONDS,
    Selection,
    is_selection_current,
    select_target,
)

FRAME_RATE_HZ = 20
LIVE, UNKNOWN, STATIC = 0.9, 0.27, 0.05
CUE_FIELDS = {"speaker": "speaking", "eye_contact": "eye_contact"}
FOLLOWING_FIRST = Selection(target_id=1, published_ids=(1,), target_start_time=-10)


def make_candidate(face_id, distance_m=1.0, liveness=LIVE, **fields):
    head = HeadState(FRONTAL, np.array([0, 0, distance_m]), np.zeros(0))
    return Candidate(face_id, head, distance_m, liveness, **fields)


def run_selection(get_candidates, seconds, **settings):
    """Return the target's id in each frame, starting with face 1. `get_candidates` takes the time."""
    selection = FOLLOWING_FIRST
    target_ids = []
    for time in np.arange(0, seconds, 1 / FRAME_RATE_HZ):
        selection = select_target(get_candidates(time), selection, Settings(**settings), time)
        target_ids.append(selection.target_id)
    return target_ids


@pytest.mark.parametrize(
    ("target_liveness", "distance_m", "liveness", "settings", "expected_id"),
    [
        (LIVE, 0.99, LIVE, {}, 2),
        (LIVE, 1.01, LIVE, {}, 1),
        (LIVE, 0.5, UNKNOWN, {}, 1),
        (LIVE, 0.5, LIVE, {"follow_takeover": False}, 1),
        (LIVE, 0.5, LIVE, {"follow_id": 1}, 1),
        (UNKNOWN, 1.5, LIVE, {}, 1),
        (STATIC, 3.0, LIVE, {"follow_takeover": False}, 2),
        (STATIC, 1.5, UNKNOWN, {}, 1),
        (STATIC, 0.5, UNKNOWN, {}, 2),
    ],
)
def test_takeover_depends_on_distance_and_liveness(target_liveness, distance_m, liveness, settings, expected_id):
    candidates = [make_candidate(1, 2.0, target_liveness), make_candidate(2, distance_m, liveness)]
    target_ids = run_selection(lambda _: candidates, 3, **settings)
    assert set(target_ids[FRAME_RATE_HZ // 2 :]) == {expected_id}


def test_faces_at_similar_distances_never_change_the_target():
    rng = np.random.default_rng(0)
    target_ids = run_selection(lambda _: [make_candidate(face_id, rng.uniform(0.8, 1.5)) for face_id in (1, 2)], 20)
    assert set(target_ids) == {1}


def test_single_frame_distance_outlier_does_not_take_over():
    target_ids = run_selection(lambda time: [make_candidate(1), make_candidate(2, 0.3 if time == 1 else 1.0)], 2)
    assert set(target_ids) == {1}


@pytest.mark.parametrize(("distance_m", "expected_ids"), [(0.4, (1, 2)), (0.8, (1,))])
def test_only_a_much_nearer_face_is_retained_beyond_max_faces(distance_m, expected_ids):
    candidates = [make_candidate(1), make_candidate(2, distance_m, UNKNOWN)]
    selection = select_target(candidates, FOLLOWING_FIRST, Settings(), 0)
    assert selection.published_ids == (1,)
    assert selection.retained_ids == expected_ids


def test_spare_track_rotates_among_static_faces():
    candidates = [make_candidate(face_id, 1, STATIC, static_seconds=age) for face_id, age in ((1, 9), (2, 7), (3, 1))]
    assert select_target(candidates, FOLLOWING_FIRST, Settings(), 0).retained_ids == (1, 3)


@pytest.mark.parametrize(
    ("is_bystander", "lost_seconds", "expected_id", "published_ids"),
    [(False, 0.1, 2, (2,)), (True, 1.9, 1, ()), (True, 2.1, 2, (2,))],
)
def test_only_a_bystander_is_held_back_during_follow_wait(is_bystander, lost_seconds, expected_id, published_ids):
    candidates = [make_candidate(2, is_bystander=is_bystander)]
    selection = select_target(candidates, FOLLOWING_FIRST, Settings(), 0, target_lost_seconds=lost_seconds)
    assert (selection.target_id, selection.published_ids) == (expected_id, published_ids)


@pytest.mark.parametrize("liveness", [LIVE, STATIC])
@pytest.mark.parametrize("settings", [{}, {"max_distance": 0.5}, {"follow_policy": "speaker"}])
def test_shortcut_for_a_lone_face_agrees_with_select_target(liveness, settings):
    previous = select_target([make_candidate(1)], Selection(), Settings(), 0)
    current = select_target([make_candidate(1, liveness=liveness)], previous, Settings(**settings), 1)
    assert is_selection_current(previous, 1, liveness, Settings(**settings)) == (current == previous)


def test_merged_target_keeps_its_role_under_the_new_id():
    candidates = [make_candidate(7, 1.5), make_candidate(2)]
    assert select_target(candidates, FOLLOWING_FIRST.replace_ids({1: 7}), Settings(), 0).target_id == 7


@pytest.mark.parametrize("policy", CUE_FIELDS)
class TestCuePolicies:
    @staticmethod
    def run_dialog(policy, get_cues, seconds, second_distance_m=1.2):
        def get_candidates(time):
            first_cue, second_cue = ({CUE_FIELDS[policy]: float(cue)} for cue in get_cues(time))
            return [make_candidate(1, **first_cue), make_candidate(2, second_distance_m, **second_cue)]

        return run_selection(get_candidates, seconds, follow_policy=policy)

    def test_sustained_cue_takes_over_within_a_second(self, policy):
        target_ids = self.run_dialog(policy, lambda time: (0, time >= 1), 3)
        assert set(target_ids[:FRAME_RATE_HZ]) == {1}
        assert set(target_ids[2 * FRAME_RATE_HZ :]) == {2}

    def test_target_with_the_cue_is_kept(self, policy):
        assert set(self.run_dialog(policy, lambda _: (0.6, 1), 3, second_distance_m=0.3)) == {1}

    def test_brief_cue_is_ignored(self, policy):
        assert set(self.run_dialog(policy, lambda time: (0, time % 1 < 0.3), 5)) == {1}

    def test_handover_interval_is_never_under_the_dwell_time(self, policy):
        target_ids = self.run_dialog(policy, lambda time: (time % 1.4 > 0.7, time % 1.4 <= 0.7), 12)
        handover_times = np.flatnonzero(np.diff(target_ids)) / FRAME_RATE_HZ
        assert len(handover_times) >= 3
        assert all(later - earlier >= MIN_DWELL_SECONDS for earlier, later in pairwise(handover_times))

    def test_distant_target_is_kept_through_pauses(self, policy):
        target_ids = self.run_dialog(policy, lambda time: (0, time % 3 < 2), 12, second_distance_m=3)
        assert set(target_ids[FRAME_RATE_HZ:]) == {2}

    def test_unpublished_faces_are_retained(self, policy):
        candidates = [make_candidate(face_id) for face_id in range(1, 9)]
        selection = select_target(candidates, FOLLOWING_FIRST, Settings(follow_policy=policy), 0)
        assert selection.published_ids == (1,)
        assert len(selection.retained_ids) == 1 + CUE_SPARE_TRACK_COUNT


def test_eye_contact_of_a_poster_is_ignored():
    candidates = [make_candidate(1), make_candidate(2, liveness=UNKNOWN, eye_contact=1.0)]
    assert set(run_selection(lambda _: candidates, 3, follow_policy="eye_contact")) == {1}
