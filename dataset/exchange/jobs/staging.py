"""A folder that appears whole or not at all."""

from __future__ import annotations

import contextlib
import ctypes
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from ....geometry.errors import UserError, describe_os_error

_ENDING = ".converting"
_JOURNAL = "journal"
_LITTER = (_ENDING, "lost+found", ".DS_Store")

logger = logging.getLogger(__name__)


def journal_path(folder: Path) -> Path:
    """While this file exists, the staged folder outlives an interrupted run."""
    return folder.with_name(_JOURNAL)


@contextlib.contextmanager
def staged(out: Path, key: str | None = None) -> Iterator[Path]:
    """A hidden folder to fill, which becomes `out` if all goes well. `out` must be new or empty.

    What an earlier run left behind is removed, unless that run had the same `key` and kept a journal.
    """
    out = out.resolve()
    _check_free(out)
    # An existing folder may be a mount point or the working directory, so it is filled, not replaced.
    inside = out.is_dir()
    hidden = out / _ENDING if inside else out.with_name(f".{out.name[:200]}{_ENDING}")
    try:
        hidden.mkdir(parents=True, exist_ok=True)
        lock = FileLock(hidden / "lock")
        lock.acquire(timeout=0)
    except Timeout:
        raise UserError(f"another `convert` is writing {out}; wait for it, or give another --out") from None
    except OSError as error:
        raise UserError(describe_os_error(error, out)) from None
    # Without a journal the name is new, since the workers of a killed run may still be writing.
    earlier = [file.parent for file in hidden.glob(f"run{key}-*/{_JOURNAL}")] if key else []
    try:
        for old in set(hidden.glob("run*")) - set(earlier[:1]):
            (old / _JOURNAL).unlink(missing_ok=True)  # First, so that it never speaks of missing files.
            shutil.rmtree(old, ignore_errors=True)
        folder = Path(earlier[0] if earlier else tempfile.mkdtemp(prefix=f"run{key}-", dir=hidden), "out")
        folder.mkdir(exist_ok=True)
        yield folder
        sync(folder)
        _check_free(out)
        if out.is_dir():
            for child in sorted(folder.iterdir(), key=Path.is_file):  # Indexes last.
                child.rename(out / child.name)
        else:
            folder.rename(out)
    except OSError as error:
        raise UserError(describe_os_error(error, out)) from None
    finally:
        if any(hidden.glob(f"run*/{_JOURNAL}")):
            logger.warning("The work so far is kept in %s; the same command goes on from there.", hidden)
            lock.release()
        else:
            for run in hidden.glob("run*"):
                shutil.rmtree(run, ignore_errors=True)
            lock.release()
            shutil.rmtree(hidden, ignore_errors=True)


def _check_free(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(child.name not in _LITTER for child in out.iterdir())):
        raise UserError(f"{out} exists and is not an empty folder; give a new --out, or remove it first")


def sync(folder: Path) -> None:
    """Put the files on the disk before anything says that they are there, in case the power fails."""
    if sys.platform == "linux":
        descriptor = os.open(folder, os.O_RDONLY)
        ctypes.CDLL(None).syncfs(descriptor)
        os.close(descriptor)
