"""Tracks faces from a USB camera, with the usb_cam driver."""

from face_tracker_ros.ros import launch_helpers as helpers


def create_actions(arguments):
    return [
        helpers.create_v4l_driver_node(arguments, "usb_cam", "usb_cam_node_exe", frame_parameter="frame_id"),
        helpers.create_tracker_node(arguments, correct_stamps=helpers.parse_flag(arguments["correct_stamps"])),
    ]


def generate_launch_description():
    declarations = [
        *helpers.declare_v4l_arguments("usb_cam"),
        helpers.declare_flag("correct_stamps", "true", "Remove the offset, of up to 1 s, in usb_cam's stamps."),
    ]
    return helpers.create_launch_description(declarations, create_actions)
