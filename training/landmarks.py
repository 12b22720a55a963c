"""Trains data/landmarks.onnx: presence, rotation, expression, and each vertex's position and occlusion."""

from torch import Tensor, nn

from face_tracker_ros.geometry.head_state import CROP_SIZE_PX
from training.archives import MODEL_DIRECTORY
from training.crops import CropGenerator
from training.data_loader import Batch, iterate_batches
from training.landmark_network import LandmarkNetwork, compute_network_losses, create_backbone, split_output
from training.layers import augment_photometric, export_onnx
from training.loop import Losses, parse_training_options, train_network

JITTER_PROBABILITIES = (0.75, 0.21, 0.04)


class CenterContrastNormalization(nn.Module):
    """Uses the statistics of the crop's center, so that a bright background does not flatten a dark face."""

    def forward(self, gray: Tensor) -> Tensor:
        center = gray[..., 24:72, 24:72]
        mean = center.mean((2, 3), keepdim=True)
        contrast = (center - mean).abs().mean((2, 3), keepdim=True) + 1
        return ((gray - mean) / contrast).clamp(-6, 6)


def create_network() -> LandmarkNetwork:
    """About 10 million multiply-adds."""
    backbone = create_backbone(32, [(48, 1), (64, 2), (96, 0)])
    return LandmarkNetwork(CenterContrastNormalization(), backbone, nn.Sequential(nn.Linear(96 * 9, 256), nn.SiLU()))


def compute_losses(network: nn.Module, labels: Batch) -> Losses:
    prediction = split_output(network(augment_photometric(labels["images"])))
    return compute_network_losses(prediction, targets=labels, labels=labels, crop_weights=1.0)


def export_model(network: LandmarkNetwork) -> None:
    input_shape = (1, 1, CROP_SIZE_PX, CROP_SIZE_PX)
    export_onnx(network.create_inference_network(), input_shape, MODEL_DIRECTORY / "landmarks.onnx")


def main() -> None:
    options = parse_training_options(__doc__, steps=60_000, batch=128, reuse=4)
    generator = CropGenerator(options.data, options.work, JITTER_PROBABILITIES)
    batches = iterate_batches(generator.generate_samples, generator.rng, options)
    train_network(create_network(), batches, compute_losses, options, options.work / "landmarks.pt", export_model)


if __name__ == "__main__":
    main()
