"""The layout file: which markers lie on the table, and where the others are on their objects."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ...dataset.validated import read_validated
from ...geometry.arrays import Array
from ...geometry.shapes import SHAPE_SYMMETRY, PosedObject, PrimitiveShape, Symmetry
from ...geometry.units import UNITS

MAX_OBJECTS = 1000
MAX_MARKERS = 100  # on one object, or on the table

_DICTIONARIES = {name[5:].lower(): getattr(cv2.aruco, name) for name in dir(cv2.aruco) if name[:5] == "DICT_"}
_FACES = {"right": "+x", "left": "-x", "back": "+y", "front": "-y", "top": "+z", "bottom": "-z"}
_SMALLEST_SIDE, _LARGEST_SIDE = 0.002, 2.0  # metres


def _one_of(choices: Any, prefix: str = "") -> AfterValidator:
    def check(name: str) -> str:
        name = name.lower().removeprefix(prefix)
        if name not in choices:
            raise ValueError(f"use one of {', '.join(choices)}")
        return name

    return AfterValidator(check)


def _named_direction(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    name = _FACES.get(value.lower(), value.lower()).rjust(2, "+")
    if name not in _FACES.values():
        raise ValueError(f"use +x, -x, +y, -y, +z, -z, {', '.join(_FACES)} or a vector [x, y, z]")
    return tuple(float(f"{name[0]}1") if axis == name[1] else 0.0 for axis in "xyz")


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Length = Annotated[float, Field(gt=0)]
Vector = tuple[float, float, float]
Direction = Annotated[Vector, BeforeValidator(_named_direction)]


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Marker(_Entry):
    """A marker whose black square is `side` wide."""

    id: int = Field(ge=0)
    side: Length

    def square(self) -> Array:
        """Its corners (4, 3) clockwise from the top left, with x to its right and y to its top."""
        return self.side / 2 * np.array([[-1, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]])


class ObjectMarker(Marker):
    """A marker that looks along `face`, with its top edge towards `up`, in its object's frame.

    By default its `centre` is that of the box's face, and `up` is +z, or +y on the top and the bottom.
    """

    face: Direction
    up: Direction | None = None
    centre: Vector | None = None

    def axes(self) -> Array:
        """(3, 3) with the directions to its right, to its top and out of it as rows."""
        out = np.array(self.face) / np.linalg.norm(self.face)
        right = np.cross(self.up or ((0, 0, 1) if out[:2].any() else (0, 1, 0)), out)
        right = right / np.linalg.norm(right)
        return np.stack([right, np.cross(out, right), out])

    @model_validator(mode="after")
    def _check(self) -> ObjectMarker:
        if not any(self.face) or (self.up and not np.cross(self.up, self.face).any()):
            raise ValueError(f"marker {self.id}: `face` and `up` must be two different directions")
        if self.centre is None and np.count_nonzero(self.face) > 1:
            raise ValueError(f"marker {self.id} is not square to the box, so give its `centre`")
        return self


class MarkedObject(_Entry):
    """An object whose origin is the centre of its box; `size` holds full sides; a cylinder's axis is z."""

    name: str
    shape: Annotated[PrimitiveShape, BeforeValidator(_lower)] = "cuboid"
    symmetry: Annotated[Symmetry, BeforeValidator(_lower)] | None = None
    size: tuple[Length, Length, Length]
    markers: tuple[ObjectMarker, ...] = Field(min_length=1, max_length=MAX_MARKERS)

    def corners(self, marker: ObjectMarker) -> Array:
        """A marker's corners (4, 3) in this object's frame, in the layout's unit."""
        axes = marker.axes()
        return marker.square() @ axes + (marker.centre or axes[2] * self.size / 2)

    @model_validator(mode="after")
    def _check(self) -> MarkedObject:
        centres: dict[Vector, int] = {}
        for marker in self.markers:
            centre = tuple(self.corners(marker).mean(axis=0).round(9))
            if marker.side > 5 * max(self.size) or np.abs(centre).max() > 10 * max(self.size):
                raise ValueError(f"marker {marker.id} is out of scale with {self.name}; use one unit for all")
            if centres.setdefault(centre, marker.id) != marker.id:
                raise ValueError(
                    f"markers {centres[centre]} and {marker.id} are in one place; give each a `centre`"
                )
        return self


class Layout(_Entry):
    """All lengths are in `unit`. Markers on the `table` may lie anywhere on it; the first is the origin."""

    unit: Annotated[str, _one_of(UNITS)] = "m"
    dictionary: Annotated[str, _one_of(_DICTIONARIES, "dict_")] = "4x4_250"
    table: tuple[Marker, ...] = Field((), max_length=MAX_MARKERS)
    objects: tuple[MarkedObject, ...] = Field(min_length=1, max_length=MAX_OBJECTS)

    @property
    def metres(self) -> float:
        """In each of the layout's units."""
        return UNITS[self.unit]

    @cached_property
    def codes(self) -> cv2.aruco.Dictionary:
        return cv2.aruco.getPredefinedDictionary(_DICTIONARIES[self.dictionary])

    def cells(self, id: int) -> Array:
        """A marker's pattern with its black border, True for white."""
        return self.codes.generateImageMarker(id, self.codes.markerSize + 2) > 0

    def labelled_markers(self) -> list[tuple[str, Marker]]:
        """Every marker, with the name of what carries it."""
        on_table = [("table", marker) for marker in self.table]
        return [*on_table, *((obj.name, marker) for obj in self.objects for marker in obj.markers)]

    def bodies(self) -> list[dict[int, Array]]:
        """For each object, then each table marker: marker id to corners (4, 3) in its frame, in metres."""
        objects = [{m.id: obj.corners(m) * self.metres for m in obj.markers} for obj in self.objects]
        return objects + [{marker.id: marker.square() * self.metres} for marker in self.table]

    def posed(self, index: int) -> PosedObject:
        """Object number `index`, from 0, at the origin and in metres."""
        obj = self.objects[index]
        symmetry, size = obj.symmetry or SHAPE_SYMMETRY[obj.shape], np.array(obj.size) * self.metres
        return PosedObject(id=index + 1, name=obj.name, shape=obj.shape, symmetry=symmetry, size=size)

    @model_validator(mode="after")
    def _check(self) -> Layout:
        markers, count = [marker for _, marker in self.labelled_markers()], len(self.codes.bytesList)
        uses = Counter(marker.id for marker in markers)
        for marker in markers:
            if uses[marker.id] > 1:
                raise ValueError(f"marker {marker.id} is used {uses[marker.id]} times; give each its own id")
            if marker.id >= count:
                raise ValueError(
                    f"the dictionary {self.dictionary} has no marker {marker.id}; use 0 to {count - 1}"
                )
            if not _SMALLEST_SIDE <= marker.side * self.metres <= _LARGEST_SIDE:
                raise ValueError(
                    f"marker {marker.id} is {marker.side:g} {self.unit} wide; set `unit` to m, cm, mm or in"
                )
        return self


def read_layout(path: Path | str) -> Layout:
    """Read and check a layout file."""
    return read_validated(path, Layout)
