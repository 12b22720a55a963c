"""Reading and error reporting that settings files and calibration files share."""

import json
import unicodedata
from collections.abc import Callable
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import TypeVar

import yaml

MAX_FILE_BYTES = 256 * 1024
Result = TypeVar("Result")


def parse_text_file(path: str | Path, parse: Callable[[str], Result]) -> Result:
    """Passes the file's text to `parse`. Any error in it becomes a one-line ValueError that names the file."""
    with open(path, "rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    try:
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"the file exceeds the limit of {MAX_FILE_BYTES // 1024} kB")
        text = TextIOWrapper(BytesIO(content), json.detect_encoding(content), errors="replace").read()
        text = unicodedata.normalize("NFKC", text)  # text from a web page has non-breaking spaces
        return parse(text.replace("%YAML:", "#YAML:"))  # OpenCV's header is not valid YAML
    except yaml.MarkedYAMLError as error:
        location = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(f"{path}: not valid YAML: {location}{error.problem}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
