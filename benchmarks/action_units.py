"""The crosstalk between the action units, and their level on a neutral face that turns."""

import numpy as np

from benchmarks.exam import EvaluationSet, ScoredClip, create_argument_parser, print_table
from face_tracker_ros import ACTION_UNITS

MIN_PEAK_FRACTION = 0.9
MAX_NEUTRAL_LEVEL = 0.15


def compute_responses(clip: ScoredClip, performed_unit: str) -> list[float]:
    """Return each unit's mean while performed_unit is at its peak, as a fraction of that peak."""
    truth = clip.truth[performed_unit]
    is_peak = truth > MIN_PEAK_FRACTION * truth.max()
    return [clip.unit(unit)[is_peak].mean() / truth[is_peak].mean() for unit in ACTION_UNITS]


def main() -> None:
    evaluation_set = EvaluationSet(create_argument_parser(__doc__).parse_args().exam)
    clips = [recording.track_frames() for recording in evaluation_set.load_recordings("units_*")]
    rows = [[unit, *np.mean([compute_responses(clip, unit) for clip in clips], 0)] for unit in ACTION_UNITS]
    print_table(["performed \\ measured", *ACTION_UNITS], rows)
    clips = [recording.track_frames() for recording in evaluation_set.load_recordings("still_*")]
    max_levels = np.concatenate([np.max([clip.unit(unit) for unit in ACTION_UNITS], 0) for clip in clips])
    neutral_percent = 100 * (max_levels < MAX_NEUTRAL_LEVEL).mean()
    print(f"still_*: every unit is under {MAX_NEUTRAL_LEVEL} in {neutral_percent:.1f}% of the frames")


if __name__ == "__main__":
    main()
