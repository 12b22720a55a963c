"""The training loop that all networks share. It uses a GPU if there is one."""

import argparse
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from training.archives import create_argument_parser
from training.data_loader import DEVICE, Batch

Losses = dict[str, Tensor]
CHECKPOINT_PERIOD_STEPS = 2000
AVERAGING_PERIOD_STEPS = 10
WARM_UP_STEP_COUNT = 200
DECAY_FRACTION = 0.8  # of the training run, over which the learning rate decreases linearly
PEAK_LEARNING_RATE = 3e-3  # of Muon; AdamW takes a third of it


def parse_training_options(description: str | None, steps: int, batch: int, reuse: int) -> argparse.Namespace:
    parser = create_argument_parser(description)
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--seconds", type=float, default=math.inf, help="shorten the schedule to end in this time")
    parser.add_argument("--batch", type=int, default=batch)
    parser.add_argument("--reuse", type=int, default=reuse, help="mean number of batches that contain a sample")
    return parser.parse_args()


class Muon(torch.optim.Optimizer):
    """Orthogonalized momentum (Jordan et al., 2024).

    torch.optim.Muon takes no convolution kernels, and always computes in bfloat16, which is slow on most CPUs.
    """

    MOMENTUM = 0.95
    WEIGHT_DECAY = 0.03
    NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)

    def __init__(self, weights: list[Tensor]) -> None:
        super().__init__(weights, {"lr": 0.0})
        for weight in weights:
            self.state[weight]["momentum"] = torch.zeros_like(weight)

    @torch.no_grad()
    def step(self) -> None:
        learning_rate = self.param_groups[0]["lr"]
        for weight in self.param_groups[0]["params"]:
            momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - self.MOMENTUM)
            matrix = weight.grad.lerp(momentum, self.MOMENTUM).flatten(1)
            gain = 0.2 * math.sqrt(max(matrix.shape))  # matches the RMS of an AdamW update
            update = self._orthogonalize(matrix).reshape(weight.shape).mul(gain).add_(weight, alpha=self.WEIGHT_DECAY)
            weight.sub_(update, alpha=learning_rate)

    def _orthogonalize(self, matrix: Tensor) -> Tensor:
        if matrix.shape[0] > matrix.shape[1]:
            return self._orthogonalize(matrix.T).T
        linear, cubic, quintic = self.NEWTON_SCHULZ_COEFFICIENTS
        matrix = (matrix / (matrix.norm() + 1e-12)).to(torch.bfloat16 if matrix.is_cuda else torch.float32)
        for _ in range(5):
            gram = matrix @ matrix.T
            matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
        return matrix.float()


def create_optimizers(network: nn.Module) -> list[torch.optim.Optimizer]:
    """Muon for the hidden weight matrices; AdamW for biases, normalization and modules named "head"."""
    hidden_weights, other_weights = [], []
    for name, weight in network.named_parameters():
        is_hidden = weight.ndim > 1 and "head" not in name.split(".")
        (hidden_weights if is_hidden else other_weights).append(weight)
    return [Muon(hidden_weights), torch.optim.AdamW(other_weights, weight_decay=0.0)]


def train_network(
    network: nn.Module,
    batches: Iterator[Batch],
    compute_losses: Callable[[nn.Module, Batch], Losses],
    options: argparse.Namespace,
    checkpoint_path: Path,
    export_model: Callable[[nn.Module], None],
) -> None:
    """Minimize the sum of the losses, resuming from checkpoint_path. Losses named "_*" are only logged.

    export_model receives the moving average of the network at each checkpoint.
    """
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high" if DEVICE.type == "cuda" else "highest")
    network.to(DEVICE, memory_format=torch.channels_last)
    optimizers = create_optimizers(network)
    averaging_function = torch.optim.swa_utils.get_ema_multi_avg_fn(0.95)
    average = torch.optim.swa_utils.AveragedModel(network, multi_avg_fn=averaging_function, use_buffers=True)
    components = [network, average, *optimizers]
    step = 0
    if checkpoint_path.exists():
        step, states = torch.load(checkpoint_path, DEVICE)
        for component, state in zip(components, states, strict=True):
            component.load_state_dict(state)

    def run_step(batch: Batch) -> Losses:
        network.zero_grad()
        losses = compute_losses(network, batch)
        sum(loss for name, loss in losses.items() if not name.startswith("_")).backward()
        for optimizer in optimizers:
            optimizer.step()
        return {name: loss.detach() for name, loss in losses.items()}

    start_time = time.monotonic()
    loss_history = []
    progress = step / options.steps
    while progress < 1:
        step += 1
        progress = max(step / options.steps, (time.monotonic() - start_time) / options.seconds)
        factor = min(step / WARM_UP_STEP_COUNT, 1, 0.01 + max(1 - progress, 0) / DECAY_FRACTION)
        for optimizer, peak in zip(optimizers, (PEAK_LEARNING_RATE, PEAK_LEARNING_RATE / 3), strict=True):
            optimizer.param_groups[0]["lr"] = peak * factor
        losses = run_step(next(batches))
        if step % AVERAGING_PERIOD_STEPS == 0 or progress >= 1:
            average.update_parameters(network)
            loss_history.append(torch.stack([loss.float() for loss in losses.values()]))
        if step % CHECKPOINT_PERIOD_STEPS == 0 or progress >= 1:
            means = zip(losses, torch.stack(loss_history).mean(0).tolist(), strict=True)
            print(time.strftime("%X"), step, *(f"{name} {mean:.3f}" for name, mean in means), flush=True)
            loss_history.clear()
            torch.save((step, [component.state_dict() for component in components]), checkpoint_path)
            export_model(average.module)
