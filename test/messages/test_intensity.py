import numpy as np
import pytest

from face_tracker_ros.messages.intensity import HOLD_DURATION_NS, IntensityScaler


def create_gradient(max_value):
    return np.linspace(0, max_value, 480 * 640).reshape(480, 640).astype(np.uint16)


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_dark_frames_keep_the_scale(bits):
    bright = create_gradient(2**bits - 1)
    scaler = IntensityScaler()
    for index in range(40):
        image = bright // 8 if index % 4 else bright
        assert scaler.scale_to_uint8(image, index * 10**9).max() == (32 if index % 4 else 255)


@pytest.mark.parametrize("stamp_ns", [5 + HOLD_DURATION_NS + 1, 4])
def test_bit_depth_falls_after_the_hold_duration_or_a_rewind(stamp_ns):
    scaler = IntensityScaler()
    scaler.scale_to_uint8(create_gradient(65535), 5)
    assert scaler.scale_to_uint8(create_gradient(1023), stamp_ns).max() == 255


@pytest.mark.parametrize(("side", "value"), [(3, 65535), (150, 65535), (100, 4095), (10, 30000)])
def test_saturated_or_rare_bright_pixels_do_not_set_the_scale(side, value):
    image = create_gradient(1000)
    expected = IntensityScaler().scale_to_uint8(image, 0)
    image[:side, :side] = value
    expected[:side, :side] = 255
    assert np.array_equal(IntensityScaler().scale_to_uint8(image, 0), expected)


def test_small_bright_face_on_a_dark_background_is_not_clipped():
    image = create_gradient(200)
    image[200:240, 300:330] = np.linspace(1500, 3000, 30)
    assert IntensityScaler().scale_to_uint8(image, 0).max() == round(3000 / 4095 * 255)
