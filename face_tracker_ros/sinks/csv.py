"""The results CSV: one row for each face in each frame, and a row of empty cells for a frame with no face."""

import re
from pathlib import Path

from face_tracker_ros.sinks.csv_file import CsvFile
from face_tracker_ros.structures.records import POSE_COLUMNS, SIGNAL_COLUMNS, FrameRecord

# Programs may address columns by position, so a new column goes at the end.
COLUMNS = ("frame", "stamp", "id", "tracked", "followed", *POSE_COLUMNS, "ms", *SIGNAL_COLUMNS, "file")


class CsvWriter(CsvFile):
    def __init__(self, path: str | Path) -> None:
        super().__init__(path, COLUMNS)

    def write_record(self, record: FrameRecord) -> None:
        time_cell = "" if record.processing_ms is None else f"{record.processing_ms:.3f}"
        file_cell = _format_file_cell(record.file_name) if record.file_name else ""
        faces = [(f"{face.id},1,{int(face.followed)}", face.values) for face in record.faces] or [(",0,", {})]
        rows = [
            f"{record.index},{record.stamp},{id_cells},{_format_numbers(values, POSE_COLUMNS)},"
            f"{time_cell},{_format_numbers(values, SIGNAL_COLUMNS)},{file_cell}"
            for id_cells, values in faces
        ]
        self.append_rows(rows)


def _format_numbers(values: dict[str, float], columns: tuple[str, ...]) -> str:
    """At full precision, so that the parsed values equal the Python API's."""
    return ",".join([repr(values[column]) if column in values else "" for column in columns])


def _format_file_cell(name: str) -> str:
    """A spreadsheet evaluates `=A1.png` as a formula, but not `./=A1.png`, which names the same file."""
    if not name[0].isalnum():
        name = f"./{name}"
    return '"{}"'.format(name.replace('"', '""')) if re.search(r'[,;"\t\r\n]', name) else name
