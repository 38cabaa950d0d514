"""Drafts from an installed `primitivepose detect`, which runs in a process of its own."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import bpy

from ...dataset.frame import Frame, write_frame
from ...geometry.errors import UserError
from .depth import has_depth
from .loading import add_drafts
from .project import Photo, Project

DRAFTS = ".primitivepose-drafts"
"""The folder, beside the .blend or else the photos, that keeps the detector's results and a pair's depth."""

MISSING = (
    "Blender does not find the primitivepose program. Install it with `pip install .` in a clone of the "
    "project, then give its path, such as .venv/bin/primitivepose"
)


def find_program(given: str = "") -> str | None:
    return shutil.which(Path(given).expanduser() if given else "primitivepose")


def wanting_drafts(project: Project) -> list[Photo]:
    """One photo of each empty arrangement that has a pair or depth; the current one comes first."""
    photos = project.photos
    start = photos.index(project.current) if project.current else 0
    firsts: dict[object, Photo] = {}
    for photo in photos[start:] + photos[:start]:
        frame, collection = photo.source, photo.record.get("objects")
        usable = frame and (has_depth(frame) or {"left", "right"} <= frame.files.keys())
        if usable and not photo.done and not (collection and collection.all_objects):
            firsts.setdefault(collection or photo, photo)
    if not firsts:
        raise UserError("no unfinished photo without objects has depth or a right view; load such frames")
    return list(firsts.values())


class DetectionRun:
    """A running detector. It keeps no Blender data, since the user works on meanwhile."""

    def __init__(self, program: str, photos: Sequence[Photo]) -> None:
        home = (Path(bpy.data.filepath) if bpy.data.filepath else photos[0].path).parent
        try:
            (home / DRAFTS).mkdir(exist_ok=True)
            self.folder = Path(tempfile.mkdtemp(prefix="", dir=home / DRAFTS))
        except OSError:
            raise UserError(f"cannot keep the drafts in {home}; save the .blend in another folder") from None
        self.waiting = {f"{index:06d}.json": photo.name for index, photo in enumerate(photos)}
        self.total = len(photos)
        for file, photo in zip(self.waiting, photos, strict=True):
            write_frame(self.folder / "input" / file, _input_frame(photo))
        # Blender's own Python settings would mislead the other Python.
        environment = {
            key: value for key, value in os.environ.items() if key not in ("PYTHONHOME", "PYTHONPATH")
        }
        command = [program, "detect", "input", "--out", "found", "--no-overlay"]
        with (self.folder / "log.txt").open("wb") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def collect(self, project: Project) -> list[Photo]:
        """Give the results that have come to their photos, and return those."""
        files = [file for file in self.waiting if (self.folder / "found" / file).exists()]
        photos = {photo.name: photo for photo in project.photos} if files else {}
        served = []
        for file in files:
            if photo := photos.get(self.waiting.pop(file)):
                add_drafts(project, photo, self.folder / "found" / file)
                served.append(photo)
        return served

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def problem(self) -> str:
        """The last line that a failed run printed."""
        lines = (self.folder / "log.txt").read_text(errors="replace").strip().splitlines()
        return lines[-1] if lines else f"the detector stopped with status {self.process.returncode}"


def _input_frame(photo: Photo) -> Frame:
    frame = photo.source or Frame(photo.viewpoint.camera)
    files = {kind: str(photo.path.parent / name) for kind, name in frame.files.items()}
    return replace(frame, objects=(), files=files)
