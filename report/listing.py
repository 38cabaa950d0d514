"""The frames of a folder, their predictions, and which of them to draw."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..dataset.folder import find_frames, nested_folder
from ..dataset.outputs import OutputGuard
from ..geometry.errors import UserError

if TYPE_CHECKING:
    from ..evaluation.settings import Settings


@dataclass(frozen=True)
class Listing:
    """`paths` lie below `root`. `predicted` is a folder of frames of the same names, or one frame file.

    `guard` keeps what is written from replacing any of them. `settings` go with `predicted`.
    """

    root: Path
    paths: list[Path]
    guard: OutputGuard
    predicted: Path | None = None
    settings: Settings | None = None

    def name(self, path: Path) -> str:
        return "/".join(path.parts[len(self.root.parts) :])

    def prediction(self, path: Path) -> Path | None:
        """The prediction file for one of `paths`, if there is one."""
        if self.predicted is None:
            return None
        single = len(self.paths) == 1 and self.predicted.is_file()
        file = self.predicted if single else self.predicted / self.name(path)
        return file if file.is_file() else None


def choose(total: int, n: int, start: int | None) -> list[int]:
    """The positions of up to `n` of `total` frames, spread evenly or in a row from `start`."""
    if start is None:
        return np.linspace(0, total - 1, min(n, total)).round().astype(int).tolist()
    if not 0 <= start < total:
        raise UserError(f"`start=` is {start}; the frames are at 0 to {total - 1}")
    return list(range(start, min(start + n, total)))


def list_frames(folder: Path | str | Listing, predicted: Path | str | None = None, **scoring: Any) -> Listing:
    """Of a folder or one frame file. Refuses one with no frames, or none that `predicted` has too.

    `scoring` are options of `evaluate`, or None for their defaults.
    """
    if isinstance(folder, Listing):
        return folder
    folder, scoring = Path(folder), {key: value for key, value in scoring.items() if value is not None}
    if scoring and predicted is None:
        raise UserError(f"`{next(iter(scoring))}=` is for predictions; give `predicted=`, or leave it out")
    if folder.is_file() and folder.suffix.lower() != ".json":
        raise UserError(f"{folder} is no frame file; give a frame's .json, or a folder of frames")
    paths = find_frames(folder)
    if predicted is not None:
        if not Path(predicted).exists():
            raise UserError(f"there is no file or folder {predicted}; check the path")
        if (inner := nested_folder(folder, predicted)) is not None:  # Whatever program wrote it.
            paths = [path for path in paths if not path.is_relative_to(folder / inner)]
    if not paths:
        raise UserError(
            f"there is no frame file in {folder}; give a folder that `generate` or `import` wrote"
        )
    root = folder.parent if folder.is_file() else folder
    guard = OutputGuard("view", inputs=[folder, predicted])
    if predicted is None:
        return Listing(root, paths, guard)
    from ..evaluation.settings import Settings  # Loads SciPy, which is slow.

    predicted = _prediction_of(folder, Path(predicted)) if folder.is_file() else Path(predicted)
    listing = Listing(root, paths, guard, predicted, Settings(**scoring))
    if not any(map(listing.prediction, paths)):
        raise UserError(
            f"{predicted} holds no frame named like those of {folder}, such as {listing.name(paths[0])};"
            " give `predicted=` the folder that `detect` wrote for them"
        )
    return listing


def _prediction_of(frame: Path, predicted: Path) -> Path:
    """The file in the folder `predicted` that shares most of the end of the frame's path; else the folder."""
    parts = Path(os.path.normpath(frame.absolute())).parts
    files = (predicted.joinpath(*parts[first:]) for first in range(1, len(parts)))
    return next(filter(Path.is_file, files), predicted)
