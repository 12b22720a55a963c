import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def declare(monkeypatch):
    setuptools = pytest.importorskip("setuptools")
    monkeypatch.chdir(ROOT)
    monkeypatch.delenv("COLCON", raising=False)

    def run():
        arguments = {}
        monkeypatch.setattr(setuptools, "setup", arguments.update)
        runpy.run_path("setup.py")
        return arguments

    return run


def test_every_module_is_installed(declare):
    folders = {".".join(file.parent.relative_to(ROOT).parts) for file in ROOT.glob("face_tracker_ros/**/*.py")}
    assert folders == set(declare()["packages"])


def test_only_pip_is_given_requirements(declare, monkeypatch):
    """pkg_resources, which Humble's numba imports, enforces them for colcon's executables."""
    assert any(name.startswith("opencv") for name in declare()["install_requires"])
    monkeypatch.setenv("COLCON", "1")
    assert declare()["install_requires"] == []
