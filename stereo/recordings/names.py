"""Finding the recordings in a folder, and pairing left with right by their names."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from ...dataset.folder import natural_key
from ...dataset.images import IMAGE_SUFFIXES
from ...geometry.errors import UserError
from .observation import OWN_ENDINGS

VIDEO_SUFFIXES = (".mp4", ".avi", ".mkv", ".mov", ".m4v", ".webm", ".mpg", ".mpeg", ".mts", ".wmv")
SDK_SUFFIXES = (".svo", ".svo2")

# What marks a left view, and what stands in its place for the right one. Surer marks come first.
_MARKS = (
    (r"left", "right"),
    (r"(?<![a-z])l(?![a-z])", "r"),
    (r"(?<![a-z])(im|img|image|cam|camera)[_-]?l(?![a-z])", "r"),
    (r"(?<![a-z])(cam|camera)[_-]?0(?!\d)", "1"),
    (r"(?<![a-z])(infra|cam|camera)[_-]?1(?!\d)", "2"),
    (r"(?<![a-z])(im)0$", "1"),
    (r"(?<![a-z])(image_)0?0(?=/)", "1"),
    (r"(?<![a-z])(image_)0?2(?=/)", "3"),
)


class Recording(NamedTuple):
    """One file, a left and a right one, or a map and its image. `name` is its frame's, with no ending."""

    name: str
    paths: tuple[Path, ...]


def find_recordings(source: Path, ignore: Path | None = None) -> list[Recording]:
    """The images and videos at any depth under `source`, or that one file, in natural order."""
    if source.is_file():
        return [Recording(source.stem, (source,))]
    files = find_files(source, IMAGE_SUFFIXES + VIDEO_SUFFIXES + SDK_SUFFIXES, ignore)
    if not files:
        raise UserError(f"{source} holds no images or videos; check the path")
    stems = {path: path.relative_to(source).with_suffix("").as_posix() for path in files}
    free = {(stems[path].casefold(), path.suffix.lower()): path for path in files}
    unpaired, recordings = set(files), {}
    for pattern, other in _MARKS:
        mark = re.compile(pattern, re.IGNORECASE)
        for path in files:
            if path in unpaired and (found := _partner(stems[path], mark, other, path.suffix.lower(), free)):
                name, partner = found
                if partner in unpaired:
                    unpaired -= {path, partner}
                    recordings[path] = Recording(name, (path, partner))
    recordings |= {path: Recording(stems[path], (path,)) for path in unpaired}
    return _with_unique_names([recordings[path] for path in files if path in recordings])


def names_one_eye(name: str) -> bool:
    """Whether a name says outright that it is a left or a right view."""
    return bool(re.search(r"(?<![a-z])(left|right)(?![a-z])", name, re.IGNORECASE))


def find_files(source: Path, suffixes: tuple[str, ...], ignore: Path | None = None) -> list[Path]:
    """The visible files of these kinds at any depth, in natural order, but for `ignore` and our results."""
    found, visited = [], {ignore.resolve()} if ignore else set()
    for folder, folders, names in os.walk(source, followlinks=True):
        if (real := Path(folder).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "__MACOSX")
        paths = (Path(folder, name) for name in names if name[0] != "." and not name.endswith(OWN_ENDINGS))
        found += [path for path in paths if path.suffix.lower() in suffixes]
    return sorted(found, key=lambda path: natural_key(path.as_posix()))


def _partner(
    stem: str, mark: re.Pattern[str], other: str, suffix: str, files: dict[tuple[str, str], Path]
) -> tuple[str, Path] | None:
    """The pair's name and the right view, found by exchanging all marks in `stem` or any one of them."""
    matches = list(mark.finditer(stem))
    if not matches:
        return None
    for chosen in [matches, *([match] for match in matches[::-1])]:
        right = name = stem
        for match in chosen[::-1]:
            start, end = match.span()
            right = right[: end - (len(match[0]) if other == "right" else 1)] + other + right[end:]
            name = f"{name[:start]}\0{name[end:]}"
        if partner := files.get((right.casefold(), suffix)):
            name = re.sub(r"(?<![^/])\0[ _.-]*|[ _.-]*\0", "", name)
            return "/".join(part for part in name.split("/") if part.strip(".")) or "frame", partner
    return None


def _with_unique_names(recordings: list[Recording]) -> list[Recording]:
    taken: set[str] = set()
    unique = []
    for recording in recordings:
        name, number = recording.name, 1
        while name.casefold() in taken:
            number += 1
            name = f"{recording.name}-{number}"
        taken.add(name.casefold())
        unique.append(recording._replace(name=name))
    return unique
