"""Finding the recordings in a folder, and pairing left with right by their names."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ...dataset.folder import natural_key
from ...dataset.images import IMAGE_SUFFIXES
from ...geometry.errors import UserError
from .observation import OWN_ENDINGS
from .stamps import STEREO_GAP, pair_by_stamp

VIDEO_SUFFIXES = (".mp4", ".avi", ".mkv", ".mov", ".m4v", ".webm", ".mpg", ".mpeg", ".mts", ".wmv")
SDK_SUFFIXES = (".svo", ".svo2")
BAG_SUFFIXES = (".bag", ".active", ".mcap", ".db3", ".zstd")

# What marks a left view, and the right one's last character (`left` becomes `right`). Surer marks come first.
_MARKS = (
    (r"left", "r"),
    (r"(?<![a-z])l(?![a-z])", "r"),
    (r"left|(?<![a-z])l(?![a-z])", "r"),
    (r"(?<![a-z])(im|img|image|cam|camera)[_-]?l(?![a-z])", "r"),
    (r"(?<![a-z])(cam|camera)[_-]?0(?!\d)", "1"),
    (r"(?<![a-z])(infra|cam|camera)[_-]?1(?!\d)", "2"),
    (r"(?<![a-z])(im)0$", "1"),
    (r"(?<![a-z])(image_)0?0(?=/)", "1"),
    (r"(?<![a-z])(image_)0?2(?=/)", "3"),
)
_EYE = re.compile(r"(?<![a-z])(left|right)(?![a-z])")
_NUMBER = re.compile(r"\d[\d._:-]*\d")

_Wanted = dict[Path, dict[str, str]]
"""For each left view, the pair's name by each name that the right view may have."""

_Partners = dict[Path, tuple[str, Path]]
"""For each left view, the pair's name and the right view."""


class Recording(NamedTuple):
    """One file, a left and a right one, or a map and its image. `name` is its frame's, with no ending."""

    name: str
    paths: tuple[Path, ...]


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES + SDK_SUFFIXES


def find_recordings(source: Path, ignore: Path | None = None) -> list[Recording]:
    """The images and videos at any depth under `source`, or that one file, in natural order."""
    if source.is_file():
        return [Recording(source.stem, (source,))]
    files = find_files(source, IMAGE_SUFFIXES + VIDEO_SUFFIXES + SDK_SUFFIXES, ignore)
    if not files:
        raise UserError(f"{source} holds no images, videos or bags; check the path")
    unpaired = {path: path.relative_to(source).with_suffix("").as_posix() for path in files}
    recordings = {}
    for find_partners in (_of_same_ending, _of_any_ending, _of_nearest_stamp):
        for mark in _MARKS:
            wanted = {path: names for path, stem in unpaired.items() if (names := _exchanged(stem, *mark))}
            for path, (name, partner) in find_partners(wanted, unpaired).items() if wanted else ():
                if path in unpaired and partner in unpaired and is_video(path) == is_video(partner):
                    del unpaired[path], unpaired[partner]
                    recordings[path] = Recording(name, (path, partner))
    recordings |= {path: Recording(stem, (path,)) for path, stem in unpaired.items()}
    return _with_unique_names([recordings[path] for path in files if path in recordings])


def find_bags(source: Path, ignore: Path | None = None) -> list[Recording]:
    """The ROS bags that `source` is or holds. A ROS 2 bag is a folder, or one of its files."""
    if source.is_file():
        if source.name == "metadata.yaml":
            return find_bags(source.parent)
        name = Path(source.name.removesuffix(".active")).stem
        return [Recording(name, (source,))] if source.suffix.lower() in BAG_SUFFIXES else []
    bags = {}
    for file in find_files(source, BAG_SUFFIXES, ignore):
        folder = file.parent.resolve().name
        in_folder = (file.parent / "metadata.yaml").is_file() or re.match(
            re.escape(folder) + r"_\d+\.", file.name
        )
        if in_folder and file.suffix.lower() not in (".bag", ".active"):
            bags[file.parent] = (
                folder if file.parent == source else file.parent.relative_to(source).as_posix()
            )
        elif file.suffix.lower() != ".zstd":
            bags[file] = (
                Path(str(file.relative_to(source)).removesuffix(".active")).with_suffix("").as_posix()
            )
    return _with_unique_names([Recording(name, (path,)) for path, name in bags.items()])


def right_names(name: str) -> list[str]:
    """What the right view may be called, in lower case, if `name` is that of a left one."""
    return [right for mark in _MARKS for right in _exchanged(name, *mark)]


def lone_views(recordings: list[Recording]) -> set[Path]:
    """The files with no partner that their names show to be one view of a pair, and not a photo or a mask."""
    single = {one.paths[0]: one.name for one in recordings if len(one.paths) == 1}
    eyes = {path: set(_EYE.findall(f"{path.parent.name}/{path.stem}".lower())) for path in single}
    has_both = len(single) < len(recordings) or set().union(*eyes.values()) == {"left", "right"}
    lone = {path for path in single if has_both and eyes[path]}
    # The other marks count where two series of names differ by one, apart from their numbers.
    series = {path: _NUMBER.sub("", name.casefold()) for path, name in single.items()}
    present, halves = set(series.values()), set()
    for path, name in single.items():
        if rights := present.intersection(_NUMBER.sub("", right) for right in right_names(name)):
            halves |= rights | {series[path]}
    # They also count where two folders differ by one, whatever their files are called.
    folders = {path: name.casefold().rpartition("/")[0] + "/" for path, name in single.items()}
    occupied = set(folders.values())
    for folder in occupied:
        if rights := occupied.intersection(right_names(folder)):
            halves |= rights | {folder}
    return lone | {path for path in single if {series[path], folders[path]} & halves}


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


def _exchanged(stem: str, pattern: str, other: str) -> dict[str, str]:
    """The pair's name by the right view's, with all marks in `stem` exchanged or any one of them."""
    matches, names = list(re.finditer(pattern, stem, re.IGNORECASE)), {}
    for chosen in [matches, *([match] for match in matches[::-1])] if matches else []:
        right = name = stem
        for match in chosen[::-1]:
            start, end = match.span()
            head = right[:start] + "right" if match[0].lower() == "left" else right[: end - 1] + other
            right = head + right[end:]
            name = f"{name[:start]}\0{name[end:]}"
        name = re.sub(r"(?<![^/])\0[ _.-]*|[ _.-]*\0", "", name)
        names[right.casefold()] = "/".join(part for part in name.split("/") if part.strip(".")) or "frame"
    return names


def _of_same_ending(wanted: _Wanted, stems: dict[Path, str]) -> _Partners:
    files = {(stem.casefold(), path.suffix.lower()): path for path, stem in stems.items()}
    return _first_found(wanted, lambda path, right: files.get((right, path.suffix.lower())))


def _of_any_ending(wanted: _Wanted, stems: dict[Path, str]) -> _Partners:
    files = {stem.casefold(): path for path, stem in stems.items()}
    return _first_found(wanted, lambda _, right: files.get(right))


def _of_nearest_stamp(wanted: _Wanted, stems: dict[Path, str]) -> _Partners:
    rights = [right for names in wanted.values() for right in names]
    files = pair_by_stamp(rights, {stem.casefold(): path for path, stem in stems.items()}, STEREO_GAP)
    return _first_found(wanted, lambda _, right: files.get(right))


def _first_found(wanted: _Wanted, find: Callable[[Path, str], Path | None]) -> _Partners:
    partners: _Partners = {}
    for path, names in wanted.items():
        for right, name in names.items():
            if partner := find(path, right):
                partners.setdefault(path, (name, partner))
    return partners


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
