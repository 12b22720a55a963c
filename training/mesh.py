"""Builds data/mesh.npz: selects named vertices of the ICT FaceKit model and triangulates them."""

import numpy as np
from scipy.spatial import Delaunay

from training.archives import MODEL_DIRECTORY, create_argument_parser
from training.ict import ACTION_UNIT_SHAPES, EXPRESSIONS, FACE_END, HeadModel, load_head_model

SHAPE_MODE_COUNT = 24
DEPTH_CORRELATION_LENGTH_M = 0.02
DEPTH_SIGMA_M = 0.003
# A point is a Multi-PIE landmark's number, or (y, z) in millimeters in a frontal view.
MIDLINE = {
    "forehead_top": (0, 52), "forehead": (0, 36), "glabella": (0, 18), "sellion": 27, "nose_bridge": 28,
    "nose_ridge": 29, "nose_tip": 30, "columella": (0, -42), "nose_base": 33, "upper_lip": 51, "upper_lip_inner": 62,
    "lower_lip_inner": 66, "lower_lip": 57, "chin_fold": (0, -90), "chin": (0, -102), "chin_bottom": 8,
}  # fmt: skip
RIGHT_SIDE = {
    "forehead_top_inner": (-22, 51), "forehead_top_outer": (-43, 46), "forehead_inner": (-17, 37),
    "forehead_outer": (-37, 36), "temple_top": (-59, 33), "temple": (-68, 16),
    "brow_outer": 17, "brow_mid_outer": 18, "brow_mid": 19, "brow_mid_inner": 20, "brow_inner": 21,
    "lid_fold_outer": (-44, 11), "lid_fold": (-30, 12), "lid_fold_inner": (-15, 9),
    "eye_outer": 36, "eye_upper_outer": 37, "eye_upper_inner": 38, "eye_inner": 39, "eye_lower_inner": 40,
    "eye_lower_outer": 41, "eye_side": (-57, -2), "under_eye": (-30, -17), "cheekbone": (-47, -19),
    "cheekbone_side": (-62, -22), "nose_root": (-8, -3), "nose_side": (-8, -20), "nose_foot": (-17, -21),
    "nose_tip_side": (-8, -34), "nose_wing": (-15, -38), "nose_wing_base": (-22, -39), "nostril": 31,
    "cheek": (-37, -36), "cheek_outer": (-55, -42), "smile_fold": (-28, -56), "cheek_low": (-45, -59),
    "mouth_side": (-37, -75), "jowl": (-51, -73), "mouth_corner": 48, "upper_lip_outer": 49, "upper_lip_peak": 50,
    "upper_lip_inner": 61, "lower_lip_inner": 67, "lower_lip_outer": 59, "lower_lip": 58,
    "chin_side": (-15, -96), "chin_outer": (-30, -89),
    **{f"jaw_{number}": number for number in range(8)},
}  # fmt: skip
OPENINGS = (
    ("eye_outer", "eye_inner", "eye_upper", "eye_lower"),
    ("mouth_corner", "upper_lip_inner", "lower_lip_inner"),
)
UNWRAP_RADIUS_M = 0.10  # from the sellion back to the axis of the cylindrical projection


def find_vertex(model: HeadModel, point: int | tuple[int, int]) -> int:
    if isinstance(point, int):
        return int(model.landmarks[point])
    face = model.neutral[:FACE_END]
    # The depth term prefers the outer skin to the inside of a nostril.
    return int(np.argmin(np.linalg.norm(face[:, 1:] - np.array(point) / 1000, axis=1) - 0.15 * face[:, 0]))


def find_mesh_vertices(model: HeadModel) -> np.ndarray:
    """Return the ICT vertex index of each mesh vertex: the midline, the right side, then the left side."""
    midline = [find_vertex(model, point) for point in MIDLINE.values()]
    right = [find_vertex(model, point) for point in RIGHT_SIDE.values()]
    face = model.neutral[:FACE_END]
    left = [np.linalg.norm(face - face[vertex] * (1, -1, 1), axis=1).argmin() for vertex in right]
    return np.array([*midline, *right, *left])


def compute_shape_blendshapes(identity_modes: np.ndarray) -> np.ndarray:
    """ICT's modes describe the whole head. Return the principal components at the mesh's vertices, at unit variance."""
    _, sigmas, components = np.linalg.svd(identity_modes.reshape(len(identity_modes), -1), full_matrices=False)
    return (sigmas[:, None] * components)[:SHAPE_MODE_COUNT].reshape(SHAPE_MODE_COUNT, -1, 3).astype(float)


def compute_depth_modes(
    shape_blendshapes: np.ndarray, uv_coordinates: np.ndarray, mirror_indices: np.ndarray
) -> np.ndarray:
    """Return the principal components of depth: variation between people plus a smooth, nearly symmetric field."""
    squared_distances = ((uv_coordinates[:, None] - uv_coordinates) ** 2).sum(2)
    correlation = np.exp(-squared_distances / (2 * DEPTH_CORRELATION_LENGTH_M**2))
    depths = shape_blendshapes[..., 0]
    covariance = DEPTH_SIGMA_M**2 * (0.6 * correlation + 0.4 * correlation[mirror_indices]) + 0.5 * depths.T @ depths
    centering = np.eye(len(correlation)) - 1 / len(correlation)
    components, variances, _ = np.linalg.svd(centering @ covariance @ centering)
    return (components * np.sqrt(variances)).T[:SHAPE_MODE_COUNT].astype(np.float32, order="C")


def build_mesh(model: HeadModel) -> dict[str, np.ndarray]:
    vertices = find_mesh_vertices(model)
    names = np.array([*MIDLINE, *(f"{side}_{name}" for side in ("right", "left") for name in RIGHT_SIDE)])
    right_start = len(MIDLINE)
    left_start = right_start + len(RIGHT_SIDE)
    mirror_indices = np.r_[:right_start, left_start : len(names), right_start:left_start]
    # The mouth is opened, so that no skin triangle joins the lips.
    x, y, z = (model.neutral + 0.15 * model.expression[EXPRESSIONS.index(ACTION_UNIT_SHAPES["au26"])])[vertices].T
    y[:right_start] = 0
    radii = np.hypot(y, x + UNWRAP_RADIUS_M).clip(0.085)
    uv_coordinates = np.c_[0.75 * radii * np.arctan2(y, x + UNWRAP_RADIUS_M), -z]
    right_triangles = Delaunay(uv_coordinates[:left_start]).simplices
    is_on_outline = np.array([name.startswith(("right_jaw", "right_temple")) for name in names])
    right_triangles = right_triangles[~is_on_outline[right_triangles].all(1)]  # slivers outside the face
    triangles = np.r_[right_triangles, mirror_indices[right_triangles][:, ::-1]]
    base_names = [name.removeprefix("right_").removeprefix("left_") for name in names]
    spans_opening = [np.array([name.startswith(rim) for name in base_names])[triangles].all(1) for rim in OPENINGS]
    shape_blendshapes = compute_shape_blendshapes(model.identity[:, vertices])
    return {
        "names": names,
        "neutral": model.neutral[vertices].astype(float),
        "shape_blendshapes": shape_blendshapes,
        "expression_blendshapes": np.ascontiguousarray(model.expression[:, vertices], float),
        "vertex_depth_modes": compute_depth_modes(shape_blendshapes, uv_coordinates, mirror_indices),
        "triangles": triangles.astype(np.int64),
        "is_skin": ~np.any(spans_opening, axis=0),
        "uv_coordinates": uv_coordinates.astype(float),
        "mirror_indices": mirror_indices,
    }


if __name__ == "__main__":
    head_model = load_head_model(create_argument_parser(__doc__).parse_args().data)
    np.savez_compressed(MODEL_DIRECTORY / "mesh.npz", **build_mesh(head_model))
