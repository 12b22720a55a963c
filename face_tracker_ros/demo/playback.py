"""Plays the demo's clip into the node over ROS topics, and saves the debug images and a CSV."""

import statistics
import time
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

from face_tracker_ros.demo import clip
from face_tracker_ros.demo.isolation import isolate_ros_traffic
from face_tracker_ros.messages.image import decode_bgr_image
from face_tracker_ros.runtime.signals import StopSignalHandler
from face_tracker_ros.runtime.startup import load_kernels
from face_tracker_ros.sinks.csv import CsvWriter
from face_tracker_ros.sinks.video_encoder import VideoEncoder
from face_tracker_ros.structures.frame import Frame
from face_tracker_ros.structures.records import create_frame_record
from face_tracker_ros.tracker import warm_up


def run_demo(output_directory: Path, signal_handler: StopSignalHandler) -> int:
    """Returns the exit status."""
    if find_spec("rclpy") is None or find_spec("cv_bridge") is None:
        raise OSError(
            "the demo needs rclpy and cv_bridge: source your ROS 2 setup.bash, or run `make demo` in the repository, "
            "which installs requirements/ros_wheels.txt"
        )
    from face_tracker_ros.demo.player import Player

    images = clip.load_occluded_frames()
    output_directory.mkdir(parents=True, exist_ok=True)
    video_path = output_directory / "overlay.mp4"
    csv_path = output_directory / "poses.csv"
    load_kernels(warm_up)
    isolate_ros_traffic()
    results = []
    with (
        signal_handler.defer_exit(),
        VideoEncoder(video_path) as video_encoder,
        CsvWriter(csv_path) as csv_writer,
        closing(Player()) as player,
    ):
        start_time = time.monotonic()
        for index, image in enumerate(images):
            frame = Frame(image, index * 10**9 // clip.RATE_HZ, image.copy, index=index)
            result, debug_image = player.publish_and_wait(frame)
            video_encoder.write_image(decode_bgr_image(debug_image), frame.stamp)
            csv_writer.write_record(create_frame_record(frame, result))
            results.append(result)
            if signal_handler.exit_status:
                break
        rate_hz = len(results) / (time.monotonic() - start_time)
    tracked_count = sum(bool(result.faces) for result in results)
    occluded_count = len(clip.OCCLUDED_FRAMES)
    tracker_ms = statistics.fmean(result.processing_ms for result in results)
    print(f"Tracked the face in {tracked_count} of {len(results)} frames; a book hides it fully in {occluded_count}.")
    print(f"The tracker took {tracker_ms:.2f} ms a frame. With ROS, overlay and files: {rate_hz:.0f} Hz.")
    print(f"Overlay video: {video_path}\nPoses and action units: {csv_path}")
    return signal_handler.exit_status
