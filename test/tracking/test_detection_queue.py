import numpy as np

from face_tracker_ros.geometry.head_state import HeadState
from face_tracker_ros.structures.measurements import Detection
from face_tracker_ros.tracking.detection_queue import MAX_QUEUE_SECONDS, WEAK_DETECTION_DELAY_SECONDS, DetectionQueue


def create_queue(*scores):
    """The detections are 0.5 m apart, and each has a lower cost than the one before."""
    queue = DetectionQueue()
    heads = [HeadState(np.eye(3), np.array([0.5 * index, 0, 1.0]), np.zeros(0)) for index in range(len(scores))]
    queue.add_detections(list(map(Detection, scores, heads)), lambda head: -head.position[0], time=0.0)
    return queue


def pop_scores(queue, time, **options):
    return [detection.score for detection in queue.pop_detections(time, **options)]


def test_confident_detections_are_ordered_by_cost_and_weak_ones_by_score():
    assert pop_scores(create_queue(0.5, 0.9, 0.7, 0.3), 0.0, is_rate_limited=False) == [0.7, 0.9, 0.5, 0.3]


def test_weak_detection_waits_for_next_frame():
    queue = create_queue(0.9, 0.3)
    assert pop_scores(queue, 0.0) == [0.9]
    assert pop_scores(queue, 0.03) == [0.3]


def test_rejection_delays_confident_detection_by_one_frame_and_weak_one_by_longer():
    queue = create_queue(0.3, 0.8, 0.9)
    queue.record_rejection(next(queue.pop_detections(0.0)), 0.0)
    assert pop_scores(queue, 0.0) == []
    assert pop_scores(queue, 0.03) == [0.8]
    assert pop_scores(queue, WEAK_DETECTION_DELAY_SECONDS + 0.01) == [0.3]


def test_detection_expires():
    assert pop_scores(create_queue(0.9), MAX_QUEUE_SECONDS + 0.01) == []
