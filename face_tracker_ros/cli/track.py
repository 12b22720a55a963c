"""`face-tracker track`: source -> tracker -> sinks. No output is opened until the source has produced a frame."""

import time
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain

from tqdm import tqdm

from face_tracker_ros.anonymization.anonymizer import TrackedFrame, anonymize_frames
from face_tracker_ros.cli.inputs import CameraResolver, load_settings
from face_tracker_ros.cli.outputs import Outputs, log_run, validate_output_paths
from face_tracker_ros.runtime.signals import StopSignalHandler
from face_tracker_ros.runtime.startup import load_kernels
from face_tracker_ros.sinks.preview import PreviewWindow
from face_tracker_ros.sinks.summary import Summary
from face_tracker_ros.sources import Source, open_source
from face_tracker_ros.sources.prefetch import prefetch
from face_tracker_ros.structures.frame import Frame
from face_tracker_ros.structures.results import FrameResult
from face_tracker_ros.tracker import FaceTracker, warm_up

END_REASON = "source_ended"  # of the `left` events after the last frame


def track_source(options: Namespace, signal_handler: StopSignalHandler) -> int:
    """Returns the exit status."""
    settings = load_settings(options)
    camera_resolver = CameraResolver(options, settings)
    source = open_source(options.source, options.topic, options.depth_topic, signal_handler.has_received_signal)
    if not isinstance(source, Source):
        from face_tracker_ros.cli.convert import convert_results_bag  # imports rosbags, which is slow

        return convert_results_bag(source, options, signal_handler)
    validate_output_paths(options, source.files, source.image_directory)
    load_kernels(warm_up)
    first_frame = next(source.frames, None)
    if first_frame is None:
        raise ValueError(f"cannot decode any frame of {source.name}")
    tracker = FaceTracker(camera_resolver.get_camera(first_frame), settings)
    summary = Summary()

    with signal_handler.defer_exit():
        with ExitStack() as exit_stack:
            # Entered first, so that the sinks are closed before anything waits for a stalled camera.
            later_frames = exit_stack.enter_context(prefetch(source.frames, signal_handler.has_received_signal))
            frames = chain([first_frame], later_frames)
            preview = exit_stack.enter_context(PreviewWindow(settings.debug_textures)) if source.is_live else None
            outputs = Outputs(options, settings, summary, exit_stack)
            progress_bar = tqdm(frames, total=source.frame_count, unit=" frames", leave=False, disable=None)

            start_time = time.perf_counter()
            results = _track_frames(exit_stack.enter_context(progress_bar), tracker, camera_resolver, signal_handler)
            if preview:
                results = preview.show_frames(results)
            if options.anonymize:
                results = anonymize_frames(results, settings.image_rotation)
            _write_results(results, tracker, outputs)
            elapsed_seconds = time.perf_counter() - start_time
        exit_status = 0 if source.is_live else signal_handler.exit_status
        frame_ms = summary.processing_ms / summary.frame_count
        log_run(
            options, summary, exit_status, f", in {elapsed_seconds:.2f} s. Tracking took {frame_ms:.2f} ms a frame."
        )
    return exit_status


def _track_frames(
    frames: Iterable[Frame], tracker: FaceTracker, camera_resolver: CameraResolver, signal_handler: StopSignalHandler
) -> Iterator[TrackedFrame]:
    for frame in frames:
        tracker.camera = camera_resolver.get_camera(frame)
        yield frame, _process_frame(tracker, frame)
        if signal_handler.exit_status:
            return


def _write_results(results: Iterable[TrackedFrame], tracker: FaceTracker, outputs: Outputs) -> None:
    """Every start gets its end, also if the source fails."""
    try:
        for frame, result in results:
            outputs.write(frame, result)
    except (OSError, ValueError):
        with suppress(OSError, ValueError):  # the failure may be an output's own, and the first error is the cause
            outputs.write_events(tracker.end_visits(END_REASON))
        raise
    outputs.write_events(tracker.end_visits(END_REASON))


def _process_frame(tracker: FaceTracker, frame: Frame) -> FrameResult:
    if frame.is_new_scene:
        tracker.reset()
    return tracker.process(frame.image, frame.stamp, frame.depth)
