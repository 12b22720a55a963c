"""The timeline plot. It averages frames into a bounded number of time bins, so its memory is bounded too."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

import numpy as np

from face_tracker_ros.sinks.path_checks import check_free_space
from face_tracker_ros.structures.frame_timer import FrameTimer
from face_tracker_ros.structures.records import POSITION_COLUMNS, FaceRecord, FrameRecord
from face_tracker_ros.structures.results import Event
from face_tracker_ros.visualization.timeline import CHANNELS, EVENT_MARKERS, PersonTimeline, draw_timelines

SUFFIXES = (".png", ".svg", ".pdf")
MAX_BIN_COUNT = 2048  # even, and above the plot's width in pixels
MAX_PLOTTED_PERSON_COUNT = 8
RESOLUTION_DPI = 110


def check_plot_path(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise ValueError(f"cannot write {path}: a plot's name must end in one of {', '.join(SUFFIXES)}")


@dataclass
class PersonBins:
    """One person's values and events, by bin index."""

    frame_count: int = 0
    totals: dict[int, np.ndarray] = field(default_factory=dict)  # each channel's sum, then its count of values
    events: set[tuple[str, int]] = field(default_factory=set)

    def add_totals(self, bin_index: int, totals: np.ndarray) -> None:
        self.totals[bin_index] = self.totals.get(bin_index, 0) + totals

    def merge(self, other: "PersonBins", bin_ratio: int = 1) -> None:
        """Add `other`, of whose bins `bin_ratio` make one of these."""
        self.frame_count += other.frame_count
        self.events |= {(name, bin_index // bin_ratio) for name, bin_index in other.events}
        for bin_index, totals in other.totals.items():
            self.add_totals(bin_index // bin_ratio, totals)


class PlotWriter:
    """Draws the plot on exit."""

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path)
        check_plot_path(self._path)
        self._timer = FrameTimer()
        self._frame_count = 0
        self._frames_per_bin = 1
        self._bin_start_times: list[float] = []
        self._bin_end_times: list[float] = []  # of each bin's last frame
        self._people: defaultdict[int, PersonBins] = defaultdict(PersonBins)

    def __enter__(self) -> "PlotWriter":
        return self

    def __exit__(self, *_: object) -> None:
        if not self._frame_count:
            return
        person_count = sum(person.frame_count > 0 for person in self._people.values())
        bin_times = (np.array(self._bin_start_times) + self._bin_end_times) / 2
        figure = draw_timelines(bin_times, self.build_timelines(), person_count, self._frame_count)
        content = BytesIO()  # an older plot is replaced only once this one is drawn, and known to fit
        figure.savefig(content, format=self._path.suffix[1:], dpi=RESOLUTION_DPI)
        check_free_space(self._path, content.tell())
        try:
            self._path.write_bytes(content.getvalue())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from None

    def write_record(self, record: FrameRecord) -> None:
        self._timer.advance_time(record.stamp)
        if self._frame_count == MAX_BIN_COUNT * self._frames_per_bin:
            self._halve_bin_count()
        if self._frame_count % self._frames_per_bin == 0:
            self._bin_start_times.append(self._timer.time)
            self._bin_end_times.append(self._timer.time)
        self._bin_end_times[-1] = self._timer.time
        self._frame_count += 1
        for face in record.faces:
            self._people[face.id].frame_count += 1
            self._people[face.id].add_totals(len(self._bin_start_times) - 1, _compute_totals(face))

    def write_events(self, frame_index: int, events: Sequence[Event]) -> None:
        for event in events:
            if event.previous_id is not None and event.previous_id in self._people:
                self._people[event.face_id].merge(self._people.pop(event.previous_id))
            if event.name in EVENT_MARKERS and event.reason != "merged":
                self._people[event.face_id].events.add((event.name, len(self._bin_start_times) - 1))

    def build_timelines(self) -> list[PersonTimeline]:
        """Return the timelines of the people who were in view longest, by ascending id."""
        face_ids = [face_id for face_id, person in self._people.items() if person.frame_count]
        face_ids.sort(key=lambda face_id: -self._people[face_id].frame_count)
        timelines = []
        for face_id in sorted(face_ids[:MAX_PLOTTED_PERSON_COUNT]):
            person = self._people[face_id]
            means = np.full((len(self._bin_start_times), len(CHANNELS)), math.nan)
            for bin_index, (sums, counts) in person.totals.items():
                np.divide(sums, counts, out=means[bin_index], where=counts > 0)
            timelines.append(PersonTimeline(face_id, dict(zip(CHANNELS, means.T, strict=True)), sorted(person.events)))
        return timelines

    def _halve_bin_count(self) -> None:
        self._frames_per_bin *= 2
        self._bin_start_times = self._bin_start_times[::2]
        self._bin_end_times = self._bin_end_times[1::2]
        for face_id, person in self._people.items():
            self._people[face_id] = PersonBins()
            self._people[face_id].merge(person, bin_ratio=2)


def _compute_totals(face: FaceRecord) -> np.ndarray:
    distance_m = math.hypot(*[face.values[axis] for axis in POSITION_COLUMNS])
    values = face.values | {"distance": distance_m, "followed": float(face.followed)}
    return np.array([[values.get(name, 0.0) for name in CHANNELS], [name in values for name in CHANNELS]], float)
