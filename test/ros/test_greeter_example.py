"""Runs the greeter against the real node, on a scene with three visitors, one of whom returns, and a poster."""

import runpy

import cv2
import numpy as np

from face_tracker_ros.assets import DATA_DIRECTORY
from test.support.camera_driver import CameraDriver, get_status_values
from test.support.node_harness import REPOSITORY_ROOT
from test.support.scenarios import BACKGROUND, CENTER_U, FACE_V, LEFT_U, RIGHT_U, make_sprite
from test.support.scenes import FRAME_RATE_HZ, FaceSprite, compose_frame, crop_sprite_images

SCENE_SECONDS = 17
EYE_SPAN_PX = 60
VISIT_SECONDS = 4.0
GESTURE_START_SECONDS = 2.2
GESTURE_SECONDS = 1.0  # two cycles
GESTURE_AMPLITUDE_RAD = np.radians(9)


def load_portrait(name):
    if name != "mean face":
        return make_sprite(name, EYE_SPAN_PX, []).images[0]
    image = cv2.cvtColor(np.load(DATA_DIRECTORY / "mean_face.npy"), cv2.COLOR_GRAY2BGR)
    return crop_sprite_images([image], np.array([72, 72]), source_eye_span_px=60, eye_span_px=EYE_SPAN_PX)[0]


def rotate_head(image, yaw_rad, pitch_rad):
    """Shifts each pixel of a sprite by its depth in front of the neck, as a small rotation of the head does."""
    v, u = np.indices(image.shape[:2], np.float32)
    squared_radius = ((u - len(image) // 2) ** 2 + ((v - len(image) // 2) / 1.3) ** 2) / EYE_SPAN_PX**2
    depth_px = EYE_SPAN_PX * (np.exp(-squared_radius) + 0.25 * np.exp(-squared_radius / 0.04))
    return cv2.remap(image, u - float(yaw_rad) * depth_px, v - float(pitch_rad) * depth_px, cv2.INTER_LINEAR)


def make_visitor(name, u, start_seconds, gesture=None):
    """The visitor turns to the camera, and then makes the gesture."""
    portrait = load_portrait(name)
    images = []
    for seconds in np.arange(0, start_seconds + VISIT_SECONDS + 0.1, 1 / FRAME_RATE_HZ) - start_seconds:
        phase = np.clip((seconds - GESTURE_START_SECONDS) / GESTURE_SECONDS, 0, 1)
        angle_rad = GESTURE_AMPLITUDE_RAD * np.sin(4 * np.pi * phase)
        yaw_rad = np.interp(seconds, [0.4, 1.2], [np.radians(18), 0]) + angle_rad * (gesture == "shake")
        images.append(rotate_head(portrait, yaw_rad, angle_rad * (gesture == "nod")) if seconds >= 0 else portrait)
    return FaceSprite(images, EYE_SPAN_PX, [(start_seconds, u, FACE_V), (start_seconds + VISIT_SECONDS, u, FACE_V)])


def test_greeter_greets_each_visitor_once_and_never_the_poster(harness, no_camera_timeout, monkeypatch):
    sprites = [  # the first is a poster of the third visitor
        FaceSprite([load_portrait("mean face")], EYE_SPAN_PX, [(0, LEFT_U, FACE_V), (SCENE_SECONDS, LEFT_U, FACE_V)]),
        make_visitor("driver", CENTER_U, 0.5, "nod"),
        make_visitor("astronaut", RIGHT_U, 2, "shake"),
        make_visitor("mean face", CENTER_U, 7.5),
        make_visitor("driver", RIGHT_U, 9.5, "nod"),
    ]
    harness.start_thread(max_faces=4)
    greeter = runpy.run_path(str(REPOSITORY_ROOT / "examples" / "greeter.py"))["Greeter"](namespace=harness.namespace)
    harness.executor.add_node(greeter)
    log_lines = []
    monkeypatch.setattr(greeter.get_logger(), "info", log_lines.append)
    utterances = harness.record_topic("say", "std_msgs/msg/String")
    infos = harness.record_topic("~/faces_info")
    driver = CameraDriver(harness)
    driver.play_frames(
        compose_frame(BACKGROUND, sprites, index).image for index in range(SCENE_SECONDS * FRAME_RATE_HZ)
    )
    harness.wait_until(lambda: len(infos) == driver.frame_count and len(utterances) == len(log_lines))
    greeter.destroy_node()

    hello = "Hello! Can I help you?"
    expected = {
        2: [hello, "Good, follow me.", "Goodbye!", "Goodbye!"],
        3: [hello, "All right, enjoy your visit.", "Goodbye!"],
        4: [hello, "Goodbye!"],
    }
    expected_lines = [f"to visitor {face_id}: {text}" for face_id, texts in expected.items() for text in texts]
    assert sorted(log_lines, key=lambda line: line.partition(":")[0]) == expected_lines
    (poster,) = map(get_status_values, infos[-1].status)
    assert poster["id"] == "1" and float(poster["eye_contact"]) >= 0.5
