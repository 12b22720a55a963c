"""One sqlite3 storage file of a rosbag, complete or truncated.

It is read directly, because rosbags ignores a killed recorder's write-ahead log, and parses a path as a URI.
"""

import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path

from face_tracker_ros.sources.bag_files import SerializedMessage, Topic

MAX_PAGE_BYTES = 65536  # the header encodes this size as 1


class SqliteStorage:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_complete = True
        try:
            with self._connect() as database:
                topics = _read_topics(database)
                rows = database.execute("SELECT topic_id FROM messages")
                self.message_counts = Counter(topics[topic_id] for (topic_id,) in rows)
        except (sqlite3.Error, LookupError, ValueError):
            self.is_complete = False
            self.message_counts = Counter(message.topic for message in self._recover_messages())

    def read_messages(self, topics: Collection[Topic]) -> Iterator[SerializedMessage]:
        if not self.is_complete:
            yield from (message for message in self._recover_messages() if message.topic in topics)
            return
        with self._connect() as database:
            topic_ids = ",".join(f"{key:d}" for key, topic in _read_topics(database).items() if topic in topics)
            yield from _select_messages(database, f"WHERE topic_id IN ({topic_ids}) ORDER BY timestamp, id")

    def _recover_messages(self) -> Iterator[SerializedMessage]:
        """Scans the table without its index, up to the first error."""
        with suppress(sqlite3.Error, LookupError, ValueError), self._connect() as database:
            database.execute("PRAGMA writable_schema = ON")  # permits a file that is shorter than its header declares
            yield from _select_messages(database, "")

    def _connect(self) -> closing[sqlite3.Connection]:
        mode = "mode=ro" if Path(f"{self.path}-wal").exists() else "immutable=1"
        return closing(sqlite3.connect(f"{self.path.resolve().as_uri()}?{mode}", uri=True, check_same_thread=False))


def count_partial_page_bytes(path: Path) -> int:
    """The length of a truncated last page, which SQLite would pad with zeros."""
    with path.open("rb") as file:
        page_bytes = int.from_bytes(file.read(18)[16:], "big")
    return path.stat().st_size % (page_bytes if page_bytes > 1 else MAX_PAGE_BYTES)


def _read_topics(database: sqlite3.Connection) -> dict[int, Topic]:
    rows = database.execute("SELECT id, name, type FROM topics")
    return {topic_id: Topic(str(name), str(type_name)) for topic_id, name, type_name in rows}


def _select_messages(database: sqlite3.Connection, clauses: str) -> Iterator[SerializedMessage]:
    topics = _read_topics(database)
    query = f"SELECT topic_id, CAST(timestamp AS INTEGER), data FROM messages {clauses}"
    for topic_id, receive_time_ns, data in database.execute(query):
        yield SerializedMessage(topics[topic_id], receive_time_ns or 0, data)
