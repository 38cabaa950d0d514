"""Converting a set of frames to another format."""

from __future__ import annotations

import os
import re
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import cv2
import loky
import psutil

from ...geometry.errors import UserError
from .bop_writing import MAX_MODELS, MODELS_PER_PART, BopWriter
from .coco import CocoWriter
from .frame_writing import FrameWriter
from .opening import open_frames
from .shards import ShardWriter
from .sileane_writing import sileane_writer
from .source import FrameSource
from .staging import staged
from .writing import Item, Writer

FORMATS = ("bop", "coco", "webdataset", "sileane", "frames")

_FRAMES_PER_WORKER = 16  # Fewer do not pay for starting a process.
_WORKER_SETTINGS = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Or glibc hands each freed picture back to the system, and a fifth of the time goes on page faults.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}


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
    frames_per_shard: int = 1000,
    sensor: str | None = None,
    workers: int | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Converted:
    """Write the frames at `source` (see `open_frames`) to the new folder `out`, in one of `FORMATS`.

    The folder appears only when it is whole. `split` and `models_per_part` are for BOP, and
    `frames_per_shard` is for WebDataset. `workers` is by default one process for each core.
    `on_progress` gets the frames done and their total.
    """
    to, out = to.lower().replace("é", "e"), Path(out)
    if to not in FORMATS:
        raise UserError(f"there is no format {to!r}; use {', '.join(FORMATS)}")
    if not re.fullmatch(r"(train|val|test)(_\w+)?", split):
        raise UserError(f"the split is {split!r}; use train, val or test, or a name such as train_synt")
    if not 1 <= models_per_part <= MAX_MODELS:
        raise UserError(f"--models-per-part is {models_per_part}; give 1 to {MAX_MODELS:,}")
    if frames_per_shard < 1 or (workers is not None and workers < 1):
        raise UserError("--frames-per-shard and --workers must be 1 or more")
    frames = open_frames(source, sensor=sensor)
    with staged(out) as folder, ExitStack() as files:
        writers: dict[str, Callable[[], Writer]] = {
            "bop": partial(BopWriter, folder, files, split, models_per_part),
            "coco": partial(CocoWriter, folder, files),
            "webdataset": partial(ShardWriter, folder, files, frames_per_shard),
            "sileane": partial(sileane_writer, folder, files, frames),
            "frames": partial(FrameWriter, folder, files, frames, out),
        }
        writer = writers[to]()
        workers = workers or min(loky.cpu_count(), len(frames) // _FRAMES_PER_WORKER)
        with closing(
            _results(map(writer.plan, _items(frames)), workers if writer.parallel else 1)
        ) as results:
            for done, result in enumerate(results, start=1):
                writer.add(result)
                if on_progress:
                    on_progress(done, len(frames))
        writer.finish()
    return Converted(len(frames), frames.notes + writer.notes)


def _items(frames: FrameSource) -> Iterator[Item]:
    for name in frames:
        if ".." in PurePosixPath(name.replace("\\", "/")).parts or Path(name).anchor or not name:
            raise UserError(
                f"{frames.path(name)}: the name {name!r} leads out of the folder; rename the frame"
            )
        yield Item(name, frames.path(name).absolute(), frames[name])


def _results(jobs: Iterator[Callable[[], Any]], workers: int) -> Generator[Any, None, None]:
    """In order, with only a few jobs under way, so that memory stays flat."""
    if workers <= 1:
        yield from (job() for job in jobs)
        return
    pool = loky.ProcessPoolExecutor(
        workers, initializer=_start_worker, initargs=(os.getpid(),), env=_WORKER_SETTINGS
    )
    waiting: deque[Any] = deque()
    try:
        for job in jobs:
            waiting.append(pool.submit(job))
            if len(waiting) > 4 * workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except loky.BrokenProcessPool:
        raise UserError("a worker was killed, perhaps for lack of memory; give fewer --workers") from None
    finally:
        pool.shutdown(kill_workers=bool(waiting))


def _start_worker(main: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the main process's to handle.
    cv2.setNumThreads(1)
    threading.Thread(target=_leave_with, args=(main,), daemon=True).start()


def _leave_with(main: int) -> None:
    """A main process that is killed cannot end its workers."""
    with suppress(psutil.Error):
        psutil.Process(main).wait()
    os._exit(1)
