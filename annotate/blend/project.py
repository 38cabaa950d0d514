"""The photos of a .blend, each with a camera and an arrangement that it may share with others."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import bpy

from ...dataset.frame import Frame, frame_from_dict, frame_to_dict
from ...geometry.errors import UserError
from ..viewpoint import Viewpoint
from . import FORMAT, FROM_DEPTH, KEY, VIDEO, cameras, images
from .arrangement import Arrangement


def scene_unit(scene: Any) -> float:
    """The metres that the scene shows for one Blender unit."""
    settings = scene.unit_settings
    return 1.0 if settings.system == "NONE" else float(f"{settings.scale_length:.7g}")


@dataclass(frozen=True)
class Photo:
    """A view of one image datablock's properties. It does not outlive an undo step."""

    image: Any
    unit: float

    @property
    def record(self) -> Any:
        return self.image[KEY]

    @property
    def name(self) -> str:
        """Its path in an export, without a suffix; unique in the project."""
        return self.record["name"]

    @property
    def done(self) -> bool:
        return bool(self.record["done"])

    @property
    def path(self) -> Path:
        """The photo's file; or, for a frame without one, the frame file."""
        return images.path_of(self.image)

    @property
    def source(self) -> Frame | None:
        """The frame that it was imported from, with `files` relative to the folder of `path`."""
        return frame_from_dict(json.loads(self.record["source"])) if "source" in self.record else None

    @property
    def blank(self) -> bool:
        """Whether it came from a frame that has no left image."""
        return self.path.suffix.lower() == ".json"

    @property
    def camera(self) -> Any:
        """The Blender camera; an uncalibrated one takes the place of one that was deleted."""
        if not self.record.get("camera"):
            self.record["camera"] = cameras.new_camera(self.viewpoint, self.unit)
        return self.record["camera"]

    @property
    def viewpoint(self) -> Viewpoint:
        camera = self.record.get("camera")
        return cameras.viewpoint_of(camera) if camera else Viewpoint.unknown(tuple(self.record["size"]))

    @property
    def arrangement(self) -> Arrangement:
        if not self.record.get("objects"):
            self.record["objects"] = bpy.data.collections.new(self.name)
        return Arrangement(self.record["objects"], self.unit)

    def shared(self, key: str) -> Any:
        """What it has in common with photos of the same "camera" or "objects"; None if it has none yet."""
        block = self.record.get(key)
        return block.get(VIDEO, block) if block else None

    def set_source(self, frame: Frame) -> None:
        self.record["source"] = json.dumps(frame_to_dict(frame))


@dataclass(frozen=True)
class Project:
    """A .blend holds one project, in the scene where its first photos were loaded."""

    scene: Any

    @staticmethod
    def find() -> Project | None:
        scene = next((scene for scene in (bpy.context.scene, *bpy.data.scenes) if KEY in scene), None)
        if scene and scene[KEY]["format"] > FORMAT:
            raise UserError("this .blend was saved by a later PrimitivePose; install that version")
        return Project(scene) if scene else None

    @staticmethod
    def ensure() -> Project:
        """The file's project, begun in the present scene if there is none."""
        project = Project.find()
        if project is None or not project.record["count"]:
            project = Project(bpy.context.scene)
            project.scene[KEY] = {"format": FORMAT, "unit": scene_unit(project.scene), "count": 0}
        return project

    @property
    def record(self) -> Any:
        return self.scene[KEY]

    @property
    def unit(self) -> float:
        """Metres in a Blender unit. It is fixed at the start, so a later change of units alters no pose."""
        return self.record["unit"]

    @property
    def photos(self) -> list[Photo]:
        """In stepping order: the photos of one arrangement follow each other."""
        images, unit = [image for image in bpy.data.images if KEY in image], self.unit
        return [Photo(image, unit) for image in sorted(images, key=lambda image: tuple(image[KEY]["order"]))]

    @property
    def current(self) -> Photo | None:
        image = self.record.get("current")
        return Photo(image, self.unit) if image else None

    @property
    def known_objects(self) -> Arrangement:
        """The project's list of objects of known size."""
        if not self.record.get("known"):
            self.record["known"] = bpy.data.collections.new("Object list")
        return Arrangement(self.record["known"], self.unit)

    def add(self, image: Any, name: str, camera: Any, beside: Photo | None = None) -> Photo:
        """Make an image a photo, with an empty arrangement or that of the photo `beside`."""
        self.record["count"] += 1
        count, size = self.record["count"], cameras.viewpoint_of(camera).size
        image.use_fake_user = True
        image[KEY] = {"name": name, "order": [count, count], "size": size, "done": 0, "camera": camera}
        photo = Photo(image, self.unit)
        if beside:
            self.join(photo, beside)
        return photo

    def join(self, photo: Photo, other: Photo) -> None:
        """Let a photo show another's arrangement."""
        photo.record["objects"] = other.arrangement.collection
        photo.record["order"][0] = other.record["order"][0]

    def sharing(self, photo: Photo, key: str) -> list[Photo]:
        """The photos that have the same "camera" or "objects", itself among them."""
        shared = photo.shared(key)
        return [other for other in self.photos if other.shared(key) == shared] if shared else [photo]

    def hide_weak_drafts(self) -> None:
        """Hide the drafts under the lowest score, and show the others. Finished photos stay as they are."""
        photos = [photo for photo in self.photos if photo.record.get("objects")]
        finished = {photo.shared("objects") for photo in photos if photo.done}
        for arrangement in {photo.arrangement for photo in photos if photo.shared("objects") not in finished}:
            arrangement.hide_drafts(self.record.get("lowest_score", 0.0))

    def show(self, photo: Photo) -> None:
        """Put a photo's camera and objects into the scene, in place of the last one's."""
        root, last = self.scene.collection, self.current
        if last and last != photo:
            last.image.buffers_free()
        self.record["current"] = photo.image
        objects = photo.arrangement
        objects.number()
        for members, wanted in ((root.children, objects.collection), (root.objects, photo.camera)):
            for member in list(members):
                if KEY in member and member != wanted and getattr(member, "type", "") != "MESH":
                    members.unlink(member)
            if wanted not in members.values():
                members.link(wanted)
        for layer in self.scene.view_layers:
            layer.active_layer_collection = layer.layer_collection.children[objects.collection.name]
        cameras.set_viewpoint(photo.camera, photo.viewpoint, self.unit)
        image = None if photo.blank else photo.image
        cameras.look_through(self.scene, photo.camera, image, images.orientation_of(photo.image))

    def calibrate(self, photo: Photo, viewpoint: Viewpoint) -> None:
        """Change the calibration of the photos that share this one's. Other finished ones keep the old."""
        old, photos = photo.viewpoint, self.sharing(photo, "camera")
        if old.table or (old.lens == "given" and old.camera != viewpoint.camera):
            finished = [other for other in photos if other.done and other != photo]
            if finished:
                kept = photo.camera.copy()
                kept.data = photo.camera.data.copy()
                for other in finished:
                    other.record["camera"] = kept
                    photos.remove(other)
        self._carry(photos, viewpoint)
        photo.camera.pop(FROM_DEPTH, None)
        cameras.set_viewpoint(photo.camera, viewpoint, self.unit)
        self.show(self.current or photo)

    def split_calibration(self, photos: Sequence[Photo]) -> None:
        """Give photos of a camera that has moved a calibration of their own, with the table still to find."""
        old = photos[0].viewpoint
        moved = replace(old, table=False, handles=replace(old.handles, points={}), report=(), problem="")
        camera = cameras.new_camera(
            moved if old.lens == "given" else replace(moved, lens="unknown"), self.unit
        )
        for photo in photos:
            photo.record["camera"] = camera

    def share_calibration(self, photo: Photo, others: Sequence[Photo]) -> int:
        """Let a photo's calibration serve those of the others that its camera can have taken; how many."""
        viewpoint, served = photo.viewpoint, []
        covered = {p.shared("objects") for p in self.sharing(photo, "camera")}
        for other in others:
            own, objects = other.viewpoint, other.shared("objects")
            same_lens = own.camera == viewpoint.camera if own.lens == "given" else own.size == viewpoint.size
            if other.camera == photo.camera or (same_lens and not (objects and objects in covered)):
                covered.add(objects)
                served.append(other)
        self._carry(served, viewpoint)
        for other in served:
            if other.camera != photo.camera and other.viewpoint.table and other.arrangement.objects:
                other.record["done"] = 0  # its objects have moved
            other.record["camera"] = photo.camera
        return len(served)

    def make_relative(self) -> bool:
        """Store every path relative to the .blend, if that has been saved. True if any changed."""
        changed = False
        for photo in self.photos:
            if (path := images.relative(photo.image.filepath)) != photo.image.filepath:
                photo.image.filepath_raw, changed = path, True
        if (out := images.relative(self.record.get("out", ""))) != self.record.get("out", ""):
            self.record["out"], changed = out, True
        return changed

    def remove(self, photo: Photo) -> None:
        """Forget a photo, and its objects unless another photo shows them. Its file stays."""
        unused = [photo.image]
        if self.sharing(photo, "objects") == [photo]:
            unused += [photo.arrangement.collection, *photo.arrangement.collection.all_objects]
        if self.sharing(photo, "camera") == [photo]:
            unused.append(photo.camera)
        bpy.data.batch_remove(unused)

    def _carry(self, photos: Sequence[Photo], new: Viewpoint) -> None:
        """Objects follow their photo's new calibration, unless another camera holds them in place."""
        changing = set(photos)
        held = {p.shared("objects") for p in self.photos if p not in changing and p.viewpoint.table}
        for photo in photos:
            photo.record.pop("find_table", None)
            old, collection = photo.viewpoint, photo.shared("objects")
            same = old.camera == new.camera and (old.world_to_camera == new.world_to_camera).all()
            if collection and collection not in held and not same:
                held.add(collection)
                photo.arrangement.carry(old, new)
