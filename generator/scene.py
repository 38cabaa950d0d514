"""A scene as plain data that knows no renderer. Needs only NumPy, so it also runs inside Blender."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.errors import UserError
from ..geometry.shapes import PosedObject

Colour = tuple[float, float, float]
MAX_LIGHTS = 3


@dataclass(frozen=True)
class Texture:
    """An RGB uint8 `image` from outside the bank; a material's is 256 x 256. Equal keys mean equal images."""

    key: str
    image: Array = field(compare=False, repr=False)


@dataclass(frozen=True)
class Material:
    """A `texture`, or its number in the bank, that repeats every `tile` metres, shifted by `offset` tiles.

    `gloss` runs from 0 (matt) to 1 (a strong highlight, which differs between the eyes).
    """

    texture: int | Texture
    tile: float
    offset: tuple[float, float] = (0.0, 0.0)
    gloss: float = 0.0


@dataclass(frozen=True, eq=False)
class Body:
    """An object in the world frame, with one material for each of `object.primitives()`.

    A mesh has one material, whose texture shows only where its model has no colours of its own.
    Structure that gets no label (table, floor, walls) has id 0.
    """

    obj: PosedObject
    materials: tuple[Material, ...]

    def __post_init__(self) -> None:
        if len(self.materials) != (len(self.obj.parts) or 1):
            raise UserError(f"{self.obj.name} needs exactly one material for each of its primitives")
        if not all(material.tile > 0 for material in self.materials):
            raise UserError(f"a material of {self.obj.name} has no size; its tile must be above zero")


@dataclass(frozen=True, eq=False)
class Light:
    """A distant light. `direction` (3,) is the unit vector towards it, in the world frame."""

    direction: Array
    colour: Colour


@dataclass(frozen=True, eq=False)
class Scene:
    """Everything that a stereo pair depends on. The world's z is up and the table top is z = 0.

    A matt surface shows as texture * (ambient + sum of colour * cosine), in display values from 0 to 1.
    There are one to three `lights`, and only the first casts shadows. Rays that meet nothing show `sky`.
    No visible surface has a disparity above `max_disparity`, which is the range to give the matcher.
    """

    camera: Camera
    world_to_camera: Array
    bodies: tuple[Body, ...]
    lights: tuple[Light, ...]
    ambient: Colour
    sky: Colour
    max_disparity: int

    def __post_init__(self) -> None:
        if not 1 <= len(self.lights) <= MAX_LIGHTS:
            raise UserError(f"the scene has {len(self.lights)} lights; give it 1 to {MAX_LIGHTS}")
