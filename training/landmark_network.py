"""The architecture and the losses that the landmark network and the tracking network share."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from face_tracker_ros.geometry.head_state import CROP_SIZE_PX
from face_tracker_ros.geometry.mesh import load_mesh
from face_tracker_ros.networks import tensor_format
from training.data_loader import DEVICE, Batch
from training.layers import ResidualBlock, create_convolution, use_mixed_precision
from training.loop import Losses

# Per expression: the weight of a photograph's model-made label relative to a render's exact one, and the importance.
PHOTO_EXPRESSION_WEIGHTS = torch.tensor([0.3, 0.3, 0.3, 0.3, 1.0, 0.2, 0.2, 0.6, 1.0, *[0.3] * 7], device=DEVICE)
EXPRESSION_WEIGHTS = torch.tensor([*[1.0] * 8, 2.0, *[0.2] * 7], device=DEVICE)


class LandmarkNetwork(nn.Module):
    """Maps a gray crop to the output vector that tensor_format describes."""

    def __init__(self, normalization: nn.Module, convolutions: list[nn.Module], hidden_layer: nn.Sequential) -> None:
        super().__init__()
        vertex_count = len(load_mesh().names)
        self.normalization = normalization
        self.body = nn.Sequential(*convolutions, nn.Flatten())
        self.hidden_layer = hidden_layer
        self.head = nn.Linear(hidden_layer[0].out_features, tensor_format.VERTEX_ROWS_OFFSET + 4 * vertex_count)
        nn.init.zeros_(self.head.weight)
        self.register_buffer("scale", torch.ones(self.head.out_features))
        self.register_buffer("offset", torch.zeros(self.head.out_features))
        coordinates = slice(tensor_format.VERTEX_ROWS_OFFSET, tensor_format.VERTEX_ROWS_OFFSET + 2 * vertex_count)
        self.scale[tensor_format.AXES_OFFSET : tensor_format.ROTATION_ERROR_INDEX] = 0.2
        self.scale[tensor_format.COEFFICIENTS_OFFSET : tensor_format.VERTEX_ROWS_OFFSET] = 0.2
        self.scale[coordinates] = 4
        self.offset[coordinates] = CROP_SIZE_PX / 2
        self.offset[tensor_format.ROTATION_ERROR_INDEX] = -2

    def forward(self, gray: Tensor) -> Tensor:
        normalized = self.normalization(gray)
        with use_mixed_precision():
            features = self.body(normalized)
        return self.head(self.hidden_layer(features.float())) * self.scale + self.offset

    @torch.no_grad()
    def create_inference_network(self) -> nn.Sequential:
        """Fold scale and offset into the last layer."""
        head = copy.deepcopy(self.head)
        head.weight *= self.scale[:, None]
        head.bias.mul_(self.scale).add_(self.offset)
        return nn.Sequential(self.normalization, self.body, self.hidden_layer, head)


def create_backbone(stem_channels: int, stages: list[tuple[int, int]]) -> list[nn.Module]:
    """A stride-4 stem, then for each (channels, residual block count) a stage at half the resolution."""
    layers = [create_convolution(1, stem_channels, 4, 6)]
    input_channels = stem_channels
    for channels, block_count in stages:
        layers.append(create_convolution(input_channels, channels, 2))
        layers += [ResidualBlock(channels) for _ in range(block_count)]
        input_channels = channels
    return layers


def split_output(output: Tensor) -> Batch:
    rows = output[:, tensor_format.VERTEX_ROWS_OFFSET :].view(len(output), 4, -1)
    return {
        "presence": output[:, tensor_format.PRESENCE_INDEX],
        "axes": output[:, tensor_format.AXES_OFFSET : tensor_format.ROTATION_ERROR_INDEX],
        "log_rotation_error": output[:, tensor_format.ROTATION_ERROR_INDEX],
        "expression": output[:, tensor_format.COEFFICIENTS_OFFSET : tensor_format.VERTEX_ROWS_OFFSET],
        "points": rows[:, : tensor_format.ERROR_ROW],
        "log_point_errors": rows[:, tensor_format.ERROR_ROW],
        "occlusion": rows[:, tensor_format.OCCLUSION_ROW],
    }


def compute_distance(first: Tensor, second: Tensor, epsilon: float) -> Tensor:
    return (first - second).square().sum(1).add(epsilon).sqrt()


def compute_weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (weights * values).mean() / weights.mean().clamp(min=1e-6)


def compute_uncertainty_weighted_loss(error: Tensor, log_expected_error: Tensor, weights: Tensor) -> Tensor:
    return compute_weighted_mean(error, weights * torch.exp(-0.7 * log_expected_error.detach()))


def compute_calibration_loss(error: Tensor, log_expected_error: Tensor, weights: Tensor) -> Tensor:
    """Negative log-likelihood of an exponential distribution: minimal where the expected error is the mean error."""
    return compute_weighted_mean(error.detach() * torch.exp(-log_expected_error) + log_expected_error, weights)


def compute_network_losses(prediction: Batch, targets: Batch, labels: Batch, crop_weights: Tensor | float) -> Losses:
    """Regress the targets, but calibrate the expected errors against the labels."""
    label_weights = labels["presence"] * (1 - 0.4 * labels["is_photo"])
    weights = label_weights * crop_weights
    point_errors = compute_distance(prediction["points"], targets["points"], 1e-4)
    rotation_error = compute_distance(prediction["axes"], targets["axes"], 1e-6)
    true_point_errors = compute_distance(prediction["points"], labels["points"], 1e-4)
    true_rotation_error = compute_distance(prediction["axes"], labels["axes"], 1e-6)
    # A head that counts as absent, such as one seen from behind, must still get a large expected error.
    calibration_weights = label_weights + 0.1 * (1 - labels["presence"]) * labels["has_head"]
    calibration = compute_calibration_loss(true_point_errors, prediction["log_point_errors"], label_weights[:, None])
    calibration += compute_calibration_loss(true_rotation_error, prediction["log_rotation_error"], calibration_weights)
    # A negative coefficient is clipped at inference, so it costs little where the label is 0.
    expression = prediction["expression"]
    expression = torch.where((labels["expression"] < 0.02) & (expression < 0), 0.1 * expression, expression)
    source_weights = 1 + labels["is_photo"][:, None] * (PHOTO_EXPRESSION_WEIGHTS - 1)
    expression_weights = (labels["presence"] * crop_weights)[:, None] * EXPRESSION_WEIGHTS * source_weights
    occlusion = binary_cross_entropy_with_logits(prediction["occlusion"], targets["occlusion"], reduction="none")
    is_exact = label_weights.floor() * labels["is_tracked"]
    return {
        "points": compute_uncertainty_weighted_loss(point_errors, prediction["log_point_errors"], weights[:, None]),
        "rotation": 12 * compute_uncertainty_weighted_loss(rotation_error, prediction["log_rotation_error"], weights),
        # Squared, as under an absolute error the best estimate of a rare, faint expression is always 0.
        "expression": 60 * (expression_weights * (expression - targets["expression"]).square()).mean(),
        "calibration": 0.15 * calibration,
        "occlusion": 2 * (labels["has_head"][:, None] * occlusion).mean(),
        "presence": 2.5 * binary_cross_entropy_with_logits(prediction["presence"], targets["presence"]),
        "_rotation_deg": torch.rad2deg(compute_weighted_mean(true_rotation_error.detach(), is_exact)),
    }
