"""The delay from publishing an image at 30 Hz to receiving the node's response, with the node in another process."""

import time

import numpy as np
from geometry_msgs.msg import PoseArray

from benchmarks.node_stream import VGA_CAMERA, ImageStream, create_argument_parser, encode_loop, load_frames
from face_tracker_ros.geometry.camera import Camera
from face_tracker_ros.messages.image import get_stamp_ns
from test.support.node_harness import NodeHarness, init_ros

WARM_UP_FRAME_COUNT = 30
DRAIN_FRAME_COUNT = 10
CASES = [
    (VGA_CAMERA, "rgb8", "BEST_EFFORT"),
    (VGA_CAMERA, "rgb8", "RELIABLE"),
    (VGA_CAMERA, "jpeg", "RELIABLE"),
    (Camera.from_fov(1280, 960, 60), "rgb8", "BEST_EFFORT"),
]


def measure_latencies_ms(frames, camera, encoding, reliability, frame_count):
    """One value for each frame that got a response."""
    receive_times = {}

    def on_faces(message):
        receive_times[get_stamp_ns(message)] = time.perf_counter()

    with NodeHarness() as harness:
        harness.start_process(image_transport="compressed" if encoding == "jpeg" else "raw")
        harness.node.create_subscription(PoseArray, "face_tracker/faces", on_faces, 100)
        stream = ImageStream(harness, encode_loop(frames, encoding, camera), reliability, camera)
        harness.wait_for_matching(stream.publisher)
        stream.play_frames(WARM_UP_FRAME_COUNT)
        publish_times = stream.play_frames(frame_count)
        stream.play_frames(DRAIN_FRAME_COUNT)
    return [1000 * (receive_times[stamp] - publish_times[stamp]) for stamp in publish_times if stamp in receive_times]


def main():
    parser = create_argument_parser(__doc__)
    parser.add_argument("--frames", type=int, default=900, help="for each case (default: %(default)s)")
    options = parser.parse_args()
    frames = load_frames(options.video)
    init_ros(use_launch_profile=not options.no_profile)
    print("| camera | median ms | 99th percentile ms | answered |\n|---|---|---|---|")
    for camera, encoding, reliability in CASES:
        latencies_ms = measure_latencies_ms(frames, camera, encoding, reliability, options.frames)
        median_ms, tail_ms = np.percentile(latencies_ms or [np.nan], [50, 99])
        name = f"{camera.width}x{camera.height} {encoding}, {reliability.lower()}"
        print(f"| {name} | {median_ms:.1f} | {tail_ms:.1f} | {len(latencies_ms) / options.frames:.1%} |", flush=True)


if __name__ == "__main__":
    main()
