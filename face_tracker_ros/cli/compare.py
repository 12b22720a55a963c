"""`face-tracker compare`."""

from argparse import Namespace
from dataclasses import fields

from face_tracker_ros.comparison.csv_reader import CsvReader
from face_tracker_ros.comparison.runs import compare_runs
from face_tracker_ros.comparison.tolerances import Tolerances


def compare_files(options: Namespace) -> int:
    """Prints the report. Returns the exit status: 0 if the runs agree, and 1 if not."""
    tolerances = Tolerances(**{definition.name: getattr(options, definition.name) for definition in fields(Tolerances)})
    with CsvReader(options.expected) as expected, CsvReader(options.actual) as actual:
        report = compare_runs(expected, actual, tolerances, options.ignore)
    print("\n".join(report.lines))
    return 0 if report.is_agreement else 1
