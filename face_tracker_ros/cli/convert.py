"""`face-tracker track` on a results bag: its records go to the sinks, with no tracker in between."""

from argparse import Namespace
from contextlib import ExitStack
from itertools import chain

from tqdm import tqdm

from face_tracker_ros.cli.outputs import Outputs, format_option, log_run, validate_output_paths
from face_tracker_ros.runtime.signals import StopSignalHandler
from face_tracker_ros.settings import Settings
from face_tracker_ros.sinks.summary import Summary
from face_tracker_ros.sources.results_bag import ResultsBag

IMAGE_OPTIONS = ("video", "bag", "openface_csv", "anonymize", "fov", "camera_info", "max_faces", "depth_topic")


def convert_results_bag(bag: ResultsBag, options: Namespace, signal_handler: StopSignalHandler) -> int:
    """Returns the exit status."""
    for name in IMAGE_OPTIONS:
        if getattr(options, name):
            raise ValueError(f"{format_option(name)} needs camera images, but {bag.path} is read as a results bag")
    if options.events and not bag.has_events:
        raise ValueError(f"--events: {bag.path} has no message on the tracker's events topic")
    validate_output_paths(options, bag.files)
    frames = bag.read_frames()
    first_frame = next(frames)  # raises before an output is opened if there is none
    summary = Summary(bag.has_events)

    with signal_handler.defer_exit():
        with ExitStack() as exit_stack:
            outputs = Outputs(options, Settings(), summary, exit_stack)
            frames_to_write = chain([first_frame], frames)
            progress_bar = tqdm(frames_to_write, total=bag.frame_count, unit=" frames", leave=False, disable=None)
            for record, events in exit_stack.enter_context(progress_bar):
                outputs.write_record(record)
                outputs.write_events(events)
                if signal_handler.exit_status:
                    break
        log_run(options, summary, signal_handler.exit_status, ", read from the bag's results.")
    return signal_handler.exit_status
