"""Measures re-identification over all pairs of photographs, clean and degraded, at the tracker's threshold."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.exam import create_argument_parser, print_table
from face_tracker_ros import Camera
from face_tracker_ros.estimation.verification import verify_detection
from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.structures.sensor_frame import SensorFrame
from face_tracker_ros.tracking.association import MIN_MATCH_LOG_ODDS
from face_tracker_ros.tracking.descriptor import Descriptor, compute_descriptor, compute_match_log_odds
from face_tracker_ros.tracking.tile_schedule import TileSchedule
from training.archives import CALIBRATION_SUBJECTS, read_images

FOV_DEG = 30
IMAGE_HEIGHT_PX = 288
MAX_PHOTOGRAPH_COUNT = 300  # for each set
Degradation = Callable[[np.ndarray], np.ndarray]
Photographs = list[tuple[str, np.ndarray]]  # the subject and the image


class Sample(NamedTuple):
    subject: str
    photograph_index: int
    descriptor: Descriptor


def add_side_light(image: np.ndarray) -> np.ndarray:
    """Warm light from one side, and a third of it on the other."""
    gains = np.interp(np.linspace(0, 1, image.shape[1]), (0.35, 0.65), (1.0, 0.35))
    return (image * gains[:, None] * (0.8, 0.9, 1.0)).astype(np.uint8)


DEGRADATIONS: dict[str, Degradation] = {
    "side light": add_side_light,
    "motion blur": lambda image: cv2.blur(image, (13, 1)),
}


def describe_photographs(photographs: Photographs, degrade: Degradation = np.asarray) -> Iterator[Sample]:
    """Yield the descriptor of the most confident face in each photograph that has one."""
    for index, (subject, photograph) in enumerate(photographs):
        image = degrade(photograph)
        frame = SensorFrame(image, Camera.from_fov(image.shape[1], len(image), FOV_DEG), 0.0)
        detections = TileSchedule(frame.camera, 0, 0).run_all_tiles(image, frame.time)
        best = max(detections, key=lambda detection: detection.score, default=None)
        if best and (detection := verify_detection(frame, best.head, FitConfig())):
            yield Sample(subject, index, compute_descriptor(frame, detection.measurement))


def format_rates(known_samples: list[Sample], new_samples: list[Sample]) -> list[str]:
    genuine_matches: list[bool] = []
    impostor_matches: list[bool] = []
    for known in known_samples:
        for new in new_samples:
            # Each unordered pair of photographs counts once.
            if known.photograph_index < new.photograph_index:
                is_match = compute_match_log_odds(known.descriptor, new.descriptor) >= MIN_MATCH_LOG_ODDS
                (genuine_matches if known.subject == new.subject else impostor_matches).append(is_match)
    return [
        f"{np.mean(genuine_matches):.0%} of {len(genuine_matches)}" if genuine_matches else "no pairs",
        f"{np.mean(impostor_matches):.3%} of {len(impostor_matches)}",
    ]


def load_photographs(archive: Path, get_subject: Callable[[Path], str | None], step: int = 1) -> Photographs:
    """`get_subject` takes a path in the archive, and returns None to skip it."""
    named = ((get_subject(Path(name)), image) for name, image in read_images(archive, cv2.IMREAD_COLOR))
    photographs = []
    for subject, image in islice((entry for entry in named if entry[0]), 0, step * MAX_PHOTOGRAPH_COUNT, step):
        scale = min(IMAGE_HEIGHT_PX / len(image), 1)
        photographs.append((subject, cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)))
    return photographs


def get_calibration_subject(path: Path) -> str | None:
    if not CALIBRATION_SUBJECTS.match(path.as_posix()):
        return None
    return {"london": path.name[:3], "pointing04": path.parts[1]}.get(path.parts[0], path.name)


def main() -> None:
    data_directory = create_argument_parser(__doc__).parse_args().data
    cv2.setNumThreads(1)
    photograph_sets = {
        "studio portraits": load_photographs(data_directory / "train/portraits.zip", get_calibration_subject),
        "FairFace": load_photographs(
            data_directory / "train/fairface.zip", lambda path: str(path) if "val" in path.parts else None, step=4
        ),
        "IMM Frontal": load_photographs(data_directory / "landmarks/imm_frontal.zip", lambda path: path.name[:2]),
        "Pointing'04": load_photographs(data_directory / "train/head_poses.zip", get_calibration_subject, step=4),
    }
    rows = []
    for title, photographs in photograph_sets.items():
        samples = list(describe_photographs(photographs))
        rows.append([title, *format_rates(samples, samples)])
        if title == "studio portraits":
            for name, degrade in DEGRADATIONS.items():
                degraded_samples = list(describe_photographs(photographs, degrade))
                rows.append([f"{title}, {name} in one", *format_rates(samples, degraded_samples)])
                rows.append([f"{title}, {name} in both", *format_rates(degraded_samples, degraded_samples)])
    print_table(["photographs", "pairs of one person that match", "pairs of two people that match"], rows)


if __name__ == "__main__":
    main()
