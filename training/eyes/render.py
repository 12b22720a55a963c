"""Renders photographed eyes from a new direction, with a new gaze, closure and lighting.

A source photograph looks into the lens, so its gaze is known. Its skin lies on a depth map, its lids are warped, and
its eyeball is rotated. The projection is orthographic, and the view frame is mirrored for the left eye like a patch.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from training.eyes import eyeball, eyelids
from training.eyes.patch_format import DEPTH_CELL_PX, PATCH_PIXEL_MM, EyePatches
from training.eyes.tensor_math import (
    RandomSampler,
    compute_dot,
    compute_ramp,
    compute_rotation,
    get_eye_signs,
    rotate_vectors,
    sample_bilinear,
    stack_vectors,
)

DEGREE = math.pi / 180
DEPTH_CELL_MM = DEPTH_CELL_PX * PATCH_PIXEL_MM
RAY_MARCH_DEPTHS_MM = (-38, -32, -27, -23, -20, -17, -15, -13, -11, -8, -5, -1, 4, 12)
MAX_VIEW_CHANGE_RAD = 58 * DEGREE  # from the source's yaw
PHOTOGRAPHED_EYEBALL_PROBABILITY = 0.6
HEAD_ALIGNED_YAW_PROBABILITY, HEAD_ALIGNED_PITCH_PROBABILITY = 0.3, 0.6  # the eyes have less vertical range


class Scene(NamedTuple):
    """What a rendered sample shows, in the unmirrored view frame."""

    head_yaw: Tensor
    head_pitch: Tensor
    gaze_yaw: Tensor
    gaze_pitch: Tensor
    closure: Tensor  # for each eye


class RenderedEyes(NamedTuple):
    image: Tensor
    iris_centers_mm: Tensor  # in view coordinates
    openings_mm: Tensor  # (sample, eye): the largest distance between the lids


def draw_scene(patches: EyePatches, random: RandomSampler) -> Scene:
    source_yaw = patches.head_angles_rad[:, 0].view(-1, 1, 1, 1)
    spread = torch.where(random.draw_mask(0.17), 1.7, 1.0)
    head_yaw = spread * random.draw_normal(20 * DEGREE)
    head_yaw = head_yaw.clamp(source_yaw - MAX_VIEW_CHANGE_RAD, source_yaw + MAX_VIEW_CHANGE_RAD)
    head_pitch = (spread * random.draw_normal(13 * DEGREE)).clamp(-42 * DEGREE, 42 * DEGREE)
    # A person looks either somewhere near the camera, or somewhere near the direction of the head.
    quantile = random.draw_uniform(0, 1)
    eye_yaw = (quantile < HEAD_ALIGNED_YAW_PROBABILITY) * head_yaw + random.draw_normal(15 * DEGREE) - head_yaw
    eye_pitch = (quantile < HEAD_ALIGNED_PITCH_PROBABILITY) * head_pitch + random.draw_normal(13 * DEGREE) - head_pitch
    eye_pitch = torch.where(random.draw_mask(0.05), random.draw_uniform(15 * DEGREE, 42 * DEGREE), eye_pitch)
    gaze_yaw = head_yaw + eye_yaw.clamp(-48 * DEGREE, 48 * DEGREE)
    gaze_pitch = head_pitch + eye_pitch.clamp(-32 * DEGREE, 45 * DEGREE)
    closure = random.draw_mask(0.17) * (random.draw_uniform(0.2, 1.4) + random.draw_normal(0.04, 2)).clamp(0, 1)
    is_winking = random.draw_mask(0.06, 2)
    return Scene(head_yaw, head_pitch, gaze_yaw, gaze_pitch, closure * ~is_winking)


def intersect_skin(depth_mm: Tensor, origins: Tensor, direction: Tensor) -> Tensor:
    """Return the first point of each ray on the depth map, by ray marching at half resolution."""
    slope = direction / direction[..., 2:].clamp(min=0.3)
    intercepts = origins - origins[..., 2:] * slope
    coarse_x = functional.avg_pool2d(intercepts[..., 0], 2)
    coarse_y = functional.avg_pool2d(intercepts[..., 1], 2)
    hit_depth = torch.full_like(coarse_x, RAY_MARCH_DEPTHS_MM[-1])
    next_clearance = torch.full_like(coarse_x, -1.0)
    next_z = RAY_MARCH_DEPTHS_MM[-1]
    for z in reversed(RAY_MARCH_DEPTHS_MM):
        surface = sample_bilinear(depth_mm, coarse_x + z * slope[..., 0], coarse_y + z * slope[..., 1], DEPTH_CELL_MM)
        clearance = surface - z if z > RAY_MARCH_DEPTHS_MM[0] else (surface - z).clamp(min=0.1)
        crossing = z + (next_z - z) * clearance / (clearance - next_clearance)
        hit_depth = torch.where((clearance > 0) & (next_clearance <= 0), crossing, hit_depth)
        next_clearance = clearance
        next_z = z
    return intercepts + functional.interpolate(hit_depth, scale_factor=2, mode="bilinear")[..., None] * slope


def compute_lighting(depth_mm: Tensor, x: Tensor, y: Tensor, random: RandomSampler) -> Tensor:
    """Return the gain of a directional light and of the eye socket's shadow, at patch coordinates x and y."""
    slope_y, slope_x = torch.gradient(depth_mm, spacing=DEPTH_CELL_MM, dim=(2, 3))
    normals = functional.normalize(stack_vectors(slope_x, slope_y, -1.0), dim=-1)
    light = stack_vectors(get_eye_signs() * random.draw_normal(0.8), random.draw_normal(0.9) - 0.1, -0.7)
    diffuse = compute_dot(normals, functional.normalize(light, dim=-1)).clamp(min=0)
    gain = 1 + random.draw_uniform(0, 0.8) * (1.4 * diffuse - 1)
    highlight = random.draw_mask(0.3) * random.draw_uniform(0, 0.5) * diffuse**20
    socket = (-((x / 20) ** 2) - ((y + random.draw_uniform(0, 6)) / random.draw_uniform(6, 13)) ** 2).exp()
    gain = sample_bilinear(gain + highlight, x, y, DEPTH_CELL_MM) * (1 - random.draw_uniform(0, 0.8) ** 2 * socket)
    # The photograph's own light mostly comes from above. Random horizontal bands keep that from becoming a cue.
    bands = random.draw_uniform(0, 0.2) * random.draw_noise_field(0.25 * x, y, 5.0, eye_count=1)
    return gain * (bands + random.draw_normal(0.02) * y).exp()


def shade_opening(patches: EyePatches, points: Tensor, lid_shadow: Tensor, random: RandomSampler) -> Tensor:
    """Return the eyeball's intensity at frontal coordinates: photographed where possible, else synthetic."""
    center_x, center_y, radius = patches.iris_mm[..., None, None].unbind(2)
    iris, sclera, _ = patches.intensities[..., None, None].unbind(2)
    is_photographed = random.draw_mask(PHOTOGRAPHED_EYEBALL_PROBABILITY)
    iris = torch.where(
        is_photographed | random.draw_mask(0.4), iris, sclera * (0.1 + random.draw_uniform(0, 0.75) ** 2)
    )
    sclera = sclera * torch.where(is_photographed, 1, random.draw_uniform(0.85, 1.3))
    radius = torch.where(is_photographed, radius, radius.mean(1, True) * random.draw_uniform(0.9, 1.06))
    synthetic = lid_shadow * eyeball.shade_eyeball(points, radius, iris, sclera, random)
    x = center_x + points[..., 0]
    y = center_y + points[..., 1]
    upper, lower = eyelids.sample_source_lids(patches, x)
    validity = compute_ramp(torch.minimum(y - upper, lower - y), -0.2, 0.9) * compute_ramp(points.norm(dim=-1), 9.5, 7)
    eyeball_image = synthetic.lerp(sample_bilinear(patches.texture, x, y, PATCH_PIXEL_MM), validity * is_photographed)
    # Most of the sharp sources have light irises, unlike most people.
    darkening = random.draw_mask(0.5) * random.draw_uniform(0, 0.6)
    return eyeball_image * (1 - darkening * compute_ramp(points.norm(dim=-1), radius + 0.4, radius - 0.8))


def render_eyes(patches: EyePatches, scene: Scene, x: Tensor, y: Tensor, random: RandomSampler) -> RenderedEyes:
    """Render the view coordinates x and y, which are millimeters from the midpoint of an eye's corners."""
    signs = get_eye_signs()
    source_yaw, source_pitch = patches.head_angles_rad.view(-1, 1, 1, 1, 2).unbind(-1)
    source_from_head = compute_rotation(signs * source_yaw, source_pitch)
    source_from_view = source_from_head @ compute_rotation(signs * scene.head_yaw, scene.head_pitch).mT
    convergence = random.draw_uniform(-1 * DEGREE, 2 * DEGREE)
    view_gaze = -compute_rotation(signs * scene.gaze_yaw + convergence, scene.gaze_pitch)[..., 2]
    gaze = rotate_vectors(source_from_view, view_gaze)
    direction = source_from_view[..., 2]
    # Eyes differ in how deep they lie, in ways that a fit to one photograph cannot measure.
    depth_mm = (patches.depth_mm + 13) * random.draw_uniform(0.75, 1.2) - 13 + random.draw_normal(0.5)
    corner_depth = sample_bilinear(depth_mm, torch.tensor([-13.5, 13.5]), torch.zeros(1), DEPTH_CELL_MM).mean(3, True)
    midpoint = corner_depth[..., None] * torch.tensor([0, 0, 1])
    origins = midpoint + x[..., None] * source_from_view[..., 0] + y[..., None] * source_from_view[..., 1]
    skin_x, skin_y, _ = intersect_skin(depth_mm, origins, direction).unbind(-1)

    lids = eyelids.move_eyelids(patches, skin_x, gaze, scene.closure, random)
    skin = eyelids.warp_skin(patches, lids, skin_x, skin_y, random)
    nasal = skin_x / patches.half_width_mm[..., None, None]
    shadow = 1 - random.draw_uniform(0, 0.65) * compute_ramp(skin_y - lids.upper, random.draw_uniform(1.5, 5), 0)
    shadow = shadow * (1 - random.draw_uniform(0, 0.5) * nasal.clamp(-1, 1) ** 2)
    center = functional.pad(patches.iris_mm[..., None, None, :2], (0, 1))
    eye_from_source = compute_rotation(torch.atan2(gaze[..., 0], -gaze[..., 2]), gaze[..., 1].asin()).mT
    eye_origins = rotate_vectors(eye_from_source, origins - center)
    eyeball_points = eyeball.trace_eyeball(eye_origins, rotate_vectors(eye_from_source, direction))
    center_x, center_y, _ = rotate_vectors(source_from_view.mT, center - midpoint).unbind(-1)
    glints = eyeball.compute_glints(x - center_x, y - center_y, view_gaze, signs, random)
    eyeball_gain = (random.draw_normal(0.15) + random.draw_normal(0.05) * (y - center_y)).exp()
    opening = eyeball_gain * shade_opening(patches, eyeball_points, shadow, random) + glints

    # The caruncle and the outer corner do not rotate with the eyeball.
    opacity = compute_ramp(nasal, 0.88, 0.68) * compute_ramp(nasal, -1, -0.82)
    edge_mm = random.draw_uniform(0.35, 0.7)
    opacity = opacity * compute_ramp(torch.minimum(skin_y - lids.upper, lids.lower - skin_y), -edge_mm, edge_mm)
    image = skin.lerp(opening, opacity * compute_ramp(lids.lower - lids.upper, 0, 1))
    image = image * (1 - eyelids.compute_lash_opacity(lids, skin_x, skin_y, scene.head_pitch - source_pitch, random))
    iris_centers = torch.stack([center_x, center_y], -1) + eyelids.IRIS_LEVER_MM * view_gaze[..., :2]
    image = image * compute_lighting(depth_mm, skin_x, skin_y, random)
    return RenderedEyes(image, iris_centers, (lids.lower - lids.upper).amax((2, 3)))
