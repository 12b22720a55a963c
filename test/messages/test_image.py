import struct
from array import array
from contextlib import suppress
from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from face_tracker_ros import Camera, FaceTracker
from face_tracker_ros.messages import decoder_log
from face_tracker_ros.messages.encodings import ENCODINGS
from face_tracker_ros.messages.image import (
    check_not_depth,
    decode_bgr_image,
    decode_depth_image,
    decode_image,
    is_depth_image,
)
from face_tracker_ros.messages.intensity import IntensityScaler
from test.support.images import (
    BAYER,
    create_compressed_message,
    create_depth_message,
    create_image_message,
    encode_samples,
)

ZERO_COPY_ENCODINGS = [name for name in ENCODINGS if "bayer" not in name and "16" not in name]


def compute_mean_difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


def convert_to_gray(bgr):
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)


def create_noise_image(seed, height, width):
    image = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    image[0] = 200  # so that a 16-bit image needs its whole bit depth
    return image


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_decodes_to_the_original_image(astronaut, encoding):
    message = create_image_message(astronaut, encoding)
    is_gray = encoding in ("mono8", "mono16", "8UC1", "16UC1")
    assert (
        compute_mean_difference(
            decode_bgr_image(message), np.dstack([convert_to_gray(astronaut)] * 3) if is_gray else astronaut
        )
        < 3
    )
    view = decode_image(message)
    assert view.dtype == np.uint8
    if view.ndim == 3:
        assert np.array_equal(view[..., 1], astronaut[..., 1])
    elif ENCODINGS[encoding].luma_channel is None:
        assert compute_mean_difference(view, convert_to_gray(astronaut)) < 3
    else:
        assert compute_mean_difference(view, 16 + convert_to_gray(astronaut) * (219 / 255)) < 1


@pytest.mark.parametrize(
    "encoding", ["bgr8", "rgb8", "bgra8", "rgba8", "mono8", "yuv422", "bayer_rggb8", "bayer_bggr8", "bayer_gbrg8"]
)
def test_colors_match_cv_bridge(astronaut, encoding):
    cv_bridge = pytest.importorskip("cv_bridge")
    pixels = encode_samples(astronaut, encoding).reshape(512, 512, -1).squeeze()
    message = create_image_message(astronaut, encoding)
    assert np.array_equal(
        decode_bgr_image(message), cv_bridge.boost.cv_bridge_boost.cvtColor2(pixels, encoding, "bgr8")
    )


@pytest.mark.parametrize("encoding", ZERO_COPY_ENCODINGS)
def test_tracked_image_is_a_view_and_bgr_image_is_a_copy(encoding):
    message = create_image_message(create_noise_image(0, 4, 6), encoding, padding=3)
    assert np.shares_memory(decode_image(message), np.asarray(message.data))
    assert not np.shares_memory(decode_bgr_image(message), np.asarray(message.data))
    assert decode_bgr_image(message).flags.c_contiguous


@given(
    st.sampled_from(list(ENCODINGS)),
    st.tuples(st.integers(0, 99), st.integers(2, 9), st.integers(2, 9)),
    st.integers(0, 9),
    st.booleans(),
    st.sampled_from([8, 10, 12, 14, 16]),
)
def test_padding_byte_order_and_bit_depth_do_not_change_the_image(encoding, shape, padding, big_endian, bits):
    image = create_noise_image(shape[0], 2 * shape[1], 2 * shape[2])
    expected_message = create_image_message(image, encoding.replace("16", "8"))
    message = create_image_message(image, encoding, padding, big_endian, bits)
    assert np.array_equal(decode_image(message, IntensityScaler()), decode_image(expected_message))
    assert np.array_equal(decode_bgr_image(message, IntensityScaler()), decode_bgr_image(expected_message))


@pytest.mark.parametrize(("encoding", "step"), [("nv21", 12), ("nv24", 24)])
def test_step_may_include_the_chroma_plane(encoding, step):
    message = create_image_message(create_noise_image(0, 4, 8), encoding)
    expected = decode_bgr_image(message)
    message.step = step
    assert np.array_equal(decode_bgr_image(message), expected)


def test_bgr_decoding_does_not_modify_the_scaler():
    scaler = IntensityScaler()
    decode_bgr_image(create_image_message(create_noise_image(0, 4, 4), "mono16"), scaler)
    assert scaler == IntensityScaler()


@pytest.mark.parametrize(
    ("encoding", "changes", "expected_text"),
    [
        ("bgr8", {"encoding": "h264"}, "unknown image encoding 'h264'"),
        ("bgra8", {"encoding": "32FC1"}, "depth image"),
        ("bgr8", {"data": array("B", bytes(47))}, "needs 48 bytes, but has 47"),
        ("bgr8", {"data": array("B")}, "truncated"),
        ("nv21", {"data": array("B", bytes(16))}, "needs 24 bytes"),
        ("bgr8", {"step": 4}, "step of 4 bytes"),
        ("bgr8", {"width": 0}, "0x4 is outside the limits"),
        ("bgr8", {"height": 8193}, "outside the limits"),
        ("yuyv", {"width": 3}, "cannot be 3x4"),
        ("bayer_rggb8", {"width": 1}, "at least 3 pixels"),
    ],
)
def test_invalid_image_is_rejected_with_the_cause(encoding, changes, expected_text):
    message = create_image_message(create_noise_image(0, 4, 4), encoding)
    vars(message).update(changes)
    for convert in (decode_image, decode_bgr_image):
        with pytest.raises(ValueError, match=expected_text):
            convert(message)


@pytest.mark.parametrize("encoding", ENCODINGS)
@given(st.integers(0, 7), st.integers(0, 7), st.integers(0, 60) | st.just(2**32 - 1), st.integers(0, 400))
def test_arbitrary_fields_give_an_image_of_that_size_or_a_value_error(encoding, width, height, step, size):
    message = create_image_message(create_noise_image(0, 2, 2))
    vars(message).update(encoding=encoding, width=width, height=height, step=step, data=bytes(size))
    try:
        view = decode_image(message)
    except ValueError:
        return
    assert view.shape[:2] == (height, width)
    assert decode_bgr_image(message).shape == (height, width, 3)


@pytest.mark.parametrize(
    ("suffix", "options"), [(".png", ()), (".tiff", ()), (".jpg", ()), (".jpg", (cv2.IMWRITE_JPEG_PROGRESSIVE, 1))]
)
def test_compressed_image_is_tracked_in_gray_and_drawn_in_color(astronaut, suffix, options):
    message = create_compressed_message(astronaut[:300], suffix, "rgb8; jpeg compressed bgr8", options)
    message.data.extend(bytes(100))  # usb_cam sends its whole buffer
    assert compute_mean_difference(decode_image(message), convert_to_gray(astronaut[:300])) < 2
    assert compute_mean_difference(decode_bgr_image(message), astronaut[:300]) < 3


def test_compressed_format_selects_channel_order_and_bayer_pattern(astronaut):
    swapped = create_compressed_message(astronaut[..., ::-1], ".png", "rgb8; png compressed rgb8")
    assert np.array_equal(decode_bgr_image(swapped), astronaut)
    for pattern in BAYER:
        mosaic = create_compressed_message(encode_samples(astronaut, pattern), ".png", f"{pattern}8; png compressed ")
        assert np.array_equal(decode_image(mosaic), decode_image(create_image_message(astronaut, f"{pattern}8")))
        assert np.array_equal(
            decode_bgr_image(mosaic), decode_bgr_image(create_image_message(astronaut, f"{pattern}8"))
        )
    with pytest.raises(ValueError, match="depth image"):
        decode_image(create_compressed_message(astronaut, ".png", "16UC1; compressedDepth png"))


def test_png_with_ten_significant_bits_keeps_its_contrast(astronaut):
    message = create_compressed_message(
        convert_to_gray(astronaut).astype(np.uint16) * 4, ".png", "mono16; png compressed "
    )
    assert compute_mean_difference(decode_image(message, IntensityScaler()), convert_to_gray(astronaut)) < 1


def test_exif_orientation_and_thumbnail_are_ignored():
    message = create_compressed_message(create_noise_image(0, 8, 24))
    orientation_tag = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)
    exif = orientation_tag + b"\xff\xc0\0\x11\x08\xff\xff\xff\xff"
    message.data[2:2] = array("B", b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif)
    assert decode_image(message).shape == (8, 24)


@pytest.mark.parametrize(
    ("suffix", "marker", "skip", "layout"), [(".jpg", b"\xff\xc0", 5, ">HH"), (".png", b"IHDR", 4, ">II")]
)
def test_oversize_header_is_rejected_before_decoding(monkeypatch, suffix, marker, skip, layout):
    message = create_compressed_message(create_noise_image(0, 8, 8), suffix)
    struct.pack_into(layout, message.data, bytes(message.data).index(marker) + skip, 30000, 30000)
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(ValueError, match="30000x30000 is outside the limits"):
        decode_image(message)


def test_oversize_png_chunk_is_rejected_before_decoding(monkeypatch):
    message = create_compressed_message(create_noise_image(0, 8, 8), ".png")
    message.data[bytes(message.data).index(b"IDAT") - 4] = 127
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(ValueError, match="truncated"):
        decode_image(message)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_truncated_compressed_image_is_rejected(suffix):
    message = create_compressed_message(create_noise_image(0, 16, 16), suffix)
    while message.data:
        message.data.pop()
        with pytest.raises(ValueError, match=r"truncated|not a JPEG"):
            decode_image(message)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_fuzzed_compressed_image_gives_an_image_or_a_value_error(suffix):
    random = np.random.default_rng(0)
    decoded_count = 0
    for _ in range(500):
        message = create_compressed_message(create_noise_image(0, 8, 8), suffix)
        for index in random.integers(0, len(message.data), 2):
            message.data[index] = random.choice([0, 255, message.data[index], random.integers(256)])
        with suppress(ValueError):
            assert decode_image(message).ndim == 2
            decoded_count += 1
    assert 0 < decoded_count < 500


@pytest.mark.parametrize("encoding", ["rgb8", "bgr8", "rgba8", "bgra8", "mono8", "rgb16", "mono16", "bayer_rggb8"])
def test_tiff_keeps_the_camera_encoding(astronaut, encoding):
    samples = encode_samples(astronaut, encoding).reshape(512, 512, -1)
    samples = samples * np.uint16(257) if "16" in encoding else samples
    message = create_compressed_message(samples, ".tiff", f"{encoding}; tiff compressed ")
    assert np.array_equal(decode_bgr_image(message), decode_bgr_image(create_image_message(astronaut, encoding)))


def test_bayer_image_that_the_publisher_converted_is_not_demosaiced(astronaut):
    message = create_compressed_message(convert_to_gray(astronaut), ".png", "bayer_rggb8; png compressed mono8")
    assert np.array_equal(decode_image(message), convert_to_gray(astronaut))


def test_oversize_tiff_is_rejected_before_decoding(monkeypatch):
    message = create_compressed_message(np.zeros((2, 9000), np.uint8), ".tiff", "mono8; tiff compressed ")
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(ValueError, match="9000x2 is outside the limits"):
        decode_image(message)


def test_decoder_warnings_are_logged_once_and_not_printed(monkeypatch, caplog, capfd):
    monkeypatch.setattr(decoder_log, "_create_redirector", cache(decoder_log._create_redirector.__wrapped__))
    message = create_compressed_message(create_noise_image(0, 16, 16))
    offset = bytes(message.data).index(b"\xff\xdb")
    message.data[offset:offset] = array("B", bytes(3))
    for _ in range(3):
        assert decode_image(message).shape == (16, 16)
    assert ["Corrupt JPEG data: 3 extraneous bytes" in line for line in caplog.messages] == [True]
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    ("topic", "expected"),
    [
        ("/camera/depth/image_rect_raw", True),
        ("/camera/aligned_depth_to_infra1/image_raw", True),
        ("/kinect2/sd/image_depth", True),
        ("/oak/stereo/image_raw", True),
        ("/stereo/left/image_raw", False),
        ("/depth_camera/ir/image_raw", False),
        ("/kinect2/sd/image_ir", False),
        ("/image_raw", False),
    ],
)
def test_topic_name_distinguishes_depth_from_infrared(topic, expected):
    assert is_depth_image(create_depth_message(np.zeros((2, 2), np.uint16)), topic) == expected
    check_not_depth(create_image_message(create_noise_image(0, 2, 2)), topic)


@pytest.mark.parametrize("dtype", ["<u2", ">u2", "<f4", ">f4"])
def test_depth_image_is_decoded_in_native_byte_order(dtype):
    expected = np.arange(500, 524).reshape(4, 6).astype(dtype)
    depth = decode_depth_image(create_depth_message(expected))
    assert depth.dtype == np.dtype(dtype[1:])
    assert np.array_equal(depth, expected)


def test_compressed_depth_is_decoded():
    millimeters = np.array([[0, 500], [1234, 4000]], np.uint16)
    message = create_compressed_message(millimeters, ".png", "16UC1; compressedDepth png")
    message.data[:0] = array("B", bytes(12))
    assert np.array_equal(decode_depth_image(message), millimeters)

    scale, offset = 10100.0, -1009.0
    inverse_depth = np.array([[0, scale / 0.5 + offset, scale / 2 + offset]]).astype(np.uint16)
    message = create_compressed_message(inverse_depth, ".png", "32FC1; compressedDepth png")
    message.data[:0] = array("B", struct.pack("<iff", 0, scale, offset))
    depth = decode_depth_image(message)
    assert depth.dtype == np.float32
    assert depth[0] == pytest.approx([0, 0.5, 2], abs=1e-3)


def test_color_image_is_rejected_as_depth():
    with pytest.raises(ValueError, match="must be 16UC1 or 32FC1, not 'bgr8'"):
        decode_depth_image(create_image_message(create_noise_image(0, 2, 2)))


def track_messages(messages):
    tracker = FaceTracker(Camera.from_fov(176, 144, 60))
    scaler = IntensityScaler()
    return [tracker.track(decode_image(message, scaler), index / 30) for index, message in enumerate(messages)]


ENCODERS = {
    **{name: lambda frame, name=name: create_image_message(frame, name) for name in ENCODINGS},
    "10 bits": lambda frame: create_image_message(frame, "mono16", bits=10),
    "12 bits, big-endian": lambda frame: create_image_message(frame, "mono16", bits=12, big_endian=True),
    "padded": lambda frame: create_image_message(frame, "rgb8", padding=5),
    "jpeg": create_compressed_message,
    "png": lambda frame: create_compressed_message(frame, ".png", "png"),
}


@pytest.fixture(scope="module")
def reference(carphone):
    return track_messages(map(create_image_message, carphone[:60]))


@pytest.mark.parametrize("encoder", ENCODERS)
def test_every_encoding_gives_the_same_pose(carphone, reference, encoder):
    results = track_messages(map(ENCODERS[encoder], carphone[:60]))
    pairs = [(a[0], b[0]) for a, b in zip(reference, results, strict=True) if a and b]
    assert len(pairs) >= 57
    rotation_errors_deg = [2 * np.degrees(np.arccos(min(1, abs(a.orientation @ b.orientation)))) for a, b in pairs]
    position_errors = [np.linalg.norm(a.position - b.position) / np.linalg.norm(a.position) for a, b in pairs]
    is_lossless = encoder.startswith(("rgb", "bgr", "8UC3", "8UC4", "padded"))
    assert np.mean(rotation_errors_deg) < (1e-3 if is_lossless else 2)
    assert np.mean(position_errors) < (1e-6 if is_lossless else 0.02)
