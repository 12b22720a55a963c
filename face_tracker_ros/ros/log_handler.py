"""Forwards the package's Python log to the ROS log."""

import logging
import math
import re
import time
from typing import Any

THROTTLE_PERIOD_SECONDS = 5.0
MAX_LINES_PER_PERIOD = 20

logger = logging.getLogger("face_tracker_ros")


class RosLogHandler(logging.Handler):
    """Warnings and errors that differ only in their numbers are logged once per THROTTLE_PERIOD_SECONDS."""

    def __init__(self, ros_logger: Any) -> None:
        super().__init__()
        self._ros_logger = ros_logger
        self._logged_keys: set[str] = set()
        self._period_start_time = -math.inf

    def attach(self) -> None:
        logger.addHandler(self)
        logger.setLevel(logging.INFO)

    def detach(self) -> None:
        logger.removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        # rclpy allows only one severity for each call site.
        if record.levelno < logging.WARNING:
            self._ros_logger.info(text)
        elif not self._admit_line(text):
            return
        elif record.levelno < logging.ERROR:
            self._ros_logger.warning(text)
        else:
            self._ros_logger.error(text)

    def _admit_line(self, text: str) -> bool:
        now = time.monotonic()
        if now - self._period_start_time > THROTTLE_PERIOD_SECONDS:
            self._logged_keys.clear()
            self._period_start_time = now
        key = re.sub(r"\d+", "", text)
        if key in self._logged_keys or len(self._logged_keys) >= MAX_LINES_PER_PERIOD:
            return False
        self._logged_keys.add(key)
        return True
