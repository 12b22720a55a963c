"""Augmentation of single grayscale images: backgrounds, occluders, shadows, blur and image borders.

A layer is a two-channel uint8 image: gray premultiplied by alpha, and alpha.
"""

from pathlib import Path

import cv2
import numpy as np

from training.archives import read_images


def build_similarity_transform(
    source_center: tuple[float, float], scale: float, angle_rad: float, target_center: np.ndarray, flip: bool = False
) -> np.ndarray:
    """Return the 2x3 matrix that mirrors, scales and rotates about source_center, and maps that to target_center."""
    cosine, sine = scale * np.cos(angle_rad), scale * np.sin(angle_rad)
    sign = -1 if flip else 1
    x, y = source_center
    return np.array(
        [
            [sign * cosine, -sine, target_center[0] - sign * cosine * x + sine * y],
            [sign * sine, cosine, target_center[1] - sign * sine * x - cosine * y],
        ]
    )


def create_layer(gray: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return cv2.merge([cv2.multiply(gray, alpha, scale=1 / 255), alpha])


def composite_layer(layer: np.ndarray, background: np.ndarray) -> np.ndarray:
    gray, alpha = cv2.split(layer)
    return cv2.add(gray, cv2.multiply(background, cv2.bitwise_not(alpha), scale=1 / 255))


class Augmenter:
    """Generates and degrades square uint8 images of `size` pixels."""

    def __init__(self, data_directory: Path, size: int, rng: np.random.Generator) -> None:
        self.size = size
        self.rng = rng
        self.center = np.full(2, (size - 1) / 2)
        self.backgrounds = [image for _, image in read_images(data_directory / "train" / "backgrounds.zip")]
        self.cutouts = [
            ("hands" in name, cv2.cvtColor(image, cv2.COLOR_BGRA2GRAY), image[..., 3].copy())
            for name, image in read_images(data_directory / "train" / "occluders.zip", cv2.IMREAD_UNCHANGED)
        ]

    def warp_image(self, image: np.ndarray, transform: np.ndarray, border: int = cv2.BORDER_CONSTANT) -> np.ndarray:
        return cv2.warpAffine(image, transform, (self.size, self.size), borderMode=border)

    def sample_background(self, scale_range: tuple[float, float] = (0.5, 4.0)) -> np.ndarray:
        image = self.backgrounds[self.rng.integers(len(self.backgrounds))]
        x, y, scale, angle, flip, gain, inversion = self.rng.random(7)
        scale = scale_range[0] * (scale_range[1] / scale_range[0]) ** scale
        angle_rad = 2 * np.pi * angle if flip % 0.5 < 0.2 else 0.0
        source_center = (x * image.shape[1], y * image.shape[0])
        transform = build_similarity_transform(source_center, scale, angle_rad, self.center, flip < 0.5)
        patch = self.warp_image(image, transform, cv2.BORDER_REFLECT)
        if inversion < 0.15:  # there are few backgrounds, and a network would memorize them
            patch = cv2.bitwise_not(patch)
        if gain < 0.2:  # a plain wall
            return cv2.convertScaleAbs(patch, alpha=gain, beta=self.rng.uniform(0, 220))
        return cv2.convertScaleAbs(patch, alpha=0.2 + gain)

    def sample_occluder(self, center: np.ndarray, extent_px: float, skin_gray: float) -> np.ndarray:
        """Return a layer with a hand, an object, a textured rectangle or a plain ellipse."""
        kind, angle, aspect, brightness = self.rng.random(4)
        if kind < 0.6:
            is_hand, gray, alpha = self.cutouts[self.rng.integers(len(self.cutouts))]
            gain = (0.6 + brightness) * (skin_gray / (cv2.mean(gray, alpha)[0] + 1) if is_hand else 0.9)
            height, width = gray.shape
            scale = 1.4 * extent_px / max(height, width)
            transform = build_similarity_transform((width / 2, height / 2), scale, 2 * np.pi * angle, center)
            gray = cv2.convertScaleAbs(self.warp_image(gray, transform), alpha=gain)
            return create_layer(gray, self.warp_image(alpha, transform))
        gray = self.sample_background()
        alpha = np.zeros_like(gray)
        box_size = (extent_px * (0.6 + aspect), extent_px * (1.3 - 0.8 * aspect))
        box = (tuple(center), box_size, 90 * angle * (brightness < 0.6))
        if kind < 0.85:
            cv2.fillConvexPoly(alpha, cv2.boxPoints(box).astype(np.int32), 255, cv2.LINE_AA)
        else:
            gray = cv2.convertScaleAbs(gray, alpha=0.15, beta=220 * brightness)
            cv2.ellipse(alpha, box, 255, -1, cv2.LINE_AA)
        return create_layer(gray, alpha)

    def sample_half_plane(self, distance_px: float) -> np.ndarray:
        """Return a layer like a door or a screen, whose straight edge passes distance_px from the image center."""
        rng = self.rng
        angle_rad = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.3)
        offsets = np.arange(self.size) - self.center[0]
        signed_distance = offsets * np.cos(angle_rad) + offsets[:, None] * np.sin(angle_rad) - distance_px
        contrast = rng.random() ** 2
        brightness = (1 - contrast) * 240 * rng.random() ** 1.5
        gray = cv2.convertScaleAbs(self.sample_background(), alpha=contrast, beta=brightness)
        gray[signed_distance < rng.uniform(-12, 12)] = 255 * rng.random() ** 1.5  # a frame along the edge
        return create_layer(gray, (255 * signed_distance.clip(0, 1)).astype(np.uint8))

    def add_shadow(self, image: np.ndarray) -> np.ndarray:
        """Darken random regions, with soft or hard edges."""
        cell_count = self.rng.integers(2, 5)
        hardness = np.float32((1, 3, 10)[self.rng.integers(3)])
        strength = np.float32(self.rng.uniform(0.2, 0.8))
        noise = self.rng.standard_normal((cell_count, cell_count), np.float32)
        field = cv2.resize(noise, image.shape[::-1], interpolation=cv2.INTER_CUBIC)
        return cv2.multiply(image, 1 - strength * (field * hardness + 0.5).clip(0, 1), dtype=cv2.CV_8U)

    def add_motion_blur(self, image: np.ndarray, max_radius_px: int = 15) -> np.ndarray:
        """Blur along a line, mostly horizontal or vertical as from a pan-tilt head, with uneven sampling."""
        radius_px = self.rng.uniform(0.2, 1) * max_radius_px
        angle_rad = self.rng.normal(0, 0.35) + (np.pi / 2 if self.rng.random() < 0.4 else 0)
        steps = np.linspace(-radius_px, radius_px, self.rng.integers(4, 40))[:, None]
        offsets = np.round(steps * (np.cos(angle_rad), np.sin(angle_rad))).astype(int)
        half_width, half_height = abs(offsets).max(0)
        blur_kernel = np.zeros((2 * half_height + 1, 2 * half_width + 1), np.float32)
        np.add.at(blur_kernel, (half_height + offsets[:, 1], half_width + offsets[:, 0]), 1 / len(steps))
        return cv2.filter2D(image, -1, blur_kernel)

    def degrade_resolution(self, image: np.ndarray) -> np.ndarray:
        """Apply at most one of: downsampling with noise or JPEG, short motion blur, defocus, sharpening."""
        kind, amount, variant = self.rng.random(3)
        if kind < 0.25:
            side = int(self.size * (0.27 + 0.63 * amount))
            small = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
            if variant < 0.5:
                encoded = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(30 + 120 * variant)])[1]
                small = cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE)
            elif variant < 0.7:
                noise = self.rng.standard_normal(small.shape, np.float32) * np.float32(self.rng.uniform(1, 7))
                small = cv2.add(small, noise, dtype=cv2.CV_8U)
            return cv2.resize(small, image.shape[::-1])
        if kind < 0.35:
            return self.add_motion_blur(image, max_radius_px=4)
        if kind < 0.45:
            return cv2.GaussianBlur(image, (5, 5), 0.5 + amount)
        if kind < 0.7:  # a canvas has been resampled once more than a camera image
            return cv2.addWeighted(image, 1 + amount, cv2.blur(image, (3, 3)), -amount, 0)
        return image

    def add_image_border(
        self, image: np.ndarray, top_left: np.ndarray, bottom_right: np.ndarray, angle_rad: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Simulate a camera image that spans only a box, in pixels from the center along axes rotated by angle_rad.

        Return the image, with the border pixels replicated as the tracker does or with a constant fill, and a mask
        that is 255 outside the box.
        """
        cosine, sine = np.float32(np.cos(angle_rad)), np.float32(np.sin(angle_rad))
        center = np.float32(self.center[0])
        offsets = np.arange(self.size, dtype=np.float32) - center
        x = cosine * offsets + sine * offsets[:, None]
        y = cosine * offsets[:, None] - sine * offsets
        clamped_x = x.clip(float(top_left[0]), float(bottom_right[0]))
        clamped_y = y.clip(float(top_left[1]), float(bottom_right[1]))
        is_outside = (clamped_x != x) | (clamped_y != y)
        if self.rng.random() < 0.25:
            bordered = np.where(is_outside, np.uint8(255 * self.rng.random() ** 2), image)
        else:
            map_x = center + cosine * clamped_x - sine * clamped_y
            map_y = center + sine * clamped_x + cosine * clamped_y
            bordered = cv2.remap(image, map_x, map_y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        return bordered, is_outside * np.uint8(255)
