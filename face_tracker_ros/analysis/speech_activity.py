"""Estimates whether a person speaks, from the rhythm of three signals of the mouth.

The signals are the lips' aperture, the mouth's width and the brightness between the lips. A small GRU reads their
changes at a fixed rate, whatever the camera's.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from face_tracker_ros.assets import DATA_DIRECTORY
from face_tracker_ros.fitting.texture import TEXTURE_HEIGHT, TEXTURE_WIDTH, load_texture_atlas
from face_tracker_ros.geometry.mesh import load_mesh
from face_tracker_ros.jit import Handle, PrecompiledKernel, create_handle, inline_kernel, kernel

SIGNAL_COUNT = 3
APERTURE, WIDTH, BRIGHTNESS = range(SIGNAL_COUNT)
BRIGHTNESS_GAIN = 30.0  # gives the relative brightness about the range of the other two, which are millimeters
INTENSITY_OFFSET = 6.0  # in gray levels; keeps noise in a black region from becoming contrast
STEP_SECONDS = 0.04
HIGH_PASS_DECAY = 0.92  # per step
STEP_CHANGE_SCALE = 0.5  # a larger change is compressed logarithmically
HIGH_PASS_SCALE = 3.0  # likewise
INPUT_COUNT = 3 * SIGNAL_COUNT  # each signal's change, the magnitude of that, and its high-pass value
MAX_TIME_STEP_SECONDS = 0.3  # a longer gap shows no syllables
MAX_GAP_SECONDS = 1.0  # this much of a longer gap is run as silence
MAX_LIP_OCCLUSION = 0.25  # mean probability; with more, the changes are an occluder's and are run as silence
OCCLUSION_HOLDOFF_SECONDS = 0.25  # the fit recovers for this long after an occluder has passed
SETTLING_SECONDS = 0.1  # after a start, the fit converges
VALUE_ROW, FRAME_CHANGE_ROW, PENDING_CHANGE_ROW, HIGH_PASS_ROW = range(4)  # of the signal state
STATE_DTYPE = np.dtype(
    [(name, float) for name in ("time", "settled_time", "measurable_time", "pending_seconds", "probability")]
)


class MouthModel(NamedTuple):
    signal_blendshapes: np.ndarray  # (APERTURE or WIDTH, expression coefficient), in millimeters
    lip_vertices: np.ndarray
    inner_pixels: np.ndarray  # texture indices between the lips
    outer_pixels: np.ndarray  # on and around the lips


class GruWeights(NamedTuple):
    """The gates' rows are in torch's order: reset, update, candidate. The last column of each array is the bias."""

    input_weights: np.ndarray
    hidden_weights: np.ndarray
    output_weights: np.ndarray


@cache
def load_mouth_model() -> MouthModel:
    mesh = load_mesh()
    upper, lower, left, right = map(
        mesh.get_vertex_index, ("upper_lip_inner", "lower_lip_inner", "left_mouth_corner", "right_mouth_corner")
    )
    blendshapes_mm = 1000 * mesh.expression_blendshapes
    aperture = blendshapes_mm[:, upper, 2] - blendshapes_mm[:, lower, 2]
    width = blendshapes_mm[:, left, 1] - blendshapes_mm[:, right, 1]
    points = load_texture_atlas().points
    center_u, center_v = (points[upper] + points[lower]) / 2
    half_width = abs(points[left, 0] - center_u)
    v, u = np.mgrid[:TEXTURE_HEIGHT, :TEXTURE_WIDTH]
    is_inner = (abs(u - center_u) < half_width / 2) & (abs(v - center_v) < 1)
    is_outer = (abs(u - center_u) < half_width) & (abs(v - center_v) < half_width)
    lip_vertices = np.flatnonzero(["lip" in name for name in mesh.names])
    return MouthModel(np.array([aperture, width]), lip_vertices, np.flatnonzero(is_inner), np.flatnonzero(is_outer))


@cache
def load_gru_weights() -> GruWeights:
    with np.load(DATA_DIRECTORY / "speech.npz") as arrays:
        return GruWeights(**arrays)


class SpeechActivityFilter:
    """Constructed at each start of a track."""

    def __init__(self, time: float) -> None:
        records = np.zeros(1, STATE_DTYPE)
        records["time"] = time
        records["settled_time"] = records["measurable_time"] = time + SETTLING_SECONDS
        weights = load_gru_weights()
        signals = np.zeros((4, SIGNAL_COUNT))
        hidden = np.zeros(len(weights.output_weights) - 1)
        self._handle = create_handle((load_mouth_model(), weights, records, signals, hidden))

    def update_probability(
        self, coefficients: np.ndarray, texture: np.ndarray, occlusion_probability: np.ndarray, time: float
    ) -> float:
        return _update_probability_kernel.call(self._handle, coefficients, texture, occlusion_probability, time)


@kernel
def _update_probability(
    handle: Handle, coefficients: np.ndarray, texture: np.ndarray, occlusion_probability: np.ndarray, time: float
) -> float:
    model, weights, records, signals, hidden = handle.value
    state = records[0]
    elapsed_seconds = time - state.time
    state.time = time
    is_continuous = time >= state.measurable_time and elapsed_seconds <= MAX_TIME_STEP_SECONDS
    if measure_mouth(model, coefficients, texture, occlusion_probability, is_continuous, signals):
        state.measurable_time = time + OCCLUSION_HOLDOFF_SECONDS
    if time >= state.settled_time:
        state.pending_seconds += min(elapsed_seconds, MAX_GAP_SECONDS)
    while state.pending_seconds >= STEP_SECONDS:
        state.pending_seconds -= STEP_SECONDS
        state.probability = step_gru(weights, signals, state.pending_seconds / elapsed_seconds, hidden)
    return state.probability


_update_probability_kernel = PrecompiledKernel(_update_probability)


@inline_kernel
def measure_mouth(
    model: MouthModel,
    coefficients: np.ndarray,
    texture: np.ndarray,
    occlusion_probability: np.ndarray,
    is_continuous: bool,
    signals: np.ndarray,
) -> bool:
    """Update the signals, and return whether the lips are occluded."""
    signal_blendshapes, lip_vertices, inner_pixels, outer_pixels = model
    lip_occlusion = 0.0
    for vertex in lip_vertices:
        lip_occlusion += occlusion_probability[vertex] / len(lip_vertices)
    is_occluded = lip_occlusion > MAX_LIP_OCCLUSION
    for signal in range(SIGNAL_COUNT):
        value = 0.0
        if signal == BRIGHTNESS:
            surrounding = INTENSITY_OFFSET
            for pixel in outer_pixels:
                surrounding += texture[pixel] / len(outer_pixels)
            for pixel in inner_pixels:
                value += BRIGHTNESS_GAIN * texture[pixel] / len(inner_pixels) / surrounding
        else:
            for i in range(signal_blendshapes.shape[1]):
                value += signal_blendshapes[signal, i] * coefficients[i]
        change = value - signals[VALUE_ROW, signal] if is_continuous and not is_occluded else 0.0
        signals[FRAME_CHANGE_ROW, signal] = change
        signals[PENDING_CHANGE_ROW, signal] += change
        signals[VALUE_ROW, signal] = value
    return is_occluded


@inline_kernel
def step_gru(weights: GruWeights, signals: np.ndarray, later_fraction: float, hidden: np.ndarray) -> float:
    """Advance by STEP_SECONDS, and return the probability.

    `later_fraction` of the last frame's change lies after this step, and stays pending.
    """
    input_weights, hidden_weights, output_weights = weights
    inputs = np.empty(INPUT_COUNT)
    for signal in range(SIGNAL_COUNT):
        later_change = later_fraction * signals[FRAME_CHANGE_ROW, signal]
        change = signals[PENDING_CHANGE_ROW, signal] - later_change
        signals[PENDING_CHANGE_ROW, signal] = later_change
        signals[HIGH_PASS_ROW, signal] = HIGH_PASS_DECAY * signals[HIGH_PASS_ROW, signal] + change
        inputs[signal] = math.asinh(change / STEP_CHANGE_SCALE)
        inputs[SIGNAL_COUNT + signal] = abs(inputs[signal])
        inputs[2 * SIGNAL_COUNT + signal] = math.asinh(signals[HIGH_PASS_ROW, signal] / HIGH_PASS_SCALE)
    size = len(hidden)
    from_input = np.empty(3 * size)
    from_hidden = np.empty(3 * size)
    for row in range(3 * size):
        total = input_weights[row, INPUT_COUNT]
        for i in range(INPUT_COUNT):
            total += input_weights[row, i] * inputs[i]
        from_input[row] = total
        total = hidden_weights[row, size]
        for i in range(size):
            total += hidden_weights[row, i] * hidden[i]
        from_hidden[row] = total
    logit = output_weights[size]
    for i in range(size):
        reset = 1 / (1 + math.exp(-from_input[i] - from_hidden[i]))
        update = 1 / (1 + math.exp(-from_input[size + i] - from_hidden[size + i]))
        candidate = math.tanh(from_input[2 * size + i] + reset * from_hidden[2 * size + i])
        hidden[i] = candidate + update * (hidden[i] - candidate)
        logit += output_weights[i] * hidden[i]
    return 1 / (1 + math.exp(-logit))
