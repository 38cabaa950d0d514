"""Any frame of a generated set as a .blend file, to inspect in Blender."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..dataset.folder import MANIFEST, read_manifest
from ..dataset.frame import Frame, read_frame
from ..dataset.outputs import OutputGuard
from ..geometry.errors import UserError
from ..geometry.transforms import invert
from .blender.process import BlenderProcess
from .pipeline import Pipeline
from .recipe import read_recipe
from .scene import Scene
from .surfaces.textures import texture

_TOLERANCE = 1e-5  # metres


def save_blend(frame_file: Path | str, out: Path | str, *, blender: Path | str | None = None) -> Path:
    """Write the scene of a generated frame, with its textures, lights, cameras and boxes; returns `out`.

    The scene is made again from the set's `dataset.json`. `blender` is as in `generate`.
    An existing `out` is replaced only if this function wrote it and nobody has saved it since.
    """
    path, out = Path(frame_file), Path(out)
    frame = read_frame(path)
    guard = OutputGuard("view", inputs=[path])
    guard.check(out)
    manifest = read_manifest(path.parent / "..")
    index = frame.extra.get("index")
    if manifest is None or not isinstance(index, int):
        raise UserError(
            f"{path} is not in a generated set; only a frame below the {MANIFEST} that `generate` wrote"
            " can be saved as a .blend"
        )
    settings = manifest["settings"]
    recipe = read_recipe(path.parent / "..", settings)
    with BlenderProcess(blender) as process:
        scene = Pipeline(recipe, blender=process).scene(index)
        if frame.extra.get("seed") != recipe.seed or not _shows(scene, frame):
            raise UserError(
                f"{path} differs from the scene that its {MANIFEST} describes; restore both files, or use"
                f" what made them (primitivepose {manifest.get('primitivepose_version')},"
                f" Blender {manifest.get('blender_version')})"
            )
        process.close()  # Simulating a pile leaves its bodies in Blender.
        labels = [obj.transformed(invert(scene.world_to_camera)) for obj in frame.objects]
        used = {material.texture for body in scene.bodies for material in body.materials}
        images, cycles = (
            {number: texture(number) for number in used if isinstance(number, int)},
            settings.get("engine") == "cycles",
        )
        data = process.call("generator.blender.inside.saving:blend_file", scene, labels, images, cycles)
    guard.write(out, data)
    return out


def _shows(scene: Scene, frame: Frame) -> bool:
    """Whether each of the frame's objects stands where the scene has it."""
    centres = {body.obj.id: body.obj.transformed(scene.world_to_camera).translation for body in scene.bodies}
    return all(
        np.allclose(centres.get(obj.id, np.inf), obj.translation, rtol=0, atol=_TOLERANCE)
        for obj in frame.objects
    )
