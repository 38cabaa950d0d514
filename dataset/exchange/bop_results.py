"""A BOP results CSV as frames of predictions."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...geometry.arrays import Array
from ...geometry.errors import UserError, error_context
from ..files import read_text
from ..frame import Frame
from .bop_models import MM, check_millimetres
from .bop_reading import BopSet
from .fields import MAX_TABLE_BYTES, integer, number, numbers, rotation
from .source import FrameSource

_COLUMNS = ("scene_id", "im_id", "obj_id", "score", "R", "t")
_SAMPLED = 1000  # Rows that tell the unit.
_HEADER = re.compile(r"^[^\n]*?scene_id[^\n]*", re.IGNORECASE | re.MULTILINE)
_BETWEEN_NUMBERS = re.compile(r"[\s\[\]]+|,\s")

_Row = tuple[int, list[str]]


class BopResults(FrameSource):
    """Each row is a model of `truth` at the estimated pose. An image without rows has no frame."""

    def __init__(self, path: Path, truth: BopSet) -> None:
        locations: dict[str, list[_Row]] = {}
        super().__init__(path, locations)
        self._truth = truth
        names = dict(truth.ids())
        if len(names) < len(truth):
            raise UserError(f"{truth.root} repeats scene ids; give the one part that {path.name} is for")
        unmatched = 0
        translations: list[Array] = []
        for line, cells in _rows(path):
            with error_context(f"{path}, line {line}"):
                row = _named(cells)
                name = names.get((integer(row, "scene_id"), integer(row, "im_id")))
                if len(translations) < _SAMPLED:
                    translations.append(numbers(row, "t", 3))
            if name is None:
                unmatched += 1
            else:
                locations.setdefault(name, []).append((line, cells))
        with error_context(path):
            check_millimetres(translations, "t")
        if unmatched and not locations:
            raise UserError(
                f"no `scene_id` and `im_id` of {path} is in {truth.root}; give the split it is for"
            )
        if unmatched:
            self.notes.append(f"{path}: {unmatched:,} rows are for images that the truth lacks")

    def path(self, name: str) -> Path:
        return self.root

    def __getitem__(self, name: str) -> Frame:
        rows, models = self._locations[name], self._truth.models(name)
        objects = []
        for count, (line, cells) in enumerate(rows, start=1):
            row = _named(cells)
            with error_context(f"{self.root}, line {line}"):
                obj = models[integer(row, "obj_id")].moved(rotation(row, "R"), numbers(row, "t", 3) / MM)
                objects.append(replace(obj, id=count, score=number(row, "score")))
        return replace(self._truth.view(name), objects=tuple(objects), files={}, depth_scale=None)


def _named(cells: list[str]) -> dict[str, Any]:
    row = dict(zip(_COLUMNS, cells, strict=True))
    return row | {key: _BETWEEN_NUMBERS.sub(" ", row[key]).split() for key in ("R", "t")}


def _rows(path: Path) -> Iterator[_Row]:
    """The line number and the cells of `_COLUMNS`, which are in this order where there is no header."""
    text = read_text(path, MAX_TABLE_BYTES)
    if not text.strip():
        raise UserError(f"{path} is empty; restore it, or give it the header if nothing was found")
    header = _HEADER.search(text)
    start = header.start() if header else 0
    first = header[0] if header else text.lstrip()[:1000].partition("\n")[0]
    reader = csv.reader(
        io.StringIO(text[start:]), delimiter=max(",;\t|", key=first.count), skipinitialspace=True
    )
    skipped, width = text.count("\n", 0, start), len(_COLUMNS) + 1
    order, names = list(range(len(_COLUMNS))), []
    try:
        if header:
            names = [cell.strip().lower() for cell in next(reader)]
            for column in _COLUMNS:
                if names.count(column.lower()) != 1:
                    raise UserError(
                        f"{path} must have one column `{column}`; use the header {','.join(_COLUMNS)},time"
                    )
            order, width = [names.index(column.lower()) for column in _COLUMNS], len(names)
        for cells in reader:
            cells, line = [cell.strip() for cell in cells], skipped + reader.line_num
            if not any(cells) or cells[0].startswith("#") or [cell.lower() for cell in cells] == names:
                continue
            if len(cells) <= max(order) or any(cells[width:]):
                raise UserError(
                    f"{path}, line {line} has {len(cells)} cells, not {width}; "
                    "write scene_id,im_id,obj_id,score,R,t,time with spaces inside R and t"
                )
            yield line, [cells[at] for at in order]
    except csv.Error as error:
        raise UserError(f"{path}, line {skipped + reader.line_num} is not valid CSV: {error}") from None
