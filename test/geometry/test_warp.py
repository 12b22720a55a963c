import numpy as np

from face_tracker_ros.geometry.warp import build_warp_map, warp_image
from test.support.references import sample_bilinear

UV_POINTS = np.array([[0, 0], [11, 0], [0, 9], [11, 9]], float)
WARP_MAP = build_warp_map(UV_POINTS, np.array([[0, 1, 2], [1, 3, 2]]), 10, 12)


def test_barycentric_weights_reproduce_texture_pixels():
    pixels = np.einsum("rck,rckx->rcx", WARP_MAP.weights, UV_POINTS[WARP_MAP.corners])
    np.testing.assert_allclose(pixels, np.dstack(np.mgrid[:10, :12][::-1]), atol=1e-5)


def test_warp_is_piecewise_affine_and_replicates_border():
    image = np.random.default_rng(0).random((20, 30), np.float32)
    points = np.array([[-4, 2], [25, -3], [3, 17], [36, 24]], float)
    u, v = np.einsum("rck,rckx->xrc", WARP_MAP.weights, points[WARP_MAP.corners])
    np.testing.assert_allclose(warp_image(image, points, WARP_MAP), sample_bilinear(image, u, v), atol=2e-3)
