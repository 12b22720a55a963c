from dataclasses import asdict

import pytest
from rcl_interfaces.srv import DescribeParameters, GetParameters
from rclpy.parameter import parameter_value_to_python

from face_tracker_ros.settings import DEFINITIONS, Settings
from test.support.camera_driver import CameraDriver
from test.support.node_harness import REPOSITORY_ROOT, TIMEOUT_SECONDS


def get_parameter_values(harness):
    values = harness.call_service(GetParameters, "get_parameters", names=list(DEFINITIONS)).values
    return dict(zip(DEFINITIONS, map(parameter_value_to_python, values), strict=True))


def test_every_setting_is_a_parameter_with_a_descriptor(harness):
    harness.start_thread("--params-file", str(REPOSITORY_ROOT / "config" / "face_tracker.yaml"))
    assert get_parameter_values(harness) == asdict(Settings())
    descriptors = harness.call_service(DescribeParameters, "describe_parameters", names=list(DEFINITIONS)).descriptors
    for descriptor, definition in zip(descriptors, DEFINITIONS.values(), strict=True):
        metadata = definition.metadata
        ranges = [*descriptor.floating_point_range, *descriptor.integer_range]
        expected_limits = [metadata["limits"]] if metadata["limits"] else []
        assert descriptor.description == metadata["description"]
        assert [(limits.from_value, limits.to_value) for limits in ranges] == expected_limits
        assert all(str(choice) in descriptor.additional_constraints for choice in metadata["choices"])


def test_parameters_take_effect_at_run_time(harness, carphone):
    harness.start_thread()
    driver = CameraDriver(harness)
    distance = driver.measure_pose(carphone[0])[2]
    assert harness.set_parameter("head_scale", 0.5).successful
    assert driver.measure_pose(carphone[0])[2] == pytest.approx(distance / 2, rel=0.05)
    assert harness.set_parameter("head_scale", 1).successful
    assert harness.set_parameter("fov", 30).successful
    assert driver.measure_pose(carphone[0])[2] > 1.7 * distance
    assert harness.set_parameter("frame_id", "eye").successful
    assert driver.play_frames(carphone[:1])[0].header.frame_id == "eye"


def test_invalid_values_are_refused_at_run_time(harness):
    harness.start_thread()
    for name, value in [("fov", 500), ("fov", "wide"), ("fov", None), ("max_faces", 17), ("image_rotation", 45)]:
        result = harness.set_parameter(name, value)
        assert not result.successful and name in result.reason
    assert get_parameter_values(harness) == asdict(Settings())


@pytest.mark.parametrize("node_key", ["/**", "{namespace}/face_tracker"])
def test_parameter_file_may_have_a_bom_crlf_and_foreign_names(harness, tmp_path, node_key):
    section = node_key.format(namespace=harness.namespace)
    lines = [f"{section}:", "  ros__parameters:", "    fov: 75", "    robot_name: ada", "    enable_depth: true"]
    (tmp_path / "saved.yaml").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    harness.start_thread("--params-file", str(tmp_path / "saved.yaml"))
    assert get_parameter_values(harness) == asdict(Settings(fov=75))
    assert "Ignored: unknown setting 'robot_name'" in harness.log


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("max_face: 2", "unknown setting 'max_face'"),
        ("max_faces: 99", "max_faces must be from 1 to 16"),
        ("use_sim_time: 1", "'use_sim_time' to '1'"),
        ("fov: [", "invalid.yaml"),
    ],
)
def test_invalid_parameter_file_stops_the_node_with_the_cause(harness, tmp_path, line, cause):
    (tmp_path / "invalid.yaml").write_text(f"/**:\n  ros__parameters:\n    {line}\n")
    harness.spawn_process("--params-file", str(tmp_path / "invalid.yaml"))
    assert harness.process.wait(TIMEOUT_SECONDS) == 1
    assert cause in harness.log.splitlines()[-1]
