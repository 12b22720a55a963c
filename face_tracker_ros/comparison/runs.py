"""Compares two runs frame by frame, in one pass."""

from collections.abc import Collection, Iterator
from dataclasses import fields
from typing import NamedTuple

from face_tracker_ros.comparison.checks import Check, OutlierRun
from face_tracker_ros.comparison.csv_reader import CsvReader
from face_tracker_ros.comparison.differences import match_faces, measure_differences
from face_tracker_ros.comparison.tolerances import CHECK_NAMES, Tolerances
from face_tracker_ros.structures.frame_timer import FrameTimer
from face_tracker_ros.structures.records import FrameRecord

NAME_WIDTH = 14
VERDICT_WIDTH = 9


class Report(NamedTuple):
    is_agreement: bool
    lines: list[str]


def compare_runs(
    expected: CsvReader, actual: CsvReader, tolerances: Tolerances, ignored_checks: Collection[str] = ()
) -> Report:
    comparison = RunComparison(tolerances, expected.columns & actual.columns)
    for expected_record, actual_record in _align_frames(expected.read_records(), actual.read_records()):
        comparison.add_frame(expected_record, actual_record)
    return comparison.build_report(ignored_checks)


class RunComparison:
    def __init__(self, tolerances: Tolerances, common_columns: Collection[str]) -> None:
        self._tolerances = tolerances
        self._common_columns = common_columns
        self._frame_check = Check("frames")
        self._checks = {name: _create_check(name, tolerances) for name in CHECK_NAMES}
        self._timer = FrameTimer()
        self._stamp_offset: float | None = None
        self._id_pairs: dict[tuple[int, int], OutlierRun] = {}  # the frames in which two ids are the same face

    def add_frame(self, expected: FrameRecord | None, actual: FrameRecord | None) -> None:
        """One of the records is None if its file lacks the frame."""
        record = expected or actual
        assert record is not None
        self._timer.advance_time(record.stamp)
        is_missing = expected is None or actual is None
        subject = "only in EXPECTED" if expected else "only in ACTUAL"
        self._frame_check.add_sample(is_missing, subject, record.index, self._timer.frame_seconds)
        if expected and actual:
            self._compare_frames(expected, actual)
        for check in (self._frame_check, *self._checks.values()):
            check.close_runs(record.index)

    def build_report(self, ignored_checks: Collection[str]) -> Report:
        """Call it once, after the last frame."""
        id_mapping = self._match_ids()
        lines = []
        failed_names = []
        for check in (self._frame_check, *self._checks.values()):
            check.close_runs(None)
            name = check.name.ljust(NAME_WIDTH)
            if check.name in ignored_checks:
                lines.append(f"{name}ignored")
            elif not check.sample_count:
                lines.append(f"{name}{'skipped':{VERDICT_WIDTH}}the files have no such values in common")
            elif check.has_passed(Tolerances(max_outliers=0) if check is self._frame_check else self._tolerances):
                lines.append(f"{name}{'ok':{VERDICT_WIDTH}}{check.describe_outliers()}")
            else:
                failed_names.append(check.name)
                lines.append(f"{name}{'FAILED':{VERDICT_WIDTH}}{check.describe_outliers()}")
                lines += [" " * (NAME_WIDTH + VERDICT_WIDTH) + line for line in check.describe_details()]
        if renamed := [f"{expected} is {actual}" for expected, actual in id_mapping.items() if expected != actual]:
            lines.append(f"Ids are those of EXPECTED. In ACTUAL, {', '.join(renamed)}.")
        lines.append(f"The runs differ in: {', '.join(failed_names)}." if failed_names else "The runs agree.")
        return Report(not failed_names, lines)

    def _compare_frames(self, expected: FrameRecord, actual: FrameRecord) -> None:
        def add_sample(check_name: str, size: float, subject: str, column: str = "") -> None:
            self._checks[check_name].add_sample(size, subject, expected.index, self._timer.frame_seconds, column)

        if self._stamp_offset is None:
            self._stamp_offset = actual.stamp - expected.stamp
        add_sample("stamp", abs(actual.stamp - expected.stamp - self._stamp_offset), "the stamp")

        matches = match_faces(expected.faces, actual.faces)
        for index, face in enumerate(expected.faces):
            add_sample("presence", index not in matches, f"id {face.id} is missing from ACTUAL")
        for index, face in enumerate(actual.faces):
            if index not in matches.values():
                add_sample("presence", 1, f"ACTUAL has an extra face, its id {face.id}")
        if not expected.faces and not actual.faces:
            add_sample("presence", 0, "no face")

        for expected_index, actual_index in matches.items():
            expected_face = expected.faces[expected_index]
            actual_face = actual.faces[actual_index]
            id_pair = expected_face.id, actual_face.id
            if id_pair not in self._id_pairs:
                subject = f"id {expected_face.id} has id {actual_face.id} in ACTUAL"
                self._id_pairs[id_pair] = OutlierRun(subject, expected.index, expected.index)
            self._id_pairs[id_pair].add_frame(expected.index, self._timer.frame_seconds)
            for difference in measure_differences(expected_face, actual_face, self._common_columns):
                add_sample(difference.check_name, difference.size, f"id {expected_face.id}", difference.column)

    def _match_ids(self) -> dict[int, int]:
        """Pair the ids one to one, by descending frame count. Every other pairing is a split, a merge or a swap."""
        check = self._checks["identity"]
        id_mapping: dict[int, int] = {}
        mapped_actual_ids = set()
        for (expected_id, actual_id), run in sorted(self._id_pairs.items(), key=lambda item: -item[1].frame_count):
            check.sample_count += run.frame_count
            if expected_id in id_mapping or actual_id in mapped_actual_ids:
                check.add_run(run)
            else:
                id_mapping[expected_id] = actual_id
                mapped_actual_ids.add(actual_id)
        return id_mapping


def _create_check(name: str, tolerances: Tolerances) -> Check:
    for definition in fields(tolerances):
        if definition.name == name.replace("-", "_"):
            return Check(name, getattr(tolerances, definition.name), definition.metadata["unit"])
    return Check(name)


def _align_frames(
    expected_records: Iterator[FrameRecord], actual_records: Iterator[FrameRecord]
) -> Iterator[tuple[FrameRecord | None, FrameRecord | None]]:
    """Yield the two records of each frame index that either run has."""
    expected = next(expected_records, None)
    actual = next(actual_records, None)
    while expected or actual:
        index = min(record.index for record in (expected, actual) if record)
        has_expected = expected is not None and expected.index == index
        has_actual = actual is not None and actual.index == index
        yield expected if has_expected else None, actual if has_actual else None
        if has_expected:
            expected = next(expected_records, None)
        if has_actual:
            actual = next(actual_records, None)
