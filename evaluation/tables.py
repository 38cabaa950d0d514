"""The figures of one or several methods as tables of text, for the terminal and the page."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from .boxes.scoring import DEPTH_TOLERANCES, ROTATION_THRESHOLDS
from .disparity import StereoScores
from .masks import FOUND_F_MEASURE, MaskScores
from .results import HEADLINES, Evaluation, Interval, found_by_all
from .tracks import TrackScores

_ERRORS = (("centre", "Centre", 1000, "mm"), ("size", "Size", 1000, "mm"), ("rotation", "Rotation", 1, "deg"))
_INSTANCES = {
    "ap": "AP",
    "ap1": "AP at 1 result",
    "ap3": "AP at 3 results",
    "mean_ap": "Mean of the frames' APs",
    "best_f1": "Best F1",
}
_STEREO = {"bad1": "Bad-1", "bad2": "Bad-2", "bad3": "Bad-3", "coverage": "Coverage"}


@dataclass(frozen=True)
class Table:
    """The first cell of each row names it."""

    title: str
    columns: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        lines = [self.columns, *self.rows]
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        cells = ([name.ljust(first), *map(str.rjust, rest, widths)] for name, *rest in lines)
        return "\n".join([self.title, *("  " + "  ".join(line).rstrip() for line in cells)])


def tables(methods: Mapping[str, Evaluation]) -> list[Table]:
    """Methods stand side by side; the first is the one that the others are compared with."""
    found = []
    if any(result.has_boxes for result in methods.values()):
        found = [
            _headlines(methods),
            *_gains(methods),
            _errors(methods),
            *_table_one(methods),
            _instances(methods),
        ]
    if masks := {name: result.masks for name, result in methods.items() if result.masks}:
        found.append(_masks(masks))
    if tracks := {name: result.tracks for name, result in methods.items() if result.tracks}:
        found.append(_tracks(tracks))
    if stereo := {name: result.stereo for name, result in methods.items() if result.stereo}:
        found.append(stereo_table(stereo))
    return found


def to_text(methods: Mapping[str, Evaluation]) -> str:
    """What `primitivepose evaluate` prints: the tables, then the notes."""
    notes = [
        f"{name}: {note}" if len(methods) > 1 else note
        for name, result in methods.items()
        for note in result.notes
    ]
    return "\n\n".join([*map(str, tables(methods)), "\n".join(notes)]).rstrip()


def stereo_table(methods: Mapping[str, StereoScores]) -> Table:
    scores = methods.values()
    rows = [["End-point error (px)", *(_number(one.end_point_error, 3) for one in scores)]]
    rows += [
        [f"{title} (%)", *(_number(100 * getattr(one, key), 2) for one in scores)]
        for key, title in _STEREO.items()
    ]
    rows.append(["Frames", *(f"{one.frames:,}" for one in scores)])
    if any(one.missing_maps for one in scores):
        rows.append(["Without a map, so all bad", *(f"{one.missing_maps:,}" for one in scores)])
    return Table("Stereo", ["", *methods], rows)


def _masks(methods: Mapping[str, MaskScores]) -> Table:
    scores = methods.values()
    rows = [
        [f"Found at an F-measure of {FOUND_F_MEASURE}", *(_number(one.found, 3) for one in scores)],
        ["Precision", *(_number(one.precision, 3) for one in scores)],
        ["Mean F-measure", *(_number(one.mean_f_measure, 3) for one in scores)],
        ["Found / true masks", *(f"{one.found_masks:,} / {one.true_masks:,}" for one in scores)],
        ["Predicted masks", *(f"{one.predicted_masks:,}" for one in scores)],
        ["Frames", *(f"{one.frames:,}" for one in scores)],
    ]
    return Table("Masks, on the pixels with depth", ["", *methods], rows)


def _tracks(methods: Mapping[str, TrackScores]) -> Table:
    scores = methods.values()
    rows = [
        ["Id switches", *(f"{one.id_switches:,}" for one in scores)],
        ["Objects that switch / all", *(f"{one.switched_objects:,} / {one.objects:,}" for one in scores)],
        ["Path error (mm)", *(_number(1000 * one.path_error, 2) for one in scores)],
        ["Frames with / without a pose", *(f"{one.posed_frames:,} / {one.lost_frames:,}" for one in scores)],
        ["Scenes", *(f"{one.scenes:,}" for one in scores)],
    ]
    return Table("Tracks", ["", *methods], rows)


def _number(value: float, digits: int, sign: str = "") -> str:
    return "-" if math.isnan(value) else f"{value:{sign}.{digits}f}"


def _with_interval(value: float, interval: Interval, sign: str = "") -> str:
    low, high = (_number(end, 3, sign) for end in interval)
    return _number(value, 3, sign) + ("" if low == "-" else f" [{low}, {high}]")


def _headlines(methods: Mapping[str, Evaluation]) -> Table:
    results = list(methods.values())
    rows = [
        [title, *(_with_interval(one.headlines[key], one.intervals[key]) for one in results)]
        for key, title in HEADLINES.items()
    ]
    rows += [
        ["Frames", *(f"{len(one.names):,}" for one in results)],
        ["Frames not predicted", *(f"{len(one.missing):,}" for one in results)],
        ["Truth boxes", *(f"{len(one.truth.iou):,}" for one in results)],
        ["Predictions", *(f"{len(one.predictions.iou):,}" for one in results)],
    ]
    return Table("Oriented 3D boxes [95 % interval over frames]", ["", *methods], rows)


def _gains(methods: Mapping[str, Evaluation]) -> Iterator[Table]:
    (first, base), *others = methods.items()
    gains = {name: one.gain_over(base) for name, one in others if one.names == base.names}
    if gains:
        rows = [
            [title, *(_with_interval(*gain[key], "+") for gain in gains.values())]
            for key, title in HEADLINES.items()
        ]
        yield Table(f"Gain over {first} [95 % interval, on the same frames]", ["", *gains], rows)


def _errors(methods: Mapping[str, Evaluation]) -> Table:
    rows = [["Matched boxes", *(f"{(one.truth.match >= 0).sum():,}" for one in methods.values())]]
    shared = found_by_all(methods.values())
    if len(methods) > 1:
        rows.append(["Matched by all, and measured", *[f"{shared.sum():,}"] * len(methods)])
    measured = [one.errors_of(shared) for one in methods.values()]
    for key, title, scale, unit in _ERRORS:
        errors = (one[key] for one in measured)
        cells = (" / ".join(_number(scale * error[of], 1) for of in ("median", "mean")) for error in errors)
        rows.append([f"{title} ({unit})", *cells])
    return Table("Errors, median / mean", ["", *methods], rows)


def _instances(methods: Mapping[str, Evaluation]) -> Table:
    scores = [one.instances for one in methods.values()]
    rows = [[title, *(_number(getattr(one, key), 3) for one in scores)] for key, title in _INSTANCES.items()]
    rows.append(["Found / instances", *(f"{one.true_positives:,} / {one.instances:,}" for one in scores)])
    rows.append(["Duplicates / false", *(f"{one.duplicates:,} / {one.false_positives:,}" for one in scores)])
    return Table("Poses, by Bregier's protocol", ["", *methods], rows)


def _table_one(methods: Mapping[str, Evaluation]) -> Iterator[Table]:
    degrees = [f"<{limit} deg" for limit in ROTATION_THRESHOLDS]
    for field, title, columns in (
        ("rotation_recall", "rotation recall (%), ignoring symmetry (equation 9)", degrees),
        ("rotation_recall_symmetric", "rotation recall (%), modulo symmetry", degrees),
        (
            "iou",
            "3D IoU (%) by depth tolerance",
            [f"{100 * fraction:.0f} %" for fraction in DEPTH_TOLERANCES],
        ),
    ):
        rows = [
            [
                f"{split}: {name}" if len(methods) > 1 else split,
                *(_number(100 * value, 1) for value in getattr(one.table_one[split], field).values()),
            ]
            for split in next(iter(methods.values())).table_one
            for name, one in methods.items()
        ]
        yield Table(f"The paper's Table I: {title}", ["", *columns], rows)
