"""Depth and disparity files as observations, each with its colour image if it has one."""

from __future__ import annotations

import logging
from functools import cache
from pathlib import Path
from typing import Literal

from ...dataset.frame import Frame
from ...dataset.images import IMAGE_SUFFIXES, read_image
from ...geometry.errors import UserError
from ..matching import check_pixels
from .depth_lens import DepthLens
from .depth_units import depth_in_metres, disparity_in_metres, read_map
from .names import find_files
from .sources import OWN_ENDINGS, Observation, RigLoader, Source, each_file

MapKind = Literal["depth", "disparity"]

_MAP_SUFFIXES = (".png", ".npy", ".pfm", ".tif", ".tiff", ".pgm")

logger = logging.getLogger(__name__)


def maps_source(
    kind: MapKind,
    maps: Path,
    images: Path | None,
    out: Path,
    load: RigLoader,
    *,
    scale: float | None,
    rectified: bool | None,
) -> Source:
    """One map or a folder of them. In folders, a map's image is the one of the same name."""
    if not maps.exists():
        raise UserError(f"there is no file or folder {maps}; check the path")
    if images is not None and images.exists() and images.is_dir() != maps.is_dir():
        raise UserError(f"give the {kind} and its colour image as two files, or as two folders")
    if maps.is_file():
        named, partners = {maps.stem: maps}, {maps.stem: images} if images else {}
    else:
        named = _by_name(maps, out, _MAP_SUFFIXES)
        partners = _by_name(images, out, IMAGE_SUFFIXES) if images else {}
        if images and (lone := [path for name, path in named.items() if name not in partners]):
            raise UserError(f"{images} has no image named like {lone[0]}; rename it, or leave them out")
    lens_of = cache(lambda size: DepthLens(load(size), rectified if kind == "depth" else True))

    def observe(path: Path, name: str) -> Observation:
        values, carried = read_map(path)
        height, width = values.shape
        check_pixels(width, height)
        lens: DepthLens = lens_of((width, height))
        if carried and scale not in (None, carried):
            logger.warning("%s names its own scale, so --%s-scale is not used for it.", path, kind)
        own, integers = carried or scale, values.dtype.kind != "f"
        convert = depth_in_metres if kind == "depth" else disparity_in_metres
        depth = lens.undistort(convert(values, lens.camera, own))
        stored = own if integers else None
        frame = Frame(
            lens.camera,
            depth_scale=stored if kind == "depth" else None,
            disparity_scale=stored if kind == "disparity" else None,
        )
        # A frame file can name a scale only for integers, and describes no lens.
        usable = own is not None if integers else own in (None, 1) and path.suffix.lower()[:4] != ".tif"
        if usable and not lens.raw:
            found = Observation(name, frame, depth, files={kind: path})
        else:
            found = Observation(name, Frame(lens.camera), depth, made={"depth": depth})
        if image := partners.get(name.removesuffix(".json")):
            _add_image(found, image, lens)
        return found

    return each_file(observe, {path: f"{name}.json" for name, path in named.items()})


def _add_image(observation: Observation, path: Path, lens: DepthLens) -> None:
    image, camera = read_image(path), lens.camera
    if image.shape[:2] != (camera.height, camera.width):
        raise UserError(
            f"it is {camera.width}x{camera.height}, but its image {path} is {image.shape[1]}x"
            f"{image.shape[0]}; align the two, or leave the image out"
        )
    if lens.raw:
        observation.made["left"] = lens.rig.undistort(image)
    else:
        observation.files["left"] = path


def _by_name(folder: Path, out: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in find_files(folder, suffixes, out):
        if not path.name.endswith(OWN_ENDINGS):
            first = named.setdefault(path.relative_to(folder).with_suffix("").as_posix(), path)
            if first != path:
                raise UserError(f"{first} and {path} have one name; keep each kind in a folder of its own")
    if not named:
        raise UserError(f"{folder} holds no {', '.join(suffixes)} files; check the path")
    return named
