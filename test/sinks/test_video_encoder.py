import resource
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from face_tracker_ros.sinks.video_encoder import CODECS, VideoEncoder
from test.support.posed_faces import read_video


def encode_and_decode(path, stamps):
    """Returns the input index of each decoded frame, and the frame rate."""
    with VideoEncoder(path) as video:
        for index, stamp in enumerate(stamps):
            image = np.zeros((48, 256, 3), np.uint8)
            image[:, 4 * index : 4 * index + 4] = 255
            video.write_image(image, stamp)
    images, rate = read_video(path)
    return [int(image.sum((0, 2)).argmax()) // 4 for image in images], rate


@pytest.mark.parametrize("suffix", CODECS)
@pytest.mark.parametrize(("count", "rate"), [(1, 30), (3, 25), (40, 29.97)])
def test_every_frame_is_encoded_at_the_stamp_rate(tmp_path, suffix, count, rate):
    indices, actual_rate = encode_and_decode(tmp_path / f"out{suffix}", 1.7e9 + np.arange(count) / rate)
    assert indices == list(range(count))
    assert actual_rate == pytest.approx(rate, abs=0.01)


def test_stamp_jitter_and_jumps_neither_repeat_nor_drop_frames(tmp_path):
    stamps = np.arange(30) / 30 + np.random.default_rng(0).uniform(-0.004, 0.004, 30)
    assert encode_and_decode(tmp_path / "out.avi", [*stamps, 0, 0, 3600, 3600.03])[0] == list(range(34))


def test_variable_frame_rate_plays_in_real_time(tmp_path):
    stamps = np.r_[np.arange(15) / 30, 0.5 + np.arange(5) / 10, 1 + np.arange(40) / 120]
    indices, rate = encode_and_decode(tmp_path / "out.avi", stamps)
    assert len(indices) / rate == pytest.approx(stamps[-1], abs=3 / 30)
    assert np.abs(stamps[indices] - np.arange(len(indices)) / rate).max() < 0.1
    assert indices[15:21] == [15, 15, 15, 16, 16, 16]


def test_images_of_another_size_are_letterboxed(tmp_path):
    with VideoEncoder(tmp_path / "out.mp4") as video:
        for index, size in enumerate([(49, 65), (200, 100), (1, 2)]):
            video.write_image(np.full((*size, 3), 200, np.uint8), index / 30)
    images, _ = read_video(tmp_path / "out.mp4")
    assert [image.shape for image in images] == [(48, 64, 3)] * 3
    assert images[1][24, 32, 0] > 180 and images[1][24, 4, 0] < 20


def test_full_disk_leaves_a_playable_video(tmp_path, monkeypatch):
    with pytest.raises(OSError, match="the disk is full"), VideoEncoder(tmp_path / "out.mp4") as video:
        for index in range(30):
            if index == 20:
                monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100_000))
            video.write_image(np.zeros((48, 64, 3), np.uint8), index / 30)
    assert len(read_video(tmp_path / "out.mp4")[0]) == 20


@pytest.mark.parametrize("suffix", CODECS)
def test_write_error_that_opencv_ignores_is_reported(tmp_path, suffix):
    limits, rng = resource.getrlimit(resource.RLIMIT_FSIZE), np.random.default_rng(0)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, limits[1]))
    try:
        with pytest.raises(OSError, match="is incomplete"), VideoEncoder(tmp_path / f"out{suffix}") as video:
            for index in range(60):
                video.write_image(rng.integers(0, 256, (120, 160, 3), np.uint8), index / 30)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
