"""Reads a results CSV of any release, also after a spreadsheet has saved it."""

import csv
import json
import math
from collections.abc import Iterator
from io import TextIOWrapper
from itertools import groupby, islice
from pathlib import Path

from face_tracker_ros.structures.records import (
    FACE_COLUMNS,
    POSITION_COLUMNS,
    QUATERNION_COLUMNS,
    FaceRecord,
    FrameRecord,
)

REQUIRED_FACE_COLUMNS = (*POSITION_COLUMNS, *QUATERNION_COLUMNS)
REQUIRED_COLUMNS = ("frame", "stamp", "id", "tracked", "followed", *REQUIRED_FACE_COLUMNS)
DELIMITERS = ",;\t"
MAX_TITLE_LINE_COUNT = 20  # above the header
MAX_LINE_LENGTH = 100_000
MAX_FACE_COUNT = 256  # in one frame; the tracker has at most 16


class CsvReader:
    """A context manager. Every error is a ValueError that names the file and, where there is one, the line."""

    def __init__(self, path: str | Path) -> None:
        self._path = path
        file = open(path, "rb")  # noqa: SIM115 (closed by __exit__)
        self._file = TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors="replace", newline="")
        self._line_number = 0
        self._lines = self._read_lines()
        try:
            self._delimiter, self._header = self._read_header()
        except ValueError:
            self._file.close()
            raise
        self.columns = frozenset(self._header)

    def __enter__(self) -> "CsvReader":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def read_records(self) -> Iterator[FrameRecord]:
        """Yield the frames, by ascending index."""
        previous_index = None
        try:
            for index, group in groupby(self._read_rows(), key=lambda row: row.index):
                if previous_index is not None and index < previous_index:
                    raise ValueError(f"frame {index} follows frame {previous_index}: sort the rows by frame")
                previous_index = index
                rows = list(islice(group, MAX_FACE_COUNT + 1))
                if len(rows) > MAX_FACE_COUNT:
                    raise ValueError(f"frame {index} has more than {MAX_FACE_COUNT} rows")
                yield FrameRecord(index, rows[0].stamp, [face for row in rows for face in row.faces])
        except (ValueError, csv.Error) as error:
            raise ValueError(f"{self._path}, line {self._line_number}: {error}") from None
        if previous_index is None:
            raise ValueError(f"{self._path} has no rows below its header")

    def _read_lines(self) -> Iterator[str]:
        while line := self._file.readline(MAX_LINE_LENGTH):
            self._line_number += 1
            yield line

    def _read_header(self) -> tuple[str, list[str]]:
        """Return the delimiter and the column names."""
        for line in islice(self._lines, MAX_TITLE_LINE_COUNT + 1):
            for delimiter in DELIMITERS:
                header = [name.strip().strip('"').strip().lower() for name in line.split(delimiter)]
                if "frame" in header and len(header) > 1:
                    if missing := [name for name in REQUIRED_COLUMNS if name not in header]:
                        raise ValueError(f"{self._path} is not the output of --csv: it lacks {', '.join(missing)}")
                    return delimiter, header
        raise ValueError(f"{self._path} is not the output of --csv: it has no header with a `frame` column")

    def _read_rows(self) -> Iterator[FrameRecord]:
        """Yield each row as a record of at most one face."""
        face_columns = [name for name in FACE_COLUMNS if name in self.columns]
        for cells in csv.reader(self._lines, delimiter=self._delimiter, skipinitialspace=True):
            if not "".join(cells).strip():
                continue
            if "".join(cells[len(self._header) :]).strip():
                raise ValueError(f"the row has {len(cells)} cells, but the header has {len(self._header)}")
            row = dict(zip(self._header, map(str.strip, cells), strict=False))  # trailing empty cells may be omitted
            faces = []
            if _parse_integer(row, "tracked"):
                values = {
                    name: _parse_number(row, name)
                    for name in face_columns
                    if row.get(name) or name in REQUIRED_FACE_COLUMNS
                }
                faces.append(FaceRecord(_parse_integer(row, "id"), bool(_parse_integer(row, "followed")), values))
            yield FrameRecord(_parse_integer(row, "frame"), _parse_number(row, "stamp"), faces)


def _parse_number(row: dict[str, str], column: str) -> float:
    """A comma is a decimal separator."""
    text = row.get(column, "")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{column} must be a number, not {text[:40]!r}")
    return value


def _parse_integer(row: dict[str, str], column: str) -> int:
    value = _parse_number(row, column)
    if not value.is_integer():
        raise ValueError(f"{column} must be an integer, not {row[column]!r}")
    return int(value)
