import numpy as np
import pytest

from face_tracker_ros import ACTION_UNITS, Camera, FaceTracker
from face_tracker_ros.analysis import speech_activity
from face_tracker_ros.analysis.speech_activity import SpeechActivityFilter, load_gru_weights, load_mouth_model
from face_tracker_ros.fitting.texture import PIXEL_COUNT
from face_tracker_ros.geometry.mesh import VERTEX_COUNT

RATES_HZ = [10, 25, 30, 60]
START_SECONDS = 1.0
END_SECONDS = 3.0
EXPRESSION_COUNT = 16


def run_filter(rate_hz, occlusion=0.0, **paths):
    """Return the times and probabilities. Each path has an action unit's key times and values."""
    rng = np.random.default_rng(0)
    speech_filter = SpeechActivityFilter(0.0)
    times = np.arange(0, 5, 1 / rate_hz)
    probabilities = []
    for time in times:
        coefficients = rng.normal(0, 0.005, EXPRESSION_COUNT)
        for name, (key_times, values) in paths.items():
            coefficients[ACTION_UNITS.index(name)] += np.interp(time, key_times, values)
        texture = np.full(PIXEL_COUNT, 100, np.float32)
        texture[load_mouth_model().inner_pixels] -= 20 * np.tanh(5 * coefficients[ACTION_UNITS.index("au26")])
        vertex_occlusion = np.full(VERTEX_COUNT, occlusion)
        probabilities.append(speech_filter.update_probability(coefficients, texture, vertex_occlusion, time))
    return times, np.array(probabilities)


SYLLABLES = (
    np.linspace(START_SECONDS, END_SECONDS, 17),
    [0, 0.3, 0, 0.2, 0.1, 0.35, 0, 0.15, 0.05, 0.3, 0.1, 0.25, 0, 0.3, 0.05, 0.2, 0],
)


@pytest.mark.parametrize("rate_hz", RATES_HZ)
def test_syllables_start_and_end_speech_promptly(rate_hz):
    times, probabilities = run_filter(rate_hz, au26=SYLLABLES)
    assert (probabilities[(times >= START_SECONDS + 0.3) & (times <= END_SECONDS)] >= 0.5).all()
    assert (probabilities[(times <= START_SECONDS) | (times >= END_SECONDS + 0.6)] < 0.5).all()


@pytest.mark.parametrize("rate_hz", RATES_HZ)
@pytest.mark.parametrize("name", ["au12", "au26"])
def test_smile_or_yawn_is_not_speech(rate_hz, name):
    assert run_filter(rate_hz, **{name: ([1, 1.5, 2.5, 3], [0, 0.9, 0.9, 0])})[1].max() < 0.5


def test_occluded_mouth_is_not_speech():
    assert run_filter(30, occlusion=0.4, au26=SYLLABLES)[1].max() < 0.5


def test_filter_matches_numpy():
    rng = np.random.default_rng(0)
    model = load_mouth_model()
    weights = load_gru_weights()
    times = np.arange(60) / 31
    coefficients = rng.uniform(0, 0.1, (len(times), EXPRESSION_COUNT))
    textures = rng.uniform(50, 150, (len(times), PIXEL_COUNT)).astype(np.float32)
    speech_filter = SpeechActivityFilter(-1.0)
    speech_filter.update_probability(coefficients[0], textures[0], np.zeros(VERTEX_COUNT), 0.0)
    for frame_coefficients, texture, time in zip(coefficients[1:], textures[1:], times[1:], strict=True):
        probability = speech_filter.update_probability(frame_coefficients, texture, np.zeros(VERTEX_COUNT), time)

    surrounding = textures[:, model.outer_pixels].mean(1) + speech_activity.INTENSITY_OFFSET
    brightness = speech_activity.BRIGHTNESS_GAIN * textures[:, model.inner_pixels].mean(1) / surrounding
    step_times = np.arange(-1, times[-1], speech_activity.STEP_SECONDS)
    signals = [
        np.interp(step_times, times, values) for values in (*model.signal_blendshapes @ coefficients.T, brightness)
    ]
    hidden = np.zeros(len(weights.output_weights) - 1)
    high_pass = np.zeros(3)
    for change in np.diff(signals).T:
        high_pass = speech_activity.HIGH_PASS_DECAY * high_pass + change
        compressed = np.arcsinh(change / speech_activity.STEP_CHANGE_SCALE)
        inputs = np.r_[compressed, abs(compressed), np.arcsinh(high_pass / speech_activity.HIGH_PASS_SCALE), 1]
        from_input = (weights.input_weights @ inputs).reshape(3, -1)
        from_hidden = (weights.hidden_weights @ np.r_[hidden, 1]).reshape(3, -1)
        reset, update = 1 / (1 + np.exp(-from_input[:2] - from_hidden[:2]))
        hidden = (1 - update) * np.tanh(from_input[2] + reset * from_hidden[2]) + update * hidden
    assert probability == pytest.approx(1 / (1 + np.exp(-weights.output_weights @ np.r_[hidden, 1])), rel=1e-4)


def test_real_speech_is_detected_and_a_still_frame_ends_it(carphone):
    tracker = FaceTracker(Camera.from_fov(176, 144, 50))
    images = carphone[:95] + 20 * [carphone[94]]
    speaking = [tracker.track(image, index / 30)[0].speaking for index, image in enumerate(images)]
    assert max(speaking[:50]) < 0.5 <= min(speaking[82:95]) and speaking[-1] < 0.5
