"""What a gallery shows: the frames of a folder, or those of an evaluation, whatever they were read from."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ...dataset.exchange.source import FrameFiles
from ...dataset.frame import Frame, frame_to_dict, read_frame
from ...system.digests import digest, file_stamp
from ...system.paths import relative_path
from ..listing import Listing

if TYPE_CHECKING:
    from ...evaluation.inputs import Side
    from ...evaluation.results import Evaluation
    from ...evaluation.settings import Settings


class Origin(NamedTuple):
    """A frame file, or else the `frame` itself and the file that its `files` are relative to, if any."""

    file: str | None
    frame: Frame | None = None

    def read(self) -> Frame:
        return self.frame or read_frame(self.file or "")

    def stamp(self) -> object:
        """Changes whenever the labels do."""
        return digest(self.file, frame_to_dict(self.frame)) if self.frame else file_stamp(self.file or "")


class Entry(NamedTuple):
    """`name` is as in `evaluate`, and `path` that of the truth's file from the root of the contents."""

    name: str
    path: str | None
    truth: Origin
    prediction: Origin | None


@dataclass(frozen=True)
class Contents:
    """`entry` gives the frame at a position in `names`. `method` and `settings` go with predictions.

    `inputs` are the truth and any predictions as `view` takes them; it cannot if there are none.
    """

    title: str
    root: Path
    names: Sequence[str]
    entry: Callable[[int], Entry]
    inputs: Sequence[Path]
    method: str | None = None
    settings: Settings | None = None

    def command(self, out: Path, draw: int | None) -> list[str]:
        """The words of the command that writes the page `out` again, when run in its folder."""
        if not self.inputs:
            return []
        truth, *predicted = (relative_path(path.resolve(), out.parent) for path in self.inputs)
        words = ["primitivepose", "view", f"./{truth}" if truth.startswith("-") else truth]
        if settings := self.settings:
            words += ["--predicted", *predicted, *["--cap"] * settings.cap]
            for key in ("min_score", "min_visible"):
                if (value := getattr(settings, key)) != getattr(type(settings), key):
                    words += [f"--{key.replace('_', '-')}", str(value)]
        return [*words, *(["--draw", str(draw)] if draw else []), "--out", out.name]


def of_listing(listing: Listing) -> Contents:
    paths = [listing.name(path) for path in listing.paths]
    names = [path.rpartition(".")[0] for path in paths]

    def entry(at: int) -> Entry:
        file = listing.prediction(listing.paths[at])
        return Entry(
            names[at], paths[at], Origin(str(listing.paths[at])), Origin(str(file)) if file else None
        )

    inputs = [listing.root if len(paths) > 1 else listing.paths[0], *filter(None, [listing.predicted])]
    method = listing.predicted.resolve().name if listing.predicted else None
    return Contents(listing.root.resolve().name, listing.root, names, entry, inputs, method, listing.settings)


def of_evaluation(result: Evaluation, method: str) -> Contents:
    truth, predicted = result.sides
    root, first = getattr(truth.frames, "root", Path()), result.names[0]

    def entry(at: int) -> Entry:
        name = result.names[at]
        true = _origin(truth, name)
        path = true.file and Path(os.path.relpath(true.file, root)).as_posix()
        return Entry(name, path, true, _origin(predicted, name) if predicted.has(name) else None)

    inputs = []
    if type(truth.frames) is FrameFiles and type(predicted.frames) is FrameFiles:
        inputs = [root, predicted.frames.root]
        if len(result.names) == 1 and predicted.has(first):
            inputs = [Path(side.path(first) or "") for side in result.sides]
    title = root.resolve().name if truth.path(first) else truth.label
    return Contents(title, root, result.names, entry, inputs, method, result.settings)


def _origin(side: Side, name: str) -> Origin:
    file = side.path(name)
    return Origin(str(file) if file else None, None if type(side.frames) is FrameFiles else side.frame(name))
