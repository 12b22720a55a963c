"""Recognizes an allocation failure, which each native library reports with an exception type of its own."""

import re

# OpenCV's, onnxruntime's, and Python's when there is no memory for a thread's stack.
ALLOCATION_FAILURE = re.compile(r"Failed to allocate|bad_alloc|can't start new thread")


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or ALLOCATION_FAILURE.search(str(error)) is not None
