"""Bringing photos and frame files into a project."""

from __future__ import annotations

import itertools
import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...dataset.draw import OVERLAY_SUFFIX
from ...dataset.folder import MANIFEST, find_frames, natural_key
from ...dataset.frame import Frame, read_frame
from ...dataset.gt_yml import read_gt_yml
from ...geometry.errors import UserError
from ...geometry.shapes import PosedObject
from ...system.paths import relative_path
from ..viewpoint import Viewpoint
from . import cameras, images
from .project import Photo, Project

MAX_PHOTOS = 20_000


@dataclass
class Loaded:
    """The photos that were added or given objects, and one line for each problem."""

    photos: list[Photo] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Names:
    """Hands out export names that differ even where a file system ignores case."""

    def __init__(self, project: Project) -> None:
        self.taken = {self._key(name) for name in (Path(MANIFEST).stem, *(p.name for p in project.photos))}

    @staticmethod
    def _key(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    def claim(self, paths: Sequence[Path], root: Path) -> list[str]:
        """Their paths under `root` without suffix; with the name of `root` in front if any is taken."""
        names = [path.relative_to(root).with_suffix("").as_posix() for path in paths]
        if any(self._key(name) in self.taken for name in names):
            names = [f"{root.name or 'photos'}/{name}" for name in names]
        for index, name in enumerate(names):
            options = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2)))
            names[index] = next(option for option in options if self._key(option) not in self.taken)
            self.taken.add(self._key(names[index]))
        return names


def load(project: Project, folder: Path, files: Sequence[str] = ()) -> Loaded:
    """Add the named files of a folder, or else all its photos or frames. Known photos stay as they are."""
    folder = Path(os.path.abspath(folder))  # noqa: PTH100 (links stay as they are)
    paths = sorted((folder / name for name in files), key=_in_order) or _contents(folder)
    if len(paths) + len(project.photos) > MAX_PHOTOS:
        raise UserError(f"a .blend holds up to {MAX_PHOTOS} photos; load a subfolder into each")
    frames = [path for path in paths if path.suffix.lower() in (".json", ".yml", ".yaml")]
    loaded = Loaded()
    _FrameImport(project, loaded).run(frames, folder)
    _add_photos(project, sorted(set(paths) - set(frames), key=_in_order), folder, loaded)
    return loaded


def add_camera(project: Project, folder: Path) -> Loaded:
    """Add another camera's photos of the same arrangements, paired by file name or else by order."""
    firsts = list({photo.arrangement.collection: photo for photo in reversed(project.photos)}.values())[::-1]
    folder = Path(os.path.abspath(folder))  # noqa: PTH100
    paths = _contents(folder)
    partners = {Path(photo.name).name: photo for photo in firsts}
    if len(partners) == len(firsts) and all(path.stem in partners for path in paths):
        pairs = {path: partners[path.stem] for path in paths}
    elif len(paths) == len(firsts):
        pairs = dict(zip(paths, firsts, strict=True))
    else:
        raise UserError(
            f"{folder.name} has {len(paths)} photos for {len(firsts)} arrangements; "
            "give each the file name of the first camera's photo"
        )
    loaded = Loaded()
    if paths[0].suffix.lower() == ".json":
        _FrameImport(project, loaded, pairs).run(paths, folder)
    else:
        _add_photos(project, paths, folder, loaded, pairs)
    return loaded


def _in_order(path: Path) -> list[Any]:
    return [natural_key(part) for part in path.parts]


def _contents(folder: Path) -> list[Path]:
    """Frame files at any depth, unless the folder itself holds photos and no frames."""

    def is_photo(path: Path) -> bool:
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        return path.suffix.lower() in images.SUFFIXES and not (hidden or path.name.endswith(OVERLAY_SUFFIX))

    frames = find_frames(folder)
    if not ((folder / MANIFEST).exists() or any(path.parent == folder for path in frames)):
        frames = list(filter(is_photo, folder.iterdir())) or frames
    paths = frames or list(folder.glob("*_gt.yml")) or list(filter(is_photo, folder.rglob("*")))
    if not paths:
        raise UserError(f"{folder} holds no frame files and no photos ({', '.join(images.SUFFIXES)})")
    return sorted(paths, key=_in_order)


def _add_photos(
    project: Project, paths: list[Path], root: Path, loaded: Loaded, beside: dict[Path, Photo] | None = None
) -> None:
    """The new photos of one size share one calibration."""
    known = {photo.path.resolve() for photo in project.photos}
    paths = [path for path in paths if path.resolve() not in known]
    by_size: dict[tuple[int, int], Any] = {}
    for path, name in zip(paths, Names(project).claim(paths, root), strict=True):
        image = images.new_image(path)
        try:
            size = images.size_of(image)
            if size not in by_size:
                by_size[size] = cameras.new_camera(Viewpoint.unknown(size), project.unit)
        except UserError as error:
            bpy.data.images.remove(image)
            loaded.notes.append(str(error))
        else:
            loaded.photos.append(project.add(image, name, by_size[size], (beside or {}).get(path)))


class _FrameImport:
    """Frames with equal cameras share a calibration; views of the same objects share an arrangement."""

    def __init__(self, project: Project, loaded: Loaded, beside: dict[Path, Photo] | None = None) -> None:
        self.project, self.loaded, self.beside = project, loaded, beside or {}
        self.known = {photo.path.resolve(): photo for photo in project.photos}
        self.cameras: dict[str, Any] = {}
        self.scenes: dict[Any, Photo] = {}

    def run(self, paths: list[Path], root: Path) -> None:
        plain = [path.with_name(path.name.replace("_gt.yml", ".yml")) for path in paths]
        for path, name in zip(paths, Names(self.project).claim(plain, root), strict=True):
            try:
                frame = read_frame(path) if path.suffix.lower() == ".json" else read_gt_yml(path)
                self.add(path, name, frame)
            except UserError as error:
                self.loaded.notes.append(str(error))

    def add(self, path: Path, name: str, frame: Frame) -> None:
        files = {kind: _beside(path, file) for kind, file in frame.files.items()}
        left = files.get("left", path)
        photo = self.known.get(left.resolve())
        if photo is None:
            image = self.image(left, frame) if "left" in files else images.new_image(path)
            photo = self.project.add(image, name, self.camera(frame), self.beside.get(path))
            draft = any(obj.score is not None for obj in frame.objects)
            photo.record["done"] = int(frame.extra.get("annotation") == {"done": True} and not draft)
            self.known[left.resolve()] = photo
        elif photo.done or photo.arrangement.objects:
            if frame.objects:
                self.loaded.notes.append(f"{photo.name} is annotated already, so {path.name} was left out")
            return
        elif photo.viewpoint.size != (frame.camera.width, frame.camera.height):
            raise UserError(f"{path} is for another image size than the photo {photo.name}")
        elif not (photo.viewpoint.table and photo.viewpoint.camera == frame.camera):
            photo.record["camera"] = self.camera(frame)
        kept = photo.source.files if photo.source else {}
        files_here = {kind: relative_path(file, photo.path.parent) for kind, file in files.items()}
        photo.set_source(replace(frame, files=kept | files_here))
        self.loaded.photos.append(photo)
        self.place(photo, [obj.transformed(photo.viewpoint.camera_to_world) for obj in frame.objects])

    def place(self, photo: Photo, objects: list[PosedObject]) -> None:
        if not objects or (photo.record.get("objects") and photo.arrangement.objects):
            return
        table = photo.viewpoint.table
        if table:
            # Rounding is offset, so that round lengths do not fall on the border between two values.
            key = tuple((t.id, t.name, *np.floor(t.corners() * 1e4 + 0.318).ravel()) for t in objects)
            first = self.scenes.setdefault(key, photo)
            if first.camera != photo.camera:
                self.project.join(photo, first)
                return
        photo.arrangement.fill(objects, table)

    def camera(self, frame: Frame) -> Any:
        viewpoint = Viewpoint.of_frame(frame)
        key = viewpoint.to_json()
        if key not in self.cameras:
            self.cameras[key] = cameras.new_camera(viewpoint, self.project.unit)
        return self.cameras[key]

    def image(self, path: Path, frame: Frame) -> Any:
        image = images.new_image(path)
        try:
            check_size(images.size_of(image), (frame.camera.width, frame.camera.height), path)
        except UserError as error:
            self.loaded.notes.append(str(error))
        return image


def check_size(found: tuple[int, int], expected: tuple[int, int], path: Path) -> None:
    if found != expected:
        sizes = "{} x {}, but its camera is for {} x {}".format(*found, *expected)
        raise UserError(f"the photo {path} is {sizes}; put the original back")


def _beside(frame_path: Path, name: str) -> Path:
    path = frame_path.parent / name.replace("\\", "/")
    return path.parent.resolve() / path.name if ".." in path.parts else path
