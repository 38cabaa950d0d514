"""Blender's engines, as seen from outside Blender."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from ...dataset.images import decode_image
from ...geometry.arrays import Array
from ...geometry.camera import ZED2
from ...geometry.errors import UserError
from ..scene import Light, Scene
from ..textures import texture
from .process import BlenderError, BlenderProcess

SMALLEST_SIDE = 4
_PIXELS_PER_TIMEOUT = 1 << 21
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
        return left, right

    def _files(self, name: str, scene: Scene) -> list[bytes]:
        timeout = self.blender.timeout * max(
            scene.camera.width * scene.camera.height / _PIXELS_PER_TIMEOUT, 1
        )
        images: dict[int, Array] = {}
        while True:
            # Blender says what it lacks, because it may have been restarted since the last frame.
            missing, files = self.blender.call(
                "generator.blender.inside.studio:render", name, scene, images, timeout=timeout
            )
            if not missing:
                return files
            images |= {index: self.textures(index) for index in missing}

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
