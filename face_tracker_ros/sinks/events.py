"""The events CSV: one row for each event."""

from collections.abc import Sequence
from pathlib import Path

from face_tracker_ros.sinks.csv_file import CsvFile
from face_tracker_ros.structures.results import Event

COLUMNS = ("frame", "stamp", "id", "event", "reason", "previous_id")


class EventWriter(CsvFile):
    def __init__(self, path: str | Path) -> None:
        super().__init__(path, COLUMNS)

    def write_events(self, frame_index: int, events: Sequence[Event]) -> None:
        rows = [
            f"{frame_index},{event.stamp},{event.face_id},{event.name},{event.reason},{event.previous_id or ''}"
            for event in events
        ]
        self.append_rows(rows)
