import cv2
import numpy as np
import pytest

from face_tracker_ros.sinks import plot
from face_tracker_ros.structures.records import FrameRecord
from face_tracker_ros.structures.results import Event
from face_tracker_ros.visualization.timeline import draw_timelines
from test.support.posed_faces import create_posed_record

FIRST = create_posed_record(yaw_deg=10)
SECOND = create_posed_record(yaw_deg=-20, face_id=2, followed=False)


def write_frames(path, frames, events_by_frame=None):
    writer = plot.PlotWriter(path)
    for index, faces in enumerate(frames):
        writer.write_record(FrameRecord(index, 1.7e9 + index / 10, faces))
        writer.write_events(index, (events_by_frame or {}).get(index, ()))
    return writer


def test_each_person_has_own_curves_absences_and_events(tmp_path):
    frames = [[FIRST]] * 4 + [[SECOND]] * 2 + [[FIRST, SECOND]] * 4
    with write_frames(tmp_path / "out.png", frames, {7: [Event("nod", 2, 0.0)]}) as writer:
        figure = draw_timelines(np.arange(10) / 10, writer.build_timelines(), 2, 10)
    first_angles, _, first_lanes, second_angles, _, second_lanes = figure.axes
    np.testing.assert_allclose(first_angles.lines[0].get_ydata(), [10] * 4 + [np.nan] * 2 + [10] * 4)
    np.testing.assert_allclose(second_angles.lines[0].get_ydata(), [np.nan] * 4 + [-20] * 6)
    (absence,) = first_angles.collections[0].get_paths()
    assert (absence.vertices[:, 0].min(), absence.vertices[:, 0].max()) == pytest.approx((0.35, 0.55))
    assert first_lanes.get_legend() is None
    assert (second_lanes.lines[-1].get_label(), *second_lanes.lines[-1].get_xdata()) == ("nod", 0.7)
    assert cv2.imread(str(tmp_path / "out.png")).std() > 0


def test_id_change_merges_two_timelines(tmp_path):
    events = {1: [Event("blink", 2, 0.0)], 2: [Event("id_changed", 1, 0.0, previous_id=2)]}
    (timeline,) = write_frames(tmp_path / "out.png", [[FIRST], [SECOND], [FIRST]], events).build_timelines()
    np.testing.assert_allclose(timeline.channels["yaw"], [10, -20, 10])
    assert timeline.events == [("blink", 1)]


def test_long_run_is_averaged_into_a_bounded_number_of_bins(tmp_path, monkeypatch):
    monkeypatch.setattr(plot, "MAX_BIN_COUNT", 8)
    frames = [[create_posed_record({"yaw": index})] for index in range(30)]
    (timeline,) = write_frames(tmp_path / "out.png", frames, {5: [Event("nod", 1, 0.0)]}).build_timelines()
    np.testing.assert_allclose(timeline.channels["yaw"], [1.5, 5.5, 9.5, 13.5, 17.5, 21.5, 25.5, 28.5])
    assert timeline.events == [("nod", 1)]


def test_pause_in_the_recording_interrupts_the_curves(tmp_path):
    timelines = write_frames(tmp_path / "out.png", [[FIRST]] * 6).build_timelines()
    figure = draw_timelines(np.array([0, 0.1, 0.2, 60, 60.1, 60.2]), timelines, 1, 6)
    np.testing.assert_allclose(figure.axes[0].lines[0].get_ydata(), [10] * 3 + [np.nan] * 2 + [10] * 3)


def test_only_the_people_in_view_longest_are_plotted(tmp_path, monkeypatch):
    monkeypatch.setattr(plot, "MAX_PLOTTED_PERSON_COUNT", 1)
    with write_frames(tmp_path / "out.svg", [[FIRST, SECOND], [SECOND]]):
        pass
    text = (tmp_path / "out.svg").read_text()
    assert "2 people in 2 frames; shown are the 1" in text and "Person #2" in text and "Person #1" not in text


@pytest.mark.parametrize(("faces", "title"), [([], "0 people in 1 frame"), ([FIRST], "1 person in 1 frame")])
def test_single_frame_is_plotted(tmp_path, faces, title):
    with write_frames(tmp_path / "out.svg", [faces]):
        pass
    assert title in (tmp_path / "out.svg").read_text()
