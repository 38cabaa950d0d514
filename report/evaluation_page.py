"""One or several evaluations as a single HTML file, with a gallery for each method beside it."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from ..dataset.frame import Frame
from ..dataset.images import encode_image
from ..dataset.outputs import OutputGuard
from ..evaluation.boxes.columns import is_visible
from ..evaluation.boxes.pairing import worst_first
from ..evaluation.results import HEADLINES, Evaluation, found_by_all
from ..evaluation.tables import tables
from ..geometry.camera import Camera
from ..geometry.errors import UserError
from ..geometry.shapes import PosedObject
from ..system.progress import OnProgress
from ..system.wording import counted
from .gallery.contents import of_evaluation
from .gallery.page import check_draw, write_page
from .gallery.store import as_text
from .legend import COLOURS
from .pages import render_page
from .panels import FrameImages, draw_outcomes, fitted, scaled
from .plots import breakdowns, curves

_WIDTH = 800
_MAX_ZOOM = 3
_MAX_FALSE = 50  # More would hide the image.


class _Drawing(NamedTuple):
    jpeg: str
    caption: str
    aspect: float


def write_evaluation_page(
    out: Path | str,
    evaluations: Evaluation | Mapping[str, Evaluation],
    *,
    worst: int = 9,
    gallery: bool = True,
    draw: int | None = None,
    workers: int = 1,
    on_progress: OnProgress | None = None,
) -> Path:
    """Write the report on one method, or on several against the same truth.

    Args:
        out: The .html file. It has no scripts, and needs no other file but for its links.
        evaluations: What `evaluate` or `compare` returned.
        worst: How many frames it shows. Of several methods each picks its worst in turn.
        gallery: Also write a gallery for each method into `NAME_files`, and link those frames to it.
        draw, workers, on_progress: As in `write_gallery`.

    Returns:
        `out`.
    """
    if isinstance(evaluations, Evaluation):
        evaluations = {evaluations.sides[1].label: evaluations}
    out, results, guard = Path(out), list(evaluations.values()), OutputGuard("evaluate")
    if not results:
        raise UserError("there is no evaluation to report on; give at least one")
    first, methods = results[0], dict(zip(_shortened(list(evaluations)), results, strict=True))
    if any(not np.array_equal(other.truth.size, first.truth.size) for other in results):
        raise UserError("the evaluations have different true boxes; score them all against one truth")
    check_draw(draw)
    guard.check(out)
    scored = first.has_boxes  # Else the truth has only masks or poses.
    positions, shared = worst_frames(results, worst if scored else 0), found_by_all(results)
    pages = {}
    if gallery and scored and (out.is_file() or not out.exists()):  # Nothing lies beside a stream.
        pages = {
            name: out.with_name(f"{out.stem}_files") / f"{at}.html" for at, name in enumerate(methods, 1)
        }
    for name, page in pages.items():
        write_page(
            of_evaluation(methods[name], name),
            page,
            guard,
            draw=draw,
            linked=positions,
            siblings=pages,
            workers=workers,
            on_progress=on_progress,
        )
    report = render_page(
        "evaluation.html",
        methods=methods,
        first=first,
        notes=_notes(methods),
        headlines=HEADLINES,
        gains=[other.gain_over(first) for other in results[1:] if scored],
        shared=shared,
        # The headlines, their gains and the errors have tables of their own.
        tables=[
            one for one in tables(methods) if one.rows[0][0] not in (*HEADLINES.values(), "Matched boxes")
        ],
        curves=curves(methods) if scored else [],
        breakdowns=breakdowns(methods) if scored else {},
        galleries=[f"{quote(os.fsencode(page.parent.name))}/{page.name}" for page in pages.values()],
        worst=[(as_text(first.names[at]), _draw(results, at)) for at in positions],
    )
    guard.write(out, report)
    return out


def worst_frames(results: list[Evaluation], n: int) -> list[int]:
    """Positions in `names`, by falling `frame_cost`. A frame with no prediction file has nothing to show."""
    orders = [worst_first(result.frame_cost)[:n].tolist() for result in results]
    in_turn = (order[rank] for rank in range(n) for order in orders if rank < len(order))
    return list(dict.fromkeys(in_turn))[:n]


def _shortened(names: list[str]) -> list[str]:
    """Without the folders that all of them start with."""
    folders = [re.findall(r"[^/\\]*[/\\](?=.)", name) for name in names]
    shared = takewhile(lambda level: len(set(level)) == 1, zip(*folders, strict=False))
    start = sum(len(level[0]) for level in shared)
    return [name[start:] for name in names]


def _notes(methods: Mapping[str, Evaluation]) -> list[str]:
    """One that holds for every method is given once."""
    notes = (
        note if all(note in other.notes for other in methods.values()) else f"{name}: {note}"
        for name, result in methods.items()
        for note in result.notes
    )
    return list(dict.fromkeys(notes))


def _draw(results: list[Evaluation], position: int) -> list[_Drawing]:
    """The frame with each method's predictions, all cut alike to the part that holds the boxes."""
    name = results[0].names[position]
    truth = results[0].frames(name)[0]
    shown = [_outcomes(result, position, truth) for result in results]
    camera, size = truth.camera, fitted(truth.camera, _WIDTH)
    x, y, width, height = _window(
        camera, [box for boxes, _ in shown for some in boxes.values() for box in some]
    )
    photo = FrameImages(results[0].truth_path(name), truth, (camera.width, camera.height)).backdrop()
    photo = scaled(photo[y : y + height, x : x + width], size)
    images = [draw_outcomes(photo, camera.cropped(x, y, width, height), boxes) for boxes, _ in shown]
    jpegs = [base64.b64encode(encode_image(image, ".jpg", 88)).decode() for image in images]
    return [
        _Drawing(jpeg, caption, size[0] / size[1]) for jpeg, (_, caption) in zip(jpegs, shown, strict=True)
    ]


def _outcomes(result: Evaluation, position: int, truth: Frame) -> tuple[dict[str, list[PosedObject]], str]:
    """The boxes to draw, by their key in `COLOURS`, and a caption."""
    boxes: dict[str, list[PosedObject]] = {key: [] for key in COLOURS}
    boxes["hidden"] += [obj for obj in truth.objects if not is_visible(obj, result.settings.min_visible)]
    rows = np.flatnonzero(result.truth.frame == position)
    for index, match in zip(result.truth.index[rows], result.truth.match[rows], strict=True):
        boxes["missed" if match < 0 else "truth"].append(truth.objects[index])
    predicted, scores = result.frames(result.names[position])[1], result.predictions
    if predicted is None:
        return boxes, "no prediction file"
    for row in sorted(np.flatnonzero(scores.frame == position), key=lambda row: -scores.score[row]):
        outcome = "false" if scores.false[row] else "predicted" if scores.iou[row] else "hidden"
        boxes[outcome].append(predicted.objects[scores.index[row]])
    caption = (
        f"{len(boxes['missed'])} of {counted(len(rows), 'object')} missed, {len(boxes['false']):,} false"
    )
    if len(boxes["false"]) > _MAX_FALSE:
        del boxes["false"][_MAX_FALSE:]
        caption += f" ({_MAX_FALSE} drawn)"
    return boxes, caption + (f", mean IoU {result.frame_iou[position]:.2f}" if len(rows) else "")


def _window(camera: Camera, boxes: list[PosedObject]) -> list[int]:
    """x, y, width and height of a part of the image, of the same shape, that holds the boxes."""
    corners, sides = (
        np.array([box.corners() for box in boxes]).reshape(-1, 3),
        np.array([camera.width, camera.height]),
    )
    if not boxes or corners[:, 2].min() <= 0:
        return [0, 0, camera.width, camera.height]
    fractions = (camera.project(corners) / sides).clip(0, 1)
    fraction = np.clip(np.ptp(fractions, axis=0).max() * 1.15, 1 / _MAX_ZOOM, 1)
    first = ((fractions.min(axis=0) + fractions.max(axis=0) - fraction) / 2).clip(0, 1 - fraction)
    return [*(first * sides).astype(int).tolist(), *np.maximum(fraction * sides, 1).astype(int).tolist()]
