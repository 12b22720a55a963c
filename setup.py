import os
from glob import glob
from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "face_tracker_ros"
REQUIREMENTS = [
    "av>=17",
    "backports.zstd; python_version < '3.14'",
    "lz4",
    "matplotlib",
    "mcap>=1.7",
    "numba>=0.55",
    "numpy>=1.21",
    "onnxruntime>=1.16",
    "opencv-python-headless>=4.5.4",
    "pillow>=9",
    "PyYAML",
    "rosbags>=0.11.11,<0.12",
    "tqdm",
    "zstandard",
]
manifest = ElementTree.parse(Path(__file__).parent / "package.xml")

setup(
    name=NAME,
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    license=manifest.findtext("license"),
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["data/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.*")),
        (f"share/{NAME}/config", glob("config/*.*")),
    ],
    # Under colcon they come from apt. Its executables would refuse to start for want of pip's names for them.
    install_requires=[] if "COLCON" in os.environ else REQUIREMENTS,
    extras_require={"test": ["pytest"]},  # tells colcon which test runner to use
    python_requires=">=3.10",
    entry_points={
        "console_scripts": [
            f"face-tracker = {NAME}.cli:main",
            f"face_tracker_node = {NAME}.ros.main:main",
        ]
    },
)
