"""A scene's labels by ray casting: true depth, the instance map, and each object in the camera frame."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..dataset.frame import Frame
from ..dataset.models import MODEL_KEY, model_name
from ..dataset.sample import Sample
from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.raycast import Window, silhouette_windows
from ..geometry.shapes import PosedObject
from ..geometry.support import Support
from ..geometry.symmetry import canonical
from ..geometry.visibility import measure_visibility
from .raycast.cpu import trace_window
from .raycast.render import sky_to_nan
from .raycast.tables import geometry_table, pack_primitives
from .scene import Scene


def label_scene(scene: Scene) -> Sample:
    """The left eye's frame, `depth` (NaN for the sky) and `instances`, whichever engine makes the images.

    Poses are canonical, except that an object with a stored model keeps the model's axes. An object wholly
    outside the image is left out; one wholly hidden by others stays, with an occlusion of 1.
    """
    camera, world_to_camera = scene.camera, scene.world_to_camera
    table, meshes, ids = _pack(scene)
    image = Window(0, 0, camera.width, camera.height)
    depth, instances = trace_window(table, meshes, ids, image)

    def cast(_: Camera, obj: PosedObject, window: Window) -> Array:
        # The same numbers as made the instance map, so that an object in the open has no occlusion at all.
        own = ids == obj.id
        alone = table.compress(own, axis=1), meshes, ids[own], window
        if obj.model is None:
            return trace_window(*alone)[0]
        # A mesh's rays are dear. The instance map has answered those that met it or passed its box.
        inner = silhouette_windows(camera, obj)[1]
        inside, pixels = inner.within(window), inner.within(image)
        visible, skip = instances[pixels] == obj.id, np.zeros(window.shape, bool)
        skip[inside] = visible | (depth[pixels] > obj.corners()[:, 2].max())
        own_depth = trace_window(*alone, skip)[0]
        np.copyto(own_depth[inside], depth[pixels], where=visible)
        return own_depth

    labelled = (body.obj.transformed(world_to_camera) for body in scene.bodies if body.obj.id)
    measured = (measure_visibility(camera, obj, instances, cast) for obj in labelled)
    objects = tuple(_label(obj, world_to_camera) for obj in measured if obj.bbox is not None)
    frame = Frame(camera, objects, world_to_camera, support=Support.of(world_to_camera))
    return Sample(frame, depth=sky_to_nan(depth), instances=instances)


def trace_depth(scene: Scene) -> Array:
    """The left eye's z in metres: float32 (height, width), with infinity for the sky."""
    return trace_window(*_pack(scene), Window(0, 0, scene.camera.width, scene.camera.height))[0]


def _pack(scene: Scene) -> tuple[Array, Array, Array]:
    """The left eye's table, the meshes, and the object id of each of the table's columns."""
    solids = [body.obj for body in scene.bodies]
    primitives = pack_primitives(solids)
    ids = np.array([obj.id for obj in solids], np.uint16)[primitives.owners]
    return geometry_table(primitives, scene.camera, scene.world_to_camera), primitives.meshes, ids


def _label(obj: PosedObject, world_to_camera: Array) -> PosedObject:
    if obj.model is None:
        return canonical(obj, world_to_camera)
    if not obj.model.stored:
        return canonical(replace(obj, model=None), world_to_camera)
    # A generated frame lies one folder below its set.
    return replace(obj, model=None, extra=obj.extra | {MODEL_KEY: f"../{model_name(obj.model.key)}"})
