"""The followed face, through the whole tracker."""

import cv2
import numpy as np
import pytest

from face_tracker_ros import FaceTracker, Settings
from test.support.scenarios import (
    BACKGROUND,
    CAMERA,
    CENTER_U,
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

LEFT, CENTER, RIGHT = (make_static_path(u) for u in (LEFT_U, CENTER_U, RIGHT_U))


@pytest.mark.parametrize("max_faces", [1, 2])
@pytest.mark.parametrize("speed_px_per_second", [150, 400])
def test_face_crossing_in_front_takes_neither_id_nor_target(max_faces, speed_px_per_second):
    path = [(0.5, OUTSIDE_U), (0.5 + (OUTSIDE_U - 60) / speed_px_per_second, 60), (99, 60)]
    runner = ScenarioRunner(make_sprite("driver", 42, CENTER), make_sprite("astronaut", 56, path), max_faces=max_faces)
    runner.run_until(1 + OUTSIDE_U / speed_px_per_second)
    assert runner.get_ids(0) == {1}
    assert len(runner.get_ids(1) - {1}) == len(runner.get_ids(1)) == max_faces - 1
    assert runner.get_targets() == {0, NO_TARGET}
    assert runner.targets[-1] == 0
    assert set(runner.states) == {"tracking", "waiting"}


def test_newcomer_far_from_the_occluded_target_is_not_followed():
    occluder = make_sprite("astronaut", 56, [(0.3, CENTER_U), (1, LEFT_U), (9, LEFT_U)])
    newcomer = make_sprite("admiral", 46, make_static_path(RIGHT_U, 1.6))
    runner = ScenarioRunner(make_sprite("driver", 42, LEFT), occluder, newcomer, max_faces=3).run_until(2.2)
    assert runner.ids[-1].tolist() == [0, 2, 3]
    assert runner.get_targets() == {0, NO_TARGET}


def test_max_faces_can_change_without_changing_ids():
    sprites = make_sprite("driver", 44, LEFT), make_sprite("astronaut", 56, CENTER), make_sprite("admiral", 36, RIGHT)
    runner = ScenarioRunner(*sprites, max_faces=2).run_until(1)
    assert ((runner.ids > 0) == [True, True, False]).all()
    all_ids = runner.run_until(2, max_faces=3).ids[-1]
    assert all_ids.all()
    assert (runner.run_until(2.5, max_faces=1).ids[to_frame_index(2) :] == all_ids * [0, 1, 0]).all()
    assert (runner.run_until(3, max_faces=3).ids[-1] == all_ids).all()
    assert runner.get_targets() == {1}


@pytest.mark.parametrize("max_faces", [1, 3])
@pytest.mark.parametrize("follow_wait", [0.0, 1.0])
@pytest.mark.parametrize("arrival_seconds", [0, 2.5])
def test_bystander_is_followed_only_after_follow_wait(max_faces, follow_wait, arrival_seconds):
    target = make_sprite("astronaut", 56, make_static_path(LEFT_U, end_seconds=2.7))
    bystander = make_sprite("driver", 40, make_static_path(RIGHT_U, arrival_seconds))
    runner = ScenarioRunner(target, bystander, max_faces=max_faces, follow_wait=follow_wait)
    handover_index = runner.run_until(3.2 + follow_wait).targets.index(1)
    assert to_frame_index(2.7 + follow_wait) <= handover_index <= to_frame_index(3.1 + follow_wait)
    assert set(runner.targets[handover_index:]) == {1}
    assert set(runner.states[to_frame_index(2.7) + 1 : to_frame_index(2.7 + follow_wait)]) <= {"waiting"}


@pytest.mark.parametrize("name", ["driver", "admiral"], ids=["same person", "other person"])
def test_lone_face_is_followed_at_once_during_follow_wait(name):
    first = make_sprite("driver", 44, make_static_path(CENTER_U, end_seconds=0.49))
    runner = ScenarioRunner(first, make_sprite(name, 44, make_static_path(CENTER_U, 1.5))).run_until(1.6)
    assert set(runner.states[to_frame_index(0.5) : to_frame_index(1.5)]) == {"waiting"}
    assert runner.get_targets(1.5) == {1}
    assert runner.run_until(4, np.zeros_like).states[-1] == "searching"


@pytest.mark.parametrize("absence_seconds", [1, 3])
def test_lone_face_does_not_wait_for_a_momentary_target(absence_seconds):
    return_seconds = 0.6 + absence_seconds
    runner = ScenarioRunner(
        make_sprite("driver", 50, make_static_path(LEFT_U, end_seconds=0.6)),
        make_sprite("astronaut", 50, make_static_path(CENTER_U, return_seconds - 0.3, return_seconds - 0.01)),
        make_sprite("driver", 50, make_static_path(LEFT_U, return_seconds)),
    ).run_until(return_seconds + 0.5)
    assert 1 in runner.targets
    assert runner.get_targets(return_seconds + 0.2) == {2}


@pytest.mark.parametrize("max_faces", [1, 3])
@pytest.mark.parametrize(("policy", "expected_index"), [("nearest", 0), ("central", 1)])
def test_follow_policy_selects_the_first_target(policy, expected_index, max_faces):
    sprites = make_sprite("astronaut", 60, LEFT), make_sprite("admiral", 40, CENTER), make_sprite("driver", 44, RIGHT)
    runner = ScenarioRunner(*sprites, follow_policy=policy, max_faces=max_faces).run_until(0.2)
    assert runner.get_targets() == {expected_index}


def test_facing_policy_selects_the_smallest_facing_angle():
    image = compose_frame(BACKGROUND, [make_sprite("driver", 56, LEFT), make_sprite("admiral", 40, RIGHT)], 30).image
    target, other = FaceTracker(CAMERA, Settings(max_faces=2, follow_policy="facing")).track(image, 0)
    assert target.followed
    assert target.facing_deg < other.facing_deg
    assert target.position[2] > other.position[2]


def test_follow_id_selects_a_known_id_and_ignores_an_unknown_one():
    runner = ScenarioRunner(make_sprite("astronaut", 56, LEFT), make_sprite("driver", 40, RIGHT), max_faces=2)
    assert runner.run_until(0.3, follow_id=77).get_targets() == {0}
    runner.run_until(0.6, follow_id=int(runner.ids[-1, 1])).run_until(0.9, follow_id=0)
    assert runner.get_targets(0.3) == {1}


def test_face_beyond_max_distance_is_published_but_not_followed():
    near = make_sprite("astronaut", 70, make_static_path(RIGHT_U, 0.5))
    runner = ScenarioRunner(make_sprite("driver", 36, LEFT), near, max_distance=1.0).run_until(1)
    assert runner.ids[: to_frame_index(0.5), 0].all()
    assert runner.get_targets(0, 0.5) == {NO_TARGET}
    assert runner.targets[-1] == 1
    assert runner.run_until(1.1, max_distance=0.4).targets[-1] == NO_TARGET


@pytest.mark.parametrize("max_faces", [1, 2])
def test_poster_yields_to_a_live_face_while_the_camera_sways(max_faces):
    def build_swaying_path(u):
        return [(seconds, u + 20 * np.sin(seconds)) for seconds in np.arange(0, 11, 0.2)]

    poster = make_sprite("astronaut", 56, build_swaying_path(LEFT_U))
    runner = ScenarioRunner(poster, make_sprite("driver", 40, build_swaying_path(RIGHT_U)), max_faces=max_faces)
    runner.run_until(10)
    assert runner.get_targets(0, 6) == {0}
    assert runner.get_targets(9) == {1}
    assert [face.liveness >= 0.5 for face in runner.faces] == [True, False][:max_faces]


def test_poster_stays_followed_until_a_live_face_arrives():
    noise = np.random.default_rng(0).integers(0, 8, (7, *BACKGROUND.shape), np.uint8)
    posters = make_sprite("astronaut", 56, LEFT), make_sprite("admiral", 48, CENTER)
    runner = ScenarioRunner(*posters, make_sprite("driver", 40, make_static_path(RIGHT_U, 7)))
    runner.run_until(11, lambda image: cv2.add(image, noise[len(runner.ids) % len(noise)]))
    assert runner.get_targets(0, 7) == {0}
    assert runner.targets[-1] == 2


@pytest.mark.parametrize(
    ("name", "eye_span_px", "settings", "expected_index"),
    [
        ("driver", 70, {}, 1),
        ("driver", 70, {"max_faces": 2}, 1),
        ("driver", 70, {"follow_takeover": False}, 0),
        ("driver", 44, {}, 0),
        ("astronaut", 76, {}, 0),
    ],
    ids=["near", "two slots", "disabled", "similar distance", "near poster"],
)
def test_only_a_live_face_at_under_half_the_distance_takes_over(name, eye_span_px, settings, expected_index):
    newcomer = make_sprite(name, eye_span_px, make_static_path(RIGHT_U - 40, 2))
    runner = ScenarioRunner(make_sprite("driver", 28, LEFT), newcomer, **settings).run_until(4 + 1 / FRAME_RATE_HZ)
    assert runner.get_targets() == {0, expected_index}
    assert runner.targets[-1] == expected_index


@pytest.mark.parametrize("max_faces", [1, 2])
def test_speaker_policy_hands_over_to_a_talking_face(max_faces):
    speaker = make_sprite("talking driver", 48, make_static_path(RIGHT_U, 0.5))
    runner = ScenarioRunner(make_sprite("astronaut", 56, LEFT), speaker, follow_policy="speaker", max_faces=max_faces)
    runner.run_until(4)
    assert runner.get_targets(0, 1) == {0}
    assert runner.get_targets(3) == {1}
