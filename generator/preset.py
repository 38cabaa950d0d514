"""Presets: validated YAML that says what scenes to sample. Lengths are metres and angles are degrees."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ..dataset.validated import read_validated
from ..geometry.camera import NAMED_CAMERAS
from ..geometry.errors import UserError
from .layout.catalogue import KINDS
from .mesh_sources import MeshSource, beside
from .ranges import Count, Range, within
from .sensors.imaging import Sensor
from .surfaces.textures import TEXTURE_KINDS

_FOLDER = Path(__file__).with_name("presets")
PRESETS = tuple(sorted(path.stem for path in _FOLDER.glob("*.yaml")))
ARRANGEMENTS = ("apart", "touching", "stacked", "leaning", "heaped", "propped", "packed", "inside")
CONTAINERS = ("tote", "crate", "tub", "carton", "bag")
DISTRACTORS = ("arm", "gripper", "fingers", "hand", "person", "chair", "sofa", "rail")
MAX_OBJECTS = 100
HEADROOM = 1.3
"""The target is at least this many times the nearest depth away, which leaves room for objects."""


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _known(name: str, names: Collection[str]) -> str:
    if name not in names:
        raise ValueError(f"there is no {name!r:.40}; use {', '.join(names)}")
    return name


def _evenly(value: Any) -> Any:
    names = _listed(value)
    return dict.fromkeys(names, 1) if all(isinstance(name, str) for name in names) else value


def _among(names: Collection[str], optional: bool = False) -> AfterValidator:
    def check(weights: dict[str, float]) -> dict[str, float]:
        given = len(weights)
        weights = {_known(name.lower(), names): weight for name, weight in weights.items()}
        if len(weights) < given:
            raise ValueError("a name is given twice; remove one")
        if not (optional or any(weights.values())):
            raise ValueError("give at least one weight above zero")
        # A fixed order, so that scenes do not depend on the order in the file.
        return {name: weights[name] for name in names if weights.get(name)}

    return AfterValidator(check)


Weights = Annotated[dict[str, Annotated[float, Field(ge=0, le=1e6)]], BeforeValidator(_evenly)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Baselines = Annotated[tuple[Annotated[float, Field(ge=0.005, le=1)], ...], BeforeValidator(_listed)]


class _PresetSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _keyword(cls, value: Any, info: ValidationInfo) -> Any:
        """All text in a preset but paths is keywords, which mean the same in any case."""
        word = value.lower() if isinstance(value, str) else value
        return None if word in ("null", "~", "none") else value if info.field_name == "meshes" else word


class CameraSection(_PresetSection):
    """A named camera, whose horizontal field of view and baseline may change from scene to scene."""

    name: Annotated[str, AfterValidator(lambda name: _known(name, NAMED_CAMERAS))] = "zed2"
    field_of_view: Annotated[Range, within(5, 140)] | None = None
    baselines: Baselines | None = None


class ViewSection(_PresetSection):
    """Where the camera stands. `width`, that of the image at the target, narrows `distance` if it can."""

    distance: Annotated[Range, within(0.05, 5)]
    width: Annotated[Range, within(0.05, 20)] = (0.05, 20.0)
    azimuth: Annotated[Range, within(-180, 180)] = (-180.0, 180.0)
    elevation: Annotated[Range, within(-30, 90)]
    roll: Annotated[Range, within(-180, 180)]
    upright: Fraction = 0.0
    nearest: float = Field(ge=0.02, le=5)
    max_disparity: int | None = Field(default=None, ge=1, le=4096)


class RoomSection(_PresetSection):
    """`table` is the length of each of its sides, and `walls` their distance from its edges."""

    kind: Literal["table", "ground"]
    table: Annotated[Range, within(0.2, 4)] = (0.8, 2.0)
    walls: Annotated[Range, within(0, 3)] = (0.1, 2.5)
    furniture: Annotated[Count, within(0, 20)] = (0, 0)
    distractors: Annotated[Count, within(0, 20)] = (0, 0)
    distractor_kinds: Annotated[Weights, _among(DISTRACTORS)] = dict.fromkeys(DISTRACTORS, 1.0)


class ObjectsSection(_PresetSection):
    """`size` is the longest side of an object of `kinds`."""

    count: Annotated[Count, within(0, MAX_OBJECTS)]
    size: Annotated[Range, within(0.005, 1)]
    kinds: Annotated[Weights, _among(KINDS, optional=True)] = {}
    meshes: Annotated[tuple[MeshSource, ...], BeforeValidator(_listed)] | None = None
    arrangement: Annotated[Weights, _among(ARRANGEMENTS)] = {"apart": 1.0}

    @model_validator(mode="after")
    def _not_empty(self) -> ObjectsSection:
        if not (self.kinds or self.meshes):
            raise ValueError("give at least one weight above zero in `kinds`, or name `meshes`")
        return self


class PileSection(_PresetSection):
    """The objects are copies of a few `models`, in a bin whose floor they would cover `layers` times.

    They fall together in Blender's `physics`, or else settle one at a time, as meshes always do.
    """

    models: Annotated[Count, within(1, 100)] = (1, 3)
    layers: Annotated[Range, within(0.2, 4)] = (1.0, 2.0)
    physics: bool = True


class _WorkplaceSection(_PresetSection):
    """The fraction `empty` of the scenes has no objects in its middle, and `copies` of the objects repeat."""

    key: ClassVar[str]
    empty: Fraction = 0.0
    copies: Fraction = 0.0


class ToteSection(_WorkplaceSection):
    """The sizes are those of the inside, at the rim. `slope` is that of the walls, from upright."""

    key = "tote"
    kinds: Annotated[Weights, _among(CONTAINERS)] = {"tote": 1.0}
    length: Annotated[Range, within(0.1, 1.5)] = (0.3, 0.65)
    width: Annotated[Range, within(0.1, 1.5)] = (0.2, 0.45)
    height: Annotated[Range, within(0.02, 1)] = (0.06, 0.33)
    slope: Annotated[Range, within(0, 30)] = (0.0, 12.0)
    neighbours: Annotated[Count, within(0, 4)] = (0, 0)
    supports: Annotated[Weights, _among(("table", "floor", "stool", "rails"))] = {"table": 1.0}


class ShelfSection(_WorkplaceSection):
    """The sizes are those of a compartment's inside. `lip` is the height of the edge in front of it."""

    key = "shelf"
    width: Annotated[Range, within(0.1, 2)] = (0.22, 0.9)
    height: Annotated[Range, within(0.08, 1)] = (0.18, 0.45)
    depth: Annotated[Range, within(0.08, 1)] = (0.2, 0.48)
    lip: Annotated[Range, within(0, 0.1)] = (0.0, 0.04)
    columns: Annotated[Count, within(1, 5)] = (1, 3)
    rows: Annotated[Count, within(1, 5)] = (1, 3)


class CellSection(_WorkplaceSection):
    """`area` is the length of each side of the rectangle that the objects stand in."""

    key = "cell"
    area: Annotated[Range, within(0.1, 2)] = (0.2, 0.9)
    supports: Annotated[Weights, _among(("table", "floor", "stool", "steps", "cushion"))] = {"table": 1.0}


Workplace = ToteSection | ShelfSection | CellSection


class LooksSection(_PresetSection):
    """`objects` and `room` weigh the kinds of texture, and `glossy` is the fraction of glossy surfaces."""

    objects: Annotated[Weights, _among(TEXTURE_KINDS)]
    room: Annotated[Weights, _among(TEXTURE_KINDS)]
    glossy: Fraction
    lights: Annotated[Count, within(1, 3)]
    brightness: Annotated[Range, within(0.05, 2)]


class Preset(_PresetSection):
    """Everything that scenes depend on, beside the seed, the index and a user's own camera."""

    engine: Literal["workbench", "eevee", "cycles", "raycast"] = "workbench"
    camera: CameraSection = CameraSection()
    view: ViewSection
    room: RoomSection
    objects: ObjectsSection
    pile: PileSection | None = None
    tote: ToteSection | None = None
    shelf: ShelfSection | None = None
    cell: CellSection | None = None
    looks: LooksSection
    sensor: Sensor = Sensor()

    @property
    def needs_blender(self) -> bool:
        """Whether sampling itself needs Blender, whatever the engine."""
        return self.pile is not None and self.pile.physics and not self.objects.meshes

    @property
    def workplace(self) -> Workplace | None:
        return self.tote or self.shelf or self.cell

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @model_validator(mode="before")
    @classmethod
    def _extend(cls, settings: Any) -> Any:
        """Lay the settings over those of the preset that `extends` names, key by key in each section."""
        if not isinstance(settings, dict):
            return settings
        if "extends" not in settings:
            missing = [
                name
                for name, field in cls.model_fields.items()
                if field.is_required() and name not in settings
            ]
            if missing and settings.keys() <= cls.model_fields.keys():
                raise ValueError(f"`{missing[0]}` is missing; add it, or start with `extends: tabletop`")
            return settings
        if (base := str(settings["extends"]).lower()) not in PRESETS:
            raise ValueError(f"`extends` must name one of {', '.join(PRESETS)}")
        merged = load_preset(base).model_dump()
        if isinstance(settings.get("objects"), dict) and settings["objects"].get("meshes"):
            merged["objects"]["kinds"] = {}  # meshes are mixed only with the kinds that the file itself names
        for name, section in settings.items():
            both = isinstance(section, dict) and isinstance(merged.get(name), dict)
            merged[name] = merged[name] | section if both else section
        del merged["extends"]
        return merged

    @model_validator(mode="after")
    def _possible(self) -> Preset:
        fewest, smallest, view = self.objects.count[0], self.objects.size[0], self.view
        if HEADROOM * view.nearest > view.distance[1]:
            raise ValueError(
                f"`view.nearest` of {view.nearest:g} m needs a `view.distance` that reaches"
                f" {HEADROOM * view.nearest:.2f} m; lower the one or raise the other"
            )
        if self.room.kind == "ground" and self.room.furniture[1]:
            raise ValueError("a ground plane has no furniture; set `room.furniture` to 0")
        given = [name for name in ("pile", "tote", "shelf", "cell") if getattr(self, name) is not None]
        if len(given) > 1:
            raise ValueError(f"a scene is either a `{given[0]}` or a `{given[1]}`; set one of them to null")
        if self.workplace is not None:
            if self.room.kind == "ground" or self.room.table != RoomSection.model_fields["table"].default:
                raise ValueError(
                    f"a `{given[0]}` has its own support; start with `extends: {given[0]}`,"
                    " and change no `room.kind` or `room.table`"
                )
        elif view.elevation[0] < 5 or self.objects.arrangement.keys() & {"packed", "inside"}:
            raise ValueError(
                "a `view.elevation` under 5 and the arrangements `packed` and `inside` need a `cell`, `tote`"
                " or `shelf`; start with `extends: cell`"
            )
        elif self.pile is not None:
            if not fewest or self.objects.arrangement.keys() != {"apart"}:
                raise ValueError("a pile needs an `objects.count` from 1 and takes no `objects.arrangement`")
        elif self.room.kind == "table" and 1.5 * fewest * smallest**2 > self.room.table[1] ** 2:
            raise ValueError(
                f"{fewest} objects of {smallest:g} m do not fit on a table of {self.room.table[1]:g} m;"
                " lower `objects.count` or `objects.size`, or raise `room.table`"
            )
        return self


def load_preset(name_or_path: str | Path) -> Preset:
    """One of `PRESETS`, or a YAML file, which may start from one of them with `extends: NAME`."""
    path = _FOLDER / f"{name_or_path}.yaml" if name_or_path in PRESETS else Path(name_or_path).expanduser()
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise UserError(f"there is no preset {str(name_or_path)!r}; use {', '.join(PRESETS)} or a YAML file")
    return beside(read_validated(path, Preset), path)
