"""What a long conversion has put on the disk, so that the same command can go on from there."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ....system.digests import code_digest, digest, file_stamp
from ...images import read_bytes
from ..source import FrameFiles, FrameSource
from .staging import sync
from .writing import Item, to_json

SECONDS = 20.0
"""Between entries in the journal: the most work that an interruption loses."""


def conversion_key(frames: FrameSource, *options: Any) -> str | None:
    """Equal for two conversions that write files of the same names. None if the source cannot tell."""
    if type(frames) is not FrameFiles:
        return None
    key = digest(code_digest("dataset", "geometry"), options)
    for name in frames:
        key = digest(key, name, read_bytes(frames.path(name)))
    return key


class Journal:
    """A line for each frame whose files are on the disk: its place, its images' stamp and its result.

    A frame that is converted again, since its images have changed, gets a line at the end.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._due = path, time.monotonic() + SECONDS
        self._waiting: list[str] = []
        self._stamps: dict[int, str] = {}
        self._starts = dict(self._lines()) if path.exists() else {}

    def _lines(self) -> Iterator[tuple[tuple[int, str], int]]:
        """Where each line starts. What follows the last whole one is cut off."""
        with self._path.open("r+b") as file:
            start = 0
            for line in file:
                if not line.endswith(b"\n") or b"\0" in line:
                    break
                place, stamp, _ = line.split(b" ", 2)
                yield (int(place), stamp.decode()), start
                start += len(line)
            file.truncate(start)

    def has(self, place: int, item: Item) -> bool:
        """Whether the frame is done. To be asked before it is converted, and followed by `settle`."""
        stamp = digest(*(file_stamp(item.path.parent / name) for name in item.frame.files.values()))
        self._stamps[place] = stamp
        return (place, stamp) in self._starts

    def settle(self, place: int, result: Any) -> Any:
        """The earlier result of a frame that was done; else this one, which is entered."""
        stamp = self._stamps.pop(place)
        if (place, stamp) in self._starts:
            with self._path.open("rb") as file:
                file.seek(self._starts[place, stamp])
                return json.loads(file.readline().split(b" ", 2)[2])
        self._waiting.append(f"{place} {stamp} {to_json(result)}\n")
        if time.monotonic() >= self._due:
            sync(self._path.parent)
            with self._path.open("a", encoding="ascii") as file:
                file.writelines(self._waiting)
            self._waiting, self._due = [], time.monotonic() + SECONDS
        return result

    def close(self) -> None:
        """From here on the files are moved about, and an interrupted run starts again."""
        self._path.unlink(missing_ok=True)
