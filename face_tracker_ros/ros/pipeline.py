"""Connects a camera's topics, the tracker and the output topics, on any rclpy node."""

import time
from dataclasses import replace
from enum import Enum
from functools import cache, partial

import numpy as np
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from std_srvs.srv import Trigger

from face_tracker_ros.analysis.depth import validate_depth
from face_tracker_ros.geometry.calibration import Calibration, check_calibration, create_camera
from face_tracker_ros.messages.fields import FrameOutput, build_header
from face_tracker_ros.messages.image import (
    check_not_depth,
    decode_bgr_image,
    decode_image,
    get_stamp_ns,
)
from face_tracker_ros.messages.intensity import IntensityScaler
from face_tracker_ros.ros import READY_LOG_PREFIX
from face_tracker_ros.ros.camera_input import CameraFrame, CameraInput
from face_tracker_ros.ros.depth_input import decode_depth
from face_tracker_ros.ros.diagnostics import DiagnosticsPublisher, PipelineStatus
from face_tracker_ros.ros.hri_publishers import HriPublisher
from face_tracker_ros.ros.log_handler import logger
from face_tracker_ros.ros.message_factory import create_message
from face_tracker_ros.ros.publishers import OutputPublishers
from face_tracker_ros.ros.stamp_corrector import StampCorrector
from face_tracker_ros.settings import Settings
from face_tracker_ros.structures.results import FrameResult, TrackerState
from face_tracker_ros.structures.sensor_frame import MonotonicClock
from face_tracker_ros.tracker import FaceTracker
from face_tracker_ros.visualization.overlay import OverlayRenderer

TIMER_PERIOD_SECONDS = 0.5
# The camera has stopped after this many timer calls with no usable image, which take 1 to 1.5 s. Unlike the elapsed
# time, the count does not grow while this process is stalled.
MAX_IDLE_TIMER_COUNT = 3
SUBSCRIPTION_SETTINGS = ("enabled", "image_transport", "queue_size")


class PipelineState(Enum):
    INACTIVE = "inactive"  # publishes only ~/tracking and /diagnostics
    ACTIVE = "active"  # subscribes to the camera, unless `enabled` is false


class Pipeline:
    """Starts INACTIVE. `destroy` removes everything that it added to the node."""

    def __init__(self, node: Node, tracker: FaceTracker, is_info_remapped: bool = False) -> None:
        self.state = PipelineState.INACTIVE
        self.camera_input: CameraInput | None = None
        self.last_output: FrameOutput | None = None  # None while no images arrive
        self._node = node
        self._tracker = tracker
        self._is_info_remapped = is_info_remapped
        self._header = build_header(create_message, 0, "")  # of the last image
        self._idle_timer_count = 0
        self._calibration_warning: str | None = None  # None before the first image
        self._warn_once = cache(logger.warning)
        self._intensity_scaler = IntensityScaler()
        self._stamp_corrector = StampCorrector()
        self._frame_clock = MonotonicClock()
        self._renderer = OverlayRenderer()
        self._publishers = OutputPublishers(node, tracker.settings.queue_size)
        self._hri_publisher: HriPublisher | None = None
        self._diagnostics = DiagnosticsPublisher(node)
        self._reset_service = node.create_service(Trigger, "~/reset", self._on_reset)
        # The ROS clock stops while a bag is paused, and jumps back when it loops.
        steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self._timer = node.create_timer(TIMER_PERIOD_SECONDS, self._on_timer, clock=steady_clock)
        self._end_visits("deactivated")  # latches ~/tracking as false

    def activate(self) -> None:
        self.state = PipelineState.ACTIVE
        self._update_hri_publisher()
        self._recreate_camera_input()
        if self.camera_input:
            logger.info("%s on %s", READY_LOG_PREFIX, self.camera_input.images.resolved_name)
        else:
            logger.info("%s once `enabled` is true", READY_LOG_PREFIX)

    def deactivate(self) -> None:
        self.state = PipelineState.INACTIVE
        self._recreate_camera_input()
        self._update_hri_publisher()

    def apply_settings(self, settings: Settings) -> None:
        previous = self._tracker.settings
        self._tracker.settings = settings
        if any(getattr(previous, name) != getattr(settings, name) for name in SUBSCRIPTION_SETTINGS):
            self._recreate_camera_input()
        self._update_hri_publisher()

    def destroy(self) -> None:
        self.deactivate()
        self._tracker.reset()
        self._node.destroy_timer(self._timer)
        self._node.destroy_service(self._reset_service)
        self._diagnostics.destroy()
        self._publishers.destroy()

    def _recreate_camera_input(self) -> None:
        if self.camera_input:
            self.camera_input.destroy()
            self.camera_input = None
            self._end_visits("deactivated")
        settings = self._tracker.settings
        if self.state is PipelineState.ACTIVE and settings.enabled:
            self.camera_input = CameraInput(self._node, settings, self._on_frame, self._is_info_remapped)

    def _update_hri_publisher(self) -> None:
        is_required = self.state is PipelineState.ACTIVE and self._tracker.settings.ros4hri
        if is_required and not self._hri_publisher:
            self._hri_publisher = HriPublisher(self._node)
        elif self._hri_publisher and not is_required:
            self._hri_publisher.destroy(self._header)
            self._hri_publisher = None

    def _on_frame(self, frame: CameraFrame) -> None:
        start_time = time.monotonic()
        statistics = self._diagnostics.statistics
        try:
            result = self._process_frame(frame)
        except Exception as error:  # one image must never terminate the node
            statistics.last_error = str(error) if isinstance(error, ValueError) else repr(error)
            logger.error("Skipped an image: %s", statistics.last_error)
        else:
            statistics.frame_count += 1
            statistics.tracker_ms += result.processing_ms
        statistics.busy_seconds += time.monotonic() - start_time

    def _process_frame(self, frame: CameraFrame) -> FrameResult:
        assert self.camera_input is not None
        message = frame.image_message
        settings = self._tracker.settings
        stamp_ns = get_stamp_ns(message)
        output_stamp_ns = stamp_ns
        if settings.correct_stamps:
            output_stamp_ns = self._stamp_corrector.correct_stamp(stamp_ns, self._node.get_clock().now().nanoseconds)

        check_not_depth(message, self.camera_input.images.resolved_name)
        image = decode_image(message, self._intensity_scaler)
        height, width = image.shape[:2]
        self._tracker.camera = create_camera(frame.calibration, width, height, settings)
        depth = self._decode_depth(frame, width, height)
        stamp = stamp_ns / 1e9
        result = self._tracker.process(image, stamp, depth)

        self._header = build_header(create_message, output_stamp_ns, settings.frame_id or message.header.frame_id)
        get_bgr_image = partial(decode_bgr_image, message, self._intensity_scaler)
        output = FrameOutput(
            self._header,
            result,
            self._get_output_settings(),
            draw_debug_image=lambda: self._renderer.draw(get_bgr_image(), result, stamp, settings.debug_textures),
        )
        self.last_output = output
        self._idle_timer_count = 0
        self._publishers.publish_frame(output)
        if self._hri_publisher:
            self._hri_publisher.publish_frame(output, self._frame_clock.advance_time(stamp), get_bgr_image)
        self._warn_about_defaults(frame.calibration, width, height)
        return result

    def _decode_depth(self, frame: CameraFrame, width: int, height: int) -> np.ndarray | None:
        """None if the depth image is missing or invalid, so that the color image is still tracked."""
        if frame.depth_message is None:
            return None
        if frame.depth_message.header.frame_id != frame.image_message.header.frame_id:
            self._warn_once("The depth images' frame_id differs from the images': check that they are registered")
        try:
            depth = validate_depth(decode_depth(frame.depth_message), width, height)
        except ValueError as error:
            logger.error("Ignored a depth image: %s", error)
            return None
        self._diagnostics.statistics.depth_frame_count += 1
        return depth

    def _get_output_settings(self) -> Settings:
        """A node that leaves ROS4HRI to another keeps its full ids in /tf, which cannot collide with the other's."""
        if self._hri_publisher and not self._hri_publisher.is_publishing:
            return replace(self._tracker.settings, ros4hri=False)
        return self._tracker.settings

    def _warn_about_defaults(self, calibration: Calibration | None, width: int, height: int) -> None:
        settings = self._tracker.settings
        if calibration is None:
            self._calibration_warning = (
                f"No calibration: assuming a horizontal field of view of {settings.fov:g} degrees (the fov parameter). "
                "If the camera's differs, distances and off-center angles are wrong."
            )
            self._warn_once(self._calibration_warning)
        else:
            self._calibration_warning = check_calibration(calibration, width, height) or ""
        if not settings.frame_id and "optical" not in self._header.frame_id:
            self._warn_once(
                "Poses are in the camera's optical frame (x right, y down, z forward). "
                "If the images' frame_id names another frame, set the frame_id parameter"
            )

    def _on_timer(self) -> None:
        if self.camera_input:
            self.camera_input.update_subscriptions()
        if self._hri_publisher:
            self._hri_publisher.update_ownership()
        self._idle_timer_count += 1
        if self.last_output and self._idle_timer_count >= MAX_IDLE_TIMER_COUNT:
            self._end_visits("camera_stopped")
        self._diagnostics.report_if_due(self._get_status(), self.camera_input)

    def _get_status(self) -> PipelineStatus:
        if self.last_output:
            state = self.last_output.result.state.value
        elif self.camera_input:
            state = "no images"
        else:
            state = "disabled" if self.state is PipelineState.ACTIVE else "inactive"
        return PipelineStatus(
            state=state,
            face_count=len(self.last_output.result.faces) if self.last_output else 0,
            is_calibrated=self._calibration_warning == "",
            calibration_warning=(self._calibration_warning or "") if self.last_output else "",
            other_hri_publisher=self._hri_publisher.other_publisher_name if self._hri_publisher else "",
        )

    def _on_reset(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._end_visits("reset")
        self._tracker.reset()
        response.success = True
        response.message = "removed every track"
        return response

    def _end_visits(self, reason: str) -> None:
        """Announces that no face is in view. The tracks are kept, so a paused bag resumes with the same ids."""
        events = tuple(self._tracker.end_visits(reason))
        result = FrameResult(faces=[], state=TrackerState.SEARCHING, camera=self._tracker.camera, events=events)
        self._publishers.publish_state(FrameOutput(self._header, result, self._tracker.settings))
        if self._hri_publisher:
            self._hri_publisher.publish_no_faces(self._header)
        self.last_output = None
