"""One face through the Python API: real video, occlusions, image borders and invalid input."""

import math
import mmap
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from skimage import data

from face_tracker_ros import ACTION_UNITS, Camera, FaceTracker, Settings
from face_tracker_ros.demo import clip
from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.networks import landmarks
from test.support.heads import compute_angle_deg, make_rotation

CARPHONE_CAMERA = Camera.from_fov(176, 144, 50)
PORTRAIT_CAMERA = Camera.from_fov(512, 512, 50)


def track_frames(frames, camera=CARPHONE_CAMERA, step_seconds=1 / 30, **settings):
    """Return the first face of each frame, or None."""
    tracker = FaceTracker(camera, Settings(**settings))
    faces = [next(iter(tracker.track(frame, index * step_seconds)), None) for index, frame in enumerate(frames)]
    for face in filter(None, faces):
        assert np.isfinite([*face.position, *face.vertices.ravel()]).all()
        assert np.linalg.norm(face.orientation) == pytest.approx(1)
        assert face.action_units.min() >= 0 and face.action_units.max() <= 1 and 0 < face.confidence <= 1
    return faces


def compute_errors_deg(faces, reference_faces):
    pairs = zip(faces, reference_faces, strict=True)
    return np.array([compute_angle_deg(face.camera_from_head, other.camera_from_head) for face, other in pairs if face])


@pytest.fixture(scope="module")
def reference_faces(carphone):
    return track_frames(carphone)


def test_real_video_is_tracked_throughout_under_one_id(reference_faces):
    assert all(reference_faces) and {(face.id, face.followed) for face in reference_faces} == {(1, True)}
    assert all(0.3 < face.position[2] < 0.8 and face.facing_deg < 45 for face in reference_faces)
    jaw = [face.action_units[ACTION_UNITS.index("au26")] for face in reference_faces]
    assert min(jaw) < 0.05 and max(jaw) > 0.3


def test_bgr_and_rgb_give_identical_results(carphone, reference_faces):
    for face, rgb_face in zip(reference_faces, track_frames([frame[..., ::-1] for frame in carphone]), strict=True):
        assert (face.vertices == rgb_face.vertices).all() and (face.action_units == rgb_face.action_units).all()


def test_occluded_face_has_no_pose_and_no_wrong_pose(reference_faces):
    faces = track_frames(clip.load_occluded_frames())
    assert not any(faces[index] for index in clip.OCCLUDED_FRAMES)
    assert all(
        faces[: clip.OCCLUDED_FRAMES[0] - clip.SLIDE_FRAME_COUNT]
        + faces[clip.OCCLUDED_FRAMES[-1] + clip.SLIDE_FRAME_COUNT :]
    )
    assert {face.id for face in faces if face} == {1}
    assert compute_errors_deg(faces, reference_faces).max() < 15


@pytest.mark.parametrize("frame_stride", [2, 6])
def test_low_frame_rate_gives_same_poses(carphone, reference_faces, frame_stride):
    faces = track_frames(carphone[::frame_stride], step_seconds=frame_stride / 30)
    assert all(faces) and compute_errors_deg(faces, reference_faces[::frame_stride]).mean() < 3


def test_high_frame_rate_gives_same_poses(carphone, reference_faces):
    faces = track_frames([frame for frame in carphone for _ in range(4)], step_seconds=1 / 120)
    assert all(faces) and compute_errors_deg(faces[3::4], reference_faces).mean() < 3


def test_static_appearance_coasts_between_network_inferences(astronaut, monkeypatch):
    tracker = FaceTracker(PORTRAIT_CAMERA)
    faces = tracker.track(astronaut, 0)  # the complete search of the first frame is not counted
    get_bound_model = Mock(wraps=landmarks.get_bound_model)
    monkeypatch.setattr(landmarks, "get_bound_model", get_bound_model)
    faces += [tracker.track(np.roll(astronaut, index, 1), index / 30)[0] for index in range(1, 90)]
    noses = np.array([PORTRAIT_CAMERA.project(face.point("nose_tip"))[0] for face in faces])
    np.testing.assert_allclose(noses[20:] - noses[20], np.arange(70)[:, None] * [1, 0], atol=1)
    assert get_bound_model.call_count < 30


def test_small_network_tracks_speech_between_landmark_inferences(carphone, monkeypatch):
    get_bound_model = Mock(wraps=landmarks.get_bound_model)
    monkeypatch.setattr(landmarks, "get_bound_model", get_bound_model)
    assert all(track_frames(carphone))
    model_names = [call.args[0] for call in get_bound_model.call_args_list]
    assert model_names.count("tracking") > 10
    assert model_names.count("landmarks") < len(carphone) / 3


@pytest.mark.parametrize("rotation_vector", [(0, 0.3, 0), (-0.25, 0, 0), (0.1, -0.2, 0.6)])
def test_pose_is_equivariant_to_camera_rotation(astronaut, rotation_vector):
    camera = replace(
        PORTRAIT_CAMERA, height=640, cy=PORTRAIT_CAMERA.cy + 128
    )  # room above, so that the whole face stays in view
    old, new = (np.array([[one.fx, 0, one.cx], [0, one.fy, one.cy], [0, 0, 1]]) for one in (PORTRAIT_CAMERA, camera))
    rotation = make_rotation(rotation_vector)
    images = (cv2.warpPerspective(astronaut, new @ r @ np.linalg.inv(old), (512, 640)) for r in (np.eye(3), rotation))
    before, after = (track_frames([image] * 5, camera)[-1] for image in images)
    assert compute_angle_deg(rotation @ before.camera_from_head, after.camera_from_head) < 2
    np.testing.assert_allclose(after.position, rotation @ before.position, atol=0.015)


def test_head_scale_scales_position_only(astronaut):
    adult, child = (track_frames([astronaut], PORTRAIT_CAMERA, head_scale=scale)[0] for scale in (1.0, 0.8))
    np.testing.assert_allclose(child.position, 0.8 * adult.position)
    np.testing.assert_allclose(child.orientation, adult.orientation)


@pytest.mark.parametrize("direction", [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1)])
def test_face_leaves_through_any_border_without_drift(astronaut, direction):
    shifts = [np.c_[np.eye(2), np.add((-96, 10), np.multiply(direction, 6 * index))] for index in range(40)]
    camera = Camera.from_fov(256, 256, 30)
    faces = track_frames([cv2.warpAffine(astronaut, shift, (256, 256)) for shift in shifts], camera)
    assert all(faces[:12]) and not any(faces[-5:])
    noses = [
        camera.project(face.point("nose_tip"))[0] - shift[:, 2]
        for face, shift in zip(faces, shifts, strict=True)
        if face
    ]
    assert np.linalg.norm(noses - noses[0], axis=1).max() < 14


def test_face_larger_than_image_is_detected(astronaut):
    close_up = cv2.resize(astronaut[82:158, 174:275], (640, 480))
    assert track_frames([close_up] * 5, Camera.from_fov(640, 480, 60))[-1]


@pytest.mark.parametrize("kind", ["black", "white", "noise", "room"])
def test_frame_without_face_has_no_pose_and_tracking_recovers(carphone, kind):
    faceless = {
        "black": np.zeros_like(carphone[0]),
        "white": np.full_like(carphone[0], 255),
        "noise": np.random.default_rng(0).integers(0, 256, carphone[0].shape, np.uint8),
        "room": cv2.resize(data.coffee(), (176, 144)),
    }[kind]
    faces = track_frames([faceless, *carphone[:30], *[faceless] * 5, carphone[30]])
    assert [bool(face) for face in faces[:1] + faces[5:]] == [False] + [True] * 26 + [False] * 5 + [True]


@pytest.mark.parametrize("size", [(1, 1), (1, 300), (301, 1), (7, 5), (333, 211)])
def test_any_image_size_is_accepted(size):
    noise = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
    assert not any(track_frames([noise] * 3, Camera.from_fov(*size, 60)))


@pytest.mark.parametrize("name", ["coffee", "rocket", "brick", "page", "clock", "coins", "grass"])
def test_image_without_face_gives_no_detection(name):
    image = cv2.resize(getattr(data, name)(), (640, 480))
    assert not any(track_frames([np.roll(image, 7 * index, 1) for index in range(30)], Camera.from_fov(640, 480, 60)))


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (None, "uint8 array, not NoneType"),
        (np.zeros((144, 176)), "not float64"),
        (np.zeros((144, 176, 2), np.uint8), "shape is"),
        (np.zeros((100, 176), np.uint8), "is 176x100, but the camera is 176x144"),
    ],
)
def test_invalid_image_raises_with_cause_and_keeps_state(carphone, image, cause):
    tracker = FaceTracker(CARPHONE_CAMERA)
    tracker.track(carphone[0], 0)
    with pytest.raises(ValueError, match=cause):
        tracker.track(image, 0.03)
    assert [face.id for face in tracker.track(carphone[1], 0.06)] == [1]


def test_mutating_results_does_not_affect_tracker(carphone, reference_faces):
    tracker = FaceTracker(CARPHONE_CAMERA)
    for index, frame in enumerate(carphone[:40]):
        (face,) = tracker.track(frame, index * (1 / 30))
        assert (face.vertices == reference_faces[index].vertices).all()
        for values in (face.position, face.camera_from_head, face.action_units, face.vertices, face.visibility):
            values[:] = np.nan


def test_library_imports_no_ros_and_keeps_opencv_thread_count():
    program = """
import sys, cv2
cv2.setNumThreads(3)
from face_tracker_ros.tracker import warm_up
warm_up()
print(cv2.getNumThreads(), "rclpy" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["3", "False"]


def test_results_are_independent_of_blas_thread_count():
    script = (
        "from face_tracker_ros import Camera, FaceTracker; from skimage import data;"
        "print(FaceTracker(Camera.from_fov(512, 512, 50)).track(data.astronaut(), 0)[0].position.tolist())"
    )
    one, two = (
        subprocess.check_output([sys.executable, "-c", script], env={**os.environ, "OPENBLAS_NUM_THREADS": threads})
        for threads in "12"
    )
    assert one == two


def test_trackers_on_two_threads_give_the_single_threaded_results(carphone, reference_faces):
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(track_frames, [carphone, carphone]))
    for faces in runs:
        assert [face.vertices.tolist() for face in faces] == [face.vertices.tolist() for face in reference_faces]


def test_integer_weight_equals_float_weight(astronaut):
    trackers = [FaceTracker(PORTRAIT_CAMERA, fit_config=FitConfig(intensity_weight=weight)) for weight in (1.0, 1)]
    for index in range(5):
        (expected,), (actual,) = (tracker.track(np.roll(astronaut, index, 1), index / 30) for tracker in trackers)
    np.testing.assert_equal(actual.vertices, expected.vertices)


def test_view_that_spans_over_two_gigabytes_is_tracked(astronaut):
    shape = 512, 2800, 512, 3
    video = np.ndarray(shape, np.uint8, mmap.mmap(-1, math.prod(shape)))  # only written pages are allocated
    video[:, 0] = astronaut
    (expected,), (actual,) = (FaceTracker(PORTRAIT_CAMERA).track(image, 0) for image in (astronaut, video[:, 0]))
    np.testing.assert_equal(actual.vertices, expected.vertices)


def test_freshly_compiled_and_cached_kernels_give_identical_results(tmp_path):
    script = (
        "import numpy as np; from face_tracker_ros import Camera, FaceTracker; from skimage import data;"
        "tracker = FaceTracker(Camera.from_fov(512, 512, 50));"
        "faces = [tracker.track(np.roll(data.astronaut(), index, 1), index / 30)[0] for index in range(20)];"
        "print(faces[-1].vertices.tolist(), faces[-1].action_units.tolist(), faces[-1].eye_contact)"
    )
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    compiled, cached = (subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in range(2))
    assert compiled == cached
