"""Telling what kind of input a user gave, and refusing the options that do not go with it."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from ...dataset.folder import find_frames, nested_folder
from ...dataset.images import IMAGE_SUFFIXES
from ...dataset.outputs import OutputGuard
from ...geometry.errors import UserError
from ...system.extras import require_extra
from ..rig import camera_files
from .maps import find_maps
from .names import VIDEO_SUFFIXES, Recording, find_bags, find_files, find_recordings
from .options import ReadOptions

Kind = Literal["frames", "views", "maps", "bags"]


def find_inputs(
    source: Path | str | None,
    right: Path | str | None,
    options: ReadOptions,
    out: Path | None,
    frames: bool,
) -> tuple[Kind, list[Recording]]:
    """The kind of input and its recordings, in order. Frame files count only with `frames`."""
    first, second, depth, disparity = (
        None if path is None else _checked(Path(path), out)
        for path in (source, right, options.depth, options.disparity)
    )
    alone = None if second or depth or disparity else first
    found = _find_frames(alone, options, out) if alone and frames else []
    if alone and not found and (bags := _find_bags(alone, options, out)):
        return "bags", bags
    if options.topics or options.base_frame is not None:
        raise UserError(
            "`topics=` and `base_frame=` are for ROS bags, and there is none here; leave them out"
        )
    if maps := depth or disparity:
        if second or (depth and disparity):
            raise UserError("give only one of a pair, `depth=` and `disparity=`")
        if options.rematch:
            raise UserError("a depth or disparity map is not matched; leave out the matcher's options")
        _need_camera(options)
        return "maps", find_maps("depth" if depth else "disparity", maps, first, out)
    if first is None:
        raise UserError("there is nothing to read; give a pair, a video, a bag, a folder or `depth=FILE`")
    if options.scale is not None:
        raise UserError("a scale is for `depth=` or `disparity=`; put one of those before the map's name")
    if found:
        return "frames", found
    if options.camera is None and first.is_dir():
        _refuse_other_formats(first)
    recordings = _find_views(first, out) if second is None else [_named_pair(first, second)]
    _need_camera(options)
    return "views", recordings


def _checked(path: Path, out: Path | None) -> Path:
    if not path.exists():
        raise UserError(f"there is no file or folder {path}; check the path")
    if out is not None and path.resolve() == out.resolve():
        raise UserError(f"`out=` is the input {path}; give a place of its own")
    return path


def _need_camera(options: ReadOptions) -> None:
    if options.camera is None:
        raise UserError(
            "images need their calibration, which only frame files and bags carry; give it with `camera=`"
        )


def _find_frames(source: Path, options: ReadOptions, out: Path | None) -> list[Recording]:
    """The frame files that `source` stands for; none if it is meant as images."""
    if source.is_file() and source.suffix.lower() != ".json":
        return []
    paths = find_frames(source)
    if out is not None and (inner := nested_folder(source, out)):
        paths = [path for path in paths if not path.is_relative_to(source / inner)]
    # Recordings may lie beside their earlier results, and beside a frame file that serves as calibration.
    calibration = {path.resolve() for path in camera_files(options.camera)}
    only_results = source.is_dir() and all(
        path.resolve() in calibration or _is_result(path) for path in paths
    )
    if only_results and (options.camera is not None or _find_bags(source, options, out)):
        return []
    if paths and (options.camera is not None or options.rectified is False):
        raise UserError(
            f"{source} holds frames, which are rectified and have their own cameras; leave out the "
            "camera's options"
        )
    root = source if source.is_dir() else source.parent
    return [Recording(path.relative_to(root).with_suffix("").as_posix(), (path,)) for path in paths]


def _find_views(source: Path, out: Path | None) -> list[Recording]:
    """The images and videos, without the views that `import` has made of them."""
    found, guard = find_recordings(source, out), OutputGuard("import")
    originals = [
        one
        for one in found
        if not guard.owns(one.paths[0].with_name(f"{one.paths[0].stem.rpartition('_')[0]}.json"))
    ]
    return originals or found


def _is_result(path: Path) -> bool:
    return any(OutputGuard(command).owns(path) for command in ("detect", "track"))


def _find_bags(source: Path, options: ReadOptions, out: Path | None) -> list[Recording]:
    if not (bags := find_bags(source, out)):
        return []
    may_be_photos = options.camera is not None and bags[0].paths[0] != source and not options.topics
    if may_be_photos and find_files(source, IMAGE_SUFFIXES + VIDEO_SUFFIXES, out):
        return []  # The calibration is for the images, which may have been taken out of these bags.
    require_extra("ros", f"reading {bags[0].paths[0]}")
    from .ros.writing import holds_results

    return [bag for bag in bags if bag.paths[0] == source or not holds_results(bag.paths[0])]


def _named_pair(left: Path, right: Path) -> Recording:
    if left.is_dir() or right.is_dir():
        raise UserError("give the one folder that holds both the left and the right images, at any depth")
    return Recording(left.stem, (left, right))


def _refuse_other_formats(folder: Path) -> None:
    from ...dataset.exchange.bop_reading import find_scenes
    from ...dataset.exchange.sileane_reading import find_sets

    try:
        is_set = bool(find_sets(folder) or find_scenes(folder))
    except UserError:  # Several splits or cameras, between which `convert` lets the user choose.
        is_set = True
    if is_set:
        raise UserError(
            f"{folder} is a BOP or Siléane data set; make frames of it first, with "
            "`primitivepose convert --to frames`"
        )
