"""The models that a data set keeps in `models/`, and the objects that refer to them."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ..geometry.arrays import Array
from ..geometry.errors import UserError
from ..geometry.mesh_model import MeshModel
from ..geometry.shapes import PosedObject
from ..system.digests import file_stamp
from .frame import Frame

MODELS = "models"
MODEL_KEY = "model"
"""The key of an object's entry that holds the path of its model, relative to the frame file."""

_CACHED = 256


def model_name(key: str) -> str:
    """The path of a model's file, relative to its set."""
    return f"{MODELS}/{key}.glb"


def model_file(obj: PosedObject, frame_file: Path | str) -> Path | None:
    """The file of the model that an object refers to, if any."""
    name = obj.extra.get(MODEL_KEY)
    if obj.shape != "mesh" or not isinstance(name, str) or not name.endswith(".glb"):
        return None
    return Path(frame_file).parent / name


def model_files(frame: Frame, frame_file: Path | str) -> list[Path]:
    """Each model file that a frame refers to, once."""
    return list(dict.fromkeys(filter(None, (model_file(obj, frame_file) for obj in frame.objects))))


def with_models(frame: Frame, frame_file: Path | str) -> Frame:
    """The frame with `model`, and `triangles` at the object's size, on each object that refers to a model."""
    objects = []
    for obj in frame.objects:
        if path := model_file(obj, frame_file):
            model = read_model(path)
            obj = replace(obj, model=model, triangles=_triangles(model, *obj.size.tolist()))
        objects.append(obj)
    return replace(frame, objects=tuple(objects))


def read_model(path: Path | str) -> MeshModel:
    """One of a set's models, checked against the digest in its name."""
    return _read_model(Path(os.path.realpath(path)), Path(path).stem, file_stamp(path))


@lru_cache(maxsize=_CACHED)
def _read_model(path: Path, key: str, stamp: tuple[int, ...]) -> MeshModel:
    from .formats.mesh_files import decode_model

    hint = "restore it, or delete it and run `generate` again with the original mesh"
    if not stamp:
        raise UserError(f"the model {path} is missing; restore it, or run `generate` again with the original")
    try:
        model = decode_model(key.rpartition("-")[0], path)
    except UserError:
        raise UserError(f"the model {path} is damaged; {hint}") from None
    if model.key != key:
        raise UserError(f"the model {path} has changed since the set was made; {hint}")
    return model


@lru_cache(maxsize=_CACHED)
def _triangles(model: MeshModel, *size: float) -> Array:
    return model.triangles * (size / model.size)
