"""The serialized messages of a rosbag: split or not, compressed or not, complete or truncated."""

import logging
import os
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from face_tracker_ros.sources.bag_files import SerializedMessage, Topic, find_storage_files
from face_tracker_ros.sources.mcap_storage import MAX_RECORD_BYTES, McapStorage
from face_tracker_ros.sources.sqlite_storage import SqliteStorage, count_partial_page_bytes

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # no CDR message starts with it

log = logging.getLogger("face_tracker_ros")


class Bag:
    def __init__(self, storages: list[McapStorage | SqliteStorage]) -> None:
        self.message_counts = sum((storage.message_counts for storage in storages), Counter[Topic]())
        self._storages = storages
        self._corrupt_paths: set[Path] = set()

    def read_messages(self, topics: Collection[Topic]) -> Iterator[SerializedMessage]:
        """In the order of recording. The rest of a corrupt file is skipped, with one warning."""
        for storage in self._storages:
            if not any(storage.message_counts[topic] for topic in topics):
                continue
            try:
                yield from map(_decompress_message, storage.read_messages(topics))
            except Exception as error:  # the storage libraries raise many types for a corrupt file
                if storage.path not in self._corrupt_paths:
                    self._corrupt_paths.add(storage.path)
                    cause = " ".join(str(error).split()) or type(error).__name__
                    log.warning("%s is corrupt (%s): skipping the rest of it", storage.path.name, cause)


def open_bag_storage(path: Path, exit_stack: ExitStack) -> Bag:
    """`exit_stack` removes any temporary copies."""
    files = [_prepare_file(file, exit_stack) for file in find_storage_files(path)]
    storages = [SqliteStorage(file) if file.suffix == ".db3" else McapStorage(file) for file in files]
    truncated_storages = [storage for storage in storages if not storage.is_complete]
    bag = Bag(storages)
    if truncated_storages and not bag.message_counts:
        raise ValueError(f"{path} is not a rosbag, or is truncated before its first message")
    for storage in truncated_storages:
        log.warning("%s is truncated: reading its first %d messages", storage.path.name, storage.message_counts.total())
    return bag


def _decompress_message(message: SerializedMessage) -> SerializedMessage:
    """Reverses `--compression-mode message`. Corrupt data is returned unchanged, and fails to deserialize."""
    if isinstance(message.data, bytes) and message.data.startswith(ZSTD_MAGIC):
        with suppress(zstd.ZstdError):
            return message._replace(data=zstd.ZstdDecompressor().decompress(message.data, MAX_RECORD_BYTES))
    return message


def _prepare_file(path: Path, exit_stack: ExitStack) -> Path:
    """Returns `path`, or a temporary copy if the file is compressed or ends within a SQLite page."""
    path.open("rb").close()  # so that a permission error is not reported as corruption
    if path.suffix != ".zstd" and not (path.suffix == ".db3" and count_partial_page_bytes(path)):
        return path
    copy_path = Path(exit_stack.enter_context(TemporaryDirectory()), path.name.removesuffix(".zstd"))
    source = zstd.open(path) if path.suffix == ".zstd" else path.open("rb")
    with source, copy_path.open("wb") as target, suppress(EOFError, zstd.ZstdError):
        while block := source.read1(2**20):
            target.write(block)
    if copy_path.suffix == ".db3":
        os.truncate(copy_path, copy_path.stat().st_size - count_partial_page_bytes(copy_path))
    return copy_path
