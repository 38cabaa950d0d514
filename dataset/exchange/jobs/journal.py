"""What a long conversion has written, so that the same command can resume."""

from __future__ import annotations

import importlib.metadata
import json
import time
from pathlib import Path
from typing import Any

import psutil

from ....system.digests import digest, file_stamp
from ..source import FrameFiles, FrameSource
from .writing import Item, to_json

SECONDS = 20.0
"""Between writes to the journal: the most work that an interruption loses."""

_FLUSH_SECONDS = 60  # A system puts written files on the disk within about half of this.


def conversion_key(frames: FrameSource, *options: Any) -> str | None:
    """Equal for two conversions that write files of the same names. None if the source cannot tell."""
    if type(frames) is not FrameFiles:
        return None
    contents = (digest(name, frames.path(name).read_bytes()) for name in frames)
    return digest(importlib.metadata.version("primitivepose"), options, *contents)


class Journal:
    """A line for each finished frame: a digest of its name and file stamps, the time, and its result."""

    def __init__(self, path: Path) -> None:
        self._path, self._due = path, time.monotonic() + SECONDS
        self._waiting: list[str] = []
        self._keys: dict[int, str] = {}
        self._offsets = _read_offsets(path) if path.exists() else {}

    def has(self, index: int, item: Item) -> bool:
        """Whether the frame is done. To be asked before it is converted, and followed by `record`."""
        stamps = (file_stamp(item.path.parent / name) for name in item.frame.files.values())
        self._keys[index] = digest(item.name, *stamps)
        return self._keys[index] in self._offsets

    def record(self, index: int, result: Any) -> Any:
        """The earlier result of a frame that was done; else this one, which is noted."""
        key = self._keys.pop(index)
        if key in self._offsets:
            with self._path.open("rb") as file:
                file.seek(self._offsets[key])
                return json.loads(file.readline().split(b" ", 2)[2])
        self._waiting.append(f"{key} {time.time():.0f} {to_json(result)}\n")
        if time.monotonic() >= self._due:
            with self._path.open("a", encoding="ascii") as file:
                file.writelines(self._waiting)
            self._waiting, self._due = [], time.monotonic() + SECONDS
        return result


def _read_offsets(path: Path) -> dict[str, int]:
    """Where each line starts. A torn line is cut off, and so is work that a power cut may have lost."""
    offsets, offset, modified = {}, 0, path.stat().st_mtime
    trusted_until = modified - _FLUSH_SECONDS if modified < psutil.boot_time() else float("inf")
    with path.open("r+b") as file:
        for line in file:
            if not line.endswith(b"\n") or b"\0" in line or int(line.split(b" ", 2)[1]) > trusted_until:
                break
            offsets[line.split(b" ", 1)[0].decode()] = offset
            offset += len(line)
        file.truncate(offset)
    return offsets
