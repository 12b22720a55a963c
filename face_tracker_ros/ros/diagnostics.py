"""Reports the node's health on /diagnostics, and logs the problems that persist."""

import time
from collections import deque
from dataclasses import dataclass, field

from rclpy.node import Node

from face_tracker_ros.messages.fields import DiagnosticLevel, build_header, build_status
from face_tracker_ros.messages.image import MAX_DEPTH_OFFSET_NS
from face_tracker_ros.ros.camera_input import IMAGE_TYPES, MAX_DEPTH_WAIT_SECONDS, CameraInput, MessageCounts
from face_tracker_ros.ros.hri_publishers import FACES_NAMESPACE
from face_tracker_ros.ros.log_handler import logger
from face_tracker_ros.ros.message_factory import create_message
from face_tracker_ros.ros.publishers import create_publisher
from face_tracker_ros.ros.transport import PROFILE_FILE_NAME, get_profile_variable

DIAGNOSTICS_TYPE = "diagnostic_msgs/msg/DiagnosticArray"
MIN_REPORT_PERIOD_SECONDS = 0.9  # just under two periods of the pipeline's timer
WARNING_DEBOUNCE_COUNT = 3  # a problem is logged when this many reports in a row have it
LOSS_WINDOW_REPORT_COUNT = 3
MIN_LOST_FRAME_COUNT = 3  # in the window; the counts of two topics differ by less at its edges
MIN_LOST_FRACTION = 0.02
MAX_BUSY_FRACTION = 0.5  # a busier node skips images by design, which is not a loss in transport


@dataclass
class FrameStatistics:
    """Totals since the last report."""

    start_time: float = field(default_factory=time.monotonic)
    frame_count: int = 0
    depth_frame_count: int = 0
    tracker_ms: float = 0.0
    busy_seconds: float = 0.0
    last_error: str = ""


@dataclass(frozen=True)
class PipelineStatus:
    state: str
    face_count: int
    is_calibrated: bool
    calibration_warning: str  # empty if there is none
    other_hri_publisher: str  # empty if there is none


class DiagnosticsPublisher:
    def __init__(self, node: Node) -> None:
        self.statistics = FrameStatistics()
        self._node = node
        self._publisher = create_publisher(node, DIAGNOSTICS_TYPE, "/diagnostics")
        self._recent_counts: deque[MessageCounts] = deque(maxlen=LOSS_WINDOW_REPORT_COUNT)
        self._repeat_counts: dict[str, int] = {}  # by problem

    def report_if_due(self, status: PipelineStatus, camera_input: CameraInput | None) -> None:
        statistics = self.statistics
        period_seconds = time.monotonic() - statistics.start_time
        if period_seconds < MIN_REPORT_PERIOD_SECONDS:
            return
        self.statistics = FrameStatistics()
        self._recent_counts.append(camera_input.take_counts() if camera_input else MessageCounts())
        problems = self._find_input_problems(camera_input, statistics) if camera_input else {}
        if status.other_hri_publisher:
            problems["ros4hri"] = (
                f"{FACES_NAMESPACE} is not published, because {status.other_hri_publisher} publishes it, "
                "and two publishers would erase each other's faces."
            )
        self._log_persistent_problems(problems)
        if not self._publisher.get_subscription_count():
            return
        warning = " ".join([*problems.values(), status.calibration_warning]).strip()
        level = DiagnosticLevel.WARN if warning else DiagnosticLevel.OK
        values = {
            "state": status.state,
            "faces": str(status.face_count),
            "rate_hz": f"{statistics.frame_count / period_seconds:.1f}",
            "ms_per_frame": f"{statistics.tracker_ms / max(statistics.frame_count, 1):.2f}",
            "calibration": "camera_info" if status.is_calibrated else "none: using the fov parameter",
            "depth_rate_hz": f"{statistics.depth_frame_count / period_seconds:.1f}",
        }
        summary = build_status(
            create_message,
            name=f"{self._node.get_fully_qualified_name().removeprefix('/')}: tracking",
            message=statistics.last_error or warning or status.state,
            values=values,
            level=DiagnosticLevel.ERROR if statistics.last_error else level,
            hardware_id=camera_input.images.resolved_name if camera_input else "",
        )
        header = build_header(create_message, self._node.get_clock().now().nanoseconds, "")
        self._publisher.publish(create_message(DIAGNOSTICS_TYPE, header=header, status=[summary]))

    def destroy(self) -> None:
        self._node.destroy_publisher(self._publisher)

    def _find_input_problems(self, camera_input: CameraInput, statistics: FrameStatistics) -> dict[str, str]:
        """Each problem's description, by a key that does not change with its numbers."""
        images = camera_input.images
        counts = self._recent_counts[-1]
        is_busy = statistics.busy_seconds > MAX_BUSY_FRACTION * (time.monotonic() - statistics.start_time)
        problems = {}
        if images.publisher_count and (lost_fraction := self._compute_lost_fraction(is_busy)):
            evidence = f"{camera_input.infos.resolved_name} arrives" if counts.camera_infos else "The camera publishes"
            problems["loss"] = (
                f"{evidence}, but images on {images.resolved_name} get lost on the way ({lost_fraction:.0%} of the "
                f"frames). With Fast DDS, set {get_profile_variable()} to this package's "
                f"config/{PROFILE_FILE_NAME} for the camera driver."
            )
        if not counts.images:
            problems["no images"] = f"Waiting for images on {images.resolved_name}. {self._describe_image_topics()}"
        if images.publisher_count > 1:
            problems["publishers"] = (
                f"{images.resolved_name} has {images.publisher_count} publishers: give each camera its own topic."
            )
        if statistics.frame_count > 1 and counts.depth_images > 1 and not statistics.depth_frame_count:
            problems["depth"] = (
                f"No depth image on {camera_input.depths.resolved_name} is used: it must be valid, be stamped within "
                f"{MAX_DEPTH_OFFSET_NS / 1e6:.0f} ms of an image, and arrive at most "
                f"{MAX_DEPTH_WAIT_SECONDS * 1e3:.0f} ms after it."
            )
        return problems

    def _compute_lost_fraction(self, is_busy: bool) -> float:
        """Over the recent reports; 0 if the loss is insignificant."""
        image_count = sum(counts.images for counts in self._recent_counts)
        lost_count = sum(counts.lost_images for counts in self._recent_counts)
        if not is_busy:
            # The middleware notices a loss only when a later image arrives. Drivers send a camera_info with each image.
            lost_count = max(lost_count, sum(counts.camera_infos for counts in self._recent_counts) - image_count)
        if lost_count < max(MIN_LOST_FRAME_COUNT, MIN_LOST_FRACTION * image_count):
            return 0.0
        return lost_count / (lost_count + image_count)

    def _log_persistent_problems(self, problems: dict[str, str]) -> None:
        self._repeat_counts = {key: self._repeat_counts.get(key, 0) + 1 for key in problems}
        for key, description in problems.items():
            if self._repeat_counts[key] == WARNING_DEBOUNCE_COUNT:
                logger.warning("%s", description)

    def _describe_image_topics(self) -> str:
        hints = {IMAGE_TYPES["raw"]: "", IMAGE_TYPES["compressed"]: " (for image_transport:=compressed)"}
        own_prefixes = (f"{self._node.get_fully_qualified_name()}/", f"{FACES_NAMESPACE}/")
        topics = [
            name + hints[type_names[0]]
            for name, type_names in sorted(self._node.get_topic_names_and_types())
            if type_names[0] in hints and not name.startswith(own_prefixes) and self._node.count_publishers(name)
        ]
        return f"Image topics: {', '.join(topics)}" if topics else "No image topic has a publisher."
