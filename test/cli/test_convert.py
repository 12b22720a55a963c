import csv
from dataclasses import replace
from pathlib import Path

import pytest
from rosbags.rosbag2 import Reader, Writer

from face_tracker_ros import Settings
from face_tracker_ros.sinks.bag import BagWriter
from face_tracker_ros.sinks.typestore import get_output_typestore
from face_tracker_ros.structures.results import Event
from test.support.posed_faces import create_frame, create_posed_face, create_result

FORMAT_1_DIRECTORY = Path(__file__).parents[1] / "data" / "format_1"
FIRST = replace(create_posed_face(yaw_deg=25, au12=0.75), eye_contact=0.9)
SECOND = replace(create_posed_face((0.3, 0, 1), face_id=2, followed=False, au26=0.5), speaking=0.8)
FRAMES = [[FIRST], [], [FIRST, SECOND], [FIRST, SECOND]]


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def write_results_bag(path, interval_ns=100_000_000, has_images=False):
    with BagWriter(path, Settings(), has_images) as writer:
        for index, faces in enumerate(FRAMES):
            writer.write(create_frame(10**9 + index * interval_ns), create_result(faces))
            if index == 2:
                writer.write_events(index, [Event("nod", 2, 0.0)])
        writer.write_events(3, [Event("left", 1, 0.0, "source_ended")])


def rewrite_bag(source, target, convert):
    """`convert` maps the list of (topic, type name, data) to the list to record."""
    with Reader(source) as reader:
        messages = [(connection.topic, connection.msgtype, data) for connection, _, data in reader.messages()]
    with Writer(target, version=8) as writer:
        connections = {}
        for time_ns, (topic, type_name, data) in enumerate(convert(messages)):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, type_name, typestore=get_output_typestore())
            writer.write(connections[topic], time_ns, data)


@pytest.mark.parametrize("has_images", [False, True])
def test_results_bag_gives_the_csv_events_summary_and_plot(run_command, has_images):
    write_results_bag("results", has_images=has_images)
    assert run_command("track results --csv a.csv --events e.csv --summary s.csv --plot p.svg")[0] == 0
    rows = read_rows("a.csv")
    assert [row["frame"] + row["id"] for row in rows] == ["01", "1", "21", "22", "31", "32"]
    assert [float(rows[0][name]) for name in ("stamp", "z", "yaw", "au12")] == pytest.approx([1, 0.5, 25, 0.75])
    assert [rows[3][name] for name in ("followed", "au26", "speaking", "ms")] == ["0", "0.5", "0.8", ""]
    assert Path("e.csv").read_text().splitlines()[1:] == ["2,1.2,2,nod,,", "3,1.3,1,left,source_ended,"]
    summary = [[row[name] for name in ("eye_contact_s", "speaking_s", "nods")] for row in read_rows("s.csv")]
    assert summary == [["0.3", "0.0", "0"], ["0.0", "0.2", "1"]]
    assert "Person #2" in Path("p.svg").read_text()


def test_format_1_bag_agrees_with_its_csv(run_command):
    assert run_command(f"track {FORMAT_1_DIRECTORY / 'results'} --csv a.csv --summary s.csv --plot p.png")[0] == 0
    for expected, actual in zip(read_rows(FORMAT_1_DIRECTORY / "results.csv"), read_rows("a.csv"), strict=True):
        stored = {name: float(cell) for name, cell in actual.items() if cell and name in expected}
        assert stored == pytest.approx({name: float(expected[name]) for name in stored})
        assert ("yaw" in stored, "au12" in stored) == (actual["tracked"] == "1", actual["followed"] == "1")
    assert [(row["smiling_s"], row["speaking_s"], row["nods"]) for row in read_rows("s.csv")] == [
        ("0.04", "", ""),
        ("", "", ""),
    ]
    assert run_command(f"compare a.csv {FORMAT_1_DIRECTORY / 'results.csv'}")[0] == 0


def test_topics_that_a_recorder_delayed_are_grouped_by_stamp(run_command):
    write_results_bag("results")
    rewrite_bag("results", "delayed", lambda messages: sorted(messages, key=lambda message: message[0]))
    run_command("track results --csv expected.csv --events expected_events.csv")
    run_command("track delayed --csv actual.csv --events actual_events.csv")
    assert read_rows("actual.csv") == read_rows("expected.csv")
    assert read_rows("actual_events.csv") == read_rows("expected_events.csv")


def test_frames_with_equal_stamps_stay_separate(run_command):
    write_results_bag("results", interval_ns=0)
    run_command("track results --csv a.csv --events e.csv")
    assert [row["frame"] + row["id"] for row in read_rows("a.csv")] == ["01", "1", "21", "22", "31", "32"]
    assert [row["frame"] for row in read_rows("e.csv")] == ["2", "3"]


def test_incomplete_frame_is_skipped_with_a_warning(run_command):
    def drop_first_poses(messages):
        messages.remove(next(message for message in messages if message[0] == "/face_tracker/faces"))
        return messages

    write_results_bag("results")
    rewrite_bag("results", "late", drop_first_poses)
    status, output = run_command("track late --csv a.csv")
    assert status == 0 and "lacks its faces or its faces_info (skipped 1)" in output
    assert [row["stamp"] for row in read_rows("a.csv")] == ["1.1", "1.2", "1.2", "1.3", "1.3"]


def test_topic_option_selects_one_of_several_trackers(run_command):
    write_results_bag("results")
    rewrite_bag("results", "two", lambda messages: messages + [(f"/rear{topic}", *rest) for topic, *rest in messages])
    assert "choose one of /face_tracker/faces_info, /rear/face_tracker/faces_info" in run_command("track two")[1]
    assert "A face in 3 of 4 frames" in run_command("track two --topic /rear/face_tracker/faces_info")[1]


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ("results --video a.mp4", "--video needs camera images"),
        ("results --openface-csv o.csv", "--openface-csv needs camera images"),
        ("results --max-faces 2", "--max-faces needs camera images"),
        ("results --summary results/results.db3", "is also an input"),
        ("no_poses", "not the poses on /face_tracker/faces"),
        (f"{FORMAT_1_DIRECTORY / 'results'} --events e.csv", "has no message on the tracker's events topic"),
    ],
)
def test_invalid_request_prints_one_line_and_modifies_no_file(run_command, arguments, expected_text):
    write_results_bag("results")
    rewrite_bag("results", "no_poses", lambda messages: [each for each in messages if not each[0].endswith("/faces")])
    Path("old.csv").write_text("original")
    status, output = run_command(f"track {arguments} --csv old.csv")
    assert status == 1 and output.count("\n") == 1 and expected_text in output
    assert Path("old.csv").read_text() == "original"
