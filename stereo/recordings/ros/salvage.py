"""The whole messages in a bag's file that was cut off or never closed, read from its start."""

from __future__ import annotations

import bz2
import contextlib
import io
import sqlite3
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import lz4.frame  # type: ignore[import-untyped]
from rosbags.rosbag1.reader import Header, ReaderError, RecordType
from rosbags.typesys.msg import normalize_msgtype

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_MAX_RECORD_BYTES = 1 << 28
_DECOMPRESSORS: dict[str, Any] = {
    "bz2": bz2.BZ2Decompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "zstd": zstd.ZstdDecompressor,
}
_ROS1_MAGIC, _MCAP_MAGIC = b"#ROSBAG V2.0\n", b"\x89MCAP0\r\n"
_MCAP_SCHEMA, _MCAP_CHANNEL, _MCAP_MESSAGE, _MCAP_CHUNK = 3, 4, 5, 6
_DAMAGE = (EOFError, KeyError, OSError, RuntimeError, ValueError, struct.error, ReaderError, zstd.ZstdError)


class Topic(NamedTuple):
    """`definition` is the text of the message type, which only ROS 1 needs."""

    name: str
    type: str
    definition: str = ""


Record = tuple[Topic, int, bytes]
"""A message's topic, the nanosecond when it was recorded, and its bytes."""


def records(path: Path) -> Iterator[Record]:
    """Every message up to the first that is not whole; none if the file is no bag."""
    with contextlib.suppress(*_DAMAGE, sqlite3.Error), path.open("rb") as file:
        start = file.read(len(_ROS1_MAGIC))
        if start == _ROS1_MAGIC:
            yield from _ros1(file, {})
        elif start.startswith(_MCAP_MAGIC):
            file.seek(len(_MCAP_MAGIC))
            yield from _mcap(file, {}, {})
        elif start.startswith(b"SQLite"):
            yield from _sqlite(path)


def has_journal(path: Path) -> bool:
    """Whether an SQLite file's last messages are still in the write-ahead log beside it."""
    journal = path.with_name(f"{path.name}-wal")
    return journal.is_file() and journal.stat().st_size > 0


def _ros1(file: IO[bytes], topics: dict[int, Topic]) -> Iterator[Record]:
    while file.read(1):
        file.seek(-1, io.SEEK_CUR)
        header = Header.read(file)  # type: ignore[arg-type]
        kind = header.get_uint8("op")
        if kind == RecordType.CONNECTION:
            fields = Header.read(file)  # type: ignore[arg-type]
            topics[header.get_uint32("conn")] = Topic(
                header.get_string("topic"),
                normalize_msgtype(fields.get_string("type")),
                fields.get_string("message_definition"),
            )
            continue
        (size,) = _unpack("<I", file)
        if kind == RecordType.MSGDATA:
            yield topics[header.get_uint32("conn")], header.get_time("time"), _read(file, size)
        elif kind != RecordType.CHUNK:
            file.seek(size, io.SEEK_CUR)
        elif (compression := header.get_string("compression")) != "none":  # Else its records simply follow.
            yield from _ros1(_decompressed(file, size, compression), topics)


def _mcap(file: IO[bytes], types: dict[int, str], topics: dict[int, Topic]) -> Iterator[Record]:
    while kind := file.read(1):
        (size,) = _unpack("<Q", file)
        if kind[0] == _MCAP_CHUNK:
            _read(file, 28)  # Its first and last time, its size and its checksum.
            compression, (size,) = _text(file), _unpack("<Q", file)
            if compression:  # Else its records simply follow.
                yield from _mcap(_decompressed(file, size, compression), types, topics)
            continue
        record = io.BytesIO(_read(file, size))
        if kind[0] == _MCAP_SCHEMA:
            (schema,) = _unpack("<H", record)
            types[schema] = _text(record)
        elif kind[0] == _MCAP_CHANNEL:
            channel, schema = _unpack("<HH", record)
            topics[channel] = Topic(_text(record), types.get(schema, ""))
        elif kind[0] == _MCAP_MESSAGE:
            channel, _, time, _ = _unpack("<HIQQ", record)
            yield topics[channel], time, record.read()


def _sqlite(path: Path) -> Iterator[Record]:
    uri = path.absolute().as_uri() + ("?mode=ro" if has_journal(path) else "?immutable=1")
    with contextlib.closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as database:
        database.execute("PRAGMA writable_schema = ON")  # Else a file shorter than it says does not open.
        topics = {
            key: Topic(name, kind)
            for key, name, kind in database.execute("SELECT id, name, type FROM topics")
        }
        for key, time, data in database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id"):
            yield topics[key], time, data


def _decompressed(file: IO[bytes], size: int, compression: str) -> IO[bytes]:
    """As much of a chunk as is there. One that was still being written has no size yet."""
    data = file.read(min(size or _MAX_RECORD_BYTES, _MAX_RECORD_BYTES))
    return io.BytesIO(_DECOMPRESSORS[compression]().decompress(data))


def _read(file: IO[bytes], size: int) -> bytes:
    if size > _MAX_RECORD_BYTES or len(data := file.read(size)) < size:
        raise EOFError
    return data


def _unpack(layout: str, file: IO[bytes]) -> tuple[int, ...]:
    return struct.unpack(layout, _read(file, struct.calcsize(layout)))


def _text(file: IO[bytes]) -> str:
    return _read(file, _unpack("<I", file)[0]).decode()
