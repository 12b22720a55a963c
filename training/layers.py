"""Network building blocks, batched photometric augmentation, and ONNX export."""

import copy
from pathlib import Path

import torch
from torch import Tensor, nn

from training.data_loader import DEVICE

# A CPU without bfloat16 instructions emulates them, at a fraction of float32's speed.
HAS_BFLOAT16 = DEVICE.type == "cuda" or any(
    is_supported for name, is_supported in torch.cpu.get_capabilities().items() if "bf16" in name
)


def create_convolution(
    input_channels: int, output_channels: int, stride: int = 1, kernel_size: int = 3, dilation: int = 1
) -> nn.Sequential:
    """Convolution, batch normalization and ReLU, which export as one fused operator."""
    padding = dilation * ((kernel_size - stride + 1) // 2)
    convolution = nn.Conv2d(input_channels, output_channels, kernel_size, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(output_channels), nn.ReLU(True))


class ResidualBlock(nn.Module):
    def __init__(self, channels: int, dilation: int = 1) -> None:
        super().__init__()
        self.branch = create_convolution(channels, channels, dilation=dilation)[:2]

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.branch(features))


def use_mixed_precision(is_enabled: bool = True) -> torch.autocast:
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=is_enabled and HAS_BFLOAT16)


def augment_photometric(images: Tensor) -> Tensor:
    """Apply a random gamma, exposure and sensor noise to each image of a uint8 batch. Return floats in 0 to 255."""
    gamma, exposure, noise_level, black_level = torch.rand(4, len(images), 1, 1, 1, device=images.device)
    is_low_light = exposure < 0.1
    gain = torch.where(is_low_light, 0.1 + 5 * exposure, 0.7 + 0.7 * exposure**2)
    noise_sigma = 0.3 + 4 * torch.where(is_low_light, noise_level, noise_level**4)
    offset = torch.where(is_low_light, 16 * black_level, 40 * black_level**12)
    toned = (images / 255).pow_(torch.exp(0.8 * gamma - 0.4)).mul_(255 * gain).add_(offset)
    return toned.addcmul_(torch.randn_like(toned), noise_sigma).clamp_(0, 255)


def export_onnx(network: nn.Module, input_shape: tuple[int, ...], path: Path, has_dynamic_size: bool = False) -> None:
    """Write the network atomically. input_shape is (batch, channel, height, width)."""
    partial_path = path.with_suffix(".part")
    torch.onnx.export(
        copy.deepcopy(network).cpu().eval(),
        (torch.zeros(input_shape),),
        partial_path,
        input_names=["gray"],
        output_names=["output"],
        dynamic_axes={"gray": {2: "height", 3: "width"}} if has_dynamic_size else None,
        opset_version=13,
        dynamo=False,
    )
    partial_path.replace(path)
