"""How often a track starts on a face that is small, rolled, or wears a drawn accessory.

The photographs are iBUG's test images, and the drawing shares no code with the training data's.
"""

import zipfile
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.exam import create_argument_parser, print_table
from benchmarks.photographs import find_nearest_face, read_landmarks, track_photograph
from training.archives import read_images

IMAGE_STEP = 4
SCENE_SIZE_PX = (960, 540)
# In iBUG's numbering, from 0.
MASK_OUTLINE = [*range(1, 16), 28]
EYES = (range(36, 42), range(42, 48))
BROWS = range(17, 27)
NOSE_TIP = 30


def get_eye_vector(points: np.ndarray) -> np.ndarray:
    return points[45] - points[36]


def draw_mask(image: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> None:
    color = (rng.uniform(0, 200) + rng.uniform(0, 55, 3)).tolist()
    cv2.fillPoly(image, [points[MASK_OUTLINE].astype(np.int32)], color, cv2.LINE_AA)


def draw_lenses(image: np.ndarray, points: np.ndarray, thickness: int) -> None:
    x, y = get_eye_vector(points)
    size = np.hypot(x, y) * np.array([0.58, 0.42])
    for eye in EYES:
        cv2.ellipse(image, (points[eye].mean(0), size, np.degrees(np.arctan2(y, x))), (20, 16, 16), thickness)


def draw_sunglasses(image: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> None:
    draw_lenses(image, points, cv2.FILLED)


def draw_hat_and_glasses(image: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> None:
    right = get_eye_vector(points)
    up = np.array([right[1], -right[0]])
    outline = points[BROWS].mean(0) + np.array([(-1, 0), (1, 0), (0.7, 1.1), (-0.7, 1.1)]) @ [right, up]
    cv2.fillPoly(image, [outline.astype(np.int32)], rng.uniform(0, 255, 3).tolist(), cv2.LINE_AA)
    draw_lenses(image, points, max(round(np.linalg.norm(right) / 25), 1))


class Condition(NamedTuple):
    draw_functions: tuple[Callable, ...] = ()
    eye_span_px: float = 60
    roll_deg: float = 0


CONDITIONS = {
    "Plain": Condition(),
    "Mask of a random color": Condition((draw_mask,)),
    "Sunglasses": Condition((draw_sunglasses,)),
    "Mask and sunglasses": Condition((draw_mask, draw_sunglasses)),
    "Hat and glasses": Condition((draw_hat_and_glasses,)),
    "Eye span of 24 pixels": Condition(eye_span_px=24),
    "Rolled by 45 degrees": Condition(roll_deg=45),
    "Rolled by -100 degrees": Condition(roll_deg=-100),
}


def compose_scene(image: np.ndarray, points: np.ndarray, condition: Condition) -> np.ndarray:
    """Return a gray scene with the scaled and rolled photograph, whose nose is at the center."""
    scale = condition.eye_span_px / np.linalg.norm(get_eye_vector(points))
    image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    nose_px = scale * points[NOSE_TIP]
    transform = cv2.getRotationMatrix2D(nose_px, condition.roll_deg, 1)
    transform[:, 2] += np.divide(SCENE_SIZE_PX, 2) - nose_px
    return cv2.warpAffine(image, transform, SCENE_SIZE_PX, borderValue=(110, 110, 110))


def main() -> None:
    archive = create_argument_parser(__doc__).parse_args().data / "landmarks" / "in_the_wild.zip"
    files = zipfile.ZipFile(archive)
    rng = np.random.default_rng(0)
    outcomes = {label: [] for label in CONDITIONS}
    for name, photograph in list(read_images(archive, cv2.IMREAD_COLOR))[::IMAGE_STEP]:
        points = read_landmarks(files, name)
        for label, condition in CONDITIONS.items():
            image = photograph.copy()
            for draw in condition.draw_functions:
                draw(image, points, rng)
            faces, camera = track_photograph(compose_scene(image, points, condition), max_faces=8)
            face = find_nearest_face(faces, camera, np.divide(SCENE_SIZE_PX, 2), condition.eye_span_px / 3)
            outcomes[label].append(face is not None)
    rows = [[label, len(is_found), f"{100 * np.mean(is_found):.1f}"] for label, is_found in outcomes.items()]
    print_table(["face", "images", "found, %"], rows)


if __name__ == "__main__":
    main()
