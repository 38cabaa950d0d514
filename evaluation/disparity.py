"""Stereo scores: end-point error and the fractions of bad pixels."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..dataset.formats.maps import carried_scale, decode_map
from ..dataset.images import decode_measurements, read_bytes, read_integers, read_scaled
from ..geometry.arrays import Array
from ..geometry.errors import UserError
from .inputs import Side

BAD_PIXELS = (1, 2, 3)
MAP_SUFFIXES = (".pfm", ".npy", ".png")


@dataclass(frozen=True)
class StereoScores:
    """Pooled over the `pixels` that have a true disparity; `coverage` is the fraction that has a prediction.

    `bad1` to `bad3` are the fractions more than 1, 2 and 3 px off, or without a prediction.
    `end_point_error` is the mean error in pixels where there is one.
    """

    frames: int
    pixels: int
    coverage: float
    end_point_error: float
    bad1: float
    bad2: float
    bad3: float
    missing_maps: int = 0


def score_disparities(maps: Iterable[tuple[Array, Array]]) -> StereoScores:
    """Pairs of a true and a predicted map (height, width), in pixels, with NaN for no value."""
    frames = pixels = covered = 0
    total, good = 0.0, np.zeros(len(BAD_PIXELS))
    for truth, predicted in maps:
        if truth.shape != predicted.shape:
            raise UserError(f"the true map is {truth.shape} and the predicted {predicted.shape}; match them")
        with np.errstate(invalid="ignore"):
            error = np.abs(np.subtract(predicted, truth, dtype=np.float32))
        error = error[np.isfinite(error)]
        frames, pixels, covered = (
            frames + 1,
            pixels + np.count_nonzero(np.isfinite(truth)),
            covered + len(error),
        )
        total += float(error.sum(dtype=float))
        good += [np.count_nonzero(error <= limit) for limit in BAD_PIXELS]
    coverage, *fractions = (float(count / pixels) if pixels else np.nan for count in (covered, *good))
    bad1, bad2, bad3 = (1 - fraction for fraction in fractions)
    return StereoScores(
        frames, int(pixels), coverage, total / covered if covered else np.nan, bad1, bad2, bad3
    )


def evaluate_disparity(
    truth: Path | str, predicted: Path | str, *, mask: Path | str | None = None, scale: float | None = None
) -> StereoScores:
    """Score one map against another, or a folder of maps against a data set.

    A folder's maps are named as the frames, such as `000/000123.pfm`, and a missing one is all bad.
    `mask` is white where one map is scored. `scale` is pixels per unit of integer maps that carry none.
    """
    truth, predicted = Path(truth), Path(predicted)
    if scale is not None and not 0 < scale < np.inf:
        raise UserError(f"the disparity scale is {scale}; give a number above zero, such as 0.00390625")
    if truth.suffix.lower() in MAP_SUFFIXES:
        _refuse_unused_scale([truth, predicted], scale)
        true = _read_map(truth, scale)
        if mask is not None:
            scored = _sized(read_integers(mask), Path(mask), true)
            true = np.where((scored == scored.max()) & (scored > 0), true, np.nan)
        return score_disparities([(true, _read_predicted(predicted, scale, true))])
    if mask is not None:
        raise UserError(f"a mask goes with one true map, and {truth} is not one; leave the mask out")
    side, files = Side(truth, "the truth"), {}
    for name in side.frames:
        choices = [
            predicted / f"{name}{end}{suffix}" for end in ("", "_disparity") for suffix in MAP_SUFFIXES
        ]
        alone = predicted if predicted.is_file() and len(side.frames) == 1 else None
        files[name] = alone or next((file for file in choices if file.is_file()), None)
    missing = sum(file is None for file in files.values())
    if missing == len(files):
        raise UserError(
            f"{predicted} holds no map named as a frame of {truth}, such as {next(iter(files))}.pfm"
        )
    _refuse_unused_scale(filter(None, files.values()), scale)

    def maps() -> Iterator[tuple[Array, Array]]:
        for name, file in files.items():
            true = _true_disparity(side, name)
            yield true, _read_predicted(file, scale, true) if file else true * np.nan

    return replace(score_disparities(maps()), missing_maps=missing)


def score_frames(truth: Side, predicted: Side, names: Sequence[str]) -> StereoScores | None:
    """Each predicted frame's `disparity` against its true frame's `depth`, where both are at hand."""

    def maps() -> Iterator[tuple[Array, Array]]:
        for name in names:
            true, frame = truth.frame(name), predicted.frame(name)
            same_size = (true.camera.width, true.camera.height) == (frame.camera.width, frame.camera.height)
            if same_size and truth.holds(name, true, "depth") and predicted.holds(name, frame, "disparity"):
                yield _true_disparity(truth, name), predicted.image(name, frame, "disparity")

    scores = score_disparities(maps())
    return scores if scores.pixels else None


def _true_disparity(truth: Side, name: str) -> Array:
    frame = truth.frame(name)
    if frame.camera.baseline is None or "depth" not in frame.files:
        raise UserError(f"{truth.where(name)} has no `depth` file and `baseline`; stereo needs both")
    return frame.camera.depth_to_disparity(truth.image(name, frame, "depth"))


def _read_map(path: Path, scale: float | None) -> Array:
    """A PNG's own scale comes first, since one side may be ours and the other KITTI's."""
    own = carried_scale(read_bytes(path))
    if own is None and scale is None and _holds_integers(path):
        raise UserError(f"{path} has no scale; give its pixels per unit with `disparity_scale=`")
    return read_scaled(path, own or scale)


def _read_predicted(path: Path, scale: float | None, truth: Array) -> Array:
    values = _sized(_read_map(path, scale), path, truth)
    positive = truth > 1
    # A constant, such as -1, only marks the pixels that have no value.
    negative = values[positive & (values < 0)]
    if len(negative) > 0.5 * positive.sum() and np.median(negative) > negative.min():
        raise UserError(f"{path} is negative where the truth is not, as RAFT-Stereo saves it; negate it")
    return values


def _holds_integers(path: Path) -> bool:
    return decode_map(read_bytes(path), path, decode_measurements).dtype.kind != "f"


def _refuse_unused_scale(paths: Iterable[Path], scale: float | None) -> None:
    if scale is not None and not any(map(_holds_integers, paths)):
        raise UserError("`disparity_scale=` is for integers, and these maps hold floats; store pixels")


def _sized(image: Array, path: Path, truth: Array) -> Array:
    if image.shape != truth.shape:
        sizes = (" x ".join(map(str, shape[::-1])) for shape in (image.shape, truth.shape))
        raise UserError("{} is {}, and the true map {}; give it at that size".format(path, *sizes))
    return image
