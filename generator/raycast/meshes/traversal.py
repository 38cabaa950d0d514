"""A batch of rays through the tree of a mesh, on the CPU. `trees` lays out the `block`.

All rays go down together, level by level, and each step tries one ray on eight boxes or triangles. The steps
of a level do not wait for each other, so that the processor fetches many nodes at once.
"""

from __future__ import annotations

import numpy as np

from ....geometry.arrays import Array
from ....geometry.intersect import Real, choose, larger, reciprocal
from ..compiler import called, inlined, stack_array
from ..vectors import ONE, ZERO, Vector
from .lanes import (
    LANES,
    Lanes,
    at_most,
    count_bits,
    first_bit,
    highest,
    lane,
    load,
    lowest,
    prefetch,
    spread,
    store,
)
from .trees import HEADER, LEAF_ROWS, NODE_SIZE, NODES

BATCH = 256
# A batch has a row for each ray. `NUMBER` is the caller's own; the columns after it are worked out here.
_ORIGIN, _DIRECTION, LIMIT, TRIANGLE, NUMBER = 0, 3, 6, 7, 8
_INVERSE, _AXES, _SHEARED_ORIGIN, _SHEAR, _COLUMNS = 9, 12, 15, 18, 21
_LEVELS, _QUEUE = 9, 512
_AHEAD, _CACHE_LINE = 12, 16  # steps, and numbers

new_batch = stack_array(BATCH, _COLUMNS)
_new_queues, _new_lengths = stack_array(_LEVELS, _QUEUE), stack_array(1, _LEVELS)
_SET_BITS = np.array(
    [np.argsort([not mask >> bit & 1 for bit in range(LANES)], kind="stable") for mask in range(256)],
    np.float32,
).ravel()
"""Eight numbers for each byte, the first of which are the positions of its ones."""


@inlined
def put_ray(batch: Array, row: int, origin: Vector, direction: Vector, limit: Real, number: int) -> None:
    ray = batch[np.uint64(row)]
    ray[_ORIGIN], ray[_ORIGIN + 1], ray[_ORIGIN + 2] = origin
    ray[_DIRECTION], ray[_DIRECTION + 1], ray[_DIRECTION + 2] = direction
    ray[LIMIT], ray[TRIANGLE], ray[NUMBER] = limit, -ONE, number


@inlined
def leaf_start(block: Array, leaf: int) -> int:
    return HEADER + int(block[NODES]) * NODE_SIZE + leaf * int(block[LEAF_ROWS]) * LANES


@inlined
def _fetch(block: Array, start: int, count: int) -> None:
    for offset in range(0, count, _CACHE_LINE):
        prefetch(block, start + offset)


@inlined
def _prepare(ray: Array) -> None:
    """Triangles are tried in the sheared frame where the ray runs from the origin along z, and z is its t."""
    x, y, z = abs(ray[_DIRECTION]), abs(ray[_DIRECTION + 1]), abs(ray[_DIRECTION + 2])
    main = choose(x > larger(y, z), 0, choose(y > z, 1, 2))
    for k in range(3):
        ray[_INVERSE + k] = reciprocal(ray[_DIRECTION + k])
    for k in range(3):
        axis = (main + 1 + k) % 3
        ray[_AXES + k], ray[_SHEARED_ORIGIN + k] = axis * LANES, ray[_ORIGIN + axis]
        ray[_SHEAR + k] = ray[_INVERSE + main] * (ray[_DIRECTION + axis] if k < 2 else ONE)


@inlined
def _slabs(block: Array, node: int, ray: Array, axis: int) -> tuple[Lanes, Lanes]:
    """Where a ray enters and leaves the children of a node along one axis."""
    origin, inverse = ray[_ORIGIN + axis], ray[_INVERSE + axis]
    at, backwards = HEADER + node * NODE_SIZE + 2 * axis * LANES, LANES * (inverse < ZERO)
    near, far = load(block, at + backwards), load(block, at + LANES - backwards)
    return (near - origin) * inverse, (far - origin) * inverse


@inlined
def _children_met(block: Array, node: int, ray: Array) -> int:
    (x0, x1), (y0, y1), (z0, z1) = (
        _slabs(block, node, ray, 0),
        _slabs(block, node, ray, 1),
        _slabs(block, node, ray, 2),
    )
    return at_most(
        highest(highest(x0, y0), highest(z0, ZERO)), lowest(lowest(x1, y1), lowest(z1, ray[LIMIT]))
    )


@inlined
def _sheared(block: Array, at: int, ray: Array) -> tuple[Lanes, Lanes, Lanes]:
    x = load(block, at + int(ray[_AXES])) - ray[_SHEARED_ORIGIN]
    y = load(block, at + int(ray[_AXES + 1])) - ray[_SHEARED_ORIGIN + 1]
    z = load(block, at + int(ray[_AXES + 2])) - ray[_SHEARED_ORIGIN + 2]
    return x - z * ray[_SHEAR], y - z * ray[_SHEAR + 1], z * ray[_SHEAR + 2]


@inlined
def _meet_leaf(block: Array, leaf: int, ray: Array) -> None:
    """The test of Woop, Benthin and Wald (2013) lets no ray through an edge, and takes either winding."""
    at = leaf_start(block, leaf)
    ax, ay, az = _sheared(block, at, ray)
    bx, by, bz = _sheared(block, at + 3 * LANES, ray)
    cx, cy, cz = _sheared(block, at + 6 * LANES, ray)
    u, v, w = cx * by - cy * bx, ax * cy - ay * cx, bx * ay - by * ax
    inside = at_most(spread(ZERO), lowest(lowest(u, v), w)) | at_most(highest(highest(u, v), w), ZERO)
    t = (u * az + v * bz + w * cz) / (u + v + w)
    while inside:
        index, inside = first_bit(inside), inside & inside - 1
        nearer = (lane(t, index) > ZERO) & (lane(t, index) < ray[LIMIT])
        ray[TRIANGLE] = choose(nearer, np.float32(leaf * LANES + index), ray[TRIANGLE])
        ray[LIMIT] = choose(nearer, lane(t, index), ray[LIMIT])


@called
def hit_mesh(block: Array, batch: Array, count: int) -> None:
    """Where one of the first rays meets a triangle before its LIMIT, write that t and the TRIANGLE."""
    nodes, rows, lengths = _new_queues(), _new_queues(), _new_lengths()[0]
    for row in range(count):
        _prepare(batch[row])
        nodes[0, row], rows[0, row] = 0, row
    level, lengths[0], first_leaf = 0, count, int(block[NODES])
    while level >= 0:
        own_nodes, own_rows, left = nodes[level], rows[level], int(lengths[level])
        if left and own_nodes[0] >= first_leaf:
            for entry in range(left):
                soon = int(own_nodes[min(entry + _AHEAD, left - 1)])
                _fetch(block, leaf_start(block, soon - first_leaf), 10 * LANES)
                _meet_leaf(block, int(own_nodes[entry]) - first_leaf, batch[np.uint32(own_rows[entry])])
            level -= 1
        elif left:
            next_nodes, next_rows, added = nodes[level + 1], rows[level + 1], 0
            while left and added <= _QUEUE - LANES:
                left -= 1
                _fetch(block, HEADER + int(own_nodes[max(left - _AHEAD, 0)]) * NODE_SIZE, NODE_SIZE)
                node, row = own_nodes[np.uint64(left)], own_rows[np.uint64(left)]
                met = _children_met(block, int(node), batch[np.uint32(row)])
                store(next_nodes, added, load(_SET_BITS, met * LANES) + (node * np.float32(LANES) + ONE))
                store(next_rows, added, spread(row))
                added += count_bits(met)
            lengths[level], lengths[level + 1], level = left, added, level + 1
        else:
            level -= 1
