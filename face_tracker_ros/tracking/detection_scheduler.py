"""Decides where and how often to search for faces that have no track, with a bounded cost per frame."""

import math
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from face_tracker_ros.estimation.face_model import FaceModel
from face_tracker_ros.geometry.camera import Camera
from face_tracker_ros.geometry.distances import are_overlapping
from face_tracker_ros.geometry.head_state import CROP_WIDTH_M, HeadState
from face_tracker_ros.settings import Settings
from face_tracker_ros.structures.measurements import Detection
from face_tracker_ros.structures.sensor_frame import NOMINAL_FRAME_SECONDS, SensorFrame
from face_tracker_ros.tracking.change_detection import SceneCutDetector
from face_tracker_ros.tracking.detection_queue import DetectionQueue
from face_tracker_ros.tracking.manager import TrackManager
from face_tracker_ros.tracking.reacquisition import ReacquisitionSchedule, list_recently_lost_tracks
from face_tracker_ros.tracking.tile_schedule import HIGH_SCORE_THRESHOLD, TileSchedule
from face_tracker_ros.tracking.track import Track, TrackState

MAX_HYPOTHESES_PER_FRAME = 3
MAX_COMPLETE_SEARCH_HYPOTHESES = 64
EXTRA_COMPLETE_SEARCH_FACES = 2  # beyond max_faces, so that the follow policy has a choice
MAX_FRAME_GAP_SECONDS = 0.9  # after a longer one, the search is complete
REDETECTION_WINDOW_SECONDS = 3.0  # after the last face is lost, its scale is searched in every frame
SUSPENSION_SECONDS = 0.3  # before a suspended face is verified again

# While all slots are full:
MAX_IDLE_SECONDS = 0.55  # between two runs of the scheduler, which keep the scene cut's reference image current
MAX_DEFERRAL_SECONDS = 0.1
STABLE_TARGET_PERIOD_FACTOR = 20.0  # these three multiply the pyramid levels' periods
UNSTABLE_TARGET_PERIOD_FACTOR = 3.0
NEARER_FACE_PERIOD_FACTOR = 4.0  # for the levels that can hold a face that is much nearer than a stable target
NEARER_FACE_SIZE_RATIO = 1.6  # to the target's size; less than the takeover's 2, as the detector's sizes are coarse
MAX_PRIORITY_FACE_FRACTION = 0.9  # of the image's shorter side
LOW_PRIORITY_PERIOD_SECONDS = 2.0  # between two verifications of detections that cannot replace a stable target
OCCLUDER_DETECTION_PERIOD_SECONDS = 0.2  # while the target's appearance changes, as when a person passes in front


class SearchRequest(NamedTuple):
    """The feedback from target selection."""

    settings: Settings
    target: Track | None
    is_target_stable: bool
    compute_priority_cost: Callable[[HeadState, str], float]  # of a head, under settings.follow_policy

    def compute_cost(self, head: HeadState) -> float:
        return self.compute_priority_cost(head, self.settings.follow_policy)


class Hypothesis(NamedTuple):
    """A pose at which to verify a face. It comes from either the detector or a lost track."""

    pose: HeadState
    detection: Detection | None = None
    known_model: FaceModel | None = None
    use_prefilter: bool = True  # it misses some hard faces, and a photograph's complete search has no retry


class ImageSearch(NamedTuple):
    """The state that depends on the camera and on the settings."""

    config: tuple[Camera, float, int]  # with min_face_size and image_rotation
    schedule: TileSchedule
    cut_detector: SceneCutDetector


def compute_face_size_px(camera: Camera, head: HeadState) -> float:
    """Return the width of the head's crop in image pixels, as at the image's center."""
    return camera.fx * CROP_WIDTH_M / math.hypot(*head.position.tolist())


class DetectionScheduler:
    """It reads the manager's tracks, and never changes them."""

    def __init__(self, manager: TrackManager) -> None:
        self.last_scene_cut_time = -math.inf
        self._manager = manager
        self._search: ImageSearch | None = None
        self._queue = DetectionQueue()
        self._reacquisition = ReacquisitionSchedule(manager)
        self._last_frame_time = -math.inf
        self._next_run_time = -math.inf
        self._last_occluder_detection_time = -math.inf
        self._last_low_priority_time = -math.inf

    def skip_idle_frame(self, time: float, target: Track | None, settings: Settings) -> bool:
        """Return True if no search is due, as in most frames. Otherwise the caller calls propose_hypotheses."""
        if target is None or not self._are_slots_full(target, settings):
            return False
        # A search waits briefly for a frame without the landmark network, to keep the slowest frames short.
        delay_seconds = MAX_DEFERRAL_SECONDS if target.estimator.last_measurement_time == time else 0.0
        is_idle = time < self._next_run_time + delay_seconds and not (
            target.identity.has_appearance_change or self._queue
        )
        if is_idle:
            self._last_frame_time = time
        return is_idle

    def propose_hypotheses(self, frame: SensorFrame, request: SearchRequest) -> Iterator[Hypothesis]:
        """Yield lazily, so that a track that starts from one hypothesis suppresses the others on its face."""
        frame_seconds = max(frame.time - self._last_frame_time, NOMINAL_FRAME_SECONDS)
        self._last_frame_time = frame.time
        if request.target is not None and self._are_slots_full(request.target, request.settings):
            return self._propose_for_full_slots(frame, frame_seconds, request, request.target)
        return self._propose_for_free_slot(frame, frame_seconds, request)

    def _are_slots_full(self, target: Track, settings: Settings) -> bool:
        return target.state is TrackState.ACTIVE and len(self._manager.active_tracks) >= settings.max_faces

    def record_rejection(self, hypothesis: Hypothesis, time: float) -> None:
        if hypothesis.detection is not None:
            self._queue.record_rejection(hypothesis.detection, time)

    def _propose_for_free_slot(
        self, frame: SensorFrame, frame_seconds: float, request: SearchRequest
    ) -> Iterator[Hypothesis]:
        _, schedule, cut_detector = self._get_search(frame.camera, request.settings)
        if cut_detector.detect_cut(frame.image, frame.time) or frame_seconds > MAX_FRAME_GAP_SECONDS:
            self.last_scene_cut_time = frame.time
            yield from self._search_completely(schedule, frame, request)
        else:
            detections = []
            if not self._queue.has_due_detection(frame.time):  # otherwise its verification takes this frame's budget
                detections += schedule.run_due_tiles(
                    frame.image, frame.time, frame_seconds, [1.0] * len(schedule.levels)
                )
            lost_tracks = list_recently_lost_tracks(self._manager, frame.time - REDETECTION_WINDOW_SECONDS)
            if lost_tracks and not self._manager.active_tracks:
                size_px = compute_face_size_px(frame.camera, lost_tracks[0].head)
                detections += schedule.detect_at_scale(frame.image, size_px)
            if detections:
                self._queue.add_detections(detections, request.compute_cost, frame.time)
        if self._queue or self._manager.lost_tracks:
            reacquisitions = (
                Hypothesis(pose, known_model=track.model)
                for track, pose in self._reacquisition.iter_poses(request.target, frame.time)
            )
            yield from islice(chain(self._iter_detections(frame), reacquisitions), MAX_HYPOTHESES_PER_FRAME)

    def _search_completely(
        self, schedule: TileSchedule, frame: SensorFrame, request: SearchRequest
    ) -> Iterator[Hypothesis]:
        """Search upright first. The sideways levels, which cost twice as much, follow only if a slot is still free."""
        for levels in (schedule.upright_levels, schedule.sideways_levels):
            yield from self._iter_all_hypotheses(
                schedule.run_all_tiles(frame.image, frame.time, levels), frame, request
            )
            if len(self._manager.active_tracks) >= request.settings.max_faces:
                break
        for level in schedule.sideways_levels:
            level.record_visit(frame.time, level.tiles[-1].region.pixel_count)

    def _iter_all_hypotheses(
        self, detections: list[Detection], frame: SensorFrame, request: SearchRequest
    ) -> Iterator[Hypothesis]:
        self._queue = DetectionQueue()
        self._queue.add_detections(detections, request.compute_cost, frame.time)
        hypotheses = self._iter_detections(frame, is_rate_limited=False)
        for hypothesis in islice(hypotheses, MAX_COMPLETE_SEARCH_HYPOTHESES):
            yield hypothesis
            extra_face_count = len(self._manager.active_tracks) - request.settings.max_faces
            if extra_face_count >= EXTRA_COMPLETE_SEARCH_FACES:
                break
            if extra_face_count >= 0:
                self._queue.drop_detections(max_score=HIGH_SCORE_THRESHOLD)
        self._queue.drop_detections()

    def _propose_for_full_slots(
        self, frame: SensorFrame, frame_seconds: float, request: SearchRequest, target: Track
    ) -> Iterator[Hypothesis]:
        """Search for a face that could replace the target."""
        _, schedule, cut_detector = self._get_search(frame.camera, request.settings)
        cut_detector.update_reference(frame.image, frame.time)
        target_size_px = compute_face_size_px(frame.camera, target.head)
        priority_size_px = NEARER_FACE_SIZE_RATIO * target_size_px if request.is_target_stable else 0.0
        priority_factor = NEARER_FACE_PERIOD_FACTOR if request.is_target_stable else UNSTABLE_TARGET_PERIOD_FACTOR
        # A face that fills the image also hides the target, which starts a search by itself.
        max_size_px = MAX_PRIORITY_FACE_FRACTION * min(frame.camera.width, frame.camera.height)
        period_factors = [
            priority_factor
            if level.max_face_size_px > priority_size_px and level.min_face_size_px < max_size_px
            else STABLE_TARGET_PERIOD_FACTOR
            for level in schedule.levels
        ]
        detections = schedule.run_due_tiles(frame.image, frame.time, frame_seconds, period_factors)
        self._next_run_time = min(frame.time + MAX_IDLE_SECONDS, *schedule.list_due_times(period_factors))
        is_due = frame.time - self._last_occluder_detection_time > OCCLUDER_DETECTION_PERIOD_SECONDS
        if is_due and target.identity.has_appearance_change:
            self._last_occluder_detection_time = frame.time
            detections += schedule.detect_at_scale(frame.image, target_size_px)
            priority_size_px = 0.0
        if detections:
            self._queue.add_detections(detections, request.compute_cost, frame.time)
        if self._queue:
            self._queue.drop_detections(max_score=HIGH_SCORE_THRESHOLD)
            yield from islice(self._iter_detections(frame, priority_size_px), MAX_HYPOTHESES_PER_FRAME)

    def _get_search(self, camera: Camera, settings: Settings) -> ImageSearch:
        config = camera, settings.min_face_size, settings.image_rotation
        if self._search is None or config != self._search.config:
            schedule = TileSchedule(camera, settings.image_rotation, settings.min_face_size)
            self._search = ImageSearch(config, schedule, SceneCutDetector(schedule.detector))
        return self._search

    def _iter_detections(
        self, frame: SensorFrame, priority_size_px: float = 0.0, is_rate_limited: bool = True
    ) -> Iterator[Hypothesis]:
        """Yield the queued detections that have no track. Those smaller than `priority_size_px` have low priority."""
        for detection in self._queue.pop_detections(frame.time, is_rate_limited):
            if self._has_track(detection.head.position, frame.time):
                continue
            if compute_face_size_px(frame.camera, detection.head) < priority_size_px:
                if frame.time - self._last_low_priority_time < LOW_PRIORITY_PERIOD_SECONDS:
                    continue
                self._last_low_priority_time = frame.time
            yield Hypothesis(detection.head, detection=detection, use_prefilter=is_rate_limited)

    def _has_track(self, position: np.ndarray, time: float) -> bool:
        return self._manager.overlaps_active_track(position) or any(
            track.state is TrackState.SUSPENDED and are_overlapping(position, track.head.position)
            for track in list_recently_lost_tracks(self._manager, time - SUSPENSION_SECONDS)
        )
