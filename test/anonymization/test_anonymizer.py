import cv2
import numpy as np
import pytest

from face_tracker_ros import Camera
from face_tracker_ros.anonymization import anonymizer
from face_tracker_ros.anonymization.anonymizer import MASK_COLOR, anonymize_frames
from face_tracker_ros.anonymization.head_detector import Circle, Head
from face_tracker_ros.structures.frame import Frame
from face_tracker_ros.structures.results import FrameResult, TrackerState

ASTRONAUT_HEAD = np.s_[30:180, 165:285]  # with the hair


def create_untracked_frame(image, index=0, interval_ns=100_000_000):
    camera = Camera.from_fov(*image.shape[1::-1], 60)
    result = FrameResult([], TrackerState.SEARCHING, camera, lambda: {"texture": image})
    return Frame(image, index * interval_ns, image.copy, index=index), result


def find_masked_pixels(frame):
    return (frame.get_bgr_image() == MASK_COLOR).all(2)


@pytest.mark.parametrize("rotation_deg", [0, 90])
def test_every_untracked_head_of_a_crowd_is_masked(astronaut, rotation_deg):
    def build_crowd(portrait):
        crowd = np.tile(cv2.resize(portrait[:256, 96:352], (96, 96), interpolation=cv2.INTER_AREA), (4, 5, 1))
        return np.rot90(np.pad(crowd, ((0, 0), (0, 100), (0, 0))), rotation_deg // 90).copy()

    heads = np.zeros_like(astronaut)
    heads[ASTRONAUT_HEAD] = 255
    ((frame, result),) = anonymize_frames([create_untracked_frame(build_crowd(astronaut))], rotation_deg)
    is_masked = find_masked_pixels(frame)
    assert is_masked[build_crowd(heads)[..., 0] == 255].all() and is_masked.mean() < 0.8
    assert np.array_equal(frame.image, frame.get_bgr_image()) and result.get_debug_textures() == {}


def test_sideways_head_is_masked(astronaut):
    ((frame, _),) = anonymize_frames([create_untracked_frame(np.rot90(astronaut).copy())], 0)
    assert np.rot90(find_masked_pixels(frame), -1)[ASTRONAUT_HEAD].all()


@pytest.fixture
def detect_only_at(monkeypatch):
    """Replaces the detector with one that finds a head in the frame of the given index."""

    def install_detector(detection_index):
        indices = iter(range(10**6))
        head = Head(Circle(16, 16, 8), is_certain=True)
        monkeypatch.setattr(anonymizer, "detect_heads", lambda *_: [head] * (next(indices) == detection_index))

    return install_detector


@pytest.mark.parametrize("detection_index", [59, 60, 61, 62, 89])
def test_head_is_masked_three_seconds_before_its_only_detection_and_after_it(detect_only_at, detection_index):
    detect_only_at(detection_index)
    frames = [create_untracked_frame(np.zeros((32, 32, 3), np.uint8), index) for index in range(120)]
    masked = [frame for frame, _ in anonymize_frames(frames, 0)]
    assert [frame.index for frame in masked] == list(range(120))
    assert all(find_masked_pixels(frame)[16, 16] for frame in masked[detection_index - 30 :])


@pytest.mark.parametrize(("interval_ns", "max_delay"), [(100_000_000, 62), (1000, 360)])
def test_buffer_is_bounded_and_is_released_before_a_source_error(detect_only_at, interval_ns, max_delay):
    detect_only_at(0)
    released = []

    def read_frames():
        for index in range(500):
            assert index - len(released) <= max_delay
            yield create_untracked_frame(np.zeros((32, 32, 3), np.uint8), index, interval_ns)
        raise OSError("unplugged")

    with pytest.raises(OSError, match="unplugged"):
        for tracked_frame in anonymize_frames(read_frames(), 0):
            released.append(tracked_frame)
    assert len(released) == 500
