"""The gaze error against the distance between the pupils, on the Columbia Gaze stills of the evaluation set."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.exam import create_argument_parser, print_table
from face_tracker_ros import Camera, FaceTracker
from face_tracker_ros.sources import open_source

CLIP_PUPIL_DISTANCE_PX = 79
CLIP_FOV_DEG = 15
PUPIL_DISTANCES_PX = (79, 60, 40, 30, 24, 20, 16)
FRAMES_PER_STILL = 5
NOISE_SIGMA = 1.5  # gray levels; downscaling averages away the clip's own noise


def read_stills(path: Path, stride: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield every stride-th labelled image, with its true gaze direction."""
    truth = np.genfromtxt(path.with_suffix(".truth.csv"), delimiter=",", names=True)[::stride]
    directions = {int(row["frame"]): np.array([row["gaze_x"], row["gaze_y"], row["gaze_z"]]) for row in truth}
    for index, frame in enumerate(open_source(str(path)).frames):
        if index in directions:
            yield frame.get_bgr_image(), directions[index]


def measure_gaze(image: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
    """Return a new tracker's gaze direction on the scaled image, or NaN."""
    scaled = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    height, width = scaled.shape[:2]
    tracker = FaceTracker(Camera.from_fov(width, height, CLIP_FOV_DEG))
    noisy = (scaled + rng.normal(0, NOISE_SIGMA, (height, width, 1))).round().clip(0, 255).astype(np.uint8)
    for index in range(FRAMES_PER_STILL):
        faces = tracker.track(noisy, index / 30)
    return np.full(3, np.nan) if not faces or faces[0].gaze_direction is None else faces[0].gaze_direction


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--stride", type=int, default=4, help="use every n-th still")
    options = parser.parse_args()
    paths = sorted((options.exam / "social").glob("gaze_*.mp4"))
    stills = [still for path in paths for still in read_stills(path, options.stride)]
    expected = np.array([direction for _, direction in stills])
    rng = np.random.default_rng(0)
    rows = []
    for distance_px in PUPIL_DISTANCES_PX:
        actual = np.array([measure_gaze(image, distance_px / CLIP_PUPIL_DISTANCE_PX, rng) for image, _ in stills])
        has_gaze = np.isfinite(actual[:, 0])
        errors_deg = np.degrees(np.arccos((actual * expected).sum(1).clip(-1, 1)))
        axis_errors_deg = np.degrees(abs(np.arcsin(actual[:, :2]) - np.arcsin(expected[:, :2])))
        means = np.c_[errors_deg, axis_errors_deg][has_gaze].mean(0).tolist() if has_gaze.any() else ["none"] * 3
        rows.append([distance_px, round(100 * has_gaze.mean()), *means])
    print_table(["pupil distance, px", "with a gaze, %", "mean error, deg", "horizontal", "vertical"], rows)


if __name__ == "__main__":
    main()
