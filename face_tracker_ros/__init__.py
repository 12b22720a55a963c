"""Head pose, eye gaze, action units and social signals from camera images. Nothing here imports ROS."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from face_tracker_ros.geometry.camera import Camera
    from face_tracker_ros.geometry.mesh import ACTION_UNITS
    from face_tracker_ros.settings import Settings
    from face_tracker_ros.structures.results import Face
    from face_tracker_ros.tracker import FaceTracker

__all__ = ["ACTION_UNITS", "Camera", "Face", "FaceTracker", "Settings"]
_MODULES = {
    "ACTION_UNITS": "geometry.mesh",
    "Camera": "geometry.camera",
    "Face": "structures.results",
    "FaceTracker": "tracker",
    "Settings": "settings",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `face-tracker --help` does not wait for numba."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
