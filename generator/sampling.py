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
from .layout.materials import sample_lights, sample_material
from .layout.objects.templates import Template
from .layout.placement.pile import sample_bin
from .layout.placement.table import arrange_objects
from .layout.random_numbers import uniform
from .layout.structure.furniture import sample_furniture
from .layout.structure.room import Fixture
from .layout.view import FARTHEST, RigView, Subject, rig_camera, rig_range
from .layout.view_and_room import check_camera, sample_view_and_room
from .preset import LooksSection, PileSection, Preset
from .scene import Body, Material, Scene

if TYPE_CHECKING:
    from .blender.process import BlenderProcess

_Layout = tuple[RigView, list[Fixture], list[tuple[Template, PosedObject]]]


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
    structure, solids = _structure_bodies(rng, preset.looks, view, fixtures)
    lights, ambient = sample_lights(rng, preset.looks, view, solids, structure[0].materials[0])
    grey = uniform(rng, 0.2, 0.9)
    return Scene(
        camera=view.camera,
        world_to_camera=invert(view.camera_to_world),
        bodies=(*_object_bodies(rng, preset.looks, view, objects), *structure),
        lights=lights,
        ambient=ambient,
        sky=(grey * uniform(rng, 0.8, 1), grey * uniform(rng, 0.9, 1), grey),
        max_disparity=view.max_disparity,
    )


@lru_cache(maxsize=32)
def _check(preset: Preset, camera: Camera | None) -> None:
    """Refuse at once a preset or a camera that would otherwise fail on some later frame."""
    check_camera(preset, camera)
    if preset.pile is None:
        rng = np.random.default_rng(0)
        for _ in range(4):
            _lay_out_table(rng, preset, camera, attempts=12)


def _lay_out_table(rng: Generator, preset: Preset, camera: Camera | None, attempts: int = 1000) -> _Layout:
    for _ in range(attempts):
        view, shell = sample_view_and_room(rng, preset, camera, Subject())
        keep_out = view.keep_out()
        furniture = sample_furniture(rng, preset.room, view, shell, keep_out)
        obstacles = np.concatenate([keep_out, to_solids(part for piece in furniture for part in piece.parts)])
        objects = arrange_objects(rng, preset.objects, view, shell, obstacles)
        if len(objects) >= preset.objects.count[0]:
            return view, shell.fixtures + furniture, objects
    raise UserError(
        f"{preset.objects.count[0]} objects do not fit in view; lower the preset's `objects.count`"
        " or `objects.size`, or raise `room.table` and `view.distance`"
    )


def _lay_out_bin(
    rng: Generator, preset: Preset, pile: PileSection, camera: Camera | None, blender: BlenderProcess | None
) -> _Layout:
    if blender is None:
        raise UserError("a pile is simulated by Blender; pass a BlenderProcess as `blender`")
    objects, container, subject = sample_bin(rng, preset.objects, pile, blender)
    view, shell = sample_view_and_room(rng, preset, camera, subject)
    obstacles = np.concatenate([view.keep_out(), to_solids(container.parts)])
    furniture = sample_furniture(rng, preset.room, view, shell, obstacles)
    return view, [*shell.fixtures, container, *furniture], objects


def _object_bodies(
    rng: Generator, looks: LooksSection, view: RigView, objects: list[tuple[Template, PosedObject]]
) -> list[Body]:
    """Copies of one template share their materials."""
    materials: dict[Template, tuple[Material, ...]] = {}
    for template, _ in objects:
        if template not in materials:
            groups = range(template.groups[-1] + 1)
            own = [sample_material(rng, looks.objects, looks.glossy, view, view.distance) for _ in groups]
            materials[template] = tuple(own[group] for group in template.groups)
    return [Body(obj, materials[template]) for template, obj in objects]


def _structure_bodies(
    rng: Generator, looks: LooksSection, view: RigView, fixtures: list[Fixture]
) -> tuple[list[Body], Array]:
    """A body for each part that either eye can see, the table or the ground first, and their solids."""
    bodies, frustums, eye = [], view.frustums(FARTHEST), view.eyes[0].tolist()
    solids = to_solids(part for fixture in fixtures for part in fixture.parts)
    visible = [not is_clear(solids[i : i + 1], frustums, 0.01) for i in range(len(solids))]
    flags = iter(visible)
    for name, parts in fixtures:
        depth = max(view.distance, math.dist(eye, parts[0].translation.tolist()))
        material = sample_material(rng, looks.room, 0.0 if name == "wall" else looks.glossy, view, depth)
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
