"""Builds data/eyes.onnx. --work holds the model-labelled photographs and gaze-estimation-adas-0002.xml and .bin."""

from argparse import Namespace
from functools import partial

import numpy as np
import torch

from training.archives import MODEL_DIRECTORY
from training.data_loader import DEVICE
from training.eyes.network import EyeNetwork, compute_losses, export_network
from training.eyes.patch_format import EyePatches
from training.eyes.patches import extract_clutter_textures, extract_patches
from training.eyes.samples import iterate_batches
from training.eyes.teacher import GazeTeacher
from training.loop import parse_training_options, train_network

# Fine-tuning on the denoised labels sharpens eye contact. Training on them throughout raises the gaze error instead.
FINE_TUNING_STEP_COUNT = 800
FINE_TUNING_REUSE = 8


def main() -> None:
    options = parse_training_options(__doc__, steps=30_000, batch=256, reuse=24)
    patches_path = options.work / "eye_patches.npz"
    if not patches_path.exists():
        teacher = GazeTeacher(options.work / "gaze-estimation-adas-0002.xml")
        np.savez(patches_path, **extract_patches(options.data, options.work, teacher))
    with np.load(patches_path) as arrays:
        patches = EyePatches(*(torch.from_numpy(arrays[name]).to(DEVICE, torch.float32) for name in EyePatches._fields))
    textures = torch.from_numpy(extract_clutter_textures(options.data)).to(DEVICE)
    batches = iterate_batches(patches, textures, options.batch, options.reuse)
    export_model = partial(export_network, path=MODEL_DIRECTORY / "eyes.onnx")
    network = EyeNetwork()
    train_network(network, batches, compute_losses, options, options.work / "eyes.pt", export_model)

    patches = patches._replace(
        gaze_angles_rad=patches.denoised_gaze_angles_rad, photo_weight=patches.photo_weight * patches.balancing_weight
    )
    batches = iterate_batches(patches, textures, options.batch, FINE_TUNING_REUSE)
    schedule = Namespace(steps=FINE_TUNING_STEP_COUNT, seconds=options.seconds)
    train_network(network, batches, compute_losses, schedule, options.work / "eyes_fine_tuned.pt", export_model)


if __name__ == "__main__":
    main()
