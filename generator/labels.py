"""A scene's labels by ray casting: true depth, the instance map, and each object in the camera frame."""

from __future__ import annotations

import numpy as np

from ..dataset.frame import Frame
from ..dataset.sample import Sample
from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.raycast import Window
from ..geometry.shapes import PosedObject
from ..geometry.symmetry import canonical
from ..geometry.visibility import measure_visibility
from .raycast.cpu import trace_window
from .raycast.render import sky_to_nan
from .raycast.tables import geometry_table, pack_primitives
from .scene import Scene


def label_scene(scene: Scene) -> Sample:
    """The left eye's frame, `depth` (NaN for the sky) and `instances`, whichever engine makes the images.

    Poses are canonical. An object wholly outside the image is left out; one wholly hidden by others stays,
    with an occlusion of 1.
    """
    camera, world_to_camera = scene.camera, scene.world_to_camera
    solids = [body.obj for body in scene.bodies]
    primitives = pack_primitives(solids)
    table = geometry_table(primitives, camera, world_to_camera)
    ids = np.array([obj.id for obj in solids], np.uint16)[primitives.owners]
    depth, instances = trace_window(table, ids, Window(0, 0, camera.width, camera.height))

    def cast(_: Camera, obj: PosedObject, window: Window) -> Array:
        # The same numbers as made the instance map, so that an object in the open has no occlusion at all.
        own = ids == obj.id
        return trace_window(table.compress(own, axis=1), ids[own], window)[0]

    labelled = (obj.transformed(world_to_camera) for obj in solids if obj.id)
    measured = (measure_visibility(camera, obj, instances, cast) for obj in labelled)
    objects = tuple(canonical(obj, world_to_camera) for obj in measured if obj.bbox is not None)
    return Sample(Frame(camera, objects, world_to_camera), depth=sky_to_nan(depth), instances=instances)
