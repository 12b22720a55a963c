import numpy as np

from face_tracker_ros.tracking.association import MIN_MATCH_LOG_ODDS, RECENT_LOSS_LOG_ODDS, Continuity
from face_tracker_ros.tracking.descriptor import Descriptor
from face_tracker_ros.tracking.gallery import Gallery

FRONTAL_VIEW = np.array([-1.0, 0, 0])
PROFILE_VIEW = np.array([0, 1.0, 0])


def make_descriptor(axis, view_direction=FRONTAL_VIEW, degradation=0.0):
    return Descriptor(0.9 * np.eye(3)[axis], np.full((19, 3), np.nan), np.full(6, degradation), view_direction, 0.05)


FRONTAL = make_descriptor(0)
PROFILE = make_descriptor(1, PROFILE_VIEW)
OTHER_PERSON = make_descriptor(2)


def test_each_view_direction_keeps_its_own_template():
    gallery = Gallery(FRONTAL)
    for _ in range(50):
        gallery.add_descriptor(PROFILE)
    assert gallery.compute_match_log_odds(FRONTAL) > MIN_MATCH_LOG_ODDS
    assert gallery.compute_match_log_odds(PROFILE) > MIN_MATCH_LOG_ODDS
    assert gallery.compute_match_log_odds(OTHER_PERSON) < -MIN_MATCH_LOG_ODDS


def test_degraded_descriptors_do_not_replace_a_template():
    gallery = Gallery(FRONTAL)
    for _ in range(5):
        gallery.add_descriptor(make_descriptor(2, degradation=1))
    assert gallery.compute_match_log_odds(FRONTAL) > MIN_MATCH_LOG_ODDS


def test_continuity_is_decisive_after_a_second_only_for_an_unknown_view():
    gallery = Gallery(FRONTAL)
    assert gallery.compute_match_evidence(OTHER_PERSON, Continuity(1, 1)).continuity_log_odds <= RECENT_LOSS_LOG_ODDS
    assert gallery.compute_match_evidence(PROFILE, Continuity(1, 1)).continuity_log_odds > MIN_MATCH_LOG_ODDS


def test_merge_keeps_all_directions_and_the_heavier_template():
    gallery = Gallery(FRONTAL)
    other = Gallery(PROFILE)
    other.add_descriptor(make_descriptor(2, degradation=1))
    gallery.merge_gallery(other)
    assert np.allclose(gallery.get_template(FRONTAL_VIEW).descriptor.embedding, FRONTAL.embedding)
    assert np.allclose(gallery.get_template(PROFILE_VIEW).descriptor.embedding, PROFILE.embedding)
