"""Reads the images of a rosbag as frames, with their calibration and depth, without ROS."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from copy import copy
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from face_tracker_ros.geometry.calibration import Calibration
from face_tracker_ros.messages.calibration_store import CalibrationStore
from face_tracker_ros.messages.camera_info import parse_camera_info
from face_tracker_ros.messages.image import (
    check_not_depth,
    decode_bgr_image,
    decode_depth_image,
    decode_image,
    get_stamp_ns,
)
from face_tracker_ros.messages.intensity import IntensityScaler
from face_tracker_ros.sources.bag_files import Topic
from face_tracker_ros.sources.bag_storage import Bag, open_bag_storage
from face_tracker_ros.sources.bag_timing import DepthMatcher, ImageStamper, has_usable_stamps
from face_tracker_ros.sources.bag_topics import (
    Record,
    find_image_topic,
    find_info_topic,
    read_records,
    select_image_topic,
)
from face_tracker_ros.sources.results_bag import ResultsBag, find_results_namespace
from face_tracker_ros.structures.frame import Frame

STAMP_CHECK_IMAGE_COUNT = 10
MAX_REPORTED_ERRORS = 5

log = logging.getLogger("face_tracker_ros")


def open_bag(
    path: Path, topic: str | None = None, depth_topic: str | None = None
) -> tuple[Iterator[Frame], int] | ResultsBag:
    """Returns the frames and the number of image messages, unless the bag is read for its recorded results.

    Invalid messages are skipped, and logged at the end.
    """
    with ExitStack() as exit_stack:
        bag = open_bag_storage(path, exit_stack)
        if (namespace := find_results_namespace(path, bag, topic)) is not None:
            return ResultsBag(path, bag, namespace, exit_stack)
        images = select_image_topic(path, bag) if topic is None else find_image_topic(path, bag, topic, "--topic")
        depths = None if depth_topic is None else find_image_topic(path, bag, depth_topic, "--depth-topic")
        reader = _FrameReader(path, bag, images, depths)
        return reader.read_frames(exit_stack.pop_all()), bag.message_counts[images]


class _FrameReader:
    def __init__(self, path: Path, bag: Bag, image_topic: Topic, depth_topic: Topic | None) -> None:
        self._path = path
        self._bag = bag
        self._image_topic = image_topic
        self._info_topic = find_info_topic(bag, image_topic)
        self._errors: Counter[str] = Counter()
        first_records = list(islice(read_records(bag, [image_topic]), STAMP_CHECK_IMAGE_COUNT))
        self._stamper = ImageStamper() if has_usable_stamps(first_records) else None
        if self._stamper is None:
            log.warning("the stamps on %s are unusable: using the bag's receive times", image_topic.name)
        self._depth_matcher = None
        if depth_topic is not None and first_records:
            _check_depth_topic(bag, depth_topic, first_records[0])
            depth_records = read_records(bag, [depth_topic], self._errors)
            self._depth_matcher = DepthMatcher(depth_records, use_receive_times=self._stamper is None)

    def read_frames(self, exit_stack: ExitStack) -> Iterator[Frame]:
        scaler = IntensityScaler()
        frame_count = depth_count = 0
        last_error = "the bag is corrupt"
        with exit_stack:
            for record, calibration in self._read_calibrated_images():
                try:
                    check_not_depth(record.message, record.topic.name)
                    image = decode_image(record.message, scaler)
                except ValueError as error:
                    last_error = str(error)
                    self._errors[last_error] += 1
                    continue
                depth = self._decode_matching_depth(record)
                yield Frame(
                    image=image,
                    stamp_ns=self._stamper.compute_stamp_ns(record) if self._stamper else record.receive_time_ns,
                    get_bgr_image=partial(decode_bgr_image, record.message, copy(scaler)),
                    calibration=calibration,
                    frame_id=record.message.header.frame_id,
                    index=frame_count,
                    depth=depth,
                )
                frame_count += 1
                depth_count += depth is not None
        if not frame_count:
            raise ValueError(f"{self._path}: cannot decode any image on {self._image_topic.name}: {last_error}")
        for cause, count in self._errors.most_common(MAX_REPORTED_ERRORS):
            log.warning("%s: %s (skipped %s)", self._path, cause, "once" if count == 1 else f"{count} times")
        if self._depth_matcher and depth_count < frame_count / 2:
            log.warning("only %d of %d images had a depth image with a matching stamp", depth_count, frame_count)

    def _decode_matching_depth(self, record: Record) -> np.ndarray | None:
        depth_record = self._depth_matcher.find_depth_record(record) if self._depth_matcher else None
        if depth_record is None:
            return None
        try:
            return decode_depth_image(depth_record.message)
        except ValueError as error:
            self._errors[f"invalid depth image: {error}"] += 1
            return None

    def _read_calibrated_images(self) -> Iterator[tuple[Record, Calibration | None]]:
        """Drivers publish an image before its camera_info, so each image waits for a camera_info with its stamp."""
        store = self._create_calibration_store()
        pending = None
        for record in read_records(self._bag, [self._image_topic, self._info_topic], self._errors):
            is_image = record.topic == self._image_topic
            if pending and (is_image or get_stamp_ns(record.message) != get_stamp_ns(pending.message)):
                yield pending, store.get(pending.message.header.frame_id)
                pending = None
            if is_image:
                pending = record
                continue
            try:
                store.add(record.message.header.frame_id, parse_camera_info(record.message, self._image_topic.name))
            except ValueError as error:
                self._errors[f"invalid camera_info: {error}"] += 1
        if pending:
            yield pending, store.get(pending.message.header.frame_id)

    def _create_calibration_store(self) -> CalibrationStore:
        """The first valid camera_info also serves the images before it, unless the camera changes by then."""
        store = CalibrationStore()
        if not self._bag.message_counts[self._info_topic]:
            return store
        first_frame_id = None
        for topic, _, message in read_records(self._bag, [self._image_topic, self._info_topic]):
            frame_id = message.header.frame_id
            if topic == self._image_topic:
                first_frame_id = frame_id if first_frame_id is None else first_frame_id
                if frame_id != first_frame_id:
                    return CalibrationStore()
                if store.has_camera_info(frame_id):
                    break
            elif first_frame_id is None or not store.has_camera_info(first_frame_id):
                with suppress(ValueError):
                    store.add(frame_id, parse_camera_info(message, self._image_topic.name))
        return store


def _check_depth_topic(bag: Bag, depth_topic: Topic, image_record: Record) -> None:
    """Reports a wrong --depth-topic before tracking starts."""
    for record in islice(read_records(bag, [depth_topic]), 1):
        try:
            decode_depth_image(record.message)
        except ValueError as error:
            raise ValueError(f"--depth-topic {depth_topic.name}: {error}") from None
        depth_frame_id = record.message.header.frame_id
        image_frame_id = image_record.message.header.frame_id
        if depth_frame_id and image_frame_id and depth_frame_id != image_frame_id:
            message = "%s has frame_id %r, not the images' %r: if it is not registered to them, distances are wrong"
            log.warning(message, depth_topic.name, depth_frame_id, image_frame_id)
