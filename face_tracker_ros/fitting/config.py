"""The weights of the fit's terms. They are not user settings: only the ablation benchmark changes them."""

from typing import NamedTuple


class FitConfig(NamedTuple):
    intensity_weight: float = 1.0  # per pixel
    edge_weight: float = 0.5  # under 1, because the errors of neighbors are correlated
    landmark_weight: float = 0.1  # per point; under 1 for the same reason
    network_rotation_weight: float = 1.6
    # Standard deviations of the motion model's error, per nominal frame.
    rotation_sigma_rad: float = 0.007
    translation_sigma_m: float = 0.005
    expression_sigma: float = 0.2
    max_static_patch_difference: float = 0.23  # RMS normalized intensity; with more, a network must run
    forgetting_factor: float = 0.006  # the appearance model's minimum update rate, per nominal frame
    shape_weight: float = 1.0  # of the landmarks from each view direction; 0 keeps the mean shape
    vertex_depth_weight: float = 3.0  # of the parallax in each shape update; 0 disables depth refinement
    use_aam: bool = True  # false disables the AAM's landmark offsets, occlusion mask and verification
