"""A data set is a folder of frame files at any depth. Needs only NumPy, so it also runs inside Blender."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from ..geometry.errors import UserError, describe_os_error
from .files import read_json

MANIFEST = "dataset.json"
MANIFEST_FORMAT = "primitivepose-dataset/1"
FRAMES_PER_FOLDER = 1000
DAMAGED = ".damaged"
WRITTEN_BY = "written_by"
"""A frame's key for the `command` that wrote it, its `source` file and a `checksum`: see `outputs`."""
RELEASED_DETECTION = "detection"
"""The key that marks a detection of version 0.2, which has no `written_by`."""
ORIGIN = "detection_origin"
"""The key of a digest of all that a detection was made from."""
WORLD_BOXES = "world_boxes"
"""The key of the detected boxes in the frame of the camera's pose, with quaternions."""
DETECTION_KEYS = (ORIGIN, WORLD_BOXES)
"""These describe the detector's own objects, so a frame with other objects drops them."""

_Role = Literal["frame", "result", "other"]
_FRAME_MARK = re.compile(rb'"format"\s*:\s*"primitivepose\\?/')
_RESULT_MARK = re.compile(rb'"(?:command"\s*:\s*"(?:detect|track)"|detection"\s*:\s*\d)')
_HEAD_BYTES = 8192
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
    """The frame files that belong to a folder, at any depth.

    Hidden files and other JSON files, such as a calibration, are left out. So are results of `detect` and
    `track` that lie in a subfolder and were made from this folder's own frames or images: `SET/predicted` is
    no part of `SET`, and opens by its own name. Linked folders are followed.

    Args:
        folder: A folder, or one frame file, which stands for itself.

    Returns:
        The paths, which start with `folder`, in natural order (2 before 10).
    """
    return [path for path, is_frame in json_files(folder) if is_frame]


def nested_folder(outer: Path, other: Path | str) -> Path | None:
    """Where `other` is a folder inside `outer`, such as `set/predicted`, its path from there."""
    root, inner = outer.resolve(), Path(other).resolve()
    return inner.relative_to(root) if root in inner.parents and inner.is_dir() else None


def json_files(folder: Path | str) -> list[tuple[Path, bool]]:
    """The JSON files that belong to `folder`, as in `find_frames`, and whether each is meant as a frame."""
    folder = Path(folder)
    if folder.is_file():
        return [(folder, True)]
    if not folder.is_dir():
        raise UserError(f"there is no folder {folder}; check the path")
    visited: set[Path] = set()
    roles = dict(_walk(folder, False, frozenset(), visited))
    results = (path for path, role in roles.items() if role == "result" and path.parent != folder)
    derived = {path for path in results if _is_derived(path, folder, visited, roles)}
    if all(role == "other" or path in derived for path, role in roles.items()):
        derived = set()  # A folder of photos has no frames but its detections.
    return [(path, role != "other") for path, role in roles.items() if path not in derived]


def is_frame_file(path: Path) -> bool:
    """Whether a file is meant as a frame file, even a damaged one."""
    return _role(path) != "other"


def _walk(
    folder: Path, generated: bool, above: frozenset[Path], visited: set[Path]
) -> Iterator[tuple[Path, _Role]]:
    """In a `generated` set a file's name tells, which spares opening hundreds of thousands of them."""
    real = folder.resolve()
    if real in above:
        return
    visited.add(real)
    with os.scandir(folder) as listing:
        entries = [e for e in listing if e.name[0] != "." and (e.name[-5:].lower() == ".json" or e.is_dir())]
    holds_manifest = any(entry.name == MANIFEST for entry in entries)
    for entry in sorted(entries, key=lambda entry: natural_key(entry.name)):
        path = folder / entry.name
        if not entry.is_dir():
            yield path, "frame" if generated and _NUMBERED.fullmatch(entry.name) else _role(path)
        elif entry.name != "lost+found":
            yield from _walk(path, holds_manifest and entry.name.isdigit(), above | {real}, visited)


def _is_derived(path: Path, root: Path, folders: set[Path], roles: dict[Path, _Role]) -> bool:
    """Whether the result at `path` was made from a file in another of the `folders` of `root`."""
    try:
        data = read_json(path)
        if "annotation" in data:  # A person has corrected it.
            return False
        source = data.get(WRITTEN_BY, {}).get("source")
        origins = [
            (path.parent / name).resolve() for name in ([source] if source else data["files"].values())
        ]
    except (UserError, TypeError, KeyError, AttributeError):
        origins = []
    elsewhere = (file for file in origins if file.parent in folders and file.parent != path.parent.resolve())
    parts = path.relative_to(root).parts
    namesakes = (root.joinpath(*parts[start:]) for start in range(1, len(parts)))
    return any(map(Path.exists, elsewhere)) or any(roles.get(file) == "frame" for file in namesakes)


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts names as people do: 2 before 10, whatever the case."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], name


def _role(path: Path) -> _Role:
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
            if not head.strip(b"\0 \t\r\n"):  # What a failed copy leaves of a frame; `read_frame` says so.
                return "other" if path.name == MANIFEST else "frame"
            if not _FRAME_MARK.search(head):
                # Without its zero bytes, a frame in UTF-16 is found too, and `read_frame` says so.
                head = (head + file.read(_PEEK_BYTES)).replace(b"\0", b"")
    except OSError as error:
        raise UserError(f"cannot read {describe_os_error(error, path)}") from None
    if not _FRAME_MARK.search(head):
        return "other"
    return "result" if _RESULT_MARK.search(head) else "frame"
