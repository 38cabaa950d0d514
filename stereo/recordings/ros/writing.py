"""Results as a bag, for RViz and Foxglove."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ....dataset.folder import find_frames
from ....dataset.frame import Frame, read_frame
from ....geometry.errors import UserError
from ....system.extras import require_extra
from ....system.files import PARTIAL, check_writable, writing
from .results import FrameMessages, typestore

DETECTIONS, MARKERS = "/primitivepose/detections", "/primitivepose/markers"

_SUFFIXES = (".mcap", ".db3", ".bag")
_UNSTAMPED_STEP = 10**8  # Nanoseconds between frames that have no stamp.


def check_bag(path: Path | str) -> None:
    """Refuse, before any work, a name that `write_bag` cannot or may not write."""
    path = Path(path)
    if path.suffix not in _SUFFIXES or path.is_dir():
        raise UserError(f"cannot write a bag to {path}; end its name in .mcap, .db3 or, for ROS 1, .bag")
    require_extra("ros", "writing a bag")
    check_writable(path.parent)
    if path.exists() and not holds_results(path):
        raise UserError(f"{path} exists and is not a bag of results, so it is kept; write somewhere else")


def holds_results(path: Path) -> bool:
    """Whether a file is a bag of `write_bag`'s, with nothing else in it."""
    from .storage import Bag

    with Bag(path, indexed_only=True) as bag:
        topics = set(bag.types)
    return topics - {"/tf"} == {DETECTIONS, MARKERS}


def write_bag(frames: Path | str | Iterable[Frame | Path | str], path: Path | str) -> None:
    """Write frames' boxes as a ROS bag, whole or not at all.

    It has /primitivepose/detections (`vision_msgs/Detection3DArray`), /primitivepose/markers and, for frames
    with a pose, /tf. Frames from a bag keep their image's stamp and frame id, so the two play together.

    Args:
        frames: A folder of frame files, or frames or their files in order. They are read one at a time.
        path: A .mcap or .db3 file for ROS 2, or a .bag for ROS 1. Only a bag of results is replaced.
    """
    path = Path(path)
    check_bag(path)
    from rosbags import rosbag1, rosbag2

    frames = find_frames(frames) if isinstance(frames, Path | str) else frames
    # Not beside `path`: rosbags puts a database's path in a URI as it is, which a # or ? would cut short.
    with writing(path), tempfile.TemporaryDirectory() as scratch:
        if ros1 := path.suffix == ".bag":
            writer: Any = rosbag1.Writer(Path(scratch, "results.bag"))
        else:
            plugin = rosbag2.StoragePlugin["MCAP" if path.suffix == ".mcap" else "SQLITE3"]
            writer = rosbag2.Writer(Path(scratch, "results"), version=8, storage_plugin=plugin)
        with writer:
            _write_frames(writer, frames, ros1)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}{PARTIAL}")
        shutil.move(next(Path(scratch).rglob(f"*{path.suffix}")), partial)
        partial.replace(path)


def _write_frames(writer: Any, frames: Iterable[Frame | Path | str], ros1: bool) -> None:
    store = typestore(ros1)
    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
    kinds = {DETECTIONS: "vision_msgs/msg/Detection3DArray", MARKERS: "visualization_msgs/msg/MarkerArray"}
    connections = {
        topic: writer.add_connection(topic, kind, typestore=store) for topic, kind in kinds.items()
    }
    for number, given in enumerate(frames, start=1):
        frame = given if isinstance(given, Frame) else read_frame(given)
        made = FrameMessages.for_bag(frame, ros1, number * _UNSTAMPED_STEP)
        for topic, message in {
            "/tf": made.transforms(),
            DETECTIONS: made.detections(),
            MARKERS: made.markers(),
        }.items():
            if message is not None:
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
                writer.write(connections[topic], made.time, serialize(message, message.__msgtype__))
