"""Ray-traces an eyeball with a refracting cornea. Lengths are millimeters, from its center of rotation."""

import torch
from torch import Tensor

from training.eyes.tensor_math import RandomSampler, compute_dot, compute_ramp

SCLERA_RADIUS_MM = 12.0
CORNEA_RADIUS_MM = 7.8
CORNEA_CENTER_MM = 5.35  # along the optical axis
IRIS_PLANE_MM = 9.55
CORNEA_REFRACTIVE_INDEX = 1.376
CORNEA_MAGNIFICATION = 1.08  # of the iris in a frontal view


def intersect_sphere(origins: Tensor, direction: Tensor, radius: float) -> tuple[Tensor, Tensor]:
    """Return the ray parameter of the first hit, or of the closest point for a miss, and whether the ray hits."""
    closest = -compute_dot(origins, direction)
    discriminant = closest**2 - compute_dot(origins, origins) + radius**2
    return closest - discriminant.clamp(min=0).sqrt(), discriminant > 0


def trace_eyeball(origins: Tensor, direction: Tensor) -> Tensor:
    """Return where the point that each ray sees appears in a frontal view, as (x, y). The eye looks along -z."""
    sclera_parameter, _ = intersect_sphere(origins, direction, SCLERA_RADIUS_MM)
    sclera_points = origins + sclera_parameter[..., None] * direction
    cornea_origins = origins + torch.tensor([0, 0, CORNEA_CENTER_MM])
    cornea_parameter, hits_cornea = intersect_sphere(cornea_origins, direction, CORNEA_RADIUS_MM)
    cornea_points = cornea_origins + cornea_parameter[..., None] * direction
    normals = cornea_points / CORNEA_RADIUS_MM
    ratio = 1 / CORNEA_REFRACTIVE_INDEX
    cosine = -compute_dot(normals, direction)[..., None]
    refracted = ratio * direction + (ratio * cosine - (1 - ratio**2 * (1 - cosine**2)).sqrt()) * normals
    travel = (CORNEA_CENTER_MM - IRIS_PLANE_MM - cornea_points[..., 2:]) / refracted[..., 2:].clamp(min=0.1)
    iris_points = CORNEA_MAGNIFICATION * (cornea_points + travel * refracted)
    is_cornea = hits_cornea & (cornea_parameter < sclera_parameter)
    return torch.where(is_cornea[..., None], iris_points, sclera_points)[..., :2]


def shade_eyeball(points: Tensor, iris_radius: Tensor, iris: Tensor, sclera: Tensor, random: RandomSampler) -> Tensor:
    """Return the intensity of a synthetic eyeball at the frontal coordinates `points`."""
    radii = points.norm(dim=-1)
    pupil_radius = random.draw_uniform(1.2, 3.2)
    pupil = iris * random.draw_uniform(0.15, 0.8)
    limbal_ring = 1 - random.draw_uniform(0, 0.45) * compute_ramp(radii, iris_radius - 1.8, iris_radius - 0.4)
    texture = 1 + random.draw_uniform(0, 0.15) * random.draw_noise_field(points[..., 0], points[..., 1], 2.0)
    disc = torch.lerp(pupil, iris * limbal_ring * texture, compute_ramp(radii, pupil_radius - 0.4, pupil_radius + 0.4))
    limbus_width = random.draw_uniform(0.4, 1.2)
    return torch.lerp(disc, sclera, compute_ramp(radii, iris_radius - limbus_width, iris_radius + limbus_width))


def compute_glints(x: Tensor, y: Tensor, gaze: Tensor, signs: Tensor, random: RandomSampler) -> Tensor:
    """Return the intensity that lamps and windows add to the cornea, at view coordinates x and y."""
    glints = torch.zeros_like(x)
    for probability, max_radius_mm, max_intensity in ((0.55, 0.8, 220), (0.35, 2.2, 70)):
        offset_x = x - CORNEA_CENTER_MM * gaze[..., 0] - signs * random.draw_normal(1.8)
        offset_y = y - CORNEA_CENTER_MM * gaze[..., 1] - random.draw_normal(2.0) + 0.4
        radius = random.draw_uniform(0.3, max_radius_mm)
        squared_distance = (offset_x / random.draw_uniform(0.7, 1.5)) ** 2 + offset_y**2
        intensity = random.draw_mask(probability) * random.draw_uniform(15, max_intensity)
        glints += intensity * (-squared_distance / radius**2).exp()
    return glints
