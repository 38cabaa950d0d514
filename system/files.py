"""Writing files so that they are whole or absent. Needs only the standard library."""

from __future__ import annotations

import contextlib
import os
import tempfile
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..geometry.errors import UserError, describe_os_error

PARTIAL = ".partial"


def check_writable(folder: Path) -> None:
    """Refuse, before the work is done, a folder that can be neither written to nor made. Leaves nothing."""
    try:
        nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
        tempfile.TemporaryFile(dir=nearest, prefix=".").close()
    except OSError as error:
        raise UserError(f"cannot write to {describe_os_error(error, folder)}") from None


@contextlib.contextmanager
def writing(out: Path) -> Iterator[None]:
    """Turns a failure to write `out`, or one of its parts, into a message."""
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot write {describe_os_error(error, out)}") from None


def write_atomically(path: Path, data: bytes) -> None:
    """Write a file so that it is whole or absent, making its folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = Path(path.parent, f".{os.getpid()}-{threading.get_ident()}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        if isinstance(error, OSError):  # The user knows nothing of the partial file.
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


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
