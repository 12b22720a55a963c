"""Location of the shipped mesh and models."""

from pathlib import Path

DATA_DIRECTORY = Path(__file__).resolve().parent / "data"
