"""Measures the speech signal's delays and false alarms on renders, and the CPU time of all social signals."""

import time
from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks.exam import print_table
from benchmarks.rendered_heads import CAMERA, RATE_HZ, RenderedHead, generate_heads, sample_trajectory
from face_tracker_ros import Camera, FaceTracker
from face_tracker_ros.analysis.events import EventDetector
from face_tracker_ros.analysis.head_gestures import HeadGestureDetector
from face_tracker_ros.analysis.speech_activity import SpeechActivityFilter
from face_tracker_ros.demo import clip
from training.archives import create_argument_parser
from training.ict import EXPRESSIONS

HEAD_COUNT = 8
START_SECONDS = 0.5
END_SECONDS = 2.0
TIMES = np.arange(0, 3, 1 / RATE_HZ)
SIGNAL_METHODS = (
    (SpeechActivityFilter, "update_probability"),
    (HeadGestureDetector, "detect_gesture"),
    (EventDetector, "detect_events"),
)


def create_expressions(rng: np.random.Generator, action: str) -> np.ndarray:
    """Return (frame, blendshape). Speech alternates between random consonants and vowels."""
    expressions = np.zeros((len(TIMES), len(EXPRESSIONS)), np.float32)
    apex = np.interp(TIMES, [START_SECONDS, START_SECONDS + 0.5, END_SECONDS - 0.5, END_SECONDS], [0, 1, 1, 0])
    if action == "speech":
        phone_times = np.linspace(START_SECONDS, END_SECONDS, 15)
        is_vowel = np.arange(len(phone_times)) % 2
        for name, low, high in (("jawOpen", 0.08, 0.35), ("mouthPucker", 0, 0.4), ("mouthLowerDown", 0, 0.4)):
            targets = is_vowel * rng.uniform(low, high, len(phone_times))
            expressions[:, EXPRESSIONS.index(name)] = np.interp(TIMES, phone_times, targets)
    elif action == "smile":
        expressions[:, EXPRESSIONS.index("mouthSmile")] = apex
        expressions[:, EXPRESSIONS.index("mouthUpperUp")] = 0.4 * apex
    elif action == "yawn":
        expressions[:, EXPRESSIONS.index("jawOpen")] = 0.9 * apex
    return expressions


def detect_speech(rng: np.random.Generator, head: RenderedHead, action: str) -> np.ndarray:
    """Return for each frame whether the face is reported as speaking."""
    tracker = FaceTracker(CAMERA)
    poses = sample_trajectory(rng, len(TIMES), rng.uniform(0.6, 1.5), 55 if action == "head turn" else 15)
    is_speaking = []
    for stamp, pose, expression in zip(TIMES, poses, create_expressions(rng, action), strict=True):
        image = head.render_frame(pose, expression=expression).image
        if action == "hand":
            drop_m = np.interp(stamp, [START_SECONDS, 1, END_SECONDS, 2.5], [0.3, 0.09, 0.09, 0.3])
            center = CAMERA.project(pose.position + np.array([0, drop_m, 0]))[0].astype(int).tolist()
            radii = (CAMERA.fx * np.array([0.08, 0.04]) / pose.position[2]).astype(int).tolist()
            cv2.ellipse(image, center, radii, 0, 0, 360, 140, cv2.FILLED)
        is_speaking.append(any(face.speaking >= 0.5 for face in tracker.track(image, stamp)))
    return np.array(is_speaking)


def print_speech(rng: np.random.Generator, heads: Iterator[RenderedHead]) -> None:
    delays = []
    false_percents = {action: [] for action in ("smile", "yawn", "head turn", "hand")}
    for _ in range(HEAD_COUNT):
        head = next(heads)
        speech_times = TIMES[detect_speech(rng, head, "speech")]
        delays.append([speech_times.min(initial=np.inf) - START_SECONDS, speech_times.max(initial=0) - END_SECONDS])
        for action, values in false_percents.items():
            values.append(100 * detect_speech(rng, head, action).mean())
    print_table(["delay, s", "start", "end"], [["median", *np.median(delays, 0)], ["worst", *np.max(delays, 0)]])
    print_table(["silent", "frames read as speech, %"], [[name, np.mean(row)] for name, row in false_percents.items()])


def print_cost() -> None:
    """Time the calls inside the tracker, where the caches are as cold as in use."""
    samples = {owner: [] for owner, _ in SIGNAL_METHODS}

    def wrap_method(owner: type, name: str) -> None:
        method = getattr(owner, name)

        def call_timed(*arguments):
            start_seconds = time.perf_counter()
            result = method(*arguments)
            samples[owner].append(time.perf_counter() - start_seconds)
            return result

        setattr(owner, name, call_timed)

    for owner, name in SIGNAL_METHODS:
        wrap_method(owner, name)
    tracker = FaceTracker(Camera.from_fov(176, 144, 50))
    frames = clip.load_frames()
    for index, image in enumerate(5 * (frames + frames[::-1])):
        tracker.track(image, index / clip.RATE_HZ)
    # The slowest 1% holds the kernels' loading and any preemption.
    rows = [[owner.__name__, 1e6 * np.sort(row)[: -len(row) // 100].mean()] for owner, row in samples.items()]
    print_table(["signal", "µs a face"], [*rows, ["all", sum(row[1] for row in rows)]])


def main() -> None:
    options = create_argument_parser(__doc__).parse_args()
    rng = np.random.default_rng(0)
    print_speech(rng, generate_heads(options, rng))
    print_cost()


if __name__ == "__main__":
    main()
