"""A bag as a stream of observations."""

from __future__ import annotations

import json
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ....geometry.errors import UserError
from ....geometry.transforms import rigid
from ...matching import check_pixels
from ...pair_check import Pair
from ..observation import Observation
from ..options import ReadOptions
from ..preparation import Preparer
from ..stamps import COLOUR_GAP, STEREO_GAP, Follower, allowed_gap
from .messages import ROS, camera_text, frame_name, observe_messages, seconds
from .storage import Bag
from .topics import Stream, choose_streams
from .transforms import Transforms

logger = logging.getLogger(__name__)


def observe_bag(path: Path, options: ReadOptions, photos: bool) -> Iterator[tuple[int, Observation]]:
    """Each observation, with the number of its depth or left message. `photos` is as for `Reader`."""
    with Bag(path) as bag:
        streams = choose_streams(bag, [options.topics] if isinstance(options.topics, str) else options.topics)
        first, counts = streams[0], Counter[str]()
        if options.rematch and first.is_depth:
            raise UserError(f"{first.topic} is depth, which is not matched; leave out the matcher's options")
        camera = _Camera(bag, streams[:1] if first.is_depth else streams, options)
        scale = _stated_unit(bag, first) if options.scale is None else options.scale
        transforms = None if options.base_frame is None else Transforms(bag)
        base = frame_name(options.base_frame or "")
        if transforms is not None:
            transforms.check_joined(base, first.frame_id)
        for number, stamp, recorded, messages in _moments(bag, streams, options.every):
            counts["read"] += 1
            counts["alone"] += len(messages) < len(streams)
            if len(messages) < len(streams) and not first.is_depth:
                continue
            preparer = camera.preparer_at(stamp)
            observation = observe_messages(messages, preparer, first.is_depth, scale, camera.checked, photos)
            if camera.checked is None and observation.pair and observation.pair.alignment.lines_up:
                camera.checked = observation.pair
            ros = observation.frame.extra[ROS]
            pose = None if transforms is None else transforms.pose(base, ros["frame_id"], stamp, recorded)
            if pose is not None:
                pose = rigid(np.array(ros.get("rotation", np.eye(3))), np.zeros(3)) @ pose
            counts["unposed"] += transforms is not None and pose is None
            yield (
                number,
                replace(observation, frame=replace(observation.frame, world_to_camera=pose, stamp=stamp)),
            )
    _report(path, streams, counts)


class _Camera:
    """The calibration of the streams as time goes on: the user's, or else their camera_info."""

    def __init__(self, bag: Bag, streams: list[Stream], options: ReadOptions) -> None:
        self.checked: Pair | None = None
        self._text, self._infos = "", list[Follower[Any]]()
        is_named_rectified = streams[0].is_rectified and (streams[0].is_depth or options.camera is None)
        if options.rectified is None and is_named_rectified:
            options = replace(options, rectified=True)
        elif options.rectified is None and streams[0].is_depth and options.camera is None:
            options = replace(options, rectified=False)  # In ROS, an image that is not "rect" is raw.
        self._options = options
        if options.camera is not None:
            self._preparer = Preparer(options, check_pixels)
        for stream in streams if options.camera is None else ():
            if stream.info_topic is None:
                raise UserError(
                    f"it has no camera_info for {stream.topic}; give the calibration with `camera=`, or add "
                    "the camera_info's topic to `topics=`"
                )
            self._infos.append(Follower(_stamped(bag, stream.info_topic)))

    def preparer_at(self, stamp: float) -> Preparer:
        if self._infos and (text := camera_text([info.latest(stamp) for info in self._infos])) != self._text:
            self._text, self.checked = text, None
            self._preparer = Preparer(replace(self._options, camera=json.loads(text)), check_pixels)
        return self._preparer


def _stamped(bag: Bag, topic: str) -> Iterator[tuple[float, Any]]:
    """A driver that leaves its stamps at zero is timed by the recorder."""
    return ((_stamp(message, recorded), message) for recorded, message in bag.messages(topic))


def _stamp(message: Any, recorded: float) -> float:
    stamp = seconds(message.header)
    return recorded if stamp == 0 and recorded > 1e6 else stamp  # A simulation's clock does start at zero.


def _moments(bag: Bag, streams: list[Stream], every: int) -> Iterator[tuple[int, float, float, list[Any]]]:
    """(number, stamp, time of recording, messages): the first stream's, and its partner if it has one."""
    partners, gap = Follower[Any](()), 0.0
    if len(streams) == 2:
        stamps = [stamp for stamp, _ in islice(_stamped(bag, streams[1].topic), 8)]
        gap = allowed_gap(stamps, COLOUR_GAP if streams[0].is_depth else STEREO_GAP)
        partners = Follower(_stamped(bag, streams[1].topic))
    for number, (recorded, message) in islice(enumerate(bag.messages(streams[0].topic)), 0, None, every):
        stamp = _stamp(message, recorded)
        partner = partners.nearest(stamp, gap)
        yield number, stamp, recorded, [message] if partner is None else [message, partner]


def _stated_unit(bag: Bag, stream: Stream) -> float | None:
    """The RealSense Viewer records depth in the sensor's own unit, and that as an option of the sensor."""
    topic = stream.topic.rsplit("/", 3)[0] + "/option/Depth Units/value"
    found = next((name for name in bag.types if name.replace("_", " ") == topic.replace("_", " ")), None)
    return round(float(bag.first(found).data), 9) if found and stream.is_depth else None


def _report(path: Path, streams: list[Stream], counts: Counter[str]) -> None:
    first, last = streams[0], streams[-1]
    if counts["alone"] == counts["read"] and not first.is_depth:
        raise UserError(
            f"no image of {first.topic} has one of {last.topic} within {STEREO_GAP * 1000:g} ms; record "
            "cameras that are synchronised"
        )
    if counts["alone"]:
        outcome = "have no colour" if first.is_depth else "are left out"
        note = "%s: %d of %d frames have no %s of the same time, so they %s."
        logger.warning(note, path, counts["alone"], counts["read"], last.topic, outcome)
    if counts["unposed"]:
        note = "%s: /tf does not cover the time of %d of %d frames, so they have no pose."
        logger.warning(note, path, counts["unposed"], counts["read"])
