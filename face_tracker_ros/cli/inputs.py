"""The settings and the camera model of `face-tracker track`, from its options."""

import dataclasses
import logging
from argparse import Namespace

from face_tracker_ros.config_files.calibration_file import read_calibration
from face_tracker_ros.config_files.settings_file import read_settings
from face_tracker_ros.geometry.calibration import check_calibration, create_camera
from face_tracker_ros.geometry.camera import Camera
from face_tracker_ros.settings import Settings
from face_tracker_ros.structures.frame import Frame

SETTING_OPTIONS = ("fov", "max_faces")

log = logging.getLogger("face_tracker_ros")


def load_settings(options: Namespace) -> Settings:
    """An option overrides the --config file, which overrides the defaults."""
    settings = read_settings(options.config) if options.config else Settings()
    overrides = {name: getattr(options, name) for name in SETTING_OPTIONS if getattr(options, name) is not None}
    return dataclasses.replace(settings, **overrides)


class CameraResolver:
    """In order of precedence: --fov or --camera-info, the frame's own calibration, the setting `fov`."""

    def __init__(self, options: Namespace, settings: Settings) -> None:
        self._settings = settings
        self._has_fov_option = options.fov is not None
        self._calibration_path = options.camera_info
        self._file_calibration = read_calibration(options.camera_info, options.topic) if options.camera_info else None
        self._has_warned = False

    def get_camera(self, frame: Frame) -> Camera:
        """Raises ValueError if the calibration cannot belong to the frame and no field of view is configured."""
        height, width = frame.image.shape[:2]
        calibration = None
        if not self._has_fov_option:
            calibration = self._file_calibration if self._calibration_path else frame.calibration
            if calibration is None:
                self._warn_uncalibrated()
            elif (reason := check_calibration(calibration, width, height)) and self._settings.fov == Settings.fov:
                name = self._calibration_path or "the bag's camera_info"
                raise ValueError(f"{name} is rejected: {reason}. Give --fov, or a calibration for these images")
        return create_camera(calibration, width, height, self._settings)

    def _warn_uncalibrated(self) -> None:
        if not self._has_warned and (self._calibration_path or self._settings.fov == Settings.fov):
            self._has_warned = True
            cause = f"{self._calibration_path} is uncalibrated" if self._calibration_path else "no calibration"
            message = "%s: assuming a field of view of %g degrees. Give --fov or --camera-info"
            log.warning(message, cause, self._settings.fov)
