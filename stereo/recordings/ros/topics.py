"""Choosing a bag's depth or stereo topics and their camera_info, or listing the choices."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ....geometry.errors import UserError
from ..names import right_names
from .images import DEPTH_ENCODINGS, decode, encoding_of
from .messages import frame_name, info_fields
from .storage import Bag

_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_INFO_TYPE = "sensor_msgs/msg/CameraInfo"
_TRANSPORT = re.compile(r"/compressed(Depth)?$")
_NO_VIEW = re.compile(r"confidence|disparity|mask|segment|label|normal", re.IGNORECASE)
_NO_DEPTH = re.compile(
    r"(?<![a-z])(left|right|ir|infra|infrared|amplitude|intensity|thermal)(?![a-z])", re.IGNORECASE
)
_ALIGNED = re.compile(r"aligned|registered|depth_to_(rgb|colou?r)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Stream:
    """An image topic, as its first message shows it. `name` is the topic without its transport."""

    topic: str
    name: str
    frame_id: str
    encoding: str
    shape: tuple[int, ...] | None
    info_topic: str | None = None
    info: dict[str, Any] | None = None

    @property
    def is_depth(self) -> bool:
        """16-bit grey is also what infrared and stereo cameras give, so there the name must say depth."""
        if self.encoding not in DEPTH_ENCODINGS or _NO_VIEW.search(self.name):
            return False
        return "depth" in self.topic.lower() or not (self.encoding == "mono16" or _NO_DEPTH.search(self.name))

    @property
    def is_rectified(self) -> bool:
        return bool(re.search(r"(?<![a-z])rect", self.name))

    @property
    def rank(self) -> tuple[bool, ...]:
        """Among the forms of one camera's image, the lowest is best: rectified, colour, uncompressed."""
        return not self.is_rectified, self.encoding.startswith(("mono", "8uc1")), self.topic != self.name


def choose_streams(bag: Bag, topics: Sequence[str]) -> list[Stream]:
    """Depth and perhaps colour, left and right, or one stream of photos or side-by-side views."""
    named = ["/" + name.strip(" /") for item in topics for name in item.split(",") if name.strip()]
    full = {"/" + topic.strip("/"): topic for topic in bag.types}
    info_topics = [topic for topic, kind in bag.types.items() if kind == _INFO_TYPE]
    infos = {topic: info_fields(bag.first(topic)) for topic in info_topics}
    streams = [
        _with_info(_stream(bag, topic), infos)
        for topic in sorted(bag.types)
        if bag.types[topic] in _IMAGE_TYPES
    ]
    if not streams:
        others = ", ".join(sorted(bag.types)) or "no messages"
        raise UserError(f"it holds {others} and no Image or CompressedImage; record the camera's topics")
    listing = ", ".join(f"{stream.topic} ({stream.encoding})" for stream in streams)
    if not named:
        return _only_choice(streams, listing)
    chosen = []
    for name in named:
        if not (forms := [one for one in streams if full.get(name) == one.topic or name == one.name]):
            if full.get(name) not in infos:
                raise UserError(f"it has no image topic {name}; give `topics=` from {listing}")
        else:
            chosen.append(min(forms, key=lambda stream: stream.rank))
    chosen.sort(key=lambda stream: not stream.is_depth)
    if not 1 <= len(chosen) <= 2 or (len(chosen) == 2 and chosen[1].is_depth):
        raise UserError(f"give `topics=` as DEPTH, DEPTH,COLOUR or LEFT,RIGHT, from {listing}")
    if chosen[0].is_depth and len(chosen) == 1:
        chosen += _colour_of(chosen[0], streams)
    for index, topic in enumerate([full[name] for name in named if full.get(name) in infos][: len(chosen)]):
        chosen[index] = replace(chosen[index], info_topic=topic, info=infos[topic])
    return chosen


def _stream(bag: Bag, topic: str) -> Stream:
    message, shape = bag.first(topic), None
    with contextlib.suppress(UserError):  # It matters only if this stream is chosen.
        shape = decode(message).shape[:2]
    name = "/" + _TRANSPORT.sub("", topic).strip("/")
    return Stream(topic, name, frame_name(message.header.frame_id), encoding_of(message), shape)


def _with_info(stream: Stream, infos: dict[str, dict[str, Any]]) -> Stream:
    """By convention the camera_info lies beside the image. Failing that, it is of the same frame and size."""
    folder = stream.name.rpartition("/")[0]
    places = (
        f"{stream.name}/camera_info",
        f"{folder}/camera_info",
        f"{folder.removesuffix('/image')}/info/camera_info",
    )
    found = [topic for place in places for topic in infos if "/" + topic.strip("/") == place]
    if not found:
        found = [
            topic
            for topic, info in infos.items()
            if (frame_name(info["header"]["frame_id"]), (info["height"], info["width"]))
            == (stream.frame_id, stream.shape)
        ]
        if any(infos[topic] != infos[found[0]] for topic in found):
            return stream
    return replace(stream, info_topic=found[0], info=infos[found[0]]) if found else stream


def _only_choice(streams: list[Stream], listing: str) -> list[Stream]:
    streams = sorted(streams, key=lambda stream: (stream.shape is None, stream.info is None, stream.rank))
    views = [stream for stream in streams if _is_view(stream)]
    choices: dict[object, list[Stream]] = {}  # The best for each camera and kind.
    for depth in sorted(
        (one for one in streams if one.is_depth), key=lambda one: not _ALIGNED.search(one.name)
    ):
        choices.setdefault(("depth", _device(depth)), [depth, *_colour_of(depth, streams)])
    for left in views:
        rights = right_names(left.topic)
        if right := next((one for one in views if one.topic.casefold() in rights), None):
            choices.setdefault(("pair", left.frame_id or left.name.rpartition("/")[0]), [left, right])
    if not choices and len({view.name for view in views}) == 1:
        return views[:1]
    if len(choices) == 1:
        return next(iter(choices.values()))
    options = [f"`topics={','.join(stream.topic for stream in choice)}`" for choice in choices.values()]
    if options:
        raise UserError(f"it offers a choice of topics; give {' or '.join(options)}")
    raise UserError(f"it has no depth topic and no left and right ones; give `topics=` from {listing}")


def _is_view(stream: Stream) -> bool:
    return not (stream.is_depth or _NO_VIEW.search(stream.name))


def _device(depth: Stream) -> str:
    """What the plain and the aligned depth of one sensor share: their namespace, without that part."""
    parts = depth.name.split("/")
    index = next((at for at, part in enumerate(parts) if "depth" in part.lower()), len(parts) - 1)
    plain = re.fullmatch(r"(aligned_)?depth(_registered|_to_\w+)?", parts[index], re.IGNORECASE)
    rest = [part for part in parts[index + 1 : -1] if not _ALIGNED.search(part)]
    return "/".join(parts[:index] + rest) if plain and index < len(parts) - 1 else depth.name


def _colour_of(depth: Stream, streams: list[Stream]) -> list[Stream]:
    """The best image of the depth's own camera, if there is one."""
    aligned = [
        stream
        for stream in streams
        if _is_view(stream)
        and (stream.frame_id, stream.shape) == (depth.frame_id, depth.shape)
        and not (stream.info and depth.info and not np.allclose(stream.info["k"], depth.info["k"], atol=1))
    ]
    return sorted(aligned, key=lambda one: (one.is_rectified != depth.is_rectified, one.rank))[:1]
