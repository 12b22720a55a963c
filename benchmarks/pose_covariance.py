"""Compares Face.pose_covariance with the measured error, on renders of many heads and on the evaluation set."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation
from scipy.stats import chi2

from benchmarks.depth import simulate_sensor
from benchmarks.exam import EvaluationSet, parse_rotations, print_table
from benchmarks.rendered_heads import CAMERA, RATE_HZ, HeadPose, RenderedHead, generate_heads, sample_trajectory
from face_tracker_ros import Face, FaceTracker
from training.archives import create_argument_parser

HEAD_COUNT = 30
FRAME_COUNT = 60
DEPTH_FRAME_COUNT = 40
MIN_VISIBLE_FRACTION = 0.6
COVERAGE = 0.95


def normalize_errors(face: Face, truth: HeadPose) -> np.ndarray:
    """Return the errors in standard deviations: translations across, across and along the ray, then rotations."""
    ray_axes = Rotation.align_vectors(face.position, [0, 0, 1])[0].as_matrix()
    camera_from_ray = np.kron(np.eye(2), ray_axes)
    rotation_error = Rotation.from_matrix(face.camera_from_head @ truth.camera_from_head.T).as_rotvec()
    errors = np.r_[face.position - truth.position, rotation_error] @ camera_from_ray
    return errors / np.sqrt(np.diag(camera_from_ray.T @ face.pose_covariance @ camera_from_ray))


def track_renders(rng: np.random.Generator, heads: Iterator[RenderedHead]) -> dict[str, list[np.ndarray]]:
    errors = {"renders": [], "renders with depth": [], "renders after a depth dropout": []}
    for _ in range(HEAD_COUNT):
        head = next(heads)
        tracker = FaceTracker(CAMERA)
        depth_tracker = FaceTracker(CAMERA)
        blur_px = rng.choice([1, 1, 3, 7])
        poses = sample_trajectory(rng, FRAME_COUNT, 1 / rng.uniform(0.5, 2), rng.uniform(10, 60))
        for index, pose in enumerate(poses):
            image, depth_m = head.render_frame(pose)
            image = cv2.blur(image, (blur_px, 1))
            errors["renders"] += [normalize_errors(face, pose) for face in tracker.track(image, index / RATE_HZ)]
            depth = simulate_sensor(rng, depth_m) if index < DEPTH_FRAME_COUNT else None
            name = "renders after a depth dropout" if depth is None else "renders with depth"
            errors[name] += [
                normalize_errors(face, pose) for face in depth_tracker.track(image, index / RATE_HZ, depth)
            ]
    return errors


def track_evaluation_set(directory: Path) -> list[np.ndarray]:
    errors = []
    for recording in EvaluationSet(directory).load_recordings("rendered/*"):
        tracker = FaceTracker(recording.camera)
        for frame, row in zip(recording.frames, recording.truth, strict=True):
            faces = tracker.track(frame.image, frame.stamp)
            if faces and row["visible"] >= MIN_VISIBLE_FRACTION:
                truth = HeadPose(np.array([row[axis] for axis in "xyz"]), parse_rotations(row).as_matrix())
                errors.append(normalize_errors(faces[0], truth))
    return errors


def summarize_errors(errors: np.ndarray) -> list[float]:
    squares = errors**2
    sigma_ratios = [float(np.sqrt(squares[:, axes].mean())) for axes in ([0, 1], [2], [3, 4], [5])]
    return [*sigma_ratios, 100 * float((squares.sum(1) < chi2.ppf(COVERAGE, 6)).mean())]


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--exam", type=Path, default=Path("../shared/exam"), help="the evaluation set's directory")
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    errors = track_renders(rng, generate_heads(options, rng))
    errors["evaluation set"] = track_evaluation_set(options.exam)
    header = ["RMS error / sigma", "lateral", "range", "tilt", "roll", f"% inside the {COVERAGE:.0%} ellipsoid"]
    print_table(header, [[name, *summarize_errors(np.array(values))] for name, values in errors.items()])


if __name__ == "__main__":
    main()
