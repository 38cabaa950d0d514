"""Scenes for training the matcher: floating shapes, rods, grids and foliage before slanted walls.

They show what tidy rooms rarely do: thin objects, gaps, look-alike neighbours and every slant. Objects are
placed by pixel and disparity, so that any image size is filled evenly.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.shapes import PosedObject, Primitive, PrimitiveShape
from ...geometry.transforms import axis_rotation
from ..layout.random_numbers import log_uniform, uniform, weighted
from ..scene import Body, Light, Material, Scene
from ..surfaces.textures import pick_texture

_KINDS = {
    "plain": 2.5,
    "faint": 3.0,
    "noise": 2.0,
    "wood": 2.5,
    "striped": 0.8,
    "printed": 2.0,
    "leaves": 1.0,
}
_OBJECTS = {"solid": 6.0, "rod": 2.0, "grid": 0.8, "foliage": 0.5, "ring": 0.7, "panel": 2.0}


def sample_clutter(rng: np.random.Generator, width: int, height: int, max_disparity: int) -> Scene:
    """A scene whose world frame is the camera's. A few pixels may fall outside the disparity range."""
    focal = log_uniform(rng, 350, 1200)
    doffs = uniform(rng, 0.15, 1.5) * max_disparity
    cx, cy = uniform(rng, -0.3, 1.3) * width, uniform(rng, -0.3, 1.3) * height
    builder = _ClutterBuilder(rng, Camera(width, height, focal, focal, cx, cy, 0.12, doffs), max_disparity)
    bodies = list(builder.walls())
    for _ in range(round(log_uniform(rng, 5, 22) * width * height / 70_000)):
        bodies.append(builder.floating(weighted(rng, _OBJECTS), len(bodies)))
    lights = []
    for strength in (uniform(rng, 0.15, 0.7), uniform(rng, 0.0, 0.4)):
        towards = np.array([uniform(rng, -1, 1), uniform(rng, -1.2, 0.2), uniform(rng, -1.2, -0.2)])
        lights.append(Light(towards / np.linalg.norm(towards), (strength,) * 3))
    ambient = uniform(rng, 0.2, 0.6)
    return Scene(
        builder.camera, np.eye(4), tuple(bodies), tuple(lights), (ambient,) * 3, (0.5,) * 3, max_disparity
    )


class _ClutterBuilder:
    def __init__(self, rng: np.random.Generator, camera: Camera, max_disparity: int) -> None:
        self.rng, self.camera, self.top = rng, camera, max_disparity
        self.planes: list[Array] = []
        self.used: list[Material] = []
        self.spread = uniform(rng, 0.3, 1.0)

    def point(self, x: float, y: float, disparity: float) -> Array:
        return self.camera.rays(np.array([x, y])) * self.camera.disparity_to_depth(np.array(disparity))

    def material(self, pixel: float) -> Material:
        """`pixel` is the metres that one pixel covers there."""
        rng = self.rng
        if self.used and rng.random() < 0.2:
            old = self.used[rng.integers(len(self.used))]
            return Material(old.texture, old.tile, (rng.random(), rng.random()), old.gloss)
        gloss = rng.random() if rng.random() < 0.35 else 0.0
        tile = pixel * log_uniform(rng, 130, 700 if rng.random() < 0.8 else 5000)
        self.used.append(
            Material(pick_texture(rng, weighted(rng, _KINDS)), tile, (rng.random(), rng.random()), gloss)
        )
        return self.used[-1]

    def body(self, parts: list[Primitive], rotation: Array, centre: Array, number: int) -> Body:
        reach = max(float(np.linalg.norm(part.translation) * 2 + np.linalg.norm(part.size)) for part in parts)
        obj = PosedObject(
            id=number + 1,
            name="clutter",
            shape="composite",
            symmetry="none",
            size=np.full(3, reach),
            rotation=rotation,
            translation=centre,
            parts=tuple(parts),
        )
        return Body(obj, (self.material(centre[2] / self.camera.fx),) * len(parts))

    def walls(self) -> Iterator[Body]:
        """A back wall, and often a floor and a side wall, each a plane of disparity over the image."""
        rng, camera = self.rng, self.camera
        width, height = camera.width, camera.height
        back = uniform(rng, 0.03, 0.5) * self.top
        rises = [(uniform(rng, -1, 1) * back * 0.9 / width, uniform(rng, -1, 1) * back * 0.5 / height)]
        if rng.random() < 0.6:
            rises.append((rng.normal(0, 0.02), uniform(rng, 0.06, min(0.4, (self.top - back) / height))))
        if rng.random() < 0.3:
            rises.append((rng.choice([-1, 1]) * uniform(rng, 0.03, 0.2), rng.normal(0, 0.02)))
        for number, (a, b) in enumerate(rises):
            x, y = (width / 2, height / 2) if number == 0 else rng.uniform(0, 0.85, 2) * (width, height)
            if number and b > 0.05 and rng.random() < 0.25:  # a floor seen at a grazing angle
                b = uniform(rng, 0.3, 0.9)
                y = height - uniform(rng, 0.4, 1) * (self.top - back) / b
            self.planes.append(np.array([a, b, back - a * x - b * y]))
            level = back + camera.doffs + a * (camera.cx - x) + b * (camera.cy - y)
            normal = np.array([a * camera.fx, b * camera.fy, level])
            normal /= np.linalg.norm(normal)
            side = np.cross(normal, rng.normal(size=3))
            side /= np.linalg.norm(side)
            centre = self.point(x, y, back)
            slab = Primitive(shape="cuboid", size=np.array([6 * centre[2], 6 * centre[2], 1e-3]))
            yield self.body([slab], np.stack([side, np.cross(normal, side), normal], 1), centre, number)

    def floating(self, kind: str, number: int) -> Body:
        rng, camera = self.rng, self.camera
        x, y = uniform(rng, -0.15, 1.1) * camera.width, uniform(rng, -0.1, 1.1) * camera.height
        behind = float(np.clip(max(plane @ (x, y, 1) for plane in self.planes), 0, 0.85 * self.top))
        centre = self.point(x, y, behind + rng.random() ** 1.3 * self.spread * (0.9 * self.top - behind))
        pixel = centre[2] / camera.fx
        tilt = rng.choice([0.15, 0.6, 1.5])
        rotation = axis_rotation(0, rng.normal(0, tilt)) @ axis_rotation(1, rng.normal(0, 0.7))
        rotation = axis_rotation(2, rng.normal(0, tilt) + rng.integers(2) * math.pi / 2) @ rotation
        return self.body(_parts(rng, kind, pixel), rotation, centre, number)


_UPRIGHT = axis_rotation(0, math.pi / 2)


def _parts(rng: np.random.Generator, kind: str, pixel: float) -> list[Primitive]:
    """The primitives of one object, which faces along z."""
    shapes: tuple[PrimitiveShape, ...] = ("cuboid", "cylinder", "sphere")
    side = pixel * log_uniform(rng, 28, 230)
    if kind == "solid":
        parts = []
        for i in range(rng.choice([1, 1, 2, 4])):
            size, shift = side * rng.uniform(0.25, 1, 3), rng.normal(0, 0.3 * side, 3) * (i > 0)
            shape, taper = shapes[rng.integers(3)], min(1.0, uniform(rng, 0.2, 2.5))
            taper = taper if shape == "cylinder" else 1.0
            parts.append(Primitive(shape=shape, size=size, rotation=_UPRIGHT, translation=shift, taper=taper))
        return parts
    if kind == "panel":
        return [Primitive(shape="cuboid", size=side * rng.uniform((0.6, 0.6, 0.02), (2, 2, 0.3)))]
    if kind == "ring":
        size = side * rng.uniform((0.7, 0.7, 0.05), (1.2, 1.2, 0.7))
        return [Primitive(shape="cylinder", size=size, bore=uniform(rng, 0.6, 0.95))]
    if kind == "foliage":
        leaf = pixel * log_uniform(rng, 10, 45)
        rotations = [
            axis_rotation(2, uniform(rng, 0, 7)) @ axis_rotation(0, rng.normal(0, 0.7))
            for _ in range(rng.integers(6, 22))
        ]
        size = leaf * np.array([1, uniform(rng, 0.25, 0.7), 0.08])
        return [
            Primitive(shape="sphere", size=size, rotation=r, translation=rng.normal(0, 1.1 * leaf, 3))
            for r in rotations
        ]
    thickness, shape = pixel * log_uniform(rng, 2.5, 22), shapes[rng.integers(2)]
    count = 1 if kind == "rod" else int(rng.integers(2, 6))
    length = max(side, 40 * pixel) * 2
    rod = np.array([thickness, thickness, length])
    offsets = (np.arange(count) - (count - 1) / 2) * length / count
    bars = [
        Primitive(shape=shape, size=rod, rotation=_UPRIGHT, translation=np.array([x, 0, 0])) for x in offsets
    ]
    if kind == "grid":
        bars += [bar.moved(axis_rotation(2, math.pi / 2), np.zeros(3)) for bar in bars[:: rng.integers(1, 4)]]
    return bars
