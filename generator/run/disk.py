"""Writing frames in the background, saying how much space they need, and stopping before it runs out."""

from __future__ import annotations

import contextlib
import itertools
import shutil
from collections import Counter, deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from rich.filesize import decimal

from ...dataset.folder import damage_mark, frame_path
from ...geometry.errors import UserError
from ...system.files import commit_files
from ...system.wording import counted

REPLACED = ".replaced"
"""The hidden folder of a set that keeps the files that a repair has replaced."""

_BLOCK = 4096
_THREADS = 4
_RESERVE_FRACTION = 0.02
_RESERVE_MOST = 500_000_000
_RESUME = "then run the same command to resume"


class FrameWriter:
    """Waits for the disk in threads, so that the workers need not; use it in a `with`."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self.written = 0
        self.measured = 0
        self.replaced = 0
        self._bytes: Counter[str] = Counter()
        self._threads = ThreadPoolExecutor(_THREADS)
        self._pending: deque[tuple[Future[int], int]] = deque()

    def __enter__(self) -> FrameWriter:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown()
        self.written += sum(future.exception() is None for future, _ in self._pending)

    def write(self, index: int, files: Mapping[str, bytes]) -> None:
        """Refuses a frame that would leave the disk with less than a small reserve."""
        path = frame_path(self.out, index)
        sizes = {_kind(name): -(-len(data) // _BLOCK) * _BLOCK for name, data in files.items()}
        self._bytes.update(sizes)
        self.measured += 1
        self.collect(leave=2 * _THREADS)
        size, space = sum(sizes.values()), shutil.disk_usage(self.out)
        promised = sum(size for _, size in self._pending)
        if space.free - promised - size < min(space.total * _RESERVE_FRACTION, _RESERVE_MOST):
            raise UserError(
                f"the disk of {self.out} is almost full ({decimal(space.free)} free); "
                f"free some space or move the folder, {_RESUME}"
            )
        self._pending.append((self._threads.submit(_store, path, files), size))

    def collect(self, leave: int | None = None) -> None:
        """Count the frames that are on disk, waiting until no more than `leave` are still on their way."""
        while self._pending and (
            self._pending[0][0].done() or (leave is not None and len(self._pending) > leave)
        ):
            try:
                self.replaced += self._pending[0][0].result()
            except OSError as error:
                raise UserError(
                    f"cannot write to {self.out}: {error.strerror}; free space or put that right, {_RESUME}"
                ) from None
            self._pending.popleft()
            self.written += 1

    def forecast(self, frames: int, png: bool) -> list[str]:
        """Lines on the space that this run's `frames` need, judged by those so far."""
        need = {kind: size * frames // self.measured for kind, size in self._bytes.most_common()}
        total, free = sum(need.values()), shutil.disk_usage(self.out).free
        lines = [
            f"disk space: about {decimal(total)} needed for {counted(frames, 'frame')} "
            f"({decimal(total // frames)} each), {decimal(free)} free"
        ]
        images = [f"{kind} {decimal(size)}" for kind, size in need.items() if kind]
        if images:
            jpeg = ", or drop `png=`" if png else ""
            lines.append(f"to store less, leave kinds out with `keep=` ({', '.join(images)}){jpeg}")
        if total - self._bytes.total() > free:
            lines.append(
                f"warning: only about {self.measured + free * frames // total:,} frames fit; "
                "the run will stop before the disk is full, and can then be resumed"
            )
        return lines


def _store(path: Path, files: Mapping[str, bytes]) -> int:
    """Returns how many files of a damaged frame were set aside.

    The frame file goes last, as without it the next run would clear the images away as leftovers.
    """
    kept = sum(_set_aside(path.with_name(name), data) for name, data in files.items()) if path.exists() else 0
    commit_files(path.parent, files)
    damage_mark(path).unlink(missing_ok=True)
    return kept


def _set_aside(file: Path, fresh: bytes) -> bool:
    """Keep a file that differs from its replacement: an edit made on purpose looks just like damage."""
    with contextlib.suppress(OSError):
        if not file.exists() or file.read_bytes() == fresh:
            return False
    folder = file.parents[1] / REPLACED / file.parent.name
    folder.mkdir(parents=True, exist_ok=True)
    names = (f"{file.stem}.{count}{file.suffix}" if count > 1 else file.name for count in itertools.count(1))
    shutil.move(file, next(folder / name for name in names if not (folder / name).exists()))
    return True


def _kind(name: str) -> str:
    """Empty for the frame file."""
    return Path(name).stem.partition("_")[2].removeprefix("negative_")
