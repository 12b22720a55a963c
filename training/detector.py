"""Trains data/detector.onnx: for each cell of a pyramid level, a face score and that face's center, size and roll."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from face_tracker_ros.networks import tensor_format
from face_tracker_ros.networks.tensor_format import DETECTOR_BLACK_LEVEL, DETECTOR_STRIDE_PX
from training.archives import MODEL_DIRECTORY
from training.data_loader import Batch, iterate_batches
from training.layers import ResidualBlock, augment_photometric, create_convolution, export_onnx, use_mixed_precision
from training.loop import Losses, parse_training_options, train_network
from training.scenes import SCENE_SIZE_PX, SceneGenerator

REGRESSION_RADIUS = 1.8  # in radii of a face's positive cells; the cells between 1 and this have no score target


def create_network() -> nn.Sequential:
    network = nn.Sequential(
        create_convolution(1, 32, 4, 6),
        create_convolution(32, 32, 2),
        ResidualBlock(32),
        ResidualBlock(32, dilation=2),
        ResidualBlock(32),
    )
    network.add_module("head", nn.Conv2d(32, 5, 1))
    nn.init.zeros_(network.head.weight)
    network.head.bias.data[:] = torch.tensor([-4.0, 0, 0, 1.2, 0])
    return network


def flip_randomly(images: Tensor, faces: Tensor) -> tuple[Tensor, Tensor]:
    is_flipped = torch.rand(len(images), 1, 1, device=images.device) < 0.5
    u, v, size, roll = faces.unbind(2)
    flipped_faces = torch.stack([SCENE_SIZE_PX - 1 - u, v, size, -roll], 2)
    return torch.where(is_flipped[..., None], images.flip(3), images), torch.where(is_flipped, flipped_faces, faces)


def compute_losses(network: nn.Module, batch: Batch) -> Losses:
    images, faces = flip_randomly(batch["images"], batch["faces"])
    with use_mixed_precision():
        maps = network(augment_photometric(images).add_(DETECTOR_BLACK_LEVEL).div_(128).log_()).float()
    cell_centers = (torch.arange(maps.shape[3], device=maps.device) + 0.5) * DETECTOR_STRIDE_PX - 0.5
    u, v, size, roll = faces[..., None, None].unbind(2)
    offset_u, offset_v = torch.broadcast_tensors(
        (u - cell_centers) / DETECTOR_STRIDE_PX, (v - cell_centers[:, None]) / DETECTOR_STRIDE_PX
    )
    positive_radius = (0.12 * size / DETECTOR_STRIDE_PX).clamp(min=0.6)  # cells
    distance, nearest_face = (torch.maximum(offset_u.abs(), offset_v.abs()) / positive_radius).min(1, keepdim=True)
    fields = [offset_u, offset_v, torch.log(size / DETECTOR_STRIDE_PX), roll]
    targets = torch.cat([field.expand_as(offset_u).gather(1, nearest_face) for field in fields], 1)
    is_positive = (distance < 1).float()
    is_regressed = (distance < REGRESSION_RADIUS).float()
    scores = maps[:, tensor_format.SCORE_MAP, None]
    focal_weights = (scores.detach().sigmoid() - is_positive).abs() ** 1.5 * (1 - is_regressed + is_positive)
    score_loss = binary_cross_entropy_with_logits(scores, is_positive, focal_weights, reduction="sum")
    # Offsets count relative to the face's size.
    offset_weights = 2 * torch.exp(-targets[:, 2:3]).expand(-1, 2, -1, -1)
    weights = torch.cat([offset_weights, torch.ones_like(targets[:, 2:])], 1) * is_regressed
    regression_loss = ((maps[:, tensor_format.OFFSET_U_MAP :] - targets).abs() * weights).sum()
    return {
        "score": 2 * score_loss / is_positive.sum().clamp(min=1),
        "regression": regression_loss / is_regressed.sum().clamp(min=1),
    }


def export_model(network: nn.Module) -> None:
    export_onnx(network, (1, 1, SCENE_SIZE_PX, SCENE_SIZE_PX), MODEL_DIRECTORY / "detector.onnx", has_dynamic_size=True)


def main() -> None:
    options = parse_training_options(__doc__, steps=30_000, batch=64, reuse=8)
    generator = SceneGenerator(options.data, options.work)
    batches = iterate_batches(generator.generate_samples, generator.rng, options)
    train_network(create_network(), batches, compute_losses, options, options.work / "detector.pt", export_model)


if __name__ == "__main__":
    main()
