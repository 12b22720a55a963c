"""Generates labelled training samples: renders with exact labels, and model-labelled photographs."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from face_tracker_ros.networks.eye_format import CONTRAST_FLOOR, CROP_PIXEL_MM
from training.data_loader import DEVICE, Batch
from training.eyes import augment
from training.eyes.patch_format import PATCH_PIXEL_MM, EyePatches
from training.eyes.render import DEGREE, draw_scene, render_eyes
from training.eyes.tensor_math import RandomSampler, compute_rotation, create_grid, get_eye_signs, sample_bilinear

# The tracker's errors, which the network must tolerate.
HEAD_ANGLE_SIGMAS_RAD = (2.5 * DEGREE, 3.5 * DEGREE)
CROP_OFFSET_SIGMA_MM = 1.6  # above the tracker's error, or the network would read the gaze from the crop's position
PHOTO_SCALE_SIGMA = 0.04  # of the logarithm; it adds to that of CropPlacement
RENDER_GLASSES_PROBABILITY, PHOTO_GLASSES_PROBABILITY = 0.3, 0.2
LENS_MAGNIFICATION_RANGE = (0.84, 1.06)  # about -7 to +2 diopters, 27 mm from the eye's center of rotation
RENDER_CHUNK_SIZES = {"cpu": 64, "cuda": 4096}  # a CPU is fastest within its cache, a GPU with few kernel launches
BUFFER_SAMPLE_COUNT = 1_000_000


class Samples(NamedTuple):
    """NaN marks an unknown label."""

    crops: Tensor  # (sample, eye, row, column), float16, normalized
    head: Tensor  # (sample, 2)
    gaze_angles: Tensor  # (sample, 2)
    closure: Tensor  # (sample, eye)
    visibility: Tensor  # (sample, eye)
    openings_mm: Tensor  # (sample, eye)
    # (sample, eye, iris center or corners' midpoint, xy), in millimeters of the crop. This auxiliary target speeds up
    # the training, because the gaze follows from the offset between the two points.
    points: Tensor
    is_rendered: Tensor  # (sample,)


class CropPlacement:
    """A random similarity from canvas pixels to millimeters at the eye."""

    def __init__(self, random: RandomSampler, magnification: Tensor) -> None:
        signs = get_eye_signs()
        spread = CROP_OFFSET_SIGMA_MM * torch.where(random.draw_mask(0.15), 1.5, 1.0)
        self._roll = random.draw_normal(2 * DEGREE)
        self._angle = signs * self._roll + random.draw_normal(1.5 * DEGREE, 2)
        self._scale = random.draw_normal(0.06).exp() / magnification
        self._offset_x = spread * (signs * random.draw_normal(0.8) + random.draw_normal(0.6, 2))
        self._offset_y = spread * (random.draw_uniform(-2.3, 2.3) + random.draw_normal(0.3, 2))

    def compute_grid(self) -> tuple[Tensor, Tensor]:
        x, y = create_grid(augment.CANVAS_WIDTH_PX, augment.CANVAS_HEIGHT_PX, augment.CANVAS_PIXEL_MM)
        cosine = self._scale * self._angle.cos()
        sine = self._scale * self._angle.sin()
        return cosine * x - sine * y + self._offset_x, sine * x + cosine * y + self._offset_y

    def compute_gaze_labels(self, gaze_angles: Tensor) -> Tensor:
        yaw, pitch = gaze_angles.unbind(1)
        roll = self._roll.flatten()
        return torch.stack([yaw + roll * pitch, pitch - roll * yaw], 1)

    def compute_point_labels(self, iris_centers: Tensor) -> Tensor:
        points = torch.cat([iris_centers, torch.zeros_like(iris_centers)], 2)
        x = (points[..., 0] - self._offset_x) / self._scale
        y = (points[..., 1] - self._offset_y) / self._scale
        cosine = self._angle.cos()
        sine = self._angle.sin()
        return torch.cat([cosine * x + sine * y, cosine * y - sine * x], -1)


def select_patches(patches: EyePatches, weights: Tensor, count: int) -> EyePatches:
    indices = torch.multinomial(weights, count, replacement=True)
    return EyePatches(*(column[indices].float() for column in patches))


def generate_renders(patches: EyePatches, textures: Tensor, count: int) -> Samples:
    random = RandomSampler(count)
    sources = select_patches(patches, patches.source_weight, count)
    scene = draw_scene(sources, random)
    has_glasses = random.draw_mask(RENDER_GLASSES_PROBABILITY)
    # A corrective lens scales the eye's image, and by the same factor the angles at which the eye is seen.
    magnification = torch.where(has_glasses, random.draw_uniform(*LENS_MAGNIFICATION_RANGE), 1.0)
    placement = CropPlacement(random, magnification)
    x, y = placement.compute_grid()
    image, iris_centers, openings_mm = render_eyes(sources, scene, x, y, random)
    head_angles = (torch.cat([scene.head_yaw, scene.head_pitch], -1) / magnification).view(count, 2)
    gaze_angles = (torch.cat([scene.gaze_yaw, scene.gaze_pitch], -1) / magnification).view(count, 2)
    clutter = augment.sample_clutter(textures, x, y, random)
    image, has_sunglasses = augment.add_glasses(image, x, y, head_angles, clutter, has_glasses, random)
    image, covered = augment.add_occluders(image, x, y, clutter, random)
    return Samples(
        normalize_crops(augment.simulate_camera(image, random)),
        perturb_head(head_angles),
        placement.compute_gaze_labels(gaze_angles),
        scene.closure.view(count, 2),
        ((covered < 0.5) & ~has_sunglasses).view(count, 2).float(),
        openings_mm,
        placement.compute_point_labels(iris_centers),
        torch.ones(count, dtype=torch.bool),
    )


def generate_photographs(patches: EyePatches, textures: Tensor, count: int) -> Samples:
    random = RandomSampler(count)
    photos = select_patches(patches, patches.photo_weight, count)
    placement = CropPlacement(random, random.draw_normal(PHOTO_SCALE_SIGMA).exp())
    x, y = placement.compute_grid()
    image = sample_bilinear(photos.texture, x, y, PATCH_PIXEL_MM)
    clutter = augment.sample_clutter(textures, x, y, random)
    has_glasses = random.draw_mask(PHOTO_GLASSES_PROBABILITY)
    image, has_sunglasses = augment.add_glasses(image, x, y, photos.head_angles_rad, clutter, has_glasses, random)
    is_open = (photos.closure == 0) & (photos.visibility == 1)
    return Samples(
        normalize_crops(augment.simulate_camera(image, random)),
        perturb_head(photos.head_angles_rad),
        placement.compute_gaze_labels(photos.gaze_angles_rad),
        photos.closure[:, None].expand(-1, 2),
        torch.where(has_sunglasses.view(count, 1), 0, photos.visibility[:, None]).expand(-1, 2),
        (photos.lids_mm[:, :, 1] - photos.lids_mm[:, :, 0]).amax(2),
        placement.compute_point_labels(photos.iris_mm[:, :, None, None]).where(is_open.view(-1, 1, 1, 1), torch.nan),
        torch.zeros(count, dtype=torch.bool),
    )


def normalize_crops(crops: Tensor) -> Tensor:
    variance, mean = torch.var_mean(crops, (2, 3), correction=0, keepdim=True)
    return ((crops - mean) / (variance + CONTRAST_FLOOR**2).sqrt()).half()


def perturb_head(head_angles: Tensor) -> Tensor:
    """Return the network's head input, with the tracker's error."""
    measured = head_angles + torch.randn_like(head_angles) * torch.tensor(HEAD_ANGLE_SIGMAS_RAD)
    return -compute_rotation(measured[:, 0], measured[:, 1])[:, :2, 2]


def mirror_samples(samples: Samples) -> Samples:
    """Mirroring a face swaps its crops, since the left one is mirrored already."""
    signs = torch.tensor([-1.0, 1.0])
    return Samples(
        samples.crops.flip(1),
        samples.head * signs,
        samples.gaze_angles * signs,
        samples.closure.flip(1),
        samples.visibility.flip(1),
        samples.openings_mm.flip(1),
        samples.points.flip(1),
        samples.is_rendered,
    )


def perturb_batch(batch: Batch) -> Batch:
    """Shift the crops by up to one pixel, and add shading and noise, so that a reused sample is not memorized."""
    shift_x, shift_y = torch.randint(-1, 2, (2,)).tolist()
    padded = functional.pad(batch["crops"].float(), (1 + shift_x, 1 - shift_x, 1 + shift_y, 1 - shift_y), "replicate")
    crops = padded[..., 1:-1, 1:-1]
    shading = functional.interpolate(torch.randn_like(crops[..., :4, :3]), crops.shape[2:], mode="bicubic")
    noise = torch.randn_like(crops) * torch.rand_like(crops[:, :1, :1, :1]) ** 2
    perturbed = functional.instance_norm(crops + 0.2 * shading + 0.12 * noise) * crops.std((2, 3), keepdim=True)
    points = batch["points"] + CROP_PIXEL_MM * crops.new_tensor([shift_x, shift_y])
    return batch | {"crops": perturbed, "points": points}


def iterate_batches(patches: EyePatches, textures: Tensor, batch_size: int, reuse: int) -> Iterator[Batch]:
    """Yield batches from a replay buffer that is filled on DEVICE. Each sample is in `reuse` batches on average."""
    render_count = RENDER_CHUNK_SIZES[DEVICE.type]
    buffer: Batch = {}
    for chunk_index in itertools.count():
        with DEVICE:
            renders = generate_renders(patches, textures, render_count)
            photographs = generate_photographs(patches, textures, render_count)
            samples = Samples(*map(torch.cat, zip(renders, photographs, strict=True)))
            chunk = Samples(*map(torch.cat, zip(samples, mirror_samples(samples), strict=True)))
        chunk_size = len(chunk.crops)
        capacity = BUFFER_SAMPLE_COUNT // chunk_size
        for name, rows in chunk._asdict().items():
            if name not in buffer:
                buffer[name] = rows.new_empty((capacity, *rows.shape))
            buffer[name][chunk_index % capacity] = rows
        for _ in range(max(reuse * len(samples.crops) // batch_size, 1)):
            indices = torch.randint(min(chunk_index + 1, capacity) * chunk_size, (batch_size,), device=DEVICE)
            yield perturb_batch({name: rows.flatten(0, 1)[indices] for name, rows in buffer.items()})
