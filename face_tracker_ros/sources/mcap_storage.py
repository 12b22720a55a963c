"""One MCAP storage file of a rosbag, complete or truncated. The format is specified at https://mcap.dev/spec."""

import struct
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import lz4.frame
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, McapRecord, Message, Schema
from mcap.stream_reader import read_magic

from face_tracker_ros.sources.bag_files import SerializedMessage, Topic

MAX_RECORD_BYTES = 2**30  # twice the largest supported image
RECORD_PREFIX = struct.Struct("<BQ")  # opcode and length


class McapStorage:
    """Uses the summary section if it has everything needed. Every part of it is optional, so otherwise this scans."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_complete = False
        indexed_counts: Counter[Topic] = Counter()
        with path.open("rb") as file, suppress(Exception):  # mcap raises many types for a corrupt file
            summary = SeekingReader(file, record_size_limit=MAX_RECORD_BYTES).get_summary()
            self.is_complete = True
            if summary and summary.chunk_indexes and summary.statistics:
                counts: Counter[Topic] = Counter()
                for channel_id, count in summary.statistics.channel_message_counts.items():
                    counts[_get_topic(summary.channels[channel_id], summary.schemas)] += count
                indexed_counts = +counts
        self._is_indexed = bool(indexed_counts)
        self.message_counts = indexed_counts or self._count_messages()

    def read_messages(self, topics: Collection[Topic]) -> Iterator[SerializedMessage]:
        if not self._is_indexed:
            with suppress(Exception):  # _count_messages met the same error, and reported it as `is_complete`
                yield from (message for message in self._scan_messages() if message.topic in topics)
            return
        with self.path.open("rb") as file:
            reader = SeekingReader(file, record_size_limit=MAX_RECORD_BYTES)
            for schema, channel, message in reader.iter_messages([topic.name for topic in topics]):
                topic = Topic(channel.topic, schema.name if schema else "")
                if topic in topics:
                    yield SerializedMessage(topic, message.log_time, message.data)

    def _count_messages(self) -> Counter[Topic]:
        counts: Counter[Topic] = Counter()
        try:
            for message in self._scan_messages():
                counts[message.topic] += 1
        except Exception:
            self.is_complete = False
        return counts

    def _scan_messages(self) -> Iterator[SerializedMessage]:
        schemas: dict[int, Schema] = {}
        topics: dict[int, Topic] = {}
        with self.path.open("rb") as file:
            read_magic(ReadDataStream(file))
            for record in _scan_records(file):
                if isinstance(record, Message):
                    yield SerializedMessage(topics[record.channel_id], record.log_time, record.data)
                elif isinstance(record, Channel):
                    topics[record.id] = _get_topic(record, schemas)
                elif isinstance(record, Schema):
                    schemas[record.id] = record


def _get_topic(channel: Channel, schemas: dict[int, Schema]) -> Topic:
    return Topic(channel.topic, schemas[channel.schema_id].name if channel.schema_id else "")


def _scan_records(file: BinaryIO) -> Iterator[McapRecord]:
    """Unlike mcap's StreamReader, this also yields the complete records of a truncated chunk."""
    while len(prefix := file.read(RECORD_PREFIX.size)) == RECORD_PREFIX.size:
        opcode, length = RECORD_PREFIX.unpack(prefix)
        if opcode in (0, Opcode.DATA_END):  # a power failure can leave zeros in place of data
            return
        body = file.read(min(length, MAX_RECORD_BYTES))
        stream = ReadDataStream(BytesIO(body))
        if opcode == Opcode.CHUNK:
            yield from _scan_records(BytesIO(_decompress_chunk(Chunk.read(stream))))
        if len(body) < length:
            raise EOFError
        if opcode == Opcode.MESSAGE:
            yield Message.read(stream, length)
        elif opcode == Opcode.CHANNEL:
            yield Channel.read(stream)
        elif opcode == Opcode.SCHEMA:
            yield Schema.read(stream)


def _decompress_chunk(chunk: Chunk) -> bytes:
    """With streaming decompressors, which return the start of truncated data."""
    max_bytes = min(chunk.uncompressed_size, MAX_RECORD_BYTES)
    if chunk.compression == "zstd":
        return zstandard.ZstdDecompressor().stream_reader(chunk.data, read_across_frames=True).read(max_bytes)
    if chunk.compression == "lz4":
        return lz4.frame.LZ4FrameDecompressor().decompress(chunk.data, max_bytes)
    if chunk.compression:
        raise ValueError(f"unknown compression {chunk.compression!r}")
    return chunk.data
