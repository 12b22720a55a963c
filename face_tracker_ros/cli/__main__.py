"""Entry point of `python -m face_tracker_ros.cli`."""

import sys

from face_tracker_ros.cli import main

sys.exit(main())
