"""A frame file and an overlay image for every photo of a project."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...dataset.draw import OVERLAY_SUFFIX, draw_objects
from ...dataset.frame import Frame, read_frame, write_frame
from ...dataset.gt_yml import write_gt_yml
from ...dataset.photo_header import photo_suffix
from ...geometry.errors import UserError
from ...geometry.symmetry import canonical
from ...system.files import write_atomically
from ...system.paths import relative_path
from ..objects.labelling import measure_objects
from . import images, objects
from .loading import check_size
from .project import Photo, Project


@dataclass(frozen=True)
class Exported:
    """What became of one photo: `path` was written, unless `problem` says why not."""

    path: Path
    problem: str = ""


def chosen_photos(project: Project, only_done: bool) -> list[Photo]:
    photos = [photo for photo in project.photos if photo.done or not only_done]
    if not photos:
        raise UserError("no photo is marked as done" if only_done else "the project has no photos; load some")
    return photos


def export_photos(photos: list[Photo], out: Path, gt_yml: bool = False) -> Iterator[Exported]:
    """Export one photo at each step. One that cannot be exported does not stop the rest."""
    for photo in photos:
        path = out / f"{photo.name}.json"
        try:
            _export(photo, out, path, gt_yml)
        except UserError as error:
            yield Exported(path, f"{photo.name} was not exported: {error}")
        else:
            yield Exported(path)


def photo_frame(photo: Photo) -> Frame:
    """The photo's camera and measured objects, with `files` relative to the photo's folder."""
    viewpoint, source = photo.viewpoint, photo.source
    if viewpoint.problem:
        raise UserError(f"its calibration has no solution: {viewpoint.problem}")
    if viewpoint.lens == "unknown":
        raise UserError("it has no calibration; calibrate it, or remove it from the project")
    pose, placed = viewpoint.world_to_camera, []
    for obj, posed in photo.arrangement.read():
        label, posed = objects.label_of(obj), posed.transformed(pose)
        if label.drawn:
            posed = canonical(posed, pose)
        placed.append(replace(posed, id=posed.id * label.labelled, score=None if photo.done else posed.score))
    if placed and not viewpoint.to_scale:
        raise UserError("its fSpy project has no scale; import that again with the camera's height")
    frame = source or Frame(viewpoint.camera)
    return replace(
        frame,
        camera=viewpoint.camera,
        world_to_camera=pose if viewpoint.table else None,
        objects=measure_objects(viewpoint.camera, placed, source),
        files=frame.files if photo.blank else frame.files | {"left": photo.path.name},
        extra=frame.extra | {"annotation": {"done": photo.done}},
    )


def _export(photo: Photo, out: Path, path: Path, gt_yml: bool) -> None:
    if ".." in Path(photo.name).parts or not path.is_relative_to(out):
        raise UserError("its name leads out of the export folder; remove the photo and load it again")
    size, packed = photo.viewpoint.size, photo.image.packed_file
    pixels = np.full((*size[::-1], 4), 96, np.uint8) if photo.blank else images.read_pixels(photo.image)
    check_size((pixels.shape[1], pixels.shape[0]), size, photo.path)
    frame = photo_frame(photo)
    files = {kind: photo.path.parent / name for kind, name in frame.files.items()}
    if packed:
        files["left"] = path.with_suffix(f".photo{photo_suffix(packed.data) or photo.path.suffix}")
    frame = replace(frame, files={kind: relative_path(file, path.parent) for kind, file in files.items()})
    _check_free(path, frame)
    if packed:
        write_atomically(files["left"], packed.data)
    images.write_jpeg(path.with_suffix(OVERLAY_SUFFIX), draw_objects(pixels, frame))
    if gt_yml:
        write_gt_yml(path.with_name(f"{path.stem}_gt.yml"), frame)
    write_frame(path, frame)


def _check_free(path: Path, frame: Frame) -> None:
    """Only an earlier export of the same photo, or its frame without objects, may be written over."""
    if not path.exists():
        return
    try:
        old = read_frame(path)
    except UserError:
        raise UserError(f"{path} exists and is not a frame file; export to another folder") from None
    left, ours = (path.parent / f.files.get("left", "") for f in (old, frame))
    if left.exists() and left.resolve() != ours.resolve():
        raise UserError(f"{path} belongs to another photo; export to another folder")
    if old.objects and "annotation" not in old.extra:
        raise UserError(f"{path} holds labels from elsewhere; export to another folder")
