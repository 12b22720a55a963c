"""Renders docs/overlay.webp: the tracker's unedited overlay on two animated photographs.

The photographs are in the public domain: NASA's portrait of Eileen Collins, from scikit-image, and the US Navy's
portrait of Grace Hopper, from matplotlib. A smooth warp makes one head nod and the other shake, and a drawn card passes
in front of one face.
"""

import math
from pathlib import Path

import cv2
import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image
from scipy.interpolate import RBFInterpolator
from skimage import data

from face_tracker_ros import Camera, Face, FaceTracker, Settings
from face_tracker_ros.visualization.overlay import OverlayRenderer

OUTPUT_PATH = Path("docs/overlay.webp")
CAMERA = Camera.from_fov(640, 380, 40)
RATE_HZ = 30
SAVED_FRAME_STEP = 2
WEBP_QUALITY = 55
LEAD_IN_SECONDS = 1.0  # tracked, but not saved
DURATION_SECONDS = 6.4

# In the head frame, from the sellion.
NECK_PIVOT_M = np.array([-0.10, 0.0, -0.08])
SKULL_CENTER_M = np.array([-0.08, 0.0, -0.005])
SKULL_RADII_M = (0.115, 0.135)  # lateral and vertical; this outline turns with the head
STATIC_RADII_M = (0.19, 0.23)  # this outline, and everything outside it, stays in place
FIELD_STEP_PX = 4
PITCH_AXIS = np.array([0.0, 1.0, 0.0])
YAW_AXIS = np.array([0.0, 0.0, 1.0])

GESTURE_AMPLITUDE_DEG = 8.0
GESTURE_SECONDS = 1.4
GESTURE_CYCLE_COUNT = 2.5
NOD_START_SECONDS = 0.5
SHAKE_START_SECONDS = 2.3
CARD_START_SECONDS = 4.0
CARD_SECONDS = 2.2
CARD_LEFT_PX = 30
CARD_SIZE_PX = (130, 300)
CARD_MIN_TOP_PX = 185


def compose_portraits() -> np.ndarray:
    collins = data.astronaut()[0:238, 125:325, ::-1]
    hopper = cv2.imread(get_sample_data("grace_hopper.jpg", asfileobj=False))[0:487, 60:470]
    size = CAMERA.width // 2, CAMERA.height
    return np.hstack([cv2.resize(photo, size, interpolation=cv2.INTER_CUBIC) for photo in (collins, hopper)])


def compute_rotation_field(face: Face, axis: np.ndarray) -> np.ndarray:
    """Return each pixel's displacement for one degree of head rotation about `axis`."""
    angles = np.linspace(0, 2 * math.pi, 24, endpoint=False)
    circle = np.column_stack([0 * angles, np.cos(angles), np.sin(angles)])
    vertices = (face.vertices - face.position) @ face.camera_from_head
    moving = np.vstack([vertices, SKULL_CENTER_M + circle * (0, *SKULL_RADII_M)])
    static = SKULL_CENTER_M + circle * (0, *STATIC_RADII_M)
    rotated = moving + np.cross(math.radians(1) * axis, moving - NECK_PIVOT_M)

    def project(points: np.ndarray) -> np.ndarray:
        return CAMERA.project(points @ face.camera_from_head.T + face.position)

    starts = project(np.vstack([moving, static]))
    interpolator = RBFInterpolator(starts, project(np.vstack([rotated, static])) - starts, smoothing=50)
    grid = get_pixel_grid()[::FIELD_STEP_PX, ::FIELD_STEP_PX]
    coarse_field = interpolator(grid.reshape(-1, 2)).reshape(grid.shape)
    field = cv2.resize(coarse_field, (CAMERA.width, CAMERA.height), interpolation=cv2.INTER_CUBIC)
    is_inside = cv2.fillConvexPoly(np.zeros(field.shape[:2]), project(static).astype(np.int32), 1)
    return field * is_inside[..., None]


def get_pixel_grid() -> np.ndarray:
    return np.dstack(np.meshgrid(np.arange(CAMERA.width), np.arange(CAMERA.height))).astype(float)


def compute_gesture_angle_deg(seconds: float) -> float:
    """Return a windowed oscillation that starts at 0 seconds."""
    phase = np.clip(seconds / GESTURE_SECONDS, 0, 1)
    return (
        GESTURE_AMPLITUDE_DEG * math.sin(math.pi * phase) ** 0.5 * math.sin(2 * math.pi * GESTURE_CYCLE_COUNT * phase)
    )


def draw_card(image: np.ndarray, seconds: float) -> None:
    """The card rises from below the image at 0 seconds, and sinks again."""
    rise = min(1.0, 1.3 * math.sin(math.pi * np.clip(seconds / CARD_SECONDS, 0, 1)))
    top = round(CAMERA.height + (CARD_MIN_TOP_PX - CAMERA.height) * rise)
    cv2.rectangle(image, (CARD_LEFT_PX, top, *CARD_SIZE_PX), (215, 225, 230), cv2.FILLED)
    for line_top in range(top + 20, CAMERA.height, 22):
        cv2.rectangle(image, (CARD_LEFT_PX + 14, line_top, CARD_SIZE_PX[0] - 28, 3), (170, 150, 130), cv2.FILLED)


def main() -> None:
    portraits = compose_portraits()
    settings = Settings(max_faces=2)
    still_tracker = FaceTracker(CAMERA, settings)
    faces = [still_tracker.track(portraits, index / RATE_HZ) for index in range(RATE_HZ)][-1]
    left_face, right_face = sorted(faces, key=lambda face: face.position[0])
    is_left_half = get_pixel_grid()[..., :1] < CAMERA.width // 2
    nod_field = compute_rotation_field(left_face, PITCH_AXIS) * is_left_half
    shake_field = compute_rotation_field(right_face, YAW_AXIS) * ~is_left_half

    tracker = FaceTracker(CAMERA, settings)
    renderer = OverlayRenderer()
    frames = []
    for index in range(round((LEAD_IN_SECONDS + DURATION_SECONDS) * RATE_HZ)):
        stamp = index / RATE_HZ
        seconds = stamp - LEAD_IN_SECONDS
        displacement = nod_field * compute_gesture_angle_deg(seconds - NOD_START_SECONDS)
        displacement += shake_field * compute_gesture_angle_deg(seconds - SHAKE_START_SECONDS)
        source_pixels = (get_pixel_grid() - displacement).astype(np.float32)
        image = cv2.remap(portraits, source_pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        draw_card(image, seconds - CARD_START_SECONDS)
        result = tracker.process(image, stamp)
        overlay = renderer.draw(image, result, stamp)
        for event in result.events:
            print(f"{seconds:.2f} s: #{event.face_id} {event.name}")
        if seconds >= 0 and index % SAVED_FRAME_STEP == 0:
            frames.append(Image.fromarray(overlay[..., ::-1]))
    frame_ms = round(1000 * SAVED_FRAME_STEP / RATE_HZ)
    frames[0].save(OUTPUT_PATH, save_all=True, append_images=frames[1:], duration=frame_ms, quality=WEBP_QUALITY)
    print(f"Wrote {OUTPUT_PATH}: {OUTPUT_PATH.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
