"""Validates, opens and feeds the outputs of `face-tracker track`."""

import logging
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from face_tracker_ros.settings import Settings
from face_tracker_ros.sinks import EventSink, FrameSink, RecordSink
from face_tracker_ros.sinks.csv import CsvWriter
from face_tracker_ros.sinks.events import EventWriter
from face_tracker_ros.sinks.openface import OpenFaceWriter
from face_tracker_ros.sinks.path_checks import check_output_paths
from face_tracker_ros.sinks.plot import PlotWriter, check_plot_path
from face_tracker_ros.sinks.summary import Summary, SummaryWriter
from face_tracker_ros.sinks.video import VideoWriter
from face_tracker_ros.sinks.video_encoder import check_video_path
from face_tracker_ros.sources.images import is_image_path
from face_tracker_ros.structures.frame import Frame
from face_tracker_ros.structures.records import FrameRecord, create_frame_record
from face_tracker_ros.structures.results import Event, FrameResult

OUTPUT_OPTIONS = ("csv", "events", "summary", "openface_csv", "video", "plot", "bag")

log = logging.getLogger("face_tracker_ros")


def format_option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def validate_output_paths(options: Namespace, source_files: list[Path], image_directory: Path | None = None) -> None:
    """Raises if a requested path is not writable or would overwrite an input."""
    config_paths = [path for path in (options.config, options.camera_info) if path]
    check_output_paths(_get_output_paths(options), source_files + config_paths)
    if options.anonymize and not (options.video or options.bag):
        raise ValueError("--anonymize masks the images of --video and --bag: add one of them")
    if options.video:
        check_video_path(options.video)
    if options.plot:
        check_plot_path(options.plot)
        if is_image_path(options.plot) and options.plot.resolve().parent == image_directory:
            raise ValueError(f"--plot {options.plot} would become one of the source's images: choose another directory")


def log_run(options: Namespace, summary: Summary, exit_status: int, details: str) -> None:
    """`details` completes the first sentence."""
    prefix = "Stopped early. " if exit_status else ""
    headline = f"{prefix}A face in {summary.tracked_frame_count} of {summary.frame_count} frames{details}"
    for line in (headline, *summary.format_table()):
        log.info("%s", line)
    if paths := _get_output_paths(options).values():
        log.info("Wrote %s", ", ".join(map(str, paths)))
    else:
        log.info("Nothing was saved: add an output, such as --csv, --summary or --plot")


class Outputs:
    """The requested sinks, open until `exit_stack` closes."""

    def __init__(self, options: Namespace, settings: Settings, summary: Summary, exit_stack: ExitStack) -> None:
        sinks: list[object] = [summary]
        if options.bag:  # opened before any CSV is truncated, because it may reject its path
            from face_tracker_ros.sinks.bag import BagWriter  # slow to import

            sinks.append(exit_stack.enter_context(BagWriter(options.bag, settings, has_images=options.anonymize)))
        if options.video:
            show_textures = settings.debug_textures and not options.anonymize
            sinks.append(exit_stack.enter_context(VideoWriter(options.video, show_textures)))
        if options.plot:
            sinks.append(exit_stack.enter_context(PlotWriter(options.plot)))
        if options.summary:
            exit_stack.enter_context(SummaryWriter(options.summary, summary))
        if options.csv:
            sinks.append(exit_stack.enter_context(CsvWriter(options.csv)))
        if options.events:
            sinks.append(exit_stack.enter_context(EventWriter(options.events)))
        if options.openface_csv:
            sinks.append(exit_stack.enter_context(OpenFaceWriter(options.openface_csv)))
        self._frame_sinks = [sink for sink in sinks if isinstance(sink, FrameSink)]
        self._record_sinks = [sink for sink in sinks if isinstance(sink, RecordSink)]
        self._event_sinks = [sink for sink in sinks if isinstance(sink, EventSink)]
        self._frame_index = 0

    def write(self, frame: Frame, result: FrameResult) -> None:
        self.write_record(create_frame_record(frame, result))
        for sink in self._frame_sinks:
            sink.write(frame, result)
        self.write_events(result.events)

    def write_record(self, record: FrameRecord) -> None:
        self._frame_index = record.index
        for sink in self._record_sinks:
            sink.write_record(record)

    def write_events(self, events: Sequence[Event]) -> None:
        """The events belong to the last frame that was written."""
        if events:
            for sink in self._event_sinks:
                sink.write_events(self._frame_index, events)


def _get_output_paths(options: Namespace) -> dict[str, Path]:
    return {format_option(name): path for name in OUTPUT_OPTIONS if (path := getattr(options, name))}
