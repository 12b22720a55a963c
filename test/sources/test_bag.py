import shutil
import sqlite3
import struct
import tempfile
from contextlib import closing, suppress

import lz4.frame
import numpy as np
import pytest
import yaml
from mcap.writer import CompressionType, IndexType, Writer

from face_tracker_ros.sources.bag import open_bag
from face_tracker_ros.sources.bag_files import is_bag
from test.support.bags import FIRST_RECEIVE_TIME_NS, get_frame_stamp_ns, get_type_name, record_bag, serialize_message
from test.support.images import (
    create_camera_info,
    create_compressed_message,
    create_depth_message,
    create_header,
    create_image_message,
)

IMAGE_TOPIC = "/head/image_raw"
INFO_TOPIC = "/head/camera_info"
DEPTH_TOPIC = "/head/aligned_depth_to_color/image_raw"
FORMATS = [
    ("mcap", "none"),
    ("mcap", "storage"),
    ("mcap", "message"),
    ("mcap", "file"),
    ("sqlite3", "none"),
    ("sqlite3", "message"),
    ("sqlite3", "file"),
]


def create_pixels(index, side=8):
    return np.random.default_rng(index).integers(0, 256, (side, side, 3), np.uint8)


def create_image(index, side=8):
    return IMAGE_TOPIC, create_image_message(create_pixels(index, side), stamp_ns=get_frame_stamp_ns(index))


def create_info(index, fx=500.0):
    return INFO_TOPIC, create_camera_info(fx=fx, stamp_ns=get_frame_stamp_ns(index))


def create_camera_messages(indices, side=8):
    return [message for index in indices for message in (create_image(index, side), create_info(index))]


def read_frames(path, topic=None, depth_topic=None):
    return list(open_bag(path, topic, depth_topic)[0])


def assert_frames(frames, indices, side=8):
    assert [frame.stamp_ns for frame in frames] == [get_frame_stamp_ns(index) for index in indices]
    for frame, index in zip(frames, indices, strict=True):
        assert np.array_equal(frame.image, create_pixels(index, side))


def get_storage_file(directory):
    return next(file for file in directory.iterdir() if file.suffix != ".yaml")


@pytest.mark.parametrize(("storage", "compression"), FORMATS)
@pytest.mark.parametrize("path_kind", ["directory", "file", "metadata"])
def test_every_storage_format_is_read_without_modification(tmp_path, caplog, storage, compression, path_kind):
    bag = record_bag(
        tmp_path / "bag",
        create_camera_messages(range(5)),
        storage,
        compression,
        version=8 if storage == "sqlite3" else 9,
    )
    bag = bag.rename(tmp_path / "take #1? 100%25")
    path = {"directory": bag, "file": get_storage_file(bag), "metadata": bag / "metadata.yaml"}[path_kind]
    before = sorted(bag.iterdir())
    frames, count = open_bag(path)
    frames = list(frames)
    assert is_bag(path)
    assert count == 5
    assert_frames(frames, range(5))
    assert {(frame.frame_id, frame.calibration.raw[0]) for frame in frames} == {("camera", 500)}
    assert np.array_equal(frames[2].get_bgr_image(), create_pixels(2))
    assert sorted(bag.iterdir()) == before
    assert not caplog.records


def test_image_directory_and_video_are_not_bags(tmp_path):
    (tmp_path / "1.png").touch()
    (tmp_path / "metadata.yaml").write_text("photographer: me")
    assert not is_bag(tmp_path)
    assert not is_bag(tmp_path / "clip.mp4")


def test_temporary_copy_of_a_compressed_bag_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    bag = record_bag(tmp_path / "bag", create_camera_messages(range(2)), compression="file")
    frames, _ = open_bag(bag)
    assert len(list(tmp_path.iterdir())) == 2
    assert len(list(frames)) == 2
    assert list(tmp_path.iterdir()) == [bag]


@pytest.fixture(params=["mcap", "sqlite3"])
def split_bag(tmp_path, request):
    """Twelve files of one frame each, with camera_info in the second alone."""
    bag = tmp_path / "split"
    names = []
    bag.mkdir()
    for index in range(12):
        part = record_bag(
            tmp_path / f"split_{index}",
            create_camera_messages([1]) if index == 1 else [create_image(index)],
            request.param,
        )
        names.append(get_storage_file(part).name)
        get_storage_file(part).rename(bag / names[-1])
    (bag / "metadata.yaml").write_text(yaml.safe_dump({"rosbag2_bagfile_information": {"relative_file_paths": names}}))
    return bag


def test_split_bag_is_read_in_order(split_bag, caplog):
    frames = read_frames(split_bag)
    assert_frames(frames, range(12))
    assert all(frame.calibration for frame in frames)
    assert not caplog.records


def test_split_bag_without_metadata_is_read_in_order(split_bag, caplog):
    (split_bag / "metadata.yaml").unlink()
    assert_frames(read_frames(split_bag), range(12))
    assert "no readable metadata.yaml" in caplog.text


def test_split_bag_with_missing_and_empty_files_is_read_with_warnings(split_bag, caplog):
    next(split_bag.glob("split_3.*")).unlink()
    next(split_bag.glob("split_11.*")).write_bytes(b"")
    assert_frames(read_frames(split_bag), [0, 1, 2, *range(4, 11)])
    assert "lacks split_3" in caplog.text
    assert "split_11" in caplog.text


@pytest.mark.parametrize(("storage", "compression"), FORMATS)
def test_truncated_bag_is_read_up_to_the_cut_with_a_warning(tmp_path, caplog, storage, compression):
    file = get_storage_file(
        record_bag(tmp_path / "bag", create_camera_messages(range(20), side=200), storage, compression)
    )
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 7 // 10])
    frames, count = open_bag(file.parent)
    assert 11 <= count <= 14
    assert_frames(list(frames), range(count), side=200)
    assert "truncated" in caplog.text


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_frames_are_intact_at_every_truncation_offset(tmp_path, caplog, storage):
    file = get_storage_file(record_bag(tmp_path / "bag", create_camera_messages(range(60)), storage))
    original = file.read_bytes()
    for size in range(len(original) - 1, len(original) - 12_000, -997):
        file.write_bytes(original[:size])
        caplog.clear()
        frames = read_frames(file)
        assert_frames(frames, range(len(frames)))
        assert ["truncated" in line for line in caplog.messages] == [True]


def test_lz4_chunk_followed_by_zeros_is_recovered(tmp_path):
    file = get_storage_file(record_bag(tmp_path / "bag", create_camera_messages(range(3))))
    original = file.read_bytes()
    chunk = 17 + struct.unpack_from("<Q", original, 9)[0]  # after the magic and the header
    size = struct.unpack_from("<Q", original, chunk + 41)[0]
    compressed = lz4.frame.compress(original[chunk + 49 :][:size])
    body = original[chunk + 9 :][:28] + struct.pack("<I3sQ", 3, b"lz4", len(compressed)) + compressed
    file.write_bytes(original[:chunk] + struct.pack("<BQ", 6, len(body)) + body + bytes(4096))
    assert_frames(read_frames(file), range(3))


def test_sqlite_write_ahead_log_is_read(tmp_path):
    file = get_storage_file(record_bag(tmp_path / "bag", create_camera_messages(range(2)), "sqlite3"))
    with closing(sqlite3.connect(file, isolation_level=None)) as recorder:
        recorder.execute("PRAGMA journal_mode = WAL")
        recorder.execute("INSERT INTO messages SELECT id + 9, topic_id, timestamp + 9, data FROM messages")
        copied_bag = shutil.copytree(file.parent, tmp_path / "copied_bag")
    assert_frames(read_frames(copied_bag), [0, 1, 0, 1])


def test_corrupt_chunk_keeps_the_preceding_frames(tmp_path, caplog):
    file = get_storage_file(
        record_bag(tmp_path / "bag", create_camera_messages(range(20), side=200), compression="storage")
    )
    parts = file.read_bytes().split(b"\x28\xb5\x2f\xfd")
    file.write_bytes(parts[0] + b"\x28\xb5\x2f\xfd" + b"oops".join(parts[1:]))
    assert_frames(read_frames(file), range(9), side=200)
    assert "bag.mcap is corrupt" in caplog.text


def test_invalid_images_are_skipped_and_counted(tmp_path, caplog):
    messages = [create_image(index) for index in range(6)]
    messages[2] = IMAGE_TOPIC, b"\0\1\0\0 not an image"
    for index in (0, 4):
        del messages[index][1].data[10:]
    assert_frames(read_frames(record_bag(tmp_path / "bag", messages)), [1, 3, 5])
    assert len(caplog.messages) == 2
    assert "truncated" in caplog.messages[0]
    assert "2 times" in caplog.messages[0]


def test_bag_without_a_valid_image_is_an_error(tmp_path):
    topic, message = create_image(0)
    message.encoding = "h264"
    with pytest.raises(ValueError, match="unknown image encoding 'h264'"):
        read_frames(record_bag(tmp_path / "bag", [(topic, message), create_info(0, fx=-1.0)]))


def read_focal_lengths(path):
    return [frame.calibration and frame.calibration.raw[0] for frame in read_frames(path)]


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ([create_image(0), create_image(1), create_info(2), create_image(2)], [500, 500, 500]),
        ([create_image(0), create_info(0), create_image(1), create_info(1, 600.0), create_image(2)], [500, 600, 600]),
        ([create_info(0), create_image(0), create_info(1, 600.0), create_image(1)], [500, 600]),
        ([create_image(0), create_info(0, 0.0)], [None]),
        ([create_image(0)], [None]),
    ],
    ids=["late", "changes after its image", "changes before its image", "uncalibrated", "none"],
)
def test_each_frame_has_the_calibration_of_its_stamp(tmp_path, messages, expected):
    assert read_focal_lengths(record_bag(tmp_path / "bag", messages)) == expected


def test_invalid_camera_info_is_skipped(tmp_path, caplog):
    messages = [
        create_image(0),
        create_info(0, float("nan")),
        create_image(1),
        create_info(1),
        create_image(2),
        create_info(2, -1.0),
    ]
    assert read_focal_lengths(record_bag(tmp_path / "bag", messages)) == [500] * 3
    assert "not finite" in caplog.text


def test_camera_info_of_another_topic_is_not_used(tmp_path, caplog):
    assert read_focal_lengths(
        record_bag(tmp_path / "bag", [create_image(0), ("/depth/camera_info", create_camera_info())])
    ) == [None]
    assert "/depth/camera_info" in caplog.text


def test_ambiguous_image_topics_are_listed_and_selectable(tmp_path):
    bag = record_bag(
        tmp_path / "bag",
        [*create_camera_messages([0]), (f"{IMAGE_TOPIC}/compressed", create_compressed_message(create_pixels(0, 16)))],
    )
    for topic in (None, "/other"):
        with pytest.raises(ValueError, match=f"{IMAGE_TOPIC}, {IMAGE_TOPIC}/compressed with --topic"):
            open_bag(bag, topic)
    (frame,) = read_frames(bag, "head/image_raw/compressed")
    assert frame.image.shape == (16, 16)
    assert frame.calibration.raw[0] == 500


def test_bit_depth_is_estimated_per_bag(tmp_path):
    bags = [
        record_bag(tmp_path / f"{bits}", [(IMAGE_TOPIC, create_image_message(create_pixels(0), "mono16", bits=bits))])
        for bits in (16, 10)
    ]
    assert np.array_equal(read_frames(bags[0])[0].image, read_frames(bags[1])[0].image)


@pytest.mark.parametrize(
    ("name", "expected_text"),
    [("a.mcap", "not a rosbag"), ("a.db3", "not a rosbag"), ("a.db3.zstd", "not a rosbag"), ("a.bag", "ROS 1")],
)
def test_file_that_is_not_a_ros_2_bag_is_rejected(tmp_path, name, expected_text):
    with pytest.raises(FileNotFoundError):
        open_bag(tmp_path / name)
    (tmp_path / name).write_text("something else\n" * 99)
    with pytest.raises(ValueError, match=expected_text):
        open_bag(tmp_path / name)


def test_bag_without_images_is_rejected(tmp_path):
    with pytest.raises(ValueError, match="contains no sensor_msgs Image"):
        open_bag(record_bag(tmp_path / "bag", [create_info(0)]))


@pytest.mark.parametrize(("storage", "compression"), FORMATS)
def test_fuzzed_bag_gives_frames_or_a_value_error(tmp_path, storage, compression):
    file = get_storage_file(record_bag(tmp_path / "bag", create_camera_messages(range(3)), storage, compression))
    original = np.fromfile(file, np.uint8)
    random = np.random.default_rng(0)
    readable_count = 0
    for trial in range(60):
        fuzzed = original.copy()
        fuzzed[random.choice(np.flatnonzero(original), trial % 6)] = random.integers(256)
        fuzzed[: random.integers(len(original)) if trial % 4 == 3 else None].tofile(file)
        with suppress(ValueError):
            assert all(frame.get_bgr_image().ndim == 3 for frame in read_frames(file))
            readable_count += 1
    assert 0 < readable_count < 60


def write_mcap(path, messages, **options):
    with path.open("wb") as file:
        writer = Writer(file, chunk_size=1000, **options)
        writer.start("ros2")
        writer.add_attachment(0, 0, "notes.txt", "text/plain", b"notes")
        writer.add_message(writer.register_channel("/log", "json", schema_id=0), 0, b"{}", 0)
        channel_ids = {
            topic: writer.register_channel(topic, "cdr", writer.register_schema(get_type_name(topic), "ros2msg", b""))
            for topic in dict(messages)
        }
        for index, (topic, message) in enumerate(messages):
            writer.add_message(channel_ids[topic], index, serialize_message(message, get_type_name(topic)), index)
        writer.finish()
    return path


@pytest.mark.parametrize(
    "options",
    [
        {"compression": CompressionType.LZ4},
        {"index_types": IndexType.CHUNK},
        {"index_types": IndexType.MESSAGE},
        {"index_types": IndexType.NONE},
        {"use_chunking": False},
        {"use_statistics": False},
        {"use_summary_offsets": False},
        {"repeat_channels": False},
        {"repeat_schemas": False},
        {"index_types": IndexType.NONE, "use_statistics": False, "repeat_channels": False, "repeat_schemas": False},
    ],
    ids=str,
)
def test_every_valid_mcap_layout_is_read_without_a_warning(tmp_path, caplog, options):
    frames, count = open_bag(write_mcap(tmp_path / "bag.mcap", create_camera_messages(range(12)), **options))
    assert count == 12
    assert_frames(list(frames), range(12))
    assert not caplog.records


@pytest.mark.parametrize("has_first_info", [True, False])
@pytest.mark.parametrize("is_info_first", [True, False])
def test_calibration_applies_only_to_its_own_frame_id(tmp_path, has_first_info, is_info_first):
    messages = []
    for index, frame_id in enumerate("aabb"):
        pair = [create_image(index)]
        if (frame_id == "a") == has_first_info:
            pair.append(create_info(index))
        for _, message in pair:
            message.header.frame_id = frame_id
        messages += reversed(pair) if is_info_first else pair
    expected = [500, 500, None, None] if has_first_info else [None, None, 500, 500]
    assert read_focal_lengths(record_bag(tmp_path / "bag", messages)) == expected


def record_stamps(path, stamps_ns):
    messages = [(IMAGE_TOPIC, create_image_message(create_pixels(0), stamp_ns=stamp_ns)) for stamp_ns in stamps_ns]
    return record_bag(path, messages, receive_interval_ns=100_000_000)


@pytest.mark.parametrize(
    "stamps_ns",
    [
        [0] * 12,
        [7 * 10**9] * 12,
        [index // 10 * 10**9 for index in range(12)],
        range(12),
        range(0, 12 * 10**11, 10**11),
    ],
    ids=["zero", "constant", "whole seconds", "counter", "wrong unit"],
)
def test_unusable_stamps_are_replaced_by_receive_times(tmp_path, caplog, stamps_ns):
    frames = read_frames(record_stamps(tmp_path / "bag", stamps_ns))
    assert [frame.stamp_ns for frame in frames] == [FIRST_RECEIVE_TIME_NS + index * 10**8 for index in range(12)]
    assert ["receive times" in line for line in caplog.messages] == [True]


def test_occasional_zero_or_repeated_stamp_is_extrapolated(tmp_path):
    expected = [index * 10**8 for index in range(20)]  # simulated time starts at 0
    stamps_ns = [*expected[:12], 0, *expected[13:16], expected[15], *expected[17:]]
    assert [frame.stamp_ns for frame in read_frames(record_stamps(tmp_path / "bag", stamps_ns))] == expected


def create_depth(index, offset_ns=0, topic=DEPTH_TOPIC):
    """Its pixels have the value `index`."""
    return topic, create_depth_message(np.full((4, 4), index, np.uint16), get_frame_stamp_ns(index) + offset_ns)


def read_depth_indices(path):
    return [None if frame.depth is None else frame.depth[0, 0] for frame in read_frames(path, None, DEPTH_TOPIC)]


def test_color_topic_is_selected_beside_depth_and_infrared(tmp_path):
    others = [create_depth(0, topic=topic) for topic in (DEPTH_TOPIC, "/head/ir/image_raw", "/head/range")]
    bag = record_bag(tmp_path / "bag", [*others, create_image(0)])
    assert_frames(read_frames(bag), [0])
    assert read_frames(bag, "/head/ir/image_raw")[0].image.shape == (4, 4)
    with pytest.raises(ValueError, match="has depth images"):
        read_frames(bag, DEPTH_TOPIC)


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
@pytest.mark.parametrize("delay_frames", [-3, 0, 3])
def test_depth_is_paired_by_stamp_regardless_of_arrival_order(tmp_path, storage, delay_frames):
    entries = [(index, create_image(index)) for index in range(8)]
    entries += [(index + delay_frames, create_depth(index, offset_ns=5_000_000)) for index in (0, 1, 2, 5, 6)]
    messages = [message for _, message in sorted(entries, key=lambda entry: entry[0])]
    assert read_depth_indices(record_bag(tmp_path / "bag", messages, storage)) == [0, 1, 2, None, None, 5, 6, None]


def test_depth_pairing_continues_after_the_stamps_restart(tmp_path):
    indices = [*range(8), *range(8)]
    messages = [message for index in indices for message in (create_image(index), create_depth(index))]
    assert read_depth_indices(record_bag(tmp_path / "bag", messages, receive_interval_ns=16_000_000)) == indices


def test_unmatched_or_unregistered_depth_is_reported(tmp_path, caplog):
    topic, depth = create_depth(0)
    depth.header = create_header(5, "depth_optical_frame")
    assert read_depth_indices(record_bag(tmp_path / "bag", [create_image(0), (topic, depth)])) == [None]
    assert "depth_optical_frame" in caplog.text
    assert "only 0 of 1 images had a depth image" in caplog.text


@pytest.mark.parametrize(("topic", "expected_text"), [("/other", "with --depth-topic"), (IMAGE_TOPIC, "not 'bgr8'")])
def test_wrong_depth_topic_is_rejected_on_opening(tmp_path, topic, expected_text):
    with pytest.raises(ValueError, match=expected_text):
        open_bag(record_bag(tmp_path / "bag", [create_image(0)]), None, topic)
