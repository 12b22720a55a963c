"""Measures the share of labeled faces that `--anonymize` leaves uncovered, with the default `max_faces` of 1.

A face is uncovered in a frame if over 1% of its labeled region is outside the masks. The regions are the authors' boxes
in box_*, the hull of MediaPipe Face Mesh's landmarks in queue_* (model-labelled), and the hull of iBUG's 68 landmarks
in the crowds, which are panning mosaics of LFPW and Helen photographs. It needs the benchmark environment.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from zipfile import ZipFile

import cv2
import numpy as np

from benchmarks.exam import create_argument_parser, print_table
from face_tracker_ros import Camera, FaceTracker
from face_tracker_ros.anonymization.anonymizer import MASK_COLOR, TrackedFrame, anonymize_frames
from face_tracker_ros.sources import open_source
from face_tracker_ros.structures.frame import Frame

MAX_UNCOVERED_FRACTION = 0.01
CROWD_WIDTH_PX = 1280
CROWD_HEIGHT_PX = 720
CROWD_CELL_SIZES_PX = (200, 100, 56)
CROWD_FRAME_COUNT = 20
CROWD_PAN_PX_PER_FRAME = 3
FRAME_INTERVAL_NS = 100_000_000

LabeledFrame = tuple[Frame, list[np.ndarray]]  # with the points that span each face


def load_box_clip(path: Path) -> Iterator[LabeledFrame]:
    truth = np.loadtxt(path.with_suffix(".truth.csv"), delimiter=",", skiprows=1)
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    boxes = {int(row[0]): [row[1:3] + corners * row[3:5]] for row in truth}
    for frame in open_source(str(path)).frames:
        yield frame, boxes.get(frame.index, [])


def load_model_labeled_clip(path: Path) -> Iterator[LabeledFrame]:
    import mediapipe

    with mediapipe.solutions.face_mesh.FaceMesh() as face_mesh:
        for frame in open_source(str(path)).frames:
            bgr = frame.get_bgr_image()
            faces = face_mesh.process(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)).multi_face_landmarks or []
            size = bgr.shape[1::-1]
            yield frame, [np.array([(point.x, point.y) for point in face.landmark]) * size for face in faces]


def render_crowd(archive_path: Path, cell_size_px: int) -> Iterator[LabeledFrame]:
    mosaic = np.full((CROWD_HEIGHT_PX, CROWD_WIDTH_PX, 3), 128, np.uint8)
    faces = []
    max_left = CROWD_WIDTH_PX - CROWD_FRAME_COUNT * CROWD_PAN_PX_PER_FRAME - cell_size_px
    cells = product(range(0, max_left + 1, cell_size_px), range(0, CROWD_HEIGHT_PX - cell_size_px + 1, cell_size_px))
    with ZipFile(archive_path) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".jpg"))
        for (left, top), name in zip(cells, np.random.default_rng(cell_size_px).permutation(names), strict=False):
            image = cv2.imdecode(np.frombuffer(archive.read(name), np.uint8), cv2.IMREAD_COLOR)
            cell = cv2.resize(image, (cell_size_px, cell_size_px), interpolation=cv2.INTER_AREA)
            mosaic[top : top + cell_size_px, left : left + cell_size_px] = cell
            text = re.search(r"{(.*)}", archive.read(name.replace(".jpg", ".pts")).decode(), re.DOTALL)[1]
            points = np.array(text.split(), float).reshape(-1, 2) - 1
            faces.append(points * cell_size_px / image.shape[1::-1] + (left, top))
    for index in range(CROWD_FRAME_COUNT):
        shift_px = index * CROWD_PAN_PX_PER_FRAME
        image = np.roll(mosaic, shift_px, axis=1)
        frame = Frame(image, index * FRAME_INTERVAL_NS, image.copy, index=index)
        yield frame, [points + np.array([shift_px, 0]) for points in faces]


def measure_coverage(name: str, labeled_frames: Iterable[LabeledFrame]) -> list:
    """Return a row of the table."""
    pending_labels: deque[list[np.ndarray]] = deque()

    def track_frames() -> Iterator[TrackedFrame]:
        tracker = None
        for frame, faces in labeled_frames:
            tracker = tracker or FaceTracker(Camera.from_fov(*frame.image.shape[1::-1], 60))
            pending_labels.append(faces)
            yield frame, tracker.process(frame.image, frame.stamp)

    uncovered_fractions = []
    masked_fractions = []
    for frame, _ in anonymize_frames(track_frames(), image_rotation_deg=0):
        is_masked = cv2.inRange(frame.image, MASK_COLOR, MASK_COLOR)
        masked_fractions.append(cv2.mean(is_masked)[0] / 255)
        for points in pending_labels.popleft():
            region = cv2.fillConvexPoly(np.zeros_like(is_masked), cv2.convexHull(points.astype(np.int32)), 255)
            uncovered_fractions.append(1 - cv2.mean(is_masked, region)[0] / 255)
    uncovered_count = sum(fraction > MAX_UNCOVERED_FRACTION for fraction in uncovered_fractions)
    uncovered_percent = 100 * uncovered_count / max(1, len(uncovered_fractions))
    return [name, len(uncovered_fractions), uncovered_count, uncovered_percent, 100 * np.mean(masked_fractions)]


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--only", default="", help="a regular expression that selects clips by name")
    options = parser.parse_args()
    clips = {path.stem: load_box_clip(path) for path in sorted(options.exam.glob("real/box_*.mp4"))}
    clips |= {path.stem: load_model_labeled_clip(path) for path in sorted(options.exam.glob("social/queue_*.mp4"))}
    archive_path = options.data / "landmarks" / "in_the_wild.zip"
    clips |= {f"crowd, {size} px each": render_crowd(archive_path, size) for size in CROWD_CELL_SIZES_PX}
    clips["empty_rooms"] = ((frame, []) for frame in open_source(str(options.exam / "real" / "empty_rooms.mp4")).frames)
    rows = [measure_coverage(name, frames) for name, frames in clips.items() if re.search(options.only, name)]
    print_table(["clip", "labeled faces", "uncovered", "uncovered %", "masked % of the image"], rows)


if __name__ == "__main__":
    main()
