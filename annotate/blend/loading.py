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
from ...dataset.outputs import listed_files
from ...geometry.errors import UserError
from ...system.paths import relative_path
from ..objects.videos import find_stays
from ..viewpoint import Viewpoint
from . import KEY, VIDEO, cameras, images, objects
from .depth import has_depth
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
    loaded, count = Loaded(), project.record["count"]
    _FrameImport(project, loaded).run(frames, folder)
    _add_photos(project, sorted(set(paths) - set(frames), key=_in_order), folder, loaded)
    if 0 < len(frames) < len(paths):
        _sort_by_name([photo for photo in project.photos if photo.record["order"][0] > count])
        loaded.photos.sort(key=lambda photo: tuple(photo.record["order"]))
    project.hide_weak_drafts()
    return loaded


def add_drafts(project: Project, photo: Photo, path: Path) -> None:
    """Give a photo the depth, table and objects of a frame file, unless it has been annotated meanwhile."""
    frames = _FrameImport(project, Loaded())
    frames.add(path, photo.name, read_frame(path), photo)
    frames.place_videos()
    project.hide_weak_drafts()


def add_camera(project: Project, folder: Path) -> Loaded:
    """Add another camera's photos of the same arrangements, paired by file name or else by order."""
    firsts = list({photo.arrangement.collection: photo for photo in reversed(project.photos)}.values())[::-1]
    folder = Path(os.path.abspath(folder))  # noqa: PTH100
    paths = _contents(folder)
    paths = [path for path in paths if path.suffix.lower() == ".json"] or paths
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


def _sort_by_name(photos: list[Photo]) -> None:
    """Put photos in the order of their names; those of one arrangement stay together."""
    numbers = sorted({photo.record["order"][0] for photo in photos})
    by_name = sorted(photos, key=lambda photo: _in_order(Path(photo.name)))
    new = dict(zip(dict.fromkeys(photo.record["order"][0] for photo in by_name), numbers, strict=True))
    for photo in photos:
        photo.record["order"][0] = new[photo.record["order"][0]]


def _contents(folder: Path) -> list[Path]:
    """The folder's own frames and photos, with the frames below it unless it has photos alone."""

    def is_photo(path: Path) -> bool:
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        return path.suffix.lower() in images.SUFFIXES and not (
            hidden or path.name.endswith((OVERLAY_SUFFIX, "_overlay.jpg"))
        )

    frames = find_frames(folder)
    if not (folder / MANIFEST).exists():
        photos = list(filter(is_photo, folder.iterdir()))
        if any(path.parent == folder for path in frames):
            listed = set().union(*map(listed_files, frames))
            frames += [path for path in photos if path.resolve() not in listed]
        else:
            frames = photos or frames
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
        self.made: set[Any] = set()
        self.scenes: dict[Any, Photo] = {}
        self.videos: dict[str | int, list[tuple[Photo, Frame]]] = {}

    def run(self, paths: list[Path], root: Path) -> None:
        plain = [path.with_name(path.name.replace("_gt.yml", ".yml")) for path in paths]
        for path, name in zip(paths, Names(self.project).claim(plain, root), strict=True):
            try:
                frame = read_frame(path) if path.suffix.lower() == ".json" else read_gt_yml(path)
                self.add(path, name, frame)
            except UserError as error:
                self.loaded.notes.append(str(error))
        self.place_videos()

    def add(self, path: Path, name: str, frame: Frame, photo: Photo | None = None) -> None:
        files = {kind: _beside(path, file) for kind, file in frame.files.items()}
        left = files.get("left", path)
        drafts = photo is not None  # asked for this photo, which keeps its world
        photo = photo or self.known.get(left.resolve())
        if photo is None:
            image = self.image(left, frame) if "left" in files else images.new_image(path)
            photo = self.project.add(image, name, self.camera(frame), self.beside.get(path))
            draft = any(obj.score is not None for obj in frame.objects)
            photo.record["done"] = int(frame.extra.get("annotation") == {"done": True} and not draft)
            self.known[left.resolve()] = photo
        elif photo.done or photo.arrangement.collection.all_objects:
            if frame.objects:
                self.loaded.notes.append(f"{photo.name} is annotated already, so {path.name} was left out")
            return
        elif (viewpoint := photo.viewpoint).size != (frame.camera.width, frame.camera.height):
            raise UserError(f"{path} is for another image size than the photo {photo.name}")
        elif (_is_video(frame) and not drafts) or not (viewpoint.table and viewpoint.camera == frame.camera):
            photo.record["camera"] = self.camera(frame)
        if photo.camera in self.made and _shows_table(frame):
            photo.record["find_table"] = 1
        kept = photo.source.files if photo.source else {}
        files_here = {kind: relative_path(file, photo.path.parent) for kind, file in files.items()}
        photo.set_source(replace(frame, files=kept | files_here))
        self.loaded.photos.append(photo)
        if _is_video(frame) and path not in self.beside and photo.camera in self.made:
            self.videos.setdefault(frame.scene or 0, []).append((photo, frame))
        else:
            self.place(photo, frame)

    def place_videos(self) -> None:
        for views in self.videos.values():
            if len(views) > 1:
                self.place_video(views)
            else:
                self.place(*views[0])

    def place_video(self, views: list[tuple[Photo, Frame]]) -> None:
        """Each object is built once. Frames in which the same ones are present share a collection."""
        stays, unit = find_stays([frame for _, frame in views]), self.project.unit
        built = [objects.build(stay.obj, unit) for stay in stays]
        collections: dict[tuple[int, ...], Any] = {}
        for index, (photo, _) in enumerate(views):
            present = tuple(at for at, stay in enumerate(stays) if stay.first <= index <= stay.last)
            if present not in collections:
                collection = collections[present] = bpy.data.collections.new(photo.name)
                collection[VIDEO] = views[0][0].name
                collection[KEY] = max((stay.obj.id for stay in stays), default=0)
                for at in present:
                    collection.objects.link(built[at])
            photo.record["objects"] = collections[present]

    def place(self, photo: Photo, frame: Frame) -> None:
        posed = [obj.transformed(photo.viewpoint.camera_to_world) for obj in frame.objects]
        if not posed or (photo.record.get("objects") and photo.arrangement.objects):
            return
        table = photo.viewpoint.table
        if table:
            # Rounding is offset, so that round lengths do not fall on the border between two values.
            key = tuple((t.id, t.name, *np.floor(t.corners() * 1e4 + 0.318).ravel()) for t in posed)
            first = self.scenes.setdefault(key, photo)
            if first.camera != photo.camera:
                self.project.join(photo, first)
                return
        photo.arrangement.fill(posed, table)

    def camera(self, frame: Frame) -> Any:
        """A frame that shows its own table and has no pose may have been taken from anywhere."""
        viewpoint = Viewpoint.of_frame(frame)
        key = viewpoint.to_json() if viewpoint.table or not _shows_table(frame) else str(len(self.cameras))
        if key not in self.cameras:
            self.cameras[key] = cameras.new_camera(viewpoint, self.project.unit)
            self.made.add(self.cameras[key])
        return self.cameras[key]

    def image(self, path: Path, frame: Frame) -> Any:
        image = images.new_image(path)
        try:
            images.check_size(images.size_of(image), (frame.camera.width, frame.camera.height), path)
        except UserError as error:
            self.loaded.notes.append(str(error))
        return image


def _shows_table(frame: Frame) -> bool:
    return frame.support is not None or has_depth(frame)


def _is_video(frame: Frame) -> bool:
    return frame.scene is not None and frame.world_to_camera is not None


def _beside(frame_path: Path, name: str) -> Path:
    path = frame_path.parent / name.replace("\\", "/")
    return path.parent.resolve() / path.name if ".." in path.parts else path
