"""Converting a set of frames to another format."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from pathlib import Path, PurePosixPath
from typing import Any

from ...geometry.errors import UserError
from ...system.machine import usable_cores
from ...system.processes import run_in_processes
from ...system.progress import OnProgress
from ..folder import find_frames
from .bop_writing import MAX_MODELS, MODELS_PER_PART, BopWriter
from .coco import CocoWriter
from .frame_writing import FrameFileWriter
from .jobs.journal import Journal, conversion_key
from .jobs.staging import staged
from .jobs.writing import Item, Writer
from .opening import open_frames
from .shards import ShardWriter
from .sileane_writing import sileane_writer
from .source import FrameSource

FORMATS = ("bop", "coco", "webdataset", "sileane", "frames")
FRAMES_PER_SHARD = 1000

_RESUMABLE = ("bop", "coco", "sileane")  # The others only copy, which is as quick as checking a copy.
_FRAMES_PER_WORKER = 16  # Fewer do not pay for starting a process.


@dataclass(frozen=True)
class Converted:
    """How many frames were converted, and sentences for the user on what was decided or left out."""

    frames: int
    notes: list[str]


def convert(
    source: Path | str,
    out: Path | str,
    to: str,
    *,
    split: str = "train",
    models_per_part: int = MODELS_PER_PART,
    frames_per_shard: int = FRAMES_PER_SHARD,
    sensor: str | None = None,
    workers: int | None = None,
    on_progress: OnProgress | None = None,
) -> Converted:
    """Write a set of frames in another format. The output folder appears only when it is complete.

    Args:
        source: A folder of frames, or anything else that `open_frames` reads.
        out: A new or empty folder.
        to: "bop", "coco", "webdataset", "sileane" or "frames". The same call resumes a long conversion of
            frame files to BOP, COCO or Siléane.
        split: BOP's split folder, such as "val".
        models_per_part: BOP: another data set starts after so many models.
        frames_per_shard: WebDataset: frames in each tar file.
        sensor: The camera to read, where the source is a BOP set of several.
        workers: Processes; by default one for each core.
        on_progress: Called with the frames done and their total.

    Returns:
        The number of `frames`, and `notes` for the user.
    """
    to, out = to.lower().replace("é", "e"), Path(out)
    if to not in FORMATS:
        raise UserError(f"there is no format {to!r}; use {', '.join(FORMATS)}")
    if not re.fullmatch(r"(train|val|test)(_\w+)?", split):
        raise UserError(f"the split is {split!r}; use train, val or test, or a name such as train_synt")
    if not 1 <= models_per_part <= MAX_MODELS:
        raise UserError(f"`models_per_part=` is {models_per_part}; give 1 to {MAX_MODELS:,}")
    if frames_per_shard < 1 or (workers is not None and workers < 1):
        raise UserError("`frames_per_shard=` and `workers=` must be 1 or more")
    if to != "bop" and (split, models_per_part) != ("train", MODELS_PER_PART):
        raise UserError(f"`split=` and `models_per_part=` are for BOP; leave them out for {to}")
    if to != "webdataset" and frames_per_shard != FRAMES_PER_SHARD:
        raise UserError(f"`frames_per_shard=` is for WebDataset; leave it out for {to}")
    if to == "frames" and Path(source).resolve() in out.resolve().parents and find_frames(source):
        raise UserError(f"frames in {out} would count as more frames of {source}; give an `out=` outside it")
    frames = open_frames(source, sensor=sensor)
    key = conversion_key(frames, to, split, models_per_part) if to in _RESUMABLE else None
    with staged(out, key) as (folder, journal_file), ExitStack() as files:
        writers: dict[str, Callable[[], Writer]] = {
            "bop": partial(BopWriter, folder, files, split, models_per_part, frames.root),
            "coco": partial(CocoWriter, folder, files),
            "webdataset": partial(ShardWriter, folder, files, frames_per_shard),
            "sileane": partial(sileane_writer, folder, files, frames),
            "frames": partial(FrameFileWriter, folder, files, frames, out),
        }
        writer = writers[to]()
        workers = workers or min(usable_cores(), len(frames) // _FRAMES_PER_WORKER)
        journal = Journal(journal_file) if key else None

        def plan(index: int, item: Item) -> Callable[[], Any] | None:
            job = writer.plan(item)
            return None if journal and journal.has(index, item) else job

        jobs = starmap(plan, enumerate(_items(frames)))
        with closing(run_in_processes(jobs, workers if writer.parallel else 1)) as results:
            for index, result in enumerate(results):
                writer.add(journal.record(index, result) if journal else result)
                if on_progress:
                    on_progress(index + 1, len(frames))
        journal_file.unlink(missing_ok=True)  # `finish` moves files, so it cannot be resumed.
        writer.finish()
    if writer.boxes_for_meshes:
        writer.notes.append(f"meshes with no stored model, whose box stands in: {writer.boxes_for_meshes:,}")
    return Converted(len(frames), frames.notes + writer.notes)


def _items(frames: FrameSource) -> Iterator[Item]:
    for name in frames:
        if ".." in PurePosixPath(name.replace("\\", "/")).parts or Path(name).anchor or not name:
            raise UserError(
                f"{frames.path(name)}: the name {name!r} leads out of the folder; rename the frame"
            )
        yield Item(name, frames.path(name).absolute(), frames[name])
