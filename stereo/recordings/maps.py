"""Depth and disparity files as observations, each with its colour image if it has one."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path

from ...dataset.images import IMAGE_SUFFIXES, read_image, read_map
from ...geometry.errors import UserError
from .names import Recording, find_files
from .observation import Observation
from .options import ReadOptions
from .preparation import Preparer

_MAP_SUFFIXES = (".png", ".npy", ".pfm", ".tif", ".tiff", ".pgm")

logger = logging.getLogger(__name__)


def find_maps(maps: Path, images: Path | None, ignore: Path | None) -> list[Recording]:
    """One map or a folder of them. In folders, a map's image is the one of the same name."""
    if images is not None and images.is_dir() != maps.is_dir():
        raise UserError("give the map and its colour image as two files, or as two folders")
    if maps.is_file():
        return [Recording(maps.stem, (maps, images) if images else (maps,))]
    named = _by_name(maps, _MAP_SUFFIXES, ignore)
    if images is None:
        return [Recording(name, (path,)) for name, path in named.items()]
    partners = _by_name(images, IMAGE_SUFFIXES, ignore)
    if lone := [path for name, path in named.items() if name not in partners]:
        raise UserError(f"{images} has no image named like {lone[0]}; rename it, or leave them out")
    return [Recording(name, (path, partners[name])) for name, path in named.items()]


def observe_map(recording: Recording, preparer: Preparer, options: ReadOptions) -> Observation:
    path, *images = recording.paths
    values, carried = read_map(path)
    if carried and options.scale not in (None, carried):
        logger.warning("%s names its own scale, so the one that was given is not used for it.", path)
    scale, integers = carried or options.scale, values.dtype.kind != "f"
    kind, prepare = ("depth", preparer.depth) if options.depth else ("disparity", preparer.disparity)
    observation = prepare(values, scale, read_image(images[0]) if images else None)
    if kind == "depth" and preparer.depth_lens(values, options.rectified).raw:
        return observation
    files = {"left": images[0]} if images else {}
    # A frame file can name a scale only for integers.
    if integers and scale is not None:
        scales = {"depth_scale": scale} if kind == "depth" else {"disparity_scale": scale}
        frame = replace(observation.frame, **scales)  # type: ignore[arg-type]
        return replace(observation, frame=frame, files={kind: path} | files)
    if not integers and scale in (None, 1) and path.suffix.lower() in (".npy", ".pfm"):
        files = {kind: path} | files
    return replace(observation, files=files)


def _by_name(folder: Path, suffixes: tuple[str, ...], ignore: Path | None) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in find_files(folder, suffixes, ignore):
        first = named.setdefault(path.relative_to(folder).with_suffix("").as_posix(), path)
        if first != path:
            raise UserError(f"{first} and {path} have one name; keep each kind in a folder of its own")
    if not named:
        raise UserError(f"{folder} holds no {', '.join(suffixes)} files; check the path")
    return named
