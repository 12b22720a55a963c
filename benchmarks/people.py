"""Measures ids, detection delay, target changes and pose error in crowds of 2 to 8, beside MediaPipe Face Mesh."""

from collections import defaultdict
from itertools import pairwise

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.crowd_scenes import SCENE_SECONDS, Scene, generate_scene
from benchmarks.crowd_trackers import WAIT_FRAME_COUNT, FaceMeshTracker, OwnTracker
from benchmarks.exam import create_argument_parser, print_table
from test.support.scenes import FRAME_RATE_HZ, compose_frame, find_sprite_index

TRACKER_CLASSES = {"ours": OwnTracker, "face_mesh": FaceMeshTracker}
CROWD_SIZES = (2, 2, 3, 4, 6, 8)
MIN_VISIBLE_FRACTION = 0.9  # of a face that counts as in view
MAX_HIDDEN_FRACTION = 0.5
NO_TARGET = -1
Samples = defaultdict[str, list]


class SceneRecording:
    """One tracker's output for one scene. Arrays are (frame, sprite), and an id of 0 means not tracked."""

    def __init__(self, tracker: OwnTracker | FaceMeshTracker, scene: Scene) -> None:
        shape = SCENE_SECONDS * FRAME_RATE_HZ, len(scene.sprites)
        self.scene = scene
        self.ids = np.zeros(shape, int)
        self.visible_fractions = np.zeros(shape)
        self.targets = np.full(shape[0], NO_TARGET)
        self.duplicate_count = 0
        self.false_positive_count = 0
        self._rotations: dict[tuple[int, int], Rotation] = {}
        for frame_index in range(shape[0]):
            self._record_frame(tracker, frame_index)

    def compute_mean_error_deg(self, sprite_index: int, frame_indices: np.ndarray) -> float:
        """Return the mean rotation error after one constant offset is removed."""
        actual = Rotation.concatenate([self._rotations[index, sprite_index] for index in frame_indices])
        image_indices = [self.scene.sprites[sprite_index].get_image_index(index) for index in frame_indices]
        errors = self.scene.rotations[sprite_index][image_indices].inv() * actual
        return float(np.degrees((errors * errors.mean().inv()).magnitude()).mean())

    def _record_frame(self, tracker: OwnTracker | FaceMeshTracker, frame_index: int) -> None:
        frame = compose_frame(self.scene.background, self.scene.sprites, frame_index)
        self.visible_fractions[frame_index] = frame.visible_fractions
        for face in tracker.track_faces(frame.image, frame_index):
            sprite_index = find_sprite_index(face.nose_px, self.scene.sprites, frame_index, frame.visible_fractions)
            if sprite_index is None:
                self.false_positive_count += 1
            elif self.ids[frame_index, sprite_index]:
                self.duplicate_count += 1
            else:
                self.ids[frame_index, sprite_index] = face.id
                self._rotations[frame_index, sprite_index] = face.rotation
                if face.is_followed:
                    self.targets[frame_index] = sprite_index


def collect_id_samples(recording: SceneRecording, samples: Samples) -> None:
    owners: dict[int, int] = {}
    for frame_index, sprite_index in zip(*np.nonzero(recording.ids), strict=True):
        face_id = recording.ids[frame_index, sprite_index]
        samples["is_false_match"].append(owners.setdefault(face_id, sprite_index) != sprite_index)
    for ids, fractions in zip(recording.ids.T, recording.visible_fractions.T, strict=True):
        tracked_ids = ids[ids > 0]
        samples["id_changes"].append(np.count_nonzero(np.diff(tracked_ids)))
        samples["has_first_id"].append(tracked_ids.size > 0 and tracked_ids[0] == tracked_ids[-1])
        is_visible = fractions[(fractions >= MIN_VISIBLE_FRACTION) | (fractions < MAX_HIDDEN_FRACTION)] > 0.5
        samples["returns"].append(np.count_nonzero(np.diff(is_visible.astype(int)) > 0) - 1)
        first_index = np.argmax(ids > 0) if ids.any() else len(ids)
        samples["delay_seconds"].append(np.sum(fractions[:first_index] >= MIN_VISIBLE_FRACTION) / FRAME_RATE_HZ)
    samples["is_tracked"] += list(recording.ids[recording.visible_fractions >= MIN_VISIBLE_FRACTION] > 0)
    samples["duplicates"].append(recording.duplicate_count)
    samples["false_positives"].append(recording.false_positive_count)


def collect_target_samples(recording: SceneRecording, samples: Samples, prefix: str) -> None:
    for before, after in pairwise(np.flatnonzero(recording.targets != NO_TARGET)):
        previous_target = recording.targets[before]
        if previous_target != recording.targets[after]:
            # A face that returns in the last frames of the wait does not count as in view.
            fractions = recording.visible_fractions[max(after - 3, before) : after + 1, previous_target]
            samples[f"{prefix}_visible_changes"].append(fractions.min() >= MIN_VISIBLE_FRACTION)
            samples[f"{prefix}_early_changes"].append(after - before < WAIT_FRAME_COUNT - 6)


def collect_samples(tracker_class: type[OwnTracker | FaceMeshTracker], scene: Scene, samples: Samples) -> None:
    crowd = SceneRecording(tracker_class(len(scene.sprites)), scene)
    collect_id_samples(crowd, samples)
    collect_target_samples(crowd, samples, "all")
    collect_target_samples(SceneRecording(tracker_class(1), scene), samples, "single")
    for index, (sprite, rotations) in enumerate(zip(scene.sprites, scene.rotations, strict=True)):
        alone = SceneRecording(tracker_class(1), Scene(scene.background, [sprite], [rotations]))
        is_visible = crowd.visible_fractions[:, index] >= MIN_VISIBLE_FRACTION
        frame_indices = np.flatnonzero(is_visible & (crowd.ids[:, index] > 0) & (alone.ids[:, 0] > 0))
        if len(frame_indices) > FRAME_RATE_HZ:
            samples["crowd_error_deg"].append(crowd.compute_mean_error_deg(index, frame_indices))
            samples["alone_error_deg"].append(alone.compute_mean_error_deg(0, frame_indices))


def format_figures(samples: Samples) -> dict[str, str]:
    def format_sums(*names: str) -> str:
        return " / ".join(str(int(np.sum(samples[name]))) for name in names)

    delays_seconds = np.array(samples["delay_seconds"])
    errors_deg = np.mean([samples["crowd_error_deg"], samples["alone_error_deg"]], 1)
    return {
        "id changes / returns from an exit or a crossing": format_sums("id_changes", "returns"),
        "people who end with their first id": f"{format_sums('has_first_id')} of {len(delays_seconds)}",
        "poses under another person's id": f"{np.mean(samples['is_false_match']):.2%}",
        "faces in view that are tracked": f"{np.mean(samples['is_tracked']):.1%}",
        "poses that duplicate a face / are on no face": format_sums("duplicates", "false_positives"),
        "delay of a new face, mean / worst, s": f"{delays_seconds.mean():.2f} / {delays_seconds.max():.2f}",
        "target changes while in view / within `follow_wait`": format_sums("all_visible_changes", "all_early_changes"),
        "the same with `max_faces` 1": format_sums("single_visible_changes", "single_early_changes"),
        "rotation error in the crowd / alone, degrees": f"{errors_deg[0]:.2f} / {errors_deg[1]:.2f}",
    }


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--crowds", type=int, nargs="+", default=CROWD_SIZES, help="the number of people in each scene")
    parser.add_argument(
        "--trackers", nargs="+", choices=TRACKER_CLASSES, default=TRACKER_CLASSES, help="face_mesh needs mediapipe"
    )
    args = parser.parse_args()
    cv2.setNumThreads(1)
    rng = np.random.default_rng(args.seed)
    samples_by_tracker: dict[str, Samples] = {name: defaultdict(list) for name in args.trackers}
    for person_count in args.crowds:
        scene = generate_scene(args.exam, person_count, rng)
        for name, samples in samples_by_tracker.items():
            collect_samples(TRACKER_CLASSES[name], scene, samples)
    columns = [format_figures(samples) for samples in samples_by_tracker.values()]
    print_table(["", *args.trackers], [[row, *(column[row] for column in columns)] for row in columns[0]])


if __name__ == "__main__":
    main()
