"""Writers of tracking results. Each is a context manager, which leaves a valid file behind even after an error."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from face_tracker_ros.structures.frame import Frame
from face_tracker_ros.structures.records import FrameRecord
from face_tracker_ros.structures.results import Event, FrameResult


@runtime_checkable
class FrameSink(Protocol):
    """Needs the image or the mesh, so a results bag cannot be its source."""

    def write(self, frame: Frame, result: FrameResult) -> None: ...


@runtime_checkable
class RecordSink(Protocol):
    def write_record(self, record: FrameRecord) -> None: ...


@runtime_checkable
class EventSink(Protocol):
    def write_events(self, frame_index: int, events: Sequence[Event]) -> None:
        """Called after the frame that has the events. The source's end adds a call for its last frame."""
