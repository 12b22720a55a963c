"""Validation of output paths, before anything is written."""

import os
import shutil
from pathlib import Path

MIN_FREE_BYTES = 4_000_000  # writing stops with this much free, so that a video, a bag and a plot can be finalized


def check_output_paths(outputs: dict[str, Path], inputs: list[Path]) -> None:
    """Raises unless each output, keyed by its option, is writable and overwrites no input and no other output."""
    roles = {_get_file_identity(path): "an input" for path in inputs}
    for option, path in outputs.items():
        identity = _get_file_identity(path)
        if identity in roles:
            raise ValueError(f"{option} {path} is also {roles[identity]}: choose another name")
        roles[identity] = f"the output of {option}"
        check_writable(path)


def check_writable(path: Path) -> None:
    directory = Path(os.path.realpath(path)).parent
    if path.is_dir():
        raise OSError(f"cannot write {path}: a directory of that name exists")
    if not path.exists() and not directory.is_dir():
        raise OSError(f"cannot write {path}: there is no directory {directory}")
    has_permission = os.access(path, os.W_OK) if path.exists() else os.access(directory, os.W_OK | os.X_OK)
    if not has_permission:
        raise OSError(f"cannot write {path}: permission denied, or the file system is read-only")
    if path.is_file() or not path.exists():  # not a pipe or a device
        check_free_space(path, 2 * MIN_FREE_BYTES)


def check_free_space(path: Path, required_bytes: int) -> None:
    if shutil.disk_usage(path if path.exists() else path.parent).free < required_bytes:
        raise OSError(f"cannot write {path}: the disk is full, with under {required_bytes / 1e6:.1f} MB free")


def _get_file_identity(path: Path) -> tuple[int, int] | str:
    """A key that is equal for every name of a file, including its hard and symbolic links."""
    if not path.exists():
        return os.path.realpath(path)
    status = path.stat()
    return status.st_dev, status.st_ino
