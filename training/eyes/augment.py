"""What lies between an eye and the network: glasses, occluders, the lens, the sensor and the codec."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from face_tracker_ros.networks.eye_format import CROP_HEIGHT_PX, CROP_PIXEL_MM, CROP_WIDTH_PX
from training.eyes.tensor_math import RandomSampler, compute_ramp, create_grid, get_eye_signs, sample_bilinear

CANVAS_WIDTH_PX, CANVAS_HEIGHT_PX = 56, 32  # multiples of DCT_SIZE; the canvas covers a crop at a higher resolution
CANVAS_PIXEL_MM = 0.81
OCCLUDER_PIXEL_MM = 1.5
MAX_SENSOR_PIXEL_MM = 4.2  # 15 px between the pupils
DCT_SIZE = 8
LAMP_REFLECTION_PROBABILITY = 0.4  # for a pair of glasses


def compute_glare(x: Tensor, y: Tensor, random: RandomSampler) -> Tensor:
    """Return the intensity that a lens reflects: scattered spots, and lamps or screens that show in both lenses."""
    threshold = random.draw_uniform(1.6, 4)
    noise = random.draw_noise_field(x, y, 4.5)
    glare = compute_ramp(noise, threshold, threshold + 0.8) * random.draw_uniform(20, 200)
    has_lamps = random.draw_mask(LAMP_REFLECTION_PROBABILITY)
    for _ in range(3):
        offset_x = x - get_eye_signs() * random.draw_normal(8) - random.draw_normal(5)
        offset_y = y - random.draw_normal(6) - random.draw_normal(1, 2) + 2 + random.draw_normal(0.2, 2) * offset_x
        radii = (offset_x / random.draw_uniform(1.2, 6)) ** 4 + (offset_y / random.draw_uniform(0.8, 3.5)) ** 4
        extent = compute_ramp(radii**0.25 + 0.15 * noise, random.draw_uniform(1.1, 1.8), 0.8)
        glare = glare + has_lamps * random.draw_mask(0.7, 2) * random.draw_uniform(20, 220) * extent
    return glare


def add_glasses(
    image: Tensor, x: Tensor, y: Tensor, head_angles: Tensor, clutter: Tensor, is_worn: Tensor, random: RandomSampler
) -> tuple[Tensor, Tensor]:
    """Return the image behind glasses where is_worn, and for each sample whether they are opaque sunglasses."""
    signs = get_eye_signs()
    yaw, pitch = head_angles.view(-1, 1, 1, 1, 2).unbind(-1)
    standoff_mm = random.draw_uniform(14, 24)
    lens_x = (x - standoff_mm * signs * yaw.sin()) / yaw.cos() + random.draw_uniform(0, 5)
    lens_y = (y - standoff_mm * pitch.sin()) / pitch.cos() - random.draw_normal(3) - 1
    is_dark = is_worn & random.draw_mask(0.08)
    half_height = random.draw_uniform(11, 19) + 6 * is_dark
    exponent = random.draw_uniform(2, 5)
    radii = ((lens_x / random.draw_uniform(22, 28)).abs() ** exponent + (lens_y / half_height).abs() ** exponent) ** (
        1 / exponent
    )
    rim_distance = (radii - 1) * half_height
    transmission = torch.where(is_dark, random.draw_uniform(-0.03, 0.06).clamp(min=0), random.draw_uniform(0.65, 1))
    haze = random.draw_uniform(0, 1) ** 2 * 35 + random.draw_uniform(0, 0.75) ** 3 * clutter
    glare = compute_glare(x, y, random)
    image = image.lerp(transmission * image + haze + glare, is_worn * compute_ramp(rim_distance, 0.3, -0.3))
    rim_width = 0.4 + 2.2 * random.draw_uniform(0, 1) ** 2
    shadow = compute_ramp((rim_distance + random.draw_uniform(0, 6)).abs(), 2.5, 0) * (lens_y < 0)
    image = image * (1 - is_worn * random.draw_mask(0.3) * random.draw_uniform(0, 0.4) * shadow)
    rim = 230 * random.draw_uniform(0.2, 1) ** 3 * (1 + 0.3 * random.draw_noise_field(x, y, 6.0))
    rim_opacity = compute_ramp(rim_distance.abs(), rim_width + 0.3, rim_width - 0.3)
    return image.lerp(rim, is_worn * rim_opacity), is_dark


def add_occluders(image: Tensor, x: Tensor, y: Tensor, clutter: Tensor, random: RandomSampler) -> tuple[Tensor, Tensor]:
    """Return the image with hair and an object in front, and the fraction of each eye's opening that they cover."""
    strands = random.draw_noise_field(x + random.draw_normal(0.4) * get_eye_signs() * y, 0.08 * y, 1.6)
    fringe = compute_ramp(strands + (random.draw_uniform(-16, 0) - y) / 4, 0, 1.5) * random.draw_mask(0.07)
    image = image.lerp(random.draw_uniform(5, 70), 0.85 * fringe)
    angle = random.draw_uniform(0, 2 * math.pi, 2)
    edge = x * angle.cos() + y * angle.sin() + 2 * random.draw_noise_field(x, y, 14.0) + random.draw_uniform(-14, 30, 2)
    opacity = compute_ramp(edge, -0.6, 0.6) * (random.draw_mask(0.04, 2) | random.draw_mask(0.015))
    opening = (-((x / 7) ** 2) - ((y + 1) / 3) ** 2).exp()
    covered = (opacity * opening).sum((2, 3), True) / opening.sum((2, 3), True)
    surface = clutter.lerp(image.mean((2, 3), True) * random.draw_uniform(0.2, 1.5), random.draw_uniform(0, 1))
    return image.lerp(surface, opacity), covered


def sample_clutter(textures: Tensor, x: Tensor, y: Tensor, random: RandomSampler) -> Tensor:
    """Return a random part of a random texture for each eye."""
    chosen = textures[torch.randint(len(textures), (random.sample_count, 2))].float()
    zoom = random.draw_uniform(0.3, 1.2)
    return sample_bilinear(
        chosen, zoom * x + random.draw_normal(8), zoom * y + random.draw_normal(8), OCCLUDER_PIXEL_MM
    )


def blur_canvas(image: Tensor, sensor_pixel_mm: Tensor, random: RandomSampler) -> Tensor:
    """Apply defocus, motion blur and the camera's sharpening, in the frequency domain."""
    padding = 4
    padded = functional.pad(image, (padding,) * 4, "replicate")
    frequency_x = torch.fft.rfftfreq(padded.shape[3], CANVAS_PIXEL_MM)
    frequency_y = torch.fft.fftfreq(padded.shape[2], CANVAS_PIXEL_MM)[:, None]
    squared = 2 * math.pi**2 * (frequency_x**2 + frequency_y**2) * sensor_pixel_mm**2
    defocus = (-squared * (0.15 + random.draw_uniform(0, 0.9) ** 3) ** 2).exp()
    sharpening = 1 + random.draw_mask(0.5) * random.draw_uniform(0, 1.3) * (1 - (-1.5 * squared).exp())
    angle = random.draw_normal(0.8)
    length_mm = random.draw_mask(0.06) * (2 + 28 * random.draw_uniform(0, 1) ** 2)
    motion = torch.sinc(length_mm * (frequency_x * get_eye_signs() * angle.cos() + frequency_y * angle.sin()))
    blurred = torch.fft.irfft2(torch.fft.rfft2(padded) * (defocus * sharpening * motion))
    return blurred[..., padding:-padding, padding:-padding]


def quantize_blocks(image: Tensor, step: Tensor) -> Tensor:
    """Quantize the DCT of each block, as JPEG and video codecs do."""
    indices = torch.arange(DCT_SIZE)
    basis = functional.normalize((math.pi * indices[:, None] * (indices + 0.5) / DCT_SIZE).cos(), dim=1)
    row_basis = torch.kron(torch.eye(image.shape[2] // DCT_SIZE), basis)
    column_basis = torch.kron(torch.eye(image.shape[3] // DCT_SIZE), basis)
    steps = step * (1 + 0.3 * (indices[:, None] + indices)).tile(
        len(row_basis) // DCT_SIZE, len(column_basis) // DCT_SIZE
    )
    return row_basis.T @ ((row_basis @ image @ column_basis.T / steps).round() * steps) @ column_basis


def simulate_camera(image: Tensor, random: RandomSampler) -> Tensor:
    """Return the crops that the tracker would cut from a camera's image of this canvas."""
    x, y = create_grid(CANVAS_WIDTH_PX, CANVAS_HEIGHT_PX, CANVAS_PIXEL_MM)
    pixel_mm = CANVAS_PIXEL_MM * (MAX_SENSOR_PIXEL_MM / CANVAS_PIXEL_MM) ** (random.draw_uniform(0, 1) ** 3)
    shadow = compute_ramp(random.draw_noise_field(x, y, 25.0) * random.draw_uniform(0.5, 4), -1, 1)
    image = image * (1 - random.draw_mask(0.25) * random.draw_uniform(0, 0.6) * shadow)
    image = blur_canvas(255 * (image.clamp(min=1) / 255) ** (random.draw_normal(0.25).exp()), pixel_mm, random)
    is_dark = random.draw_mask(0.06)
    mean = torch.where(is_dark, random.draw_uniform(10, 45), random.draw_uniform(45, 185))
    image = image * (mean / image.mean((1, 2, 3), True)).clamp(max=3) + random.draw_uniform(0, 15)
    zoom = pixel_mm / CANVAS_PIXEL_MM
    phase_x = random.draw_uniform(-0.5, 0.5, 2) * pixel_mm
    phase_y = random.draw_uniform(-0.5, 0.5, 2) * pixel_mm
    sensor = sample_bilinear(image, zoom * x + phase_x, zoom * y + phase_y, CANVAS_PIXEL_MM)
    sensor = sensor + torch.randn_like(sensor) * (0.4 + 6 * random.draw_uniform(0, 1) ** 3)
    sensor = quantize_blocks(sensor.clamp(0, 255), 0.5 + 14 * random.draw_uniform(0, 1) ** 3).clamp(0, 255)
    crop_x, crop_y = create_grid(CROP_WIDTH_PX, CROP_HEIGHT_PX, CROP_PIXEL_MM)
    return sample_bilinear(sensor, (crop_x - phase_x) / zoom, (crop_y - phase_y) / zoom, CANVAS_PIXEL_MM)
