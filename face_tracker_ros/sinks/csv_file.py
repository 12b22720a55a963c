"""The file behind every CSV sink."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

Self = TypeVar("Self", bound="CsvFile")


class CsvFile:
    """A context manager. It appends rows unbuffered and complete, so the file is valid however the process ends."""

    def __init__(self, path: str | Path, columns: Sequence[str]) -> None:
        self._path = path
        # Truncating /dev/stdout would empty a file that the shell opened with >>.
        mode = "ab" if str(path).startswith(("/dev/stdout", "/dev/fd/")) else "wb"
        self._file = open(path, mode, buffering=0)  # noqa: SIM115 (closed by __exit__)
        self._size_bytes = os.fstat(self._file.fileno()).st_size
        self.append_rows([",".join(columns)])

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def append_rows(self, rows: Sequence[str]) -> None:
        data = "".join(f"{row}\n" for row in rows).encode(errors="backslashreplace")  # a file name may not be UTF-8
        remaining = data
        try:
            while remaining:
                remaining = remaining[self._file.write(remaining) :]
        except OSError as error:
            with suppress(OSError):  # a pipe cannot be truncated
                self._file.truncate(self._size_bytes)
            self._file.close()
            raise OSError(error.errno, error.strerror, str(self._path)) from None
        self._size_bytes += len(data)
