"""An output folder that appears complete or not at all."""

from __future__ import annotations

import contextlib
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path

from ....geometry.errors import UserError
from ....system.files import writing
from ....system.locks import locked

_ENDING = ".converting"
_IGNORED = (_ENDING, "lost+found", ".DS_Store")

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def staged(out: Path, key: str | None = None) -> Iterator[tuple[Path, Path]]:
    """A hidden folder to fill, which becomes the new or empty `out` if all goes well, and a journal's path.

    While the journal exists, the hidden folder is kept for the next run with the same `key`.
    """
    out = out.resolve()
    _check_empty(out)
    # An existing folder may be a mount point or the working directory, so it is filled, not replaced.
    hidden = out / _ENDING if out.is_dir() else out.with_name(f".{out.name[:200]}{_ENDING}")
    folder, journal = hidden / "out", hidden / f"journal-{key}"
    busy = f"another `convert` is writing {out}; wait for it, or write somewhere else"
    with writing(out), contextlib.ExitStack() as cleanup, locked(hidden / "lock", busy):
        if not journal.exists():
            for other in hidden.glob("journal-*"):
                other.unlink()
            shutil.rmtree(folder, ignore_errors=True)
        try:
            folder.mkdir(exist_ok=True)
            yield folder, journal
            _check_empty(out)
            if out.is_dir():
                for child in sorted(folder.iterdir(), key=Path.is_file):  # Indexes last.
                    child.rename(out / child.name)
            else:
                folder.rename(out)
        finally:
            if journal.exists():
                logger.warning("The work so far is kept in %s; the same command goes on from there.", hidden)
            else:
                shutil.rmtree(folder, ignore_errors=True)
                cleanup.callback(shutil.rmtree, hidden, ignore_errors=True)  # Once the lock is released.


def _check_empty(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(child.name not in _IGNORED for child in out.iterdir())):
        raise UserError(f"{out} exists and is not an empty folder; give a new `out=`, or remove it first")
