"""Depth and disparity maps in whatever unit users hold them, as metres. A doubtful unit is refused."""

from __future__ import annotations

import numpy as np

from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.errors import UserError

UNSTATED_DEPTHS = (0.05, 12.0)
"""Metres: where the median of floats with no stated unit must lie. Centimetres lie beyond."""

STATED_DEPTHS = (0.02, 100.0)
"""The same when the unit is stated, which catches a scale that is out by a thousand."""

_DEPTH_HINT = "give the metres in one unit, such as `scale=0.001` for millimetres or `scale=1` for metres"
_DISPARITY_HINT = "give the pixels in one unit, such as `scale=0.0625` for SGBM"
_SKY = 1.0  # Pixels: far away, a matcher gives disparities of either sign up to this.
_HUGE = 1e6  # Metres.
_FEW = 0.01  # The fraction of valid pixels under which a map is taken for empty, whatever they hold.


def depth_in_metres(depth: Array, scale: float | None = None, hint: str = _DEPTH_HINT) -> Array:
    """Float32 z with NaN for no value. `scale` is the metres in one unit; floats need none if in metres.

    Zero, negative and non-finite values mean no value, as do the largest number of an integer type and a
    renderer's background. `hint` tells the user how to correct a wrong unit.
    """
    if scale is not None and not 0 < scale <= 1:
        raise UserError(f"the depth scale is {scale:g}; {hint}")
    if _is_negative(depth):
        raise UserError("the depth is negative, as from a camera that looks along -z; negate it")
    values = _valid_values(depth) * np.float32(scale or 1)
    known = values[np.isfinite(values)]
    nearly_empty = known.size < _FEW * values.size
    if known.size and (farthest := known.max()) > UNSTATED_DEPTHS[1]:
        # Where a ray hits nothing, renderers write a huge number or the distance of their far plane.
        on_far_plane = known.min() < farthest and (known == farthest).mean() > _FEW
        limit = min(farthest, _HUGE) if on_far_plane else _HUGE
        values[values >= limit], known = np.nan, known[known < limit]
    if not known.size:
        return values
    median = float(np.median(known[:: max(known.size // 10_000, 1)]))
    if scale is None and depth.dtype.kind != "f":
        raise UserError(f"the depth is in integers of no stated unit (median {median:g}); {hint}")
    low, high = UNSTATED_DEPTHS if scale is None else STATED_DEPTHS
    if low <= median <= high:
        return values
    if nearly_empty:
        return np.full_like(values, np.nan)
    raise UserError(f"the median depth would be {median:.4g} m, so its unit is likely another; {hint}")


def disparity_in_metres(disparity: Array, camera: Camera, scale: float | None = None) -> Array:
    """The depth of a disparity map. `scale` is the pixels in one unit, which only integers must have.

    A negative `scale` is for a negated map, which is recognised without one wherever it cannot be real.
    """
    if scale is not None and not 0 < abs(scale) < np.inf:
        raise UserError(f"the disparity scale is {scale:g}; {_DISPARITY_HINT}")
    floats, signed = disparity.dtype.kind == "f", _is_negative(disparity, _SKY)
    if floats:
        values = np.where(np.isfinite(disparity), disparity, np.nan).astype(np.float32)
    else:
        values = -_valid_values(-disparity) if signed else _valid_values(disparity)
    if scale is None and np.isfinite(values).any() and (not floats or _holds_sixteenths(values, camera)):
        raise UserError(f"the disparity is in integers of no stated unit; {_DISPARITY_HINT}")
    values *= np.float32(scale or 1)
    if signed and (scale or 1) > 0:
        if (values + camera.doffs < 0).sum() > 0.5 * (values < 0).sum():  # That is beyond infinity.
            values = -values
        elif scale is None:
            raise UserError(
                "the disparity is negative, which this camera allows, but some programs store it negated; "
                "give a disparity scale of 1 if it is as it stands, or of -1"
            )
    if (values > camera.width).mean() > 0.25:
        raise UserError(
            f"the disparity is larger than the image is wide, so it is not in pixels; {_DISPARITY_HINT}"
        )
    depth = camera.disparity_to_depth(values).astype(np.float32, copy=False)
    sample = depth[::4, ::4]
    known = sample[np.isfinite(sample)]
    if scale is None and known.size > _FEW * sample.size and np.quantile(known, 0.1) > UNSTATED_DEPTHS[1]:
        raise UserError(
            f"the disparity puts nearly all beyond {UNSTATED_DEPTHS[1]:g} m, so it may be normalised, or be "
            f"depth; {_DISPARITY_HINT}"
        )
    return depth


def _is_negative(values: Array, noise: float = 0) -> bool:
    """Whether nearly all values beyond `noise` are negative. The lowest may be a mark for no value."""
    sample = values[::4, ::4]
    sample = sample[np.isfinite(sample) & ((sample > noise) | (sample < -noise))]
    sample = sample[sample > sample.min()] if sample.size else sample
    return bool(sample.size and (sample < 0).mean() > 0.95)


def _holds_sixteenths(values: Array, camera: Camera) -> bool:
    """Whether floats look like SGBM's integers, converted but not divided by 16."""
    sample = values[::4, ::4]
    sample = sample[np.isfinite(sample)]
    if not (sample > 0).any() or (sample != np.rint(sample)).any():
        return False
    return bool(sample.min() == -16 or np.median(sample[sample > 0]) > camera.width / 3)


def as_map(values: Array, what: str) -> Array:
    """Numbers (height, width), from that or from (height, width, 1)."""
    values = np.asarray(values)
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    if values.ndim != 2 or values.dtype.kind not in "fiu":
        raise UserError(f"the {what} is {values.dtype} {values.shape}; it must be numbers (height, width)")
    return values


def _valid_values(values: Array) -> Array:
    # Some sensors mark a missing value with the type's largest number.
    largest = (np.finfo if values.dtype.kind == "f" else np.iinfo)(values.dtype).max
    valid = (values > 0) & (values < min(largest, np.finfo(np.float32).max))
    return np.where(valid, values, 0).astype(np.float32) * np.where(valid, np.float32(1), np.float32(np.nan))
