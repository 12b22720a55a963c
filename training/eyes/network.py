"""The eye network, its losses and its export."""

import copy
import math
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from face_tracker_ros.networks import eye_format
from training.data_loader import Batch
from training.layers import create_convolution, use_mixed_precision
from training.loop import Losses

EYE_FEATURE_COUNT = 96
JOINT_FEATURE_COUNT = 96
MAX_GAZE_CLOSURE = 0.15  # the gaze is held during a blink, so there the lids need not be told from a downward gaze
HEAD_INPUT_GAIN = 4.0  # brings the head's direction to the scale of the eye features


class EyeNetwork(nn.Module):
    """A convolutional encoder that both eyes share, then a perceptron over both eyes and the head's direction."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            create_convolution(1, 24, stride=4, kernel_size=6),
            create_convolution(24, 24),
            create_convolution(24, 48, stride=2),
            nn.Flatten(),
            nn.Linear(48 * (eye_format.CROP_HEIGHT_PX // 8) * (eye_format.CROP_WIDTH_PX // 8), EYE_FEATURE_COUNT),
            nn.ReLU(),
        )
        self.perceptron = nn.Sequential(
            nn.Linear(2 * EYE_FEATURE_COUNT + 2, JOINT_FEATURE_COUNT),
            nn.ReLU(),
            nn.Linear(JOINT_FEATURE_COUNT, JOINT_FEATURE_COUNT),
            nn.ReLU(),
        )
        self.head = nn.ModuleDict(
            {
                "output": nn.Linear(JOINT_FEATURE_COUNT, eye_format.OUTPUT_SIZE),
                "points": nn.Linear(EYE_FEATURE_COUNT, 4),
            }
        )

    def forward(self, crops: Tensor, head: Tensor) -> Tensor:
        return self.decode_features(self.encoder(crops), head)

    def decode_features(self, features: Tensor, head: Tensor) -> Tensor:
        joint = torch.cat([features.view(-1, 2 * EYE_FEATURE_COUNT), HEAD_INPUT_GAIN * head], 1)
        return self.head["output"](self.perceptron(joint))


def compute_weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


def compute_distances(predictions: Tensor, labels: Tensor) -> Tensor:
    return (((predictions - labels.nan_to_num()) ** 2).sum(-1) + 1e-6).sqrt()


def compute_scale_loss(errors: Tensor, log_scales: Tensor) -> Tensor:
    """Laplace likelihood of the scale alone: its minimum is at the expected error."""
    return errors.detach() * (-log_scales).exp() + log_scales


def compute_losses(network: EyeNetwork, batch: Batch) -> Losses:
    with use_mixed_precision():
        features = network.encoder(batch["crops"].flatten(0, 1)[:, None].float()).float()
    output = network.decode_features(features, batch["head"])
    has_closure = batch["closure"].isfinite()
    has_visibility = batch["visibility"].isfinite()
    has_gaze = batch["gaze_angles"][:, 0].isfinite()
    closure = batch["closure"].nan_to_num()
    visibility = batch["visibility"].nan_to_num()
    is_visible = has_closure & (batch["visibility"] != 0)
    is_open = is_visible & (closure < 0.6)

    gaze_angles = output.narrow(1, eye_format.GAZE_ANGLES, 2)
    gaze_errors = compute_distances(gaze_angles, batch["gaze_angles"])
    # Each axis has its own loss, so that the noisier labels of the pitch do not weaken the gradient of the yaw.
    axis_errors = compute_distances(gaze_angles[..., None], batch["gaze_angles"][..., None])
    gaze_log_errors = output[:, eye_format.GAZE_LOG_ERROR]
    # Clear images count for more, by the square root of their precision.
    is_gaze_trained = has_gaze & ((batch["visibility"] != 0) & (closure < MAX_GAZE_CLOSURE)).any(1)
    gaze_weights = is_gaze_trained * (-0.5 * (gaze_log_errors.detach() - math.log(0.1))).exp().clamp(max=2)
    gaze_scale_losses = compute_scale_loss(gaze_errors, gaze_log_errors)
    closure_logits = output.narrow(1, eye_format.CLOSURE_LOGITS, 2)
    closure_entropies = functional.binary_cross_entropy_with_logits(closure_logits, closure, reduction="none")
    closure_errors = (closure_logits.sigmoid() - closure).abs() + 0.01
    closure_log_errors = output.narrow(1, eye_format.CLOSURE_LOG_ERRORS, 2)
    visibility_logits = output.narrow(1, eye_format.VISIBILITY_LOGITS, 2)
    visibility_entropies = functional.binary_cross_entropy_with_logits(visibility_logits, visibility, reduction="none")
    opening_errors_mm = (10 * output.narrow(1, eye_format.OPENINGS, 2) - batch["openings_mm"]).abs()
    point_errors_mm = compute_distances(3 * network.head["points"](features).view(-1, 2, 2, 2), batch["points"])
    has_point = is_open[..., None] & batch["points"][..., 0].isfinite()
    return {
        "gaze": 20 * compute_weighted_mean(axis_errors.sum(1), gaze_weights),
        # The error from a model's label is not the true error, so only renders train the expected error.
        "gaze_scale": 0.3 * compute_weighted_mean(gaze_scale_losses, batch["is_rendered"]),
        "closure": 3 * compute_weighted_mean(closure_entropies, is_visible),
        "closure_scale": 0.1
        * compute_weighted_mean(compute_scale_loss(closure_errors, closure_log_errors), is_visible),
        "visibility": compute_weighted_mean(visibility_entropies, has_visibility),
        "opening": 0.4 * compute_weighted_mean(opening_errors_mm, batch["visibility"] != 0),
        "points": 0.6 * compute_weighted_mean(point_errors_mm, has_point),
        "_gaze_deg": compute_weighted_mean(gaze_errors.rad2deg(), is_gaze_trained),
    }


def export_network(network: nn.Module, path: Path) -> None:
    crops = torch.zeros(2, 1, eye_format.CROP_HEIGHT_PX, eye_format.CROP_WIDTH_PX)
    torch.onnx.export(
        copy.deepcopy(network).cpu().eval(),
        (crops, torch.zeros(1, 2)),
        path,
        input_names=["crops", "head"],
        output_names=["out"],
        opset_version=13,
        dynamo=False,
    )
