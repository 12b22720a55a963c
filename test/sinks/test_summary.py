import csv

import pytest

from face_tracker_ros.sinks.summary import Summary, SummaryWriter
from face_tracker_ros.structures.records import FaceRecord, FrameRecord
from face_tracker_ros.structures.results import Event


def create_face(face_id=1, distance_m=1.0, **signals):
    return FaceRecord(face_id, True, {"x": 0.6 * distance_m, "y": 0.0, "z": 0.8 * distance_m, **signals})


def summarize_frames(frames, stamps=None, has_events=True):
    summary = Summary(has_events)
    for index, faces in enumerate(frames):
        summary.write_record(FrameRecord(index, stamps[index] if stamps else 100 + index / 10, faces))
    return summary


def test_csv_has_a_row_of_times_counts_and_distance_for_each_person(tmp_path):
    idle = {"eye_contact": 0.49, "speaking": 0.0, "au12": 0.0}
    frames = [[create_face(1, 1.0, eye_contact=0.5, speaking=0.9, au12=0.0)]] * 3 + [[]] * 2
    frames += [[create_face(1, 9.0, **idle), create_face(4, 2.0, **idle | {"au12": 0.8})]] * 2
    summary = summarize_frames(frames)
    with SummaryWriter(tmp_path / "summary.csv", summary):
        names = ("blink", "blink", "nod", "smile_start", "smile_end")
        summary.write_events(6, [*(Event(name, 4, 0.0) for name in names), Event("shake", 1, 0.0)])
    assert (tmp_path / "summary.csv").read_text().splitlines() == [
        "id,first_seen_s,last_seen_s,in_view_s,eye_contact_s,speaking_s,smiling_s,"
        "blinks,smiles,nods,shakes,median_distance_m",
        "1,0.0,0.6,0.5,0.3,0.3,0.0,0,0,0,1,1.0",
        "4,0.5,0.6,0.2,0.0,0.0,0.2,2,1,1,0,2.0",
    ]


def test_id_change_merges_two_rows():
    summary = summarize_frames([[create_face(1)], [], [create_face(2, 3.0)], [create_face(2, 3.0)]])
    summary.write_events(3, [Event("nod", 2, 0.0), Event("id_changed", 1, 0.0, previous_id=2)])
    (row,) = summary.build_rows()
    expected = {"id": 1, "first_seen_s": 0, "last_seen_s": 0.3, "in_view_s": 0.3, "nods": 1, "median_distance_m": 3}
    assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_pause_or_backward_stamp_counts_as_one_frame():
    (row,) = summarize_frames([[create_face()]] * 5, stamps=[5.0, 5.1, 65.1, 1.0, 1.1]).build_rows()
    assert (row["in_view_s"], row["last_seen_s"]) == pytest.approx((0.5, 60.3))


def test_values_that_the_source_does_not_store_are_empty(tmp_path):
    summary = summarize_frames([[create_face()]], has_events=False)
    with SummaryWriter(tmp_path / "summary.csv", summary):
        pass
    (row,) = csv.DictReader((tmp_path / "summary.csv").read_text().splitlines())
    assert row["speaking_s"] == row["nods"] == ""
    assert summary.format_table()[1].split() == ["1", "0.0", "s", *"------", "1.00", "m"]


def test_terminal_table_is_limited_to_the_people_in_view_longest():
    frames = [[create_face(face_id) for face_id in range(first_id, 13)] for first_id in (1, 3)]
    lines = summarize_frames(frames).format_table()
    assert [line.split()[0] for line in lines[1:-1]] == [str(face_id) for face_id in range(3, 13)]
    assert lines[-1].startswith("and 2 more")
    assert summarize_frames([[]]).format_table() == []
