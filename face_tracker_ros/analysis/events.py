"""Turns the published faces of consecutive frames into events.

The events of one id form visits: `entered`, any others, then `left`. Each start gets its end before that `left`.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from face_tracker_ros.analysis.departure import LOST, DepartureClassifier
from face_tracker_ros.geometry.mesh import ACTION_UNITS
from face_tracker_ros.structures.results import Event, Face
from face_tracker_ros.structures.sensor_frame import SensorFrame

MIN_VISIT_SECONDS = 0.19  # a shorter track is often a false detection
REIDENTIFICATION_SECONDS = 1.0  # while a visitor is absent, a new face may turn out to be them for this long
ABSENCE_TIMEOUT_SECONDS = 2.0
OCCLUSION_TIMEOUT_SECONDS = 3.0  # for a face that was lost inside the image, which is more likely to return
MAX_SIGNAL_GAP_SECONDS = 0.3  # an eye contact, a speech or a smile outlasts a loss of the face for this long
BLINK_CLOSE_THRESHOLD = 0.5
BLINK_OPEN_THRESHOLD = 0.35
MAX_BLINK_SECONDS = 0.6  # a longer closure is a look down or a rest
BLINK_INDEX = ACTION_UNITS.index("au45")
SMILE_INDEX = ACTION_UNITS.index("au12")
REPLACED = "replaced"  # another face took the slot
MERGED = "merged"  # the person's visit continues under an earlier id


class HysteresisConfig(NamedTuple):
    name: str  # the events are <name>_start and <name>_end
    start_threshold: float
    start_seconds: float  # how long the value must stay at or above start_threshold
    end_threshold: float
    end_seconds: float  # how long it must stay below end_threshold


EYE_CONTACT = HysteresisConfig("eye_contact", 0.5, 0.19, 0.4, 0.39)  # ends later than a blink
SPEECH = HysteresisConfig("speech", 0.5, 0.03, 0.35, 0.09)  # `speaking` is already filtered
SMILE = HysteresisConfig("smile", 0.5, 0.19, 0.3, 0.29)


class Observation(NamedTuple):
    """A published face in one frame."""

    face: Face
    gesture: str | None = None  # the name of a gesture that was recognized in this frame
    is_identity_pending: bool = False  # the face may still turn out to be a known person


class HysteresisTrigger:
    def __init__(self, config: HysteresisConfig) -> None:
        self._config = config
        self._is_active = False
        self._crossing_time: float | None = None

    def update_state(self, value: float, time: float) -> str | None:
        """Return the event's name if the state changes."""
        config = self._config
        has_crossed = value < config.end_threshold if self._is_active else value >= config.start_threshold
        if not has_crossed:
            self._crossing_time = None
            return None
        if self._crossing_time is None:
            self._crossing_time = time
        if time - self._crossing_time < (config.end_seconds if self._is_active else config.start_seconds):
            return None
        if self._is_active:
            return self.force_end()
        self._is_active = True
        self._crossing_time = None
        return f"{config.name}_start"

    def force_end(self) -> str | None:
        """Return the end event's name if a start is open."""
        was_active = self._is_active
        self._is_active = False
        self._crossing_time = None
        return f"{self._config.name}_end" if was_active else None


class BlinkDetector:
    def __init__(self) -> None:
        self._was_open = False
        self._close_time: float | None = None

    def update_state(self, closure: float, time: float) -> str | None:
        """Return "blink" when the eyes reopen after a brief closure."""
        if closure >= BLINK_CLOSE_THRESHOLD and self._was_open:
            self._was_open = False
            self._close_time = time
        elif closure < BLINK_OPEN_THRESHOLD and not self._was_open:
            self._was_open = True
            if self._close_time is not None and time - self._close_time <= MAX_BLINK_SECONDS:
                return "blink"
        return None


class Visit:
    """The state of one id, from its first published frame until `left`. Methods return event names."""

    def __init__(self, face: Face, time: float) -> None:
        self.has_entered = False
        self.last_face = face
        self.last_seen_time = time
        self.absence_reason: str | None = None  # None while the face is published
        self._start_time = time
        self._eye_contact = HysteresisTrigger(EYE_CONTACT)
        self._speech = HysteresisTrigger(SPEECH)
        self._smile = HysteresisTrigger(SMILE)
        self._blink_detector = BlinkDetector()

    def update_presence(self, observation: Observation, time: float, min_visit_seconds: float) -> Iterable[str]:
        face = observation.face
        if self.absence_reason is not None:
            self._blink_detector = BlinkDetector()
        self.last_face = face
        self.last_seen_time = time
        self.absence_reason = None
        if not self.has_entered:
            self.has_entered = time - self._start_time >= min_visit_seconds and not observation.is_identity_pending
            return ["entered"] if self.has_entered else []
        names = (
            self._eye_contact.update_state(face.eye_contact, time),
            self._speech.update_state(face.speaking, time),
            self._smile.update_state(face.action_units.item(SMILE_INDEX), time),
            self._blink_detector.update_state(face.action_units.item(BLINK_INDEX), time),
            observation.gesture,
        )
        return filter(None, names)

    def end_signals(self) -> list[str]:
        names = [trigger.force_end() for trigger in (self._eye_contact, self._speech, self._smile)]
        return [name for name in names if name]


class EventDetector:
    def __init__(self) -> None:
        self._visits: dict[int, Visit] = {}
        self._departure_classifier = DepartureClassifier()
        self._stamp = 0.0  # of the last frame

    def detect_events(
        self,
        frame: SensorFrame,
        stamp: float,
        observations: Sequence[Observation],
        id_changes: Mapping[int, int],
        replaced_ids: Container[int],
    ) -> list[Event]:
        """Return one frame's events.

        `id_changes` has the new id for each previous id. `replaced_ids` are in view, but not published.
        """
        self._stamp = stamp
        events = []
        for previous_id, face_id in id_changes.items():
            events += self._change_id(previous_id, face_id)
        for observation in observations:
            if observation.face.id not in self._visits:
                self._visits[observation.face.id] = Visit(observation.face, frame.time)
        min_visit_seconds = MIN_VISIT_SECONDS
        if len(self._visits) > len(observations):
            min_visit_seconds = REIDENTIFICATION_SECONDS
            for face_id in sorted(self._visits.keys() - {observation.face.id for observation in observations}):
                events += self._update_absence(face_id, frame, face_id in replaced_ids)
        for observation in observations:
            for name in self._visits[observation.face.id].update_presence(observation, frame.time, min_visit_seconds):
                events.append(Event(name, observation.face.id, stamp))
        if observations and frame.time > self._departure_classifier.next_record_time:
            self._departure_classifier.record_frame(frame, (observation.face for observation in observations))
        return events

    def end_visits(self, reason: str) -> list[Event]:
        """End all visits. A face that was already absent keeps the reason of its absence."""
        events = []
        for face_id, visit in list(self._visits.items()):
            events += self._end_visit(face_id, visit.absence_reason or reason)
        return events

    def _update_absence(self, face_id: int, frame: SensorFrame, is_replaced: bool) -> list[Event]:
        visit = self._visits[face_id]
        if is_replaced:
            visit.absence_reason = REPLACED
        elif visit.absence_reason is None:
            visit.absence_reason = self._departure_classifier.classify_loss(
                visit.last_face, visit.last_seen_time, frame
            )
        absent_seconds = frame.time - visit.last_seen_time
        if absent_seconds > (OCCLUSION_TIMEOUT_SECONDS if visit.absence_reason == LOST else ABSENCE_TIMEOUT_SECONDS):
            return self._end_visit(face_id, visit.absence_reason)
        if absent_seconds > MAX_SIGNAL_GAP_SECONDS:
            return [Event(name, face_id, self._stamp) for name in visit.end_signals()]
        return []

    def _end_visit(self, face_id: int, reason: str) -> list[Event]:
        visit = self._visits.pop(face_id)
        if not visit.has_entered:
            return []
        ends = [Event(name, face_id, self._stamp) for name in visit.end_signals()]
        return [*ends, Event("left", face_id, self._stamp, reason)]

    def _change_id(self, previous_id: int, face_id: int) -> list[Event]:
        """Continue the visit under `face_id`. If that id's own visit is still open, it is the one that continues."""
        events = []
        if previous_id in self._visits:
            if face_id in self._visits and self._visits[face_id].has_entered:
                events = self._end_visit(previous_id, MERGED)
            else:
                visit = self._visits.pop(previous_id)
                self._visits[face_id] = visit
                # A start and its end have the same id; a signal that persists starts again under the new one.
                events = [Event(name, previous_id, self._stamp) for name in visit.end_signals()]
        return [*events, Event("id_changed", face_id, self._stamp, previous_id=previous_id)]
