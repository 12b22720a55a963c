import numpy as np
import pytest


@pytest.fixture
def images():
    """Noise images that are bright in the top left corner."""
    images = np.random.default_rng(0).integers(0, 80, (30, 48, 64, 3), np.uint8)
    images[:, :16, :16] = 255
    return images
