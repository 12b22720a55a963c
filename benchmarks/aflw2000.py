"""Scores detection and head pose on AFLW2000-3D: python -m benchmarks.aflw2000 DIRECTORY

DIRECTORY holds the set's image*.jpg and image*.mat files. The tracker gets no face box.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from scipy.io import loadmat
from scipy.spatial.transform import Rotation

from benchmarks.photographs import find_nearest_face, track_photograph

FOV_DEG = 10  # the labels come from a weak-perspective fit
MAX_LABEL_ANGLE_DEG = 99  # the usual protocol, which keeps 1,969 of the 2,000 faces
MAX_FRONTAL_YAW_DEG = 30
MAX_FACES = 4  # some images show several people, and only one is labeled
MAX_NOSE_DISTANCE = 0.25  # of the labeled face's diagonal
NOSE_TIP_LANDMARK = 30
FRONTAL = Rotation.from_quat([0.5, 0.5, -0.5, 0.5])  # a level head that faces the camera


def convert_to_label_angles(orientation: np.ndarray) -> np.ndarray:
    """Return the pitch, yaw and roll of the set's Pose_Para, in degrees."""
    angles = (Rotation.from_quat(orientation) * FRONTAL.inv()).as_euler("XYZ", degrees=True)
    return angles * (-1, 1, 1)  # the set's pitch is positive upward


def score_image(image_path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the labeled and the estimated angles. The estimate is NaN if the face was not found."""
    label = loadmat(image_path.with_suffix(".mat"), variable_names=["Pose_Para", "pt3d_68"])
    landmarks = label["pt3d_68"][:2].T
    faces, camera = track_photograph(cv2.imread(str(image_path)), FOV_DEG, MAX_FACES)
    max_distance_px = MAX_NOSE_DISTANCE * np.linalg.norm(np.ptp(landmarks, axis=0))
    face = find_nearest_face(faces, camera, landmarks[NOSE_TIP_LANDMARK], max_distance_px)
    estimate = np.full(3, np.nan) if face is None else convert_to_label_angles(face.orientation)
    return np.degrees(label["Pose_Para"][0, :3]), estimate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    image_paths = sorted(directory.glob("image*.jpg"))
    if not image_paths:
        parser.error(f"{directory} contains no image*.jpg")
    labels, estimates = np.array([score_image(path) for path in image_paths]).transpose(1, 0, 2)
    is_scored = (abs(labels) <= MAX_LABEL_ANGLE_DEG).all(1)
    is_found = np.isfinite(estimates[:, 0])
    is_frontal = abs(labels[:, 1]) < MAX_FRONTAL_YAW_DEG
    pitch, yaw, roll = errors = abs((estimates - labels + 180) % 360 - 180)[is_scored & is_found].mean(0)
    print(f"found: {is_found[is_scored].mean():.1%} of {is_scored.sum()} faces")
    print(f"found under {MAX_FRONTAL_YAW_DEG} degrees of yaw: {is_found[is_scored & is_frontal].mean():.1%}")
    print(f"mean absolute error: {errors.mean():.2f} degrees (yaw {yaw:.2f}, pitch {pitch:.2f}, roll {roll:.2f})")


if __name__ == "__main__":
    main()
