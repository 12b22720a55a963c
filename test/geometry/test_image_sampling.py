import mmap

import numpy as np
import pytest

from face_tracker_ros.geometry.image_sampling import IMAGE_TYPE, sample_gray
from face_tracker_ros.jit import PrecompiledKernel
from test.support.references import sample_bilinear

KERNEL = PrecompiledKernel(sample_gray, IMAGE_TYPE)
COLOR = np.random.default_rng(0).integers(0, 256, (37, 41, 4), np.uint8)
LAYOUTS = {
    "bgr": COLOR[..., :3].copy(),
    "bgra": COLOR,
    "reversed channels": COLOR[..., :3].copy()[..., ::-1],
    "flipped": COLOR[::-1, ::-1, :3],
    "transposed": COLOR[..., :3].copy().transpose(1, 0, 2),
    "planar": COLOR[..., :3].transpose(2, 0, 1).copy().transpose(1, 2, 0),
    "gray": COLOR[..., :1].copy(),
    "plane": COLOR[..., 1:2],
    "broadcast": np.broadcast_to(COLOR[..., :1], (37, 41, 3)),
    "one row": COLOR[:1, :, :3],
}


def sample_image(image, coordinates, stride=1):
    samples = np.empty(coordinates.shape[1], np.float32)
    KERNEL.call(image, coordinates.astype(np.float32), stride, samples)
    return samples


@pytest.mark.parametrize("image", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("stride", [1, 3, 50])
@pytest.mark.parametrize("coordinate_range", [(5, 25), (-10, 60)], ids=["interior", "past the border"])
def test_samples_match_numpy_in_every_memory_layout(image, stride, coordinate_range):
    coordinates = np.random.default_rng(1).uniform(*coordinate_range, (2, 300))
    gray = image[..., :3] @ [0.25, 0.5, 0.25] if image.shape[2] > 2 else image[..., 0]
    expected = sample_bilinear(gray[::stride, ::stride], *coordinates / stride)
    np.testing.assert_allclose(sample_image(image, coordinates, stride), expected, atol=0.01)


@pytest.mark.parametrize("channel_count", [1, 3])
def test_last_pixel_is_read_without_the_byte_after_it(channel_count, tmp_path):
    with (tmp_path / "pages").open("w+b") as file:
        file.write(bytes([9]) * 2 * mmap.PAGESIZE)
        file.flush()
        pages = mmap.mmap(file.fileno(), 0)
        file.truncate(mmap.PAGESIZE)  # reading the second page now raises SIGBUS
        size = 20 * 30 * channel_count
        image = np.frombuffer(pages, np.uint8, size, mmap.PAGESIZE - size).reshape(20, 30, channel_count)
        assert (sample_image(image, np.array([[27.5, 28.5, 40], [18.5, 18.5, 40]])) == 9).all()
