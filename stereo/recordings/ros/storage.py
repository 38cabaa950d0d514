"""A bag's messages by topic, whatever holds them."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from ....geometry.errors import UserError
from ..names import find_files
from . import salvage

_SHARED_BYTES = 32 << 20

logger = logging.getLogger(__name__)


class Bag(ExitStack):
    """A ROS 1 or ROS 2 bag, open until its `with` block ends. `types` has each topic's message type.

    rosbags needs the index that a recorder writes last. A file without one is read from its start instead,
    unless `indexed_only` leaves it empty.
    """

    def __init__(self, path: Path, indexed_only: bool = False) -> None:
        super().__init__()
        self.path, self.types = path, dict[str, str]()
        self._ros1 = path.is_file() and path.suffix.lower() in (".bag", ".active")
        self._store = get_typestore(Stores.EMPTY if self._ros1 else Stores.ROS2_HUMBLE)
        self._definitions: dict[str, str] = {}
        self._parts: list[rosbag1.Reader | rosbag2.Reader | Path] = []
        if not self._open(path) and not indexed_only:
            for file in find_files(path, (".mcap", ".db3")) if path.is_dir() else [path]:
                if file == path or not self._open(file):
                    self._open_unindexed(file)
            if not self.types:
                raise UserError(f"{path} is not a ROS bag, or is cut off before its first message")
            if any(isinstance(part, Path) for part in self._parts) or not (path / "metadata.yaml").exists():
                logger.warning("%s is cut off or was not closed; the messages that it holds are read.", path)

    def first(self, topic: str) -> Any:
        with closing(self.messages(topic)) as messages:  # type: ignore[type-var]
            return next(messages, (0, None))[1]

    def messages(self, topic: str) -> Iterator[tuple[float, Any]]:
        """(seconds when it was recorded, message), in order. Several topics can be read side by side."""
        kind = self.types[topic]
        try:
            if self._ros1 and kind not in self._store.types:
                self._store.register(get_types_from_msg(self._definitions[kind], kind))
            deserialize = self._store.deserialize_ros1 if self._ros1 else self._store.deserialize_cdr
            for part in self._parts:
                for time, data in _stored(part, topic):
                    yield time / 1e9, deserialize(data, kind)
        except Exception as error:  # Each storage and compression library has errors of its own.
            raise UserError(f"{topic} is damaged ({error}); copy the bag again") from None

    def _open(self, path: Path) -> bool:
        databases = list(path.glob("*.db3")) if path.is_dir() else [path] if path.suffix == ".db3" else []
        if any(map(salvage.has_journal, databases)):
            return False
        if any(set(str(file)) & set("#?%") for file in databases):  # rosbags puts the path in a URI as it is.
            if path.is_dir():
                return False
            link = Path(self.enter_context(TemporaryDirectory()), "bag.db3")
            link.symlink_to(path.absolute())
            path = link
        try:
            reader = rosbag1.Reader(path) if self._ros1 else rosbag2.Reader(path)
            reader.open()
        except PermissionError:
            raise UserError(f"cannot read {path}; change its permissions") from None
        except Exception:  # As above.
            return False
        self.callback(reader.close)
        if isinstance(reader, rosbag1.Reader):
            _share_chunks(reader)
        self._parts.append(reader)
        for connection in reader.connections:
            if connection.msgcount:
                self.types[connection.topic] = connection.msgtype
                self._definitions[connection.msgtype] = connection.msgdef.data
        return True

    def _open_unindexed(self, path: Path) -> None:
        self._parts.append(path)
        for topic, _, _ in salvage.records(path):
            self.types[topic.name], self._definitions[topic.type] = topic.type, topic.definition


def _share_chunks(reader: rosbag1.Reader) -> None:
    """Topics that are read side by side lie in the same chunks, which rosbags would unpack for each anew."""
    recent: dict[int, bytes] = {}

    def unpack(position: int, decompress: Callable[[bytes], bytes], data: bytes) -> bytes:
        recent[position] = recent.pop(position, b"") or decompress(data)
        while len(recent) > 1 and sum(map(len, recent.values())) > _SHARED_BYTES:
            del recent[next(iter(recent))]
        return recent[position]

    for position, chunk in reader.chunks.items():
        reader.chunks[position] = chunk._replace(decompressor=partial(unpack, position, chunk.decompressor))


def _stored(part: rosbag1.Reader | rosbag2.Reader | Path, topic: str) -> Iterator[tuple[int, bytes]]:
    if isinstance(part, Path):
        yield from ((time, data) for found, time, data in salvage.records(part) if found.name == topic)
    elif connections := [connection for connection in part.connections if connection.topic == topic]:
        yield from ((time, data) for _, time, data in part.messages(connections))
