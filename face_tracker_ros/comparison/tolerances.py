"""The limits within which two runs agree. The command line's options are derived from them."""

from dataclasses import dataclass, field, fields
from typing import Any

CHECK_NAMES = ("stamp", "presence", "identity", "followed", "position", "rotation", "gaze", "action-units", "signals")


def _define_tolerance(default: float, unit: str, description: str) -> Any:
    return field(default=default, metadata={"unit": unit, "description": description})


@dataclass(frozen=True)
class Tolerances:
    """A sample that differs by more than its tolerance is an outlier."""

    stamp: float = _define_tolerance(0.01, "s", "of a frame's time from the first frame")
    position: float = _define_tolerance(0.02, "m", "of the distance between the two positions")
    rotation: float = _define_tolerance(3.0, "deg", "of the angle between the two head orientations")
    gaze: float = _define_tolerance(5.0, "deg", "of the angle between the two gaze directions")
    action_units: float = _define_tolerance(0.15, "", "of each action unit")
    signals: float = _define_tolerance(0.2, "", "of eye contact, speaking, liveness and eye closure")
    max_outliers: float = _define_tolerance(1.0, "percent", "a check fails with a larger share of outliers")
    max_duration: float = _define_tolerance(1.0, "s", "a check fails with a longer uninterrupted run of outliers")

    def __post_init__(self) -> None:
        for definition in fields(self):
            if not (value := getattr(self, definition.name)) >= 0:
                raise ValueError(f"--{definition.name.replace('_', '-')} must be 0 or more, not {value}")
