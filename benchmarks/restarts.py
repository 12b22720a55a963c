"""Starts tracks on rendered frames with a third of the face occluded, with and without the masked AAM.

The occluder is static for 5 frames and then moves away, as when a face reappears from behind an object.
"""

from collections import defaultdict

import cv2
import numpy as np

from benchmarks.exam import EvaluationSet, Recording, create_argument_parser, parse_rotations, print_table
from face_tracker_ros.aam.fit import fit_aam
from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.geometry.crop import extract_crop
from face_tracker_ros.geometry.head_state import HeadState
from face_tracker_ros.geometry.mesh import HEAD_CENTER_M, load_mesh
from face_tracker_ros.networks.landmarks import predict_landmarks
from training.archives import read_images
from training.augment import build_similarity_transform

SEQUENCE_FRAME_COUNT = 16
STATIC_FRAME_COUNT = 5
START_INTERVAL_FRAMES = 15
OCCLUSION_RATIO = 1 / 3
# In face sizes: the square root of the face's area.
OCCLUDER_SIZE = 1.4
OCCLUDER_STEP_PER_FRAME = 0.1
VARIANTS = {"with the masked AAM": FitConfig(), "without": FitConfig(use_aam=False)}


def get_true_face(recording: Recording, frame_index: int) -> tuple[HeadState, np.ndarray]:
    """Return the true pose with the mean shape, and a uint8 mask of that face in the image."""
    row = recording.truth[frame_index]
    mesh = load_mesh()
    rotation = parse_rotations(row).as_matrix()
    position = np.array([row["x"], row["y"], row["z"]])
    pixels = recording.camera.project(mesh.neutral @ rotation.T + position)
    face_mask = np.zeros(recording.frames[0].image.shape[:2], np.uint8)
    cv2.fillConvexPoly(face_mask, cv2.convexHull(pixels.astype(np.int32)), 255)
    coefficients = np.zeros(len(mesh.expression_blendshapes) + len(mesh.shape_blendshapes))
    return HeadState(rotation, position + rotation @ HEAD_CENTER_M, coefficients), face_mask


def render_occluder_layers(cutout: np.ndarray, face_mask: np.ndarray, direction_rad: float) -> list[np.ndarray]:
    """Return a BGRA image of the occluder for each frame of a sequence."""
    face_center = np.argwhere(face_mask).mean(0)[::-1]
    face_size_px = np.sqrt(np.count_nonzero(face_mask))
    direction = np.array([np.cos(direction_rad), np.sin(direction_rad)])
    cutout_center = (cutout.shape[1] / 2, cutout.shape[0] / 2)
    scale = OCCLUDER_SIZE * face_size_px / max(cutout.shape)

    def render_layer(offset: float) -> np.ndarray:
        center = face_center + offset * face_size_px * direction
        transform = build_similarity_transform(cutout_center, scale, direction_rad, center)
        return cv2.warpAffine(cutout, transform, face_mask.shape[::-1])

    def compute_ratio_error(offset: float) -> float:
        alpha = render_layer(offset)[..., 3]
        return abs(alpha[face_mask > 0].mean() / 255 - OCCLUSION_RATIO)

    initial_offset = min(np.arange(0, 1, 0.05), key=compute_ratio_error)
    step_counts = [max(index - STATIC_FRAME_COUNT, 0) for index in range(SEQUENCE_FRAME_COUNT)]
    return [render_layer(initial_offset + OCCLUDER_STEP_PER_FRAME * step_count) for step_count in step_counts]


def composite_occluder(layer: np.ndarray, image: np.ndarray) -> np.ndarray:
    alpha = layer[..., 3].astype(np.float32) / 255
    return cv2.blendLinear(layer[..., :3].copy(), image, alpha, 1 - alpha)


def compute_mask_iou(
    recording: Recording, image: np.ndarray, head: HeadState, face_mask: np.ndarray, occluder_alpha: np.ndarray
) -> float:
    """Compare the AAM's mask with the occluder, inside the face, in the crop of the true pose."""
    gray = extract_crop(image, recording.camera, head).gray
    is_face = extract_crop(face_mask[..., None], recording.camera, head).gray > 127
    is_occluded = extract_crop(occluder_alpha[..., None], recording.camera, head).gray > 127
    prediction = predict_landmarks(gray)
    mask = fit_aam(gray, prediction.points, prediction.rotation, prediction.occlusion_probability).mask
    return (mask & is_occluded & is_face).sum() / ((mask | is_occluded) & is_face).sum()


def main() -> None:
    args = create_argument_parser(__doc__).parse_args()
    rng = np.random.default_rng(0)
    cutouts = [image for _, image in read_images(args.data / "train" / "occluders.zip", cv2.IMREAD_UNCHANGED)]
    mask_ious = []
    results_by_variant = defaultdict(list)
    for recording in EvaluationSet(args.exam).load_recordings("talk_*", "units_*"):
        rotation_offset = recording.track_frames().offset()
        for start in range(0, len(recording.frames) - SEQUENCE_FRAME_COUNT, START_INTERVAL_FRAMES):
            head, face_mask = get_true_face(recording, start)
            cutout = cutouts[rng.integers(len(cutouts))]
            layers = render_occluder_layers(cutout, face_mask, rng.uniform(0, 2 * np.pi))
            images = {
                index: composite_occluder(layer, recording.frames[index].image)
                for index, layer in enumerate(layers, start)
            }
            mask_ious.append(compute_mask_iou(recording, images[start], head, face_mask, layers[0][..., 3]))
            for name, config in VARIANTS.items():
                clip = recording.track_frames(config, images)
                results_by_variant[name].append([clip.errors(rotation_offset)[1:].mean(), 100 * clip.tracked[0]])
    print(f"{len(mask_ious)} starts; mean IoU of the mask and the occluder: {np.mean(mask_ious):.2f}\n")
    rows = [[name, *np.mean(results, axis=0)] for name, results in results_by_variant.items()]
    print_table(["", "rotation error of the next 15 frames", "tracked in the first frame, %"], rows)


if __name__ == "__main__":
    main()
