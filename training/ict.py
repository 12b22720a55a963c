"""The ICT FaceKit model in our head frame: meters, origin at the sellion, x out of the face, y left, z up."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

SELLION = 978
# Vertex ranges, from ICT FaceKit's README.
NARROW_FACE_END = 6706
FACE_END = 9409
SKIN_END = 11248
SOCKETS_END = 14062
FRONT_TEETH = (range(17730, 18556), range(19952, 20746))
SCLERAS = (range(21451, 22221), range(23021, 23791))

ACTION_UNIT_SHAPES = {
    "au01": "browInnerUp",
    "au02": "browOuterUp",
    "au04": "browDown",
    "au10": "mouthUpperUp",
    "au12": "mouthSmile",
    "au15": "mouthFrown",
    "au20": "mouthStretch",
    "au26": "jawOpen",
    "au45": "eyeBlink",
}
# Unpublished blendshapes. Without them, these movements would be explained by a rotation or an action unit.
OTHER_SHAPES = ("mouthPucker", "mouthLowerDown", "eyeSquint", "eyeWide", "mouthLeft", "mouthRight", "mouthRollLower")
EXPRESSIONS = (*ACTION_UNIT_SHAPES.values(), *OTHER_SHAPES)


@dataclass(frozen=True)
class HeadModel:
    neutral: np.ndarray  # vertex, xyz
    identity: np.ndarray  # mode, vertex, xyz; one standard deviation each
    expression: np.ndarray  # EXPRESSIONS, vertex, xyz; left and right combined
    look_down: np.ndarray  # vertex, xyz: the eyelids' displacement at a full downward gaze
    triangles: np.ndarray
    landmarks: np.ndarray  # vertex indices of the 68 Multi-PIE landmarks

    def compute_vertices(self, identity: np.ndarray, expression: np.ndarray) -> np.ndarray:
        identity_offsets = np.tensordot(identity, self.identity[: len(identity)], 1)
        return self.neutral + identity_offsets + np.tensordot(expression, self.expression, 1)

    def select_vertices(self, indices: np.ndarray) -> "HeadModel":
        """Return the model of these vertices, with the triangles among them. An excluded landmark becomes -1."""
        new_indices = np.full(len(self.neutral), -1, np.int32)
        new_indices[indices] = np.arange(len(indices))
        triangles = new_indices[self.triangles]
        return HeadModel(
            self.neutral[indices],
            np.ascontiguousarray(self.identity[:, indices]),
            np.ascontiguousarray(self.expression[:, indices]),
            self.look_down[indices],
            triangles[(triangles >= 0).all(1)],
            new_indices[self.landmarks],
        )


def read_obj(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertices and triangles of a y-up, z-forward model in centimeters, in our axes and in meters."""
    rows = [line.split() for line in path.read_text().splitlines()]
    vertices = np.array([row[1:4] for row in rows if row[:1] == ["v"]], np.float32)
    polygons = [[int(corner.split("/")[0]) - 1 for corner in row[1:]] for row in rows if row[:1] == ["f"]]
    triangles = [(p[0], p[i], p[i + 1]) for p in polygons for i in range(1, len(p) - 1)]
    return vertices[:, [2, 0, 1]] / 100, np.array(triangles, np.int32)


def load_head_model(data_directory: Path) -> HeadModel:
    directory = data_directory / "meshes" / "ict_facekit"
    neutral, triangles = read_obj(directory / "generic_neutral_mesh.obj")
    deltas = np.load(directory / "deltas.npz")
    meters_per_unit = np.float32(deltas["scale"] / 100)
    identity = deltas["identity"][..., [2, 0, 1]].astype(np.float32) * meters_per_unit
    blendshapes = deltas["expression"][..., [2, 0, 1]].astype(np.float32) * meters_per_unit
    names = np.array([name.removesuffix("_L").removesuffix("_R") for name in deltas["expression_names"]])
    return HeadModel(
        neutral - neutral[SELLION],
        np.ascontiguousarray(identity - identity[:, [SELLION]]),
        np.ascontiguousarray([blendshapes[names == name].sum(0) for name in EXPRESSIONS]),
        blendshapes[names == "eyeLookDown"].sum(0),
        triangles,
        np.array(json.loads((directory / "vertex_indices.json").read_text())["idx_to_landmark_verts"]),
    )
