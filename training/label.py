"""Model-labels the training photographs with MediaPipe Face Landmarker: 478 points and 52 blendshapes per face."""

from collections import defaultdict
from pathlib import Path

import cv2
import mediapipe as mp
import numpy as np

from training.archives import create_argument_parser, read_images

FACE_ARCHIVES = ("portraits", "generated_heads", "head_poses", "scenes_with_people", "fairface")
PADDING_FRACTION = 0.25  # of the width: MediaPipe's detector misses a face that fills the image


def label_archives(data_directory: Path, model_path: Path) -> dict[str, list]:
    vision = mp.tasks.vision
    options = vision.FaceLandmarkerOptions(mp.tasks.BaseOptions(str(model_path)), output_face_blendshapes=True)
    landmarker = vision.FaceLandmarker.create_from_options(options)
    columns = defaultdict(list)
    for archive in FACE_ARCHIVES:
        for name, image in read_images(data_directory / "train" / f"{archive}.zip", cv2.IMREAD_COLOR):
            padding = int(PADDING_FRACTION * image.shape[1]) if archive == "fairface" else 0
            padded = cv2.copyMakeBorder(image[..., ::-1], padding, padding, padding, padding, cv2.BORDER_CONSTANT)
            result = landmarker.detect(mp.Image(mp.ImageFormat.SRGB, padded))
            if not result.face_landmarks:
                continue
            height, width = padded.shape[:2]
            points = np.array([(p.x * width, p.y * height, p.z * width) for p in result.face_landmarks[0]])
            points[:, :2] -= padding + 0.5  # to pixel centers
            columns["archive"].append(archive)
            columns["name"].append(name)
            columns["points"].append(points.astype(np.float32))
            columns["blendshapes"].append([blendshape.score for blendshape in result.face_blendshapes[0]])
            columns["blendshape_names"] = [blendshape.category_name for blendshape in result.face_blendshapes[0]]
    return columns


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("model", type=Path, help="Google's face_landmarker.task")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    np.savez(options.work / "labels.npz", **label_archives(options.data, options.model))


if __name__ == "__main__":
    main()
