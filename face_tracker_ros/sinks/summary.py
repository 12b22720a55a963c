"""Statistics for each person, as a CSV and as a short table for the terminal."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from face_tracker_ros.sinks.csv_file import CsvFile
from face_tracker_ros.structures.frame_timer import FrameTimer
from face_tracker_ros.structures.records import POSITION_COLUMNS, FaceRecord, FrameRecord
from face_tracker_ros.structures.results import Event

MIN_ACTIVE_VALUE = 0.5
DURATION_SIGNALS = {"eye_contact_s": "eye_contact", "speaking_s": "speaking", "smiling_s": "au12"}
COUNTED_EVENTS = {"blinks": "blink", "smiles": "smile_start", "nods": "nod", "shakes": "shake"}
COLUMNS = ("id", "first_seen_s", "last_seen_s", "in_view_s", *DURATION_SIGNALS, *COUNTED_EVENTS, "median_distance_m")
# The heading and the number format of each column on the terminal.
TERMINAL_COLUMNS = {
    "id": ("id", "{}"),
    "in_view_s": ("in view", "{:.1f} s"),
    "eye_contact_s": ("eye contact", "{:.1f} s"),
    "speaking_s": ("speaking", "{:.1f} s"),
    "smiling_s": ("smiling", "{:.1f} s"),
    **{column: (column, "{}") for column in ("blinks", "nods", "shakes")},
    "median_distance_m": ("distance", "{:.2f} m"),
}
MAX_TERMINAL_ROW_COUNT = 10

SummaryRow = dict[str, float]  # by column; a value that the source does not store is absent


@dataclass
class PersonStatistics:
    first_seen_time: float = math.inf
    last_seen_time: float = -math.inf
    durations: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))  # by column
    event_counts: Counter[str] = field(default_factory=Counter)
    distance_mm_histogram: Counter[int] = field(default_factory=Counter)  # gives the median in bounded memory

    def add_face(self, face: FaceRecord, time: float, frame_seconds: float) -> None:
        self.first_seen_time = min(self.first_seen_time, time)
        self.last_seen_time = time
        self.distance_mm_histogram[round(1000 * math.hypot(*[face.values[axis] for axis in POSITION_COLUMNS]))] += 1
        self.durations["in_view_s"] += frame_seconds
        for column, signal in DURATION_SIGNALS.items():
            if signal in face.values:
                self.durations[column] += frame_seconds * (face.values[signal] >= MIN_ACTIVE_VALUE)

    def merge(self, other: "PersonStatistics") -> None:
        self.first_seen_time = min(self.first_seen_time, other.first_seen_time)
        self.last_seen_time = max(self.last_seen_time, other.last_seen_time)
        self.event_counts += other.event_counts
        self.distance_mm_histogram += other.distance_mm_histogram
        for column, seconds in other.durations.items():
            self.durations[column] += seconds

    def compute_median_distance_m(self) -> float:
        distances_mm = sorted(self.distance_mm_histogram)
        cumulative_counts = accumulate(self.distance_mm_histogram[distance] for distance in distances_mm)
        half_count = self.distance_mm_histogram.total() / 2
        return distances_mm[sum(count < half_count for count in cumulative_counts)] / 1000


class Summary:
    """Accumulates a run. Without `has_events`, the event counts are unknown rather than 0."""

    def __init__(self, has_events: bool = True) -> None:
        self.frame_count = 0
        self.tracked_frame_count = 0
        self.processing_ms = 0.0
        self._has_events = has_events
        self._timer = FrameTimer()
        self._people: defaultdict[int, PersonStatistics] = defaultdict(PersonStatistics)

    def write_record(self, record: FrameRecord) -> None:
        self._timer.advance_time(record.stamp)
        if self.frame_count == 1:  # the first frame's duration was a nominal one until now
            for person in self._people.values():
                scale = self._timer.frame_seconds / person.durations.get("in_view_s", 1.0)
                person.durations.update({column: scale * seconds for column, seconds in person.durations.items()})
        self.frame_count += 1
        self.tracked_frame_count += bool(record.faces)
        self.processing_ms += record.processing_ms or 0.0
        for face in record.faces:
            self._people[face.id].add_face(face, self._timer.time, self._timer.frame_seconds)

    def write_events(self, frame_index: int, events: Sequence[Event]) -> None:
        for event in events:
            self._people[event.face_id].event_counts[event.name] += 1
            if event.previous_id is not None and event.previous_id in self._people:
                self._people[event.face_id].merge(self._people.pop(event.previous_id))

    def build_rows(self) -> list[SummaryRow]:
        """Return a row for each person, by ascending id."""
        rows = []
        for face_id, person in sorted(self._people.items()):
            if not person.distance_mm_histogram:  # a recording can begin with the `left` of a face that it never shows
                continue
            row = {"id": face_id, "first_seen_s": person.first_seen_time, "last_seen_s": person.last_seen_time}
            row |= person.durations
            if self._has_events:
                row |= {column: person.event_counts[name] for column, name in COUNTED_EVENTS.items()}
            row["median_distance_m"] = person.compute_median_distance_m()
            rows.append(row)
        return rows

    def format_table(self) -> list[str]:
        """Return the lines of a table of the people who were in view longest."""
        rows = self.build_rows()
        shown_rows = sorted(rows, key=lambda row: -row["in_view_s"])[:MAX_TERMINAL_ROW_COUNT]
        shown_rows.sort(key=lambda row: row["id"])
        columns = []
        for column, (heading, number_format) in TERMINAL_COLUMNS.items():
            cells = [heading] + [number_format.format(row[column]) if column in row else "-" for row in shown_rows]
            columns.append([cell.rjust(max(map(len, cells))) for cell in cells])
        lines = ["  ".join(cells) for cells in zip(*columns, strict=True)] if rows else []
        if len(rows) > len(shown_rows):
            lines.append(f"and {len(rows) - len(shown_rows)} more; --summary lists everyone")
        return lines


class SummaryWriter(CsvFile):
    """Writes the rows of `summary` on exit."""

    def __init__(self, path: str | Path, summary: Summary) -> None:
        super().__init__(path, COLUMNS)
        self._summary = summary

    def __exit__(self, *_: object) -> None:
        rows = self._summary.build_rows()
        self.append_rows(
            [",".join(str(round(row[name], 3)) if name in row else "" for name in COLUMNS) for row in rows]
        )
        super().__exit__()
