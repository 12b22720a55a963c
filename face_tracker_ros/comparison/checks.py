"""Accumulates one check's samples in bounded memory, and describes its outliers."""

import math
from collections import Counter
from dataclasses import dataclass

from face_tracker_ros.comparison.tolerances import Tolerances

MAX_LISTED_RUN_COUNT = 3


@dataclass
class OutlierRun:
    """Outliers of one subject."""

    subject: str
    first_frame: int
    last_frame: int
    frame_count: int = 0
    seconds: float = 0.0

    def add_frame(self, frame_index: int, frame_seconds: float) -> None:
        self.last_frame = frame_index
        self.frame_count += 1
        self.seconds += frame_seconds

    def describe(self) -> str:
        if self.first_frame == self.last_frame:
            return f"frame {self.first_frame}: {self.subject}"
        return f"frames {self.first_frame} to {self.last_frame} ({self.seconds:.1f} s): {self.subject}"


class Check:
    """`tolerance` is None for a check whose samples are 0 for agreement or 1 for disagreement."""

    def __init__(self, name: str, tolerance: float | None = None, unit: str = "") -> None:
        self.name = name
        self.sample_count = 0
        self._tolerance = tolerance
        self._unit = f" {unit}" if unit else ""
        self._outlier_count = 0
        self._one_sided_count = 0
        self._max_difference = 0.0
        self._max_difference_location = ""
        self._outlier_columns: Counter[str] = Counter()
        self._open_runs: dict[str, OutlierRun] = {}  # by subject
        self._longest_runs: list[OutlierRun] = []

    def add_sample(self, size: float, subject: str, frame_index: int, frame_seconds: float, column: str = "") -> None:
        self.sample_count += 1
        if size == math.inf:
            self._one_sided_count += 1
        elif size > self._max_difference:
            self._max_difference = size
            self._max_difference_location = f"frame {frame_index}, {subject}" + (f", {column}" if column else "")
        if size > (self._tolerance or 0):
            run = self._open_runs.setdefault(subject, OutlierRun(subject, frame_index, frame_index))
            run.add_frame(frame_index, frame_seconds)
            if column:
                self._outlier_columns[column] += 1

    def close_runs(self, frame_index: int | None) -> None:
        """Close every run that has no outlier in this frame."""
        for run in [run for run in self._open_runs.values() if run.last_frame != frame_index]:
            self.add_run(self._open_runs.pop(run.subject))

    def add_run(self, run: OutlierRun) -> None:
        self._outlier_count += run.frame_count
        runs = sorted([*self._longest_runs, run], key=lambda run: -run.seconds)
        self._longest_runs = runs[:MAX_LISTED_RUN_COUNT]

    def has_passed(self, tolerances: Tolerances) -> bool:
        is_rare = 100 * self._outlier_count <= tolerances.max_outliers * self.sample_count
        return is_rare and all(run.seconds <= tolerances.max_duration for run in self._longest_runs)

    def describe_outliers(self) -> str:
        percent = 100 * self._outlier_count / self.sample_count
        text = f"{self._outlier_count} of {self.sample_count} ({percent:.1f}%) differ"
        if self._tolerance is not None:
            text += f" by over {self._tolerance:g}{self._unit}"
            if self._max_difference:
                text += f"; maximum {self._max_difference:.3g}{self._unit} at {self._max_difference_location}"
        return text

    def describe_details(self) -> list[str]:
        lines = [run.describe() for run in self._longest_runs]
        if self._outlier_columns:
            counts = ", ".join(f"{name} ({count})" for name, count in self._outlier_columns.most_common())
            lines.append(f"the column that differs most: {counts}")
        if self._one_sided_count:
            lines.append(f"{self._one_sided_count} have a value in only one file")
        return lines
