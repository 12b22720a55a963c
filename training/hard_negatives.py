"""Mines the detector's false positives, which the landmark network then learns to reject."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from face_tracker_ros.geometry.head_state import CROP_WIDTH_M
from face_tracker_ros.networks.detector import LOG_INTENSITY_TABLE, list_local_maxima
from face_tracker_ros.networks.onnx_session import run_model
from training.archives import create_argument_parser
from training.augment import Augmenter, build_similarity_transform, composite_layer
from training.render import CANVAS_SIZE_PX, CANVAS_WIDTH_M

SCENE_SIZE_PX = 384
PYRAMID_SCALE = 3
MIN_SCORE = 0.3


def mine_hard_negatives(data_directory: Path, count: int, seed: int) -> list[np.ndarray]:
    cv2.setNumThreads(1)
    rng = np.random.default_rng(seed)
    augmenter = Augmenter(data_directory, SCENE_SIZE_PX, rng)
    canvas_shape = (CANVAS_SIZE_PX, CANVAS_SIZE_PX)
    canvases = []
    while len(canvases) < count:
        scene = augmenter.sample_background((0.6, 4.0))
        if rng.random() < 0.3:
            occluder = augmenter.sample_occluder(rng.uniform(100, SCENE_SIZE_PX - 100, 2), rng.uniform(60, 200), 140)
            scene = composite_layer(occluder, scene)
        level = cv2.resize(scene, None, fx=1 / PYRAMID_SCALE, fy=1 / PYRAMID_SCALE, interpolation=cv2.INTER_AREA)
        maps = run_model("detector", LOG_INTENSITY_TABLE[4 * level.astype(int)][None, None])[0]
        for _, u, v, size, roll_rad in list_local_maxima(maps, MIN_SCORE):
            scale = CANVAS_SIZE_PX * CROP_WIDTH_M / CANVAS_WIDTH_M / (size * PYRAMID_SCALE)
            center = (u * PYRAMID_SCALE + 1, v * PYRAMID_SCALE + 1)
            transform = build_similarity_transform(center, scale, -roll_rad, np.divide(canvas_shape, 2))
            canvases.append(cv2.warpAffine(scene, transform, canvas_shape, borderMode=cv2.BORDER_REPLICATE))
    return canvases


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    options = parser.parse_args()
    mine_shard = partial(mine_hard_negatives, options.data, options.count // options.workers)
    with ProcessPoolExecutor(options.workers) as executor:
        shards = list(executor.map(mine_shard, range(options.workers)))
    np.save(options.work / "hard_negatives.npy", np.concatenate(shards))


if __name__ == "__main__":
    main()
