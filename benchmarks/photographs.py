"""Starts the tracker on photographs that it was not trained on, each held for 8 frames."""

import csv
import io
import zipfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from benchmarks.exam import create_argument_parser, print_table
from face_tracker_ros import ACTION_UNITS, Camera, Face, FaceTracker, Settings
from training.archives import read_images
from training.photos import is_held_out

FRAME_COUNT = 8


def track_photograph(image: np.ndarray, fov_deg: float = 40, max_faces: int = 1) -> tuple[list[Face], Camera]:
    """Return the faces of the last frame."""
    height, width = image.shape[:2]
    tracker = FaceTracker(Camera.from_fov(width, height, fov_deg), Settings(max_faces=max_faces))
    for index in range(FRAME_COUNT):
        faces = tracker.track(image, index / 30)
    return faces, tracker.camera


def find_nearest_face(faces: list[Face], camera: Camera, nose_px: np.ndarray, max_distance_px: float) -> Face | None:
    def compute_distance_px(face: Face) -> float:
        return np.linalg.norm(camera.project(face.point("nose_tip"))[0] - nose_px)

    face = min(faces, key=compute_distance_px, default=None)
    return face if face is not None and compute_distance_px(face) < max_distance_px else None


def read_landmarks(files: zipfile.ZipFile, image_name: str) -> np.ndarray:
    """Return the points of the .pts file beside an image, in pixels from 0."""
    lines = files.read(image_name[:-3] + "pts").decode().splitlines()
    return np.array([line.split() for line in lines if line.strip()[:1] in set("-0123456789")], float) - 1


def report_nose_accuracy(archive: Path) -> None:
    """Some photographs show several people and only one is labeled, so the nearest of up to 8 faces counts."""
    files = zipfile.ZipFile(archive)
    outcomes = []
    for name, image in read_images(archive, cv2.IMREAD_COLOR):
        points = read_landmarks(files, name)
        faces, camera = track_photograph(image, max_faces=8)
        eye_span_px = np.linalg.norm(points[36] - points[45])
        outcomes.append(find_nearest_face(faces, camera, points[30], eye_span_px / 4) is not None)
    print(f"in the wild: the nose is within a quarter of the eye span in {sum(outcomes)} of {len(outcomes)}\n")


def report_recall_by_group(archive: Path) -> None:
    """FairFace's images are tight crops. Each is scored as it is, and centered in a gray 640x480 image."""
    files = zipfile.ZipFile(archive)
    outcomes = defaultdict(list)
    for table in (name for name in files.namelist() if name.endswith("labels.csv")):
        for row in csv.DictReader(io.StringIO(files.read(table).decode())):
            if is_held_out(name := f"{Path(table).parent}/{row['file']}"):
                crop = cv2.imdecode(np.frombuffer(files.read(name), np.uint8), cv2.IMREAD_COLOR)
                padded = cv2.copyMakeBorder(crop, 128, 128, 208, 208, cv2.BORDER_CONSTANT, value=(110,) * 3)
                is_found = [bool(track_photograph(image)[0]) for image in (padded, crop)]
                for group in (row["race"], row["gender"]):
                    outcomes[group].append(is_found)
    rows = [
        [group, len(is_found), *(f"{100 * recall:.1f}" for recall in np.mean(is_found, 0))]
        for group, is_found in sorted(outcomes.items())
    ]
    print_table(["FairFace group", "images", "found, %", "found in the tight crop, %"], rows)


def report_smile_ranking(archive: Path) -> None:
    smiles = defaultdict(dict)  # by subject, then by whether the photograph is the smiling one
    for name, image in read_images(archive, cv2.IMREAD_COLOR):
        if is_held_out(name):
            values = [face.action_units[ACTION_UNITS.index("au12")] for face in track_photograph(image)[0]]
            smiles[Path(name).name[:3]]["smiling" in name] = max(values, default=np.nan)
    outcomes = [values[True] > values[False] for values in smiles.values() if len(values) == 2]
    print(f"portraits: au12 is higher in the smiling photograph for {sum(outcomes)} of {len(outcomes)} people")


def main() -> None:
    data_directory = create_argument_parser(__doc__).parse_args().data
    report_nose_accuracy(data_directory / "landmarks" / "in_the_wild.zip")
    report_recall_by_group(data_directory / "train" / "fairface.zip")
    report_smile_ranking(data_directory / "train" / "portraits.zip")


if __name__ == "__main__":
    main()
