"""Inside Blender: the calls that `BlenderEngine` makes, and what is kept from one to the next."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import bpy
import numpy as np

from ....geometry.arrays import Array
from ....geometry.mesh_model import MeshModel
from ...scene import Body, Scene, Texture
from ..plan import pixel_width
from .detail import Levels
from .renderer import Renderer, set_known
from .shaded import Cycles, Eevee
from .workbench import Workbench

_RENDERERS = {"workbench": Workbench, "eevee": Eevee, "cycles": Cycles}
_KEPT_PIXELS, _KEPT_TRIANGLES = 1 << 25, 15_000_000

_bank: dict[int, Any] = {}
_images: dict[Texture, Any] = {}
_models: dict[str, Levels] = {}


@cache
def renderer(engine: str) -> Renderer:
    # Anisotropic filtering differs between drivers, and is very slow without a GPU.
    set_known(bpy.context.preferences.system, anisotropic_filter="FILTER_0", texture_time_out=0)
    return _RENDERERS[engine]()


def render(
    engine: str, scene: Scene, bank: Mapping[int, Array], models: Mapping[str, MeshModel]
) -> tuple[set[int], set[str], list[bytes]]:
    """The bank's textures and the models that have yet to be sent or, if none, the views as TIFF files.

    In `scene` each model is an empty one whose name is the key of the real one.
    """
    _bank.update({index: blender_image(bank[index]) for index in bank.keys() - _bank.keys()})
    _models.update({key: Levels(models[key]) for key in models.keys() - _models.keys()})
    textures = {material.texture for body in scene.bodies for material in body.materials}
    keys = {body.obj.model.name for body in scene.bodies if body.obj.model}
    missing = {index for index in textures if isinstance(index, int)} - _bank.keys(), keys - _models.keys()
    if any(missing):
        return *missing, []
    used: set[Texture] = set()

    def image_of(texture: int | Texture) -> Any:
        if isinstance(texture, int):
            return _bank[texture]
        used.add(texture)
        if texture not in _images:
            _images[texture] = blender_image(texture.image)
        return _images[texture]

    renderer(engine).arrange(
        replace(scene, bodies=tuple(_drawn(scene, body) for body in scene.bodies)), image_of
    )
    files = renderer(engine).render()
    _forget_all_but(used, keys)
    return *missing, files


def _drawn(scene: Scene, body: Body) -> Body:
    if body.obj.model is None:
        return body
    return replace(body, obj=_models[body.obj.model.name].drawn(body.obj, pixel_width(scene, body.obj)))


def _forget_all_but(textures: set[Texture], keys: set[str]) -> None:
    """Once the images or the models have outgrown their share of memory."""
    if sum(texture.image.size // 3 for texture in _images) > _KEPT_PIXELS:
        bpy.data.batch_remove([_images.pop(texture) for texture in _images.keys() - textures])
    if sum(levels.model.face_count for levels in _models.values()) > _KEPT_TRIANGLES:
        for key in _models.keys() - keys:
            del _models[key]


def blender_image(texture: Array) -> Any:
    height, width = texture.shape[:2]
    image = bpy.data.images.new("texture", width, height, is_data=True)
    image.use_fake_user = True
    pixels = np.ones((height, width, 4), np.float32)
    pixels[..., :3] = texture[::-1] / np.float32(255)
    image.pixels.foreach_set(pixels.ravel())
    return image
