"""The `face-tracker` command. It imports the slow modules only after parsing its arguments, so that --help is fast."""

import argparse
import logging
import os
import sys
from dataclasses import fields
from pathlib import Path
from typing import NoReturn

from face_tracker_ros.comparison.tolerances import CHECK_NAMES, Tolerances
from face_tracker_ros.runtime.memory import is_out_of_memory
from face_tracker_ros.runtime.opencv import silence_opencv_log
from face_tracker_ros.runtime.signals import StopSignalHandler
from face_tracker_ros.runtime.startup import load_kernels, suspend_gc

log = logging.getLogger("face_tracker_ros")


def main(arguments: list[str] | None = None) -> int:
    """Returns the exit status."""
    signal_handler = StopSignalHandler()
    options = _create_parser().parse_args(arguments)
    silence_opencv_log()
    _configure_logging()
    try:
        return options.run_command(options, signal_handler)
    except (OSError, ValueError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        cause = "out of memory: close other programs, or use smaller images"
    print(f"error: {cause}", file=sys.stderr)
    return 2 if options.command == "compare" else 1  # compare exits with 1 if the runs differ


def _run_track(options: argparse.Namespace, signal_handler: StopSignalHandler) -> int:
    with suspend_gc():
        from face_tracker_ros.cli.track import track_source

    return track_source(options, signal_handler)


def _run_compare(options: argparse.Namespace, signal_handler: StopSignalHandler) -> int:
    with suspend_gc():
        from face_tracker_ros.cli.compare import compare_files

    return compare_files(options)


def _run_demo(options: argparse.Namespace, signal_handler: StopSignalHandler) -> int:
    from face_tracker_ros.demo import playback

    return playback.run_demo(options.out, signal_handler)


def _run_warm_up(options: argparse.Namespace, signal_handler: StopSignalHandler) -> int:
    with suspend_gc():
        from face_tracker_ros.tracker import warm_up

    load_kernels(warm_up)
    log.info("The kernel cache is up to date.")
    return 0


def _create_parser() -> argparse.ArgumentParser:
    parser = _ArgumentParser(prog="face-tracker", description="Head pose, gaze and social signals from camera images.")
    commands = parser.add_subparsers(dest="command", required=True)

    summary = "track faces in a video, a directory of images, a rosbag or a camera; needs no ROS"
    track = commands.add_parser("track", help=summary, description=summary)
    track.set_defaults(run_command=_run_track)
    _add_source_arguments(track)
    _add_output_arguments(track)

    summary = "compare two CSVs of `track --csv`; exits with 0 if they agree, 1 if not, and 2 on an error"
    compare = commands.add_parser("compare", help=summary, description=summary)
    compare.set_defaults(run_command=_run_compare)
    _add_compare_arguments(compare)

    summary = "play a clip into the ROS node, and save its overlay and a CSV"
    demo = commands.add_parser("demo", help=summary, description=summary)
    demo.set_defaults(run_command=_run_demo)
    demo.add_argument("--out", type=_parse_path, default="out/demo", metavar="DIR", help="default: %(default)s")

    summary = "compile the kernels into the cache, so that the first launch starts quickly"
    commands.add_parser("warm-up", help=summary, description=summary).set_defaults(run_command=_run_warm_up)
    return parser


def _add_source_arguments(track: argparse.ArgumentParser) -> None:
    track.add_argument(
        "source", metavar="SOURCE", help="a video, an image, a directory of images, a rosbag, a camera index or a URL"
    )
    intrinsics = track.add_mutually_exclusive_group()
    intrinsics.add_argument("--fov", type=float, metavar="DEG", help="horizontal field of view, if not calibrated")
    intrinsics.add_argument("--camera-info", type=_parse_path, metavar="FILE", help="the camera's calibration")
    track.add_argument("--topic", metavar="NAME", help="the image topic, for a bag that has several")
    track.add_argument("--depth-topic", metavar="NAME", help="a bag's depth images, registered to its images")
    track.add_argument("--config", type=_parse_path, metavar="YAML", help="settings: flat, or a ROS parameters file")
    track.add_argument("--max-faces", type=int, metavar="N", help="maximum number of tracked faces (default: 1)")


def _add_output_arguments(track: argparse.ArgumentParser) -> None:
    outputs = track.add_argument_group("outputs")
    for option, description in {
        "--csv": "a row for each face in each frame",
        "--events": "a CSV row for each event, such as entered, nod or speech_start",
        "--summary": "a CSV row for each person: times, counts and distance",
        "--openface-csv": "a CSV in OpenFace 2's format",
        "--video": "the overlay: .mp4, .mov, .mkv or .avi",
        "--plot": "each person's pose, signals and events over time: .png, .svg or .pdf",
        "--bag": "the node's topics, as a new rosbag",
    }.items():
        outputs.add_argument(option, type=_parse_path, metavar="OUT", help=description)
    description = "mask every head in the video, and add the masked overlay to the bag"
    outputs.add_argument("--anonymize", action="store_true", help=description)


def _add_compare_arguments(compare: argparse.ArgumentParser) -> None:
    compare.add_argument("expected", type=_parse_path, metavar="EXPECTED.csv")
    compare.add_argument("actual", type=_parse_path, metavar="ACTUAL.csv")
    description = f"skip a check: {', '.join(CHECK_NAMES)}; may be repeated"
    compare.add_argument(
        "--ignore", action="append", default=[], choices=CHECK_NAMES, metavar="CHECK", help=description
    )
    tolerances = compare.add_argument_group("tolerances", Tolerances.__doc__)
    for definition in fields(Tolerances):
        tolerances.add_argument(
            f"--{definition.name.replace('_', '-')}",
            type=float,
            default=definition.default,
            metavar=definition.metadata["unit"].upper() or "VALUE",
            help=f"{definition.metadata['description']} (default: %(default)g)",
        )


def _parse_path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # the shell does not expand the ~ in --csv=~/out.csv


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See {self.prog} --help\n")


class _TerminalFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        erase_progress_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        return erase_progress_bar + prefix + record.getMessage()


def _configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_TerminalFormatter())
    log.handlers = [handler]
    log.setLevel(logging.INFO)
