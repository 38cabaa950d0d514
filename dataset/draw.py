"""Drawing a frame's boxes on its image. Needs only NumPy, so it also runs inside Blender."""

from __future__ import annotations

import colorsys

import numpy as np

from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.drawing.lettering import HEIGHT, text_segments
from ..geometry.drawing.outlines import outline_and_front
from ..geometry.raycast import NEAR
from ..geometry.shapes import PosedObject
from .frame import Frame

Colour = tuple[int, int, int]

OVERLAY_SUFFIX = ".overlay.jpg"
"""How the image of a frame's boxes ends, beside the frame file."""

TRUTH_COLOUR: Colour = (60, 230, 90)
PREDICTED_COLOUR: Colour = (50, 150, 255)

_MARGIN = 16  # pixels kept beyond the image, so that a thick line has no visible end there
_GOLDEN = (5**0.5 - 1) / 2


def object_colour(id: int) -> Colour:
    """A bright RGB colour, 0 to 255, that differs clearly between neighbouring ids."""
    red, green, blue = colorsys.hsv_to_rgb((id - 1) * _GOLDEN % 1, (0.65, 0.95, 0.8)[id % 3], 1.0)
    return round(255 * red), round(255 * green), round(255 * blue)


def draw_objects(
    image: Array,
    frame: Frame,
    *,
    thickness: float | None = None,
    colour: Colour | None = None,
    names: bool = False,
) -> Array:
    """Draw each object on a copy of an image: cylinders and spheres as such, and all else as its box.

    The edges at the back are fainter.

    Args:
        image: uint8 RGB, RGBA or grey, (height, width[, channels]): the frame's image, at any scale.
        frame: The camera and the objects.
        thickness: Of the lines, in pixels; by default it follows the image's size.
        colour: RGB from 0 to 255 for all boxes; by default each id has its own.
        names: Also write each object's id and name, in Latin capitals.

    Returns:
        The drawing, uint8 (height, width, 3 or 4).
    """
    canvas = np.array(image if image.ndim == 3 else np.stack([image] * 3, axis=2), order="C")
    camera = frame.camera.resized(canvas.shape[1], canvas.shape[0])
    thickness = thickness or max(1.5, max(canvas.shape[:2]) / 600)
    labels = []
    for obj in sorted(frame.objects, key=lambda obj: -np.linalg.norm(obj.translation)):
        edges, front = outline_and_front(obj, np.zeros(3))
        ink, near = colour or object_colour(obj.id), project_segments(camera, edges[front])
        draw_segments(canvas, project_segments(camera, edges[~front]), ink, 0.6 * thickness, opacity=0.6)
        draw_segments(canvas, near, (0, 0, 0), 1.8 * thickness, opacity=0.4)
        draw_segments(canvas, near, ink, thickness)
        if names and len(near):
            labels.append((obj, near, ink))
    for label in labels:
        _draw_name(canvas, *label)
    return canvas


def _draw_name(canvas: Array, obj: PosedObject, segments: Array, colour: Colour) -> None:
    """Its id and name on a patch of its colour, over the outline `segments` (n, 2, 2)."""
    height, width = canvas.shape[:2]
    unit = max(1.4, max(height, width) / 700)
    text = (text_segments(f"{obj.id} {obj.name[:30]}") + 1.5) * unit
    size = np.ceil([text[..., 0].max() + 2 * unit, (HEIGHT + 3.5) * unit]).astype(int)
    corner = (
        (np.ptp(segments[..., 0]) - size[0]) / 2 + segments[..., 0].min(),
        segments[..., 1].min() - size[1],
    )
    x, y = np.maximum(np.minimum(corner, (width, height) - size), 0).astype(int)
    canvas[y : y + size[1], x : x + size[0], :3] = colour
    ink = (0, 0, 0) if np.dot(colour, (0.3, 0.59, 0.11)) > 110 else (255, 255, 255)
    draw_segments(canvas, np.add(text, (x, y)), ink, 0.9 * unit)


def project_segments(camera: Camera, segments: Array) -> Array:
    """Segments (n, 2, 3) in the camera frame to pixels (m, 2, 2), cut to the parts in or near the image."""
    left, top = camera.rays(np.array([-_MARGIN, -_MARGIN]))[:2]
    right, bottom = camera.rays(np.array([camera.width + _MARGIN, camera.height + _MARGIN]))[:2]
    planes = np.array([[1, 0, -left], [-1, 0, right], [0, 1, -top], [0, -1, bottom], [0, 0, 1]])
    a, b = (segments @ planes.T - (0, 0, 0, 0, NEAR)).transpose(1, 0, 2)  # positive inside
    crossing = a / np.where(a == b, 1, a - b)
    fractions = np.stack(
        [np.where(a < 0, crossing, 0).max(axis=1), np.where(b < 0, crossing, 1).min(axis=1)], 1
    )
    kept = (fractions[:, 0] <= fractions[:, 1]) & (np.maximum(a, b) >= 0).all(axis=1)
    start, end = segments[kept, :1], segments[kept, 1:]
    return camera.project(start + fractions[kept, :, None] * (end - start))


def draw_segments(
    canvas: Array, segments: Array, colour: Colour, thickness: float, opacity: float = 1.0
) -> None:
    """Blend anti-aliased, round-ended segments (n, 2, 2) from `project_segments` into an image, in place."""
    if not len(segments):
        return
    height, width = canvas.shape[:2]
    reach = thickness / 2 + 0.5
    # Walk each segment along its longer image axis, and try a short run of pixels across it at each step.
    steep = np.abs(np.diff(segments, axis=1))[:, 0].argmax(axis=1) == 1
    ends = np.where(steep[:, None, None], segments[..., ::-1], segments)
    first = np.ceil(ends[..., 0].min(axis=1) - reach).astype(int)
    counts = np.floor(ends[..., 0].max(axis=1) + reach).astype(int) + 1 - first
    owner = np.repeat(np.arange(len(ends)), counts)
    along = (np.arange(len(owner)) + (first - counts.cumsum() + counts)[owner])[:, None]
    (u0, v0), (du, dv) = ends[owner, 0].T[..., None], (ends[:, 1] - ends[:, 0])[owner].T[..., None]
    run = int(reach * 2**0.5 + 0.5)
    across = np.rint(v0 + (along - u0) * dv / np.where(du == 0, 1, du)).astype(int) + np.arange(-run, run + 1)
    u, v = along - u0, across - v0
    fraction = np.clip((u * du + v * dv) / np.maximum(du**2 + dv**2, 1e-12), 0, 1)
    cover = np.minimum(
        reach - np.sqrt((u - fraction * du) ** 2 + (v - fraction * dv) ** 2), min(thickness, 1)
    )
    x, y = np.where(steep[owner, None], across, along), np.where(steep[owner, None], along, across)
    inked = (cover > 0) & (x >= 0) & (x < width) & (y >= 0) & (y < height)
    # Where segments meet, a pixel is blended once, with the largest cover: the last in sorted order.
    keys = np.sort((y * width + x)[inked] * 256 + np.rint(cover[inked] * 255).astype(int))
    keys = keys[np.diff(keys >> 8, append=-1) != 0]
    y, x = np.divmod(keys >> 8, width)
    under = canvas[y, x].astype(np.float32)
    ink = np.array([*colour, 255], np.float32)[: canvas.shape[2]]
    canvas[y, x] = under + (ink - under) * ((keys & 255) * (opacity / 255))[:, None] + 0.5
