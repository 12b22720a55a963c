"""The tracker: a frame goes in, and a result comes out. This module alone calls the steps between them."""

import math
from collections.abc import Callable
from operator import mul
from time import perf_counter

import numpy as np

from face_tracker_ros.aam.model import preload_aam_models
from face_tracker_ros.analysis.analyzer import FaceAnalyzer
from face_tracker_ros.analysis.depth import validate_depth
from face_tracker_ros.analysis.events import EventDetector, Observation
from face_tracker_ros.assets import DATA_DIRECTORY
from face_tracker_ros.estimation.verification import verify_detection
from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.geometry.camera import Camera
from face_tracker_ros.geometry.image_sampling import MAX_IMAGE_BYTES
from face_tracker_ros.jit import log_compilation
from face_tracker_ros.networks.landmarks import TRACKING_CROP_SIZE, predict_landmarks
from face_tracker_ros.selection.policies import Candidate, compute_policy_cost
from face_tracker_ros.selection.target import Selection, is_selection_current, select_target
from face_tracker_ros.settings import Settings
from face_tracker_ros.structures.results import Event, Face, FrameResult, TrackerState
from face_tracker_ros.structures.sensor_frame import NOMINAL_FRAME_SECONDS, MonotonicClock, SensorFrame
from face_tracker_ros.tracking.detection_scheduler import DetectionScheduler, SearchRequest
from face_tracker_ros.tracking.manager import TrackManager
from face_tracker_ros.tracking.track import Track, TrackState

WARM_UP_FRAME_COUNT = 20


class FaceTracker:
    """`camera` and `settings` may be replaced between frames."""

    def __init__(self, camera: Camera, settings: Settings | None = None, fit_config: FitConfig | None = None) -> None:
        self.camera = camera
        self.settings = settings or Settings()
        self._fit_config = fit_config or FitConfig()
        self._clock = MonotonicClock()
        self._manager = TrackManager(self._fit_config)
        self._scheduler = DetectionScheduler(self._manager)
        self._analyzers: dict[Track, FaceAnalyzer] = {}
        self._selection = Selection()
        self._state = TrackerState.SEARCHING
        self._event_detector = EventDetector()
        self._events: list[Event] = []
        self._unread_reset_events: list[Event] = []

    @property
    def events(self) -> list[Event]:
        """The last frame's events. Those of `reset` are returned once: right after it, or else with the next frame."""
        self._events += self._take_reset_events()
        return self._events.copy()

    @property
    def state(self) -> str:
        """One of "searching", "tracking", and "waiting" for a followed face that is hidden."""
        return self._state.value

    def track(self, image: np.ndarray, stamp: float, depth: np.ndarray | None = None) -> list[Face]:
        """Return the faces in a uint8 BGR, RGB or gray image, the followed one first. `stamp` is in seconds.

        `depth` is registered to `image`, at any resolution: uint16 millimeters or float32 meters, 0 or NaN in holes.
        """
        return self.process(image, stamp, depth).faces

    def process(self, image: np.ndarray, stamp: float, depth: np.ndarray | None = None) -> FrameResult:
        """Like `track`, but return the whole result of the frame."""
        start_time = perf_counter()
        image = _validate_image(image, self.camera)
        if depth is not None:
            depth = validate_depth(depth, self.camera.width, self.camera.height)
        frame = SensorFrame(image, self.camera, self._clock.advance_time(stamp), depth)
        self._manager.update_tracks(frame, max(self.settings.identity_memory, self.settings.follow_wait))
        if self._manager.id_changes:
            self._selection = self._selection.replace_ids(self._manager.id_changes)
            self._inherit_head_scales()
        self._detect_faces(frame)
        self._analyze_tracks(frame)
        self._selection = self._select_target(frame.time)
        result = self._build_result(frame, stamp, start_time)
        self._manager.retain_tracks(self._selection.retained_ids)
        return result

    def end_visits(self, reason: str) -> list[Event]:
        """Return the end of every open start, and each visit's `left` with `reason`. Tracks and ids are kept."""
        return self._take_reset_events() + self._event_detector.end_visits(reason)

    def reset(self) -> None:
        """Forget every face, and end its visit."""
        self._events = []
        self._unread_reset_events = self.end_visits("reset")
        self._manager.remove_all_tracks()
        self._analyzers.clear()
        self._scheduler = DetectionScheduler(self._manager)
        self._selection = Selection()
        self._state = TrackerState.SEARCHING

    def _inherit_head_scales(self) -> None:
        for earlier, analyzer in self._analyzers.items():
            track = self._manager.get_track(earlier.id)
            if track is not None and track is not earlier:
                self._analyzers[track].inherit_head_scale(analyzer)

    def _detect_faces(self, frame: SensorFrame) -> None:
        target = self._manager.get_track(self._selection.target_id)
        if self._scheduler.skip_idle_frame(frame.time, target, self.settings):
            return
        request = SearchRequest(self.settings, target, self._selection.is_target_stable, compute_policy_cost)
        for hypothesis in self._scheduler.propose_hypotheses(frame, request):
            detection = verify_detection(
                frame, hypothesis.pose, self._fit_config, hypothesis.known_model, hypothesis.use_prefilter
            )
            if detection is None or self._manager.overlaps_active_track(detection.head.position):
                self._scheduler.record_rejection(hypothesis, frame.time)
            else:
                self._manager.start_or_resume_track(detection, frame)

    def _analyze_tracks(self, frame: SensorFrame) -> None:
        for track in self._manager.active_tracks:
            if track not in self._analyzers:
                self._analyzers[track] = FaceAnalyzer()
            self._analyzers[track].update_signals(frame, track)
        if len(self._analyzers) > len(self._manager.active_tracks) + len(self._manager.lost_tracks):
            self._analyzers = {
                track: analyzer for track, analyzer in self._analyzers.items() if track.state is not TrackState.REMOVED
            }

    def _select_target(self, time: float) -> Selection:
        if len(self._manager.active_tracks) == 1:
            (track,) = self._manager.active_tracks
            if is_selection_current(
                self._selection, track.id, self._analyzers[track].liveness.probability, self.settings
            ):
                return self._selection
        target = self._manager.get_track(self._selection.target_id)
        lost_target = target if target is not None and target.state is not TrackState.ACTIVE else None
        return select_target(
            [self._build_candidate(track, lost_target) for track in self._manager.active_tracks],
            self._selection,
            self.settings,
            time,
            target_lost_seconds=None if lost_target is None else time - lost_target.last_seen_time,
            is_requested_id_known=self._manager.get_track(self.settings.follow_id) is not None,
        )

    def _build_candidate(self, track: Track, lost_target: Track | None) -> Candidate:
        analyzer = self._analyzers[track]
        return Candidate(
            id=track.id,
            head=track.head,
            distance_m=math.hypot(*analyzer.compute_position(track, self.settings.head_scale).tolist()),
            liveness=analyzer.liveness.probability,
            static_seconds=analyzer.liveness.static_seconds,
            speaking=analyzer.speaking,
            eye_contact=analyzer.eye_contact,
            is_bystander=lost_target is not None
            and self._manager.is_bystander(track, lost_target, self._scheduler.last_scene_cut_time),
        )

    def _build_result(self, frame: SensorFrame, stamp: float, start_time: float) -> FrameResult:
        selection = self._selection
        faces: list[Face] = []
        observations = []
        get_debug_textures: Callable[[], dict[str, np.ndarray]] = dict
        for track_id in selection.published_ids:
            track = self._manager.get_track(track_id)
            if track is None or not track.estimator.is_reliable:
                continue
            if not faces:
                get_debug_textures = track.estimator.get_debug_textures
            analyzer = self._analyzers[track]
            face = analyzer.build_face(track, self.camera, track_id == selection.target_id, self.settings.head_scale)
            faces.append(face)
            observations.append(Observation(face, analyzer.gesture, self._manager.is_identity_pending(track)))
        unpublished_ids = [track.id for track in self._manager.active_tracks if track.id not in selection.published_ids]
        self._events = self._take_reset_events() + self._event_detector.detect_events(
            frame, stamp, observations, self._manager.id_changes, unpublished_ids
        )
        self._state = _determine_state(selection, faces)
        processing_ms = 1000 * (perf_counter() - start_time)
        return FrameResult(faces, self._state, self.camera, get_debug_textures, processing_ms, tuple(self._events))

    def _take_reset_events(self) -> list[Event]:
        events = self._unread_reset_events
        self._unread_reset_events = []
        return events


def _determine_state(selection: Selection, faces: list[Face]) -> TrackerState:
    if selection.target_id is not None and not (faces and faces[0].followed):
        return TrackerState.WAITING
    return TrackerState.TRACKING if faces else TrackerState.SEARCHING


def _validate_image(image: np.ndarray, camera: Camera) -> np.ndarray:
    """Return the image with a channel axis, or raise ValueError."""
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8:
        raise ValueError(f"the image must be a uint8 array, not {getattr(image, 'dtype', type(image).__name__)}")
    if not (image.ndim == 2 or (image.ndim == 3 and image.shape[2] in (1, 3, 4))):
        raise ValueError(f"the image must be gray, BGR or BGRA, but its shape is {image.shape}")
    if image.shape[:2] != (camera.height, camera.width):
        raise ValueError(
            f"the image is {image.shape[1]}x{image.shape[0]}, but the camera is {camera.width}x{camera.height}"
        )
    if image.nbytes > MAX_IMAGE_BYTES:
        raise ValueError(f"the image has {image.nbytes} bytes, but the limit is {MAX_IMAGE_BYTES}")
    if not image.flags.c_contiguous and sum(map(mul, map(abs, image.strides), image.shape)) > MAX_IMAGE_BYTES:
        image = image.copy()  # a slice of a far larger array
    return image if image.ndim == 3 else image[..., None]


@log_compilation()
def warm_up() -> None:
    """Compile or load every kernel and model, so that the first face does not wait for them."""
    preload_aam_models()
    image = np.load(DATA_DIRECTORY / "mean_face.npy")
    tracker = FaceTracker(Camera.from_fov(len(image), len(image), 50))
    depth = np.zeros(image.shape[:2], np.uint16)
    for index in range(WARM_UP_FRAME_COUNT):
        for face in tracker.track(image, index * NOMINAL_FRAME_SECONDS, depth):
            tracker.camera.project(face.vertices)
    predict_landmarks(np.zeros((TRACKING_CROP_SIZE, TRACKING_CROP_SIZE), np.float32))  # a static face does not run it
