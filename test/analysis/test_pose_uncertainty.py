from dataclasses import replace

import numpy as np
import pytest

from face_tracker_ros.analysis.pose_uncertainty import estimate_pose_uncertainty
from face_tracker_ros.structures.results import PoseUncertainty
from test.support.posed_faces import create_posed_face


def test_covariance_has_its_principal_axes_along_and_across_the_ray():
    ray = np.array([0.6, 0, 0.8])
    across = np.array([0.8, 0, -0.6])
    face = replace(create_posed_face(2 * ray), pose_uncertainty=PoseUncertainty(1, 2, 3, 4))
    np.testing.assert_allclose(face.pose_covariance @ np.r_[ray, ray], np.r_[4 * ray, 16 * ray], atol=1e-12)
    np.testing.assert_allclose(face.pose_covariance @ np.r_[across, across], np.r_[across, 9 * across], atol=1e-12)


def test_range_sigma_grows_with_distance_and_as_depth_drops_out():
    sigmas_m = [estimate_pose_uncertainty(1.0, 0.05, fraction).range_m for fraction in (0.0, 0.5, 1.0, None)]
    assert (np.diff(sigmas_m) > 0).all()
    assert estimate_pose_uncertainty(2.0, 0.05, None).range_m == pytest.approx(2 * sigmas_m[-1], rel=0.01)
