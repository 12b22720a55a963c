"""The start-up time, throughput and memory of `face-tracker`. Every measurement runs in a new process."""

import argparse
import csv
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import cv2

from benchmarks.exam import print_table
from face_tracker_ros.sources import open_source
from test.support.bags import record_bag
from test.support.images import create_compressed_message, create_image_message

EXECUTABLE = str(Path(sys.executable).with_name("face-tracker"))
DEFAULT_VIDEO = Path("../shared/exam/rendered/talk_001.mp4")
MAX_BAG_FRAME_COUNT = 600


def build_track_command(source: Path, csv_path: Path) -> list[str]:
    return [EXECUTABLE, "track", str(source), "--fov", "60", "--csv", str(csv_path)]


@contextmanager
def start_tracking(source: Path, **environment: str) -> Iterator[subprocess.Popen]:
    """Start a process that writes its CSV to a small pipe, so that it blocks while the pipe is not read."""
    process = subprocess.Popen(
        build_track_command(source, Path("/dev/stdout")),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        pipesize=4096,
        env=os.environ | environment,
    )
    try:
        yield process
    finally:
        process.terminate()
        process.communicate()


def measure_help_seconds() -> float:
    start_time = time.perf_counter()
    subprocess.run([EXECUTABLE, "--help"], check=True, capture_output=True)
    return time.perf_counter() - start_time


def measure_first_pose_seconds(video: Path, **environment: str) -> float:
    start_time = time.perf_counter()
    with start_tracking(video, **environment) as process:
        if not any(row["tracked"] == "1" for row in csv.DictReader(process.stdout)):
            raise SystemExit(f"face-tracker gave no pose for {video}")
        return time.perf_counter() - start_time


def measure_resident_mb(video: Path, frame_count: int) -> float:
    """Return the resident memory after `frame_count` frames."""
    with start_tracking(video) as process:
        list(islice(process.stdout, frame_count))
        status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024 / 1e6


def measure_decoding_seconds(source: Path) -> float:
    """Decode a video with OpenCV alone, or a bag with our reader. Like the command's, this time starts at frame 1."""
    if source.is_file():
        video = cv2.VideoCapture(str(source))
        frames = iter(lambda: video.read()[0], False)
    else:
        frames = open_source(str(source)).frames
    next(frames)
    start_time = time.perf_counter()
    for _ in frames:
        pass
    return time.perf_counter() - start_time


def measure_tracking_seconds(source: Path, csv_path: Path) -> float:
    """Return the time that the command reports, which excludes its start-up."""
    process = subprocess.run(build_track_command(source, csv_path), check=True, capture_output=True, text=True)
    return float(re.search(r"frames, in ([\d.]+) s", process.stderr)[1])


def convert_to_bags(video: Path, directory: Path) -> dict[str, Path]:
    frames = list(islice(open_source(str(video)).frames, MAX_BAG_FRAME_COUNT))
    jpeg_messages = (
        ("/image/compressed", create_compressed_message(frame.image, stamp_ns=frame.stamp_ns)) for frame in frames
    )
    raw_messages = (("/image", create_image_message(frame.image, stamp_ns=frame.stamp_ns)) for frame in frames)
    return {
        "a JPEG bag": record_bag(directory / "jpeg", jpeg_messages),
        "a raw bag": record_bag(directory / "raw", raw_messages),
    }


def measure_throughput(source: Path, csv_path: Path, run_count: int) -> str:
    tracking_seconds = []
    decoding_seconds = []
    for _ in range(run_count):
        tracking_seconds.append(measure_tracking_seconds(source, csv_path))
        decoding_seconds.append(measure_decoding_seconds(source))
    ratio = median(tracking_seconds) / median(decoding_seconds)
    return f"{ratio:.2f}x ({median(tracking_seconds):.2f} s / {median(decoding_seconds):.2f} s)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", nargs="?", type=Path, default=DEFAULT_VIDEO, help="at least 100 frames of a face")
    parser.add_argument("--runs", type=int, default=5, help="each time is the median of this many runs")
    parser.add_argument("--no-cold", action="store_true", help="skip the start with an empty kernel cache")
    args = parser.parse_args()
    source = open_source(str(args.video))
    height, width = next(source.frames).image.shape[:2]
    print(f"{args.video.name}: {source.frame_count} frames of {width}x{height}; {os.cpu_count()} cores\n")

    measure_first_pose_seconds(args.video)  # fills the kernel cache
    help_seconds = median(measure_help_seconds() for _ in range(args.runs))
    warm_seconds = median(measure_first_pose_seconds(args.video) for _ in range(args.runs))
    resident_mb = measure_resident_mb(args.video, source.frame_count * 2 // 3)
    rows = [
        ["`--help`", f"{help_seconds:.2f} s", "0.3 s"],
        ["resident memory, one face", f"{resident_mb:.0f} MB", "250 MB"],
        ["first pose, with compiled kernels", f"{warm_seconds:.2f} s", "2 s"],
    ]
    with TemporaryDirectory() as directory:
        if not args.no_cold:
            cold_seconds = measure_first_pose_seconds(args.video, NUMBA_CACHE_DIR=directory)
            rows.append(["first pose, with an empty kernel cache", f"{cold_seconds:.1f} s", "15 s"])
        for name, path in {"a video": args.video, **convert_to_bags(args.video, Path(directory))}.items():
            throughput = measure_throughput(path, Path(directory, "out.csv"), args.runs)
            rows.append([f"{name}: tracking / decoding alone", throughput, "" if name == "a raw bag" else "1.2x"])
    print_table(["case", "measured", "target"], rows)


if __name__ == "__main__":
    main()
