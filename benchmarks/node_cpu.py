"""The node's CPU time per frame at 640x480 and 30 Hz, for the whole process, beside the nodes in node_peers.py.

The floor is an ordinary rclpy node that only receives and decodes. The raw floor takes the serialized message, as ours
does, and decodes nothing. The nodes run interleaved, two seconds at a time, on the same frames.
"""

import sys
import time
from contextlib import ExitStack

from sensor_msgs.msg import Image

from benchmarks.node_stream import ImageStream, create_argument_parser, encode_loop, load_frames
from test.support.node_harness import REPOSITORY_ROOT, NodeHarness, init_ros

WARM_UP_FRAME_COUNT = 30
ROUND_FRAME_COUNT = 60
MIN_RESPONSE_FRACTION = 0.98
IDLE_SECONDS = 5
ENCODINGS = ("rgb8", "yuv422_yuy2", "jpeg")
FLOOR_ROLES = ("raw_floor", "floor")
ROLES = (*FLOOR_ROLES, "face_mesh", "ours", "ours_with_debug_image")


def start_node(harness, role, encoding, peer_python):
    if role.startswith("ours"):
        harness.start_process(image_transport="compressed" if encoding == "jpeg" else "raw")
        harness.record_topic("~/action_units")
    else:
        peer_path = REPOSITORY_ROOT / "benchmarks" / "node_peers.py"
        harness.spawn_process(command=[peer_python, str(peer_path), role, encoding])
    if role == "ours_with_debug_image":
        harness.node.create_subscription(Image, "face_tracker/debug_image", lambda _: None, 1, raw=True)


def measure_roles(images, encoding, round_count, peer_python):
    """Returns the CPU milliseconds per frame, by role, and our node's resident megabytes."""
    streams = {}
    poses = {}
    cpu_seconds = dict.fromkeys(ROLES, 0.0)
    with ExitStack() as stack:
        for role in ROLES:
            harness = stack.enter_context(NodeHarness())
            start_node(harness, role, encoding, peer_python)
            poses[role] = harness.record_topic("~/head_pose")
            streams[role] = ImageStream(harness, images)
            harness.wait_until(streams[role].publisher.get_subscription_count)
            streams[role].play_frames(WARM_UP_FRAME_COUNT)
            poses[role].clear()
        for _ in range(round_count):
            for role, stream in streams.items():
                start_seconds = stream.harness.measure_usage().cpu_seconds
                stream.play_frames(ROUND_FRAME_COUNT)
                cpu_seconds[role] += stream.harness.measure_usage().cpu_seconds - start_seconds
        resident_mb = streams["ours"].harness.measure_usage().resident_mb
    frame_count = round_count * ROUND_FRAME_COUNT
    for role in ROLES:
        response_fraction = len(poses[role]) / frame_count
        if role not in FLOOR_ROLES and response_fraction < MIN_RESPONSE_FRACTION:
            print(f"{role} responded to only {response_fraction:.0%} of the {encoding} frames", file=sys.stderr)
    return {role: 1000 * seconds / frame_count for role, seconds in cpu_seconds.items()}, resident_mb


def report_idle_usage():
    with NodeHarness() as harness:
        start_time = time.perf_counter()
        harness.start_process()
        print(f"\nFrom process start to ready: {time.perf_counter() - start_time:.2f} s")
        time.sleep(1)
        start_seconds = harness.measure_usage().cpu_seconds
        time.sleep(IDLE_SECONDS)
        usage = harness.measure_usage()
    load = (usage.cpu_seconds - start_seconds) / IDLE_SECONDS
    print(f"With no images: {load:.2%} of a core, {usage.resident_mb:.0f} MB, {usage.thread_count} threads")


def main():
    parser = create_argument_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="for each node and encoding (default: %(default)s)")
    parser.add_argument("--encodings", nargs="+", choices=ENCODINGS, default=ENCODINGS)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python with rclpy and mediapipe 0.10.21")
    options = parser.parse_args()
    frames = load_frames(options.video)
    init_ros(use_launch_profile=not options.no_profile)
    columns = ["encoding", "raw floor", "floor", "Face Mesh", "ours", "ours / Face Mesh", "debug image", "resident MB"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for encoding in options.encodings:
        ms, resident_mb = measure_roles(encode_loop(frames, encoding), encoding, options.rounds, options.peer_python)
        cells = [f"{ms[role]:.2f}" for role in (*FLOOR_ROLES, "face_mesh", "ours")]
        cells.append(f"{ms['ours'] / ms['face_mesh']:.0%}")
        cells.append(f"{ms['ours_with_debug_image'] - ms['ours']:.2f}")
        print(f"| {encoding} | {' | '.join(cells)} | {resident_mb:.0f} |", flush=True)
    report_idle_usage()


if __name__ == "__main__":
    main()
