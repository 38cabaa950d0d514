"""Writing WebDataset shards: tar files that unpack to a folder of frames."""

from __future__ import annotations

import io
import re
import tarfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from ..encoding import NEGATIVE, SAMPLE_KINDS
from ..frame import frame_to_json
from ..images import read_bytes
from ..location import without_location
from .jobs.writing import Item, Writer, put, to_json

_UNSAFE = re.compile(r"[%.]|^_(?=_)")  # WebDataset ends a key at its first dot, and skips __such__ names.


class ShardWriter(Writer):
    parallel = False

    def __init__(self, out: Path, files: ExitStack, frames_per_shard: int) -> None:
        super().__init__(out, files)
        self._size = frames_per_shard
        self._shards: list[dict[str, Any]] = []

    def plan(self, item: Item) -> Callable[[], dict[str, bytes]]:
        return partial(_members, item)

    def add(self, result: dict[str, bytes]) -> None:
        if not self._shards or self._shards[-1]["nsamples"] == self._size:
            self.files.close()
            self._shards.append({"url": f"shard-{len(self._shards):06d}.tar", "nsamples": 0})
            self._tar = self.files.enter_context(tarfile.TarFile(self.out / self._shards[-1]["url"], "w"))
        for name, data in result.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            self._tar.addfile(member, io.BytesIO(data))
        self._shards[-1]["nsamples"] += 1

    def finish(self) -> None:
        self.files.close()
        shards = [shard | {"filesize": (self.out / shard["url"]).stat().st_size} for shard in self._shards]
        index = {"__kind__": "wids-shard-index-v1", "wids_version": 1, "shardlist": shards}
        put(self.out / "shards.json", to_json(index))


def _escaped(text: str) -> str:
    return _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", text)


def _members(item: Item) -> dict[str, bytes]:
    key, members, files = _escaped(item.name), {}, {}
    for kind, file in item.frame.files.items():
        if kind in ("left", "right"):
            suffix = item.view_suffix(kind)
            data = item.view(kind, suffix)
        else:
            suffix = PurePosixPath(file).suffix.lower()
            data = (
                item.stored(kind)
                if kind in (*SAMPLE_KINDS, NEGATIVE)
                else without_location(read_bytes(item.path.parent / file))
            )
        name = f"{key}.{_escaped(kind).replace('/', '%2F')}{suffix}"
        members[name], files[kind] = data, PurePosixPath(name).name
    return {f"{key}.json": frame_to_json(replace(item.frame, files=files)).encode()} | members
