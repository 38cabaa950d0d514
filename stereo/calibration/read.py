"""Telling calibration formats apart by their content."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ...dataset.files import read_text
from ...geometry.errors import UserError, error_context
from .documents import Document, parse_document
from .kalibr import is_kalibr, read_kalibr
from .matrices import holds_matrices, read_matrices
from .model import RigCalibration, Size
from .names import Entries, named_entries
from .plain import is_middlebury, is_plain, read_middlebury, read_plain
from .zed import is_zed, read_zed

MAX_CHARACTERS = 2 << 20


def read_calibration(paths: Sequence[Path], size: Size | None = None) -> RigCalibration:
    """The calibration in one file or spread over several. `size` picks a ZED file's mode."""
    parts: list[tuple[Path, Entries]] = []
    for path in paths:
        text = read_text(path)
        with error_context(path):
            if len(text) > MAX_CHARACTERS:
                raise UserError(f"it is over {MAX_CHARACTERS >> 20} MB; keep only the calibration in it")
            document = parse_document(text)
            if (complete := _read_complete(document, size)) is not None:
                if len(paths) > 1:
                    raise UserError("it is a complete calibration; give it alone")
                return complete
            cameras = document.get("cameras")
            documents = cameras if isinstance(cameras, list) and cameras else [document]
            found = [named_entries(part) for part in documents[:3] if isinstance(part, dict)]
            if not any(map(holds_matrices, found)):
                raise UserError(_what_it_is(text))
            parts += [(path, entries) for entries in found]
    with error_context(" and ".join(map(str, paths))):
        return read_matrices(parts)


def _read_complete(document: Document, size: Size | None) -> RigCalibration | None:
    if is_zed(document):
        return read_zed(document, size)
    if is_kalibr(document):
        return read_kalibr(document)
    if is_middlebury(document):
        return read_middlebury(document)
    return read_plain(document) if is_plain(document) else None


def _what_it_is(text: str) -> str:
    start = " ".join(text[:200].split())
    if not start:
        return "it is empty; download or save the calibration again"
    if len(text) < 100 or start.startswith("<"):
        return f"it holds {start[:40]!r} and no calibration, like a failed download; get the file again"
    return (
        "it holds no calibration that is known; give a ZED SN*.conf, ROS camera_info, OpenCV stereo, "
        "Kalibr or Middlebury file, or JSON with width, height, fx, fy, cx, cy and baseline"
    )
