"""Builds the data set that the networks and the AAM train on: each labelled photograph on a canvas, then renders."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from face_tracker_ros.geometry.mesh import HEAD_CENTER_M, load_mesh
from face_tracker_ros.networks.tensor_format import LEVEL_PITCH_RAD
from training.archives import create_argument_parser, read_images
from training.augment import create_layer
from training.ict import EXPRESSIONS, HeadModel, load_head_model
from training.mesh import find_mesh_vertices
from training.photos import (
    CAMERA_DISTANCE_M,
    FRONTAL,
    Photo,
    compute_residual_weights,
    load_photos,
    parse_nominal_rotation,
)
from training.render import BLINK, CANVAS_SIZE_PX, CANVAS_WIDTH_M, Renderer, Sample, compute_upright_rotation

RENDERS_PER_SUBJECT = 5
# Roll, pitch and yaw. MediaPipe underestimates rotations: by 8% on renders, and pitch by more on Pointing'04.
LABEL_ROTATION_GAINS = np.array([1.08, 1.2, 1.08])
LEVEL_ROTATION = Rotation.from_euler("y", LEVEL_PITCH_RAD)
# Sampling weights. Whole heads in even light are better textures than FairFace's tight crops.
TEXTURE_WEIGHTS = {
    "portraits": 12.0,
    "generated_heads": 2.5,
    "head_poses": 2.0,
    "fairface": 1.0,
    "scenes_with_people": 0.0,
}


def get_record_dtype() -> np.dtype:
    return np.dtype(
        [
            ("points", "f4", (len(load_mesh().names), 2)),
            ("camera_from_head", "f4", (3, 3)),
            ("expression", "f4", len(EXPRESSIONS)),
            ("is_photo", "?"),
            ("photo", "i4"),  # index of the photograph that the canvas shows or is textured with
        ]
    )


def load_dataset(work_directory: Path, mode: str = "r") -> tuple[np.ndarray, np.ndarray]:
    """Return the memory-mapped canvases and their records. The photographs precede the renders."""
    return np.load(work_directory / "canvases.npy", mode), np.load(work_directory / "records.npy", mode)


def load_photo_images(data_directory: Path, photos: list[Photo]) -> list[np.ndarray]:
    images = {}
    for archive in {photo.archive for photo in photos}:
        images.update(read_images(data_directory / "train" / f"{archive}.zip"))
    return [images[photo.name] for photo in photos]


def create_photo_sample(photo: Photo, image: np.ndarray, mesh_model: HeadModel, residual_weights: np.ndarray) -> Sample:
    center = photo.camera_from_head @ HEAD_CENTER_M
    view_rotation = Rotation.from_rotvec(np.array([center[1], -center[0], 0]) / CAMERA_DISTANCE_M).as_matrix()
    upright_rotation = compute_upright_rotation(photo.camera_from_head)
    scale = CANVAS_SIZE_PX / CANVAS_WIDTH_M / photo.scale * (1 + center[2] / CAMERA_DISTANCE_M)
    linear = scale * upright_rotation[:2, :2]
    translation = (CANVAS_SIZE_PX - 1) / 2 - linear @ photo.project_vertices(HEAD_CENTER_M[None])[0]
    antialiased = cv2.GaussianBlur(image, (0, 0), 0.35 / scale)
    alpha = cv2.blur(np.full_like(image, 255), (5, 5), borderType=cv2.BORDER_CONSTANT)
    canvas = cv2.warpAffine(
        create_layer(antialiased, alpha), np.c_[linear, translation], (CANVAS_SIZE_PX, CANVAS_SIZE_PX)
    )
    pixels = photo.project_vertices(mesh_model.compute_vertices(photo.identity, photo.expression))
    pixels += residual_weights @ photo.residuals
    rotation = FRONTAL.inv() * Rotation.from_matrix(upright_rotation @ view_rotation @ photo.camera_from_head)
    if parse_nominal_rotation(photo.name) is None:
        rotation = Rotation.from_rotvec(LABEL_ROTATION_GAINS * (rotation * LEVEL_ROTATION.inv()).as_rotvec())
    camera_from_head = (FRONTAL * rotation * LEVEL_ROTATION).as_matrix()
    return Sample(canvas, pixels @ linear.T + translation, camera_from_head, photo.expression)


def compute_texture_probabilities(photos: list[Photo]) -> np.ndarray:
    """A texture must show both cheeks and open eyes. A neutral one keeps the rendered expression's label exact."""
    weights = []
    for photo in photos:
        yaw, pitch, _ = photo.yaw_pitch_roll_deg
        is_usable = abs(yaw) < 14 and abs(pitch) < 20 and photo.expression[BLINK] < 0.25
        is_neutral = photo.expression[:BLINK].max() < 0.25
        weights.append(is_usable * TEXTURE_WEIGHTS[photo.archive] * (3 if is_neutral else 1))
    return np.array(weights) / sum(weights)


def fill_shard(data_directory: Path, work_directory: Path, shard_count: int, shard_index: int) -> None:
    cv2.setNumThreads(1)
    rng = np.random.default_rng(shard_index)
    model = load_head_model(data_directory)
    photos, labeled_vertices = load_photos(work_directory)
    images = load_photo_images(data_directory, photos)
    hair_textures = [image for _, image in read_images(data_directory / "train" / "backgrounds.zip")]
    canvases, records = load_dataset(work_directory, "r+")

    def store_sample(row: int, sample: Sample, photo_index: int) -> None:
        canvases[row] = sample.canvas
        records[row] = (sample.points, sample.camera_from_head, sample.expression, row < len(photos), photo_index)

    mesh_vertices = find_mesh_vertices(model)
    mesh_model = model.select_vertices(mesh_vertices)
    residual_weights = compute_residual_weights(model, labeled_vertices, mesh_vertices)
    for row in range(shard_index, len(photos), shard_count):
        store_sample(row, create_photo_sample(photos[row], images[row], mesh_model, residual_weights), row)
    renderer = Renderer(model, labeled_vertices, rng)
    probabilities = compute_texture_probabilities(photos)
    for first_row in range(len(photos), len(records), RENDERS_PER_SUBJECT)[shard_index::shard_count]:
        photo_index = rng.choice(len(photos), p=probabilities)
        hair_texture = hair_textures[rng.integers(len(hair_textures))]
        subject = renderer.create_subject(photos[photo_index], images[photo_index], hair_texture)
        for row in range(first_row, min(first_row + RENDERS_PER_SUBJECT, len(records))):
            store_sample(row, renderer.render_sample(subject), photo_index)


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--renders", type=int, default=160_000)
    options = parser.parse_args()
    row_count = len(load_photos(options.work)[0]) + options.renders
    canvas_shape = (row_count, CANVAS_SIZE_PX, CANVAS_SIZE_PX, 2)
    np.lib.format.open_memmap(options.work / "canvases.npy", "w+", np.uint8, canvas_shape)
    np.lib.format.open_memmap(options.work / "records.npy", "w+", get_record_dtype(), (row_count,))
    with ProcessPoolExecutor(options.workers) as executor:
        list(executor.map(partial(fill_shard, options.data, options.work, options.workers), range(options.workers)))


if __name__ == "__main__":
    main()
