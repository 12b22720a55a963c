"""Plots the rotation error of one evaluation clip against time and against the true angle."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

from benchmarks.exam import EvaluationSet, create_argument_parser, parse_rotations
from face_tracker_ros.geometry.rotation import FRONTAL


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("clip", help="a clip's name, such as wide_001")
    parser.add_argument("output", type=Path, help="the image file to write")
    args = parser.parse_args()
    clip = next(EvaluationSet(args.exam).load_recordings(args.clip)).track_frames()
    true_rotations = Rotation.from_matrix(FRONTAL).inv() * parse_rotations(clip.truth)
    true_angles_deg = true_rotations.as_euler("ZYX", degrees=True)
    errors_deg = clip.difference().as_rotvec(degrees=True)[:, ::-1]
    errors_deg[~clip.tracked] = np.nan
    figure = Figure((12, 7), layout="constrained")
    axes = figure.subplots(3, 2, sharey=True)
    for index, name in enumerate(("yaw", "pitch", "roll")):
        time_axes, angle_axes = axes[index]
        time_axes.plot(clip.truth["frame"], errors_deg[:, index])
        time_axes.set(xlabel="frame", ylabel=f"{name} error, degrees")
        angle_axes.plot(true_angles_deg[:, index], errors_deg[:, index], ".")
        angle_axes.set(xlabel=f"true {name}, degrees")
    figure.savefig(args.output)


if __name__ == "__main__":
    main()
