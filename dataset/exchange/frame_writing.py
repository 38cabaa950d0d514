"""Writing another format's frames as frame files, which `detect`, `view` and the add-on open."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...system.paths import relative_path
from ..encoding import DEPTH_STEPS, image_ending
from ..frame import write_frame
from ..images import write_scaled
from .jobs.writing import Item, Writer
from .source import FrameSource


class FrameFileWriter(Writer):
    """The frames point at their images where those are, as seen from the `final` folder."""

    parallel = False

    def __init__(self, out: Path, files: ExitStack, source: FrameSource, final: Path) -> None:
        super().__init__(out, files)
        self._source, self._final = source, final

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
        write_frame(self.out / f"{item.name}.json", replace(item.frame, files=files, depth_scale=scale))
