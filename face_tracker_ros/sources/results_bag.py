"""Reads the node's outputs back from a bag, as `--bag` wrote them or `ros2 bag record` recorded them."""

import logging
import math
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from face_tracker_ros.geometry.rotation import compute_yaw_pitch_roll_deg
from face_tracker_ros.messages.image import get_stamp_ns
from face_tracker_ros.sources.bag_files import Topic, list_bag_files
from face_tracker_ros.sources.bag_storage import Bag
from face_tracker_ros.sources.bag_topics import IMAGE_TYPES, read_records
from face_tracker_ros.structures.records import (
    ANGLE_COLUMNS,
    FACE_COLUMNS,
    POSITION_COLUMNS,
    QUATERNION_COLUMNS,
    FaceRecord,
    FrameRecord,
)
from face_tracker_ros.structures.results import Event

DIAGNOSTIC_TYPE = "diagnostic_msgs/msg/DiagnosticArray"
# By the name within the node's namespace. Format 1 has no events, and action units only for the followed face.
TOPIC_TYPES = {
    "faces": "geometry_msgs/msg/PoseArray",
    "faces_info": DIAGNOSTIC_TYPE,
    "action_units_stamped": "sensor_msgs/msg/JointState",
    "events": DIAGNOSTIC_TYPE,
}
MAX_PENDING_FRAME_COUNT = 100  # how far a recorder may delay one topic against another

log = logging.getLogger("face_tracker_ros")


def find_results_namespace(path: Path, bag: Bag, topic_name: str | None) -> str | None:
    """Return the node's namespace if `topic_name` is its faces_info, or if the bag has results but no camera images."""
    names = sorted(topic.name for topic in bag.message_counts if topic.name.rpartition("/")[2] == "faces_info")
    if topic_name is not None:
        names = [name for name in names if name.strip("/") == topic_name.strip("/")]
    elif any(topic.type_name in IMAGE_TYPES and "/debug_image" not in topic.name for topic in bag.message_counts):
        return None
    if len(names) > 1:
        raise ValueError(f"{path} has the results of several trackers: choose one of {', '.join(names)} with --topic")
    return names[0].removesuffix("faces_info") if names else None


@dataclass(eq=False)
class _PendingFrame:
    stamp_ns: int
    messages: dict[str, Any] = field(default_factory=dict)  # by key of TOPIC_TYPES, but for the events
    event_statuses: list[Any] = field(default_factory=list)

    def is_waiting_for(self, key: str) -> bool:
        has_no_faces = "faces" in self.messages and not self.messages["faces"].poses
        return key not in self.messages and not (key == "action_units_stamped" and has_no_faces)


class ResultsBag:
    """`exit_stack` closes the bag's storage when `read_frames` ends."""

    def __init__(self, path: Path, bag: Bag, namespace: str, exit_stack: ExitStack) -> None:
        topics = {key: Topic(namespace + key, type_name) for key, type_name in TOPIC_TYPES.items()}
        if not bag.message_counts[topics["faces"]]:
            raise ValueError(f"{path} has {namespace}faces_info, but not the poses on {namespace}faces: record both")
        self.path = path
        self.files = list_bag_files(path)
        self.frame_count = bag.message_counts[topics["faces_info"]]
        self.has_events = bag.message_counts[topics["events"]] > 0
        self._bag = bag
        self._topic_keys = {topic: key for key, topic in topics.items()}
        self._errors: Counter[str] = Counter()
        self._exit_stack = exit_stack.pop_all()

    def read_frames(self) -> Iterator[tuple[FrameRecord, list[Event]]]:
        """Yield each frame with its events. An incomplete frame is skipped; the previous one gets its events."""
        events: list[Event] = []
        record = None
        with self._exit_stack:
            for pending in self._group_messages():
                stamp = pending.stamp_ns / 1e9
                try:
                    new_events = [_parse_event(status, stamp) for status in pending.event_statuses]
                    faces = _parse_faces(pending.messages) if {"faces", "faces_info"} <= set(pending.messages) else None
                except (KeyError, ValueError):
                    self._errors["a frame's messages are not the tracker's"] += 1
                    continue
                if faces is None:
                    self._errors["a frame lacks its faces or its faces_info"] += 1
                else:
                    if record is not None:
                        yield record, events
                        events = []
                    record = FrameRecord(0 if record is None else record.index + 1, stamp, faces)
                events += new_events
        if record is None:
            raise ValueError(f"{self.path} has no complete frame of results")
        yield record, events
        for error, count in self._errors.most_common():
            log.warning("%s: %s (skipped %d)", self.path, error, count)

    def _group_messages(self) -> Iterator[_PendingFrame]:
        """Group by stamp. Frames that share a stamp take each topic's messages in order."""
        frames: deque[_PendingFrame] = deque()
        for topic, _, message in read_records(self._bag, list(self._topic_keys), self._errors):
            key = self._topic_keys[topic]
            stamp_ns = get_stamp_ns(message)
            candidates = [frame for frame in frames if frame.stamp_ns == stamp_ns and frame.is_waiting_for(key)]
            if not candidates:
                candidates = [_PendingFrame(stamp_ns)]
                frames += candidates
            if key == "events":
                candidates[-1].event_statuses += message.status
            else:
                candidates[0].messages[key] = message
            if key == "faces":  # one topic's order is the frames' order; the order across topics is not
                frames.remove(candidates[0])
                frames.append(candidates[0])
            if len(frames) > MAX_PENDING_FRAME_COUNT:
                yield frames.popleft()
        yield from frames


def _parse_faces(messages: dict[str, Any]) -> list[FaceRecord]:
    faces = []
    for pose, status in zip(messages["faces"].poses, messages["faces_info"].status, strict=True):
        texts = {pair.key: pair.value for pair in status.values}
        values = {column: float(texts[column]) for column in FACE_COLUMNS if column in texts} | _parse_pose(pose)
        is_followed = texts["followed"] == "true"
        if is_followed and (action_units := messages.get("action_units_stamped")):
            values |= zip(action_units.name, action_units.position.tolist(), strict=True)
        if not all(map(math.isfinite, values.values())):
            raise ValueError("a value is not finite")
        faces.append(FaceRecord(int(texts["id"]), is_followed, values))
    return faces


def _parse_pose(pose: Any) -> dict[str, float]:
    position = pose.position.x, pose.position.y, pose.position.z
    x, y, z, w = quaternion = pose.orientation.x, pose.orientation.y, pose.orientation.z, pose.orientation.w
    sine = math.hypot(x, y, z)
    rotation_vector = np.array([x, y, z]) * (2 * math.atan2(sine, w) / sine if sine else 0.0)
    angles_deg = compute_yaw_pitch_roll_deg(cv2.Rodrigues(rotation_vector)[0])
    columns = (*POSITION_COLUMNS, *QUATERNION_COLUMNS, *ANGLE_COLUMNS)
    return dict(zip(columns, (*position, *quaternion, *angles_deg), strict=True))


def _parse_event(status: Any, stamp: float) -> Event:
    texts = {pair.key: pair.value for pair in status.values}
    previous_id = int(texts["previous_id"]) if "previous_id" in texts else None
    return Event(status.name, int(texts["id"]), stamp, texts.get("reason", ""), previous_id)
