"""Plays natural_talking forward and backward in a loop, and compares the rotations of the last and the second pass."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.exam import EvaluationSet, create_argument_parser
from face_tracker_ros import FaceTracker


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="of video")
    args = parser.parse_args()
    recording = next(EvaluationSet(args.exam).load_recordings("natural_talking"))
    images = [frame.image for frame in recording.frames + recording.frames[::-1]]
    period_seconds = recording.frames[1].stamp - recording.frames[0].stamp
    pass_count = max(math.ceil(60 * args.minutes / (len(images) * period_seconds)), 3)
    tracker = FaceTracker(recording.camera)
    rotations = []
    for pass_index in range(pass_count):
        orientations = []
        for frame_index, image in enumerate(images, start=pass_index * len(images)):
            (face,) = tracker.track(image, frame_index * period_seconds)
            orientations.append(face.orientation)
        rotations.append(Rotation.from_quat(orientations))
    drift_deg = np.degrees((rotations[1].inv() * rotations[-1]).magnitude())
    print(f"pass {pass_count} against pass 2: mean {drift_deg.mean():.2f} degrees, maximum {drift_deg.max():.2f}")


if __name__ == "__main__":
    main()
