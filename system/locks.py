"""Keeping two runs out of one place. The system drops a lock when its process ends, however it ends."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from ..geometry.errors import UserError
from .files import writing


@contextlib.contextmanager
def locked(path: Path, busy: str, wait: float = 0) -> Iterator[None]:
    """Hold the lock file `path`, making its folder. Raises `busy` if it stays taken for `wait` seconds."""
    with writing(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(path).acquire(timeout=wait)
        except Timeout:
            raise UserError(busy) from None
    with lock:
        yield


def locked_folder(out: Path) -> contextlib.AbstractContextManager[None]:
    """Keep other runs of any command out of the output folder `out`, which is made if need be."""
    return locked(out / ".lock", f"another run is writing to {out}; wait for it, or write somewhere else")
