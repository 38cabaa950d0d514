"""A data set is a folder of frame files at any depth. Needs only NumPy, so it also runs inside Blender."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..geometry.errors import UserError, describe_os_error
from .files import read_json

MANIFEST = "dataset.json"
MANIFEST_FORMAT = "primitivepose-dataset/1"
FRAMES_PER_FOLDER = 1000
DAMAGED = ".damaged"

_MARK = re.compile(rb'"format"\s*:\s*"primitivepose\\?/')
_PEEK_BYTES = 4 << 20
_NUMBERED = re.compile(r"\d{6,}\.json")


def frame_path(folder: Path | str, index: int) -> Path:
    """Where frame number `index` of a generated set lies, such as `folder/012/012345.json`."""
    return Path(folder, f"{index // FRAMES_PER_FOLDER:03d}", f"{index:06d}.json")


def damage_mark(path: Path) -> Path:
    """The empty, hidden file by which `verify` asks `generate` to make the frame at `path` again."""
    return path.with_name(f".{path.stem}{DAMAGED}")


def read_manifest(folder: Path | str) -> dict[str, Any] | None:
    """The `dataset.json` of a generated set, or None if the folder has none of ours."""
    path = Path(folder, MANIFEST)
    data = read_json(path) if path.is_file() else None
    if not isinstance(data, dict) or data.get("format") != MANIFEST_FORMAT:
        return None
    if not isinstance(data.get("n"), int) or not isinstance(data.get("settings"), dict):
        raise UserError(f"{path} has lost its `n` or `settings`; restore the file")
    return data


def find_frames(folder: Path | str) -> list[Path]:
    """Every frame file under `folder`, in natural order (2 before 10); or that file, given a file.

    Hidden files and other JSON files, such as a calibration, are left out. Linked folders are followed.
    """
    return [path for path, is_frame in json_files(folder) if is_frame]


def nested_folder(outer: Path, other: Path | str) -> Path | None:
    """Where `other` is a folder inside `outer`, such as `set/predicted`, its path from there."""
    root, inner = outer.resolve(), Path(other).resolve()
    return inner.relative_to(root) if root in inner.parents and inner.is_dir() else None


def json_files(folder: Path | str) -> Iterator[tuple[Path, bool]]:
    """Every visible JSON file under `folder`, in natural order, and whether it is meant as a frame file."""
    folder = Path(folder)
    if folder.is_file():
        return iter([(folder, True)])
    if not folder.is_dir():
        raise UserError(f"there is no folder {folder}; check the path")
    return _walk(folder, generated=False, above=frozenset())


def _walk(folder: Path, generated: bool, above: frozenset[Path]) -> Iterator[tuple[Path, bool]]:
    """In a `generated` set a file's name tells, which spares opening hundreds of thousands of them."""
    real = folder.resolve()
    if real in above:
        return
    with os.scandir(folder) as listing:
        entries = [e for e in listing if e.name[0] != "." and (e.name[-5:].lower() == ".json" or e.is_dir())]
    holds_manifest = any(entry.name == MANIFEST for entry in entries)
    for entry in sorted(entries, key=lambda entry: natural_key(entry.name)):
        path = folder / entry.name
        if not entry.is_dir():
            yield path, (generated and bool(_NUMBERED.fullmatch(entry.name))) or _has_mark(path)
        elif entry.name != "lost+found":
            yield from _walk(path, holds_manifest, above | {real})


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts names as people do: 2 before 10, whatever the case."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], name


def _has_mark(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            head = file.read(256)
            if not head.strip(b"\0 \t\r\n"):  # What a failed copy leaves of a frame; `read_frame` says so.
                return path.name != MANIFEST
            # Without its zero bytes, a frame saved as UTF-16 is found too, and `read_frame` names the fault.
            return bool(
                _MARK.search(head) or _MARK.search((head + file.read(_PEEK_BYTES)).replace(b"\0", b""))
            )
    except OSError as error:
        raise UserError(f"cannot read {describe_os_error(error, path)}") from None
