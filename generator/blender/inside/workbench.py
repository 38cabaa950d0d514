"""Inside Blender: a scene's lights and gloss in the terms of Workbench's studio lighting."""

from __future__ import annotations

import math

import bpy
import numpy as np

from ....geometry.transforms import CV_TO_BLENDER
from ...scene import Material, Scene
from ..plan import Piece, has_models, plan_pieces, workbench_levels
from .renderer import ObjectSlot, Renderer, set_known

_REFLECTANCE = 0.05  # of every surface in Workbench, taken from its matt colour
_HIGHLIGHT = 0.7  # of a light's colour; more would put a haze on matt surfaces
_EFFICIENCY = 0.9344  # of a lamp: the error of the fast reciprocal in Workbench's shader
_NUDGE = np.array([3e-4, 7e-4, 2e-4])  # light that runs exactly along a face leaves its shadow volume open


class Workbench(Renderer):
    spare_depth = 100.0  # a shadow volume stops whole metres short of the far plane

    def __init__(self) -> None:
        super().__init__()
        self.scene.render.engine = "BLENDER_WORKBENCH"
        display, shading = self.scene.display, self.scene.display.shading
        display.render_aa, display.shadow_shift, display.shadow_focus = "OFF", 0, 0
        shading.light, shading.color_type = "STUDIO", "TEXTURE"
        shading.show_shadows = True
        shading.show_object_outline = False
        system = bpy.context.preferences.system
        system.use_studio_light_edit, system.light_ambient = True, (0, 0, 0)
        # Workbench's own ambient light would also be mirrored, as a haze. A fully wrapped lamp with no
        # direction gives every surface a quarter of its colour, and need not be.
        *self.lamps, self.ambient = system.solid_lights
        set_known(self.ambient, use=True, direction=(0, 0, 0), smooth=1, specular_color=(0, 0, 0))

    def plan(self, scene: Scene) -> list[Piece]:
        self.scene.display.shading.show_backface_culling = not has_models(scene)
        if has_models(scene):  # `BlenderEngine` adds the cast shadows
            return [piece._replace(casts_shadow=False) for piece in plan_pieces(scene)]
        # Before 4.0 a shadow volume's cap fights for depth with the surface that casts it, and speckles it.
        return plan_pieces(scene, cores=bpy.app.version < (4, 0))

    def set_gloss(self, slot: ObjectSlot, material: Material) -> None:
        # A highlight of exponent 2 ** (11 - 10 * roughness) peaks at reflectance * (exponent / 8 + 1).
        exponent = max(8 * (material.gloss / (_REFLECTANCE * _HIGHLIGHT) - 1), 2)
        slot.material.roughness = ((11 - math.log2(exponent)) / 10) ** 2  # Workbench takes the root

    def light(self, scene: Scene) -> None:
        """The shadow plays the first light, and the others are raised to come out right in it."""
        shadow, rest = workbench_levels(scene)
        display, (x, y, z) = self.scene.display, scene.lights[0].direction + _NUDGE
        glossy = any(material.gloss for body in scene.bodies for material in body.materials)
        display.light_direction = x, z, -y
        display.shading.shadow_intensity, display.shading.show_specular_highlight = 1 - shadow, glossy
        self.scene.world.color = scene.sky
        matt = _EFFICIENCY * (1 - _REFLECTANCE * glossy)
        self.ambient.diffuse_color = np.multiply(scene.ambient, 4 / (shadow * matt))
        world_to_view = (CV_TO_BLENDER @ scene.world_to_camera)[:3, :3]
        for index, lamp in enumerate(self.lamps):
            lamp.use = index < len(scene.lights)
            if lamp.use:
                light = scene.lights[index]
                lamp.direction, lamp.smooth = world_to_view @ light.direction, 0
                lamp.diffuse_color = (np.divide(light.colour, shadow) if index else rest) / matt
                lamp.specular_color = np.multiply(light.colour, _HIGHLIGHT)
