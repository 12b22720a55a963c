"""When and how often the whole tracker verifies face hypotheses."""

from collections import defaultdict

import numpy as np
import pytest

from face_tracker_ros import tracker
from face_tracker_ros.tracking.detection_scheduler import MAX_HYPOTHESES_PER_FRAME
from test.support.scenarios import (
    CENTER_U,
    LEFT_U,
    RIGHT_U,
    ScenarioRunner,
    make_sprite,
    make_static_path,
    to_frame_index,
)
from test.support.scenes import FRAME_RATE_HZ


@pytest.fixture
def verifications(monkeypatch):
    """Grows by one for each hypothesis that the tracker verifies."""
    calls = []
    verify_detection = tracker.verify_detection
    monkeypatch.setattr(tracker, "verify_detection", lambda *args: calls.append(args) or verify_detection(*args))
    return calls


@pytest.mark.parametrize("eye_span_px", [22, 50])
def test_new_face_is_found_within_half_a_second(eye_span_px):
    newcomer = make_sprite("astronaut", eye_span_px, make_static_path(RIGHT_U, 0.7))
    runner = ScenarioRunner(make_sprite("driver", 40, make_static_path(LEFT_U)), newcomer, max_faces=2).run_until(1.2)
    assert runner.ids[-1].tolist() == [1, 2]
    assert runner.get_targets() == {0}


def test_verifications_per_frame_are_limited(verifications):
    names = ["astronaut", "admiral", "driver"] * 2
    sprites = [make_sprite(name, 36, make_static_path(60 + 104 * index)) for index, name in enumerate(names)]
    runner = ScenarioRunner(*sprites, max_faces=8).run_until(1 / FRAME_RATE_HZ)
    for frame_count in range(2, to_frame_index(0.5)):
        verifications.clear()
        runner.run_until(frame_count / FRAME_RATE_HZ)
        assert len(verifications) <= MAX_HYPOTHESES_PER_FRAME
    assert len(set(runner.ids[-1].tolist()) - {0}) == len(names)


def test_reacquisition_of_a_lost_face_times_out(verifications):
    runner = ScenarioRunner(make_sprite("driver", 44, make_static_path(CENTER_U))).run_until(0.2)
    runner.run_until(4.5, np.zeros_like)
    verifications.clear()
    runner.run_until(5.5, np.zeros_like)
    assert not verifications


def test_rejected_detection_is_retried_with_backoff(monkeypatch):
    runner = ScenarioRunner(make_sprite("astronaut", 50, make_static_path(CENTER_U)))
    frame_indices = defaultdict(list)  # by position

    def reject_hypothesis(frame, pose, *_):
        frame_indices[tuple(pose.position)].append(len(runner.ids))

    monkeypatch.setattr(tracker, "verify_detection", reject_hypothesis)
    runner.run_until(6)
    first_indices = next(iter(frame_indices.values()))
    assert first_indices[0] == 0
    assert 1 <= sum(index > to_frame_index(3) for index in first_indices) <= 2
