"""Which frames a folder still lacks, from its listings alone, so that a huge set resumes at once."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...dataset.folder import DAMAGED, FRAMES_PER_FOLDER, frame_path
from ...dataset.formats.encoding import image_ending
from ...dataset.frame import NEGATIVE
from ...system.files import PARTIAL
from .settings import RunSettings, Shard


@dataclass
class Inventory:
    """The frames of `shard` in the ranges `missing`; `damaged` counts those that have a frame file.

    `debris` is what a killed run left of frames that it had not finished.
    """

    shard: Shard
    missing: list[range] = field(default_factory=list)
    damaged: int = 0
    debris: list[Path] = field(default_factory=list)

    def __len__(self) -> int:
        return sum(self.shard.size(span.stop) - self.shard.size(span.start) for span in self.missing)

    def __iter__(self) -> Iterator[int]:
        return (index for span in self.missing for index in self.shard.frames(span))

    def scenes(self) -> Iterator[list[int]]:
        """The same frames, scene by scene."""
        return (
            list(frames) for _, frames in itertools.groupby(self, lambda index: index // self.shard.views)
        )


def take_inventory(out: Path, settings: RunSettings, shard: Shard, n: int) -> Inventory:
    """The frames of `shard` below `n` that lack a file, or that `verify` has marked as damaged."""
    endings = [".json", *(image_ending(kind, png=settings.png) for kind in settings.keep)]
    optional = image_ending(NEGATIVE, png=True)
    ours = re.compile(rf"\.?([0-9]{{6,}})(?:{'|'.join(map(re.escape, [*endings, optional]))})({PARTIAL})?")
    inventory = Inventory(shard)
    for start in range(0, n, FRAMES_PER_FOLDER):
        span = range(start, min(start + FRAMES_PER_FOLDER, n))
        folder = frame_path(out, start).parent
        if shard.size(span.stop) == shard.size(start) or not folder.is_dir():
            inventory.missing.append(span)
            continue
        listed = set(os.listdir(folder))  # noqa: PTH208 - a Path for each of millions of names is slow
        names = listed.copy()
        for index in shard.frames(span):
            stem = f"{index:06d}"
            files = [stem + ending for ending in endings]
            if names.issuperset(files) and f".{stem}{DAMAGED}" not in names:
                names.difference_update(files)
            else:
                inventory.missing.append(range(index, index + 1))
                inventory.damaged += files[0] in names
        for found in filter(None, map(ours.fullmatch, names)):
            if shard.owns(int(found[1])) and (found[2] or f"{found[1]}.json" not in listed):
                inventory.debris.append(folder / found[0])
    return inventory
