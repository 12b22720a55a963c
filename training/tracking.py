"""Trains data/tracking.onnx, the small network for the frames between two runs of the landmark network.

It is distilled from data/landmarks.onnx, and returns the same vector.
"""

import cv2
import numpy as np
from torch import Tensor, nn
from torch.nn.functional import instance_norm

from face_tracker_ros.networks.landmarks import TRACKING_CROP_SIZE
from face_tracker_ros.networks.onnx_session import run_model
from training.archives import MODEL_DIRECTORY
from training.crops import CropGenerator
from training.data_loader import Batch, Samples, iterate_batches
from training.landmark_network import LandmarkNetwork, compute_network_losses, create_backbone, split_output
from training.layers import augment_photometric, export_onnx
from training.loop import Losses, parse_training_options, train_network

JITTER_PROBABILITIES = (0.9, 0.08, 0.02)  # its crops are mostly close to the predicted pose
UNTRACKED_CROP_WEIGHT = 0.2
TEACHER_WEIGHT = 0.7  # in a target; the label has the rest
MAX_TEACHER_ERROR_RAD = 0.17  # beyond this, the target is the label alone
MAX_TEACHER_OCCLUSION = 0.05  # likewise, for the expression


class SqrtContrastNormalization(nn.Module):
    """Two operators, where the landmark network's has ten. The square root limits a bright background's effect."""

    def forward(self, gray: Tensor) -> Tensor:
        return instance_norm(gray.sqrt(), eps=1e-2)


def create_network() -> LandmarkNetwork:
    """About 2 million multiply-adds."""
    hidden_layer = nn.Sequential(nn.Linear(48 * 16, 128), nn.SiLU())
    return LandmarkNetwork(SqrtContrastNormalization(), create_backbone(24, [(32, 1), (48, 1)]), hidden_layer)


def convert_samples(samples: Samples) -> Samples:
    """Add the teacher's output, and downsample the crops with no antialiasing, as the tracker samples the image."""
    outputs = [run_model("landmarks", image[None].astype(np.float32))[0] for image in samples["images"]]
    images = [cv2.resize(image[0], (TRACKING_CROP_SIZE, TRACKING_CROP_SIZE)) for image in samples["images"]]
    return samples | {"teacher_output": np.array(outputs), "images": np.array(images)[:, None]}


def blend_targets(labels: Batch) -> Batch:
    teacher = split_output(labels["teacher_output"])
    weights = TEACHER_WEIGHT * ((teacher["axes"] - labels["axes"]).norm(dim=1) < MAX_TEACHER_ERROR_RAD)
    expression_weights = weights * (labels["occlusion"].mean(1) < MAX_TEACHER_OCCLUSION)
    return labels | {
        "axes": labels["axes"].lerp(teacher["axes"], weights[:, None]),
        "points": labels["points"].lerp(teacher["points"], weights[:, None, None]),
        "expression": labels["expression"].lerp(teacher["expression"].clamp(min=0), expression_weights[:, None]),
    }


def compute_losses(network: nn.Module, labels: Batch) -> Losses:
    prediction = split_output(network(augment_photometric(labels["images"])))
    crop_weights = labels["is_tracked"].clamp(min=UNTRACKED_CROP_WEIGHT)
    losses = compute_network_losses(prediction, blend_targets(labels), labels, crop_weights)
    return losses | {"expression": 2 * losses["expression"]}


def export_model(network: LandmarkNetwork) -> None:
    input_shape = (1, 1, TRACKING_CROP_SIZE, TRACKING_CROP_SIZE)
    export_onnx(network.create_inference_network(), input_shape, MODEL_DIRECTORY / "tracking.onnx")


def main() -> None:
    options = parse_training_options(__doc__, steps=30_000, batch=256, reuse=4)
    generator = CropGenerator(options.data, options.work, JITTER_PROBABILITIES)
    batches = iterate_batches(lambda count: convert_samples(generator.generate_samples(count)), generator.rng, options)
    train_network(create_network(), batches, compute_losses, options, options.work / "tracking.pt", export_model)


if __name__ == "__main__":
    main()
