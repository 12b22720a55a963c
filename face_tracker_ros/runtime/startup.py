"""Reduces the executables' start-up time and memory. The Python API leaves such process-wide choices to its caller."""

import ctypes
import gc
import mmap
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

MEMORY_MAP_PATH = Path("/proc/self/smaps")
BLAS_MODULE = "scipy.linalg.cython_blas"
# In smaps: a library's code, or the symbol tables at the start of its file, of which no page has been modified.
LIBRARY_MAPPING = re.compile(
    rb"^(\w+)-(\w+) (?:r-xp|r--p 0+) .*\.so[.\d]*\n(?:(?!Anonymous:).*\n)*Anonymous: +0 kB", re.MULTILINE
)
MIN_MAPPING_BYTES = 2**17


@contextmanager
def suspend_gc() -> Iterator[None]:
    """For imports, which create many objects and no garbage. Those objects are excluded from later collections."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def load_kernels(warm_up: Callable[[], None]) -> None:
    """Runs `warm_up`, which compiles or loads every kernel, and releases the memory that doing so took."""
    # Where scipy is installed, numba imports much of it to look for a BLAS that no kernel uses.
    sys.modules.setdefault(BLAS_MODULE, None)  # type: ignore[arg-type]
    try:
        warm_up()
    finally:
        if sys.modules[BLAS_MODULE] is None:
            del sys.modules[BLAS_MODULE]
    gc.collect()
    gc.freeze()  # otherwise a full collection traverses all of numba's objects in the middle of a frame
    if MEMORY_MAP_PATH.exists():
        _release_startup_memory()


def _release_startup_memory() -> None:
    libc = ctypes.CDLL(None)
    if hasattr(libc, "malloc_trim"):
        libc.malloc_trim(0)  # glibc would retain what the compiler and the model loaders have freed
    # Start-up pages in much of LLVM and onnxruntime that tracking never uses. Those pages are read-only and
    # file-backed, so the operating system maps one again when it is needed.
    for start, end in LIBRARY_MAPPING.findall(MEMORY_MAP_PATH.read_bytes()):
        address = int(start, 16)
        size = int(end, 16) - address
        if size > MIN_MAPPING_BYTES:
            libc.madvise(ctypes.c_void_p(address), ctypes.c_size_t(size), mmap.MADV_DONTNEED)
