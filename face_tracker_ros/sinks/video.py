"""The overlay video."""

from pathlib import Path

from face_tracker_ros.sinks.video_encoder import VideoEncoder
from face_tracker_ros.structures.frame import Frame
from face_tracker_ros.structures.results import FrameResult
from face_tracker_ros.visualization.overlay import OverlayRenderer


class VideoWriter(VideoEncoder):
    def __init__(self, path: str | Path, show_textures: bool) -> None:
        super().__init__(path)
        self._show_textures = show_textures
        self._renderer = OverlayRenderer()

    def write(self, frame: Frame, result: FrameResult) -> None:
        overlay = self._renderer.draw(frame.get_bgr_image(), result, frame.stamp, self._show_textures)
        self.write_image(overlay, frame.stamp)
