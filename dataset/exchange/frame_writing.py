"""Writing another format's frames as frame files, which `detect`, `view` and the add-on open."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ...geometry.mesh_model import make_model
from ...geometry.shapes import PosedObject
from ...system.paths import relative_path
from ..formats.encoding import DEPTH_STEPS, image_ending
from ..frame import write_frame
from ..images import write_scaled
from ..models import MODEL_KEY, model_file, model_name
from .jobs.writing import Item, Writer, put
from .models.solids import solid_key
from .source import FrameSource


class FrameFileWriter(Writer):
    """The frames point at their images and models where those are, relative to the `final` folder."""

    parallel = False

    def __init__(self, out: Path, files: ExitStack, source: FrameSource, final: Path) -> None:
        super().__init__(out, files)
        self._source, self._final = source, final
        self._models: dict[bytes, Path] = {}

    def plan(self, item: Item) -> Callable[[], None]:
        return partial(self._write, item)

    def _write(self, item: Item) -> None:
        folder, scale = (self._final / item.name).parent, item.frame.depth_scale
        files = {
            kind: relative_path(item.path.parent / file, folder) for kind, file in item.frame.files.items()
        }
        if (depth := self._source.own_depth(item.name)) is not None:
            file = self.out / (item.name + image_ending("depth", png=True))
            files["depth"], scale = file.name, write_scaled(file, depth, DEPTH_STEPS[0] / 10)
        objects = tuple(self._with_model(obj, item, folder) for obj in item.frame.objects)
        write_frame(
            self.out / f"{item.name}.json",
            replace(item.frame, objects=objects, files=files, depth_scale=scale),
        )

    def _with_model(self, obj: PosedObject, item: Item, folder: Path) -> PosedObject:
        """Another format's mesh is stored as a set's own models are."""
        file = model_file(obj, item.path)
        if file is None and obj.triangles is not None:
            if (key := solid_key(obj)) not in self._models:
                from ..formats.mesh_files import encode_model

                corners = obj.triangles.reshape(-1, 3)
                model = make_model(
                    re.sub(r"\W", "_", obj.name), corners, np.arange(len(corners)).reshape(-1, 3)
                )
                put(self.out / model_name(model.key), encode_model(model))
                self._models[key] = self._final / model_name(model.key)
            file = self._models[key]
        return (
            obj if file is None else replace(obj, extra=obj.extra | {MODEL_KEY: relative_path(file, folder)})
        )
