"""The eye patches that are cut from photographs, and that the renderer turns into new views.

Patch frame, in millimeters: the origin is midway between the eye's corners, x points toward the nose, y down, and z
away from the camera. The left eye is mirrored, so both look like a right eye. The eye axis is (right, left).
"""

from typing import NamedTuple

from torch import Tensor

PATCH_WIDTH_PX, PATCH_HEIGHT_PX = 96, 64
PATCH_PIXEL_MM = 0.75
DEPTH_CELL_PX = 4  # patch pixels per depth sample


class EyePatches(NamedTuple):
    """One row per photograph. Every label is model-labelled, and is NaN where it is unreliable."""

    texture: Tensor  # (photo, eye, row, column), uint8
    depth_mm: Tensor  # (photo, eye, row, column): the skin with the lids closed, relative to the eyeball's center
    lids_mm: Tensor  # (photo, eye, upper or lower, column): y of the lid margins
    half_width_mm: Tensor  # (photo, eye): from the origin to a corner
    iris_mm: Tensor  # (photo, eye, 3): center x, center y, radius
    intensities: Tensor  # (photo, eye, 3): iris, sclera, skin
    head_angles_rad: Tensor  # (photo, 2): yaw and pitch, see tensor_math.compute_rotation
    gaze_angles_rad: Tensor  # (photo, 2): yaw and pitch from the direction to the camera
    denoised_gaze_angles_rad: Tensor  # (photo, 2): nearer to 0 if the person probably looks into the lens
    closure: Tensor  # (photo,): 0 or 1
    visibility: Tensor  # (photo,): 0 behind sunglasses, else 1
    source_weight: Tensor  # (photo,): sampling weight as a render source; 0 unless the eyes look into the lens
    photo_weight: Tensor  # (photo,): sampling weight as an unchanged photograph
    balancing_weight: Tensor  # (photo,): a factor of photo_weight that favors rare gaze directions
