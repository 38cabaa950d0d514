"""Keeping two runs off the same frames."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from ...geometry.errors import UserError
from ...system.locks import locked
from .settings import Shard

_SHARD_LOCK = re.compile(r"\.lock-([0-9]+)-of-([0-9]+)")
_WAIT_SECONDS = 120


def folder_lock(out: Path) -> contextlib.AbstractContextManager[None]:
    """Held for a moment by a run that changes what the shards share."""
    return locked(
        out / ".lock", f"another command, or a suspended run, holds {out}; let it end", _WAIT_SECONDS
    )


@contextlib.contextmanager
def shard_lock(out: Path, shard: Shard) -> Iterator[None]:
    """Held for a whole run. Refuses if a living run has any of the same frames."""
    path = out / f".lock-{shard.index}-of-{shard.count}"
    with contextlib.ExitStack() as held:
        with folder_lock(out):
            for other in out.glob(".lock-*"):
                numbers = _SHARD_LOCK.fullmatch(other.name)
                if numbers and shard.overlaps(theirs := Shard(int(numbers[1]), int(numbers[2]))):
                    with locked(other, _busy(out, theirs)):
                        pass
                    other.unlink(missing_ok=True)  # Its run was killed.
            held.enter_context(locked(path, _busy(out, shard)))
        try:
            yield
        finally:
            with contextlib.suppress(OSError, UserError), folder_lock(out):
                held.close()
                path.unlink(missing_ok=True)


def _busy(out: Path, shard: Shard) -> str:
    which = f" (shard {shard})" if shard.count > 1 else ""
    return (
        f"another run{which} is making the same frames in {out}; "
        'wait for it or stop it, or give each run its own `shard="I/N"` with the same N'
    )
