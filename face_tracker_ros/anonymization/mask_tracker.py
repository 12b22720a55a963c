"""Keeps a head masked through the frames in which it is not detected. It runs forward or backward in time."""

from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np

from face_tracker_ros.anonymization.head_detector import Circle, Head

# How long a mask outlasts its last detection.
MOVING_MASK_TIMEOUT_SECONDS = 30.0
STATIONARY_MASK_TIMEOUT_SECONDS = 5.0
UNCERTAIN_MASK_TIMEOUT_SECONDS = 0.25
MAX_RADIUS_GROWTH = 0.25  # of an undetected head's mask, for the drift of the optical flow
RADIUS_GROWTH_SECONDS = 1.0
MAX_MATCH_OFFSET = 0.6  # as a fraction of the radius
MAX_MATCH_RADIUS_RATIO = 1.7

THUMBNAIL_SIDE_PX = 480  # the longer one
FLOW_WINDOW_SIZE_PX = (15, 15)
FLOW_GRID = np.mgrid[-0.4:0.4:4j, -0.4:0.4:4j].reshape(2, -1).T  # sample points, in radii from a mask's center
CUT_IMAGE_SIZE_PX = (16, 12)
MIN_SAME_SCENE_CORRELATION = 0.3
MIN_CUT_CONTRAST = 5  # standard deviation in gray levels


class HeadObservation(NamedTuple):
    """What the masks need of one frame."""

    time: float
    heads: list[Head]
    thumbnail: np.ndarray  # gray
    thumbnail_scale: float  # thumbnail pixels per image pixel


def create_observation(bgr: np.ndarray, time: float, heads: list[Head]) -> HeadObservation:
    height, width = bgr.shape[:2]
    scale = min(1.0, THUMBNAIL_SIDE_PX / max(width, height))
    size = max(2, round(scale * width)), max(2, round(scale * height))
    thumbnail = cv2.resize(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), size, interpolation=cv2.INTER_AREA)
    return HeadObservation(time, heads, thumbnail, scale)


@dataclass
class MaskTrack:
    """An undetected head may have moved with the image, or stayed behind an occluder that drags the flow along."""

    moving: Circle  # follows the optical flow
    stationary: Circle  # the last detection
    detection_time: float
    is_certain: bool


class MaskTracker:
    def __init__(self) -> None:
        self._tracks: list[MaskTrack] = []
        self._previous: HeadObservation | None = None

    def update_masks(self, observation: HeadObservation) -> list[Circle]:
        """Return the masks of the next frame in this tracker's direction of time."""
        if self._previous is not None and self._tracks:
            if _is_scene_cut(self._previous.thumbnail, observation.thumbnail):
                self._tracks = []
            else:
                self._apply_optical_flow(self._previous, observation)
        self._previous = observation
        self._tracks = [track for track in self._tracks if not _has_expired(track, observation)]
        self._associate_heads(observation)

        masks = []
        for track in self._tracks:
            age_seconds = abs(observation.time - track.detection_time)
            growth = 1 + MAX_RADIUS_GROWTH * min(1.0, age_seconds / RADIUS_GROWTH_SECONDS)
            masks.append(track.moving._replace(radius=growth * track.moving.radius))
            if 0 < age_seconds <= STATIONARY_MASK_TIMEOUT_SECONDS:
                masks.append(track.stationary)
        return masks

    def _apply_optical_flow(self, previous: HeadObservation, current: HeadObservation) -> None:
        scale = current.thumbnail_scale
        circles = np.array([track.moving for track in self._tracks])
        points = (scale * (circles[:, None, :2] + circles[:, None, 2:] * FLOW_GRID)).astype(np.float32)
        starts = points.reshape(-1, 1, 2)
        ends, status, _ = cv2.calcOpticalFlowPyrLK(
            previous.thumbnail, current.thumbnail, starts, starts.copy(), winSize=FLOW_WINDOW_SIZE_PX
        )
        flows = (ends - starts).reshape(points.shape) / scale
        for track, flow, is_valid in zip(self._tracks, flows, status.reshape(len(flows), -1) > 0, strict=True):
            if is_valid.any():
                shift_u, shift_v = np.median(flow[is_valid], axis=0).tolist()
                track.moving = Circle(track.moving.u + shift_u, track.moving.v + shift_v, track.moving.radius)

    def _associate_heads(self, observation: HeadObservation) -> None:
        """Recently detected tracks match first, so that a passerby does not take the mask of an undetected head."""
        heads = observation.heads
        if not heads:
            return
        circles = np.array([head.circle for head in heads])
        is_certain = np.array([head.is_certain for head in heads])
        is_unmatched = np.ones(len(heads), bool)
        for track in sorted(self._tracks, key=lambda track: abs(observation.time - track.detection_time)):
            # An uncertain head gets a track of its own, so that it cannot move or shrink a certain head's mask.
            is_candidate = is_unmatched & (is_certain >= track.is_certain)
            offsets = np.where(is_candidate, _measure_match_offsets(track, circles), np.inf)
            index = int(offsets.argmin())
            if offsets[index] < MAX_MATCH_OFFSET:
                is_unmatched[index] = False
                track.moving = heads[index].circle
                track.stationary = heads[index].circle
                track.detection_time = observation.time
                track.is_certain = heads[index].is_certain
        for head in compress(heads, is_unmatched):
            self._tracks.append(MaskTrack(head.circle, head.circle, observation.time, head.is_certain))


def _measure_match_offsets(track: MaskTrack, circles: np.ndarray) -> np.ndarray:
    """Return each circle's distance from the nearer mask of `track`, in radii; infinite for one of another size."""
    centers = np.array([track.moving[:2], track.stationary[:2]])
    distances = np.linalg.norm(circles[:, None, :2] - centers, axis=2).min(1)
    has_same_size = abs(np.log(circles[:, 2] / track.moving.radius)) <= np.log(MAX_MATCH_RADIUS_RATIO)
    return np.where(has_same_size, distances / track.moving.radius, np.inf)


def _has_expired(track: MaskTrack, observation: HeadObservation) -> bool:
    timeout_seconds = MOVING_MASK_TIMEOUT_SECONDS if track.is_certain else UNCERTAIN_MASK_TIMEOUT_SECONDS
    return abs(observation.time - track.detection_time) > timeout_seconds


def _is_scene_cut(previous: np.ndarray, current: np.ndarray) -> bool:
    """A uniform image, such as a dropout or a covered lens, is no cut."""
    if previous.shape != current.shape:
        return True
    first, second = (
        cv2.resize(image, CUT_IMAGE_SIZE_PX, interpolation=cv2.INTER_AREA) for image in (previous, current)
    )
    if min(first.std(), second.std()) < MIN_CUT_CONTRAST:
        return False
    return bool(np.corrcoef(first.ravel(), second.ravel())[0, 1] < MIN_SAME_SCENE_CORRELATION)
