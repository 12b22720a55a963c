"""The output topics' message types for rosbags, which needs no ROS installation."""

from functools import cache

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

# rosbags has no vision_msgs. These fields are the same in every release from Humble on.
VISION_MSGS_FIELDS = {
    "ObjectHypothesis": ("string class_id", "float64 score"),
    "ObjectHypothesisWithPose": ("ObjectHypothesis hypothesis", "geometry_msgs/PoseWithCovariance pose"),
    "BoundingBox3D": ("geometry_msgs/Pose center", "geometry_msgs/Vector3 size"),
    "Detection3D": ("std_msgs/Header header", "ObjectHypothesisWithPose[] results", "BoundingBox3D bbox", "string id"),
    "Detection3DArray": ("std_msgs/Header header", "Detection3D[] detections"),
}


@cache
def get_output_typestore() -> Typestore:
    typestore = get_typestore(Stores.ROS2_JAZZY)
    for name, fields in VISION_MSGS_FIELDS.items():
        typestore.register(get_types_from_msg("\n".join(fields), f"vision_msgs/msg/{name}"))
    return typestore
