"""Tracks the clips of the evaluation set in this process, for benchmarks that need more than its score.py prints."""

import argparse
import runpy
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from face_tracker_ros import ACTION_UNITS, Camera, FaceTracker
from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.sources import open_source

COLUMNS = ["tracked", "confidence", "x", "y", "z", "qx", "qy", "qz", "qw", "nose_u", "nose_v", *ACTION_UNITS]
ScoredClip = Any  # score.py's Clip: the ground truth in `truth`, and the tracker's rows in `seen`


def create_argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--exam", type=Path, default=Path("../shared/exam"), help="the evaluation set's directory")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the data sets' directory")
    return parser


def print_table(header: list[str], rows: list[list[Any]]) -> None:
    """Print a Markdown table."""
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row), "|")
    print(flush=True)


def parse_rotations(rows: np.ndarray) -> Rotation:
    """Return the orientation of one ground truth row, or of an array of them."""
    return Rotation.from_quat(np.transpose([rows[name] for name in ("qx", "qy", "qz", "qw")]))


class Recording:
    """One decoded clip, with its camera and ground truth."""

    def __init__(self, video_path: Path, scorer: dict[str, Any]) -> None:
        self.name = video_path.stem
        self.is_rendered = video_path.parent.name == "rendered"
        self.frames = list(open_source(str(video_path)).frames)
        height, width = self.frames[0].image.shape[:2]
        self.camera = Camera.from_fov(width, height, scorer["FIELD_OF_VIEW"][video_path.parent.name])
        truth = np.genfromtxt(video_path.with_suffix(".truth.csv"), delimiter=",", names=True)
        self.truth = truth[truth["frame"] < len(self.frames)]
        self._scorer = scorer

    def track_frames(self, config: FitConfig | None = None, images: dict[int, np.ndarray] | None = None) -> ScoredClip:
        """Track `images`, which are keyed by frame index, or by default all of the clip's frames."""
        images = images or {index: frame.image for index, frame in enumerate(self.frames)}
        tracker = FaceTracker(self.camera, fit_config=config)
        rows = np.zeros((len(self.frames), len(COLUMNS)))
        for index, image in images.items():
            for face in tracker.track(image, self.frames[index].stamp):
                nose = self.camera.project(face.point("nose_tip"))[0]
                rows[index] = [1, face.confidence, *face.position, *face.orientation, *nose, *face.action_units]
        truth = self.truth[np.isin(self.truth["frame"], list(images))]
        results = np.rec.fromarrays(rows.T, names=COLUMNS)[truth["frame"].astype(int)]
        return self._scorer["Clip"](self.name, self.is_rendered, truth, results)


class EvaluationSet:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._scorer = runpy.run_path(str(directory / "score.py"))

    def load_recordings(self, *patterns: str) -> Iterator[Recording]:
        """Yield the rendered and real clips whose GROUP/NAME ends with one of the glob patterns."""
        for group in self._scorer["FIELD_OF_VIEW"]:
            for path in sorted((self._directory / group).glob("*.mp4")):
                if any(fnmatch(f"{group}/{path.stem}", f"*{pattern}") for pattern in patterns):
                    yield Recording(path, self._scorer)

    def compute_metrics(self, clips: list[ScoredClip]) -> dict[str, float]:
        return self._scorer["score"](clips)[0]
