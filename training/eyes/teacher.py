"""Model-labels the gaze in a photograph with Open Model Zoo's gaze-estimation-adas-0002."""

import sys
from pathlib import Path

import cv2
import numpy as np

INPUT_SIZE_PX = 60
CROP_SIZE_RATIOS = (1.45, 1.6, 1.8)  # to the distance between an eye's corners; the results are averaged
MEAN_INTENSITY = 130.0  # the model underestimates the eyes' rotation in a dark image


class GazeTeacher:
    def __init__(self, model_path: Path) -> None:
        # openvino imports its model converter if it can, and that import sends a telemetry event.
        sys.modules["openvino.tools.ovc"] = None
        import openvino

        config = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
        self._model = openvino.Core().compile_model(model_path, "CPU", config)

    def estimate_gaze_rad(self, image: np.ndarray, corners_px: np.ndarray, head_angles_rad: np.ndarray) -> np.ndarray:
        """Return yaw and pitch as in eye_format. `image` is BGR; `corners_px` is (right or left eye, corner, xy)."""
        mirror = np.array([-1, 1])
        estimates = []
        for size_ratio in CROP_SIZE_RATIOS:
            crops = extract_crops(image, corners_px, size_ratio)
            estimates.append(self._run_model(crops, head_angles_rad))
            estimates.append(mirror * self._run_model(crops[::-1, :, :, ::-1], mirror * head_angles_rad))
        return np.mean(estimates, 0)

    def _run_model(self, crops: np.ndarray, head_angles_rad: np.ndarray) -> np.ndarray:
        inputs = {
            "left_eye_image": crops[:1].copy(),  # the model names the eyes by their side of the image
            "right_eye_image": crops[1:].copy(),
            "head_pose_angles": np.degrees([[*head_angles_rad, 0]], dtype=np.float32),
        }
        right, up, forward = self._model(inputs)[0][0]
        return np.array([np.arctan2(right, abs(forward)), np.arctan2(-up, np.hypot(right, forward))])


def extract_crops(image: np.ndarray, corners_px: np.ndarray, size_ratio: float) -> np.ndarray:
    """Return (eye, channel, row, column), with the line between the eyes horizontal."""
    centers = corners_px.mean(1)
    x_axis = (centers[1] - centers[0]) / np.linalg.norm(centers[1] - centers[0])
    eye_width_px = np.linalg.norm(corners_px[:, 0] - corners_px[:, 1], axis=1).mean()
    image_from_crop = size_ratio * eye_width_px / INPUT_SIZE_PX * np.c_[x_axis, (-x_axis[1], x_axis[0])]
    origins = centers - image_from_crop @ np.full(2, (INPUT_SIZE_PX - 1) / 2)
    size = (INPUT_SIZE_PX, INPUT_SIZE_PX)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    affines = [np.c_[image_from_crop, origin] for origin in origins]
    crops = np.array([cv2.warpAffine(image, affine, size, None, flags, cv2.BORDER_REPLICATE) for affine in affines])
    normalized = crops * (MEAN_INTENSITY / (crops.mean() + 1))
    return normalized.clip(0, 255).astype(np.float32).transpose(0, 3, 1, 2)
