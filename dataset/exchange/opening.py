"""Opening any supported source of truth or predictions."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from ...geometry.errors import UserError
from ..files import read_text
from ..folder import find_frames, natural_key
from ..frame import Frame
from .bop_reading import BopSet, find_scenes
from .bop_results import BopResults
from .sileane_reading import SileaneResults, SileaneSets, find_sets, frame_name, scene_files
from .source import FrameFiles, FrameSource, GtYmlFiles, is_gt_yml


def open_frames(
    path: Path | str, truth: Mapping[str, Frame] | None = None, *, sensor: str | None = None
) -> FrameSource:
    """The frames at `path` by name, each read when it is asked for.

    Args:
        path: A folder of frame files, a BOP data set (or a split or scene of one), a BOP results CSV, a
            Siléane data set, a folder of Siléane results, a folder of `_gt.yml` files, or one such file.
        truth: The opened set that results are for, since they hold only poses.
        sensor: The camera of a BOP set that has several.

    Returns:
        A mapping from names such as "000/000123" to frames, in metres, whatever the format's unit.
    """
    path = Path(path)
    if not path.exists():
        raise UserError(f"there is no file or folder {path}; check the path")
    if path.is_file() and path.suffix.lower() in (".csv", ".tsv"):
        if not isinstance(truth, BopSet):
            raise UserError(f"{path} holds only model ids and poses; give its BOP data set as the truth")
        return BopResults(path, truth)
    if scenes := find_scenes(path, sensor):
        return BopSet(path, scenes)
    if sensor and truth is None:
        raise UserError(f"`sensor=` picks a camera of a BOP data set, and {path} is none; leave it out")
    if path.is_file():
        if is_gt_yml(path):
            return GtYmlFiles(path.parent, [path], truth or {})
        if truth is not None and _holds_list(path):
            return SileaneResults(path, {frame_name(path): path}, truth)
        return FrameFiles(path.parent, [path])
    if folders := find_sets(path):
        return SileaneSets(path, folders)
    if files := find_frames(path):
        return FrameFiles(path, files)
    if files := _gt_ymls(path):
        folder = Path(os.path.commonpath([file.parent for file in files]))
        return GtYmlFiles(folder if folder.name == "anno_files" else path, files, truth or {})
    if lists := {
        name: file for name, file in scene_files(path).items() if name in (truth or ()) or _holds_list(file)
    }:
        if truth is None:
            raise UserError(
                f"{path} holds lists of poses but no poseutils.json; give a complete Siléane data set"
            )
        return SileaneResults(path, lists, truth)
    raise UserError(
        f"{path} holds no frame files, BOP scenes, Siléane scenes or _gt.yml files; check the path"
    )


def _gt_ymls(folder: Path) -> list[Path]:
    files = (file for file in folder.rglob("[!.]*") if is_gt_yml(file))
    return sorted(files, key=lambda file: natural_key(file.as_posix()))


def _holds_list(path: Path) -> bool:
    return read_text(path).lstrip().startswith("[")
