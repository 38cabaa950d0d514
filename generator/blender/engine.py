"""Blender's engines, as seen from outside Blender."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from ...dataset.images import decode_image
from ...geometry.arrays import Array
from ...geometry.camera import ZED2
from ...geometry.errors import UserError
from ...geometry.mesh_model import MeshModel
from ..scene import Body, Light, Material, Scene
from ..surfaces.textures import texture
from .plan import has_models, smoothstep, workbench_levels
from .process import BlenderError, BlenderProcess

SMALLEST_SIDE = 4
_PIXELS_PER_TIMEOUT, _TRIANGLES_PER_TIMEOUT = 1 << 21, 1_000_000
_NOTHING = Scene(
    ZED2.resized(SMALLEST_SIDE, SMALLEST_SIDE),
    world_to_camera=np.eye(4),
    bodies=(),
    lights=(Light(np.array([0.0, 0.0, 1.0]), (1.0, 1.0, 1.0)),),
    ambient=(0.0, 0.0, 0.0),
    sky=(0.0, 0.0, 0.0),
    max_disparity=1,
)


class BlenderEngine:
    """`workbench`, `eevee` or `cycles`. `textures` is asked for each image once in a Blender's life."""

    def __init__(
        self, name: str, blender: BlenderProcess, textures: Callable[[int], Array] = texture
    ) -> None:
        self.name, self.blender, self.textures = name, blender, textures
        if name != "cycles":
            self._require_opengl()

    def render(self, scene: Scene) -> tuple[Array, Array]:
        """The left and right view, RGB uint8 (height, width, 3)."""
        width, height = scene.camera.width, scene.camera.height
        if min(width, height) < SMALLEST_SIDE:
            raise UserError(
                f"Blender cannot render {width} x {height}; make each side {SMALLEST_SIDE} or more"
            )
        left, right = map(decode_image, self._files(self.name, scene))
        if self.name == "workbench" and has_models(scene):
            _cast_shadows(scene, left, right)
        return left, right

    def _files(self, name: str, scene: Scene) -> list[bytes]:
        models = {body.obj.model.key: body.obj.model for body in scene.bodies if body.obj.model}
        triangles = sum(model.face_count for model in models.values())
        load = (
            scene.camera.width * scene.camera.height / _PIXELS_PER_TIMEOUT
            + triangles / _TRIANGLES_PER_TIMEOUT
        )
        timeout = self.blender.timeout * max(load, 1)
        scene = replace(scene, bodies=tuple(map(_without_triangles, scene.bodies)))
        images: dict[int, Array] = {}
        sent: dict[str, MeshModel] = {}
        while True:
            # Blender says what it lacks, because it may have been restarted since the last frame.
            numbers, keys, files = self.blender.call(
                "generator.blender.inside.studio:render", name, scene, images, sent, timeout=timeout
            )
            if files:
                return files
            images |= {index: self.textures(index) for index in numbers}
            sent |= {key: models[key] for key in keys}

    def _require_opengl(self) -> None:
        """Blender does not report that it has no OpenGL: it aborts at its first image."""
        try:
            self._files("workbench", _NOTHING)
        except BlenderError as error:
            if not re.search("EGL|GLX|OpenGL|GPU|display", error.output):
                raise
            raise BlenderError(
                f"Blender found no usable OpenGL, which {self.name} needs; install a driver (on Debian and"
                " Ubuntu: apt install libegl1 libegl-mesa0 libgl1-mesa-dri),"
                ' or use `engine="raycast"` or `engine="cycles"`',
                error.output,
            ) from None


def _without_triangles(body: Body) -> Body:
    model = body.obj.model
    return replace(body, obj=replace(body.obj, model=MeshModel(model.key, ()))) if model else body


def _cast_shadows(scene: Scene, left: Array, right: Array) -> None:
    """Dim the views in place as Workbench would, by ray tracing.

    Its own shadow volumes take six times as long as the rest of a pile of meshes.
    """
    from ..raycast.render import render_shadows

    shadow = workbench_levels(scene)[0]
    plain = tuple(Body(body.obj, (Material(0, 1.0),) * len(body.materials)) for body in scene.bodies)
    for view, cosines in zip((left, right), render_shadows(replace(scene, bodies=plain)), strict=True):
        factor = np.float32(shadow) / (np.float32(shadow) + np.float32(1 - shadow) * smoothstep(cosines))
        cv2.multiply(view, cv2.merge([factor] * 3), dst=view, dtype=cv2.CV_8U)
