"""Measures what a depth image adds: the distance and the flatness on renders, the fit to real frames, and the cost."""

import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.exam import print_table
from benchmarks.rendered_heads import CAMERA, RATE_HZ, RenderedHead, generate_heads, sample_trajectory
from face_tracker_ros import Camera, FaceTracker
from face_tracker_ros.analysis.depth import DepthFilter
from face_tracker_ros.structures.sensor_frame import SensorFrame
from training.archives import create_argument_parser

HEAD_SCALES = (0.8, 0.9, 1.0, 1.1)
DISTANCES_M = (0.6, 1.0, 1.6)
DEPTH_FRAME_COUNT = 90
DROPOUT_FRAME_COUNT = 60
HAND_FRAMES = range(60, 80)
NOISE_PER_SQUARED_M = 0.004  # a stereo camera's; it is correlated over NOISE_CELL_PX
NOISE_CELL_PX = 6
HOLE_FRACTION = 0.15
BIWI_CAMERA = Camera(640, 480, 517.679, 517.679, 320, 240.5)
BIWI_FRAME_NUMBERS = range(3, 8)


def simulate_sensor(rng: np.random.Generator, depth_m: np.ndarray) -> np.ndarray:
    """Return uint16 millimeters at half the resolution, with noise, holes, and mixed readings along edges."""
    depth_m = cv2.resize(depth_m, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    cell_shape = CAMERA.height // NOISE_CELL_PX, CAMERA.width // NOISE_CELL_PX
    noise = cv2.resize(rng.normal(size=cell_shape), depth_m.shape, interpolation=cv2.INTER_NEAREST)
    is_hole = cv2.resize(rng.random(cell_shape), depth_m.shape, interpolation=cv2.INTER_NEAREST) < HOLE_FRACTION
    return np.where(is_hole, 0, 1000 * (depth_m + NOISE_PER_SQUARED_M * depth_m**2 * noise)).round().astype(np.uint16)


def measure_distances(rng: np.random.Generator, head: RenderedHead, scale: float, distance_m: float) -> dict[str, list]:
    """Return the errors in percent by condition, and the lowest liveness."""
    trackers = {"without depth": FaceTracker(CAMERA), "with depth": FaceTracker(CAMERA)}
    results = {name: [] for name in (*trackers, "a hand", "after a dropout")}
    for index, pose in enumerate(sample_trajectory(rng, DEPTH_FRAME_COUNT + DROPOUT_FRAME_COUNT, distance_m, 30)):
        image, depth_m = head.render_frame(pose, scale)
        if index in HAND_FRAMES:  # only in the depth image, so that the tracker's occlusion mask is no help
            u, v = CAMERA.project(pose.position + np.array([0, 0.03, 0]))[0].astype(int)
            depth_m[v : v + 100, u - 100 : u + 100] = pose.position[2] - 0.08
        depth = simulate_sensor(rng, depth_m) if index < DEPTH_FRAME_COUNT else None
        for name, tracker in trackers.items():
            has_depth = name == "with depth"
            for face in tracker.track(image, index / RATE_HZ, depth if has_depth else None):
                if has_depth and index in HAND_FRAMES:
                    name = "a hand"
                elif has_depth and depth is None:
                    name = "after a dropout"
                results[name].append(100 * abs(np.linalg.norm(face.position) / np.linalg.norm(pose.position) - 1))
    return results


def print_distance_errors(rng: np.random.Generator, heads: Iterator[RenderedHead]) -> None:
    rows = []
    for scale in HEAD_SCALES:
        runs = [measure_distances(rng, next(heads), scale, distance_m) for distance_m in DISTANCES_M]
        rows.append([scale, *(float(np.mean(np.concatenate([run[name] for run in runs]))) for name in runs[0])])
    print_table(["head scale", *(f"{name}, %" for name in runs[0])], rows)


def print_liveness(rng: np.random.Generator, heads: Iterator[RenderedHead]) -> None:
    """The picture is a video of the same moving head, on a tilted screen."""
    rows = []
    for distance_m in (*DISTANCES_M, 2.2):
        head = next(heads)
        trackers = FaceTracker(CAMERA), FaceTracker(CAMERA)
        screen_m = np.tile(distance_m / np.linspace(0.85, 1.15, CAMERA.width), (CAMERA.height, 1))
        values = [np.nan, np.nan]
        for index, pose in enumerate(sample_trajectory(rng, 2 * RATE_HZ, distance_m, 30)):
            image, depth_m = head.render_frame(pose)
            for column, surface_m in enumerate((depth_m, screen_m)):
                for face in trackers[column].track(image, index / RATE_HZ, simulate_sensor(rng, surface_m)):
                    values[column] = face.liveness
        rows.append([distance_m, *values])
    print_table(["distance, m", "liveness of a head after 2 s", "of its video on a screen"], rows)


def print_real_frames(directory: Path) -> None:
    tracker = FaceTracker(BIWI_CAMERA)
    distances_mm = []
    for index, number in enumerate(BIWI_FRAME_NUMBERS):
        image = cv2.imread(str(directory / f"color_{number}.jpg"))
        depth = cv2.imread(str(directory / f"depth_{number}.png"), cv2.IMREAD_UNCHANGED)
        [face] = tracker.track(image, index / RATE_HZ, depth)
        vertices = face.vertices[face.visibility > 0.5]
        u, v = BIWI_CAMERA.project(vertices).round().astype(int).T
        distances_mm += list(abs(depth[v, u] - 1000 * vertices[:, 2])[depth[v, u] > 0])

    depth_filter = DepthFilter()
    start_seconds = time.process_time()
    for index in range(3000):
        frame = SensorFrame(image, BIWI_CAMERA, index / RATE_HZ, depth)
        depth_filter.update_scale(frame, face.vertices, face.visibility, 1 / RATE_HZ)
    cost_ms = 1000 * (time.process_time() - start_seconds) / 3000
    header = ["real frames: mean distance of the mesh, mm", "median, mm", "flat", "CPU time of depth, µs a face"]
    print_table(header, [[np.mean(distances_mm), np.median(distances_mm), depth_filter.is_flat, 1000 * cost_ms]])


def main() -> None:
    options = create_argument_parser(__doc__).parse_args()
    rng = np.random.default_rng(0)
    print_real_frames(options.data / "rgbd")
    heads = generate_heads(options, rng)
    print_distance_errors(rng, heads)
    print_liveness(rng, heads)


if __name__ == "__main__":
    main()
