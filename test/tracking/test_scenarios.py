"""Track ids, through the whole tracker."""

import gc
import math
import os
import sys

import cv2
import numpy as np
import pytest

from face_tracker_ros import Camera, FaceTracker, Settings
from face_tracker_ros.tracker import warm_up
from face_tracker_ros.tracking import identity
from face_tracker_ros.tracking.manager import MAX_LOST_TRACK_COUNT
from face_tracker_ros.tracking.track import Track
from test.support.scenarios import (
    BACKGROUND,
    CAMERA,
    CENTER_U,
    FACE_V,
    LEFT_U,
    NO_TARGET,
    OUTSIDE_U,
    RIGHT_U,
    ScenarioRunner,
    make_sprite,
    make_static_path,
    to_frame_index,
)
from test.support.scenes import FRAME_RATE_HZ, compose_frame

NAMES = ("astronaut", "admiral", "driver")


def make_centered_driver(eye_span_px=50):
    return make_sprite("driver", eye_span_px, make_static_path(CENTER_U))


def test_crossing_faces_keep_their_ids():
    first = make_sprite("admiral", 46, [(0, LEFT_U), (2, RIGHT_U)])
    second = make_sprite("astronaut", 50, [(0, RIGHT_U), (2, LEFT_U)])
    runner = ScenarioRunner(first, second, max_faces=4).run_until(2)
    assert runner.ids[-1].all()
    assert len(runner.get_ids(0)) == len(runner.get_ids(1)) == 1


def test_id_survives_an_exit_from_the_image():
    path = [(0, RIGHT_U), (0.5, RIGHT_U), (1.2, OUTSIDE_U), (2, OUTSIDE_U), (2.7, RIGHT_U), (9, RIGHT_U)]
    runner = ScenarioRunner(make_sprite("driver", 44, path)).run_until(3)
    assert not runner.ids[to_frame_index(1.5)].any()
    assert runner.ids[-1, 0] == 1
    assert runner.get_ids(0) == {1}


def test_id_survives_a_long_occlusion():
    def draw_occluder(image):
        return cv2.ellipse(image, (CENTER_U, FACE_V - 10), (48, 64), 0, 0, 360, (30, 35, 45), cv2.FILLED)

    runner = ScenarioRunner(make_centered_driver(44)).run_until(0.5).run_until(6, draw_occluder).run_until(6.3)
    assert not runner.ids[to_frame_index(0.5) : to_frame_index(6)].any()
    assert runner.ids[-1, 0] == 1


def test_person_is_reidentified_at_another_position_and_distance():
    first_visit = make_sprite("driver", 44, make_static_path(LEFT_U, end_seconds=0.5))
    second_visit = make_sprite("driver", 54, make_static_path(RIGHT_U, 1))
    runner = ScenarioRunner(first_visit, second_visit).run_until(1.5)
    assert runner.get_ids(0) == runner.get_ids(1, 1.3) == {1}


@pytest.mark.parametrize(
    ("settings", "absence_seconds", "expected_id"),
    [({}, 590, 1), ({}, 610, 2), ({"identity_memory": 30}, 25, 1), ({"identity_memory": 30}, 35, 2)],
)
def test_id_expires_after_identity_memory(settings, absence_seconds, expected_id):
    runner = ScenarioRunner(make_centered_driver(), **settings).run_until(0.3).run_until(0.4, np.zeros_like)
    runner.run_until(0.6, get_stamp=lambda index: absence_seconds + index / FRAME_RATE_HZ)
    assert runner.get_ids(0, 0.4) == {expected_id}


@pytest.mark.parametrize("gap_seconds", [0, 0.5])
@pytest.mark.parametrize("names", [("driver", "astronaut"), ("astronaut", "admiral"), ("admiral", "driver")])
def test_other_person_at_the_same_position_gets_a_new_id(names, gap_seconds):
    first = make_sprite(names[0], 50, make_static_path(CENTER_U, end_seconds=0.99))
    second = make_sprite(names[1], 50, make_static_path(CENTER_U, 1 + gap_seconds))
    runner = ScenarioRunner(first, second, max_faces=2).run_until(1.5 + gap_seconds)
    assert runner.get_ids(0) == {1}
    assert runner.get_ids(1) == {2}


@pytest.mark.parametrize(("name", "expected_id"), [("astronaut", 1), ("admiral", 2)])
def test_identity_is_verified_after_a_gap_between_frames(name, expected_id):
    first = make_sprite("astronaut", 50, make_static_path(CENTER_U, end_seconds=0.49))
    runner = ScenarioRunner(first, make_sprite(name, 50, make_static_path(CENTER_U, 0.5))).run_until(0.5)
    runner.run_until(0.8, get_stamp=lambda index: 60 + index / FRAME_RATE_HZ)
    assert runner.get_ids(1) == {expected_id}


def test_other_person_entering_where_a_face_left_gets_a_new_id():
    first = make_sprite("driver", 50, [(0, RIGHT_U), (0.5, RIGHT_U), (1.2, OUTSIDE_U)])
    second = make_sprite("astronaut", 50, [(1.5, OUTSIDE_U), (2.5, RIGHT_U), (9, RIGHT_U)])
    runner = ScenarioRunner(first, second).run_until(3)
    assert runner.get_ids(0) == {1}
    assert runner.get_ids(1) == {2}


def test_unrecognizable_return_gets_a_new_id_and_is_merged_later():
    first_visit = make_sprite("driver", 50, make_static_path(LEFT_U, end_seconds=0.5))
    second_visit = make_sprite("driver", 50, make_static_path(RIGHT_U, 1))
    runner = ScenarioRunner(first_visit, second_visit).run_until(0.9)
    runner.run_until(1.6, lambda image: cv2.blur(image, (14, 1)))
    runner.run_until(3)
    assert runner.get_ids(1) == {1, 2}
    assert runner.ids[-1, 1] == 1
    assert [(event.previous_id, event.face_id) for event in runner.events if event.name == "id_changed"] == [(2, 1)]


def test_faces_that_were_in_view_together_are_never_merged():
    first = make_sprite("astronaut", 50, make_static_path(LEFT_U, end_seconds=0.3))
    twin = make_sprite("astronaut", 50, make_static_path(RIGHT_U, 0.1))
    runner = ScenarioRunner(first, twin, max_faces=2).run_until(2)
    assert runner.get_ids(1) == {2}


@pytest.mark.parametrize(
    "edit_image",
    [
        lambda image: cv2.blur(image, (15, 1)),
        lambda image: cv2.rectangle(image, (CENTER_U - 50, 0), (CENTER_U + 50, FACE_V - 24), (40, 40, 40), cv2.FILLED),
    ],
    ids=["blur", "hat"],
)
def test_abrupt_appearance_change_keeps_the_id(edit_image):
    runner = ScenarioRunner(make_centered_driver()).run_until(0.7).run_until(1.5, edit_image).run_until(2)
    assert runner.get_ids(0) == {1}
    assert runner.ids[-1, 0] == 1


@pytest.mark.parametrize(
    "edit_image",
    [
        lambda image: cv2.ellipse(image, (CENTER_U, FACE_V + 26), (36, 24), 0, 0, 360, (220, 200, 170), cv2.FILLED),
        lambda image: (0.3 * image + 130).astype(np.uint8),
    ],
    ids=["masks", "haze"],
)
def test_cut_between_two_people_in_a_poor_view_changes_the_id(edit_image):
    first = make_sprite("astronaut", 56, make_static_path(CENTER_U, end_seconds=1.99))
    second = make_sprite("admiral", 56, make_static_path(CENTER_U, 2))
    runner = ScenarioRunner(first, second).run_until(4, edit_image)
    assert runner.get_ids(0) == {1}
    assert runner.get_ids(1, start_seconds=3) == {2}


@pytest.mark.parametrize("gains", [(0.25, 0.25), (0.2, 1.3), (1.3, 0.2)])
def test_abrupt_illumination_change_ends_no_track(gains):
    column_gains = np.interp(np.arange(CAMERA.width), (CENTER_U - 25, CENTER_U + 25), gains)[:, None]
    runner = ScenarioRunner(make_centered_driver()).run_until(0.7)
    runner.run_until(1.4, lambda image: (image * column_gains).clip(0, 255).astype(np.uint8))
    assert (runner.ids == 1).all()


def test_descriptor_is_rarely_computed_for_a_settled_face(monkeypatch):
    runner = ScenarioRunner(make_sprite("astronaut", 50, make_static_path(CENTER_U))).run_until(2)
    calls = []
    compute_descriptor = identity.compute_descriptor
    monkeypatch.setattr(identity, "compute_descriptor", lambda *args: calls.append(args) or compute_descriptor(*args))
    runner.run_until(8)
    assert 1 <= len(calls) <= 2


def test_second_face_does_not_change_the_fit_of_the_first():
    sprites = (
        make_sprite("driver", 56, make_static_path(LEFT_U)),
        make_sprite("astronaut", 44, make_static_path(RIGHT_U)),
    )
    single_tracker, pair_tracker = (FaceTracker(CAMERA, Settings(max_faces=16)) for _ in range(2))
    for index in range(to_frame_index(1)):
        (expected,) = single_tracker.track(compose_frame(BACKGROUND, sprites[:1], index).image, index / FRAME_RATE_HZ)
        first, second = pair_tracker.track(compose_frame(BACKGROUND, sprites, index).image, index / FRAME_RATE_HZ)
        assert (first.vertices == expected.vertices).all()
        assert second.id != first.id


def test_sixteen_faces_get_distinct_ids():
    sprites = [
        make_sprite(NAMES[index % 3], 28, make_static_path(45 + 78 * (index % 8)), v=90 + 170 * (index // 8))
        for index in range(16)
    ]
    assert sorted(ScenarioRunner(*sprites, max_faces=16).run_until(1).ids[-1]) == list(range(1, 17))


def test_tracking_opens_no_file_for_writing():
    visitor = make_sprite("astronaut", 56, make_static_path(RIGHT_U, end_seconds=0.3))
    runner = ScenarioRunner(make_sprite("driver", 44, make_static_path(LEFT_U)), visitor, max_faces=2)
    warm_up()  # numba writes its cache
    open_calls = []
    is_recording = True
    sys.addaudithook(lambda event, details: is_recording and event == "open" and open_calls.append(details))
    runner.run_until(0.6).tracker.reset()
    is_recording = False
    assert runner.get_ids(1)
    assert not [path for path, _, flags in open_calls if flags & (os.O_WRONLY | os.O_RDWR)]


@pytest.mark.parametrize(
    "get_stamp",
    [lambda _: 0.0, lambda _: math.nan, lambda _: math.inf, lambda n: -n / 30, lambda n: n / 30 + 3600 * (n == 5)],
    ids=["zero", "nan", "infinite", "decreasing", "outlier"],
)
def test_invalid_stamps_keep_ids_and_follow_wait(get_stamp):
    target = make_sprite("astronaut", 56, make_static_path(LEFT_U, end_seconds=0.5))
    bystander = make_sprite("driver", 40, make_static_path(RIGHT_U))
    runner = ScenarioRunner(target, bystander, max_faces=2, follow_wait=0.5).run_until(1.2, get_stamp=get_stamp)
    assert (runner.get_ids(0), runner.get_ids(1)) == ({1}, {2})
    assert [runner.targets[to_frame_index(seconds)] for seconds in (0.4, 0.8, 1.1)] == [0, NO_TARGET, 1]


def test_camera_resolution_change_keeps_the_id():
    image = compose_frame(BACKGROUND, [make_sprite("astronaut", 60, make_static_path(LEFT_U))], 0).image
    tracker = FaceTracker(CAMERA)
    (before,) = tracker.track(image, 0)
    tracker.camera = Camera.from_fov(320, 180, 60)
    (after,) = tracker.track(cv2.resize(image, (320, 180), interpolation=cv2.INTER_AREA), 0.03)
    assert after.id == before.id
    assert after.position == pytest.approx(before.position, abs=0.04)


def test_reset_clears_the_memory_and_reuses_no_id():
    runner = ScenarioRunner(make_centered_driver()).run_until(0.2)
    runner.tracker.reset()
    assert runner.tracker.state == "searching"
    assert runner.run_until(0.4).get_ids(0, 0.2) == {2}


def test_track_count_is_bounded():
    """Each frame shows a different face: a smooth random warp of a photograph."""

    def count_tracks():
        gc.collect()
        return sum(type(instance) is Track for instance in gc.get_objects())

    portrait = make_sprite("astronaut", 50, make_static_path(CENTER_U)).images[0]
    tracker = FaceTracker(Camera.from_fov(len(portrait), len(portrait), 30))
    initial_count = count_tracks()
    rng = np.random.default_rng(0)
    pixels = np.indices(portrait.shape[:2], np.float32)[::-1].transpose(1, 2, 0)
    ids = set()
    for index in range(3 * MAX_LOST_TRACK_COUNT):
        offsets = cv2.resize(rng.normal(0, 4, (9, 9, 2)).astype(np.float32), portrait.shape[:2])
        ids |= {face.id for face in tracker.track(cv2.remap(portrait, pixels + offsets, None, cv2.INTER_LINEAR), index)}
        tracker.track(np.zeros_like(portrait), index + 0.1)
    assert len(ids) > MAX_LOST_TRACK_COUNT + 1
    assert count_tracks() - initial_count <= MAX_LOST_TRACK_COUNT + 1
