"""From a preset, a seed and an index to a scene."""

from __future__ import annotations

import math
import zlib
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.errors import UserError
from ..geometry.shapes import SHAPE_SYMMETRY, PosedObject, Primitive
from ..geometry.transforms import invert
from .layout.camera_paths import PATHS
from .layout.convex import is_clear, to_solids
from .layout.materials import sample_lights, sample_material
from .layout.objects.templates import Template
from .layout.placement.pile import sample_bin
from .layout.placement.table import arrange_objects
from .layout.random_numbers import uniform
from .layout.structure.distractors import sample_distractors
from .layout.structure.furniture import sample_furniture
from .layout.structure.room import MOUNTED, Fixture, solids_of
from .layout.view import FARTHEST, RigView, Subject, rig_camera, rig_range
from .layout.view_and_room import SceneLayout, check_camera, sample_view_and_room
from .layout.workplace import lay_out_workplace
from .mesh_sources import naming_large_meshes
from .preset import LooksSection, PileSection, Preset
from .scene import Body, Material, Scene

if TYPE_CHECKING:
    from .blender.process import BlenderProcess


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
    return sample_views(preset, seed, index, camera=camera, blender=blender)[0]


def sample_views(
    preset: Preset,
    seed: int,
    number: int,
    views: int = 1,
    path: str = "scattered",
    camera: Camera | None = None,
    blender: BlenderProcess | None = None,
) -> list[Scene]:
    """So many `views` of arrangement `number`, in which only the camera and its gripper move.

    The `path` is "scattered", or "handheld" at 30 frames a second. The first view is `sample_scene`'s.
    """
    if path not in PATHS:
        raise UserError(f"there is no camera path {path!r}; use {' or '.join(PATHS)}")
    _check(preset, camera)
    # Totes, shelves and cells have random numbers of their own, so that one seed gives each other textures.
    salt = f" of a {preset.workplace.key}" if preset.workplace else ""
    layout = _lay_out(frame_rng(seed, number, "layout" + salt), preset, camera, blender)
    rigs = [layout.view]
    if views > 1:
        rigs = PATHS[path](frame_rng(seed, number, "views"), preset.view, layout, views)
        layout = layout._replace(shell=layout.shell.closed_for(rigs))
    view, looks, rng = layout.view, preset.looks, frame_rng(seed, number, "looks" + salt)
    needed = [rig.frustums(FARTHEST) for rig in rigs]
    if preset.workplace is not None:  # Here an object may rest on a part that is out of sight.
        boxes = (
            Primitive(shape="cuboid", size=obj.size, rotation=obj.rotation, translation=obj.translation)
            for _, obj in layout.objects
        )
        needed.append(to_solids(boxes))
    fixtures = layout.shell.fixtures + layout.fixtures
    structure, solids = _structure_bodies(rng, looks, view, fixtures, np.concatenate(needed))
    backdrop, roofed = structure[0].materials[0], preset.shelf is not None
    lights, ambient = sample_lights(rng, looks, view, solids, backdrop, roofed)
    grey = uniform(rng, 0.2, 0.9)
    scene = Scene(
        camera=view.camera,
        world_to_camera=invert(view.camera_to_world),
        bodies=(*_object_bodies(rng, looks, view, layout.objects), *structure),
        lights=lights,
        ambient=ambient,
        sky=(grey * uniform(rng, 0.8, 1), grey * uniform(rng, 0.9, 1), grey),
        max_disparity=view.max_disparity,
    )
    return [scene, *(_from_view(scene, rig) for rig in rigs[1:])]


def _from_view(scene: Scene, view: RigView) -> Scene:
    motion = view.camera_to_world @ scene.world_to_camera
    bodies = tuple(
        replace(body, obj=body.obj.transformed(motion))
        if not body.obj.id and body.obj.name == MOUNTED
        else body
        for body in scene.bodies
    )
    return replace(scene, world_to_camera=invert(view.camera_to_world), bodies=bodies)


@lru_cache(maxsize=32)
def _check(preset: Preset, camera: Camera | None) -> None:
    """Refuse at once a preset or a camera that would otherwise fail on some later frame."""
    if preset.workplace is None:
        check_camera(preset, camera)
    elif preset.workplace.empty < 1:
        preset = preset.model_copy(
            update={preset.workplace.key: preset.workplace.model_copy(update={"empty": 0})}
        )
    if preset.pile is None:
        rng = np.random.default_rng(0)
        for _ in range(4):
            _lay_out(rng, preset, camera, None, attempts=12)


def _lay_out(
    rng: Generator,
    preset: Preset,
    camera: Camera | None,
    blender: BlenderProcess | None,
    attempts: int = 1000,
) -> SceneLayout:
    with naming_large_meshes(preset.objects):
        if preset.workplace is not None:
            layout = lay_out_workplace(rng, preset, preset.workplace, camera, attempts)
        elif preset.pile is not None:
            layout = _lay_out_bin(rng, preset, preset.pile, camera, blender)
        else:
            layout = _lay_out_table(rng, preset, camera, attempts)
    return layout._replace(fixtures=layout.fixtures + sample_distractors(rng, preset.room, layout))


def _lay_out_table(rng: Generator, preset: Preset, camera: Camera | None, attempts: int) -> SceneLayout:
    for _ in range(attempts):
        view, shell = sample_view_and_room(rng, preset, camera, Subject())
        keep_out = view.keep_out()
        furniture = sample_furniture(rng, preset.room, view, shell, keep_out)
        obstacles = np.concatenate([keep_out, solids_of(furniture)])
        objects = arrange_objects(rng, preset.objects, view, shell, obstacles)
        if len(objects) >= preset.objects.count[0]:
            return SceneLayout(view, shell, furniture, objects)
    raise UserError(
        f"{preset.objects.count[0]} objects do not fit in view; lower the preset's `objects.count`"
        " or `objects.size`, or raise `room.table` and `view.distance`"
    )


def _lay_out_bin(
    rng: Generator, preset: Preset, pile: PileSection, camera: Camera | None, blender: BlenderProcess | None
) -> SceneLayout:
    if blender is None and preset.needs_blender:
        raise UserError("a pile is simulated by Blender; pass a BlenderProcess as `blender`")
    objects, container, subject = sample_bin(rng, preset.objects, pile, blender)
    view, shell = sample_view_and_room(rng, preset, camera, subject)
    obstacles = np.concatenate([view.keep_out(), solids_of([container])])
    furniture = sample_furniture(rng, preset.room, view, shell, obstacles)
    return SceneLayout(view, shell, [container, *furniture], objects)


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
    rng: Generator, looks: LooksSection, view: RigView, fixtures: list[Fixture], needed: Array
) -> tuple[list[Body], Array]:
    """A body for each part that reaches the solids `needed`, the support first, and their solids."""
    bodies, eye, solids = [], view.eyes[0].tolist(), solids_of(fixtures)
    visible = [not is_clear(solids[i : i + 1], needed, 0.01) for i in range(len(solids))]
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
