"""One or several evaluations as a single HTML file that needs nothing else."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..dataset.images import encode_image
from ..dataset.outputs import OutputGuard
from ..evaluation.results import HEADLINES, Evaluation
from ..evaluation.tables import tables
from ..geometry.camera import Camera
from ..geometry.errors import UserError
from ..geometry.shapes import PosedObject
from ..system.wording import counted
from .pages import render_page
from .panels import FrameImages, draw_comparison, fitted, scaled
from .plots import breakdowns, curves

_WIDTH = 800
_MAX_ZOOM = 3


class _Drawing(NamedTuple):
    jpeg: str
    caption: str


def write_evaluation_page(
    out: Path | str, evaluations: Evaluation | Mapping[str, Evaluation], *, worst: int = 9
) -> Path:
    """Write the report on one method, or on several by name against the same truth; returns `out`.

    The `worst` frames are drawn; of several methods each picks its worst in turn, and all are shown.
    """
    if isinstance(evaluations, Evaluation):
        evaluations = {evaluations.sides[1].label: evaluations}
    out, results = Path(out), list(evaluations.values())
    if not results:
        raise UserError("there is no evaluation to report on; give at least one")
    first = results[0]
    if any(not np.array_equal(other.truth.size, first.truth.size) for other in results):
        raise UserError("the evaluations have different true boxes; score them all against one truth")
    scored = first.has_boxes  # Else the truth has only masks or poses.
    page = render_page(
        "evaluation.html",
        methods=evaluations,
        first=first,
        headlines=HEADLINES,
        gains=[other.gain_over(first) for other in results[1:] if scored],
        # The headlines and their gains have a table of their own.
        tables=[table for table in tables(evaluations) if table.rows[0][0] not in HEADLINES.values()],
        curves=curves(evaluations) if scored else [],
        breakdowns=breakdowns(evaluations) if scored else {},
        worst=[(first.names[at], _draw(results, at)) for at in worst_frames(results, worst if scored else 0)],
    )
    OutputGuard("evaluate").write(out, page)
    return out


def worst_frames(results: list[Evaluation], n: int) -> list[int]:
    """Positions in `names`, by rising mean IoU; of equal frames, the one with more objects comes first.

    A frame with no prediction file has nothing to show.
    """
    orders = []
    for result in results:
        missing, boxes = set(result.missing), np.bincount(result.truth.frame, minlength=len(result.names))
        order = np.lexsort((-boxes, result.frame_iou)).tolist()
        orders.append([at for at in order if boxes[at] and result.names[at] not in missing][:n])
    in_turn = (order[rank] for rank in range(n) for order in orders if rank < len(order))
    return list(dict.fromkeys(in_turn))[:n]


def _draw(results: list[Evaluation], position: int) -> list[_Drawing]:
    """The frame with each method's predictions, all cut alike to the part that holds the boxes."""
    name = results[0].names[position]
    truth, shown = results[0].frames(name)[0], [_predictions(result, position) for result in results]
    counted_rows = results[0].truth.index[results[0].truth.frame == position]
    truth = replace(truth, objects=tuple(truth.objects[at] for at in counted_rows))
    camera, size = truth.camera, fitted(truth.camera, _WIDTH)
    x, y, width, height = _window(camera, [*truth.objects, *(box for boxes, _ in shown for box in boxes)])
    photo = FrameImages(results[0].truth_path(name), truth, (camera.width, camera.height)).backdrop()
    photo = scaled(photo[y : y + height, x : x + width], size)
    truth = replace(truth, camera=camera.cropped(x, y, width, height))
    images = [draw_comparison(photo, truth, replace(truth, objects=boxes)) for boxes, _ in shown]
    jpegs = [base64.b64encode(encode_image(image, ".jpg", 88)).decode() for image in images]
    return [_Drawing(jpeg, caption) for jpeg, (_, caption) in zip(jpegs, shown, strict=True)]


def _predictions(result: Evaluation, position: int) -> tuple[tuple[PosedObject, ...], str]:
    """Those to draw, and a caption. Hundreds of weak ones would hide the image, so only the best stay."""
    predicted = result.frames(result.names[position])[1]
    if predicted is None:
        return (), "no prediction file"
    scores, objects = result.predictions, np.count_nonzero(result.truth.frame == position)
    rows = np.flatnonzero(scores.frame == position)
    best = rows[np.argsort(-scores.score[rows], kind="stable")][: 2 * objects + 2]
    indices = scores.index[np.union1d(best, rows[scores.iou[rows] > 0])]
    some = f"{len(indices)} of " if len(indices) < len(rows) else ""
    return tuple(predicted.objects[at] for at in indices), (
        f"mean IoU {result.frame_iou[position]:.2f}; {counted(objects, 'object')},"
        f" {some}{counted(len(rows), 'prediction')}"
    )


def _window(camera: Camera, boxes: list[PosedObject]) -> list[int]:
    """x, y, width and height of a part of the image, of the same shape, that holds the boxes."""
    corners, sides = np.concatenate([box.corners() for box in boxes]), np.array([camera.width, camera.height])
    if corners[:, 2].min() <= 0:
        return [0, 0, camera.width, camera.height]
    fractions = (camera.project(corners) / sides).clip(0, 1)
    fraction = np.clip(np.ptp(fractions, axis=0).max() * 1.15, 1 / _MAX_ZOOM, 1)
    first = ((fractions.min(axis=0) + fractions.max(axis=0) - fraction) / 2).clip(0, 1 - fraction)
    return [*(first * sides).astype(int).tolist(), *np.maximum(fraction * sides, 1).astype(int).tolist()]
