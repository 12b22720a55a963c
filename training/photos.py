"""Fits the ICT model to each model-labelled photograph: pose, identity, expression and texture coordinates."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from training.archives import create_argument_parser
from training.ict import EXPRESSIONS, NARROW_FACE_END, HeadModel, load_head_model

FRONTAL = Rotation.from_quat([0.5, 0.5, -0.5, 0.5])
IDENTITY_MODE_COUNT = 50
LABEL_POINT_COUNT = 468  # MediaPipe's points without the irises
CAMERA_DISTANCE_M = 1.5  # assumed: typical of a portrait
JAW_OPEN = EXPRESSIONS.index("jawOpen")
MULTI_PIE_TO_MEDIAPIPE = {
    17: 70, 19: 105, 21: 107, 22: 336, 24: 334, 26: 300, 27: 168, 30: 4, 31: 98, 33: 2,
    35: 327, 36: 33, 37: 160, 38: 158, 39: 133, 40: 153, 41: 144, 42: 362, 43: 385, 44: 387, 45: 263, 46: 373,
    47: 380, 48: 61, 49: 40, 50: 37, 51: 0, 52: 267, 53: 270, 54: 291, 55: 321, 56: 314, 57: 17, 58: 84, 59: 91,
    61: 81, 62: 13, 63: 311, 65: 402, 66: 14, 67: 178,
}  # fmt: skip
UPPER_LIP_CONTOUR = [191, 80, 81, 82, 13, 312, 311, 310, 415]
LOWER_LIP_CONTOUR = [95, 88, 178, 87, 14, 317, 402, 318, 324]
# MediaPipe's blendshape scores for a neutral face and for a full activation.
DEFAULT_SCORE_RANGE = (0.05, 1.0)
SCORE_RANGES = {
    "browInnerUp": (0.4, 1.1), "browOuterUp": (0.45, 1.1), "browDown": (0.25, 0.9), "eyeBlink": (0.3, 0.7),
    "eyeSquint": (0.5, 1.0), "mouthPucker": (0.5, 1.5), "mouthUpperUp": (0.1, 1.6), "mouthStretch": (0.2, 1.2),
}  # fmt: skip


@dataclass(frozen=True)
class Photo:
    """One photograph's fit. Pixels = center + scale * the perspective projection from CAMERA_DISTANCE_M."""

    archive: str
    name: str
    camera_from_head: np.ndarray
    center: np.ndarray  # the sellion, in pixels
    scale: float  # pixels per meter
    identity: np.ndarray
    expression: np.ndarray
    residuals: np.ndarray  # pixels from each fitted point to its label

    @property
    def yaw_pitch_roll_deg(self) -> np.ndarray:
        return (FRONTAL.inv() * Rotation.from_matrix(self.camera_from_head)).as_euler("ZYX", degrees=True)

    def project_vertices(self, vertices: np.ndarray) -> np.ndarray:
        rotated = vertices @ self.camera_from_head.T
        return self.center + self.scale * rotated[:, :2] / (1 + rotated[:, 2:] / CAMERA_DISTANCE_M)


def is_held_out(name: str) -> bool:
    """FairFace's validation images and every fourth London portrait are reserved for the benchmarks."""
    subject = re.match(r"london/\w+/(\d+)_", name)
    return "/val/" in name or bool(subject and int(subject[1]) % 4 == 0)


def estimate_similarity(points: np.ndarray, target: np.ndarray) -> tuple[Rotation, float, np.ndarray]:
    """Return the rotation, scale and translation that map points onto target."""
    centered_points = points - points.mean(0)
    centered_target = target - target.mean(0)
    rotation = Rotation.align_vectors(centered_target, centered_points)[0]
    scale = float(np.linalg.norm(centered_target) / np.linalg.norm(centered_points))
    return rotation, scale, target.mean(0) - scale * rotation.apply(points.mean(0))


def find_correspondences(model: HeadModel, neutral_faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ICT vertex index of each MediaPipe point, and that point's position on the mean face."""
    anchor_vertices = model.landmarks[list(MULTI_PIE_TO_MEDIAPIPE)]
    anchor_points = list(MULTI_PIE_TO_MEDIAPIPE.values())
    aligned_faces = []
    for face in neutral_faces:
        rotation, scale, translation = estimate_similarity(face[anchor_points], model.neutral[anchor_vertices])
        aligned_faces.append(scale * rotation.apply(face) + translation)
    mean_face = np.mean(aligned_faces, 0)
    # Open both mouths, or the nearest vertex to a lip point could be on the other lip.
    source = mean_face.copy()
    source[UPPER_LIP_CONTOUR, 2] += 0.001
    source[LOWER_LIP_CONTOUR, 2] -= 0.001
    target = (model.neutral + 0.2 * model.expression[JAW_OPEN])[:NARROW_FACE_END]
    anchor_offsets = target[anchor_vertices] - source[anchor_points]
    warped = source + RBFInterpolator(source[anchor_points], anchor_offsets, kernel="linear")(source)
    vertices = KDTree(target * (0.5, 1, 1)).query(warped * (0.5, 1, 1))[1]
    vertices[anchor_points] = anchor_vertices
    # Eyelids and lips must align exactly with the image, so near them only MediaPipe's depth bias is kept.
    contour_distances = KDTree(model.neutral[model.landmarks[36:]]).query(model.neutral[vertices])[0]
    bias = mean_face - model.neutral[vertices]
    bias[:, 1:] *= np.clip((contour_distances[:, None] - 0.005) / 0.01, 0, 1)
    return vertices, model.neutral[vertices] + bias


def convert_blendshape_scores(scores: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Convert MediaPipe's scores to coefficients of EXPRESSIONS."""
    coefficients = []
    for expression in EXPRESSIONS:
        neutral_score, full_score = SCORE_RANGES.get(expression, DEFAULT_SCORE_RANGE)
        score = scores[:, np.char.startswith(names, expression)].mean(1)
        coefficients.append((score - neutral_score) / (full_score - neutral_score))
    return np.clip(np.transpose(coefficients), 0, 1)


def parse_nominal_rotation(name: str) -> Rotation | None:
    """Return Pointing'04's rotation from 45 degrees on, where MediaPipe underestimates. The subjects undershot too."""
    angles = re.search(r"person\d{5}([+-]\d+)([+-]\d+)", name)
    if not angles or max(abs(int(angles[1])), abs(int(angles[2]))) < 45:
        return None
    return FRONTAL * Rotation.from_euler("ZY", [-0.9 * int(angles[2]), -0.75 * int(angles[1])], degrees=True)


def fit_photo(
    archive: str, name: str, neutral: np.ndarray, basis: np.ndarray, points: np.ndarray, expression_prior: np.ndarray
) -> Photo:
    """Gauss-Newton over pose, identity and expression, with residuals in meters at the face."""
    rotation, scale, translation = estimate_similarity(neutral, points)
    nominal_rotation = parse_nominal_rotation(name)
    has_nominal = nominal_rotation is not None
    prior_mean = np.r_[np.zeros(IDENTITY_MODE_COUNT), expression_prior]
    expression_precision = (0.03 + 0.2 * np.sqrt(expression_prior)) ** -2
    expression_precision[JAW_OPEN] = 0.2**-2
    precision = np.r_[np.full(3, 4e4 * has_nominal), np.zeros(4), np.ones(IDENTITY_MODE_COUNT), expression_precision]
    weights = np.tile([1, 1, 0.1 if has_nominal else 0.5], len(points)) / 0.004
    coefficients = prior_mean.copy()
    for _ in range(4):
        rotated = rotation.apply(neutral + np.tensordot(coefficients, basis, 1))
        projected = rotated / (1 + rotated[:, 2:] / CAMERA_DISTANCE_M)
        residuals = (points - translation) / scale - projected
        rotation_jacobian = np.cross(np.eye(3)[:, None], rotated)
        translation_jacobian = np.broadcast_to(np.eye(3)[:, None], (3, *rotated.shape))
        basis_jacobian = (basis.reshape(-1, 3) @ rotation.as_matrix().T).reshape(basis.shape)
        jacobian = np.r_[rotation_jacobian, translation_jacobian, projected[None], basis_jacobian]
        jacobian = jacobian.reshape(-1, weights.size) * weights
        rotation_residual = (nominal_rotation * rotation.inv()).as_rotvec() if has_nominal else np.zeros(3)
        prior_residual = np.r_[rotation_residual, np.zeros(4), prior_mean - coefficients]
        rhs = jacobian @ (weights * residuals.ravel()) + precision * prior_residual
        step = np.linalg.solve(jacobian @ jacobian.T + np.diag(precision), rhs)
        rotation = Rotation.from_rotvec(step[:3]) * rotation
        translation = translation + scale * step[3:6]
        scale *= 1 + step[6]
        coefficients += step[7:]
        coefficients[IDENTITY_MODE_COUNT:] = coefficients[IDENTITY_MODE_COUNT:].clip(0, 1)
    identity, expression = np.split(coefficients, [IDENTITY_MODE_COUNT])
    residuals_px = scale * residuals[:, :2]
    return Photo(archive, name, rotation.as_matrix(), translation[:2], scale, identity, expression, residuals_px)


def load_photos(work_directory: Path) -> tuple[list[Photo], np.ndarray]:
    """Return the fits that are not held out, and the ICT vertex index of each MediaPipe point."""
    with np.load(work_directory / "photos.npz") as arrays:
        photos = [Photo(*row) for row in zip(*(arrays[field] for field in Photo.__annotations__), strict=True)]
        return [photo for photo in photos if not is_held_out(photo.name)], arrays["vertices"]


def compute_residual_weights(model: HeadModel, labeled_vertices: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Return the matrix that interpolates residuals from labeled_vertices to vertices. It decays off the face."""
    open_mouth = model.neutral + 0.3 * model.expression[JAW_OPEN]
    weights = (np.linalg.norm(open_mouth[vertices, None] - open_mouth[labeled_vertices], axis=2) + 0.002) ** -4
    return (weights / (weights.sum(1, keepdims=True) + 0.02**-4)).astype(np.float32)


def main() -> None:
    options = create_argument_parser(__doc__).parse_args()
    model = load_head_model(options.data)
    labels = dict(np.load(options.work / "labels.npz"))
    points = labels["points"][:, :LABEL_POINT_COUNT].astype(float)
    is_neutral = [(name.startswith("canada") or "neutral" in name) and not is_held_out(name) for name in labels["name"]]
    vertices, neutral = find_correspondences(model, points[is_neutral])
    basis = np.r_[model.identity[:IDENTITY_MODE_COUNT, vertices], model.expression[:, vertices]].astype(float)
    priors = convert_blendshape_scores(labels["blendshapes"], labels["blendshape_names"])
    photos = [
        fit_photo(archive, name, neutral, basis, face, prior)
        for archive, name, face, prior in zip(labels["archive"], labels["name"], points, priors, strict=True)
    ]
    columns = {field: [getattr(photo, field) for photo in photos] for field in Photo.__annotations__}
    np.savez(options.work / "photos.npz", vertices=vertices, **columns)


if __name__ == "__main__":
    main()
