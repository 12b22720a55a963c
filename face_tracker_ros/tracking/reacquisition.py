"""Proposes poses at which a lost track may reappear. Verification there finds faces that the detector misses."""

import math
from collections.abc import Iterator
from itertools import takewhile

from face_tracker_ros.geometry.distances import (
    HEAD_WIDTH_M,
    are_overlapping,
    compute_position_distance,
    predict_reappearance_positions,
)
from face_tracker_ros.geometry.head_state import HeadState
from face_tracker_ros.tracking.manager import TrackManager
from face_tracker_ros.tracking.track import Track, TrackState

# A lost target's poses are tested in every frame at first, then once per period, and then left to the detector.
REACQUISITION_WINDOW_SECONDS = 2.0
REACQUISITION_PERIOD_SECONDS = 0.1
REACQUISITION_TIMEOUT_SECONDS = 4.0
MIN_OCCLUSION_DRIFT_M = 0.02


def list_recently_lost_tracks(manager: TrackManager, since_time: float) -> list[Track]:
    """Return LOST and SUSPENDED tracks, the most recent first."""
    return list(takewhile(lambda track: track.last_seen_time > since_time, reversed(manager.lost_tracks)))


class ReacquisitionSchedule:
    def __init__(self, manager: TrackManager) -> None:
        self._manager = manager
        self._last_period_time = -math.inf
        self._round_robin_index = 0

    def iter_poses(self, target: Track | None, time: float) -> Iterator[tuple[Track, HeadState]]:
        is_due = time - self._last_period_time >= REACQUISITION_PERIOD_SECONDS
        if is_due:
            self._last_period_time = time
        tracks = list_recently_lost_tracks(self._manager, time - REACQUISITION_TIMEOUT_SECONDS)
        for track in sorted(tracks, key=lambda track: track is not target):
            window_seconds = REACQUISITION_WINDOW_SECONDS if track is target else REACQUISITION_PERIOD_SECONDS
            if track.state is TrackState.SUSPENDED or not (is_due or time - track.last_seen_time < window_seconds):
                continue
            poses = self._list_poses(track, track is target, time)
            self._round_robin_index += 1  # the caller may stop before the last pose
            first_index = self._round_robin_index % len(poses)
            for pose in poses[first_index:] + poses[:first_index]:
                if track.state is TrackState.LOST and not self._manager.overlaps_active_track(pose.position):
                    yield track, pose

    def _list_poses(self, track: Track, is_target: bool, time: float) -> list[HeadState]:
        poses = [track.head]
        occlusion_drift_m = compute_position_distance(track.last_unoccluded_pose.position, track.head.position)
        if MIN_OCCLUSION_DRIFT_M < occlusion_drift_m < HEAD_WIDTH_M:
            poses.append(track.last_unoccluded_pose)
        predicted_pose = track.predict_pose(time)
        if not are_overlapping(predicted_pose.position, track.head.position):
            poses.append(predicted_pose)
        if is_target:
            for occluder in self._manager.find_occluders(track, time):
                positions = predict_reappearance_positions(occluder.head, track.head.position)
                poses += [track.head._replace(position=position) for position in positions]
        return poses
