import numpy as np
import pytest
from rclpy.serialization import serialize_message
from rosbags.typesys import Stores, get_typestore

from face_tracker_ros.ros.depth_input import DepthBuffer, decode_depth
from test.support.camera_driver import create_header, create_raw_image

DEPTH = np.arange(300, 312).reshape(3, 4)


def create_depth_message(dtype="<u2", encoding="16UC1", padding=0, stamp_ms=0, **fields):
    """As the node deserializes it."""
    pixels = np.pad(DEPTH, ((0, 0), (0, padding))).astype(dtype)
    message = create_raw_image(pixels, create_header(stamp_ms * 10**6), encoding)
    for name, value in {"width": 4, "is_bigendian": int(dtype[0] == ">"), **fields}.items():
        setattr(message, name, value)
    return get_typestore(Stores.ROS2_HUMBLE).deserialize_cdr(serialize_message(message), "sensor_msgs/msg/Image")


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(
    ("dtype", "encoding"), [("<u2", "16UC1"), (">u2", "16UC1"), ("<f4", "32FC1"), (">f4", "32FC1")]
)
def test_depth_is_decoded_with_any_byte_order_and_padding(dtype, encoding, padding):
    depth = decode_depth(create_depth_message(dtype, encoding, padding))
    assert depth.dtype == np.dtype(dtype[1:])
    assert np.array_equal(depth, DEPTH)


@pytest.mark.parametrize("fields", [{"encoding": "rgb8"}, {"height": 4}, {"height": 0}, {"width": 5}, {"step": 7}])
def test_invalid_depth_message_raises_value_error(fields):
    with pytest.raises(ValueError, match="16UC1"):
        decode_depth(create_depth_message(**fields))


def test_buffer_matches_the_nearest_stamp_within_the_tolerance():
    buffer = DepthBuffer(capacity=5)
    assert not buffer.is_match_expected(0) and buffer.find_match(0) is None
    messages = [create_depth_message(stamp_ms=stamp_ms) for stamp_ms in (0, 33, 66, 200)]
    for message in messages:
        buffer.add(message)
    assert buffer.find_match(52 * 10**6) is messages[2]
    assert buffer.find_match(130 * 10**6) is None and not buffer.is_match_expected(130 * 10**6)
    assert buffer.find_match(233 * 10**6) is None and buffer.is_match_expected(233 * 10**6)
