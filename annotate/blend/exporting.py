"""A frame file and an overlay image for every photo of a project."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ...dataset.draw import OVERLAY_SUFFIX, draw_objects
from ...dataset.folder import DETECTION_KEYS, WRITTEN_BY, is_frame_file
from ...dataset.formats.location import without_location
from ...dataset.formats.photo_header import photo_suffix
from ...dataset.frame import Frame, read_frame
from ...dataset.gt_yml import gt_yml_text
from ...dataset.outputs import OutputGuard
from ...geometry.errors import UserError
from ...geometry.support import Support
from ...geometry.symmetry import canonical
from ...system.files import check_writable, writing
from ...system.paths import relative_path
from ..objects.labelling import coincide, measure_objects
from . import FROM_DEPTH, VIDEO, images, objects
from .project import Photo, Project


def start_export(
    project: Project, out: Path, only_done: bool = False, gt_yml: bool = False
) -> tuple[int, Iterator[str]]:
    """The number of photos to export, and an iterator that exports one at each step.

    It yields why a photo could not be exported, or else an empty string. With `only_done`, unfinished frames
    of an earlier export are removed first, so that they do not pass for truth.
    """
    check_writable(out)
    guard, photos = OutputGuard("export-poses"), project.photos
    chosen = [photo for photo in photos if photo.done or not only_done]
    if not chosen:
        raise UserError("no photo is marked as done" if only_done else "the project has no photos; load some")
    for photo in set(photos).difference(chosen):
        with writing(out):
            _remove_unfinished(guard, photo, _frame_path(photo, out))
    return len(chosen), (_try_export(guard, photo, out, gt_yml) for photo in chosen)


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
        score = None if photo.done else posed.score
        placed.append(replace(posed, id=posed.id if label.labelled else 0, score=score))
    if placed and not viewpoint.to_scale:
        raise UserError("its fSpy project has no scale; import that again with the camera's height")
    frame = source or Frame(viewpoint.camera)
    measured, listed = measure_objects(viewpoint.camera, placed, source), {t.id: t for t in frame.objects}
    if VIDEO in photo.arrangement.collection:
        measured = tuple(obj for obj in measured if obj.bbox is not None or obj.id in listed)
    files = dict(frame.files) if photo.blank else frame.files | {"left": photo.path.name}
    if len(measured) != len(listed) or not all(
        t.id in listed and coincide(t, listed[t.id]) for t in measured
    ):
        files.pop("instances", None)  # the masks of other objects
    from_depth = FROM_DEPTH in photo.camera
    extra = {key: value for key, value in frame.extra.items() if key not in DETECTION_KEYS}
    return replace(
        frame,
        camera=viewpoint.camera,
        world_to_camera=frame.world_to_camera if from_depth else pose if viewpoint.table else None,
        support=Support.of(pose) if viewpoint.table and (from_depth or frame.support) else frame.support,
        objects=measured,
        files=files,
        extra=extra | {"annotation": {"done": photo.done}},
    )


def _frame_path(photo: Photo, out: Path) -> Path:
    path = out / f"{photo.name}.json"
    if ".." in Path(photo.name).parts or not path.is_relative_to(out):
        raise UserError(f"the name {photo.name} leads out of the folder; remove the photo and load it again")
    return path


def _gt_yml_path(path: Path) -> Path:
    return path.with_name(f"{path.stem}_gt.yml")


def _try_export(guard: OutputGuard, photo: Photo, out: Path, gt_yml: bool) -> str:
    try:
        _export(guard, photo, _frame_path(photo, out), gt_yml)
    except UserError as error:
        return f"{photo.name} was not exported: {error}"
    return ""


def _export(guard: OutputGuard, photo: Photo, path: Path, gt_yml: bool) -> None:
    size, packed = photo.viewpoint.size, photo.image.packed_file
    pixels = np.full((*size[::-1], 4), 96, np.uint8) if photo.blank else images.read_pixels(photo.image)
    images.check_size((pixels.shape[1], pixels.shape[0]), size, photo.path)
    frame = photo_frame(photo)
    files = {kind: photo.path.parent / name for kind, name in frame.files.items()}
    beside = {path.stem + OVERLAY_SUFFIX: images.encode_jpeg(draw_objects(pixels, frame, names=True))}
    if packed:
        files["left"] = path.with_suffix(f".photo{photo_suffix(packed.data) or photo.path.suffix}")
        beside[files["left"].name] = without_location(packed.data)
    frame = replace(frame, files={kind: relative_path(file, path.parent) for kind, file in files.items()})
    if gt_yml:
        guard.check(_gt_yml_path(path))
    guard.write_frame(path, frame, beside, source=photo.path, replace_if=partial(_may_replace, photo, path))
    if gt_yml:
        guard.write(_gt_yml_path(path), gt_yml_text(frame).encode())


def _may_replace(photo: Photo, path: Path, old: Frame) -> bool:
    """Whether a frame is the photo's, and has no objects or is an export from before `written_by`."""
    return _shows(old, path, photo) and (
        not old.objects or ("annotation" in old.extra and WRITTEN_BY not in old.extra)
    )


def _shows(frame: Frame, path: Path, photo: Photo) -> bool:
    left = path.parent / frame.files.get("left", "")
    unpacked = photo.image.packed_file and left.name.startswith(f"{path.stem}.photo.")
    return unpacked or not left.is_file() or left.resolve() == photo.path.resolve()


def _remove_unfinished(guard: OutputGuard, photo: Photo, path: Path) -> None:
    """A frame that says it is done stays: a colleague may have exported it from another .blend."""
    if not (path.is_file() and is_frame_file(path)):
        return
    old = read_frame(path)
    if old.extra.get("annotation") == {"done": False} and _shows(old, path, photo):
        guard.check_frame(path, photo.path, partial(_may_replace, photo, path))
        guard.remove(_gt_yml_path(path))
        path.with_suffix(OVERLAY_SUFFIX).unlink(missing_ok=True)
        path.unlink()
