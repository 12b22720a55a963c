"""Runs the node for a long time under a memory limit, as fast as it takes frames, with people entering and leaving.

Fails if the node exits, logs an error, publishes an invalid pose, or grows in memory, threads or CPU time per frame.
"""

import argparse
import math
import resource
import statistics
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseArray
from matplotlib.cbook import get_sample_data
from skimage import data

from benchmarks.node_stream import VGA_CAMERA, ImageStream
from face_tracker_ros.demo import clip
from test.support.camera_driver import encode_image, flatten_pose, get_status_values
from test.support.node_harness import NodeHarness, init_ros

SCENE_FRAME_COUNT = 500
MAX_IN_FLIGHT_COUNT = 4  # frames that are sent ahead, so that the node never waits
REPORT_COUNT = 10
MAX_MEMORY_GROWTH_MB = 5
MAX_SLOWDOWN_FACTOR = 1.2


class Pedestrian(NamedTuple):
    images: list
    frame_range: tuple[int, int]  # from entering to leaving
    top_px: int
    is_moving_right: bool


def render_scene():
    """Three people walk through at different speeds and cross. For a while the room is empty."""
    frames = clip.load_occluded_frames()
    portrait = cv2.imread(str(get_sample_data("grace_hopper.jpg", asfileobj=False)))
    pedestrians = [
        Pedestrian([cv2.resize(frame[:, 30:150], None, fx=2, fy=2) for frame in frames], (0, 330), 20, True),
        Pedestrian([data.astronaut()[20:240, 120:340, ::-1]], (60, 360), 120, False),
        Pedestrian([cv2.resize(portrait[40:440, 80:450], None, fx=0.45, fy=0.45)], (150, 400), 290, True),
    ]
    size = VGA_CAMERA.width, VGA_CAMERA.height
    background = cv2.resize(data.coffee()[..., ::-1], size)
    for index in range(SCENE_FRAME_COUNT):
        frame = background.copy()
        for pedestrian in pedestrians:
            image = pedestrian.images[index % len(pedestrian.images)]
            left_range = sorted([-image.shape[1], VGA_CAMERA.width], reverse=not pedestrian.is_moving_right)
            left_px = round(np.interp(index, pedestrian.frame_range, left_range))
            frame_from_image = np.array([[1, 0, left_px], [0, 1, pedestrian.top_px]], float)
            cv2.warpAffine(image, frame_from_image, size, frame, cv2.INTER_NEAREST, cv2.BORDER_TRANSPARENT)
        yield frame


class OutputCounter:
    """Keeps counts instead of messages."""

    def __init__(self, harness):
        self.response_count = 0
        self.pose_count = 0
        self.invalid_pose_count = 0
        self.visitor_ids = set()
        harness.node.create_subscription(PoseArray, "face_tracker/faces", self._on_faces, 100)
        harness.node.create_subscription(DiagnosticArray, "face_tracker/events", self._on_events, 100)

    def _on_faces(self, message):
        self.response_count += 1
        for values in map(flatten_pose, message.poses):
            self.pose_count += 1
            self.invalid_pose_count += not (math.isfinite(sum(values)) and math.isclose(math.hypot(*values[3:]), 1))

    def _on_events(self, message):
        self.visitor_ids |= {get_status_values(event)["id"] for event in message.status if event.name == "left"}


def find_failures(harness, counter, usages):
    """`usages` has one sample from before the first frame, and one from each report."""
    cpu_seconds = [after.cpu_seconds - before.cpu_seconds for before, after in pairwise(usages)]
    half_count = (len(cpu_seconds) + 1) // 2
    slowdown = statistics.median(cpu_seconds[-half_count:]) / statistics.median(cpu_seconds[:half_count])
    memory_growth_mb = usages[-1].resident_mb - usages[1].resident_mb
    checks = {
        "no face was tracked": not counter.pose_count,
        "a pose was not finite, or its quaternion not of unit length": counter.invalid_pose_count,
        f"memory grew by {memory_growth_mb:.1f} MB": memory_growth_mb > MAX_MEMORY_GROWTH_MB,
        "the thread count grew": usages[-1].thread_count > usages[1].thread_count,
        f"the time per frame grew by a factor of {slowdown:.2f}": slowdown > MAX_SLOWDOWN_FACTOR,
        f"the node logged an error:\n{harness.log}": "ERROR" in harness.log,
        "the node did not exit with status 0": harness.stop_process(),
    }
    return [description for description, has_failed in checks.items() if has_failed]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=200_000, help="default: %(default)s")
    parser.add_argument("--limit-mb", type=int, default=1000, help="on writable memory, thread stacks included")
    options = parser.parse_args()
    # Whole scenes, so that the reports are comparable.
    report_frame_count = max(1, round(options.frames / REPORT_COUNT / SCENE_FRAME_COUNT)) * SCENE_FRAME_COUNT
    init_ros()
    with NodeHarness() as harness:
        harness.start_process(max_faces=4, queue_size=2 * MAX_IN_FLIGHT_COUNT)
        limit_bytes = options.limit_mb * 10**6
        resource.prlimit(harness.process.pid, resource.RLIMIT_DATA, (limit_bytes, limit_bytes))
        counter = OutputCounter(harness)
        stream = ImageStream(harness, [encode_image(frame, encoding="mono8") for frame in render_scene()])
        harness.wait_for_matching(stream.publisher)
        print("| frames | CPU ms a frame | resident MB | threads | poses | ids |\n|---|---|---|---|---|---|")
        usages = [harness.measure_usage()]
        while stream.frame_count < options.frames:
            for _ in range(report_frame_count):
                stream.publish_frame()
                harness.wait_until(lambda: stream.frame_count - counter.response_count < MAX_IN_FLIGHT_COUNT)
            usage = harness.measure_usage()
            cpu_ms = 1000 * (usage.cpu_seconds - usages[-1].cpu_seconds) / report_frame_count
            usages.append(usage)
            cells = f"{stream.frame_count} | {cpu_ms:.2f} | {usage.resident_mb:.1f} | {usage.thread_count}"
            print(f"| {cells} | {counter.pose_count} | {len(counter.visitor_ids)} |", flush=True)
        failures = find_failures(harness, counter, usages)
    if failures:
        raise SystemExit("; ".join(failures))
    print("Memory, threads and time per frame stayed constant.")


if __name__ == "__main__":
    main()
