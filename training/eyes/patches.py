"""Cuts eye patches from the model-labelled photographs."""

from pathlib import Path

import cv2
import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from training import ict
from training.archives import read_images
from training.dataset import LABEL_ROTATION_GAINS, LEVEL_ROTATION
from training.eyes.labels import Columns, assign_labels
from training.eyes.patch_format import DEPTH_CELL_PX, PATCH_HEIGHT_PX, PATCH_PIXEL_MM, PATCH_WIDTH_PX
from training.eyes.teacher import GazeTeacher
from training.photos import FRONTAL, Photo, load_photos

# MediaPipe's point indices for the (right, left) eye. Lids run from the outer to the inner corner.
UPPER_LIDS = np.array([[33, 246, 161, 160, 159, 158, 157, 173, 133], [263, 466, 388, 387, 386, 385, 384, 398, 362]])
LOWER_LIDS = np.array([[33, 7, 163, 144, 145, 153, 154, 155, 133], [263, 249, 390, 373, 374, 380, 381, 382, 362]])
IRISES = np.array([[468, 469, 470, 471, 472], [473, 474, 475, 476, 477]])  # the center, then the limbus
ICT_CORNERS = np.array([[36, 39], [45, 42]])  # Multi-PIE landmarks
CORNEA_APEX_M = 0.01315  # from the eyeball's center
CORNER_RADIUS_MM = 5.0
CLUTTER_SIZE_PX = 64
MAX_YAW_DEG = 45
PHOTO_ARCHIVES = ("portraits", "generated_heads", "fairface", "head_poses")
COLUMNS_MM = (np.arange(PATCH_WIDTH_PX) - (PATCH_WIDTH_PX - 1) / 2) * PATCH_PIXEL_MM
ROWS_MM = (np.arange(PATCH_HEIGHT_PX) - (PATCH_HEIGHT_PX - 1) / 2) * PATCH_PIXEL_MM


class DepthModel:
    """The depth of the skin around the eyes, from the ICT head with its lids closed."""

    def __init__(self, head: ict.HeadModel) -> None:
        closed = head.neutral + head.expression[ict.EXPRESSIONS.index("eyeBlink")]
        face = closed[: ict.FACE_END]
        cells = np.mgrid[-0.075:0.076:0.003, -0.036:0.031:0.003].reshape(2, -1).T
        neighbors = KDTree(face[:, 1:]).query(cells, k=6)[1]
        skin = np.unique(neighbors[np.arange(len(cells)), face[neighbors, 0].argmax(1)])  # the frontmost layer
        apexes = [sclera[head.neutral[sclera, 0].argmax()] for sclera in ict.SCLERAS[::-1]]
        indices = np.r_[apexes, head.landmarks[ICT_CORNERS].ravel(), skin]
        self._mean = closed[indices]
        self._mean[:2, 0] -= CORNEA_APEX_M
        self._modes = head.identity[:, indices]
        grid = np.stack(np.meshgrid(COLUMNS_MM, ROWS_MM), -1)
        self._grid_mm = cv2.resize(grid, None, fx=1 / DEPTH_CELL_PX, fy=1 / DEPTH_CELL_PX, interpolation=cv2.INTER_AREA)

    def compute_depth_mm(self, photo: Photo) -> np.ndarray:
        shape = self._mean + np.tensordot(photo.identity, self._modes[: len(photo.identity)], 1)
        vertices = 1000 * shape @ compute_patch_from_head(photo).T
        eyeball_centers = vertices[:2]
        corners = vertices[2:6].reshape(2, 2, 3)
        origins = corners.mean(1)
        skin = vertices[6:]
        grids = np.array([self._grid_mm * (side, 1) + origins[eye, :2] for eye, side in enumerate((1, -1))])
        distances, neighbors = KDTree(skin[:, :2]).query(grids, k=4)
        depths = np.average(skin[neighbors, 2], axis=-1, weights=(distances + 1) ** -2)
        # The corners are recessed behind the frontmost layer, and their depth sets the parallax against the iris.
        for eye, corner in np.ndindex(2, 2):
            weights = np.exp(-((grids[eye] - corners[eye, corner, :2]) ** 2).sum(-1) / (2 * CORNER_RADIUS_MM**2))
            depths[eye] += weights * (corners[eye, corner, 2] - np.average(depths[eye], weights=weights**4))
        return depths - eyeball_centers[:, 2, None, None]


def compute_patch_from_head(photo: Photo) -> np.ndarray:
    """Return the head's rotation, rolled about the optical axis until the line between the eyes is horizontal."""
    rotation = FRONTAL.inv() * Rotation.from_matrix(photo.camera_from_head)
    corrected = FRONTAL * Rotation.from_rotvec(LABEL_ROTATION_GAINS * (rotation * LEVEL_ROTATION.inv()).as_rotvec())
    left_axis = corrected.apply([0, 1, 0])
    return (Rotation.from_euler("z", -np.arctan2(left_axis[1], left_axis[0])) * corrected).as_matrix()


def extract_eye(image: np.ndarray, points: np.ndarray, pixels_per_mm: float, eye: int) -> Columns:
    centers = points[UPPER_LIDS[:, [0, -1]]].mean(1)
    x_axis = (centers[1] - centers[0]) / np.linalg.norm(centers[1] - centers[0])
    image_from_patch = pixels_per_mm * np.c_[x_axis * (1, -1)[eye], (-x_axis[1], x_axis[0])]
    affine = np.c_[image_from_patch * PATCH_PIXEL_MM, centers[eye] + image_from_patch @ (COLUMNS_MM[0], ROWS_MM[0])]
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    texture = cv2.warpAffine(image, affine, (PATCH_WIDTH_PX, PATCH_HEIGHT_PX), None, flags, cv2.BORDER_REPLICATE)
    points_mm = (points - centers[eye]) @ np.linalg.inv(image_from_patch).T
    lids = np.array([interpolate_lid(points_mm[indices[eye]]) for indices in (UPPER_LIDS, LOWER_LIDS)])
    iris = points_mm[IRISES[eye]]
    iris_radius = np.linalg.norm(iris[1:] - iris[0], axis=1).mean()
    iris_distances = np.hypot(COLUMNS_MM - iris[0, 0], ROWS_MM[:, None] - iris[0, 1])
    is_inside = (lids[0] + 0.5 < ROWS_MM[:, None]) & (lids[1] - 0.3 > ROWS_MM[:, None])
    iris_pixels = texture[is_inside & (iris_distances > 2.2) & (iris_distances < iris_radius - 0.8)]
    sclera_pixels = texture[is_inside & (iris_distances > iris_radius + 0.5)]
    intensities = [
        np.median(iris_pixels) if len(iris_pixels) else np.nan,
        np.percentile(sclera_pixels, 75) if len(sclera_pixels) else np.nan,
        np.median(texture[(ROWS_MM > 7) & (ROWS_MM < 14)][:, abs(COLUMNS_MM) < 14]),
    ]
    return {
        "texture": texture,
        "lids_mm": lids,
        "half_width_mm": points_mm[UPPER_LIDS[eye, -1], 0],
        "iris_mm": np.r_[iris[0], iris_radius],
        "intensities": np.array(intensities),
    }


def interpolate_lid(points_mm: np.ndarray) -> np.ndarray:
    """Return y for each patch column. Beyond a corner it is the corner's y."""
    x = np.maximum.accumulate(points_mm[:, 0]) + 1e-3 * np.arange(len(points_mm))
    return PchipInterpolator(x, points_mm[:, 1])(COLUMNS_MM.clip(x[0], x[-1]))


def extract_photo(photo: Photo, image: np.ndarray, points: np.ndarray, teacher: GazeTeacher) -> Columns:
    green = image[..., 1].copy()
    eyes = [extract_eye(green, points, photo.scale / 1000, eye) for eye in range(2)]
    forward = compute_patch_from_head(photo)[:, 0]
    head_angles_rad = np.array([np.arctan2(forward[0], -forward[2]), np.arcsin(forward[1])])
    cheek_points = points[[4, 5, 205, 425]].astype(int).clip(0, min(green.shape) - 1)
    return {name: np.array([eye[name] for eye in eyes]) for name in eyes[0]} | {
        "head_angles_rad": head_angles_rad,
        "teacher_gaze_rad": teacher.estimate_gaze_rad(image, points[UPPER_LIDS[:, [0, -1]]], head_angles_rad),
        "cheek_intensity": np.median(green[cheek_points[:, 1], cheek_points[:, 0]]),
    }


def extract_patches(data_directory: Path, work_directory: Path, teacher: GazeTeacher) -> Columns:
    """Return the fields of EyePatches for every training photograph."""
    photos = [photo for photo in load_photos(work_directory)[0] if abs(photo.yaw_pitch_roll_deg[0]) < MAX_YAW_DEG]
    labels = dict(np.load(work_directory / "labels.npz"))
    label_indices = {name: index for index, name in enumerate(labels["name"])}
    photos_by_name = {photo.name: photo for photo in photos}
    rows, indices = [], []
    for archive in PHOTO_ARCHIVES:
        for name, image in read_images(data_directory / "train" / f"{archive}.zip", cv2.IMREAD_COLOR):
            if name in photos_by_name:
                indices.append(label_indices[name])
                points = labels["points"][indices[-1], :, :2].astype(float)
                rows.append(extract_photo(photos_by_name[name], image, points, teacher))
    patches = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    patches |= {"name": labels["name"][indices], "archive": labels["archive"][indices]}
    for prefix, column in (("eyeBlink", "blink_score"), ("mouthSmile", "smile_score")):
        patches[column] = labels["blendshapes"][indices][
            :, np.char.startswith(labels["blendshape_names"], prefix)
        ].mean(1)
    patches |= assign_labels(patches)
    depth_model = DepthModel(ict.load_head_model(data_directory))
    patches["depth_mm"] = np.zeros((len(rows), 2, PATCH_HEIGHT_PX // DEPTH_CELL_PX, PATCH_WIDTH_PX // DEPTH_CELL_PX))
    for index in np.flatnonzero(patches["source_weight"]):
        patches["depth_mm"][index] = depth_model.compute_depth_mm(photos_by_name[patches["name"][index]])
    return patches


def extract_clutter_textures(data_directory: Path) -> np.ndarray:
    """Return small gray images of rooms, hands and objects, for occluders and for reflections in glasses."""
    archives = [data_directory / "train" / f"{name}.zip" for name in ("backgrounds", "occluders")]
    size = (CLUTTER_SIZE_PX, CLUTTER_SIZE_PX)
    images = (image for archive in archives for _, image in read_images(archive))
    return np.array([cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in images])
