"""Generates config/face_tracker.yaml and the table in docs/settings.md from Settings.

After changing a setting, run `python -m tools.generate_settings_docs` in the repository's root.
"""

import json
import re
from pathlib import Path

from face_tracker_ros.settings import DEFINITIONS, describe_allowed_values

CONFIG_PATH = Path("config/face_tracker.yaml")
PAGE_PATH = Path("docs/settings.md")
TABLE_PATTERN = re.compile(r"^\| setting \|.*\n(\|.*\n)*", re.MULTILINE)


def generate_config() -> str:
    lines = [
        "# Every setting at its default. The node and `face-tracker track --config` both read this file.",
        "/**:",
        "  ros__parameters:",
    ]
    for name, definition in DEFINITIONS.items():
        is_constrained = definition.metadata["limits"] or definition.metadata["choices"]
        comment = f"  # {describe_allowed_values(definition)}" if is_constrained else ""
        lines.append(f"    # {definition.metadata['description']}")
        lines.append(f"    {name}: {json.dumps(definition.default)}{comment}")
    return "\n".join(lines) + "\n"


def replace_settings_table(page: str) -> str:
    rows = ["| setting | default | values | meaning |", "|---|---|---|---|"]
    for name, definition in DEFINITIONS.items():
        default = json.dumps(definition.default)
        description = definition.metadata["description"]
        rows.append(f"| `{name}` | `{default}` | {describe_allowed_values(definition)} | {description} |")
    return TABLE_PATTERN.sub(lambda _: "\n".join(rows) + "\n", page, count=1)


if __name__ == "__main__":
    CONFIG_PATH.write_text(generate_config(), encoding="utf-8")
    PAGE_PATH.write_text(replace_settings_table(PAGE_PATH.read_text(encoding="utf-8")), encoding="utf-8")
