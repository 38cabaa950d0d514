"""Siléane data sets and results as frames. Lengths are metres, and the files' poses are in the world."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from ...geometry.arrays import Array
from ...geometry.camera import ZED2, Camera
from ...geometry.errors import UserError, error_context
from ...geometry.poses.groups import CUBE
from ...geometry.poses.space import PoseSpace
from ...geometry.shapes import PosedObject
from ...geometry.transforms import invert, rigid
from ...system.paths import relative_path
from ..files import read_json, read_text
from ..frame import Frame
from ..images import IMAGE_SUFFIXES, read_integers
from .fields import entries, integer, number, numbers, rotation
from .models.ply import read_triangles
from .models.solids import OWN, described_model, with_space
from .source import FrameSource

POSEUTILS = "poseutils.json"
CAMERA_PARAMS = "camera_params.txt"
WHITE = 65535
"""In a depth image: no value, and also the value that stands for `clip_end`."""

_SIDE_PER_SPREAD = math.sqrt(36 / 5)  # Of a cube's surface.


class _SharedFiles(NamedTuple):
    """What the scenes of one data set share. The model is in the frame that its poses move."""

    folder: Path
    model: PosedObject
    camera: Camera
    world_to_camera: Array


def find_sets(path: Path) -> list[Path]:
    """The data set that `path` is, or is the `gt` of, or the data sets that `convert` wrote under it."""
    for folder in (path, path.absolute().parent) if path.name == "gt" else (path,):
        if (folder / POSEUTILS).is_file():
            return [folder]
    if not (path / "000" / "000000" / POSEUTILS).is_file():
        return []
    return sorted(file.parent for file in path.glob(f"*/*/{POSEUTILS}"))


def flat_name(name: str) -> str:
    """A frame's name as a scene's, whose files lie in one folder: "000/000123" is "000+000123"."""
    return name.replace("%", "%25").replace("+", "%2B").replace("/", "+")


def frame_name(file: Path) -> str:
    return unquote(file.stem.replace("+", "/"))


def scene_files(folder: Path) -> dict[str, Path]:
    """The visible JSON files of a folder, by the names of their frames."""
    return {frame_name(file): file for file in sorted(folder.glob("[!.]*.json"))}


class SileaneSets(FrameSource):
    """The truth of one or several data sets. Scenes of the same name are one frame."""

    def __init__(self, root: Path, folders: list[Path]) -> None:
        locations: dict[str, list[str]] = {}
        super().__init__(root, locations)
        self._shared: _SharedFiles | None = None
        for folder in folders:
            for name, file in scene_files(folder / "gt").items():
                locations.setdefault(name, []).append(str(file))
        if not locations:
            raise UserError(f"{folders[0]} has no gt/*.json; give a Siléane data set with its truth")
        if not (folders[0] / "mesh.ply").is_file():
            self.notes.append(
                f"{folders[0]} has no mesh.ply: pose distances are exact, but boxes are estimates"
            )
        if not (folders[0] / CAMERA_PARAMS).is_file():
            self.notes.append(f"{folders[0]} has no {CAMERA_PARAMS}: figures in the image mean nothing")

    def path(self, name: str) -> Path:
        return Path(self._locations[name][0])

    def shared(self, name: str) -> _SharedFiles:
        """That of the one data set with this scene."""
        if len(self._locations[name]) > 1:
            raise UserError(
                f"scene {name} of {self.root} has several models; give one model's folder as truth"
            )
        return self._read(self.path(name).parents[1])

    def __getitem__(self, name: str) -> Frame:
        objects: list[PosedObject] = []
        for file in map(Path, self._locations[name]):
            shared = self._read(file.parents[1])
            objects += _objects(file, shared.model, shared.world_to_camera)
        view = self._image(name, "rgb")
        files = {"left": relative_path(view, self.path(name).parent)} if view else {}
        return Frame(shared.camera, _numbered(objects), files=files)

    def own_depth(self, name: str) -> Array | None:
        file, params = self._image(name, "depth"), self.path(name).parents[1] / CAMERA_PARAMS
        if file is None:
            return None
        stored, data = read_integers(file), _read_params(params)
        with error_context(params):
            near, far = number(data, "clip_start"), number(data, "clip_end")
        return np.where(stored < WHITE, near + (far - near) / WHITE * stored, np.nan)

    def _image(self, name: str, kind: str) -> Path | None:
        scene = self.path(name)
        endings = (ending for suffix in IMAGE_SUFFIXES for ending in (suffix.upper(), suffix))
        files = (scene.parents[1] / kind / (scene.stem + ending) for ending in endings)
        return next((file for file in files if file.is_file()), None)

    def _read(self, folder: Path) -> _SharedFiles:
        if self._shared is None or self._shared.folder != folder:
            self._shared = _SharedFiles(folder, _read_model(folder), *_read_camera(folder / CAMERA_PARAMS))
        return self._shared


class SileaneResults(FrameSource):
    """A folder with one list of results for each scene of `truth`."""

    def __init__(self, root: Path, files: dict[str, Path], truth: Mapping[str, Frame]) -> None:
        super().__init__(root, files)
        self._truth = truth

    def path(self, name: str) -> Path:
        return Path(self._locations[name])

    def __getitem__(self, name: str) -> Frame:
        path, truth = self.path(name), self._truth
        if name not in truth:
            raise UserError(f"{path} holds poses without a camera; give a truth that has the scene {name}")
        listed = _read_list(path)
        if isinstance(truth, SileaneSets) and not all(OWN in entry for entry in listed):
            _, model, camera, world_to_camera = truth.shared(name)
            return Frame(camera, _numbered(_objects(path, model, world_to_camera)))
        return Frame(truth[name].camera, _numbered(_objects(path, None, np.eye(4))))


def _numbered(objects: list[PosedObject]) -> tuple[PosedObject, ...]:
    return tuple(replace(obj, id=count) for count, obj in enumerate(objects, start=1))


def _read_list(path: Path) -> list[dict[str, Any]]:
    data = read_json(path)
    with error_context(path):
        return entries(data, "a Siléane scene")


def _objects(path: Path, model: PosedObject | None, world_to_camera: Array) -> list[PosedObject]:
    objects = []
    for count, entry in enumerate(_read_list(path), start=1):
        with error_context(f"{path}, entry {count}"):
            obj = described_model(entry[OWN]) if OWN in entry else model
            if obj is None:
                raise UserError("it has no size; give the Siléane data set that it is for as the truth")
            obj = obj.moved(rotation(entry, "R"), numbers(entry, "t", 3)).transformed(world_to_camera)
            if "score" not in entry and "occlusion_rate" not in entry:
                raise UserError("it has neither a result's `score` nor a true pose's `occlusion_rate`")
            score, hidden = (number(entry, k) if k in entry else None for k in ("score", "occlusion_rate"))
            if hidden is not None and not -1e-6 <= hidden <= 1 + 1e-6:
                raise UserError(f"`occlusion_rate` is {hidden}; it must lie between 0 and 1")
            objects.append(replace(obj, score=score, occlusion=hidden))
    return objects


def _read_model(folder: Path) -> PosedObject:
    """As in the authors' code, `Rref2i` and `tref2i` play no part: poses rotate about the mesh's origin."""
    data = read_json(folder / POSEUTILS)
    axes: tuple[float, ...] = ()
    with error_context(folder / POSEUTILS):
        threshold = number(data, "distance_threshold")
        if OWN in data:
            return described_model(data[OWN], folder / "mesh.ply")
        if data.get("type") == "RevolutionPoseUtils":
            spread, axes = np.eye(3) * number(data, "lambda") / math.sqrt(2), (0, 0, 1)
            symmetries = CUBE[: 4 if data.get("rotoreflection_symmetry") in (True, "true") else 1]
        elif data.get("type") == "AffinePoseUtils" and isinstance(data.get("G"), list):
            spread = numbers(data, "Lambda", 9).reshape(3, 3)
            symmetries = np.array([rotation({"G": matrix}, "G") for matrix in data["G"]])
        else:
            raise UserError("`type` must be RevolutionPoseUtils, or AffinePoseUtils with a list `G`")
    triangles, centre, size = None, np.zeros(3), np.abs(np.diag(spread)) * _SIDE_PER_SPREAD
    if (folder / "mesh.ply").is_file():
        triangles = read_triangles(folder / "mesh.ply")
        low, high = triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))
        triangles, centre, size = triangles - (low + high) / 2, (low + high) / 2, high - low
    with error_context(folder / POSEUTILS):
        space = PoseSpace(spread, symmetries, axes, centroid=-centre, threshold=threshold)
    return replace(
        with_space(folder.absolute().name, np.maximum(size, 1e-6), triangles, space), translation=centre
    )


def _read_params(path: Path) -> dict[str, list[str]]:
    lines = (line.partition("#")[0].split() for line in read_text(path).splitlines())
    return {words[0]: words[1:] for words in lines if words}


def _read_camera(path: Path) -> tuple[Camera, Array]:
    from scipy.spatial.transform import Rotation

    if not path.is_file():
        return replace(ZED2, baseline=None), np.eye(4)
    data = _read_params(path)
    with error_context(path):
        intrinsics = (number(data, key) for key in ("fu", "fv", "cu", "cv"))
        camera = Camera(integer(data, "width"), integer(data, "height"), *intrinsics)
        quaternion = numbers(data, "rotation", 4)
        if abs(np.linalg.norm(quaternion) - 1) > 0.01:
            raise UserError("`rotation` must be a unit quaternion, w x y z")
        matrix = Rotation.from_quat(np.roll(quaternion, -1)).as_matrix()
        return camera, invert(rigid(matrix, numbers(data, "location", 3)))
