"""Kernel decorators, and the on-disk cache of compiled kernels.

numba invalidates a cached kernel only when the kernel's own file changes, although the machine code also contains the
constants, types and kernels of other modules. Each version of the sources therefore gets its own cache directory.
"""

import hashlib
import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.experimental import structref

Function = TypeVar("Function", bound=Callable[..., Any])
PACKAGE_DIRECTORY = Path(__file__).resolve().parent
# All fastmath flags except nnan and ninf: a failed fit must stay detectable.
FAST_MATH_FLAGS = {"nsz", "arcp", "contract", "afn", "reassoc"}
log = logging.getLogger("face_tracker_ros")


def kernel(function: Function) -> Function:
    """Compile with strict IEEE arithmetic. With fastmath, fresh and cached code round geometry differently."""
    return _create_dispatcher(function, fastmath=False)


def vector_kernel(function: Function) -> Function:
    """Compile with fastmath, for float32 reductions, which vectorize only if they may be reordered."""
    return _create_dispatcher(function, fastmath=FAST_MATH_FLAGS)


def inline_kernel(function: Function) -> Function:
    """For a kernel with one compiled caller. Each level of calls makes LLVM optimize all of the callees again."""
    return _create_dispatcher(function, fastmath=False, inline="always")


class PrecompiledKernel:
    """Calls a kernel without numba's type dispatch, which costs about a microsecond per named tuple.

    The first arguments have `leading_types`. The others must keep the types that they have in the first call.
    """

    def __init__(self, dispatcher: Any, *leading_types: Any) -> None:
        self._dispatcher = dispatcher
        self._leading_types = leading_types
        self.call: Callable[..., Any] = self._compile_and_call

    def _compile_and_call(self, *arguments: Any) -> Any:
        other_types = map(numba.typeof, arguments[len(self._leading_types) :])
        self.call = self._dispatcher.compile((*self._leading_types, *other_types))
        return self.call(*arguments)


class Handle(structref.StructRefProxy):
    """Holds a tuple of arrays in numba's representation, which a kernel reads as `value`. See create_handle."""


@structref.register
class HandleType(numba.types.StructRef):
    pass


structref.define_proxy(Handle, HandleType, ["value"])


def _create_dispatcher(function: Function, fastmath: bool | set[str], inline: str = "never") -> Function:
    cache_directory = prepare_cache_directory()
    decorator = numba.njit(
        cache=cache_directory is not None,
        nogil=True,
        fastmath=fastmath,
        error_model="numpy",
        no_cfunc_wrapper=True,
        inline=inline,
    )
    # numba reads CACHE_DIR when it decorates. Restoring it leaves the caller's own kernels unaffected.
    caller_directory = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_directory)
    try:
        return cast(Function, decorator(function))
    finally:
        numba.config.CACHE_DIR = caller_directory


@cache
def prepare_cache_directory() -> Path | None:
    """Create the cache directory of the current sources and remove outdated ones. Return None if none is writable."""
    source_hash = _hash_sources()
    for root in _list_cache_roots():
        with suppress(OSError):
            (root / source_hash).mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=root / source_hash).close()
            for directory in root.iterdir():
                if directory.name != source_hash:
                    shutil.rmtree(directory, ignore_errors=True)
            return root / source_hash
    return None


def _hash_sources() -> str:
    digest = hashlib.sha256()
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _list_cache_roots() -> list[Path]:
    """Return the candidate parent directories of the cache, in numba's order of preference."""
    # Installations that share a parent directory must not remove each other's caches.
    installation = "face_tracker_ros-" + hashlib.sha256(bytes(PACKAGE_DIRECTORY)).hexdigest()[:16]
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    roots = [PACKAGE_DIRECTORY / "__pycache__" / "kernels", Path(user_cache, installation)]
    if numba.config.CACHE_DIR:
        roots.insert(0, Path(numba.config.CACHE_DIR, installation))
    return roots


@contextmanager
def log_compilation() -> Iterator[None]:
    """Log one message if a kernel is compiled inside the block, to explain the slow start."""
    with event.install_listener("numba:compile", _CompilationListener()):
        yield


class _CompilationListener(event.Listener):
    def __init__(self) -> None:
        self._has_logged = False

    def on_start(self, compilation: event.Event) -> None:
        module = compilation.data["dispatcher"].py_func.__module__
        if self._has_logged or not module.startswith("face_tracker_ros"):
            return
        self._has_logged = True
        if prepare_cache_directory():
            log.info("Compiling for this machine; later starts will be quick.")
        else:
            log.info("Compiling for this machine; no cache directory is writable, so set NUMBA_CACHE_DIR.")

    def on_end(self, compilation: event.Event) -> None:
        pass


@kernel
def create_handle(value: Any) -> Handle:
    """For state that a kernel gets in every frame. Passing the tuple itself costs a quarter microsecond per array."""
    return Handle(value)
