import gc

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState

from face_tracker_ros.ros.camera_input import CameraInput
from face_tracker_ros.ros.pipeline import Pipeline
from test.support.camera_driver import CameraDriver, encode_image, get_status_values
from test.support.node_harness import LATCHED_QOS


def change_state(harness, name):
    transition = Transition(id=getattr(Transition, f"TRANSITION_{name.upper()}"))
    return harness.call_service(ChangeState, "change_state", transition=transition).success


def get_state(harness):
    return harness.call_service(GetState, "get_state").current_state.label


def count_entities(node):
    return [len(list(entities)) for entities in (node.publishers, node.subscriptions, node.services, node.timers)]


def test_node_activates_itself_and_rejects_an_invalid_transition(harness, carphone):
    harness.start_thread()
    assert not change_state(harness, "configure")
    assert get_state(harness) == "active"
    CameraDriver(harness).measure_pose(carphone[0])


def test_node_without_autostart_subscribes_only_while_active(harness, carphone):
    harness.start_thread(autostart=False)
    assert get_state(harness) == "unconfigured"
    assert harness.set_parameter("frame_id", "eye").successful
    assert change_state(harness, "configure")
    assert not harness.get_subscriptions("image_raw")

    assert change_state(harness, "activate")
    states = harness.record_topic("~/tracking", qos=LATCHED_QOS)
    reports = harness.record_diagnostics()
    driver = CameraDriver(harness)
    driver.measure_pose(carphone[0])
    assert driver.responses[-1].header.frame_id == "eye"

    assert change_state(harness, "deactivate")
    harness.wait_until(lambda: not driver.publisher.get_subscription_count() and not states[-1].data)
    driver.publisher.publish(encode_image(carphone[0]))
    harness.wait_until(lambda: reports and get_status_values(reports[-1].status[0])["state"] == "inactive")
    assert len(driver.responses) == driver.frame_count

    assert change_state(harness, "inactive_shutdown")
    assert get_state(harness) == "finalized"


def test_repeated_cycles_leak_no_entity_and_reuse_no_face_id(harness, carphone):
    harness.start_thread()
    infos = harness.record_topic("~/faces_info")
    driver = CameraDriver(harness)
    initial_counts = count_entities(harness.tracker_node)
    initial_reference_count = len(harness.tracker_node.default_callback_group.entities)
    face_ids = set()
    for _ in range(5):
        harness.wait_for_matching(driver.publisher)
        driver.measure_pose(carphone[0])
        harness.wait_until(lambda: len(infos) == driver.frame_count)
        face_ids.add(get_status_values(infos[-1].status[0])["id"])
        for name in ("deactivate", "activate", "deactivate", "cleanup", "configure", "activate"):
            assert change_state(harness, name)
    assert count_entities(harness.tracker_node) == initial_counts
    assert len(face_ids) == 5

    gc.collect()
    assert change_state(harness, "deactivate") and change_state(harness, "activate")
    gc.collect()
    assert len(harness.tracker_node.default_callback_group.entities) < 2 * initial_reference_count
    instances = [instance for instance in gc.get_objects() if type(instance) in (Pipeline, CameraInput)]
    pipelines = [instance for instance in instances if getattr(instance, "_node", None) is harness.tracker_node]
    inputs = [instance for instance in instances if getattr(instance, "images", None)]
    assert len(pipelines) == 1
    assert sum(instance.images.resolved_name.startswith(f"{harness.namespace}/") for instance in inputs) == 1
