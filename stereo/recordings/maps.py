"""Depth and disparity files as observations, each with its colour image if it has one."""

from __future__ import annotations

import logging
import re
from dataclasses import replace
from pathlib import Path

from ...dataset.images import IMAGE_SUFFIXES, check_stored_pixels, read_image, read_map
from ...geometry.errors import UserError
from ..matching import MAX_PIXELS
from .names import Recording, find_files
from .observation import Observation
from .options import ReadOptions
from .preparation import Preparer
from .stamps import COLOUR_GAP, pair_by_stamp, split_stamp

_MAP_SUFFIXES = (".png", ".npy", ".pfm", ".tif", ".tiff", ".pgm", ".exr")
_MAP_WORDS = {"depth": re.compile("depth", re.IGNORECASE), "disparity": re.compile("disp", re.IGNORECASE)}
_STREAM_WORD = re.compile(
    r"(?<![a-z])(left|right|rgb|colou?r|gr[ae]y|ir|infra|im|img|image|frame|mask|label|seg|instances|"
    r"normals?|conf|confidence|depth|disp|disparity)(image)?(?![a-z])",
    re.IGNORECASE,
)
_PAIRED_WORD = re.compile(
    r"(?<![a-z])((aligned|to|depth|disp|disparity|left|rgb|colou?r|image|img|frame|map|raw)s?)+(?![a-z])"
)

logger = logging.getLogger(__name__)


def find_maps(kind: str, maps: Path, images: Path | None, ignore: Path | None) -> list[Recording]:
    """One map or a folder of them, of the `kind` "depth" or "disparity", each with its image if any."""
    if images is not None and images.is_dir() != maps.is_dir():
        raise UserError("give the map and its colour image as two files, or as two folders")
    if maps.is_file():
        return [Recording(maps.stem, (maps, images) if images else (maps,))]
    files = _named_files(maps, _MAP_SUFFIXES, ignore)
    # Cameras export all their streams into one folder, and the names tell them apart.
    if marked := {path for path, name in files.items() if _MAP_WORDS[kind].search(name)}:
        files = {
            path: name for path, name in files.items() if path in marked or not _STREAM_WORD.search(name)
        }
    named = _by_name(files)
    if images is None:
        return [Recording(name, (path,)) for name, path in named.items()]
    others = {path.resolve() for path in files}
    colour = _named_files(images, IMAGE_SUFFIXES, ignore)
    partners = _partners(
        named, _by_name({p: name for p, name in colour.items() if p.resolve() not in others})
    )
    lone = [path for name, path in named.items() if name not in partners]
    if lone and not (partners and all(split_stamp(path.stem) for path in lone)):  # Streams lose frames.
        raise UserError(f"{images} has no image named like {lone[0]}; rename it, or leave them out")
    return [
        Recording(name, (path, partners[name]) if name in partners else (path,))
        for name, path in named.items()
    ]


def _partners(maps: dict[str, Path], images: dict[str, Path]) -> dict[str, Path]:
    """Each map's image: of the same name, or the same but for the stream's word and a near time stamp."""
    plain: dict[str, Path] = {}
    for name, path in images.items():
        if (first := plain.setdefault(_plain(name), path)) != path and name not in maps:
            raise UserError(
                f"{first} and {path} could go with one map; keep each kind in a folder of its own"
            )
    plain = pair_by_stamp(map(_plain, maps), plain, COLOUR_GAP) | plain
    return {name: image for name in maps if (image := images.get(name) or plain.get(_plain(name)))}


def _plain(name: str) -> str:
    """A name without the words for depth and for the left colour image: `rgb_1` and `depth_1` are `1`."""
    return "_".join(re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+", _PAIRED_WORD.sub(" ", name.casefold())))


def observe_map(recording: Recording, preparer: Preparer, options: ReadOptions) -> Observation:
    path, *images = recording.paths
    for file in recording.paths:
        check_stored_pixels(file, MAX_PIXELS)
    values, carried = read_map(path)
    if carried and options.scale not in (None, carried):
        logger.warning("%s names its own scale, so the one that was given is not used for it.", path)
    scale, integers = carried or options.scale, values.dtype.kind != "f"
    kind, prepare = ("depth", preparer.depth) if options.depth else ("disparity", preparer.disparity)
    observation = prepare(values, scale, read_image(images[0]) if images else None, own=carried is not None)
    if kind == "depth" and preparer.depth_lens(values).raw:
        return observation
    files = {"left": images[0]} if images else {}
    # A frame file names a scale only for a PNG, and cannot say that a map is negated.
    suffix, mostly_negative = path.suffix.lower(), (values < 0).mean() > 0.25
    if integers and scale is not None and suffix == ".png":
        scales = {"depth_scale": scale} if kind == "depth" else {"disparity_scale": scale}
        frame = replace(observation.frame, **scales)  # type: ignore[arg-type]
        return replace(observation, frame=frame, files={kind: path} | files)
    if not (integers or mostly_negative) and scale in (None, 1) and suffix in (".npy", ".pfm"):
        files = {kind: path} | files
    return replace(observation, files=files)


def _named_files(folder: Path, suffixes: tuple[str, ...], ignore: Path | None) -> dict[Path, str]:
    if not (files := find_files(folder, suffixes, ignore)):
        raise UserError(f"{folder} holds no {', '.join(suffixes)} files; check the path")
    return {path: path.relative_to(folder).with_suffix("").as_posix() for path in files}


def _by_name(files: dict[Path, str]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path, name in files.items():
        if (first := named.setdefault(name, path)) != path:
            raise UserError(f"{first} and {path} have one name; keep each kind in a folder of its own")
    return named
