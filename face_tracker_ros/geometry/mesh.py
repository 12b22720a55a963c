"""The face mesh: Candide-3's structure (named vertices, shape and action units) with ICT FaceKit's coordinates."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from face_tracker_ros.assets import DATA_DIRECTORY

ACTION_UNITS = ("au01", "au02", "au04", "au10", "au12", "au15", "au20", "au26", "au45")
VERTEX_COUNT = 124
# In the head frame. Crops are centered on this point inside the head, so that a rotation keeps the face in the crop.
HEAD_CENTER_M = np.array([-0.03, 0.0, -0.04])
EYE_SPAN_M = 0.09  # between the outer eye corners of an average adult


@dataclass(frozen=True, eq=False)
class Mesh:
    """Vertices are the neutral mesh plus weighted blendshapes (Wang et al., eq. 1), in the head frame, in meters."""

    names: np.ndarray  # "right" and "left" are the person's
    neutral: np.ndarray  # (vertex, xyz)
    shape_blendshapes: np.ndarray  # (blendshape, vertex, xyz), each one standard deviation between people
    expression_blendshapes: np.ndarray  # ACTION_UNITS, then movements that are modeled but not published
    vertex_depth_modes: np.ndarray  # (mode, vertex): smooth depth fields, each one standard deviation
    triangles: np.ndarray  # (triangle, corner): vertex indices
    is_skin: np.ndarray  # per triangle; false for those that span the eyes and the open mouth
    uv_coordinates: np.ndarray  # (vertex, (right, down)): the flattened mesh, as seen from the front
    mirror_indices: np.ndarray  # per vertex: its counterpart on the other side

    @cached_property
    def _vertex_indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names.tolist())}

    def get_vertex_index(self, name: str) -> int:
        if name not in self._vertex_indices:
            raise ValueError(f"the mesh has no vertex named {name!r}")
        return self._vertex_indices[name]

    def compute_vertices(self, shape_coefficients: np.ndarray, expression_coefficients: np.ndarray) -> np.ndarray:
        shape = np.einsum("b,bvc->vc", shape_coefficients, self.shape_blendshapes)
        expression = np.einsum("b,bvc->vc", expression_coefficients, self.expression_blendshapes)
        return self.neutral + shape + expression


@cache
def load_mesh() -> Mesh:
    with np.load(DATA_DIRECTORY / "mesh.npz") as arrays:
        return Mesh(**arrays)
