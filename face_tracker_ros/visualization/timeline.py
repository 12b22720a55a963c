"""A matplotlib figure of each person's pose, signals and events over time."""

from typing import Any, NamedTuple

import numpy as np

from face_tracker_ros.structures.palette import get_face_color
from face_tracker_ros.visualization.captions import ACTION_UNIT_CAPTIONS

# The line colors are color-blind safe.
ANGLE_LINES = {
    "yaw": ("yaw (+ to their left)", "#0072b2"),
    "pitch": ("pitch (+ down)", "#d55e00"),
    "roll": ("roll (+ to their right)", "#009e73"),
}
LANE_LABELS = {
    "followed": "followed",
    "eye_contact": "eye contact",
    "speaking": "speaking",
    **{unit: f"{unit} {caption}" for unit, caption in ACTION_UNIT_CAPTIONS.items()},
}
CHANNELS = (*ANGLE_LINES, "distance", *LANE_LABELS)
# Each event's label, marker and color.
EVENT_MARKERS = {
    "entered": ("entered", ">", "#009e73"),
    "left": ("left", "<", "#000000"),
    "blink": ("blink", "|", "#777777"),
    "smile_start": ("smile", "o", "#e69f00"),
    "nod": ("nod", "v", "#0072b2"),
    "shake": ("shake", "X", "#d55e00"),
}
LANE_PITCH = 1.2  # a lane spans 0 to 1
LANE_BRIGHTNESS = 0.75  # darkens a face's color for a white page
ABSENCE_COLOR = "0.92"
FIGURE_WIDTH_INCHES = 12
PERSON_HEIGHT_INCHES = 5
HEIGHT_RATIOS = (3, 1.3, 5.5)
MAX_BIN_INTERVAL_RATIO = 20  # to the median; a longer interval is a pause in the recording
LEGEND_STYLE = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False, "fontsize": 9}


class PersonTimeline(NamedTuple):
    face_id: int
    channels: dict[str, np.ndarray]  # a value for each time bin; NaN where there is none
    events: list[tuple[str, int]]  # name and bin index


def draw_timelines(bin_times: np.ndarray, timelines: list[PersonTimeline], person_count: int, frame_count: int) -> Any:
    """Return a Figure. `person_count` includes the people who have no timeline."""
    from matplotlib.figure import Figure  # slow to import, and needed only at the end of a run

    height_inches = max(1, PERSON_HEIGHT_INCHES * len(timelines))
    figure = Figure(figsize=(FIGURE_WIDTH_INCHES, height_inches), constrained_layout=True)
    title = (
        f"{person_count} {'person' if person_count == 1 else 'people'} in {frame_count} frame{'s' * (frame_count > 1)}"
    )
    if person_count > len(timelines):
        title += f"; shown are the {len(timelines)} who were in view longest"
    figure.suptitle(title)
    if timelines:
        row_count = len(HEIGHT_RATIOS) * len(timelines)
        axes = figure.subplots(row_count, gridspec_kw={"height_ratios": HEIGHT_RATIOS * len(timelines)})
        for person_axes, timeline in zip(axes.reshape(len(timelines), -1), timelines, strict=True):
            _draw_person(person_axes, bin_times, timeline)
    return figure


def _draw_person(person_axes: Any, bin_times: np.ndarray, timeline: PersonTimeline) -> None:
    angle_axes, distance_axes, lane_axes = person_axes
    intervals = np.diff(bin_times)
    bin_seconds = float(np.median(intervals)) if len(intervals) else 1.0
    # An empty bin on each side of a pause interrupts the curves.
    pause_ends = np.flatnonzero(intervals > MAX_BIN_INTERVAL_RATIO * bin_seconds) + 1
    pause_times = np.column_stack([bin_times[pause_ends - 1] + bin_seconds, bin_times[pause_ends] - bin_seconds])
    times = np.insert(bin_times, pause_ends.repeat(2), pause_times.ravel())
    channels = {name: np.insert(values, pause_ends.repeat(2), np.nan) for name, values in timeline.channels.items()}
    color = [LANE_BRIGHTNESS * channel / 255 for channel in reversed(get_face_color(timeline.face_id))]

    for name, (label, line_color) in ANGLE_LINES.items():
        _draw_curve(angle_axes, times, channels[name], line_color, label)
    _draw_curve(distance_axes, times, channels["distance"], color, "distance")
    _draw_lanes(lane_axes, times, channels, color)
    _draw_events(lane_axes, bin_times, timeline.events)

    edges = np.r_[times[0] - bin_seconds / 2, (times[:-1] + times[1:]) / 2, times[-1] + bin_seconds / 2]
    absences = edges[np.flatnonzero(np.diff(np.r_[0, np.isnan(channels["distance"]), 0]))].reshape(-1, 2)
    bars = [(start, end - start) for start, end in absences]
    for axes in person_axes:
        transform = axes.get_xaxis_transform()
        axes.broken_barh(bars, (0, 1), transform=transform, color=ABSENCE_COLOR, zorder=0, label="not in view")
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_xlim(edges[0], edges[-1])
        axes.tick_params(labelbottom=axes is lane_axes, labelsize=9)
    angle_axes.set_title(f"Person #{timeline.face_id}", loc="left", fontweight="bold", color=color)
    angle_axes.set_ylabel("head angle (deg)")
    angle_axes.legend(**LEGEND_STYLE)
    distance_axes.set_ylabel("distance\n(m)")
    lane_axes.set_xlabel("seconds from the first frame")


def _draw_curve(axes: Any, times: np.ndarray, values: np.ndarray, color: Any, label: str) -> None:
    has_value = np.r_[False, ~np.isnan(values), False]
    is_isolated = has_value[1:-1] & ~has_value[:-2] & ~has_value[2:]  # a line would not show these
    axes.plot(times, values, color=color, linewidth=1.2, label=label)
    axes.plot(times[is_isolated], values[is_isolated], ".", color=color)
    axes.grid(axis="y", linewidth=0.5, alpha=0.5)


def _draw_lanes(axes: Any, times: np.ndarray, channels: dict[str, np.ndarray], color: Any) -> None:
    """The events take the top lane, which spans 0 to 1, and the signals take those below it."""
    baselines = -LANE_PITCH * np.arange(len(LANE_LABELS) + 1)
    for baseline, name in zip(baselines[1:], LANE_LABELS, strict=True):
        axes.axhline(baseline, color="0.8", linewidth=0.5)
        axes.fill_between(times, baseline, baseline + channels[name], color=color, linewidth=0.5)
    axes.set_yticks(baselines + 0.5)
    axes.set_yticklabels(["events", *LANE_LABELS.values()])
    axes.tick_params(axis="y", length=0)
    axes.set_ylim(baselines[-1], LANE_PITCH)


def _draw_events(axes: Any, bin_times: np.ndarray, events: list[tuple[str, int]]) -> None:
    handles = []
    for name, (label, marker, color) in EVENT_MARKERS.items():
        if times := [bin_times[bin_index] for event_name, bin_index in events if event_name == name]:
            handles += axes.plot(times, [0.5] * len(times), marker, color=color, label=label, clip_on=False)
    if handles:
        axes.legend(handles=handles, **LEGEND_STYLE)
