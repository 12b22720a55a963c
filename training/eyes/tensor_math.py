"""Batched helpers of the eye renderer. Images are (sample, eye, row, column), and scalars broadcast against them."""

import torch
from torch import Tensor
from torch.nn import functional


class RandomSampler:
    """Draws one value per sample, shared by both eyes unless eye_count is 2."""

    def __init__(self, sample_count: int) -> None:
        self.sample_count = sample_count

    def draw_uniform(self, low: float, high: float, eye_count: int = 1) -> Tensor:
        return torch.empty(self.sample_count, eye_count, 1, 1).uniform_(low, high)

    def draw_normal(self, sigma: float, eye_count: int = 1) -> Tensor:
        return torch.empty(self.sample_count, eye_count, 1, 1).normal_(0, sigma)

    def draw_mask(self, probability: float, eye_count: int = 1) -> Tensor:
        return self.draw_uniform(0, 1, eye_count) < probability

    def draw_noise_field(self, x_mm: Tensor, y_mm: Tensor, cell_mm: float, eye_count: int = 2) -> Tensor:
        """Return smooth noise of about unit variance, for coordinates within 16 cells of the origin."""
        cells = torch.randn(self.sample_count, eye_count, 32, 32).expand(-1, 2, -1, -1)
        return 1.5 * sample_bilinear(cells, x_mm, y_mm, cell_mm)


def get_eye_signs() -> Tensor:
    """Return the factor that mirrors x for the left eye."""
    return torch.tensor([1.0, -1.0]).view(1, 2, 1, 1)


def compute_ramp(values: Tensor, start: float | Tensor, end: float | Tensor) -> Tensor:
    return ((values - start) / (end - start)).clamp(0, 1)


def create_grid(width: int, height: int, spacing: float) -> tuple[Tensor, Tensor]:
    """Return x and y of the pixel centers, with the origin at the center of the image."""
    x = (torch.arange(width) - (width - 1) / 2) * spacing
    y = (torch.arange(height) - (height - 1) / 2) * spacing
    return x.view(1, 1, 1, -1), y.view(1, 1, -1, 1)


def sample_bilinear(images: Tensor, x: Tensor, y: Tensor, spacing: float) -> Tensor:
    """Sample at coordinates of create_grid(..., spacing). The border is replicated."""
    height, width = images.shape[2:]
    normalized = torch.broadcast_tensors(x * (2 / spacing / width), y * (2 / spacing / height), images[..., :1, :1])
    grid = torch.stack(normalized[:2], -1).flatten(0, 1)
    samples = functional.grid_sample(images.flatten(0, 1)[:, None], grid, padding_mode="border", align_corners=False)
    return samples.view(normalized[0].shape)


def compute_rotation(yaw: Tensor, pitch: Tensor) -> Tensor:
    """Return matrices that rotate (0, 0, -1) to the right by yaw and down by pitch, and keep the x axis horizontal."""
    yaw, pitch = torch.broadcast_tensors(yaw, pitch)
    x_axis = torch.stack([yaw.cos(), torch.zeros_like(yaw), yaw.sin()], -1)
    z_axis = torch.stack([-yaw.sin() * pitch.cos(), -pitch.sin(), yaw.cos() * pitch.cos()], -1)
    return torch.stack([x_axis, torch.linalg.cross(z_axis, x_axis), z_axis], -1)


def rotate_vectors(rotation: Tensor, vectors: Tensor) -> Tensor:
    """Unlike matmul, this does not copy a rotation for each pixel."""
    return sum(rotation[..., axis] * vectors[..., axis, None] for axis in range(3))


def compute_dot(first: Tensor, second: Tensor) -> Tensor:
    return sum(first[..., axis] * second[..., axis] for axis in range(3))  # sum(-1) is slow on so short an axis


def stack_vectors(x: Tensor, y: Tensor, z: Tensor | float) -> Tensor:
    return torch.stack(torch.broadcast_tensors(x, y, torch.as_tensor(z)), -1)
