"""From observations of markers to the poses of cameras and bodies, with the bad observations told apart."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ...geometry.arrays import Array
from ...geometry.transforms import invert, rigid
from .bundle import Observations, Ties, adjust, robust_cost

_MAX_HYPOTHESES = 16  # observations that each propose two poses for a camera or a body
_LOOSE, _TIGHT = 0.1, 0.04  # tolerances, in typical marker widths
_SLACK = 0.15  # how far from its place a sticker may be, in its widths
MIN_NOISE = 0.05  # pixels


def reconstruct(observed: Observations, count: int) -> tuple[Array, Array]:
    """`count` poses (count, 4, 4) into an arbitrary world, and (n,) whether each observation roughly fits.

    Only the largest group of views that share bodies is solved; no observation outside it counts as fitting.
    """
    linked = largest_group(observed, np.ones(len(observed), bool))
    group = observed[linked]
    options = np.array(
        [_single_poses(points, rays) for points, rays in zip(group.points, group.rays, strict=True)]
    )
    width = float(np.median(group.widths()))
    poses = _grow(group, options, count, _LOOSE * width)
    nodes = np.union1d(group.view, group.body)
    # A pose first taken from one marker may be its mirror image, or rest on a bad observation: choose again.
    for tolerance in (_LOOSE * width, _TIGHT * width, _TIGHT * width / 2):
        doubtful = group.errors_at(poses) > _TIGHT * width / 4
        for node in np.union1d(group.view[doubtful], group.body[doubtful])[::-1]:
            touching = (group.view == node) | (group.body == node)
            poses = _locate(node, group[touching], options[touching], poses, tolerance)
        poses = adjust([group], poses, nodes, tolerance)
    errors = observed.errors_at(poses)
    return poses, linked & (errors < np.maximum(4 * np.median(errors[linked]), _SLACK * observed.widths()))


def relax(observed: Observations, ids: Array, poses: Array) -> tuple[Array, Array]:
    """The poses once each marker may sit a little off its place, and the errors (n,) that then remain.

    A sticker placed by hand is a millimetre off, which is many times a detection's error. Held rigidly it
    would bend the cameras and the scale, and hide bad detections. How loosely it is held follows from how
    well the rigid solution fits.
    """
    _, first, number = np.unique(ids, return_index=True, return_inverse=True)
    loose, count = replace(observed, body=len(poses) + number), len(poses)
    noise = max(float(np.median(observed.errors_at(poses))), MIN_NOISE)
    slip = (
        2
        * noise
        * np.median(np.linalg.norm(observed.points[:, 1] - observed.points[:, 0], axis=1) / observed.widths())
    )
    poses = np.concatenate([poses, poses[observed.body[first]]])
    free = np.unique([observed.view, observed.body, loose.body])
    for _ in range(3):
        ties = Ties(observed.body[first], loose.body[first], observed.points[first], noise / float(slip))
        poses = adjust([loose, ties], poses, free, 3 * noise)
        noise = max(float(np.median(loose.errors_at(poses))), MIN_NOISE)
    return poses[:count], loose.errors_at(poses)


def largest_group(observed: Observations, used: Array) -> Array:
    """(n,) the `used` observations that link the most cameras and bodies with each other."""
    if not used.any():
        return used
    size = int(max(observed.view.max(), observed.body.max())) + 1
    graph = sparse.coo_matrix((np.ones(used.sum()), (observed.view[used], observed.body[used])), (size, size))
    groups = connected_components(graph, directed=False)[1][observed.view]
    return used & (groups == np.bincount(groups[used]).argmax())


def _single_poses(points: Array, rays: Array) -> Array:
    """The two poses (2, 4, 4), body to camera, that one flat marker allows."""
    side = np.linalg.norm(points[1] - points[0])
    right, up = (points[1] - points[0]) / side, (points[0] - points[3]) / side
    from_body = invert(rigid(np.stack([right, up, np.cross(right, up)], axis=1), points.mean(axis=0)))
    square = side / 2 * np.array([[-1, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]])
    _, rotations, translations, _ = cv2.solvePnPGeneric(
        square, rays, np.eye(3), np.zeros(4), flags=cv2.SOLVEPNP_IPPE_SQUARE
    )
    return np.array(
        [rigid(cv2.Rodrigues(rotations[i])[0], translations[i].ravel()) @ from_body for i in (0, -1)]
    )


def _grow(observed: Observations, options: Array, count: int, tolerance: float) -> Array:
    """First poses: add the best-linked view, then the bodies that it brings, until all are placed."""
    poses, placed = np.tile(np.eye(4), (count, 1, 1)), np.zeros(count, bool)
    view, views, next_adjustment = int(np.bincount(observed.view).argmax()), 1, 2
    while True:
        placed[view] = True
        for body in np.unique(observed.body[(observed.view == view) & ~placed[observed.body]]):
            touching = (observed.view == view) & (observed.body == body)
            poses, placed[body] = _locate(body, observed[touching], options[touching], poses, tolerance), True
        if views == next_adjustment:
            poses = adjust(
                [observed[placed[observed.view]]], poses, np.flatnonzero(placed), tolerance, steps=10
            )
            next_adjustment *= 2
        frontier = ~placed[observed.view] & placed[observed.body]
        if not frontier.any():
            return poses
        view, views = int(np.bincount(observed.view[frontier]).argmax()), views + 1
        touching = frontier & (observed.view == view)
        poses = _locate(view, observed[touching], options[touching], poses, tolerance)


def _locate(node: int, observed: Observations, options: Array, poses: Array, tolerance: float) -> Array:
    """The poses, with one camera or body moved to where most of its observations put it."""
    tried = np.argsort(-observed.widths())[:: -(-len(observed) // _MAX_HYPOTHESES)]
    is_view = observed.view[0] == node
    if is_view:
        proposed = poses[observed.body[tried], None] @ np.linalg.inv(options[tried])
    else:
        proposed = poses[observed.view[tried], None] @ options[tried]
    guesses = np.concatenate([poses[None, node], proposed.reshape(-1, 4, 4)])[:, None]
    errors = (
        observed.errors(guesses, poses[observed.body])
        if is_view
        else observed.errors(poses[observed.view], guesses)
    )
    results = []
    for guess in guesses[np.argsort(robust_cost(errors, tolerance))[:2], 0]:
        start = poses.copy()
        start[node] = guess
        results.append(adjust([observed], start, np.array([node]), tolerance, steps=5))
    return min(results, key=lambda result: float(robust_cost(observed.errors_at(result), tolerance)))
