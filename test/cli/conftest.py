import logging
import os
import signal

import pytest

from face_tracker_ros import cli


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    """Runs `face-tracker` in this process and in `tmp_path`. Returns the exit status, and stdout followed by stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(os, "environ", {})
    log = logging.getLogger("face_tracker_ros")
    monkeypatch.setattr(log, "handlers", [])
    yield lambda arguments: (cli.main(arguments.split()), "".join(capsys.readouterr()))
    log.setLevel(logging.NOTSET)
