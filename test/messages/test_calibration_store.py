import pytest

from face_tracker_ros.messages.calibration_store import MAX_CAMERA_COUNT, CalibrationStore


def test_interleaved_cameras_each_get_their_own_calibration():
    store = CalibrationStore()
    store.add("left", "left calibration")
    store.add("right", "right calibration")
    assert [store.get(frame_id) for frame_id in ("left", "right") * 2] == ["left calibration", "right calibration"] * 2


@pytest.mark.parametrize("info_frame_id", ["front", "", "front_link"])
def test_new_frame_id_inherits_no_calibration(info_frame_id):
    store = CalibrationStore()
    for _ in range(2):
        store.add(info_frame_id, "front calibration")
        assert store.get("front") == "front calibration"
    store.add(info_frame_id, "front calibration")  # drivers publish it after the image
    assert [store.get("rear"), store.get("rear")] == [None, None]
    assert not store.has_camera_info("rear")
    assert store.get("front") == "front calibration"


def test_camera_info_without_frame_id_serves_the_streaming_camera():
    store = CalibrationStore()
    store.get("front")
    store.get("rear")
    store.add("", "rear calibration")
    assert [store.get("rear"), store.get("rear"), store.get("front")] == ["rear calibration", "rear calibration", None]


def test_uncalibrated_camera_does_not_keep_another_cameras_calibration():
    store = CalibrationStore()
    store.get("front")
    store.add("rear", "rear calibration")
    store.get("front")
    assert [store.get("rear"), store.get("front")] == ["rear calibration", None]


def test_oldest_camera_is_evicted():
    store = CalibrationStore()
    for index in range(MAX_CAMERA_COUNT + 1):
        store.add(f"camera_{index}", index)
        assert store.get(f"camera_{index}") == index
    assert [store.get("camera_1"), store.get("camera_0")] == [1, None]
