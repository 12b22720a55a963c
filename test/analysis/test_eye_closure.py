import pytest

from face_tracker_ros.analysis.eye_closure import FULL_CLOSURE, ClosureFilter
from test.support.eye_predictions import FRAME_SECONDS, PIXELS_PER_METER, make_prediction


def update_closure(closure_filter, frame_count=1, pixels_per_meter=PIXELS_PER_METER, **fields):
    for _ in range(frame_count):
        closure_filter.update_closure(make_prediction(**fields), pixels_per_meter, FRAME_SECONDS)
    return closure_filter


def test_closures_are_ordered_left_then_right():
    assert update_closure(ClosureFilter(), closures=(1.0, 0.0)).closures == (0, 1)


def test_hidden_eye_takes_the_visible_eyes_closure():
    closure_filter = update_closure(ClosureFilter(), closures=(0.2, 1.0), visibilities=(0.0, 1.0))
    assert closure_filter.closures == (1, 1)
    assert closure_filter.blink == 1


def test_narrow_eyes_become_the_baseline_and_closed_eyes_do_not():
    closure_filter = update_closure(ClosureFilter(), 300, closures=(0.2, 0.2))
    assert closure_filter.blink < 0.01
    assert update_closure(closure_filter, 3000, closures=(0.95, 0.95)).blink == 1


def test_hysteresis_keeps_a_fluctuating_closure_in_one_blink():
    closure_filter = ClosureFilter()
    closures = [(FULL_CLOSURE * level,) * 2 for level in (0.6, 0.45, 0.7, 0.1)]
    is_closed = [update_closure(closure_filter, closures=pair).blink >= 0.5 for pair in closures]
    assert is_closed == [True, True, True, False]


@pytest.mark.parametrize(
    "condition", [{"visibilities": (0.1, 0.1)}, {"pixels_per_meter": 150.0}, {"closure_error": 0.4}]
)
def test_unmeasurable_closure_is_zero_with_zero_confidence(condition):
    closure_filter = update_closure(ClosureFilter(), closures=(1.0, 1.0), **condition)
    assert closure_filter.closures == (0, 0)
    assert closure_filter.blink == 0
    assert closure_filter.confidence == 0


def test_partial_blink_reaches_the_threshold_once():
    closure_filter = update_closure(ClosureFilter(), 30)
    blinks = [update_closure(closure_filter, openings_mm=(opening, opening)).blink for opening in (6, 5, 8, 9)]
    assert [blink >= 0.5 for blink in blinks] == [False, False, True, False]


def test_opening_of_a_hidden_eye_makes_no_blink():
    closure_filter = update_closure(ClosureFilter(), 30, visibilities=(0.0, 1.0))
    for opening_mm in (0, 0, 9, 9):
        assert update_closure(closure_filter, visibilities=(0.0, 1.0), openings_mm=(opening_mm, 9)).blink == 0


def test_closure_after_a_gaze_far_below_the_camera_is_unmeasurable():
    closure_filter = update_closure(ClosureFilter(), 30, pitch_deg=30)
    update_closure(closure_filter, 30, closures=(0.9, 0.9))
    assert closure_filter.blink == 0
    assert closure_filter.confidence == 0
    update_closure(closure_filter, 30)
    assert update_closure(closure_filter, closures=(0.9, 0.9)).blink > 0.9
