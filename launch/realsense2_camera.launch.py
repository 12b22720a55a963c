"""Tracks faces from a RealSense camera, with its depth aligned to its color image."""

from face_tracker_ros.ros import launch_helpers as helpers

DRIVER_PACKAGE = "realsense2_camera"


def create_actions(arguments):
    camera_name = arguments["camera_name"]
    driver = helpers.create_node(
        arguments,
        package=DRIVER_PACKAGE,
        executable="realsense2_camera_node",
        name=camera_name,
        params_file=arguments["driver_params_file"],
        parameters={name: arguments[name] for name in ("camera_name", "serial_no") if arguments[name]},
    )
    remappings = [  # the driver publishes under its node's name
        ("image_raw", f"{camera_name}/color/image_raw"),
        ("depth_image", f"{camera_name}/aligned_depth_to_color/image_raw"),
    ]
    parameters = {"frame_id": arguments["frame_id"]} if arguments["frame_id"] else {}
    return [driver, helpers.create_tracker_node(arguments, remappings, **parameters)]


def get_image_frame(arguments):
    return f"{arguments['camera_name']}_color_optical_frame"


def generate_launch_description():
    declarations = [
        helpers.declare_argument("camera_name", "camera", "The driver's node name, and the prefix of its frames."),
        helpers.declare_argument("serial_no", "", "The camera's serial number. Empty: the first one found."),
        helpers.declare_argument("frame_id", "", "The optical frame of the outputs. Empty: the driver's."),
        helpers.declare_driver_params_file(DRIVER_PACKAGE),
    ]
    return helpers.create_launch_description(declarations, create_actions, get_image_frame=get_image_frame)
