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
_FEW = 0.01  # The fraction of valid pixels under which a map is taken for empty, whatever they hold.


def depth_in_metres(depth: Array, scale: float | None = None, hint: str = _DEPTH_HINT) -> Array:
    """Float32 z with NaN for no value. `scale` is the metres in one unit; floats need none if in metres.

    Zero, negative and non-finite values mean no value, as does the largest number of an integer type.
    `hint` tells the user how to correct a wrong unit.
    """
    if scale is not None and not 0 < scale <= 1:
        raise UserError(f"the depth scale is {scale:g}; {hint}")
    values = _valid_values(depth)
    known = values[np.isfinite(values)]
    if not known.size:
        return values
    median = float(np.median(known[:: max(known.size // 10_000, 1)])) * (scale or 1)
    if scale is None and depth.dtype.kind != "f":
        raise UserError(f"the depth is in integers of no stated unit (median {median:g}); {hint}")
    low, high = UNSTATED_DEPTHS if scale is None else STATED_DEPTHS
    if not low <= median <= high:
        if known.size < _FEW * values.size:
            return np.full_like(values, np.nan)
        raise UserError(f"the median depth would be {median:.4g} m, so its unit is likely another; {hint}")
    return values if scale is None else values * np.float32(scale)


def disparity_in_metres(disparity: Array, camera: Camera, scale: float | None = None) -> Array:
    """The depth of a disparity map. `scale` is the pixels in one unit, which only integers must have."""
    if scale is not None and not 0 < scale < np.inf:
        raise UserError(f"the disparity scale is {scale:g}; {_DISPARITY_HINT}")
    floats = disparity.dtype.kind == "f"
    values = np.where(np.isfinite(disparity), disparity, np.nan) if floats else _valid_values(disparity)
    values = values.astype(np.float32) * np.float32(scale or 1)
    if scale is None and not floats and np.isfinite(values).any():
        raise UserError(f"the disparity is in integers of no stated unit; {_DISPARITY_HINT}")
    if (values > camera.width).mean() > 0.25:
        raise UserError(
            f"the disparity is larger than the image is wide, so it is not in pixels; {_DISPARITY_HINT}"
        )
    return camera.disparity_to_depth(values).astype(np.float32, copy=False)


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
    valid = (values > 0) & (values < largest)
    return np.where(valid, values, 0).astype(np.float32) * np.where(valid, np.float32(1), np.float32(np.nan))
