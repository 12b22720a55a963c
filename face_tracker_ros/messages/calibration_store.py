"""Assigns each camera_info to the camera that it describes."""

from face_tracker_ros.geometry.calibration import Calibration

MAX_CAMERA_COUNT = 16


class CalibrationStore:
    """A calibration serves the images with its frame_id, so a new camera never inherits another one's.

    Some drivers give camera_info an empty or unrelated frame_id. Such a calibration serves the camera that is
    streaming when it arrives.
    """

    def __init__(self) -> None:
        self._calibrations: dict[str, Calibration | None] = {}  # by camera_info frame_id; None if uncalibrated
        self._info_frame_ids: dict[str, str | None] = {}  # by image frame_id: the key of its calibration
        self._last_image_frame_id: str | None = None
        self._new_info_frame_id: str | None = None  # of a camera_info that arrived after the last image

    def add(self, info_frame_id: str, calibration: Calibration | None) -> None:
        self._calibrations[info_frame_id] = calibration
        self._new_info_frame_id = info_frame_id
        _evict_oldest(self._calibrations)

    def get(self, image_frame_id: str) -> Calibration | None:
        """Call for each image, in order of arrival."""
        info_frame_id = self._find_info_frame_id(image_frame_id)
        self._info_frame_ids[image_frame_id] = info_frame_id
        self._last_image_frame_id = image_frame_id
        self._new_info_frame_id = None
        _evict_oldest(self._info_frame_ids)
        return None if info_frame_id is None else self._calibrations.get(info_frame_id)

    def has_camera_info(self, image_frame_id: str) -> bool:
        """Whether the last `get` answered from a camera_info, even one of an uncalibrated camera."""
        return self._info_frame_ids.get(image_frame_id) is not None

    def _find_info_frame_id(self, image_frame_id: str) -> str | None:
        if image_frame_id in self._calibrations:
            return image_frame_id
        # A camera_info that precedes a camera's first image may be the previous camera's last one.
        is_same_camera = self._last_image_frame_id in (None, image_frame_id)
        for candidate in (
            self._new_info_frame_id if is_same_camera else None,
            self._info_frame_ids.get(image_frame_id),
        ):
            if candidate is not None and candidate not in self._info_frame_ids:  # not another camera's frame
                return candidate
        return None


def _evict_oldest(entries: dict) -> None:
    if len(entries) > MAX_CAMERA_COUNT:
        del entries[next(iter(entries))]
