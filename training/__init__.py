"""Rebuilds everything in face_tracker_ros/data from public data. docs/models.md lists the commands."""
