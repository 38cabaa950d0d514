"""Inside Blender: what its own ray caster and its data say about the engines' scene."""

import bpy
import numpy as np
from mathutils import Vector

from primitivepose.generator.blender.inside import studio


def occlusions(engine, windows):
    """The hidden share of each object of the scene last rendered, given (x0, y0, x1, y1) round it by id."""
    renderer = studio.renderer(engine)
    scene, layer = renderer.scene, renderer.scene.view_layers[0]
    layer.update()
    graph, camera = layer.depsgraph, renderer.cameras[0]
    top_right, _, bottom_left, _ = camera.data.view_frame(scene=scene)
    width, height = scene.render.resolution_x, scene.render.resolution_y
    xs = bottom_left.x + (np.arange(width) + 0.5) / width * (top_right.x - bottom_left.x)
    ys = top_right.y - (np.arange(height) + 0.5) / height * (top_right.y - bottom_left.y)
    eye, turn = camera.matrix_world.translation, camera.matrix_world.to_3x3()
    shares = {}
    for id_, (x0, y0, x1, y1) in windows.items():
        own = [s.object for s in renderer.slots if s.object.pass_index == id_ and not s.object.hide_render]
        frames = [(part.evaluated_get(graph), part.matrix_world.inverted()) for part in own]
        frames = [(part, inverse @ eye, inverse.to_3x3()) for part, inverse in frames]
        whole = seen = 0
        for y in ys[max(y0, 0) : y1]:
            for x in xs[max(x0, 0) : x1]:
                ray = turn @ Vector((x, y, top_right.z))
                if any(part.ray_cast(start, to @ ray, depsgraph=graph)[0] for part, start, to in frames):
                    first = scene.ray_cast(graph, eye, ray)[4]
                    whole += 1
                    seen += first is not None and first.pass_index == id_
        shares[id_] = 1 - seen / whole
    return shares


def data_counts():
    kinds = ("objects", "meshes", "materials", "images", "scenes", "lights", "cameras", "worlds")
    return {kind: len(getattr(bpy.data, kind)) for kind in kinds}


def most_faces(engine):
    """Of any mesh in the scene last rendered."""
    slots = studio.renderer(engine).slots
    return max(len(slot.object.data.polygons) for slot in slots if not slot.object.hide_render)
