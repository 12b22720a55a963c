"""Simulates a mouth that speaks, pauses, smiles and yawns, and the tracker's noisy measurement of it.

Lengths are millimeters. The ranges are wide on purpose, as they stand for every speaker, camera and distance.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

SIMULATION_RATE_HZ = 100
FRAME_RATES_HZ = (10, 15, 20, 25, 25, 30, 30, 30, 60)
# The columns of a motion. EXPOSURE is the brightness of the teeth and the tongue, from -1 to 1.
APERTURE, WIDTH, EXPOSURE = range(3)


@dataclass(frozen=True)
class MouthMotion:
    values: np.ndarray  # (sample, column), at SIMULATION_RATE_HZ
    is_speech: np.ndarray  # per sample


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def hold_target(seconds: float, aperture: float, width: float, exposure: float) -> np.ndarray:
    return np.tile([aperture, width, exposure], (max(round(seconds * SIMULATION_RATE_HZ), 1), 1))


def simulate_utterance(rng: np.random.Generator, amplitude: float, syllable_seconds: float) -> np.ndarray:
    """Return the articulatory targets of consonant-vowel syllables."""
    segments = []
    # The range of motion drifts within a phrase, and some words hardly move the lips.
    for effort in np.exp(0.45 * sample_colored_noise(rng, rng.integers(4, 20), 0.6)).clip(max=1.8):
        stress = rng.lognormal(0, 0.35)
        seconds = syllable_seconds * stress * rng.uniform(0.8, 1.2)
        aperture = rng.choice([3.0, 5.0, 8.0, 11.0, 14.0]) * effort * stress**0.5
        width = rng.choice([-6.0, -3.0, 0.0, 0.0, 2.0, 3.0]) + rng.normal(0, 1)
        # Lips close for p, b and m, and nearly for f, v and w. Other consonants mostly move the tongue.
        constriction = rng.choice([-0.15, 0.1, 0.4, 0.65, 0.9], p=[0.18, 0.12, 0.2, 0.25, 0.25])
        consonant_width = 0.6 * width + rng.normal(0, 1.5)
        segments.append(hold_target(0.42 * seconds, constriction * aperture, consonant_width, rng.uniform(-0.3, 1)))
        is_prolonged = rng.random() < 0.15  # an emphasis or a hesitation
        vowel_seconds = 0.58 * seconds + is_prolonged * rng.uniform(0.1, 0.3)
        segments.append(hold_target(vowel_seconds, aperture, width, rng.uniform(-1, 0.3)))
    return np.concatenate(segments) * (amplitude, amplitude, 1)


def simulate_pause(rng: np.random.Generator, seconds: float) -> np.ndarray:
    """Return the targets of a silent mouth, which closes, swallows, breathes, and opens before the next word."""
    sample_count = round(seconds * SIMULATION_RATE_HZ)
    segments = []
    while sum(map(len, segments)) < sample_count:
        aperture = rng.choice([-2.0, 0.0, 0.0, 2.0, 4.0, 8.0]) * rng.uniform(0.5, 1.4)
        hold_seconds = sample_log_uniform(rng, 0.35, 3)
        segments.append(hold_target(hold_seconds, aperture, rng.normal(0, 1.8), rng.uniform(-0.5, 0.5)))
    targets = np.concatenate(segments)[:sample_count]
    if rng.random() < 0.6:
        targets[-rng.integers(8, 45) :, APERTURE] = rng.uniform(2, 10)
    return gaussian_filter1d(targets, rng.uniform(0.02, 0.1) * SIMULATION_RATE_HZ, axis=0, mode="nearest")


def simulate_expression(rng: np.random.Generator, sample_count: int, aperture: float, width: float) -> np.ndarray:
    """Return one onset, apex and offset at a random time."""
    durations = [sample_log_uniform(rng, 0.15, 1.0), sample_log_uniform(rng, 0.15, 2), rng.uniform(0.2, 1.0)]
    times = rng.uniform(-1, sample_count / SIMULATION_RATE_HZ) + np.cumsum([0, *durations])
    ramp = np.interp(np.arange(sample_count) / SIMULATION_RATE_HZ, times, [0, 1, 1, 0])
    return np.outer(np.sin(ramp * np.pi / 2) ** 2, [aperture, width, rng.uniform(-1, 1)])


def simulate_motion(rng: np.random.Generator, seconds: float) -> MouthMotion:
    sample_count = round(seconds * SIMULATION_RATE_HZ)
    amplitude = sample_log_uniform(rng, 0.4, 1.7)
    syllable_seconds = rng.uniform(0.16, 0.28)
    is_listener = rng.random() < 0.25
    is_speaking = rng.random() < 0.5
    segments = []
    labels: list[bool] = []
    while len(labels) < 2 * sample_count:
        if is_speaking and not is_listener:
            segments.append(simulate_utterance(rng, amplitude, syllable_seconds))
        else:
            segments.append(simulate_pause(rng, sample_log_uniform(rng, 0.7, 4)))
        labels += [is_speaking and not is_listener] * len(segments[-1])
        is_speaking = not is_speaking
    first = rng.integers(sample_count)
    window = slice(first, first + sample_count)
    coarticulation_samples = rng.uniform(0.025, 0.055) * SIMULATION_RATE_HZ
    values = gaussian_filter1d(np.concatenate(segments), coarticulation_samples, axis=0)[window]
    if rng.random() < (0.7 if is_listener else 0.25):  # a smile
        values += simulate_expression(rng, sample_count, rng.choice([0, 1]) * rng.uniform(0, 16), rng.uniform(5, 18))
    if is_listener and rng.random() < 0.6:  # a yawn
        values += simulate_expression(rng, sample_count, rng.uniform(12, 35), rng.uniform(-7, 0))
    return MouthMotion(values, np.array(labels[window]))


def sample_colored_noise(rng: np.random.Generator, count: int, decay: float) -> np.ndarray:
    """Return heavy-tailed noise of about unit size, with this correlation between consecutive samples."""
    return lfilter([np.sqrt(1 - decay**2)], [1, -decay], 0.8 * rng.standard_t(5, count))


def simulate_measurement(rng: np.random.Generator, motion: MouthMotion) -> tuple[np.ndarray, np.ndarray]:
    """Return the frames' times, and the tracker's aperture, width and brightness in each."""
    period_seconds = 1 / rng.choice(FRAME_RATES_HZ)
    indices = np.arange(rng.uniform(0, 4), len(motion.values), period_seconds * SIMULATION_RATE_HZ).astype(int)
    aperture, width, exposure = motion.values[indices].T
    opening = np.tanh(np.maximum(aperture, 0) / rng.uniform(2, 8))
    brightness = opening * (rng.normal(-2, 4) + rng.uniform(0, 6) * exposure) + rng.normal(0, 0.15) * width
    measured_aperture = np.maximum(aperture, rng.uniform(-3, 0)) * rng.uniform(0.7, 1.15)
    measured_width = width * rng.uniform(0.5, 1.1) + rng.normal(-0.1, 0.12) * aperture
    signals = np.array([measured_aperture, measured_width, brightness])
    # Noise has three sources, and each leaks from one signal into the others.
    speed = np.linalg.norm(np.gradient(motion.values[:, :EXPOSURE], axis=0), axis=1) * SIMULATION_RATE_HZ
    activity = np.tanh(gaussian_filter1d(speed, 8)[indices] / 30)
    envelope = np.exp(rng.uniform(0, 0.4) * sample_colored_noise(rng, len(indices), np.exp(-period_seconds / 0.7)))
    sources = (
        (0.015, sample_log_uniform(rng, 0.05, 0.8) * envelope.clip(max=2)),  # a small or blurred face
        (0.4, sample_log_uniform(rng, 0.1, 1.3) * envelope.clip(max=2)),  # the head's pose and the light
        (0.04, rng.uniform(0.1, 1.3) * activity),  # the fit's error, which depends on the mouth's shape
    )
    for time_constant_seconds, sigma in sources:
        decay = np.exp(-period_seconds / (time_constant_seconds * rng.lognormal(0, 0.5)))
        mixing = np.diag(rng.lognormal(0, 0.35, 3)) + rng.normal(0, 0.3, (3, 3))
        signals += sigma * (mixing @ [sample_colored_noise(rng, len(indices), decay) for _ in signals])
    lag = np.exp(-period_seconds / rng.uniform(0.005, 0.04))  # of the fit's motion prior
    signals[:2] = lfilter([1 - lag], [1, -lag], signals[:2] - signals[:2, :1])
    return indices / SIMULATION_RATE_HZ, signals.T
