"""Training batches. Generating a sample costs more than a gradient step on it, so a replay buffer reuses each one."""

import argparse
from collections.abc import Callable, Iterator

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

Samples = dict[str, np.ndarray]  # each field has one row per sample
Batch = dict[str, Tensor]
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
BUFFER_STEP_COUNT = 2000  # training steps for which a sample stays in the replay buffer


class _SampleStream(IterableDataset):
    def __init__(self, generate_samples: Callable[[int], Samples], rng: np.random.Generator, count: int) -> None:
        self.generate_samples = generate_samples
        self.rng = rng
        self.count = count

    def __iter__(self) -> Iterator[Samples]:
        cv2.setNumThreads(1)
        # Forked workers inherit one generator state, and would produce identical samples.
        self.rng.bit_generator.state = np.random.default_rng().bit_generator.state
        while True:
            yield self.generate_samples(self.count)


def iterate_batches(
    generate_samples: Callable[[int], Samples], rng: np.random.Generator, options: argparse.Namespace
) -> Iterator[Batch]:
    """Yield batches on DEVICE. generate_samples(count) runs in worker processes and must draw only from rng."""
    new_count = options.batch // options.reuse
    stream = _SampleStream(generate_samples, rng, new_count)
    context = "fork" if options.workers else None
    loader = DataLoader(stream, None, num_workers=options.workers, multiprocessing_context=context)
    buffer: Batch = {}
    for step, samples in enumerate(loader):
        for name, rows in samples.items():
            if name not in buffer:
                buffer[name] = rows.new_empty((BUFFER_STEP_COUNT, *rows.shape), device=DEVICE)
            buffer[name][step % BUFFER_STEP_COUNT].copy_(rows, non_blocking=True)
        indices = torch.randint(min(step + 1, BUFFER_STEP_COUNT) * new_count, (options.batch,), device=DEVICE)
        yield {name: rows.flatten(0, 1)[indices] for name, rows in buffer.items()}
