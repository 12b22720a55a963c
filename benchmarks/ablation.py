"""Accuracy without each component of the tracker and at lower frame rates, and the error at each confidence."""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from benchmarks.exam import EvaluationSet, ScoredClip, create_argument_parser, print_table
from face_tracker_ros.fitting.config import FitConfig

DEFAULT_CONFIG = FitConfig()
PHOTOMETRIC_WEIGHT = DEFAULT_CONFIG.intensity_weight + DEFAULT_CONFIG.edge_weight
VARIANTS = {
    "default": DEFAULT_CONFIG,
    "intensity only": FitConfig(intensity_weight=PHOTOMETRIC_WEIGHT, edge_weight=0.0),
    "edges only": FitConfig(intensity_weight=0.0, edge_weight=PHOTOMETRIC_WEIGHT),
    "no online appearance": FitConfig(intensity_weight=0.0, edge_weight=0.0),
    "no masked AAM": FitConfig(use_aam=False),
    "no shape learning": FitConfig(shape_weight=0.0, vertex_depth_weight=0.0),
}
# The column heading of each of score.py's metrics.
METRICS = {
    "rotation": "rotation",
    "lost_percent": "lost, %",
    "rotation_light": "light",
    "rotation_covered": "covered",
    "depth_wobble_percent": "depth wobble, %",
    "real_rotation_natural": "real: natural",
    "real_rotation_relit": "relit",
    "real_rotation_blocked": "blocked",
    "real_false_face_percent": "false face, %",
    "unit_correlation": "unit correlation",
}
CONFIDENCE_BIN_EDGES = [0, 0.55, 0.7, 0.8, 0.85, 1]


def select_frame_subsets(frame_count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    indices = np.arange(frame_count)
    return {
        "every 2nd frame": indices[::2],
        "every 6th frame": indices[::6],
        "30% dropped": indices[rng.random(frame_count) > 0.3],
    }


def print_confidence_table(clips: list[ScoredClip]) -> None:
    rendered_clips = [clip for clip in clips if clip.rendered]
    confidences = np.concatenate([clip.seen["confidence"][clip.tracked] for clip in rendered_clips])
    errors_deg = np.concatenate([clip.errors(clip.offset())[clip.tracked] for clip in rendered_clips])
    rows = []
    for low, high in pairwise(CONFIDENCE_BIN_EDGES):
        bin_errors_deg = errors_deg[(low <= confidences) & (confidences < high)]
        if bin_errors_deg.size:
            mean_deg = bin_errors_deg.mean()
            rows.append([f"{low} to {high}", bin_errors_deg.size, mean_deg, np.percentile(bin_errors_deg, 95)])
    print_table(["confidence", "frames", "mean error", "95th percentile"], rows)


def main() -> None:
    evaluation_set = EvaluationSet(create_argument_parser(__doc__).parse_args().exam)
    rng = np.random.default_rng(0)
    clips_by_variant = defaultdict(list)
    for recording in evaluation_set.load_recordings("rendered/*", "natural_*", "relit_*", "blocked_*", "empty_*"):
        for name, config in VARIANTS.items():
            clips_by_variant[name].append(recording.track_frames(config))
        if recording.name.startswith("still"):  # its jitter metric needs every frame
            continue
        for name, indices in select_frame_subsets(len(recording.frames), rng).items():
            images = {index: recording.frames[index].image for index in indices}
            clips_by_variant[name].append(recording.track_frames(images=images))
    rows = []
    for name, clips in clips_by_variant.items():
        metrics = evaluation_set.compute_metrics(clips)
        rows.append([name, *(metrics[key] for key in METRICS)])
    print_table(["", *METRICS.values()], rows)
    print_confidence_table(clips_by_variant["default"])


if __name__ == "__main__":
    main()
