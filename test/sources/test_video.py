import os
import random
import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from face_tracker_ros.sources import open_source
from test.support.posed_faces import write_video


def read_frames(path):
    return list(open_source(str(path)).frames)


def test_video_has_its_own_stamps_and_no_warning(tmp_path, images, caplog):
    frames = read_frames(write_video(tmp_path / "take:1 é.mp4", images, "mp4v", rate=25))
    assert [frame.stamp for frame in frames] == pytest.approx(np.arange(30) / 25, abs=1e-9)
    assert not caplog.text


@pytest.mark.parametrize(
    ("matrix", "transform"),
    [
        ((0, 1, -1, 0), lambda image: np.rot90(image, -1)),
        ((-1, 0, 0, -1), lambda image: np.rot90(image, 2)),
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), lambda image: image.swapaxes(0, 1)),
        ((0, -1, -1, 0), lambda image: np.rot90(image, 2).swapaxes(0, 1)),
    ],
)
def test_display_matrix_rotates_and_mirrors_the_image(tmp_path, images, matrix, transform):
    path = write_video(tmp_path / "phone.mp4", images[:2], "mp4v")
    stored_image = read_frames(path)[0].image
    set_display_matrix(path, *matrix)
    assert np.array_equal(read_frames(path)[0].image, transform(stored_image))


def set_display_matrix(path, a, b, c, d):
    content = bytearray(path.read_bytes())
    struct.pack_into(">5i", content, content.rindex(b"tkhd") + 44, a << 16, b << 16, 0, c << 16, d << 16)
    path.write_bytes(content)


def encode_video(path, images, codec, rate=30, pixel_aspect_ratio=1):
    with av.open(str(path), "w", format={".m4v": "m4v"}.get(path.suffix)) as container:
        stream = container.add_stream(codec, rate=rate)
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        stream.codec_context.pix_fmt = "yuv420p"
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect_ratio)
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(("ratio", "expected_width"), [("3/2", 96), ("3/4", 48)])
def test_non_square_pixels_are_resampled(tmp_path, images, ratio, expected_width):
    path = encode_video(tmp_path / "anamorphic.mp4", images[:2], "libx264", pixel_aspect_ratio=ratio)
    assert read_frames(path)[0].image.shape == (48, expected_width, 3)
    set_display_matrix(path, 0, 1, -1, 0)
    assert read_frames(path)[0].image.shape == (expected_width, 48, 3)


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [("a.h264", "libx264", 10), ("a.h264", "libx264", 60), ("a.m4v", "mpeg4", 15), ("a.m2v", "mpeg2video", 50)],
)
def test_raw_stream_has_the_frame_rate_in_its_headers(tmp_path, images, caplog, name, codec, rate):
    frames = read_frames(encode_video(tmp_path / name, images, codec, rate))
    assert [frame.stamp for frame in frames] == pytest.approx(np.arange(30) / rate)
    assert not caplog.text


def test_raw_stream_without_a_frame_rate_warns(tmp_path, images, caplog):
    path = tmp_path / "a.mjpeg"
    path.write_bytes(b"".join(cv2.imencode(".jpg", image)[1].tobytes() for image in images))
    assert len(read_frames(path)) == 30
    assert "assuming 25 Hz" in caplog.text


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_oversize_video_is_rejected_on_opening(tmp_path, name):
    path = encode_video(tmp_path / name, np.zeros((10, 16, 8208, 3), np.uint8), "libx264")
    with pytest.raises(ValueError, match=f"{name}: an image of 8208x16 is outside the limits"):
        open_source(str(path))


def test_variable_frame_rate_keeps_its_stamps(tmp_path, images, caplog):
    path = write_video(tmp_path / "phone.mp4", images, "mp4v")
    content = bytearray(path.read_bytes())
    table = content.rindex(b"stts")  # runs of frames, each with their duration
    (tick,) = struct.unpack_from(">I", content, table + 16)
    content[table + 8 : table + 20] = struct.pack(">5I", 2, 20, tick // 2, 10, tick * 2)
    for box in (b"stts", b"stbl", b"minf", b"mdia", b"trak", b"moov"):
        size_at = content.rindex(box) - 4
        struct.pack_into(">I", content, size_at, struct.unpack_from(">I", content, size_at)[0] + 8)
    path.write_bytes(content)
    assert np.diff([frame.stamp for frame in read_frames(path)]) == pytest.approx(
        [1 / 60] * 20 + [1 / 15] * 9, abs=1e-6
    )
    assert not caplog.text


def test_truncated_video_is_read_up_to_the_cut_with_a_warning(tmp_path, images, caplog):
    path = write_video(tmp_path / "cut.avi", images)
    os.truncate(path, path.stat().st_size // 2)
    assert 10 < len(read_frames(path)) < 20
    assert "truncated" in caplog.text


def test_reading_continues_past_a_corrupt_frame(tmp_path, images, caplog):
    path = write_video(tmp_path / "hole.avi", images)
    content = bytearray(path.read_bytes())
    start = content.index(b"\xff\xd8\xff", len(content) // 2)
    end = content.index(b"\xff\xd9", start)
    content[start:end] = bytes(end - start)
    path.write_bytes(content)
    frames = read_frames(path)
    assert len(frames) == 29 and frames[-1].stamp == pytest.approx(29 / 30)
    assert "corrupt" in caplog.text


def test_file_name_may_start_with_a_tilde(tmp_path, images, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "~take 1.avi", images)
    assert len(read_frames("~take 1.avi")) == 30


@pytest.mark.parametrize("name", ["a.avi", "a.mp4", "a.png", "a.jpg"])
def test_fuzzed_file_gives_frames_or_a_value_error(tmp_path, images, name):
    path = tmp_path / name
    rng = random.Random(0)
    counts = set()
    if path.suffix in (".png", ".jpg"):
        cv2.imwrite(str(path), images[0])
    else:
        write_video(path, images[:5], "mp4v")
    original = path.read_bytes()
    for _ in range(20):
        content = bytearray(original[: rng.choice([len(original), rng.randrange(1, len(original))])])
        content[rng.randrange(len(content))] ^= 0xFF
        path.write_bytes(content)
        try:
            counts.add(len(read_frames(path)))
        except ValueError as error:
            assert name in str(error)
            counts.add(0)
    assert min(counts) < 5 and max(counts) <= 5


def test_file_name_that_is_not_utf_8_is_rejected(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.mp4")
    path.touch()
    with pytest.raises(ValueError, match="rename it"):
        read_frames(path)
