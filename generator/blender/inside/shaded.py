"""Inside Blender: EEVEE and Cycles, which share their materials, sun and sky.

The first light is a sun lamp. Ambient and the other lights cast no shadows, so the material works them
out itself and emits the result. That leaves Cycles nothing to sample, and so no noise.
"""

from __future__ import annotations

import math
import os
from typing import Any

import bpy
from mathutils import Vector

from ...scene import Material, Scene
from .renderer import ObjectSlot, Renderer, node_tree, set_known

CYCLES_SAMPLES = 4
_FILLS = 2
_EXPONENT = 32  # of a highlight, as a power of the cosine between the mirrored ray and the light
_ROUGHNESS = (2 / (4 * _EXPONENT + 2)) ** 0.25  # the same width in a glossy BSDF
_PEAK = 1 / (4 * _ROUGHNESS**4)  # of that BSDF's highlight


def _node(tree: Any, kind: str, *inputs: Any, **settings: Any) -> Any:
    """A shader node whose first inputs are the given sockets or values."""
    node = tree.nodes.new(f"ShaderNode{kind}")
    for name, value in settings.items():
        setattr(node, name, value)
    for socket, source in zip(node.inputs, inputs, strict=False):
        if isinstance(source, bpy.types.NodeSocket):
            tree.links.new(source, socket)
        else:
            socket.default_value = source
    return node


def _vectors(tree: Any, operation: str, *inputs: Any) -> Any:
    node = _node(tree, "VectorMath", *inputs, operation=operation)
    return node.outputs["Value" if operation == "DOT_PRODUCT" else "Vector"]


def _numbers(tree: Any, operation: str, *inputs: Any) -> Any:
    return _node(tree, "Math", *inputs, operation=operation, use_clamp=True).outputs[0]


class _ShadedSlot(ObjectSlot):
    """`lighting` has the nodes that hold ambient and then each fill light's direction and colour."""

    def __init__(self, scene: Any) -> None:
        super().__init__(scene)
        tree, albedo = self.tree, self.image.outputs["Color"]
        self.gloss = _node(tree, "Value").outputs[0]
        self.lighting = [_node(tree, "CombineXYZ") for _ in range(1 + 2 * _FILLS)]
        matt, *fills = (node.outputs[0] for node in self.lighting)
        shine: Any = (0, 0, 0)
        geometry = _node(tree, "NewGeometry").outputs
        ray = _vectors(tree, "MULTIPLY", geometry["Incoming"], (-1, -1, -1))
        mirrored = _vectors(tree, "REFLECT", ray, geometry["Normal"])
        for direction, colour in zip(fills[::2], fills[1::2], strict=True):
            cosine = _numbers(
                tree, "MAXIMUM", _vectors(tree, "DOT_PRODUCT", geometry["Normal"], direction), 0
            )
            peak = _numbers(tree, "MAXIMUM", _vectors(tree, "DOT_PRODUCT", mirrored, direction), 0.5)
            matt = _vectors(tree, "MULTIPLY_ADD", colour, cosine, matt)
            shine = _vectors(tree, "MULTIPLY_ADD", colour, _numbers(tree, "POWER", peak, _EXPONENT), shine)
        emitted = _vectors(tree, "MULTIPLY_ADD", albedo, matt, _vectors(tree, "MULTIPLY", shine, self.gloss))
        glossy = "BsdfGlossy" if bpy.app.version < (4, 0) else "BsdfAnisotropic"
        mirror = _node(
            tree, glossy, _numbers(tree, "DIVIDE", self.gloss, _PEAK), _ROUGHNESS, distribution="GGX"
        )
        surface = _node(tree, "Emission", emitted).outputs[0]
        for part in _node(tree, "BsdfDiffuse", albedo), mirror:
            surface = _node(tree, "AddShader", surface, part.outputs[0]).outputs[0]
        _node(tree, "OutputMaterial", surface)
        set_known(self.material.cycles, sample_as_light=False, emission_sampling="NONE")
        self.object.visible_diffuse = self.object.visible_glossy = False  # or its emission would light others


class _Shaded(Renderer):
    def __init__(self) -> None:
        super().__init__()
        self.sun = self.add_object("sun", bpy.data.lights, "SUN")
        self.sun.data.energy, self.sun.data.angle = math.pi, 0
        tree = node_tree(self.scene.world)
        direct = _node(tree, "LightPath").outputs["Is Camera Ray"]  # the sky lights nothing
        self.sky = _node(tree, "Background", (0, 0, 0, 1), direct)
        _node(tree, "OutputWorld", self.sky.outputs[0])

    def new_slot(self) -> ObjectSlot:
        return _ShadedSlot(self.scene)

    def set_gloss(self, slot: ObjectSlot, material: Material) -> None:
        assert isinstance(slot, _ShadedSlot)
        slot.gloss.default_value = material.gloss

    def light(self, scene: Scene) -> None:
        sun, *fills = scene.lights
        self.sun.rotation_euler = Vector(sun.direction).to_track_quat("Z", "Y").to_euler()
        self.sun.data.color = sun.colour
        self.sky.inputs[0].default_value = (*scene.sky, 1)
        values = [scene.ambient, *(value for fill in fills for value in (fill.direction, fill.colour))]
        values += [(0.0, 0.0, 0.0)] * 2 * (_FILLS - len(fills))
        for slot in self.slots:
            if isinstance(slot, _ShadedSlot) and not slot.object.hide_render:
                for node, vector in zip(slot.lighting, values, strict=True):
                    for socket, value in zip(node.inputs, vector, strict=True):
                        socket.default_value = value


class Eevee(_Shaded):
    def __init__(self) -> None:
        super().__init__()
        renamed = (4, 2) <= bpy.app.version < (5, 0)
        self.scene.render.engine = "BLENDER_EEVEE_NEXT" if renamed else "BLENDER_EEVEE"
        self.scene.render.filter_size = 0  # one sample, through the pixel's centre
        set_known(
            self.scene.eevee,
            taa_render_samples=1,
            use_shadows=True,
            use_soft_shadows=False,
            shadow_ray_count=1,
            shadow_step_count=1,
            gi_cubemap_resolution="128",
        )
        set_known(self.sun.data, use_shadow=True, shadow_filter_radius=0)
        set_known(self.scene.world, probe_resolution="128", sun_threshold=0)  # the probe is redrawn each view

    def light(self, scene: Scene) -> None:
        super().light(scene)
        small = scene.camera.width * scene.camera.height < 1 << 20
        set_known(self.scene.eevee, shadow_pool_size="64" if small else "512")  # megabytes, cleared each view


class Cycles(_Shaded):
    def __init__(self) -> None:
        super().__init__()
        render = self.scene.render
        render.engine = "CYCLES"
        if "PRIMITIVEPOSE_THREADS" in os.environ:
            render.threads_mode, render.threads = "FIXED", int(os.environ["PRIMITIVEPOSE_THREADS"])
        set_known(
            self.scene.cycles,
            samples=CYCLES_SAMPLES,
            max_bounces=0,
            use_adaptive_sampling=False,
            use_denoising=False,
            use_light_tree=False,
            use_auto_tile=False,
            pixel_filter_type="BOX",
        )
        self.scene.world.cycles.sampling_method = "NONE"
