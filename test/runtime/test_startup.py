import subprocess
import sys

PROGRAM = """
import gc, sys
from face_tracker_ros.runtime.startup import suspend_gc, load_kernels
with suspend_gc():
    from face_tracker_ros.tracker import warm_up
load_kernels(warm_up)
assert gc.isenabled() and "scipy.linalg" not in sys.modules
import scipy.linalg.cython_blas
"""


def test_load_kernels_skips_scipy_blas_and_leaves_it_importable():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)


def test_numba_still_compiles_after_its_memory_is_released():
    program = PROGRAM + "import numba\nassert numba.njit(lambda value: value + 1)(1) == 2"
    subprocess.run([sys.executable, "-c", program], check=True)
