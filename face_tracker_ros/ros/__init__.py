"""The ROS 2 node and its launch helpers."""

READY_LOG_PREFIX = "Ready for images"  # bag.launch.py starts the player when the node logs this
