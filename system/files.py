"""Writing files atomically: each is complete or absent. Needs only the standard library."""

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
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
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
    """Write one file as `commit_files` does, without waiting for the disk."""
    commit_files(path.parent, {path.name: data}, durable=False)


def commit_files(folder: Path, files: Mapping[str, bytes], *, durable: bool = True) -> None:
    """Write files by name, making their folder, so that the last one exists only if all are complete.

    No file is ever seen half-written under its own name, and after an error none is left. If `durable`, that
    holds after a power cut too, and a killed run leaves `.NAME.partial`, which the next one writes over.
    """
    folder.mkdir(parents=True, exist_ok=True)
    *others, last = names = list(files)
    stems = names if durable else [f"{os.getpid()}-{threading.get_ident()}-{n}" for n in range(len(names))]
    partial = {name: folder / f".{stem}{PARTIAL}" for name, stem in zip(names, stems, strict=True)}
    renamed: list[Path] = []
    try:
        with contextlib.ExitStack() as stack:
            opened = [stack.enter_context(partial[name].open("wb")) for name in names]
            for file, data in zip(opened, files.values(), strict=True):
                file.write(data)
                file.flush()
            for file in opened if durable else ():
                os.fsync(file.fileno())
        if others:
            (folder / last).unlink(missing_ok=True)
            for name in others:
                renamed.append(partial[name].replace(folder / name))
            _sync_folder(folder)
        partial[last].replace(folder / last)
    except BaseException as error:
        for path in (*renamed, *partial.values()):
            with contextlib.suppress(OSError):
                path.unlink()
        if isinstance(error, OSError):  # The user knows nothing of the partial files.
            raise OSError(error.errno, error.strerror, error.filename2 or str(folder / last)) from None
        raise


def _sync_folder(folder: Path) -> None:
    with contextlib.suppress(OSError):  # Windows and some network file systems cannot.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
