"""The one guard on what a command writes. Needs only NumPy, so it also runs inside Blender.

A command never replaces an input, a file that a frame lists, or someone's work that it did not write itself:
a frame file, a `dataset.json`, a set's model, a .blend, a `_gt.yml`, a BOP table or a 16-bit PNG. Others are
replaced.

A command knows its own work by a checksum of what it wrote, so an edit makes the file someone else's. A frame
file holds the checksum under `written_by`; any other file has it in a hidden receipt beside it.
"""

from __future__ import annotations

import contextlib
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..geometry.errors import UserError
from ..system.digests import digest
from ..system.files import check_writable, commit_files, write_atomically, writing
from ..system.paths import relative_path
from .files import read_json
from .folder import MANIFEST, ORIGIN, RELEASED_DETECTION, WRITTEN_BY, find_frames, is_frame_file
from .frame import Frame, frame_to_dict, frame_to_json, read_frame

_BOP_TABLE = re.compile(r"(scene_(gt|camera)\w*|models_info|test_targets_bop\d+)\.json")
_RELEASED_DETECTION_KEYS = {
    *("format", "camera", "world_to_camera", "files", "depth_scale", "disparity_scale", "objects"),
    *(RELEASED_DETECTION, ORIGIN),
}


class OutputGuard:
    """Checks and writes the outputs of one run of `command`, which reads the files and folders `inputs`.

    An input folder stands for its frames and the files they list or, if it has no frames, for all its files.
    With `any_source`, for a frame file that the user named, it replaces its own result for another input too.
    """

    def __init__(
        self, command: str, inputs: Iterable[Path | str | None] = (), any_source: bool = False
    ) -> None:
        self.command, self._any_source = command, any_source
        paths = {Path(path).resolve() for path in inputs if path is not None}
        self._input_folders = {path for path in paths if path.is_dir()}
        self._input_files = paths - self._input_folders
        self._listed: dict[Path, dict[Path, Path]] = {}

    def check(self, *paths: Path | None) -> None:
        """Before any work, refuse outputs that cannot or may not be written. None is skipped."""
        named = [path for path in paths if path is not None]
        for index, path in enumerate(named):
            if path.resolve() in map(Path.resolve, named[:index]):
                raise UserError(f"{path} is named for two outputs; give each its own name")
            if not _is_stream(path):
                check_writable(path.parent)
                self._check(path)

    def write(self, path: Path, data: bytes) -> None:
        """Check a file that is no frame file, and write it atomically."""
        if _is_stream(path):
            path.write_bytes(data)
            return
        self._check(path)
        with writing(path):
            write_atomically(path.resolve(), data)
            if _kind_of_work(path) or self._input_folder_holding(path):
                write_atomically(_receipt(path), self._receipt_text(data))

    def check_frame(
        self, path: Path, source: Path | None = None, replace_if: Callable[[Frame], bool] | None = None
    ) -> None:
        """Refuse to write a frame file over anything but this command's unedited result for `source`.

        `source` is the file that the frame is made from. `replace_if` accepts other frames that hold nothing
        to lose, such as an empty frame of the same photo.
        """
        if not path.exists():
            return
        self._refuse_input(path)
        if (earlier := self.own_frame(path)) is not None:
            if source and not self._any_source:
                _refuse_other_source(path, earlier, source)
        elif not (replace_if and is_frame_file(path) and replace_if(read_frame(path))):
            raise self._not_own(path, _kind_of_work(path) or "a file")

    def write_frame(
        self,
        path: Path,
        frame: Frame,
        files: Mapping[str, bytes] | None = None,
        *,
        source: Path | None = None,
        replace_if: Callable[[Frame], bool] | None = None,
    ) -> None:
        """Check as `check_frame` does, then write the frame and `files` by name beside it: all or none."""
        self.check_frame(path, source, replace_if)
        files = files or {}
        earlier = listed_files(path)
        for name, data in files.items():
            file = path.parent / name
            self._refuse_input(file)
            is_earlier = file.resolve() in earlier or (path.exists() and not _kind_of_work(file))
            if file.exists() and not is_earlier and (file.is_dir() or file.read_bytes() != data):
                self._check(file)
        with writing(path):
            commit_files(path.parent, {**files, path.name: self.signed(path, frame, source)})

    def signed(self, path: Path, frame: Frame, source: Path | None = None) -> bytes:
        """The contents of the frame file `path`, with `written_by`."""
        mark = {"command": self.command} | ({"source": relative_path(source, path.parent)} if source else {})
        extra = {key: value for key, value in frame.extra.items() if key != WRITTEN_BY}
        mark["checksum"] = _checksum(frame_to_dict(replace(frame, extra=extra)))
        return frame_to_json(replace(frame, extra={WRITTEN_BY: mark} | extra)).encode()

    def own_frame(self, path: Path) -> dict[str, Any] | None:
        """The JSON of a frame file that this command wrote and nobody has edited since; else None."""
        with contextlib.suppress(UserError, TypeError, KeyError):
            data: dict[str, Any] = read_json(path)
            if WRITTEN_BY in data:
                mark = data[WRITTEN_BY]
                return (
                    data if (mark["command"], mark["checksum"]) == (self.command, _checksum(data)) else None
                )
            if self.command == "detect" and _is_released_detection(data):
                return data
        return None

    def owns(self, path: Path) -> bool:
        """Whether this command wrote the file, and nobody has edited it since."""
        if not path.is_file():
            return False
        if _receipt(path).is_file():
            return _receipt(path).read_bytes() == self._receipt_text(path.read_bytes())
        return path.suffix.lower() == ".json" and self.own_frame(path) is not None

    def remove(self, path: Path) -> None:
        """Delete a file if this command `owns` it."""
        if self.owns(path):
            path.unlink()
            _receipt(path).unlink(missing_ok=True)

    def _check(self, path: Path) -> None:
        if not path.exists():
            return
        self._refuse_input(path)
        if (frame := self._frame_listing(path)) is not None:
            raise UserError(f"{path} belongs to the frame {frame}; write somewhere else")
        if self.owns(path):
            return
        if (folder := self._input_folder_holding(path)) is not None:
            raise UserError(f"{path} is part of the input {folder}; write somewhere else")
        if kind := _kind_of_work(path):
            raise self._not_own(path, kind)

    def _refuse_input(self, path: Path) -> None:
        if path.is_dir():
            raise UserError(f"{path} is a folder; give the name of a file to write")
        if path.resolve() in self._input_files:
            raise UserError(f"{path} is also an input; write somewhere else")

    def _not_own(self, path: Path, kind: str) -> UserError:
        return UserError(
            f"{path} is {kind} that `{self.command}` did not write, or that was edited since, so it is kept; "
            "remove it, or write somewhere else"
        )

    def _input_folder_holding(self, path: Path) -> Path | None:
        if path.suffix.lower() == ".html":  # No command reads pages.
            return None
        holding = self._input_folders.intersection(path.resolve().parents)
        return next((folder for folder in holding if not find_frames(folder)), None)

    def _frame_listing(self, path: Path) -> Path | None:
        """A frame that lists the file, among those beside it, those one folder up and the inputs."""
        real = path.resolve()
        folder = path.parent.resolve()
        for place in dict.fromkeys([folder, folder.parent, *real.parents[:2]]):
            if place not in self._listed:
                self._listed[place] = _frames_by_file(place.glob("*.[jJ][sS][oO][nN]"))
            if real in self._listed[place]:
                return self._listed[place][real]
        if Path() not in self._listed:
            self._listed[Path()] = _frames_by_file(self._input_frames())
        return self._listed[Path()].get(real)

    def _input_frames(self) -> Iterator[Path]:
        yield from (file for file in self._input_files if file.suffix.lower() == ".json")
        for folder in self._input_folders:
            if not (folder / MANIFEST).exists():  # The files of a generated set lie beside its frames.
                yield from find_frames(folder)

    def _receipt_text(self, data: bytes) -> bytes:
        return f"primitivepose {self.command} {digest(data)}\n".encode()


def listed_files(path: Path) -> set[Path]:
    """The resolved `files` and models of a frame file; none if it is no frame file."""
    try:
        if is_frame_file(path):
            data = read_json(path)
            models = {obj["model"] for obj in data.get("objects") or () if isinstance(obj.get("model"), str)}
            return {(path.parent / name).resolve() for name in (*(data.get("files") or {}).values(), *models)}
    except (UserError, TypeError, KeyError, AttributeError):
        pass
    return set()


def _refuse_other_source(path: Path, earlier: dict[str, Any], source: Path) -> None:
    if name := earlier.get(WRITTEN_BY, {}).get("source"):
        other = (path.parent / name).resolve()
        if other.exists() and other != source.resolve():
            raise UserError(f"{path} is the result for {other}; remove it, or write somewhere else")


def _frames_by_file(frames: Iterable[Path]) -> dict[Path, Path]:
    return {file: frame for frame in frames for file in listed_files(frame)}


def _kind_of_work(path: Path) -> str | None:
    """What an existing file is, if it is of a kind that takes a person or a sensor to make again."""
    real = path.resolve()
    name = real.name.lower()
    if name.endswith(".blend"):
        return "a Blender file"
    if name.endswith("_gt.yml") or _BOP_TABLE.fullmatch(name):
        return "a file of labels"
    if name.endswith(".glb") and real.parent.name == "models" and (real.parent.parent / MANIFEST).is_file():
        return "a model of a set"
    if name == MANIFEST:
        return "the record of a set"
    if name.endswith(".json") and path.is_file() and path.stat().st_size and is_frame_file(path):
        return "a frame file"
    if name.endswith(".png") and path.is_file():
        with path.open("rb") as file:
            header = file.read(25)
        if header.startswith(b"\x89PNG") and header[24:] == b"\x10":  # The last byte is the bit depth.
            return "a depth or disparity map"
    return None


def _is_stream(path: Path) -> bool:
    """Such as /dev/stdout, which is written to and not replaced."""
    return path.is_char_device() or path.is_fifo()


def _receipt(path: Path) -> Path:
    return path.with_name(f".{path.name[-200:]}.written")


def _checksum(data: dict[str, Any]) -> str:
    """Of a frame's values, so that indenting or reordering the file is no edit."""
    values = json.loads(json.dumps({key: value for key, value in data.items() if key != WRITTEN_BY}))
    return digest(json.dumps(values, sort_keys=True))


def _is_released_detection(data: dict[str, Any]) -> bool:
    """Version 0.2 stored a checksum of the objects alone."""
    checksum = zlib.crc32(json.dumps(data["objects"], sort_keys=True).encode())
    return data[RELEASED_DETECTION] == checksum and _RELEASED_DETECTION_KEYS.issuperset(data)
