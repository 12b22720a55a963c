import csv
import os
import signal
import subprocess
import sys
from itertools import chain, islice, repeat
from threading import Event

import av
import cv2
import numpy as np
import pytest

from face_tracker_ros.sources import open_source, stream
from test.support.posed_faces import read_video, write_video
from test.support.stream_servers import RTP_FRAME_RATE_HZ, FileHandler, MjpegHandler, RtspHandler, serve

BRIGHTNESS_STEP = 10


@pytest.fixture(autouse=True)
def connect_directly(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(stream, "RECONNECT_INTERVAL_SECONDS", 0.01)


def create_images(indices):
    return [np.full((48, 64, 3), BRIGHTNESS_STEP * index, np.uint8) for index in indices]


def get_image_indices(frames):
    return [round(frame.image.mean() / BRIGHTNESS_STEP) for frame in frames]


def encode_jpegs(images):
    return [cv2.imencode(".jpg", image)[1].tobytes() for image in images]


def encode_mpeg4(images):
    encoder = av.CodecContext.create("mpeg4", "w")
    encoder.height, encoder.width = images[0].shape[:2]
    encoder.pix_fmt = "yuv420p"
    encoder.framerate = RTP_FRAME_RATE_HZ
    frames = [av.VideoFrame.from_ndarray(image, format="bgr24") for image in images]
    return [bytes(packet) for frame in [*frames, None] for packet in encoder.encode(frame)]


@pytest.mark.parametrize(
    ("scheme", "handler_class", "encode"), [("http", MjpegHandler, encode_jpegs), ("rtsp", RtspHandler, encode_mpeg4)]
)
def test_live_stream_reconnects_and_loses_no_frame(caplog, scheme, handler_class, encode):
    sessions = [encode(create_images(range(10))), [], encode(create_images(range(10, 20)))]
    with serve(handler_class, sessions) as address:
        source = open_source(f"{scheme}://{address}/video")
        frames = list(islice(source.frames, 20))
        source.frames.close()
    assert source.is_live
    assert get_image_indices(frames) == [frame.index for frame in frames] == list(range(20))
    intervals = np.diff([frame.stamp for frame in frames])
    assert intervals.min() > 0
    if scheme == "rtsp":
        assert intervals[1:9] == pytest.approx(1 / RTP_FRAME_RATE_HZ, abs=1e-3)
    assert ["reconnecting" in line for line in caplog.messages] == [True]
    assert "secret" not in caplog.text + source.name


def test_stalled_stream_reconnects(monkeypatch):
    monkeypatch.setattr(stream, "READ_TIMEOUT_MS", 500)
    is_released = Event()
    stalling_session = chain(encode_jpegs(create_images(range(10))), iter(is_released.wait, True))
    with serve(MjpegHandler, [stalling_session, encode_jpegs(create_images([20] * 20))]) as address:
        try:
            frames = list(islice(open_source(f"http://{address}/video").frames, 15))
        finally:
            is_released.set()
    assert get_image_indices(frames)[-1] == 20


def test_stream_that_stays_down_is_an_error(monkeypatch):
    monkeypatch.setattr(stream, "RECONNECT_TIMEOUT_SECONDS", 0.1)
    with (
        serve(MjpegHandler, [encode_jpegs(create_images(range(5)))]) as address,
        pytest.raises(OSError, match=r"^http://127.0.0.1:\d+ sent no image"),
    ):
        list(open_source(f"http://{address}/video").frames)


def test_finite_video_is_read_once_and_its_download_is_resumed(tmp_path):
    content = write_video(tmp_path / "clip.mkv", create_images(range(20)), rate=10).read_bytes()
    with serve(FileHandler, chain([(content, len(content) * 2 // 3)], repeat((content, None)))) as address:
        source = open_source(f"http://{address}/clip.mkv")
        frames = list(source.frames)
    assert not source.is_live
    assert get_image_indices(frames) == list(range(20))
    assert [frame.stamp for frame in frames] == pytest.approx(np.arange(20) / 10)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("rtsp://robot:secret@127.0.0.1:554/stream", "rtsp://127.0.0.1:554"),
        ("rtsp://robot:se@c#ret@127.0.0.1/stream", "rtsp://127.0.0.1"),
        ("http://127.0.0.1/video.cgi?user=robot&pwd=secret", "http://127.0.0.1"),
        ("rtsp://127.0.0.1/user=robot&password=se@cret", "rtsp://..."),
        ("clip.mp4", "clip.mp4"),
    ],
)
def test_redacted_url_has_no_password(url, expected):
    assert stream.redact_url(url) == expected


@pytest.mark.parametrize(
    ("scheme", "topic", "expected_text"),
    [("http", None, "cannot open"), ("ftp", None, "must start with"), ("http", "/image", "is for bags")],
)
def test_error_does_not_contain_the_password(scheme, topic, expected_text):
    with serve(MjpegHandler, []) as address, pytest.raises((OSError, ValueError), match=expected_text) as error:
        open_source(f"{scheme}://{address.replace('password', 'typo')}/video", topic)
    assert "secret" not in str(error.value)


def test_stop_signal_while_reconnecting_closes_the_outputs(tmp_path, carphone):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with serve(MjpegHandler, [encode_jpegs(carphone[:12])]) as address:
        command = [sys.executable, "-m", "face_tracker_ros.cli", "track", f"http://{address}/video"]
        command += ["--fov", "40", "--csv", "/dev/stdout", "--video", tmp_path / "out.mp4"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=environment, **pipes) as process:
            rows = list(islice(csv.DictReader(process.stdout), 12))
            process.send_signal(signal.SIGINT)
            stderr = process.stderr.read()
    assert process.returncode == 0
    assert rows[-1]["tracked"] == "1"
    assert read_video(tmp_path / "out.mp4")[0]
    assert "secret" not in stderr
