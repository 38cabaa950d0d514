"""From a preset, a seed and an index to a scene."""

from __future__ import annotations

import math
import zlib
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.errors import UserError
from ..geometry.shapes import SHAPE_SYMMETRY, PosedObject
from ..geometry.transforms import invert
from .layout.convex import is_clear, to_solids
from .layout.furniture import sample_furniture
from .layout.materials import sample_lights, sample_material
from .layout.models import Model
from .layout.pile import sample_bin
from .layout.placing import arrange_objects
from .layout.random_numbers import uniform
from .layout.room import Fixture
from .layout.setting import check_camera, sample_setting
from .layout.view import FARTHEST, Subject, View, rig_camera, rig_range
from .preset import Looks, Pile, Preset
from .scene import Body, Material, Scene

if TYPE_CHECKING:
    from .blender.process import BlenderProcess

_Layout = tuple[View, list[Fixture], list[tuple[Model, PosedObject]]]


def frame_rng(seed: int, index: int, purpose: str) -> Generator:
    """The random numbers of one frame for one purpose, independent of every other frame and purpose."""
    if seed < 0 or index < 0:
        raise UserError(f"the seed is {seed} and the index {index}; neither may be negative")
    return np.random.default_rng(
        np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), index))
    )


def dataset_disparity_range(preset: Preset, camera: Camera | None = None) -> int:
    """The largest `max_disparity` that any scene can have. Refuses a camera that does not suit the preset."""
    _check(preset, camera)
    rig = preset.camera
    narrowest = rig.field_of_view[0] if rig.field_of_view else None
    return rig_range(preset.view, camera or rig_camera(rig, narrowest, max(rig.baselines or [0.0])))


def sample_scene(
    preset: Preset, seed: int, index: int, camera: Camera | None = None, blender: BlenderProcess | None = None
) -> Scene:
    """Scene `index` of the set `seed`, seen by `camera` or else by the preset's own.

    `blender` is needed where `preset.needs_blender`. Labelled bodies come first, with ids from 1.
    """
    _check(preset, camera)
    rng = frame_rng(seed, index, "layout")
    if preset.pile is None:
        view, fixtures, objects = _lay_out_table(rng, preset, camera)
    else:
        view, fixtures, objects = _lay_out_bin(rng, preset, preset.pile, camera, blender)
    rng = frame_rng(seed, index, "looks")
    structure, solids = _dress_structure(rng, preset.looks, view, fixtures)
    lights, ambient = sample_lights(rng, preset.looks, view, solids, structure[0].materials[0])
    grey = uniform(rng, 0.2, 0.9)
    return Scene(
        camera=view.camera,
        world_to_camera=invert(view.camera_to_world),
        bodies=(*_dress_objects(rng, preset.looks, view, objects), *structure),
        lights=lights,
        ambient=ambient,
        sky=(grey * uniform(rng, 0.8, 1), grey * uniform(rng, 0.9, 1), grey),
        max_disparity=view.max_disparity,
    )


@lru_cache(maxsize=32)
def _check(preset: Preset, camera: Camera | None) -> None:
    """Refuse on every frame alike what would otherwise fail on some."""
    check_camera(preset, camera)
    if preset.pile is None:
        rng = np.random.default_rng(0)
        for _ in range(4):
            _lay_out_table(rng, preset, camera, attempts=12)


def _lay_out_table(rng: Generator, preset: Preset, camera: Camera | None, attempts: int = 1000) -> _Layout:
    for _ in range(attempts):
        view, stage = sample_setting(rng, preset, camera, Subject())
        keep_out = view.keep_out()
        furniture = sample_furniture(rng, preset.room, view, stage, keep_out)
        obstacles = np.concatenate([keep_out, to_solids(part for piece in furniture for part in piece.parts)])
        objects = arrange_objects(rng, preset.objects, view, stage, obstacles)
        if len(objects) >= preset.objects.count[0]:
            return view, stage.fixtures + furniture, objects
    raise UserError(
        f"{preset.objects.count[0]} objects do not fit in view; lower the preset's `objects.count`"
        " or `objects.size`, or raise `room.table` and `view.distance`"
    )


def _lay_out_bin(
    rng: Generator, preset: Preset, pile: Pile, camera: Camera | None, blender: BlenderProcess | None
) -> _Layout:
    if blender is None:
        raise UserError("a pile is simulated by Blender; pass a BlenderProcess as `blender`")
    objects, container, subject = sample_bin(rng, preset.objects, pile, blender)
    view, stage = sample_setting(rng, preset, camera, subject)
    obstacles = np.concatenate([view.keep_out(), to_solids(container.parts)])
    furniture = sample_furniture(rng, preset.room, view, stage, obstacles)
    return view, [*stage.fixtures, container, *furniture], objects


def _dress_objects(
    rng: Generator, looks: Looks, view: View, objects: list[tuple[Model, PosedObject]]
) -> list[Body]:
    """Copies of one model share their materials."""
    materials: dict[Model, tuple[Material, ...]] = {}
    for model, _ in objects:
        if model not in materials:
            groups = range(model.groups[-1] + 1)
            own = [sample_material(rng, looks.objects, looks.glossy, view, view.distance) for _ in groups]
            materials[model] = tuple(own[group] for group in model.groups)
    return [Body(obj, materials[model]) for model, obj in objects]


def _dress_structure(
    rng: Generator, looks: Looks, view: View, fixtures: list[Fixture]
) -> tuple[list[Body], Array]:
    """A body for each part that either eye can see, the table or the ground first, and their solids."""
    bodies, seen, eye = [], view.frustums(FARTHEST), view.eyes[0].tolist()
    solids = to_solids(part for fixture in fixtures for part in fixture.parts)
    visible = [not is_clear(solids[i : i + 1], seen, 0.01) for i in range(len(solids))]
    flags = iter(visible)
    for name, parts in fixtures:
        depth = max(view.distance, math.dist(eye, parts[0].translation.tolist()))
        material = sample_material(rng, looks.room, looks.glossy * (name != "wall"), view, depth)
        for part in parts:
            if next(flags):
                obj = PosedObject(
                    id=0,
                    name=name,
                    shape=part.shape,
                    symmetry=SHAPE_SYMMETRY[part.shape],
                    size=part.size,
                    rotation=part.rotation,
                    translation=part.translation,
                )
                bodies.append(Body(obj, (material,)))
    return bodies, solids[visible]
