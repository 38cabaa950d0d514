"""The volume that two boxes share, in plain Python that Numba can also compile.

A box is a row of 15 numbers: its rotation row by row, its centre and its full sides. All work happens in
the first box's frame, where the second is a `Pair`.

The volume is the flux, through the second box's faces, of a field whose divergence is 1 inside the first
box and 0 outside. That flux is continuous in every input, so no case needs a tolerance: a face that is
coplanar with a cutting plane has either no projected area or no height above it.
"""

from __future__ import annotations

import math
from typing import Any

from .arrays import Array
from .vectors import Vector, cross, dot, plus

FIXED, SPUN, ALIGNED = 0, 1, 2
"""How the first box may move: not at all, about its z axis, or to the second's rotation."""

SCRATCH = 288
"""Numbers of working space: two polygons of 48 corners, which is more than rounding can make of 4."""

SPINS, SLIDING_SPINS = 32, 8
"""Angles tried in each quarter turn before every peak among them is refined: in place, and while sliding."""

Pair = tuple[Vector, Vector, Vector, Vector, Vector, Vector]
"""The first box's half sides and centre as seen from the camera; the second's centre and three half edges."""


def _into(box: Array, x: float, y: float, z: float, scale: float) -> Vector:
    return (
        float(box[0] * x + box[3] * y + box[6] * z) * scale,
        float(box[1] * x + box[4] * y + box[7] * z) * scale,
        float(box[2] * x + box[5] * y + box[8] * z) * scale,
    )


def _pair(a: Array, b: Array, freedom: int) -> Pair:
    axes = b if freedom == ALIGNED else a
    return (
        (float(a[12]) / 2, float(a[13]) / 2, float(a[14]) / 2),
        _into(axes, a[9], a[10], a[11], 1.0),
        _into(axes, b[9] - a[9], b[10] - a[10], b[11] - a[11], 1.0),
        _into(axes, b[0], b[3], b[6], float(b[12]) / 2),
        _into(axes, b[1], b[4], b[7], float(b[13]) / 2),
        _into(axes, b[2], b[5], b[8], float(b[14]) / 2),
    )


def _face_flux(centre: Vector, u: Vector, v: Vector, work: Any) -> float:
    """The integral of clamp(x + 1, 0, 2) dy dz over the part of a face with y and z within -1 to 1."""
    reach = (abs(u[0]) + abs(v[0]), abs(u[1]) + abs(v[1]), abs(u[2]) + abs(v[2]))
    if abs(centre[1]) - reach[1] >= 1 or abs(centre[2]) - reach[2] >= 1 or centre[0] + reach[0] <= -1:
        return 0.0
    for k in range(3):
        work[k], work[3 + k] = centre[k] - u[k] - v[k], centre[k] + u[k] - v[k]
        work[6 + k], work[9 + k] = centre[k] + u[k] + v[k], centre[k] - u[k] + v[k]
    start, end, flux = 0, 12, 0.0
    # Keep |z| <= 1 and |y| <= 1, then x >= -1 and add what is above it, then x >= 1 and take that away.
    for cut in range(6):
        axis = 2 - cut // 2
        side = -1.0 if cut % 2 == 0 or cut == 5 else 1.0
        level = -1.0 if cut == 5 else 1.0
        if side * centre[axis] + reach[axis] > level:
            out = target = SCRATCH // 2 - start
            last = end - 3
            before = level - side * work[last + axis]
            for at in range(start, end, 3):
                inside = level - side * work[at + axis]
                if (inside >= 0) != (before >= 0):
                    fraction = before / (before - inside)
                    for k in range(3):
                        work[out + k] = work[last + k] + fraction * (work[at + k] - work[last + k])
                    out += 3
                work[out], work[out + 1], work[out + 2] = work[at], work[at + 1], work[at + 2]
                out += 3 * (inside >= 0)
                last, before = at, inside
            start, end = target, out
            if end - start < 9:
                break
        if cut >= 4:
            x, y, z = work[start] + 3 * level, work[start + 1], work[start + 2]
            for at in range(start + 3, end - 3, 3):
                area = (work[at + 1] - y) * (work[at + 5] - z) - (work[at + 2] - z) * (work[at + 4] - y)
                flux += level * area * (x + work[at] + work[at + 3])
    return flux / 6


def _in_cube(p: Vector, cos: float, sin: float, half: Vector) -> Vector:
    return (cos * p[0] + sin * p[1]) / half[0], (cos * p[1] - sin * p[0]) / half[1], p[2] / half[2]


def _iou(pair: Pair, spin: float, shift: float, work: Any) -> float:
    """With the first box rotated by `spin` about its z, and `shift` times its distance farther away."""
    half, cos, sin = pair[0], math.cos(spin), math.sin(spin)
    centre = _in_cube(plus(pair[2], -shift, pair[1]), cos, sin, half)
    u, v = _in_cube(pair[3], cos, sin, half), _in_cube(pair[4], cos, sin, half)
    w = _in_cube(pair[5], cos, sin, half)
    for k in range(3):
        if abs(centre[k]) - abs(u[k]) - abs(v[k]) - abs(w[k]) >= 1:
            return 0.0
    shared = 0.0
    for _ in range(3):
        shared += _face_flux(plus(centre, 1.0, w), u, v, work)
        shared -= _face_flux(plus(centre, -1.0, w), u, v, work)
        u, v, w = v, w, u
    other = 8 * dot(cross(u, v), w)
    shared = min(shared, other, 8.0)
    return shared / (8 + other - shared) if shared > 1e-13 else 0.0


def _brent_search(
    pair: Pair, spin: float, shift: float, sliding: bool, span: Vector, best: float, work: Any
) -> tuple[float, float]:
    """Brent's search for the peak in shift, or in spin. `span` is (low, start, high); `best` is at start."""
    low, x, high = span
    close = 2e-5 * (high - low)
    second, third, second_value, third_value = x, x, best, best
    step = earlier = 0.0
    for _ in range(60):
        middle = (low + high) / 2
        if abs(x - middle) <= 2 * close - (high - low) / 2:
            break
        r, q = (x - second) * (best - third_value), (x - third) * (best - second_value)
        leap = ((x - second) * r - (x - third) * q) / (2 * (q - r)) if q != r else math.inf
        if abs(leap) < abs(earlier) / 2 and low + 2 * close < x + leap < high - 2 * close:
            earlier, step = step, leap
        else:
            earlier = (low if x >= middle else high) - x
            step = 0.381966 * earlier
        tried = x + math.copysign(max(abs(step), close), step)
        value = _iou(pair, spin if sliding else tried, tried if sliding else shift, work)
        if value > best:
            low, high = (x, high) if tried > x else (low, x)
            third, third_value, second, second_value, x, best = second, second_value, x, best, tried, value
        else:
            low, high = (low, tried) if tried > x else (tried, high)
            if value >= second_value or second == x:
                third, third_value, second, second_value = second, second_value, tried, value
            elif value >= third_value or third in (x, second):
                third, third_value = tried, value
        # The best three points agree and lie on both sides of the peak, so nothing is left to gain.
        if best - third_value < 1e-7 and (second - x) * (third - x) < 0:
            break
    return best, x


def _separated(pair: Pair, shift: float, axis: Vector) -> bool:
    """Whether a plane across `axis` separates the boxes at every spin."""
    half = pair[0]
    reach = math.sqrt((half[0] ** 2 + half[1] ** 2) * (axis[0] ** 2 + axis[1] ** 2)) + half[2] * abs(axis[2])
    return abs(dot(plus(pair[2], -shift, pair[1]), axis)) > reach + _reach(pair, axis)


def _reach(pair: Pair, axis: Vector) -> float:
    return abs(dot(pair[3], axis)) + abs(dot(pair[4], axis)) + abs(dot(pair[5], axis))


def _spin_range(pair: Pair) -> tuple[float, int]:
    """The spin that lines the sides up, which makes a sharp peak, and the period in quarter turns."""
    level = pair[3]
    for edge in (pair[4], pair[5]):
        if edge[2] ** 2 * dot(level, level) < level[2] ** 2 * dot(edge, edge):
            level = edge
    return math.atan2(level[1], level[0]), 1 if pair[0][0] == pair[0][1] else 2


def _best_spin(pair: Pair, spun: bool, shift: float, work: Any) -> tuple[float, float]:
    """The highest IoU at this shift, and its spin."""
    if not spun:
        return _iou(pair, 0.0, shift, work), 0.0
    centre = plus(pair[2], -shift, pair[1])
    for axis in ((0.0, 0.0, 1.0), (centre[0], centre[1], 0.0), pair[3], pair[4], pair[5]):
        if _separated(pair, shift, axis):
            return 0.0, 0.0
    start, quarters = _spin_range(pair)
    tries = SPINS if shift == 0 else SLIDING_SPINS
    step, count = math.pi / 2 / tries, tries * quarters
    last, first = _iou(pair, start - step, shift, work), _iou(pair, start, shift, work)
    before, here, best, best_spin = last, first, first, start
    for k in range(count):
        spin = start + k * step
        after = first if k == count - 1 else last if k == count - 2 else _iou(pair, spin + step, shift, work)
        value = here
        if here > max(before, after) - 1e-12 and here > min(before, after) + 1e-12:
            value, spin = _brent_search(
                pair, spin, shift, False, (spin - step, spin, spin + step), here, work
            )
        if value > best:
            best, best_spin = value, spin
        before, here = here, after
    return best, best_spin


def _best_shift(pair: Pair, spin: float, limit: float, start: float, work: Any) -> tuple[float, float]:
    """The highest IoU at this spin, and its shift. It has one peak, by the Brunn-Minkowski inequality."""
    cos, sin, half = math.cos(spin), math.sin(spin), pair[0]
    sides = ((cos, sin, 0.0), (-sin, cos, 0.0), (0.0, 0.0, 1.0))
    edges = (pair[3], pair[4], pair[5])
    low, high = -limit, limit
    # The boxes meet where none of these 15 axes separates them.
    for k in range(15):
        axis = sides[k] if k < 3 else edges[k - 3] if k < 6 else cross(sides[k % 3], edges[k // 3 - 2])
        reach = _reach(pair, axis)
        for side in range(3):
            reach += half[side] * abs(dot(sides[side], axis))
        gap, speed = dot(pair[2], axis), dot(pair[1], axis)
        if speed != 0:
            low, high = (
                max(low, gap / speed - reach / abs(speed)),
                min(high, gap / speed + reach / abs(speed)),
            )
        if low >= high or (speed == 0 and abs(gap) > reach):
            return 0.0, start
    if not low < start < high:
        start = (low + high) / 2
    best = _iou(pair, spin, start, work)
    return _brent_search(pair, spin, start, True, (low, start, high), best, work)


def _best_spin_and_shift(pair: Pair, spun: bool, limit: float, work: Any) -> tuple[float, float]:
    """The highest IoU at any shift up to `limit`, and that shift. Spin and shift are improved in turn."""
    distance = dot(pair[1], pair[1])
    if limit == 0 or distance == 0:
        return 0.0, 0.0
    level = min(max(dot(pair[2], pair[1]) / distance, -limit), limit)
    start, quarters = _spin_range(pair) if spun else (0.0, 0)
    peak, shift = 0.0, level
    for eighth in range(max(2 * quarters, 1)):
        value, found = _best_shift(pair, start + eighth * math.pi / 4, limit, level, work)
        if value > peak:
            peak, shift = value, found
    for _ in range(6 if spun else 0):
        value, spin = _best_spin(pair, spun, shift, work)
        if value <= peak + 1e-4:
            return max(value, peak), shift
        peak, shift = _best_shift(pair, spin, limit, shift, work)
    return peak, shift


def fixed_ious(a: Array, b: Array, work: Any, out: Array) -> None:
    """Fill `out` (n,) with the IoU of each row of `a` and of `b`, (n, 15)."""
    for i in range(len(out)):
        out[i] = _iou(_pair(a[i], b[i], FIXED), 0.0, 0.0, work)


def fitted_ious(a: Array, b: Array, freedom: Array, limits: Array, work: Any, out: Array) -> None:
    """Fill `out` (n, limits) with the best IoU when `a` may also slide; `limits` rise from 0 or more."""
    for i in range(len(out)):
        pair, spun = _pair(a[i], b[i], freedom[i]), freedom[i] == SPUN
        peak, shift = _best_spin_and_shift(pair, spun, limits[-1], work)
        best = 0.0
        for k in range(len(limits)):
            if abs(shift) < limits[k]:
                best = max(best, peak)
            else:
                best = max(best, _best_spin(pair, spun, math.copysign(limits[k], shift), work)[0])
            out[i, k] = best
