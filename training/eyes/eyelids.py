"""Moves the lids of an eye patch with the gaze and with blinks. Coordinates are those of patch_format."""

from typing import NamedTuple

import torch
from torch import Tensor

from training.eyes.patch_format import PATCH_PIXEL_MM, EyePatches
from training.eyes.tensor_math import RandomSampler, compute_ramp, sample_bilinear

IRIS_LEVER_MM = 10.5  # from the center of rotation to the entrance pupil
MARGIN_WIDTH_MM = 0.8  # the lash line moves with the lid margin, without stretching
LABEL_MARGIN_MM = 0.25  # added to the labelled opening, so that none of the photographed iris stays on a lid


class Eyelids(NamedTuple):
    """For each pixel, the y of the margins in its column."""

    source_upper: Tensor
    source_lower: Tensor
    upper: Tensor
    lower: Tensor
    profile: Tensor  # 0 at the corners, 1 where the opening is widest


def sample_source_lids(patches: EyePatches, x: Tensor) -> tuple[Tensor, Tensor]:
    upper = sample_bilinear(patches.lids_mm[:, :, :1], x, torch.zeros(1), PATCH_PIXEL_MM)
    lower = sample_bilinear(patches.lids_mm[:, :, 1:], x, torch.zeros(1), PATCH_PIXEL_MM)
    return upper, lower


def move_eyelids(patches: EyePatches, x: Tensor, gaze: Tensor, closure: Tensor, random: RandomSampler) -> Eyelids:
    """`gaze` is a unit vector in the patch frame; the photographed gaze is (0, 0, -1)."""
    upper, lower = sample_source_lids(patches, x)
    max_opening = (patches.lids_mm[:, :, 1] - patches.lids_mm[:, :, 0]).amax(2)[..., None, None]
    profile = ((lower - upper) / max_opening).clamp(0, 1)
    margin = LABEL_MARGIN_MM * compute_ramp(profile, 0, 0.3)
    upper = upper - margin
    lower = lower + margin
    nasal = x / patches.half_width_mm[..., None, None]
    # Fractions of the iris's vertical travel: the upper lid follows it closely, the lower lid and the corners less.
    travel = IRIS_LEVER_MM * gaze[..., 1]
    upper_gain = torch.where(travel > 0, random.draw_uniform(0.9, 1.25), random.draw_uniform(0.7, 1.05))
    lower_gain = random.draw_uniform(0.2, 0.45)
    corner_gain = random.draw_uniform(0.4, 1.3) * (0.22 - 0.1 * nasal.clamp(-1, 1)) * compute_ramp(nasal.abs(), 1.8, 1)
    cornea_bulge = random.draw_uniform(0, 3) * gaze[..., 0] * nasal
    squint = random.draw_mask(0.1) * random.draw_uniform(0, 0.25) * max_opening
    upper_offset = random.draw_normal(0.2) + random.draw_normal(0.15, 2) + 0.5 * squint - cornea_bulge
    lower_offset = random.draw_normal(0.25) + 0.15 - squint + 0.3 * cornea_bulge
    moved_lower = lower + travel * torch.lerp(corner_gain, lower_gain, profile) + lower_offset * profile
    moved_upper = upper + travel * torch.lerp(corner_gain, upper_gain, profile) + upper_offset * profile
    moved_upper = torch.minimum(moved_upper, moved_lower - 0.25 * (lower - upper))
    closed = moved_lower + random.draw_uniform(-2.5, 1.0) * profile + random.draw_uniform(0, 3) * corner_gain
    return Eyelids(upper, lower, moved_upper.lerp(closed, closure), moved_lower.lerp(closed, closure), profile)


def warp_skin(patches: EyePatches, lids: Eyelids, x: Tensor, y: Tensor, random: RandomSampler) -> Tensor:
    """Return the photograph's intensity, stretched vertically so that its lid margins lie on the moved ones."""
    upper_shift = lids.upper - lids.source_upper
    lower_shift = lids.lower - lids.source_lower
    unfolded = upper_shift.clamp(min=0)
    height = lids.upper - y
    upper_weight = compute_ramp(height, upper_shift.abs() + random.draw_uniform(4, 9), MARGIN_WIDTH_MM)
    lower_weight = compute_ramp(y - lids.lower, lower_shift.abs() + random.draw_uniform(5, 10), MARGIN_WIDTH_MM)
    fraction = compute_ramp(y, lids.upper, lids.lower + 1e-3)
    source_y = y - torch.lerp(upper_shift * upper_weight, lower_shift * lower_weight, fraction)
    skin = sample_bilinear(patches.texture, x, source_y, PATCH_PIXEL_MM)
    # A lowered lid unfolds skin that the photograph does not show.
    lid_skin = patches.intensities[..., 2, None, None] * random.draw_uniform(0.65, 1.15)
    lid_skin = lid_skin * (1 + 0.06 * random.draw_noise_field(x, y, 4.0)) * (0.75 + 0.25 * lids.profile)
    lash_line_mm = random.draw_uniform(0.2, 1.4)
    coverage = compute_ramp(height, lash_line_mm, lash_line_mm + 1.2) * compute_ramp(height, unfolded + 4, unfolded)
    opacity = random.draw_uniform(0.2, 1.3).clamp(max=0.95) * compute_ramp(unfolded, 0.5, 6)
    return skin.lerp(lid_skin, coverage * opacity)


def compute_lash_opacity(lids: Eyelids, x: Tensor, y: Tensor, view_tilt: Tensor, random: RandomSampler) -> Tensor:
    """The upper lashes tilt down with the lid, and cover more of the eye when seen from above (view_tilt > 0)."""
    lid_shift = lids.upper - lids.source_upper
    tilt = (random.draw_uniform(-0.35, 0.15) + 0.11 * lid_shift + view_tilt).clamp(0, 1.2)
    length = random.draw_uniform(2, 7) * tilt.sin() * lids.profile.sqrt()
    # From any direction, the roots of a lowered lid's lashes form a dark band around its margin.
    root_width = random.draw_uniform(0.5, 3.5) * compute_ramp(lid_shift, 1.5, 6)
    length = torch.maximum(length, 0.6 * root_width)
    distance = y - lids.upper
    strands = 1 + 0.35 * random.draw_noise_field(x + 0.03 * x * distance, torch.zeros(1), 1.0)
    extent = compute_ramp(distance, -1.2 - root_width, -0.2) * compute_ramp(
        distance, length * strands.clamp(min=0.3) + 0.3, 0
    )
    return random.draw_uniform(0.25, 0.95) * extent * compute_ramp(length, 0, 1.2)
