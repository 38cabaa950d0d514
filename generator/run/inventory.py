"""Which frames a folder still lacks, from its listings alone, so that a huge set resumes at once."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...dataset.encoding import NEGATIVE, image_ending
from ...dataset.folder import DAMAGED, FRAMES_PER_FOLDER, frame_path
from ...system.files import PARTIAL
from .settings import RunSettings, Shard


@dataclass
class Inventory:
    """`missing` holds runs of frame numbers; `damaged` counts those that have a frame file all the same.

    `debris` is what a killed run left of frames that it had not finished.
    """

    missing: list[range] = field(default_factory=list)
    damaged: int = 0
    debris: list[Path] = field(default_factory=list)

    def __len__(self) -> int:
        return sum(map(len, self.missing))

    def __iter__(self) -> Iterator[int]:
        return (index for run in self.missing for index in run)


def take_inventory(out: Path, settings: RunSettings, shard: Shard, n: int) -> Inventory:
    """The frames of `shard` below `n` that lack a file, or that `verify` has marked as damaged."""
    endings = [".json", *(image_ending(kind, png=settings.png) for kind in settings.keep)]
    optional = image_ending(NEGATIVE, png=True)
    ours = re.compile(rf"\.?([0-9]{{6,}})(?:{'|'.join(map(re.escape, [*endings, optional]))})({PARTIAL})?")
    inventory = Inventory()
    for start in range(0, n, FRAMES_PER_FOLDER):
        first = start + (shard.index - start) % shard.count
        wanted = range(first, min(start + FRAMES_PER_FOLDER, n), shard.count)
        folder = frame_path(out, start).parent
        if not wanted or not folder.is_dir():
            inventory.missing.append(wanted)
            continue
        listed = set(os.listdir(folder))  # noqa: PTH208 - a Path for each of millions of names is slow
        names = listed.copy()
        for index in wanted:
            stem = f"{index:06d}"
            files = [stem + ending for ending in endings]
            if names.issuperset(files) and f".{stem}{DAMAGED}" not in names:
                names.difference_update(files)
            else:
                inventory.missing.append(range(index, index + 1))
                inventory.damaged += files[0] in names
        for found in filter(None, map(ours.fullmatch, names)):
            mine = int(found[1]) % shard.count == shard.index
            if mine and (found[2] or f"{found[1]}.json" not in listed):
                inventory.debris.append(folder / found[0])
    return inventory
