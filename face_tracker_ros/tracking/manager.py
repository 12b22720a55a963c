"""Owns all tracks, and makes every transition of their TrackState."""

import copy
from collections.abc import Container
from itertools import combinations

import numpy as np

from face_tracker_ros.estimation.face_model import FaceModel
from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.geometry.distances import are_adjacent, are_overlapping, compute_position_distance
from face_tracker_ros.structures.measurements import VerifiedDetection
from face_tracker_ros.structures.sensor_frame import SensorFrame
from face_tracker_ros.tracking.association import (
    MAX_CONTINUITY_SECONDS,
    RECENT_LOSS_SECONDS,
    MatchEvidence,
    find_best_match,
)
from face_tracker_ros.tracking.descriptor import Descriptor, compute_descriptor
from face_tracker_ros.tracking.identity import IdentityState
from face_tracker_ros.tracking.track import Track, TrackState

MAX_LOST_TRACK_COUNT = 100
MAX_DETECTION_DELAY_SECONDS = 0.5  # a face that is found this soon after a slot became free was already in view
MAX_CLEAR_OCCLUSION_RATIO = 0.05
MAX_EMERGENCE_SECONDS = 2.0  # since a loss; it bounds how long a new person with a mask waits for an id
MIN_KNOWN_SECONDS = 0.5  # a shorter track may be a blurred view of anyone, so nobody is held back for it
MAX_REPLACEMENT_DISTANCE_M = 0.05  # a face this near to a lost one took its place in a cut, and is no passer-by


class TrackManager:
    def __init__(self, config: FitConfig) -> None:
        self.active_tracks: list[Track] = []
        self.lost_tracks: list[Track] = []  # LOST and SUSPENDED, the oldest first
        self.id_changes: dict[int, int] = {}  # the current frame's merges: the new id for each previous id
        self._tracks_by_id: dict[int | None, Track] = {}
        self._config = config
        self._last_id = 0

    def get_track(self, track_id: int | None) -> Track | None:
        return self._tracks_by_id.get(track_id)

    def overlaps_active_track(self, position: np.ndarray) -> bool:
        return any(are_overlapping(position, track.head.position) for track in self.active_tracks)

    def find_occluders(self, lost: Track, time: float) -> list[Track]:
        """Return the active tracks that may be hiding a lost one."""
        positions = lost.head.position, lost.predict_pose(time).position
        return [
            track
            for track in self.active_tracks
            if any(are_adjacent(track.head.position, position) for position in positions)
        ]

    def is_bystander(self, track: Track, lost: Track, scene_cut_time: float) -> bool:
        """Test whether an active track shows a second person, as opposed to a lone person who may be `lost`."""
        if lost in track.cooccurring_tracks:
            return True
        if lost.last_seen_time - lost.created_time < MIN_KNOWN_SECONDS:
            return False
        was_undetected = (
            0 < track.arrival_time - lost.last_seen_time < MAX_DETECTION_DELAY_SECONDS
            and scene_cut_time < lost.last_seen_time
            and compute_position_distance(track.arrival_position, lost.head.position) > MAX_REPLACEMENT_DISTANCE_M
        )
        is_lone_face = len(self.active_tracks) == 1 and not was_undetected
        return not is_lone_face and lost.gallery.compute_match_log_odds(track.identity.descriptor) < 0

    def is_identity_pending(self, track: Track) -> bool:
        """Test whether a new track may yet turn out to be a known person."""
        return track.identity.state is IdentityState.PENDING and bool(self.lost_tracks)

    def update_tracks(self, frame: SensorFrame, memory_seconds: float) -> None:
        """Advance each active track by one frame, and remove those that were lost for over `memory_seconds`."""
        while self.lost_tracks and frame.time - self.lost_tracks[0].last_seen_time > memory_seconds:
            self._remove_track(self.lost_tracks[0])
        self.id_changes.clear()
        for track in self.active_tracks.copy():
            if not track.update_estimate(frame):
                self._deactivate_track(track, TrackState.LOST)
            elif track.identity.last_descriptor_time == frame.time:
                self._merge_track(track)
        if len(self.active_tracks) > 1:
            self._suppress_duplicate_tracks(frame)

    def start_or_resume_track(self, detection: VerifiedDetection, frame: SensorFrame) -> None:
        """Do neither for a half-hidden face that may be a lost one: a clearer view follows within a few frames."""
        descriptor = compute_descriptor(frame, detection.measurement)
        track = self._reidentify_track(descriptor, detection.head.position, frame.time)
        if track is None:
            if self._is_emerging(detection, frame.time):
                return
            self._last_id += 1
            track = Track(self._last_id, self._create_model(descriptor, frame.time), detection, descriptor, frame)
            self._tracks_by_id[track.id] = track
        else:
            self.lost_tracks.remove(track)
            track.state = TrackState.ACTIVE
            track.resume_estimation(detection, descriptor, frame)
        for other in self.active_tracks:
            track.cooccurring_tracks.add(other)
            other.cooccurring_tracks.add(track)
        self.active_tracks.append(track)

    def retain_tracks(self, track_ids: Container[int]) -> None:
        """Suspend all other active tracks. They resume when their faces are detected again."""
        for track in self.active_tracks.copy():
            if track.id not in track_ids:
                self._deactivate_track(track, TrackState.SUSPENDED)

    def remove_all_tracks(self) -> None:
        """Ids keep counting, so that a subscriber never takes a new face for an earlier one."""
        self.retain_tracks(())
        while self.lost_tracks:
            self._remove_track(self.lost_tracks[0])

    def _deactivate_track(self, track: Track, state: TrackState) -> None:
        track.state = state
        self.active_tracks.remove(track)
        self.lost_tracks.append(track)
        if len(self.lost_tracks) > MAX_LOST_TRACK_COUNT:
            self._remove_track(self.lost_tracks[0])

    def _remove_track(self, track: Track) -> None:
        track.state = TrackState.REMOVED
        del self._tracks_by_id[track.id]
        self.lost_tracks.remove(track)

    def _suppress_duplicate_tracks(self, frame: SensorFrame) -> None:
        """Of two tracks on one face, end the one whose gallery matches that face less."""

        def compute_identity_score(track: Track) -> float:
            measurement = track.estimator.measurement
            return track.gallery.compute_match_log_odds(compute_descriptor(frame, measurement))

        for first, second in combinations(self.active_tracks, 2):
            are_active = first.state is second.state is TrackState.ACTIVE
            if are_active and are_overlapping(first.head.position, second.head.position):
                self._deactivate_track(min(first, second, key=compute_identity_score), TrackState.LOST)

    def _reidentify_track(self, descriptor: Descriptor, position: np.ndarray, time: float) -> Track | None:
        matches = [self._compute_match_evidence(track, descriptor, position, time) for track in self.lost_tracks]
        index = find_best_match(matches, is_single_frame=True)
        return None if index is None else self.lost_tracks[index]

    def _is_emerging(self, detection: VerifiedDetection, time: float) -> bool:
        """Test whether a face is occluded, at the position where another head has just hidden a track."""
        return detection.measurement.prediction.occlusion_ratio > MAX_CLEAR_OCCLUSION_RATIO and any(
            time - lost.last_seen_time < MAX_EMERGENCE_SECONDS
            and are_adjacent(detection.head.position, lost.head.position)
            and self.find_occluders(lost, time)
            for lost in self.lost_tracks
        )

    def _compute_match_evidence(
        self, lost: Track, descriptor: Descriptor, position: np.ndarray, time: float
    ) -> MatchEvidence:
        if time - lost.last_seen_time > MAX_CONTINUITY_SECONDS:  # nearly all tracks in memory, so this saves time
            return MatchEvidence(lost.gallery.compute_match_log_odds(descriptor))
        continuity = lost.compute_continuity(position, time)
        continuity = continuity._replace(has_occluder=bool(self.find_occluders(lost, time)))
        return lost.gallery.compute_match_evidence(descriptor, continuity)

    def _create_model(self, descriptor: Descriptor, time: float) -> FaceModel:
        """A face that resembles one just lost starts from its shape, as it will probably be merged into it."""
        if self.lost_tracks:
            lost = self.lost_tracks[-1]
            if time - lost.last_seen_time < RECENT_LOSS_SECONDS and lost.gallery.compute_match_log_odds(descriptor) > 0:
                return copy.deepcopy(lost.model)
        return FaceModel(self._config)

    def _merge_track(self, track: Track) -> None:
        """Give `track` the id of an earlier, lost track whose gallery matches its average descriptor."""
        template = track.gallery.get_template(track.estimator.view_direction)
        if template is None:
            return
        # Two tracks that were in view together are two people, however alike.
        earlier_tracks = [lost for lost in self.lost_tracks if lost.last_seen_time < track.created_time]
        matches = [MatchEvidence(lost.gallery.compute_match_log_odds(template.descriptor)) for lost in earlier_tracks]
        index = find_best_match(matches, is_single_frame=template.sample_count == 1)
        if index is not None:
            known = earlier_tracks[index]
            self._remove_track(known)
            self._tracks_by_id[known.id] = self._tracks_by_id.pop(track.id)
            self.id_changes[track.id] = known.id
            track.merge_identity(known)
