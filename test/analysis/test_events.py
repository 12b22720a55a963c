from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from face_tracker_ros import Camera, FaceTracker
from face_tracker_ros.analysis.events import EventDetector, Observation
from face_tracker_ros.demo import clip
from face_tracker_ros.structures.sensor_frame import SensorFrame
from test.support.posed_faces import CAMERA, create_posed_face

STAMP_OFFSET = 1000.0
BLANK_IMAGE = np.zeros((CAMERA.height, CAMERA.width, 1), np.uint8)


class EventRecorder:
    def __init__(self, rate_hz=30):
        self.detector = EventDetector()
        self.events = []
        self.time = 0.0
        self._rate_hz = rate_hz

    def run_frames(self, seconds, *observations, id_changes=None, replaced_ids=()):
        for index in range(max(round(seconds * self._rate_hz), 1)):
            self.time += 1 / self._rate_hz
            frame = SensorFrame(BLANK_IMAGE, CAMERA, self.time)
            changes = id_changes if id_changes and index == 0 else {}
            stamp = STAMP_OFFSET + self.time
            self.events += self.detector.detect_events(frame, stamp, observations, changes, replaced_ids)

    def get_names(self):
        return [event.name for event in self.events]


def create_observation(face_id=1, eye_contact=0.0, speaking=0.0, gesture=None, is_pending=False, **action_units):
    face = replace(create_posed_face(face_id=face_id, **action_units), eye_contact=eye_contact, speaking=speaking)
    return Observation(face, gesture, is_pending)


def assert_well_formed(events):
    open_signals = {}
    for event in events:
        signal, _, edge = event.name.rpartition("_")
        if event.name == "entered":
            assert event.face_id not in open_signals
            open_signals[event.face_id] = set()
        elif event.name == "left":
            assert event.reason and not open_signals.pop(event.face_id)
        elif event.name == "id_changed":
            if event.previous_id in open_signals:
                assert event.face_id not in open_signals and not open_signals[event.previous_id]
                open_signals[event.face_id] = open_signals.pop(event.previous_id)
        elif edge == "start":
            assert signal not in open_signals[event.face_id]
            open_signals[event.face_id].add(signal)
        elif edge == "end":
            open_signals[event.face_id].remove(signal)
        else:
            assert event.face_id in open_signals
    assert not open_signals
    assert [event.stamp for event in events] == sorted(event.stamp for event in events)


LEVELS = st.sampled_from([0.0, 0.45, 1.0])
SIGNALS = st.fixed_dictionaries(
    {
        "eye_contact": LEVELS,
        "speaking": LEVELS,
        "au12": LEVELS,
        "au45": LEVELS,
        "gesture": st.sampled_from([None, "nod"]),
        "is_pending": st.sampled_from([False, False, True]),
    }
)
IDS = st.integers(1, 3)
STEPS = st.tuples(
    st.sampled_from([0.1, 0.5, 1.0, 3.5]), st.dictionaries(IDS, SIGNALS), st.tuples(IDS, IDS), st.integers(0, 5)
)


@given(st.lists(STEPS, max_size=12))
def test_any_sequence_gives_well_formed_visits(steps):
    recorder = EventRecorder(rate_hz=10)
    for seconds, signals_by_id, (previous_id, face_id), action in steps:
        is_merge = action < 2 and previous_id not in signals_by_id and face_id in signals_by_id
        observations = [create_observation(key, **signals) for key, signals in signals_by_id.items()]
        recorder.run_frames(seconds, *observations, id_changes={previous_id: face_id} if is_merge else None)
        if action == 5:
            recorder.events += recorder.detector.end_visits("camera_stopped")
    assert_well_formed(recorder.events + recorder.detector.end_visits("end_of_source"))


@pytest.mark.parametrize("rate_hz", [10, 30, 60])
def test_brief_occlusion_ends_signals_but_not_the_visit(rate_hz):
    recorder = EventRecorder(rate_hz)
    recorder.run_frames(1, create_observation(eye_contact=1))
    recorder.run_frames(2.5)
    recorder.run_frames(1, create_observation())
    assert recorder.get_names() == ["entered", "eye_contact_start", "eye_contact_end"]
    recorder.run_frames(3.2)
    assert recorder.events[-1].name == "left" and recorder.events[-1].reason == "lost"


def test_missed_frames_do_not_end_a_signal():
    recorder = EventRecorder()
    recorder.run_frames(1, create_observation(speaking=1))
    recorder.run_frames(0.2)
    recorder.run_frames(1, create_observation(speaking=1))
    assert recorder.get_names() == ["entered", "speech_start"]


def test_transient_detection_gives_no_event():
    recorder = EventRecorder()
    recorder.run_frames(0.1, create_observation(eye_contact=1))
    recorder.run_frames(4)
    assert recorder.events == []


def test_value_that_oscillates_around_the_threshold_starts_once():
    recorder = EventRecorder()
    recorder.run_frames(1, create_observation(eye_contact=0.6, au12=0.6))
    for level in [0.45, 0.55] * 5:
        recorder.run_frames(0.5, create_observation(eye_contact=level, au12=level))
    assert recorder.get_names() == ["entered", "eye_contact_start", "smile_start"]


@pytest.mark.parametrize(("closed_seconds", "expected_count"), [(0.03, 1), (0.3, 1), (1.5, 0)])
def test_only_a_brief_closure_is_a_blink(closed_seconds, expected_count):
    recorder = EventRecorder()
    recorder.run_frames(1, create_observation())
    recorder.run_frames(closed_seconds, create_observation(au45=0.9))
    recorder.run_frames(1, create_observation())
    assert recorder.get_names().count("blink") == expected_count


def test_pending_identity_defers_entered_until_after_the_id_change():
    recorder = EventRecorder()
    recorder.run_frames(0.8, create_observation(7, eye_contact=1, is_pending=True))
    recorder.run_frames(0.5, create_observation(3, eye_contact=1), id_changes={7: 3})
    assert recorder.get_names() == ["id_changed", "entered", "eye_contact_start"]
    assert {event.face_id for event in recorder.events} == {3} and recorder.events[0].previous_id == 7


def test_id_change_continues_an_open_visit():
    recorder = EventRecorder()
    recorder.run_frames(1, create_observation(7))
    recorder.run_frames(4, create_observation(3), id_changes={7: 3})
    assert recorder.get_names() == ["entered", "id_changed"]


def test_occluded_face_that_returns_under_a_new_id_enters_once():
    recorder = EventRecorder()
    recorder.run_frames(1, create_observation(3))
    recorder.run_frames(1)
    recorder.run_frames(0.8, create_observation(7))
    recorder.run_frames(4, create_observation(3), id_changes={7: 3})
    assert recorder.get_names() == ["entered", "id_changed"]


def test_id_change_between_two_open_visits_ends_the_newer_one():
    recorder = EventRecorder()
    recorder.run_frames(1, create_observation(3))
    recorder.run_frames(1.5, create_observation(7))
    recorder.run_frames(4, create_observation(3), id_changes={7: 3})
    summary = [(event.name, event.face_id, event.reason) for event in recorder.events]
    assert summary == [("entered", 3, ""), ("entered", 7, ""), ("left", 7, "merged"), ("id_changed", 3, "")]


def test_unpublished_face_leaves_as_replaced():
    recorder = EventRecorder()
    recorder.run_frames(1, create_observation())
    recorder.run_frames(0.1, replaced_ids=[1])
    recorder.run_frames(2.1)
    assert recorder.events[-1].reason == "replaced"


def collect_events(tracker, images, first_index=0):
    events = []
    for index, image in enumerate(images, first_index):
        tracker.track(image, STAMP_OFFSET + index / 30)
        events += tracker.events
    return events


def create_tracker():
    return FaceTracker(Camera.from_fov(176, 144, 50))


def test_occluded_clip_is_one_visit_with_the_callers_stamps():
    tracker = create_tracker()
    events = collect_events(tracker, clip.load_occluded_frames()) + tracker.end_visits("end_of_source")
    assert_well_formed(events)
    assert [event.name for event in events].count("entered") == 1
    assert events[-1] == ("left", 1, STAMP_OFFSET + 119 / 30, "end_of_source", None)
    assert tracker.end_visits("end_of_source") == []


def test_end_visits_keeps_the_id(carphone):
    tracker = create_tracker()
    collect_events(tracker, carphone[:20])
    tracker.end_visits("camera_stopped")
    assert collect_events(tracker, carphone[20:40], 20)[0][:2] == ("entered", 1)


@pytest.mark.parametrize("reads_after_reset", [False, True])
def test_reset_delivers_its_ends_exactly_once(carphone, reads_after_reset):
    tracker = create_tracker()
    events = collect_events(tracker, carphone[:20])
    tracker.reset()
    tracker.reset()
    if reads_after_reset:
        events += tracker.events
    events += collect_events(tracker, carphone[20:40], 20) + tracker.end_visits("end_of_source")
    assert_well_formed(events)
    assert [(event.face_id, event.reason) for event in events if event.name == "left"] == [
        (1, "reset"),
        (2, "end_of_source"),
    ]


@pytest.mark.parametrize("speed_px", [4, -16])
@pytest.mark.parametrize(("background_direction", "expected_reason"), [(1, "camera_turned"), (0, "out_of_view"),
                                                                       (-1, "out_of_view")])  # fmt: skip
def test_left_tells_a_camera_turn_from_an_exit(carphone, speed_px, background_direction, expected_reason):
    """With a direction of -1, the camera follows a person who moves faster than it."""
    noise = np.random.default_rng(0).integers(0, 255, (12, 20), np.uint8)
    background = cv2.resize(noise, (480, 288), interpolation=cv2.INTER_CUBIC)
    images = []
    for index in range(160):
        offset_px = speed_px * max(index - 15, 0)
        image = np.roll(background, background_direction * offset_px, axis=1)
        image_from_face = np.array([[1, 0, 170 + offset_px], [0, 1, 70]], float)
        cv2.warpAffine(carphone[0][:, 20:150, 1], image_from_face, (480, 288), image, 0, cv2.BORDER_TRANSPARENT)
        images.append(image)
    events = collect_events(FaceTracker(Camera.from_fov(480, 288, 60)), images)
    assert [event.reason for event in events if event.name == "left"] == [expected_reason]
