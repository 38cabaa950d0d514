"""The models of a BOP data set: reading them as objects that wait for a pose, and writing them."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.errors import UserError, error_context
from ...geometry.poses.groups import CUBE, box_symmetries
from ...geometry.poses.space import EXTRA_KEY, PoseSpace
from ...geometry.shapes import PosedObject
from ...geometry.transforms import rigid
from .fields import entries, number, numbers, read_by_id, rotations
from .models.ply import model_mesh, read_triangles, widest_span, write_ply
from .models.solids import OWN, describe_model, described_model, own_symmetries, with_space

MM = 1000.0
"""BOP's lengths in a metre."""

_NEAREST = 20.0
_MAX_STRETCH = 3  # Perspective makes no object this many times as wide as its diagonal suggests.
_FOLDERS = ("models_eval", "models", "models_cad", "models_reconst")
_HALF_TURN_ABOUT_X = np.diag([1.0, -1.0, -1.0])[None]


def find_models(root: Path) -> Path | None:
    """The `models_info.json` of a data set; that of the lighter meshes if there are several."""
    files = [
        *(root / name / "models_info.json" for name in _FOLDERS),
        *sorted(root.glob("models*/models_info.json")),
    ]
    return next((file for file in files if file.is_file()), None)


def check_millimetres(translations: list[Array], key: str) -> None:
    """By the median, so that a method's few wild estimates pass."""
    lengths = [math.hypot(*translation.tolist()) for translation in translations]
    if lengths and 0 < (distance := statistics.median(lengths)) < _NEAREST:
        raise UserError(
            f"`{key}` puts the objects {distance:.3g} mm away; give it in millimetres, not metres"
        )


class BopModels:
    """`models[obj_id]` is the model's box in the model's frame, in metres, with its mesh and symmetries."""

    def __init__(self, path: Path) -> None:
        self._path, self._info = path, read_by_id(path)
        self._meshes: dict[int, PosedObject] = {}

    def __getitem__(self, obj_id: int) -> PosedObject:
        if obj_id in self._meshes:
            return self._meshes[obj_id]
        if obj_id not in self._info:
            raise UserError(f"`obj_id` is {obj_id}, which {self._path} lacks; use this data set's own ids")
        info, file = self._info[obj_id], self._path.with_name(f"obj_{obj_id:06d}.ply")
        with error_context(f"{self._path}, model {obj_id}"):
            if isinstance(info, dict) and OWN in info:
                model = described_model(info[OWN], file, MM)
            else:
                model = _read_model(info, file)
        if model.shape == "mesh":  # Primitives are quick to make again, and there may be 100,000.
            self._meshes[obj_id] = model
        return model

    def check_scale(self, camera: Camera, objects: Sequence[PosedObject]) -> None:
        """Refuse models that, at these poses, span under a pixel or far less than their stated 2D boxes."""
        ratios = []
        for obj in objects:
            if obj.translation[2] > 0:
                x0, y0, x1, y1 = obj.bbox or (0, 0, 0, 0)
                pixels = camera.fx * math.hypot(*obj.size.tolist()) / obj.translation[2]
                ratios.append(max(x1 - x0, y1 - y0, _MAX_STRETCH) / pixels)
        if ratios and statistics.median(ratios) > _MAX_STRETCH:
            raise UserError(
                f"the models of {self._path} are far too small for their poses, such as "
                f"{objects[0].size.max() * MM:.3g} mm long; give that file and the meshes in millimetres"
            )


def _read_model(info: Any, file: Path) -> PosedObject:
    low, size = (np.array([number(info, f"{key}_{x}") for x in "xyz"]) / MM for key in ("min", "size"))
    if (size <= 0).any():
        raise UserError("`size_x`, `size_y` and `size_z` must be above zero")
    key, centre = "symmetries_discrete", low + size / 2
    listed = info.get(key) or []
    matrices = numbers({key: listed}, key, 16 * len(listed) if isinstance(listed, list) else 16)
    symmetries = rotations([{key: matrix[:3, :3]} for matrix in matrices.reshape(-1, 4, 4)], key)
    spins = entries(info.get("symmetries_continuous") or [], "`symmetries_continuous`")
    axes = np.array([numbers(spin, "axis", 3) for spin in spins]).reshape(-1, 3)
    z = int(np.abs(axes[0]).argmax()) if len(axes) else 2  # Our objects revolve about z.
    order = [(z + 1) % 3, (z + 2) % 3, z]
    permutation = np.eye(3)[:, order]
    symmetries, axes, triangles = permutation.T @ symmetries @ permutation, axes @ permutation, None
    if file.is_file():
        triangles = (read_triangles(file) / MM - centre) @ permutation
        if not 0.5 < np.ptp(triangles, axis=(0, 1)).max() / size.max() < 2:
            raise UserError(f"{file.name} is not of this size; give both in millimetres")
    space = (
        PoseSpace.of_cuboid(size[order], symmetries, axes)
        if triangles is None
        else PoseSpace.of_mesh(triangles, symmetries, axes)
    )
    return replace(
        with_space(file.stem, size[order], triangles, space), rotation=permutation, translation=centre
    )


def write_model(path: Path, obj: PosedObject) -> dict[str, Any]:
    """Write the object's mesh in its own frame, and return its entry of `models_info.json`."""
    model = model_mesh(obj).placed(MM)
    write_ply(path, model)
    mesh = model.mesh
    low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
    info: dict[str, Any] = {"diameter": round(widest_span(mesh.vertices), 6)}
    for key, values in (("min", low), ("size", high - low)):
        info |= {f"{key}_{x}": value for x, value in zip("xyz", values.round(6).tolist(), strict=True)}
    symmetries, axes, pivot = _symmetries(obj)
    if len(symmetries):
        info["symmetries_discrete"] = [rigid(one, pivot - one @ pivot).ravel() for one in symmetries]
    if len(axes):
        info["symmetries_continuous"] = [{"axis": axis, "offset": pivot} for axis in axes]
    return info if EXTRA_KEY in obj.extra else info | {OWN: describe_model(obj)}


def _symmetries(obj: PosedObject) -> tuple[Array, Array, Array]:
    """Rotations without the identity, axes of revolution, and the point in millimetres that they fix."""
    if EXTRA_KEY in obj.extra or obj.triangles is not None:
        space = PoseSpace.of(obj)
        return space.symmetries[1:], np.array(space.to_dict()["axes"]), space.centroid * MM
    x, y, z = obj.size.tolist()
    symmetries, axes = CUBE[:0], np.eye(3)[:0]
    if obj.symmetry == "sphere" and math.isclose(min(x, y, z), max(x, y, z), rel_tol=0.02):
        axes = np.eye(3)[::-1]
    elif obj.symmetry == "revolution" and math.isclose(x, y, rel_tol=0.02):
        symmetries, axes = _HALF_TURN_ABOUT_X, np.eye(3)[2:]
    elif obj.symmetry != "none":
        symmetries = CUBE[box_symmetries(obj.size)][1:]
    return symmetries if obj.shape == "cuboid" else own_symmetries(obj, symmetries), axes, np.zeros(3)
