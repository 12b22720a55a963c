"""Derives each photograph's training labels from MediaPipe's points and from the teacher's gaze."""

import numpy as np
from scipy.optimize import least_squares
from scipy.stats import norm

from training.eyes.eyelids import IRIS_LEVER_MM

# Pairs are (yaw, pitch). The two estimates err independently, so their weighted mean is better than either.
TEACHER_WEIGHTS = np.array([0.4, 0.7])
# The fraction of an eye's rotation that each estimate reads, measured on FairFace. The teacher's yaw follows the head
# for the remainder. MediaPipe's eye corners move up and down with the iris.
TEACHER_GAINS = np.array([0.78, 1.0])
IRIS_GAINS = np.array([1.0, 0.45])
MAX_GAZE_HEAD_PITCH_DEG = 40
MAX_SOURCE_HEAD_ANGLES_DEG = (25, 20)
# A tighter limit on the pitch would reject unusual eye shapes more often than people who look above or below the lens.
MAX_SOURCE_GAZE_ANGLES_DEG = (4, 9)
# Sampling weight of a render source. Only the portraits are known to look into the lens.
SOURCE_WEIGHTS = {"portraits": 3.0, "generated_heads": 0.7, "fairface": 1.0}
SMILE_WEIGHT = 0.35  # a smile raises the lower lids, and is commoner in photographs than in front of a robot
# About half of the photographed people look into the lens, and the rest near the direction of the head.
LENS_GAZE_SIGMAS_DEG = (3, 5)  # the estimate's error
AVERTED_GAZE_SIGMAS_DEG = (15, 9)
AVERTED_GAZE_HEAD_GAINS = (1.0, 0.6)
# The fraction of a label that is removed if the person looks into the lens: the network would learn it as a bias.
MAX_LABEL_SHRINKAGE = 0.5
# Common gaze directions are sampled less often, or the network would underestimate all others.
DENSITY_BANDWIDTH_DEG = 4
DENSITY_EXPONENT = -0.7
MIN_RELATIVE_DENSITY = 0.1
UNLABELLED_BALANCING_WEIGHT = 2.5  # of a photograph without a gaze; about the mean of the others
# Sampling weights of photographs, against 1 for one that shows open eyes clearly.
RARE_LABEL_WEIGHT = 2.0  # closed eyes or sunglasses
UNCLEAR_PHOTO_WEIGHT = 0.5
Columns = dict[str, np.ndarray]


def compute_iris_residuals_mm(patches: Columns, is_usable: np.ndarray) -> np.ndarray:
    """Return each photograph's iris offset (x, y) from the mode for its head angles.

    About half of the photographed people look into the lens, so their irises form a ridge that a robust fit finds.
    """
    offsets = (patches["iris_mm"][:, 0, :2] + patches["iris_mm"][:, 1, :2] * (-1, 1)) / 2
    residuals = np.empty_like(offsets)
    for axis in range(2):
        design = np.c_[np.sin(patches["head_angles_rad"][:, axis]), np.ones(len(offsets))]
        fit = least_squares(
            lambda line, design, target: design @ line - target,
            (-8.0, 0.0),
            loss="cauchy",
            f_scale=0.25,
            args=(design[is_usable], offsets[is_usable, axis]),
        )
        residuals[:, axis] = offsets[:, axis] - design @ fit.x
    return residuals


def estimate_gaze_rad(patches: Columns, is_usable: np.ndarray, is_portrait: np.ndarray) -> np.ndarray:
    """Return each photograph's yaw and pitch. MediaPipe's irises are calibrated on those that are usable."""
    head_angles_rad = patches["head_angles_rad"]
    teacher_rad = head_angles_rad + (patches["teacher_gaze_rad"] - head_angles_rad) / TEACHER_GAINS
    residuals_mm = compute_iris_residuals_mm(patches, is_usable)
    # More people look below a lens than above it, so the portraits set the center.
    residuals_mm -= residuals_mm[is_portrait].mean(0)
    iris_rad = np.arcsin((residuals_mm / (IRIS_GAINS * IRIS_LEVER_MM)).clip(-0.9, 0.9))
    return TEACHER_WEIGHTS * teacher_rad + (1 - TEACHER_WEIGHTS) * iris_rad


def compute_lens_probabilities(gaze_deg: np.ndarray, head_angles_deg: np.ndarray) -> np.ndarray:
    """Return the posterior probability that each person looks into the lens."""
    lens = norm.pdf(gaze_deg, 0, LENS_GAZE_SIGMAS_DEG).prod(1)
    averted = norm.pdf(gaze_deg, AVERTED_GAZE_HEAD_GAINS * head_angles_deg, AVERTED_GAZE_SIGMAS_DEG).prod(1)
    return lens / (lens + averted)


def compute_balancing_weights(gaze_deg: np.ndarray) -> np.ndarray:
    densities = np.array([norm.pdf(gaze_deg, gaze, DENSITY_BANDWIDTH_DEG).prod(1).sum() for gaze in gaze_deg])
    return (densities / densities.max()).clip(MIN_RELATIVE_DENSITY) ** DENSITY_EXPONENT


def assign_labels(patches: Columns) -> Columns:
    """Return the label columns of EyePatches. Only unambiguous photographs get a label."""
    blink_scores = patches["blink_score"]
    head_angles_deg = np.degrees(patches["head_angles_rad"])
    openings_mm = (patches["lids_mm"][:, :, 1] - patches["lids_mm"][:, :, 0]).max(2)
    iris, sclera, skin = patches["intensities"].transpose(2, 0, 1)
    contrasts = ((sclera - iris) / (skin + 20)).min(1)
    has_sunglasses = (skin.max(1) < 0.4 * patches["cheek_intensity"]) & ~(contrasts > 0.15)
    is_clear = (contrasts > 0.17) & ((sclera - iris).min(1) > 16) & (openings_mm.min(1) > 5.5) & (blink_scores < 0.4)
    is_closed = (openings_mm.max(1) < 2.2) & (blink_scores > 0.55) & ~has_sunglasses
    is_closed &= head_angles_deg[:, 1] < 10  # a lowered head more likely looks down
    is_open = (openings_mm.min(1) > 4.5) & (blink_scores < 0.45) & ~has_sunglasses
    is_frontal = (abs(head_angles_deg) < MAX_SOURCE_HEAD_ANGLES_DEG).all(1)
    is_portrait = (patches["archive"] == "portraits") & np.isfinite(contrasts)
    gaze_rad = estimate_gaze_rad(patches, is_clear & is_frontal, is_portrait)
    has_gaze = (openings_mm.min(1) > 3) & ~has_sunglasses & (abs(head_angles_deg[:, 1]) < MAX_GAZE_HEAD_PITCH_DEG)
    is_centered = (np.degrees(abs(gaze_rad)) < MAX_SOURCE_GAZE_ANGLES_DEG).all(1)
    weights = np.array([SOURCE_WEIGHTS.get(archive, 0.0) for archive in patches["archive"]])
    weights *= np.where(patches["smile_score"] > 0.4, SMILE_WEIGHT, 1)
    is_source = is_portrait | (is_clear & is_frontal & is_centered)
    lens_probabilities = np.where(is_portrait, 1, compute_lens_probabilities(np.degrees(gaze_rad), head_angles_deg))
    labels_rad = np.where(has_gaze[:, None], gaze_rad, np.nan)
    is_visible = is_closed | (is_open & (contrasts > 0.1))
    photo_weights = has_gaze * np.where(is_visible, 1, UNCLEAR_PHOTO_WEIGHT)
    balancing_weights = np.full(len(has_gaze), UNLABELLED_BALANCING_WEIGHT)
    balancing_weights[has_gaze] = compute_balancing_weights(np.degrees(gaze_rad[has_gaze]))
    return {
        "gaze_angles_rad": labels_rad,
        "denoised_gaze_angles_rad": labels_rad * (1 - MAX_LABEL_SHRINKAGE * lens_probabilities[:, None]),
        "closure": np.select([is_closed, is_open], [1, 0], np.nan),
        "visibility": np.select([has_sunglasses, is_visible], [0, 1], np.nan),
        "source_weight": is_source * weights,
        "photo_weight": np.where(is_closed | has_sunglasses, RARE_LABEL_WEIGHT, photo_weights),
        "balancing_weight": balancing_weights,
    }
