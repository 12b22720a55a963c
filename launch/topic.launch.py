"""Tracks faces in the images of a camera that is already running."""

from face_tracker_ros.ros import launch_helpers as helpers


def create_actions(arguments):
    return [helpers.create_topic_tracker_node(arguments)]


def generate_launch_description():
    return helpers.create_launch_description(helpers.declare_topic_arguments(), create_actions)
