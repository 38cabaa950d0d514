"""Inside Blender: the calls that `BlenderEngine` makes, and the renderers and images kept between them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

import bpy
import numpy as np

from ....geometry.arrays import Array
from ...scene import Scene
from .renderer import Renderer, set_known
from .shaded import Cycles, Eevee
from .workbench import Workbench

_RENDERERS = {"workbench": Workbench, "eevee": Eevee, "cycles": Cycles}
_images: dict[int, Any] = {}


@cache
def renderer(engine: str) -> Renderer:
    # Anisotropic filtering differs between drivers, and is very slow without a GPU.
    set_known(bpy.context.preferences.system, anisotropic_filter="FILTER_0", texture_time_out=0)
    return _RENDERERS[engine]()


def render(engine: str, scene: Scene, images: Mapping[int, Array]) -> tuple[set[int], list[bytes]]:
    """The numbers of the textures that have yet to be sent or, if there are none, the views as TIFF files."""
    for index in images.keys() - _images.keys():
        _images[index] = blender_image(images[index])
    missing = {material.texture for body in scene.bodies for material in body.materials} - _images.keys()
    if missing:
        return missing, []
    renderer(engine).arrange(scene, _images)
    return missing, renderer(engine).render()


def blender_image(texture: Array) -> Any:
    height, width = texture.shape[:2]
    image = bpy.data.images.new("texture", width, height, is_data=True)
    image.use_fake_user = True
    pixels = np.ones((height, width, 4), np.float32)
    pixels[..., :3] = texture[::-1] / np.float32(255)
    image.pixels.foreach_set(pixels.ravel())
    return image
