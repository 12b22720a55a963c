"""Tracks faces from a USB camera, with the v4l2_camera driver."""

from face_tracker_ros.ros import launch_helpers as helpers


def create_actions(arguments):
    return [
        helpers.create_v4l_driver_node(arguments, "v4l2_camera", "v4l2_camera_node", frame_parameter="camera_frame_id"),
        helpers.create_tracker_node(arguments),
    ]


def generate_launch_description():
    return helpers.create_launch_description(helpers.declare_v4l_arguments("v4l2_camera"), create_actions)
