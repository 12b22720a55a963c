import os

import pytest

from face_tracker_ros.demo.isolation import PRIVATE_DOMAIN_IDS, isolate_ros_traffic


@pytest.mark.parametrize("user_domain_id", [0, *PRIVATE_DOMAIN_IDS])
def test_isolation_changes_the_domain_and_removes_peers(monkeypatch, user_domain_id):
    monkeypatch.setattr(os, "environ", {"ROS_DOMAIN_ID": str(user_domain_id), "ROS_STATIC_PEERS": "localhost"})
    isolate_ros_traffic()
    assert int(os.environ.pop("ROS_DOMAIN_ID")) in set(PRIVATE_DOMAIN_IDS) - {user_domain_id}
    assert os.environ == {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
