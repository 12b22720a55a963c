"""Times the Python API beside MediaPipe Face Mesh and Face Landmarker, which alternate with it on the same frames."""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import cv2
import mediapipe
import numpy as np
from mediapipe.tasks.python import BaseOptions, vision
from skimage import data

from face_tracker_ros import Camera, FaceTracker, Settings
from face_tracker_ros.demo import clip
from face_tracker_ros.sources import open_source
from face_tracker_ros.tracker import warm_up

Clip = Iterable[np.ndarray]  # BGR frames
ProcessFrame = Callable[[np.ndarray, int], int]  # (image, frame index) -> face count

VGA = (640, 480)
FULL_HD = (1920, 1080)
IMAGE_SIZES = [VGA, (320, 240), (1280, 720), FULL_HD, (3840, 2160)]
RATE_HZ = 30
BACKGROUND_FRAME_COUNT = 300
NOISE_PATTERN_COUNT = 8
COLUMNS = [
    "case", "our CPU ms", "Face Mesh's", "ratio", "Face Landmarker's", "ratio", "our CPU ms, median / 99%",
    "99% over Face Mesh's mean", "median wall ms, ours / Face Mesh's", "faces found, ours / Face Mesh's",
]  # fmt: skip
# Reading the outputs charges the tracker for those that it computes on demand.
read_outputs = attrgetter(
    "position", "orientation", "action_units", "vertices", "gaze_direction", "eye_contact", "eye_closure", "speaking"
)


class Case(NamedTuple):
    name: str
    clips: Iterable[Clip]
    image_size: tuple[int, int]
    max_faces: int = 1

    @property
    def label(self) -> str:
        return f"{self.name}, {self.image_size[0]}x{self.image_size[1]}"


def render_noisy_frames(frames: Clip, width: int, height: int) -> Iterator[np.ndarray]:
    """Scale the frames to the image's height, center them, and add sensor noise."""
    noise = np.random.default_rng(0).integers(0, 4, (height + NOISE_PATTERN_COUNT - 1, width, 3), np.uint8)
    for index, frame in enumerate(frames):
        scaled_width = min(width, frame.shape[1] * height // frame.shape[0])
        scaled = cv2.resize(frame, (scaled_width, height))
        margin = width - scaled_width
        padded = cv2.copyMakeBorder(scaled, 0, 0, margin // 2, margin - margin // 2, cv2.BORDER_REPLICATE)
        first_row = index % NOISE_PATTERN_COUNT
        yield cv2.add(padded, noise[first_row : first_row + height])


def tile_faces(frames: list[np.ndarray], column_count: int) -> Iterator[np.ndarray]:
    """Yield two rows of the clip's face, each tile at a different time offset."""
    faces = [frame[8:128, 28:148] for frame in frames + frames[::-1]]
    for index in range(len(faces)):
        tiles = [faces[(index + 29 * tile_index) % len(faces)] for tile_index in range(2 * column_count)]
        yield np.vstack([np.hstack(tiles[:column_count]), np.hstack(tiles[column_count:])])


def pan_image(image: np.ndarray, step_px: int) -> Iterator[np.ndarray]:
    for index in range(BACKGROUND_FRAME_COUNT):
        yield np.roll(image, index * step_px, axis=1)


def read_video(path: Path) -> Iterator[np.ndarray]:
    for frame in open_source(str(path), None).frames:
        yield frame.get_bgr_image()


def list_cases(videos: list[Path]) -> list[Case]:
    clean = clip.load_frames()
    carphone_clips = [clean + clean[::-1], clip.load_occluded_frames()]
    backgrounds = [cv2.cvtColor(image, cv2.COLOR_RGB2BGR) for image in (data.coffee(), data.rocket())]
    backgrounds += [cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) for image in (data.brick(), data.page())]
    cases = [Case("given clips", [read_video(path) for path in videos], VGA)] if videos else []
    cases += [Case("carphone", carphone_clips, size) for size in IMAGE_SIZES]
    for size in (VGA, FULL_HD):
        cases.append(Case("no face, still", [pan_image(image, 0) for image in backgrounds], size))
        cases.append(Case("no face, panning", [pan_image(image, 1) for image in backgrounds], size))
    cases.append(Case("4 faces", [tile_faces(clean, 2)], VGA, max_faces=4))
    cases.append(Case("8 faces", [tile_faces(clean, 4)], (960, 480), max_faces=8))
    return cases


def create_tracker(case: Case) -> ProcessFrame:
    width, height = case.image_size
    tracker = FaceTracker(Camera.from_fov(width, height, 60), Settings(max_faces=case.max_faces))
    return lambda bgr, index: len([read_outputs(face) for face in tracker.track(bgr, index / RATE_HZ)])


def create_peers(case: Case, landmarker_model: Path | None, stack: ExitStack) -> dict[str, ProcessFrame]:
    """Return MediaPipe's trackers, warmed up as ours is. They take RGB images."""
    width, height = case.image_size
    face_mesh = stack.enter_context(mediapipe.solutions.face_mesh.FaceMesh(max_num_faces=case.max_faces))
    peers = {"face_mesh": lambda rgb, index: len(face_mesh.process(rgb).multi_face_landmarks or ())}
    if landmarker_model:
        options = vision.FaceLandmarkerOptions(
            BaseOptions(model_asset_path=str(landmarker_model)),
            running_mode=vision.RunningMode.VIDEO,
            num_faces=case.max_faces,
            output_face_blendshapes=True,
            output_facial_transformation_matrixes=True,
        )
        landmarker = stack.enter_context(vision.FaceLandmarker.create_from_options(options))

        def run_landmarker(rgb: np.ndarray, index: int) -> int:
            image = mediapipe.Image(mediapipe.ImageFormat.SRGB, rgb)
            stamp_ms = 1000 * (index + 1) // RATE_HZ
            return len(landmarker.detect_for_video(image, stamp_ms).face_landmarks)

        peers["landmarker"] = run_landmarker
    for process_frame in peers.values():
        process_frame(np.zeros((height, width, 3), np.uint8), -1)
    return peers


def time_frame(process_frame: ProcessFrame, image: np.ndarray, index: int) -> tuple[int, float, float, int]:
    """Return the frame index, CPU ms over all threads, wall ms, and the face count."""
    cpu_start = time.process_time()
    wall_start = time.perf_counter()
    face_count = process_frame(image, index)
    cpu_ms = 1000 * (time.process_time() - cpu_start)
    wall_ms = 1000 * (time.perf_counter() - wall_start)
    return index, cpu_ms, wall_ms, face_count


def time_interleaved(case: Case, landmarker_model: Path | None, batch_size: int) -> dict[str, np.recarray]:
    """Return each tracker's per-frame records. They alternate every `batch_size` frames, under equal load."""
    records = defaultdict(list)
    for source in case.clips:
        frames = enumerate(render_noisy_frames(source, *case.image_size))
        with ExitStack() as stack:
            tracker = create_tracker(case)
            peers = create_peers(case, landmarker_model, stack)
            while bgr_batch := list(islice(frames, batch_size)):
                records["ours"] += [time_frame(tracker, bgr, index) for index, bgr in bgr_batch]
                rgb_batch = [(index, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)) for index, bgr in bgr_batch]
                for name, peer in peers.items():
                    records[name] += [time_frame(peer, rgb, index) for index, rgb in rgb_batch]
    return {name: np.rec.fromrecords(rows, names="index,cpu_ms,wall_ms,face_count") for name, rows in records.items()}


def format_row(records: dict[str, np.recarray]) -> list[str]:
    ours = records["ours"]
    face_mesh = records["face_mesh"]
    cells = [f"{ours.cpu_ms.mean():.2f}"]
    for name in ("face_mesh", "landmarker"):
        if name in records:
            peer_ms = records[name].cpu_ms.mean()
            cells += [f"{peer_ms:.2f}", f"{peer_ms / ours.cpu_ms.mean():.1f}x"]
        else:
            cells += ["", ""]
    # The first frame of a clip gets a complete search. It counts in the mean, but not in the percentiles.
    median_ms, p99_ms = np.percentile(ours.cpu_ms[ours.index > 0], [50, 99])
    return [
        *cells,
        f"{median_ms:.2f} / {p99_ms:.2f}",
        f"{p99_ms / face_mesh.cpu_ms.mean():.2f}",
        f"{np.median(ours.wall_ms):.2f} / {np.median(face_mesh.wall_ms):.2f}",
        f"{ours.face_count.mean():.2f} / {face_mesh.face_count.mean():.2f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="*", type=Path, help="more clips of one face, for the row 'given clips'")
    parser.add_argument("--landmarker-model", type=Path, help="face_landmarker.task; adds Face Landmarker's columns")
    parser.add_argument("--only", action="append", metavar="TEXT", help="run the rows that contain TEXT; repeatable")
    parser.add_argument(
        "--batch-size",
        type=int,
        default=30,
        help="consecutive frames per tracker (default: 30); at 1, each finds the CPU caches filled by the others",
    )
    args = parser.parse_args()
    cases = [case for case in list_cases(args.videos) if any(text in case.label for text in args.only or [""])]
    if not cases:
        parser.error(f"no row contains any of {args.only}")
    cv2.setNumThreads(1)  # idle workers spin, and their CPU time would be charged to the next tracker
    warm_up()
    print("|", " | ".join(COLUMNS), "|")
    print("|---" * len(COLUMNS) + "|")
    for case in cases:
        records = time_interleaved(case, args.landmarker_model, args.batch_size)
        print("|", " | ".join([case.label, *format_row(records)]), "|", flush=True)


if __name__ == "__main__":
    main()
