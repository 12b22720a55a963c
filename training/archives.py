"""Command-line options and zip archive access that all training steps share."""

import argparse
import os
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

MODEL_DIRECTORY = Path(__file__).resolve().parents[1] / "face_tracker_ros" / "data"
HELD_OUT_SUBJECTS = ("Person05", "Person06", "Person07")  # of Pointing'04; excluded from the embedding's training
# Excluded from the embedding's projection, to set its threshold: those, the Canadian set, London numbers 2 modulo 4.
CALIBRATION_SUBJECTS = re.compile(r"pointing04/Person0[567]/|canada/|london/\w+/\d([02468][26]|[13579][048])_")


def create_argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="directory of the data sets")
    parser.add_argument(
        "--work", type=Path, default=Path("out/training"), help="directory for labels, renders and checkpoints"
    )
    parser.add_argument("--workers", type=int, default=os.cpu_count(), help="processes that generate samples")
    return parser


def read_images(archive: Path, flags: int = cv2.IMREAD_GRAYSCALE) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the name and the decoded image of each archive member, sorted by name."""
    with zipfile.ZipFile(archive) as files:
        for name in sorted(files.namelist()):
            if name.endswith((".jpg", ".png")):
                yield name, cv2.imdecode(np.frombuffer(files.read(name), np.uint8), flags)
