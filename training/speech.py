"""Builds data/speech.npz: trains the speech activity GRU on simulated mouth motion."""

import numpy as np
import torch
from scipy.signal import lfilter
from torch import nn

from face_tracker_ros.analysis.speech_activity import (
    HIGH_PASS_DECAY,
    HIGH_PASS_SCALE,
    INPUT_COUNT,
    STEP_CHANGE_SCALE,
    STEP_SECONDS,
)
from training.archives import MODEL_DIRECTORY, create_argument_parser
from training.mouth_motion import SIMULATION_RATE_HZ, simulate_measurement, simulate_motion

HIDDEN_SIZE = 12
SEQUENCE_STEP_COUNT = 64
BATCH_SIZE = 128
LEARNING_RATE = 0.015
HANGOVER_STEP_COUNT = 11  # the label outlasts an utterance, so that the output bridges the gaps between words
# The label is not enforced for this long after it changes.
ONSET_STEP_COUNT = 6
OFFSET_STEP_COUNT = 3


def create_sequence(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each step's inputs, label and weight in the loss."""
    step_times = STEP_SECONDS * np.arange(SEQUENCE_STEP_COUNT + 1)
    motion = simulate_motion(rng, step_times[-1] + STEP_SECONDS)
    frame_times, signals = simulate_measurement(rng, motion)
    changes = np.diff([np.interp(step_times, frame_times, signal) for signal in signals.T]).T
    compressed = np.arcsinh(changes / STEP_CHANGE_SCALE)
    high_pass = np.arcsinh(lfilter([1], [1, -HIGH_PASS_DECAY], changes, axis=0) / HIGH_PASS_SCALE)
    is_speech = motion.is_speech[(step_times[1:] * SIMULATION_RATE_HZ).astype(int)]
    labels = lfilter(np.ones(HANGOVER_STEP_COUNT + 1), [1], is_speech.astype(float)) > 0.5
    weights = np.ones(SEQUENCE_STEP_COUNT)
    # A track starts as silent, so a speaker's first steps are an onset.
    for step in np.flatnonzero(np.diff(labels, prepend=False)):
        weights[step : step + (ONSET_STEP_COUNT if labels[step] else OFFSET_STEP_COUNT)] = 0
    return np.c_[compressed, abs(compressed), high_pass], labels, weights


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--sequences", type=int, default=10_000)
    parser.add_argument("--steps", type=int, default=800)
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    columns = zip(*(create_sequence(rng) for _ in range(options.sequences)), strict=True)
    inputs, labels, weights = (torch.tensor(np.array(column), dtype=torch.float32) for column in columns)

    gru = nn.GRU(INPUT_COUNT, HIDDEN_SIZE, batch_first=True)
    output = nn.Linear(HIDDEN_SIZE, 1)
    parameters = [*gru.parameters(), *output.parameters()]
    optimizer = torch.optim.AdamW(parameters, weight_decay=0.03)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=options.steps, pct_start=0.1)
    for step in range(options.steps):
        batch = torch.randint(options.sequences, (BATCH_SIZE,))
        logits = output(gru(inputs[batch])[0])[..., 0]
        loss = nn.functional.binary_cross_entropy_with_logits(logits, labels[batch], weights[batch])
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        schedule.step()
        if step % 200 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)

    arrays = {
        "input_weights": torch.column_stack([gru.weight_ih_l0, gru.bias_ih_l0]),
        "hidden_weights": torch.column_stack([gru.weight_hh_l0, gru.bias_hh_l0]),
        "output_weights": torch.cat([output.weight[0], output.bias]),
    }
    np.savez(
        MODEL_DIRECTORY / "speech.npz", **{name: array.detach().double().numpy() for name, array in arrays.items()}
    )


if __name__ == "__main__":
    main()
