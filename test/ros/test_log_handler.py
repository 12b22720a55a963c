import logging
from types import SimpleNamespace

from face_tracker_ros.ros import log_handler


def test_errors_are_throttled_by_cause(monkeypatch):
    lines = []
    handler = log_handler.RosLogHandler(SimpleNamespace(error=lines.append))
    for now, text in [(0, "has 1 byte"), (1, "has 22 byte"), (2, "no K"), (3, "no K"), (9, "no K")]:
        monkeypatch.setattr(log_handler, "time", SimpleNamespace(monotonic=lambda now=now: now))
        handler.emit(logging.makeLogRecord({"levelno": logging.ERROR, "msg": text}))
    assert lines == ["has 1 byte", "no K", "no K"]
