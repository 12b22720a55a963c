from face_tracker_ros.sinks.events import EventWriter
from face_tracker_ros.structures.results import Event


def test_each_event_is_a_row_with_its_reason_or_previous_id(tmp_path):
    events = (Event("id_changed", 1, 0.5, previous_id=3), Event("left", 2, 0.5, reason="out_of_view"))
    with EventWriter(tmp_path / "events.csv") as writer:
        writer.write_events(15, events)
    assert (tmp_path / "events.csv").read_text().splitlines() == [
        "frame,stamp,id,event,reason,previous_id",
        "15,0.5,1,id_changed,,3",
        "15,0.5,2,left,out_of_view,",
    ]
