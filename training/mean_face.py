"""Builds data/mean_face.npy: the mean frontal photograph, which the tracker's warm-up runs on."""

import numpy as np

from training.archives import MODEL_DIRECTORY, create_argument_parser
from training.dataset import load_dataset

if __name__ == "__main__":
    canvases, records = load_dataset(create_argument_parser(__doc__).parse_args().work)
    frontal_rows = np.flatnonzero(records["is_photo"] & (records["camera_from_head"][:, 2, 0] < -0.98))
    gray, alpha = canvases[frontal_rows].mean(0).transpose(2, 0, 1)
    np.save(MODEL_DIRECTORY / "mean_face.npy", (gray + (255 - alpha) / 2).astype(np.uint8))
