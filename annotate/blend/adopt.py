"""Taking over work from other tools: a scene of the PrimitivePose authors' tool, or an fSpy project."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy

from ...dataset.formats.location import without_location
from ...dataset.formats.photo_header import photo_suffix
from ...geometry.errors import UserError
from ..fspy import read_fspy
from ..objects.resting import at_rest
from ..viewpoint import Viewpoint
from . import KEY, cameras, images, objects
from .loading import Loaded, Names
from .project import Photo, Project

COLLECTION = "POSE_OBJECTS"


def can_adopt() -> bool:
    return COLLECTION in bpy.data.collections and not any(KEY in image for image in bpy.data.images)


def adopt_scene() -> Loaded:
    """Begin a project from `POSE_OBJECTS` and the cameras' background images. The originals stay, hidden.

    Objects that render become one arrangement, seen by every camera that renders. Every object also
    joins the object list. Of a camera's images the last visible one shows the arrangement.
    """
    scene, pool = bpy.context.scene, bpy.data.collections[COLLECTION]
    views = {obj: _backgrounds(obj) for obj in scene.objects if obj.type == "CAMERA" and not obj.hide_render}
    views = {obj: backgrounds for obj, backgrounds in views.items() if backgrounds}
    if not views:
        raise UserError("no camera that renders has a background image; give the camera its photo")
    if any(obj.data.type != "PERSP" for obj in views):
        raise UserError("a camera with a photo is not a perspective camera; change its type")
    project, loaded = Project.ensure(), Loaded()
    names = Names(project)
    bpy.context.view_layer.update()
    shown: list[Photo] = []
    for obj, backgrounds in views.items():
        by_size: dict[tuple[int, int], Any] = {}
        for image in backgrounds:
            size = _size(scene, image, loaded)
            if size not in by_size:
                viewpoint = cameras.read_camera(scene, obj, size, project.unit)
                by_size[size] = cameras.new_camera(viewpoint, project.unit)
            (name,) = names.claim([Path(obj.name, images.path_of(image).name or image.name)], Path(obj.name))
            main = image == backgrounds[0]
            photo = project.add(image.copy(), name, by_size[size], shown[0] if shown and main else None)
            if main:
                shown.append(photo)
            loaded.photos.append(photo)
    arrangement = shown[0].arrangement
    for obj in [obj for obj in pool.all_objects if obj.type == "MESH"]:
        project.known_objects.add(objects.duplicate(obj))
        if not obj.hide_render:
            arrangement.add(objects.duplicate(obj))
    pairs = arrangement.read()
    for (obj, _), resting in zip(pairs, at_rest([posed for _, posed in pairs]), strict=True):
        objects.relabel(obj, resting=resting)
    pool.hide_viewport = True
    return loaded


def import_fspy(
    path: Path, unit: str | None = None, up: str | None = None, camera_height: float | None = None
) -> Loaded:
    """Calibrate the current photo from an fSpy file; with no photo yet, add the one that the file holds."""
    fspy = read_fspy(path, unit, up, camera_height)
    calibration, project = fspy.calibration, Project.find()
    size = calibration.camera.width, calibration.camera.height
    photo = project.current if project else None
    if project is None or photo is None:
        if not fspy.photo:
            raise UserError(f"{path.name} holds no photo; load the photos first")
        project = Project.ensure()
        image = images.new_image(path.with_suffix(photo_suffix(fspy.photo)))
        data = without_location(fspy.photo)
        image.pack(data=data, data_len=len(data))
        (name,) = Names(project).claim([path], path.parent)
        photo = project.add(image, name, cameras.new_camera(Viewpoint.unknown(size), project.unit))
    width, height = photo.viewpoint.size
    if abs(width * size[1] - height * size[0]) > max(size):
        sizes = "{} x {} photo, and this one is {} x {}".format(*size, width, height)
        raise UserError(f"{path.name} is for a {sizes}; go to the photo that it was made from")
    if photo.viewpoint.lens == "given":
        raise UserError("this photo's intrinsics are known, and fSpy's would replace them; clear them first")
    resized = replace(calibration, camera=calibration.camera.resized(width, height))
    project.calibrate(photo, photo.viewpoint.calibrated(resized))
    return Loaded([photo], list(calibration.notes))


def _backgrounds(camera: Any) -> list[Any]:
    """The one that shows on top comes first."""
    backgrounds = [b for b in camera.data.background_images if b.source == "IMAGE" and b.image]
    ordered = sorted(backgrounds, key=lambda background: background.show_background_image)[::-1]
    return [background.image for background in ordered if KEY not in background.image]


def _size(scene: Any, image: Any, loaded: Loaded) -> tuple[int, int]:
    try:
        if images.orientation_of(image) == 1:
            return images.size_of(image)
        loaded.notes.append(f"{image.name} is rotated by its EXIF tag; calibrate it again")
    except UserError as error:
        loaded.notes.append(str(error))
    return scene.render.resolution_x, scene.render.resolution_y
