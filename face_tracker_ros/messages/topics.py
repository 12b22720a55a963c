"""The table of per-frame output topics, which the node and the bag writer share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from face_tracker_ros.messages import markers, output_images, poses, signals
from face_tracker_ros.messages.fields import Fields, FrameOutput, MessageFactory
from face_tracker_ros.structures.results import Face

DEFAULT_QUEUE_DEPTH = 10

FieldBuilder = Callable[[MessageFactory, FrameOutput], Fields | None]


@dataclass(frozen=True)
class Topic:
    """Every topic is reliable, which serves best-effort subscribers too."""

    name: str
    type_name: str
    build_fields: FieldBuilder
    queue_depth: int = DEFAULT_QUEUE_DEPTH
    is_latched: bool = False  # transient-local, and published only when its message changes
    is_recorded: bool = True  # part of a results bag

    def build_message(self, create_message: MessageFactory, output: FrameOutput) -> Any | None:
        """None if the topic has no message for this frame."""
        fields = self.build_fields(create_message, output)
        return None if fields is None else create_message(self.type_name, **fields)


def _apply_to_followed_face(build_fields: Callable[[MessageFactory, FrameOutput, Face], Fields | None]) -> FieldBuilder:
    def build_if_followed(create_message: MessageFactory, output: FrameOutput) -> Fields | None:
        faces = output.result.faces
        return build_fields(create_message, output, faces[0]) if faces and faces[0].followed else None

    return build_if_followed


# In publication order: the topics that a controller waits for come first, and the slowest to build come last.
TOPICS = {
    topic.name: topic
    for topic in (
        Topic("~/head_pose", "geometry_msgs/msg/PoseStamped", _apply_to_followed_face(poses.build_head_pose)),
        Topic("~/gaze_target", "geometry_msgs/msg/PointStamped", _apply_to_followed_face(poses.build_gaze_target)),
        Topic("~/eye_gaze", "geometry_msgs/msg/PoseStamped", _apply_to_followed_face(poses.build_eye_gaze)),
        Topic("~/action_units", "std_msgs/msg/Float32MultiArray", _apply_to_followed_face(signals.build_action_units)),
        Topic(
            "~/action_units_stamped",
            "sensor_msgs/msg/JointState",
            _apply_to_followed_face(signals.build_action_units_stamped),
        ),
        Topic("~/tracking", "std_msgs/msg/Bool", signals.build_tracking, queue_depth=1, is_latched=True),
        Topic("/tf", "tf2_msgs/msg/TFMessage", poses.build_transforms),
        Topic("~/faces", "geometry_msgs/msg/PoseArray", poses.build_all_poses),
        Topic("~/faces_info", "diagnostic_msgs/msg/DiagnosticArray", signals.build_faces_info),
        # No later message repeats a lost event, hence the deep queue.
        Topic("~/events", "diagnostic_msgs/msg/DiagnosticArray", signals.build_events, queue_depth=100),
        Topic("~/detections", "vision_msgs/msg/Detection3DArray", signals.build_detections),
        Topic("~/mesh", markers.MARKER_TYPE, markers.build_mesh),
        Topic("~/markers", "visualization_msgs/msg/MarkerArray", markers.build_markers),
        Topic("~/debug_image", "sensor_msgs/msg/Image", output_images.build_debug_image, is_recorded=False),
        Topic(
            "~/debug_image/compressed",
            "sensor_msgs/msg/CompressedImage",
            output_images.build_compressed_debug_image,
            is_recorded=False,
        ),
    )
}
