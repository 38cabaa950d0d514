"""A BOP data set as frames."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...geometry.camera import Camera
from ...geometry.errors import UserError, error_context
from ...geometry.raycast import pixel_box
from ...geometry.transforms import rigid
from ..files import read_json
from ..frame import Frame
from ..images import IMAGE_SUFFIXES, read_image
from ..storage import load_image
from .bop_models import MM, BopModels, check_millimetres, find_models
from .fields import MAX_TABLE_BYTES, entries, integer, number, numbers, read_by_id, rotation, rotations
from .masks.silhouettes import left_silhouettes
from .models.solids import OWN
from .source import FrameSource

_SCENE = "[0-9]" * 6
_SPLITS = ("test", "val", "train")
_TARGETS = ("test_targets_bop24.json", "test_targets_bop19.json")


class BopScene(NamedTuple):
    """A scene's folder, and the suffix of one camera's files in it, such as "_right"."""

    folder: Path
    sensor: str

    def file(self, kind: str) -> Path:
        return self.folder / f"scene_{kind}{self.sensor}.json"

    @property
    def root(self) -> Path:
        return self.folder.absolute().parent.parent


class _Tables(NamedTuple):
    scene: BopScene
    cameras: dict[int, Any]
    poses: dict[int, Any]
    infos: dict[int, Any]
    images: dict[str, dict[int, str]]
    size: tuple[int, int]


def find_scenes(path: Path, sensor: str | None = None) -> list[BopScene]:
    """The scenes of a data set, a split, a scene, a `scene_gt*.json` or a folder of parts; else none."""
    suffix = f"_{sensor}" if sensor else ""
    if path.is_file():
        named = path.stem.startswith("scene_gt") and not path.stem.startswith(
            ("scene_gt_info", "scene_gt_coco")
        )
        return [BopScene(path.parent, path.stem.removeprefix("scene_gt"))] if named else []
    if parts := sorted(part for part in path.glob("part_*") if find_models(part)):
        return [scene for part in parts for scene in find_scenes(part, sensor)]
    folders = [path] if _is_scene(path) else _scene_folders(path) or _scene_folders(_split(path))
    scenes = [BopScene(folder, suffix) for folder in folders]
    for scene in scenes:
        if not scene.file("camera").is_file():
            found = sorted(file.stem[13:] for file in scene.folder.glob("scene_camera_*.json"))
            hint = f"name a sensor with `sensor=`: {', '.join(found)}" if found else "check the sensor's name"
            raise UserError(f"{scene.file('camera')} is missing; {hint}")
    return scenes


def _is_scene(folder: Path) -> bool:
    return (folder / "scene_camera.json").is_file() or any(folder.glob("scene_camera_*.json"))


def _scene_folders(split: Path) -> list[Path]:
    folders = (folder for folder in split.glob(_SCENE) if _is_scene(folder))
    return sorted(folders)


def _split(root: Path) -> Path:
    """The split that methods are scored on, among those whose truth is public, or else among all."""
    for kind, start in itertools.product(("gt", "camera"), _SPLITS):
        found = sorted(
            split for split in root.glob(f"{start}*") if any(split.glob(f"{_SCENE}/scene_{kind}*.json"))
        )
        if len(found) > 1:
            names = ", ".join(split.name for split in found)
            raise UserError(f"{root} has the splits {names}; give the folder of one")
        if found:
            return found[0]
    return root


class BopSet(FrameSource):
    """A frame is named "000048/000001" by its scene and image, or as it was before `convert` wrote it.

    A test split holds only the images that `test_targets_bop*.json` lists, as in the benchmark.
    """

    def __init__(self, root: Path, scenes: list[BopScene]) -> None:
        locations: dict[str, tuple[BopScene, int]] = {}
        super().__init__(root, locations)
        self._models: tuple[Path, BopModels] | None = None
        self._tables: _Tables | None = None
        targets = {split: _targets(split) for split in {scene.folder.absolute().parent for scene in scenes}}
        left_out = 0
        for scene in scenes:
            listed = targets[scene.folder.absolute().parent]
            for image, camera in sorted(read_by_id(scene.file("camera")).items()):
                if listed is not None and (_scene_id(scene), image) not in listed:
                    left_out += 1
                    continue
                name = _own(camera).get("name", f"{scene.folder.absolute().name}/{image:06d}")
                if locations.setdefault(str(name), (scene, image)) != (scene, image):
                    raise UserError(
                        f"{scene.file('camera')}: two images are named {name!r}; give one data set"
                    )
        if left_out:
            self.notes.append(f"{root}: {left_out:,} images that are not test targets are left out")
        self.has_truth = any(scene.file("gt").is_file() for scene in scenes)
        if not self.has_truth:
            self.notes.append(f"{root} has no scene_gt.json, so its frames have no objects")

    def path(self, name: str) -> Path:
        scene: BopScene = self._locations[name][0]
        return scene.file("gt")

    def ids(self) -> Iterator[tuple[tuple[int, int], str]]:
        """((scene_id, im_id), name) of every frame."""
        return (((_scene_id(scene), image), name) for name, (scene, image) in self._locations.items())

    def models(self, name: str) -> BopModels:
        """Those of the data set that holds this frame."""
        root = self._locations[name][0].root
        if self._models is None or self._models[0] != root:
            file = find_models(root)
            if file is None:
                raise UserError(f"{root} has no models/models_info.json; unpack the data set's models there")
            self._models = root, BopModels(file)
        return self._models[1]

    def view(self, name: str) -> Frame:
        """The frame without its objects."""
        scene, image = self._locations[name]
        tables = self._read(scene)
        entry = tables.cameras[image]
        own = _own(entry)
        files = {kind: names[image] for kind, names in tables.images.items() if image in names}
        with error_context(f"{scene.file('camera')}, image {image}"):
            fx, _, cx, _, fy, cy, *_ = numbers(entry, "cam_K", 9).tolist()
            size = (integer(own, "width"), integer(own, "height")) if "width" in own else tables.size
            pair = (number(own, "baseline"), number(own, "doffs")) if "baseline" in own else (None, 0.0)
            pose = None
            if own and "cam_R_w2c" in entry:  # Other sets' worlds need not have z up.
                pose = rigid(rotation(entry, "cam_R_w2c"), numbers(entry, "cam_t_w2c", 3) / MM)
            scale = number(entry, "depth_scale") / MM if "depth" in files else None
            camera = Camera(*size, fx, fy, cx, cy, *pair)
        if camera.baseline is None:
            files.pop("right", None)
        return Frame(camera, world_to_camera=pose, files=files, depth_scale=scale)

    def __getitem__(self, name: str) -> Frame:
        scene, image = self._locations[name]
        frame, tables = self.view(name), self._read(scene)
        if not self.has_truth:
            return frame
        if image not in tables.poses:
            raise UserError(f"{scene.file('gt')} is missing or lacks image {image}; restore the file")
        models = self.models(name)
        with error_context(f"{scene.file('gt')}, image {image}"):
            listed = entries(tables.poses[image], "its value")
            translations = [numbers(entry, "cam_t_m2c", 3) for entry in listed]
            check_millimetres(translations, "cam_t_m2c")
            instances = [models[integer(entry, "obj_id")] for entry in listed]
            changes: list[dict[str, Any]] = []
            for entry, model, model_to_camera, translation in zip(
                listed, instances, rotations(listed, "cam_R_m2c"), translations, strict=True
            ):
                pose = {
                    "rotation": model_to_camera @ model.rotation,
                    "translation": model_to_camera @ model.translation + translation / MM,
                }
                score = number(entry, "score") if "score" in entry else None
                changes.append(pose | {"id": len(changes) + 1, "score": score})
        if image in tables.infos:
            with error_context(f"{scene.file('gt_info')}, image {image}"):
                infos = entries(tables.infos[image], "its value")
                if len(infos) != len(instances):
                    raise UserError(
                        f"it lists {len(infos)} objects, not {len(instances)}; compute the file again"
                    )
                for change, info in zip(changes, infos, strict=True):
                    change |= _measures(frame.camera, info)
        objects = tuple(replace(model, **change) for model, change in zip(instances, changes, strict=True))
        models.check_scale(frame.camera, objects)
        frame = replace(frame, objects=objects)
        return frame if image in tables.infos else _with_visibility(frame, scene.file("gt"))

    def _read(self, scene: BopScene) -> _Tables:
        if self._tables is None or self._tables.scene != scene:
            files = [scene.file(kind) for kind in ("camera", "gt", "gt_info")]
            cameras, poses, infos = (read_by_id(file) if file.is_file() else {} for file in files)
            images = {
                "left": _images(scene, f"rgb{scene.sensor}") or _images(scene, f"gray{scene.sensor}"),
                "right": _images(scene, "rgb_right"),
                "depth": _images(scene, f"depth{scene.sensor}"),
            }
            sized = all("width" in _own(camera) for camera in cameras.values())
            size = (0, 0) if sized else _image_size(scene, images["left"] or images["depth"])
            self._tables = _Tables(scene, cameras, poses, infos, images, size)
        return self._tables


def _own(entry: Any) -> dict[str, Any]:
    own = entry.get(OWN) if isinstance(entry, dict) else None
    return own if isinstance(own, dict) else {}


def _scene_id(scene: BopScene) -> int:
    name = scene.folder.absolute().name
    return int(name) if name.isdecimal() else -1


def _targets(split: Path) -> set[tuple[int, int]] | None:
    file = next((split.parent / name for name in _TARGETS if (split.parent / name).is_file()), None)
    if file is None or not split.name.startswith("test"):
        return None
    data = read_json(file, MAX_TABLE_BYTES)
    with error_context(file):
        return {(integer(entry, "scene_id"), integer(entry, "im_id")) for entry in entries(data, "it")}


def _images(scene: BopScene, folder: str) -> dict[int, str]:
    files = (scene.folder / folder).glob("*")
    return {
        int(file.stem): f"{folder}/{file.name}"
        for file in files
        if file.stem.isdecimal() and file.suffix.lower() in IMAGE_SUFFIXES
    }


def _image_size(scene: BopScene, images: dict[int, str]) -> tuple[int, int]:
    if images:
        height, width = read_image(scene.folder / images[min(images)]).shape[:2]
        return width, height
    sensor = scene.sensor or "".join(scene.folder.absolute().parent.name.partition("_")[1:])
    files = [
        scene.root / f"camera{sensor}.json",
        scene.root / "camera.json",
        *sorted(scene.root.glob("camera_*.json")),
    ]
    file = next((file for file in files if file.is_file()), None)
    if file is None:
        raise UserError(f"{scene.folder} has no images to give their size; put camera.json in {scene.root}")
    data = read_json(file)
    with error_context(file):
        return integer(data, "width"), integer(data, "height")


def _with_visibility(frame: Frame, path: Path) -> Frame:
    """What `scene_gt_info.json` would say, for a set that lacks it: from the models and the depth."""
    depth = load_image(path, frame, "depth") if "depth" in frame.files else None
    objects = []
    for obj, silhouette in zip(
        frame.objects, left_silhouettes(frame.camera, frame.objects, depth, None), strict=True
    ):
        inside, visible = np.count_nonzero(silhouette.full), np.count_nonzero(silhouette.visible)
        occlusion, truncation = (
            (1 - visible / inside, 1 - inside / silhouette.area) if inside else (None, 1.0)
        )
        bbox = pixel_box(silhouette.full, silhouette.window)
        objects.append(replace(obj, bbox=bbox, occlusion=occlusion, truncation=truncation))
    return replace(frame, objects=tuple(objects))


def _measures(camera: Camera, info: dict[str, Any]) -> dict[str, Any]:
    """BOP counts the part outside the image as hidden; we keep the two apart."""
    visible = min(max(number(info, "visib_fract"), 0.0), 1.0)
    x, y, width, height = numbers(info, "bbox_obj", 4).astype(int).tolist()
    own = _own(info)
    if "px_count_inside" in own:
        inside = min(number(own, "px_count_inside") / max(number(info, "px_count_all"), 1), 1.0)
        box = tuple(numbers(own, "bbox", 4).astype(int).tolist()) if inside else None
    elif width < 0:
        inside, box = 1.0, None
    else:
        box = (max(x, 0), max(y, 0), min(x + width, camera.width - 1), min(y + height, camera.height - 1))
        inside = 1.0
        if box != (x, y, x + width, y + height):
            inside = max(number(info, "px_count_valid") / max(number(info, "px_count_all"), 1), visible)
    occlusion = max(1 - visible / inside, 0.0) if inside else None
    return {"bbox": box, "occlusion": occlusion, "truncation": max(1 - inside, 0.0)}
