from face_tracker_ros.sinks.typestore import get_output_typestore


def test_detection_type_hash_equals_that_of_vision_msgs():
    expected = "RIHS01_793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018"  # from rosidl
    assert get_output_typestore().hash_rihs01("vision_msgs/msg/Detection3DArray") == expected
