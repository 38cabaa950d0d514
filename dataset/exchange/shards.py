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

from ..formats.encoding import SAMPLE_KINDS
from ..formats.location import without_location
from ..frame import NEGATIVE, frame_to_json
from ..images import read_bytes
from ..models import MODEL_KEY, model_file, read_model
from .jobs.writing import Item, Writer, put, to_json

_UNSAFE = re.compile(r"[%.]|^_(?=_)")  # WebDataset ends a key at its first dot, and skips __such__ names.

_Members = tuple[dict[str, bytes], dict[str, Path]]
"""A frame's own files, and the models that its shard needs once, by their names in the shard."""


class ShardWriter(Writer):
    parallel = False

    def __init__(self, out: Path, files: ExitStack, frames_per_shard: int) -> None:
        super().__init__(out, files)
        self._size = frames_per_shard
        self._models: set[str] = set()
        self._shards: list[dict[str, Any]] = []

    def plan(self, item: Item) -> Callable[[], _Members]:
        return partial(_members, item)

    def add(self, result: _Members) -> None:
        members, models = result
        if not self._shards or self._shards[-1]["nsamples"] == self._size:
            self.files.close()
            self._shards.append({"url": f"shard-{len(self._shards):06d}.tar", "nsamples": 0})
            self._tar = self.files.enter_context(tarfile.TarFile(self.out / self._shards[-1]["url"], "w"))
            self._models.clear()
        added = {name: read_bytes(file) for name, file in models.items() if name not in self._models}
        self._models.update(added)
        for name, data in (added | members).items():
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


def _members(item: Item) -> _Members:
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
    objects, models = list(item.frame.objects), {}
    for index, obj in enumerate(objects):
        if model := model_file(obj, item.path):
            read_model(model)  # Refuses a damaged one.
            name = f"__models__/{model.name}"
            models[name] = model
            objects[index] = replace(obj, extra=obj.extra | {MODEL_KEY: "../" * key.count("/") + name})
    frame = replace(item.frame, files=files, objects=tuple(objects))
    return {f"{key}.json": frame_to_json(frame).encode()} | members, models
