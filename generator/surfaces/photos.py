"""Users' photographs as textures: reading them, a set's copies, and putting them on a scene."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
from numpy.random import Generator

from ...dataset.images import IMAGE_SUFFIXES, decode_image, encode_image, read_bytes, read_image
from ...geometry.errors import UserError
from ...system.digests import digest
from ..scene import Body, Material, Scene, Texture
from .textures import TEXTURE_SIDE

MAX_PHOTOS = 20_000
FOLDER = "textures"
"""Where a set keeps its copies."""

_THREADS = 4
_TILE = (1.0, 1.6)  # A photograph's side on an object, in the object's longest sides.


class TexturePhoto(NamedTuple):
    """The digest of the user's file, and its middle square at the size of a texture."""

    key: str
    jpeg: bytes

    @property
    def name(self) -> str:
        """Its path in a set, by which damage shows."""
        return f"{FOLDER}/{self.key}-{digest(self.jpeg)[:8]}.jpg"


def load_photos(source: Path | str, out: Path | None = None) -> tuple[TexturePhoto, ...]:
    """The images at any depth of the folder `source`, or that one file, in an order that ignores their names.

    The copies in the set `out` spare decoding them again, and stand in if they have gone.
    """
    source, copies = Path(source).expanduser(), {photo.key: photo for photo in stored_photos(out)}
    files = _image_files(source, out)
    if out and copies and (not files or source.resolve() == (out / FOLDER).resolve()):
        return tuple(copies.values())
    if not files:
        cause = "holds no images" if source.exists() else "does not exist"
        raise UserError(f"{source} {cause}; give `textures=` a folder of JPEG, PNG, TIFF, BMP or WebP files")
    if len(files) > MAX_PHOTOS:
        raise UserError(f"{source} holds {len(files):,} images; give `textures=` at most {MAX_PHOTOS:,}")

    def load(file: Path) -> TexturePhoto:
        key = digest(read_bytes(file))
        return copies.get(key) or TexturePhoto(key, _middle_square(file))

    with ThreadPoolExecutor(_THREADS) as threads:
        return tuple(sorted(set(threads.map(load, files))))


def stored_photos(out: Path | None) -> tuple[TexturePhoto, ...]:
    """The intact copies in the set `out`."""
    files = sorted((out / FOLDER).glob("*-*.jpg")) if out else []
    photos = ((file, TexturePhoto(file.name.partition("-")[0], read_bytes(file))) for file in files)
    return tuple(photo for file, photo in photos if photo.name == f"{FOLDER}/{file.name}")


def with_photos(views: Sequence[Scene], photos: Sequence[TexturePhoto], rng: Generator) -> list[Scene]:
    """The views of one arrangement, with a random photograph in place of each material's texture."""
    materials: dict[Material, Material] = {}

    @cache
    def texture(photo: TexturePhoto) -> Texture:
        return Texture(photo.key, decode_image(photo.jpeg))

    @cache
    def covered(body: Body) -> Body:
        for old in body.materials:
            if old not in materials:
                tile = float(body.obj.size.max()) * rng.uniform(*_TILE) if body.obj.id else old.tile
                materials[old] = replace(old, texture=texture(photos[rng.integers(len(photos))]), tile=tile)
        return replace(body, materials=tuple(materials[old] for old in body.materials))

    return [replace(scene, bodies=tuple(map(covered, scene.bodies))) for scene in views]


def _image_files(source: Path, out: Path | None) -> list[Path]:
    """Hidden files are left out, and so is the set itself, should it lie in `source`."""
    if source.is_file():
        return [source]
    files, own = [], out and out.resolve()
    for folder, folders, names in os.walk(source):
        folders[:] = [name for name in folders if name[0] != "." and Path(folder, name).resolve() != own]
        files += [Path(folder, name) for name in names if name[0] != "."]
    return sorted(file for file in files if file.suffix.lower() in IMAGE_SUFFIXES)


def _middle_square(file: Path) -> bytes:
    image = read_image(file)
    side = min(image.shape[:2])
    top, left = ((length - side) // 2 for length in image.shape[:2])
    square = image[top : top + side, left : left + side]
    how = cv2.INTER_AREA if side > TEXTURE_SIDE else cv2.INTER_LINEAR
    return encode_image(cv2.resize(square, (TEXTURE_SIDE, TEXTURE_SIDE), interpolation=how), ".jpg", 92)
