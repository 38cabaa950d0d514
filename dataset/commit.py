"""Writing several files that count as one. Needs only the standard library."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

PARTIAL = ".partial"


def commit_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write files by name, so that the last one exists only if all are whole, even after a power cut.

    No file is ever seen half-written under its own name. After an error none is left.
    """
    folder.mkdir(parents=True, exist_ok=True)
    *others, last = names = list(files)
    partial = {name: folder / f".{name}{PARTIAL}" for name in names}
    placed: list[Path] = []
    try:
        with contextlib.ExitStack() as stack:
            opened = [stack.enter_context(partial[name].open("wb")) for name in names]
            for file, data in zip(opened, files.values(), strict=True):
                file.write(data)
                file.flush()
            for file in opened:
                os.fsync(file.fileno())
        if others:
            (folder / last).unlink(missing_ok=True)
            for name in others:
                placed.append(partial[name].replace(folder / name))
            _sync_folder(folder)
        partial[last].replace(folder / last)
    except BaseException:
        for path in (*placed, *partial.values()):
            with contextlib.suppress(OSError):
                path.unlink()
        raise


def _sync_folder(folder: Path) -> None:
    with contextlib.suppress(OSError):  # Windows and some network file systems cannot.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
