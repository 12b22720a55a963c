"""Runs a shipped ONNX model on the calling thread."""

import os
import threading
from functools import cache
from typing import Any

import numpy as np

from face_tracker_ros.assets import DATA_DIRECTORY


class BoundModel:
    """A model with preallocated inputs and output, which saves about 15 microseconds per inference."""

    def __init__(self, name: str, *input_shapes: tuple[int, ...]) -> None:
        self._session, input_names = _load_session(name)
        self.inputs = [np.zeros(shape, np.float32) for shape in input_shapes]
        self._output = run_model(name, *self.inputs)
        self._binding = self._session.io_binding()
        for input_name, array in zip(input_names, self.inputs, strict=True):
            self._binding.bind_input(input_name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
        output_name = self._session.get_outputs()[0].name
        self._binding.bind_output(output_name, "cpu", 0, np.float32, self._output.shape, self._output.ctypes.data)
        self._first_output = self._output[0]

    def run_inference(self) -> np.ndarray:
        """Return the output for the first image of `inputs`. The next call overwrites it."""
        self._session.run_with_iobinding(self._binding)
        return self._first_output


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.models: dict[str, BoundModel] = {}


_thread_state = _ThreadState()


def get_bound_model(name: str, *input_shapes: tuple[int, ...]) -> BoundModel:
    """Return the calling thread's instance, which all faces share. A model has the same shapes in every call."""
    models = _thread_state.models
    if name not in models:
        models[name] = BoundModel(name, *input_shapes)
    return models[name]


def run_model(name: str, *inputs: np.ndarray) -> np.ndarray:
    """Return the output of data/`name`.onnx for float32 `inputs`. Images are (image, channel, row, column)."""
    session, input_names = _load_session(name)
    return session.run(None, dict(zip(input_names, inputs, strict=True)))[0]


@cache
def _load_session(name: str) -> tuple[Any, list[str]]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads this on import, and otherwise reports its usage
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    path = DATA_DIRECTORY / f"{name}.onnx"
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    return session, [model_input.name for model_input in session.get_inputs()]
