"""Selects the followed face, the published faces and the tracks to retain. All functions are pure."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from face_tracker_ros.selection.policies import CUE_POLICIES, Candidate, compute_policy_cost, get_cue_probability
from face_tracker_ros.settings import Settings

MAX_TAKEOVER_DISTANCE_RATIO = 0.5
MIN_CUE_PROBABILITY = 0.5
MIN_HELD_CUE_PROBABILITY = 0.3  # hysteresis, for a face that is already the challenger
MIN_DWELL_SECONDS = 1.5  # on a target, before another face can take over
# How long a challenger must prevail. Under a cue policy, a nearer face waits out the target's pauses.
HANDOVER_DELAY_SECONDS = 0.2
CUE_HANDOVER_DELAY_SECONDS = 0.5
CUE_PAUSE_SECONDS = 1.5
MIN_STABLE_LIVENESS = 0.1  # under this, other faces are tracked to test their liveness
ROUND_ROBIN_SECONDS = 3.0  # how long each of them is tracked
CUE_SPARE_TRACK_COUNT = 3  # tracked but not published under a cue policy, to measure their cues


class Challenger(NamedTuple):
    """A face that replaces the target at `handover_time`, unless the reason ends before then."""

    id: int
    handover_time: float


class Selection(NamedTuple):
    target_id: int | None = None  # in view, or waited for
    is_waiting: bool = False
    is_target_stable: bool = False  # the target is in view, and only a much nearer face would replace it
    published_ids: tuple[int, ...] = ()  # the target first
    retained_ids: tuple[int, ...] = ()
    target_start_time: float = 0.0
    challenger: Challenger | None = None

    def replace_ids(self, id_changes: Mapping[int, int]) -> "Selection":
        return self._replace(
            target_id=self.target_id and id_changes.get(self.target_id, self.target_id),
            published_ids=tuple(id_changes.get(track_id, track_id) for track_id in self.published_ids),
        )


def is_selection_current(previous: Selection, face_id: int, liveness: float, settings: Settings) -> bool:
    """Test cheaply whether select_target would return `previous` again for a lone face, as in nearly every frame."""
    return (
        previous.is_target_stable
        and previous.retained_ids == (face_id,)
        and liveness >= MIN_STABLE_LIVENESS
        and not (settings.max_distance or settings.follow_id or settings.follow_policy in CUE_POLICIES)
    )


def select_target(
    candidates: Sequence[Candidate],
    previous: Selection,
    settings: Settings,
    time: float,
    target_lost_seconds: float | None = None,
    is_requested_id_known: bool = False,
) -> Selection:
    """Select for the frame at `time`.

    `target_lost_seconds` is the time since the previous target was last seen, or None if its track is not lost.
    `is_requested_id_known` says whether an active or lost track has the id `settings.follow_id`.
    """
    in_range = [candidate for candidate in candidates if _is_within_max_distance(candidate, settings)]
    is_within_wait = target_lost_seconds is not None and target_lost_seconds < settings.follow_wait
    target, challenger = _choose_target(in_range, previous, is_within_wait, settings, time)
    is_waiting = target is None and is_within_wait
    target_id = previous.target_id if is_waiting else target.id if target else None
    is_target_stable = target is not None and _is_stable(target, settings, is_requested_id_known)

    ranked = sorted(candidates, key=lambda candidate: _get_slot_rank(candidate, target, previous, settings))
    slot_count = settings.max_faces - is_waiting  # one slot stays free for a lost target
    published_ids = sorted((face.id for face in ranked[:slot_count]), key=lambda id_: (id_ != target_id, id_))
    # The possible successors of the target are tracked too, but not published.
    successors = [face.id for face in ranked[slot_count:] if not is_target_stable or _is_nearer(face, target, settings)]
    spare_count = CUE_SPARE_TRACK_COUNT if settings.follow_policy in CUE_POLICIES else 1
    return Selection(
        target_id=target_id,
        is_waiting=is_waiting,
        is_target_stable=is_target_stable,
        published_ids=tuple(published_ids),
        retained_ids=(*published_ids, *successors[:spare_count]),
        target_start_time=previous.target_start_time if target_id == previous.target_id else time,
        challenger=challenger,
    )


def _choose_target(
    candidates: list[Candidate], previous: Selection, is_within_wait: bool, settings: Settings, time: float
) -> tuple[Candidate | None, Challenger | None]:
    by_id = {candidate.id: candidate for candidate in candidates}
    if settings.follow_id in by_id:
        return by_id[settings.follow_id], None
    if previous.target_id not in by_id:
        eligible = [candidate for candidate in candidates if not (is_within_wait and candidate.is_bystander)]
        return _find_best(eligible, settings), None
    target = by_id.pop(previous.target_id)
    challenger = _find_challenger(list(by_id.values()), target, previous.challenger, settings, time)
    if challenger and time >= max(challenger.handover_time, previous.target_start_time + MIN_DWELL_SECONDS):
        return by_id[challenger.id], None
    return target, challenger


def _find_challenger(
    others: list[Candidate], target: Candidate, previous: Challenger | None, settings: Settings, time: float
) -> Challenger | None:
    policy = settings.follow_policy
    if get_cue_probability(target, policy) >= MIN_CUE_PROBABILITY:
        return None
    previous_id = previous.id if previous else None
    with_cue = [
        other
        for other in others
        if get_cue_probability(other, policy)
        >= (MIN_HELD_CUE_PROBABILITY if other.id == previous_id else MIN_CUE_PROBABILITY)
    ]
    rivals = with_cue or [other for other in others if _can_take_over(other, target, settings)]
    if any(rival.id == previous_id for rival in rivals):
        return previous
    best = _find_best(rivals, settings)
    if best is None:
        return None
    if policy not in CUE_POLICIES:
        return Challenger(best.id, time + HANDOVER_DELAY_SECONDS)
    return Challenger(best.id, time + (CUE_HANDOVER_DELAY_SECONDS if with_cue else CUE_PAUSE_SECONDS))


def _can_take_over(candidate: Candidate, target: Candidate, settings: Settings) -> bool:
    if _is_nearer(candidate, target, settings):
        return candidate.is_live or candidate.liveness > target.liveness
    return candidate.is_live and target.is_static


def _find_best(candidates: list[Candidate], settings: Settings) -> Candidate | None:
    def get_rank(candidate: Candidate) -> tuple[bool, bool, float]:
        lacks_cue = get_cue_probability(candidate, settings.follow_policy) < MIN_CUE_PROBABILITY
        return candidate.is_static, lacks_cue, compute_policy_cost(candidate.head, settings.follow_policy)

    return min(candidates, key=get_rank, default=None)


def _get_slot_rank(
    candidate: Candidate, target: Candidate | None, previous: Selection, settings: Settings
) -> tuple[float, ...]:
    """Faces with a lower rank are published first, and then retained first."""
    return (
        candidate is not target,
        candidate.id not in previous.published_ids,
        not _is_within_max_distance(candidate, settings),
        candidate.static_seconds // ROUND_ROBIN_SECONDS,
        not _is_nearer(candidate, target, settings),
        compute_policy_cost(candidate.head, settings.follow_policy),
    )


def _is_stable(target: Candidate, settings: Settings, is_requested_id_known: bool) -> bool:
    if is_requested_id_known:
        return target.id == settings.follow_id
    return target.liveness >= MIN_STABLE_LIVENESS and settings.follow_policy not in CUE_POLICIES


def _is_nearer(candidate: Candidate, target: Candidate | None, settings: Settings) -> bool:
    """Test whether `candidate` is near enough to take over from `target`."""
    if target is None or not settings.follow_takeover:
        return False
    return candidate.distance_m < MAX_TAKEOVER_DISTANCE_RATIO * target.distance_m


def _is_within_max_distance(candidate: Candidate, settings: Settings) -> bool:
    return not settings.max_distance or candidate.distance_m <= settings.max_distance
