"""Reproduces the masked-AAM paper's table on IMM Frontal, then measures the fit from the tracker's near starts."""

import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from benchmarks.exam import print_table
from face_tracker_ros.aam.blocks import Blocks
from face_tracker_ros.aam.fit import FACE_MISFIT, FAR, fit_aam
from face_tracker_ros.aam.mask import classify_blocks, compute_hierarchical_mask, select_initial_level
from face_tracker_ros.aam.model import MAX_BAND_YAWS_DEG, STAGES, as_complex, as_pixels, load_band_model
from face_tracker_ros.geometry.head_state import CROP_SIZE_PX
from face_tracker_ros.geometry.mesh import load_mesh
from face_tracker_ros.geometry.rotation import FRONTAL
from training.aam_samples import CropSampler, rasterize_convex_hull
from training.archives import create_argument_parser, read_images
from training.augment import build_similarity_transform, composite_layer, create_layer

# The index of the IMM landmark that corresponds to each of these vertices.
IMM_LANDMARKS = {
    "right_eye_outer": 16, "left_eye_outer": 24, "right_eye_inner": 20, "left_eye_inner": 28,
    "right_brow_outer": 0, "left_brow_outer": 8, "right_brow_inner": 4, "left_brow_inner": 12,
    "nose_tip": 45, "nose_base": 38, "right_nose_wing_base": 42, "left_nose_wing_base": 36,
    "right_mouth_corner": 46, "left_mouth_corner": 52, "right_upper_lip_peak": 48, "left_upper_lip_peak": 50,
    "upper_lip": 49, "lower_lip": 54, "chin_bottom": 67,
}  # fmt: skip
VERTEX_INDICES = [load_mesh().get_vertex_index(name) for name in IMM_LANDMARKS]
LANDMARK_INDICES = list(IMM_LANDMARKS.values())
OCCLUSION_RATIOS = (0.0, 0.1, 0.3)
MAX_SUCCESSFUL_ERROR = 0.08  # of the outer eye span
MAX_YAW_DEG = 80


def compute_single_level_mask(errors: np.ndarray, cells: np.ndarray, blocks: Blocks) -> np.ndarray:
    """The paper's baseline: the same initial blocks, with no subdivision."""
    level = select_initial_level(errors, cells)
    return classify_blocks(errors, blocks, level, level)


MASK_FUNCTIONS = {
    "none": lambda errors, cells, blocks: np.ones(len(cells), bool),
    "one level": compute_single_level_mask,
    "hierarchical": compute_hierarchical_mask,
    "one level, always 12 px": lambda errors, cells, blocks: classify_blocks(errors, blocks, 1, 1),
    "one level, always 6 px": lambda errors, cells, blocks: classify_blocks(errors, blocks, 0, 0),
}


def load_imm_faces(data_directory: Path, landmark_directory: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each image with its landmarks, as complex pixels."""
    for name, image in read_images(data_directory / "landmarks" / "imm_frontal.zip"):
        lines = (landmark_directory / f"{Path(name).stem}.asf").read_text().splitlines()
        rows = [line.split() for line in lines]
        normalized = np.array([row[2:4] for row in rows if len(row) > 6 and row[0].isdigit()], float)
        yield image, as_complex(normalized * image.shape[::-1])


def estimate_similarity(source: np.ndarray, target: np.ndarray) -> tuple[complex, complex]:
    """Return the least-squares (factor, translation) for target = factor * source + translation."""
    factor, translation = np.polyfit(source, target, 1)
    return factor, translation


def compute_normalized_error(points: np.ndarray, landmarks: np.ndarray) -> float:
    """Return the mean distance over IMM_LANDMARKS, as a fraction of the outer eye span."""
    eye_span = abs(landmarks[IMM_LANDMARKS["right_eye_outer"]] - landmarks[IMM_LANDMARKS["left_eye_outer"]])
    return abs(points[VERTEX_INDICES] - landmarks[LANDMARK_INDICES]).mean() / eye_span


def sample_initial_points(landmarks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the mean shape under a random similarity transform, with an error of 10 to 20% of the eye span."""
    mean_shape = load_band_model(0).shape.mean
    factor, translation = estimate_similarity(mean_shape[VERTEX_INDICES], landmarks[LANDMARK_INDICES])
    aligned = factor * mean_shape + translation
    centered = aligned - aligned.mean()
    while True:
        translation_noise, factor_noise = as_complex(rng.normal(size=(2, 2)))
        points = aligned + 0.15 * translation_noise * abs(centered).mean() + 0.07 * factor_noise * centered
        if 0.1 <= compute_normalized_error(points, landmarks) <= 0.2:
            return points


def occlude_landmarks(
    image: np.ndarray, landmarks: np.ndarray, occlusion_ratio: float, cutouts: list, rng: np.random.Generator
) -> np.ndarray:
    """Return the image with a random cutout over this fraction of its landmarks."""
    occluded_count = round(occlusion_ratio * len(landmarks))
    if occluded_count == 0:
        return image
    pixels = as_pixels(landmarks)
    radius_px = abs(landmarks - landmarks.mean()).max()
    while True:
        _, gray, alpha = cutouts[rng.integers(len(cutouts))]
        center = pixels.mean(0) + rng.uniform(-radius_px, radius_px, 2)
        scale = radius_px * rng.uniform(1, 2.5) / max(gray.shape)
        cutout_center = (gray.shape[1] / 2, gray.shape[0] / 2)
        transform = build_similarity_transform(cutout_center, scale, rng.uniform(0, 2 * np.pi), center)
        u, v = cv2.transform(pixels[None], cv2.invertAffineTransform(transform)).astype(np.float32).T
        if (cv2.remap(alpha, u, v, cv2.INTER_LINEAR) > 127).sum() == occluded_count:
            return composite_layer(cv2.warpAffine(create_layer(gray, alpha), transform, image.shape[::-1]), image)


def print_paper_table(faces: list[tuple[np.ndarray, np.ndarray]], cutouts: list, trial_count: int) -> None:
    rng = np.random.default_rng(0)
    mean_shape = load_band_model(0).shape.mean
    errors = defaultdict(list)
    for image, landmarks in faces * trial_count:
        # The crop is aligned with the initial points, so that it does not reveal the true position.
        factor, translation = estimate_similarity(sample_initial_points(landmarks, rng), mean_shape)
        transform = np.c_[[factor.real, factor.imag], [-factor.imag, factor.real], [translation.real, translation.imag]]
        crop_landmarks = factor * landmarks + translation
        for occlusion_ratio in OCCLUSION_RATIOS:
            occluded = occlude_landmarks(image, landmarks, occlusion_ratio, cutouts, rng)
            antialiased = cv2.GaussianBlur(occluded, (0, 0), 0.4 / abs(factor))
            crop = cv2.warpAffine(antialiased, transform, (CROP_SIZE_PX, CROP_SIZE_PX), borderMode=cv2.BORDER_REPLICATE)
            for name, compute_mask in MASK_FUNCTIONS.items():
                fit = fit_aam(crop, as_pixels(mean_shape), FRONTAL, start=FAR, compute_mask=compute_mask)
                errors[name, occlusion_ratio].append(compute_normalized_error(as_complex(fit.points), crop_landmarks))

    def format_cell(cell_errors: list[float]) -> str:
        return f"{np.mean(np.less(cell_errors, MAX_SUCCESSFUL_ERROR)):.1%} ({np.median(cell_errors):.1%})"

    print(f"Successful fits of {len(faces) * trial_count}, and the median error as a fraction of the eye span\n")
    rows = [[name, *(format_cell(errors[name, ratio]) for ratio in OCCLUSION_RATIOS)] for name in MASK_FUNCTIONS]
    print_table(["mask", *(f"{ratio:.0%} occluded" for ratio in OCCLUSION_RATIOS)], rows)


def measure_near_start(sampler: CropSampler, row: int, band: int, occlusion_ratio: float) -> dict[str, float]:
    sample = sampler.sample_crop(row, occlusion_ratio)
    shape = load_band_model(band).shape
    shape_error = sampler.rng.normal(0, shape.compute_error_precision(STAGES[-1].point_error_px) ** -0.5)
    initial_points = sample.points + as_pixels(shape_error @ shape.modes)
    start_time = time.process_time()
    fit = fit_aam(sample.gray, initial_points, sample.crop_from_head)
    cpu_seconds = time.process_time() - start_time
    true_mask = sample.occlusion_mask & rasterize_convex_hull(sample.points)
    background_fit = fit_aam(sampler.replace_with_background(sample).gray, initial_points, sample.crop_from_head)
    return {
        "initial error, px": np.linalg.norm(initial_points - sample.points, axis=1).mean(),
        "final error, px": np.linalg.norm(fit.points - sample.points, axis=1).mean(),
        "masked, %": 100 * fit.covered_share,
        "IoU": (fit.mask & true_mask).sum() / (fit.mask | true_mask).sum() if occlusion_ratio else np.nan,
        "faces rejected, %": 100 * (fit.misfit > FACE_MISFIT),
        "backgrounds rejected, %": 100 * (background_fit.misfit > FACE_MISFIT),
        "CPU ms": 1000 * cpu_seconds,
    }


def print_near_start_table(sampler: CropSampler, crop_count: int) -> None:
    rows = []
    for band, (min_yaw_deg, max_yaw_deg) in enumerate(pairwise((0, *MAX_BAND_YAWS_DEG[:-1], MAX_YAW_DEG))):
        for occlusion_ratio in (0, 1 / 3):
            dataset_rows = sampler.sample_rows(min_yaw_deg, max_yaw_deg, crop_count)
            results = [measure_near_start(sampler, row, band, occlusion_ratio) for row in dataset_rows]
            means = np.mean([list(result.values()) for result in results], axis=0)
            rows.append([f"{min_yaw_deg:.0f} to {max_yaw_deg:.0f}", f"{occlusion_ratio:.0%}", *means])
    print(f"From a near start, with {crop_count} crops per row\n")
    print_table(["yaw, degrees", "occluded", *results[0]], rows)


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--landmarks", type=Path, help="the directory of IMM Frontal's .asf files, for the first table")
    parser.add_argument("--trials", type=int, default=5, help="initial points and occluders per image")
    parser.add_argument("--crops", type=int, default=1000, help="per row of the second table")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    sampler = CropSampler(args.data, args.work, seed=1)
    if args.landmarks:
        print_paper_table(list(load_imm_faces(args.data, args.landmarks)), sampler.augmenter.cutouts, args.trials)
    print_near_start_table(sampler, args.crops)


if __name__ == "__main__":
    main()
