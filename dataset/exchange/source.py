"""Frames by name, read when asked for, whatever files they come from."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ..frame import Frame, read_frame
from ..gt_yml import read_gt_yml

GT_YML_ENDING = "_gt.yml"


class FrameSource(Mapping[str, Frame]):
    """Names have forward slashes and no ending, such as "000/000123". Reading in their order is fastest.

    `notes` are sentences for the user on what the files left open.
    """

    def __init__(self, root: Path, locations: Mapping[str, Any]) -> None:
        self.root, self._locations = root, locations
        self.notes: list[str] = []

    def __iter__(self) -> Iterator[str]:
        return iter(self._locations)

    def __len__(self) -> int:
        return len(self._locations)

    def __contains__(self, name: object) -> bool:
        return name in self._locations

    @abstractmethod
    def path(self, name: str) -> Path:
        """The file that holds the frame's objects. The frame's `files` are relative to its folder."""

    def own_depth(self, name: str) -> Array | None:
        """z in metres, where the format stores it in a way that a frame's `files` cannot name."""
        return None


class FrameFiles(FrameSource):
    """Frame files, or the `_gt.yml` files of the PrimitivePose authors' tool: `files` under `root`."""

    def __init__(self, root: Path, files: list[Path]) -> None:
        locations: dict[str, str] = {}
        for file in files:
            location = file.relative_to(root).as_posix()
            ending = GT_YML_ENDING if is_gt_yml(file) else file.suffix
            if locations.setdefault(location[: len(location) - len(ending)], location) != location:
                raise UserError(f"{file} differs from another file only in its ending; remove one of them")
        super().__init__(root, locations)

    def path(self, name: str) -> Path:
        return self.root / str(self._locations[name])

    def __getitem__(self, name: str) -> Frame:
        return read_frame(self.path(name))


class GtYmlFiles(FrameFiles):
    """The image has the size of the frame of the same name in `truth`, or else that of the photo."""

    def __init__(self, root: Path, files: list[Path], truth: Mapping[str, Frame]) -> None:
        super().__init__(root, files)
        self._truth = truth

    def __getitem__(self, name: str) -> Frame:
        camera = self._truth[name].camera if name in self._truth else None
        return read_gt_yml(self.path(name), (camera.width, camera.height) if camera else None)


def is_gt_yml(path: Path) -> bool:
    return path.name.lower().endswith(GT_YML_ENDING)
