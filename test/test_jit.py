"""Cache invalidation, in a temporary package that contains a copy of jit.py."""

import os
import shutil
import subprocess
import sys

import pytest

from face_tracker_ros import jit

KERNELS = """
from package.definitions import FACTOR, Argument
from package.jit import kernel

@kernel
def scale_value(argument):
    return FACTOR * argument.value
"""
DEFINITIONS = """
from typing import NamedTuple

FACTOR = {factor}

class {type_name}(NamedTuple):
    value: int

Argument = {type_name}
"""
SCRIPT = """
import numba
from package.kernels import Argument, scale_value
print(scale_value(Argument(3)), len(scale_value.stats.cache_hits), repr(numba.config.CACHE_DIR))
"""


@pytest.fixture
def package(tmp_path):
    directory = tmp_path / "package"
    directory.mkdir()
    shutil.copy(jit.__file__, directory)
    (directory / "kernels.py").write_text(KERNELS)
    write_definitions(directory)
    return directory


def write_definitions(package, factor=2, type_name="Original"):
    (package / "definitions.py").write_text(DEFINITIONS.format(factor=factor, type_name=type_name))


def run_kernel(package, **variables):
    """Return the kernel's result and its number of cache hits, from a new process."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment.update(variables)
    output = subprocess.check_output([sys.executable, "-Bc", SCRIPT], cwd=package.parent, env=environment, text=True)
    result, hit_count, numba_directory = output.split()
    assert numba_directory == repr(environment.get("NUMBA_CACHE_DIR", ""))
    return int(result), int(hit_count)


def test_changed_constant_in_module_without_kernels_invalidates_cache(package):
    assert run_kernel(package) == (6, 0)
    assert run_kernel(package) == (6, 1)
    write_definitions(package, factor=5)
    assert run_kernel(package) == (15, 0)


def test_renamed_named_tuple_invalidates_cache_and_removes_outdated_directory(package):
    cache_root = package / "__pycache__" / "kernels"
    run_kernel(package)
    (outdated_directory,) = cache_root.iterdir()
    write_definitions(package, type_name="Renamed")
    assert run_kernel(package) == (6, 0)
    (current_directory,) = cache_root.iterdir()
    assert current_directory != outdated_directory


def test_numba_cache_dir_is_used_and_its_other_contents_are_kept(package, tmp_path):
    unrelated_directory = tmp_path / "cache" / "other_project"
    unrelated_directory.mkdir(parents=True)
    run_kernel(package, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    assert list((tmp_path / "cache").rglob("*.nbc"))
    assert unrelated_directory.exists()


def test_kernel_runs_without_writable_cache_directory(package):
    regular_file = package / "__pycache__"
    regular_file.touch()
    assert run_kernel(package, XDG_CACHE_HOME=str(regular_file)) == (6, 0)
