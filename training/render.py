"""Renders ICT heads that are textured with photographs, with exact labels at any rotation."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from face_tracker_ros.geometry.mesh import HEAD_CENTER_M
from training import ict, raster
from training.mesh import find_mesh_vertices
from training.photos import FRONTAL, JAW_OPEN, Photo, compute_residual_weights

CANVAS_SIZE_PX = 144
CANVAS_WIDTH_M = 0.24
CANVAS_CENTER = ((CANVAS_SIZE_PX - 1) / 2, (CANVAS_SIZE_PX - 1) / 2)
SUPERSAMPLING = 2
BLINK = ict.EXPRESSIONS.index("eyeBlink")
# For each of ict.EXPRESSIONS: how often it is added to the photograph's expression, and its maximum.
EXPRESSION_PROBABILITIES = np.array(
    [0.15, 0.15, 0.15, 0.13, 0.18, 0.13, 0.13, 0.35, 0, 0.08, 0.08, 0.1, 0.08, 0.03, 0.03, 0.03]
)
MAX_EXPRESSIONS = np.array([1.1, 1.1, 1.1, 1.1, 1.1, 1.1, 1.1, 1.0, 0, 0.8, 0.8, 0.8, 1.0, 0.5, 0.5, 0.5])
REAR_VIEW_PROBABILITY = 0.09  # of a yaw past the profile
MAX_GAZE_PITCH_DEG = 35.0  # downward
LOOK_DOWN_PITCH_DEG = 60.0  # the gaze pitch that the full eyeLookDown blendshape corresponds to
NECK_PIVOT = np.array([-0.1, 0, -0.1], np.float32)


@dataclass(frozen=True)
class Sample:
    """An upright face on a canvas whose optical axis passes through HEAD_CENTER_M."""

    canvas: np.ndarray  # gray premultiplied by alpha, and alpha
    points: np.ndarray  # the mesh's vertices, in pixels
    camera_from_head: np.ndarray
    expression: np.ndarray


@dataclass(frozen=True)
class Subject:
    """A textured head, which is rendered in several poses."""

    photo: Photo
    face_texture: np.ndarray
    hair_texture: np.ndarray
    neutral_vertices: np.ndarray
    attributes: np.ndarray  # the rasterizer's, before shading
    skin_gray: float


def compute_upright_rotation(camera_from_head: np.ndarray) -> np.ndarray:
    """Return the rotation about the optical axis that makes the head's z axis point up in the image."""
    return Rotation.from_euler("z", -np.arctan2(camera_from_head[0, 2], -camera_from_head[1, 2])).as_matrix()


def compute_ramp(values: np.ndarray, zero_at: float, one_at: float) -> np.ndarray:
    return np.clip((values - zero_at) / (one_at - zero_at), 0, 1)


def project_to_canvas(points: np.ndarray, distance_m: float) -> np.ndarray:
    """Return (u, v, depth) on the supersampled canvas, for points in camera axes relative to HEAD_CENTER_M."""
    size = CANVAS_SIZE_PX * SUPERSAMPLING
    scale = size / CANVAS_WIDTH_M / (1 + points[:, 2] / distance_m)
    return np.stack([points[:, 0] * scale + (size - 1) / 2, points[:, 1] * scale + (size - 1) / 2, points[:, 2]], 1)


class Renderer:
    def __init__(self, model: ict.HeadModel, labeled_vertices: np.ndarray, rng: np.random.Generator) -> None:
        indices = np.concatenate([np.arange(ict.SOCKETS_END), *ict.FRONT_TEETH, *ict.SCLERAS])
        self.model = model.select_vertices(indices)
        self.rng = rng
        self.mesh_vertices = find_mesh_vertices(model)
        self.residual_weights = compute_residual_weights(model, labeled_vertices, indices)
        self.eyeballs = [np.searchsorted(indices, sclera) for sclera in ict.SCLERAS]
        self.teeth = np.searchsorted(indices, np.concatenate(ict.FRONT_TEETH))
        x, _, z = self.model.neutral.T
        self.is_in_mouth = (indices >= ict.SKIN_END) & (indices < ict.SOCKETS_END) & (z < -0.025)
        neck_weights = compute_ramp(-z - 0.45 * x, 0.145, 0.2) * (indices < ict.SKIN_END)
        self.neck_weights = neck_weights[:, None].astype(np.float32)
        blink_displacement = np.linalg.norm(self.model.expression[BLINK], axis=1) * (indices < ict.FACE_END)
        self.eyelid_weights = compute_ramp(blink_displacement, 0.001, 0.004).astype(np.float32)
        self.eyelid_look_down = self.model.look_down * (indices < ict.SOCKETS_END)[:, None]
        eye_contours = self.model.neutral[model.landmarks[36:48]]
        eye_distances = np.linalg.norm(self.model.neutral[:, None] - eye_contours, axis=2).min(1)
        self.periocular_vertices = np.flatnonzero(eye_distances < 0.016)

    def create_subject(self, photo: Photo, face_texture: np.ndarray, hair_texture: np.ndarray) -> Subject:
        """Return a head that resembles the photograph and is textured with it. hair_texture is any image."""
        rng, model = self.rng, self.model
        fitted = model.compute_vertices(photo.identity.astype(np.float32), photo.expression.astype(np.float32))
        pixels = photo.project_vertices(fitted) + self.residual_weights @ photo.residuals.astype(np.float32)
        nose_u, nose_v = pixels[model.landmarks[[28, 29, 31, 35]]].astype(int).clip(0, min(face_texture.shape) - 1).T
        skin_gray = float(cv2.blur(face_texture, (9, 9))[nose_v, nose_u].mean()) * rng.uniform(0.7, 1.0)
        x, y, z = model.neutral.T
        distance_outside_m = np.maximum(-pixels, pixels - face_texture.shape[::-1]).max(1) / photo.scale
        texture_depth_m = rng.uniform(0.05, 0.13)
        photo_weight = compute_ramp(-x, texture_depth_m + 0.02, texture_depth_m)
        photo_weight = photo_weight * compute_ramp(distance_outside_m, 0.01, -0.005)
        height_above_hairline = self._sample_hairline()
        hair_weight = compute_ramp(height_above_hairline, -0.004, 0.004) * (rng.random() < 0.75)
        attributes = np.empty((raster.ATTRIBUTE_COUNT, len(x)), np.float32)
        attributes[raster.BASE_GRAY] = skin_gray * (1 - photo_weight) * (1 - hair_weight)
        attributes[raster.PHOTO_GAIN] = photo_weight * (1 - hair_weight)
        attributes[raster.HAIR_GAIN] = hair_weight * rng.choice([0.2, 0.3, 0.5, 0.8, 1.2])
        attributes[raster.PHOTO_U : raster.PHOTO_V + 1] = pixels.T
        attributes[raster.HAIR_U] = (np.abs(np.arctan2(y, x + 0.1)) / np.pi) * hair_texture.shape[1]
        attributes[raster.HAIR_V] = (0.12 - z) * rng.uniform(0.1, 2.5) * hair_texture.shape[0]
        attributes[:3, self.is_in_mouth] = np.array([[skin_gray * rng.uniform(0.05, 0.45)], [0], [0]])
        attributes[:3, self.teeth] = np.array([[min(skin_gray * rng.uniform(0.2, 1.6), 240)], [0], [0]])
        # A photograph does not determine depth, so the identity is only correlated with the fitted one.
        correlation = rng.uniform(0.2, 0.9)
        identity = rng.normal(size=len(model.identity)) * np.sqrt(1 - correlation**2)
        identity[: len(photo.identity)] += correlation * photo.identity.clip(-3, 3)
        vertices = model.compute_vertices(identity.astype(np.float32), np.zeros(len(ict.EXPRESSIONS), np.float32))
        hair_volume = compute_ramp(height_above_hairline, 0, 0.025) * hair_weight * rng.uniform(0, 0.25)
        vertices += (hair_volume[:, None] * (model.neutral - (-0.1, 0, 0))).astype(np.float32)
        return Subject(photo, face_texture, hair_texture, vertices, attributes, skin_gray)

    def render_sample(self, subject: Subject) -> Sample:
        rng = self.rng
        angles_deg = self._sample_yaw_pitch_roll_deg()
        camera_from_head = (FRONTAL * Rotation.from_euler("ZYX", angles_deg, degrees=True)).as_matrix()
        camera_from_head = compute_upright_rotation(camera_from_head) @ camera_from_head
        expression = self._sample_expression(subject.photo.expression)
        vertices = subject.neutral_vertices + np.tensordot(expression, self.model.expression, 1)
        attributes = subject.attributes.copy()
        if rng.random() < 0.45:
            self._add_gaze(subject, expression[BLINK], vertices, attributes)
        if expression[BLINK] > 0.1 and rng.random() < 0.8:
            self._texture_eyelids(subject, expression[BLINK], vertices, attributes)
        # The neck follows the shoulders, which rotate less than the head.
        neck_angles_deg = angles_deg.clip(-90, 90) * rng.uniform(0, 0.8)
        neck_rotation = Rotation.from_euler("ZYX", neck_angles_deg, degrees=True).as_matrix()
        vertices += self.neck_weights * ((vertices - NECK_PIVOT) @ (neck_rotation - np.eye(3)).astype(np.float32))
        rotated = (vertices - HEAD_CENTER_M.astype(np.float32)) @ camera_from_head.T.astype(np.float32)
        attributes[:3] *= self._sample_shading(raster.compute_vertex_normals(rotated, self.model.triangles))
        distance_m = 1 / rng.uniform(0.3, 2.8)
        points = project_to_canvas(rotated, distance_m)
        canvas = np.zeros((CANVAS_SIZE_PX * SUPERSAMPLING, CANVAS_SIZE_PX * SUPERSAMPLING, 2), np.uint8)
        z_buffer = raster.rasterize_triangles(
            points, self.model.triangles, attributes, subject.face_texture, subject.hair_texture, canvas
        )
        if rng.random() < 0.16:
            frame = (self._sample_glasses_frame(subject.neutral_vertices) - HEAD_CENTER_M) @ camera_from_head.T
            self._draw_glasses(project_to_canvas(frame, distance_m), z_buffer, canvas)
        canvas = cv2.resize(canvas, (CANVAS_SIZE_PX, CANVAS_SIZE_PX), interpolation=cv2.INTER_AREA)
        mesh_points = (points[self.mesh_vertices, :2] + 0.5) / SUPERSAMPLING - 0.5
        return Sample(canvas, mesh_points, camera_from_head, expression)

    def _sample_hairline(self) -> np.ndarray:
        """Return each vertex's height above a random hairline, in meters."""
        rng = self.rng
        x, y, z = self.model.neutral.T
        height = z - np.interp(x, [-0.15, -0.125, -0.08, -0.055, -0.02], [-0.08, 0.0, 0.0, 0.035, 0.065])
        height += rng.normal(0, 0.012) + 0.006 * np.sin(y * rng.uniform(20, 150) + rng.uniform(0, 6))
        if rng.random() < 0.3:  # long hair, over the ears
            height = np.maximum(height, -x - rng.uniform(0.055, 0.09))
        return height

    def _sample_yaw_pitch_roll_deg(self) -> np.ndarray:
        rng = self.rng
        amplitude = 0.45 if rng.random() < 0.3 else 1.0
        yaw = rng.uniform(-88, 88) * amplitude
        if rng.random() < REAR_VIEW_PROBABILITY:
            yaw = np.sign(yaw) * (88 + 92 * rng.random() ** 2)
        return np.array([yaw, np.clip(rng.normal(0, 23 * amplitude), -60, 60), rng.normal(0, 8)])

    def _sample_expression(self, photo_expression: np.ndarray) -> np.ndarray:
        rng = self.rng
        activity = rng.choice([0.0, 0.7, 1.6], p=[0.15, 0.45, 0.4])
        is_active = rng.random(len(photo_expression)) < EXPRESSION_PROBABILITIES * activity
        coefficients = rng.random(len(photo_expression)) * MAX_EXPRESSIONS
        coefficients[JAW_OPEN] **= 1.7
        expression = np.where(is_active, np.maximum(coefficients, photo_expression * 0.5), photo_expression)
        if rng.random() < 0.25:
            expression[BLINK] = min(rng.uniform(0.1, 1.3), 1)
        return expression.astype(np.float32)

    def _add_gaze(self, subject: Subject, blink: float, vertices: np.ndarray, attributes: np.ndarray) -> None:
        """Replace the photograph's eyes with synthetic ones, in place. The eyelids follow a downward gaze."""
        rng = self.rng
        pitch_deg = rng.uniform(10, MAX_GAZE_PITCH_DEG) if rng.random() < 0.3 else rng.normal(0, 8)
        gaze = Rotation.from_euler("ZY", [rng.normal(0, 15), pitch_deg], degrees=True).apply([1, 0, 0])
        vertices += np.float32(max(pitch_deg, 0) / LOOK_DOWN_PITCH_DEG * (1 - blink)) * self.eyelid_look_down
        sclera_gray = subject.skin_gray * rng.uniform(0.7, 1.4)
        iris_gray = subject.skin_gray * rng.uniform(0.1, 0.5)
        for eyeball in self.eyeballs:
            radii = vertices[eyeball] - (vertices[eyeball].min(0) + vertices[eyeball].max(0)) / 2
            cosines = radii @ gaze / np.linalg.norm(radii, axis=1)
            attributes[:3, eyeball] = 0
            attributes[raster.BASE_GRAY, eyeball] = np.interp(
                cosines, [0.89, 0.93, 0.985, 0.995], [sclera_gray, iris_gray, iris_gray, 10]
            )

    def _texture_eyelids(self, subject: Subject, blink: float, vertices: np.ndarray, attributes: np.ndarray) -> None:
        """Add skin and lashes to closing eyelids, in place: a photograph of open eyes has no texture for them."""
        rng = self.rng
        skin_weight = self.eyelid_weights * min(1.3 * blink, 1) * rng.uniform(0.5, 1)
        attributes[:3] *= 1 - skin_weight
        attributes[raster.BASE_GRAY] += skin_weight * subject.skin_gray * rng.uniform(0.55, 1.1)
        _, y, z = vertices[self.periocular_vertices].T
        _, lid_y, lid_z = vertices[self.model.landmarks[[36, 37, 38, 39, 42, 43, 44, 45]]].T
        lash_length_m = rng.uniform(0.002, 0.005)
        lash_z = np.interp(y, lid_y, lid_z) - 0.5 * lash_length_m * blink
        lash_weight = compute_ramp(abs(z - lash_z), lash_length_m, 0.4 * lash_length_m)
        lash_weight *= np.interp(y, lid_y, [0.4, 1, 1, 0, 0, 1, 1, 0.4], 0, 0)
        attributes[:3, self.periocular_vertices] *= 1 - min(2 * blink, 1) * rng.uniform(0.4, 1.0) * lash_weight

    def _sample_shading(self, normals: np.ndarray) -> np.ndarray:
        rng = self.rng
        light_direction = rng.normal((0, -0.3, -0.7), (0.9, 0.5, 0.4))
        ambient = rng.uniform(0.08, 0.4) if rng.random() < 0.3 else rng.uniform(0.4, 0.95)
        diffuse = np.maximum(normals @ (light_direction / np.linalg.norm(light_direction)).astype(np.float32), 0)
        return rng.uniform(0.85, 1.2) * (ambient + (1 - ambient) * 1.2 * diffuse)

    def _sample_glasses_frame(self, vertices: np.ndarray) -> np.ndarray:
        """Return points along a frame in front of the face. Glasses in a texture would show no parallax."""
        rng = self.rng
        half_width = rng.uniform(0.022, 0.028)
        half_height = rng.uniform(0.012, 0.022)
        exponent = rng.uniform(0.4, 1)
        eye_center = vertices[self.model.landmarks[42:48]].mean(0)
        lens_center = eye_center * (0, 1, 1) + (rng.uniform(0.002, 0.01), 0.002, -0.003)
        angles = np.linspace(0, 2 * np.pi, 70)
        y, z = (np.sign(wave) * np.abs(wave) ** exponent for wave in (np.cos(angles), np.sin(angles)))
        rim = lens_center + np.c_[-0.003 * y, half_width * y, half_height * z]
        temple_arm = np.linspace(rim[3], (-0.1, 0.083, 0.0), 50)
        bridge = np.linspace(rim[32] * (1, 0, 1), rim[32], 8)
        left_half = np.r_[rim, temple_arm, bridge]
        return np.r_[left_half, left_half * (1, -1, 1)]

    def _draw_glasses(self, frame: np.ndarray, z_buffer: np.ndarray, canvas: np.ndarray) -> None:
        rng = self.rng
        gray = int(rng.choice([10, 30, 60, 200]))
        radius = int(rng.integers(1, 3))
        pixels = frame[:, :2].astype(int).clip(0, len(canvas) - 1)
        is_visible = frame[:, 2] < z_buffer[pixels[:, 1], pixels[:, 0]] + 0.004
        for pixel in pixels[is_visible].tolist():
            cv2.circle(canvas, pixel, radius, (gray, 255), -1)
        for pixel in rng.choice(pixels, rng.poisson(2)):  # specular highlights
            u, v = (pixel + rng.normal(0, 20, 2)).astype(int).clip(0, len(canvas) - 1).tolist()
            if canvas[v, u, 1]:
                cv2.circle(canvas, (u, v), int(rng.integers(1, 5)), (240, 255), -1)
