"""Drawing in a region's pixels. Shaders are fetched when drawing, since Blender has none without a window."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import blf
import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader
from mathutils import Matrix

from ...annotate.blend import images
from ...geometry.arrays import Array

Colour = tuple[float, ...]
WHITE, YELLOW, RED, SHADE = (1, 1, 1, 1), (1, 0.85, 0.1, 1), (1, 0.4, 0.35, 1), (0, 0, 0, 0.93)
GREY = (0.8, 0.8, 0.8, 1)
SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], dtype=float)
_HALVES = ((0, 1, 2), (0, 2, 3))


def ui_scale() -> float:
    return bpy.context.preferences.system.ui_scale or 1.0


def closed(points: Array) -> Array:
    """The segments (n, 2, 2) round a polygon."""
    return np.stack([points, np.roll(points, -1, axis=0)], axis=1)


def circle(centre: Any, radii: Any) -> Array:
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    return closed(centre + np.column_stack([np.cos(angles), np.sin(angles)]) * radii)


def lines(segments: Array, colour: Colour, width: float = 1.5) -> None:
    """Segments (n, 2, 2), or (n, 2, 3) in the scene's space."""
    if len(segments):
        shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
        shader.bind()
        shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
        shader.uniform_float("lineWidth", width * ui_scale())
        shader.uniform_float("color", colour)
        _draw(shader, "LINES", np.concatenate(segments))


def outlined(segments: Array, colour: Colour) -> None:
    """Thin lines with a dark edge, which show on any background."""
    lines(segments, (0, 0, 0, 0.35), 2.6)
    lines(segments, colour, 1.2)


def point_batch(positions: Array, colours: Array) -> Any:
    """For `draw_points`: positions (n, 3) with their uint8 colours (n, 3)."""
    opaque = np.pad(colours, ((0, 0), (0, 1)), constant_values=255) / np.float32(255)
    content = {"pos": np.ascontiguousarray(positions, np.float32), "color": opaque.astype(np.float32)}
    return batch_for_shader(_point_shader(), "POINTS", content)


def draw_points(batch: Any, size: float) -> None:
    shader = _point_shader()
    shader.bind()
    gpu.state.point_size_set(size * ui_scale())
    batch.draw(shader)


def _point_shader() -> Any:
    return gpu.shader.from_builtin("POINT_FLAT_COLOR" if bpy.app.version >= (4, 5) else "FLAT_COLOR")


def ring(centre: Any, colour: Colour, radius: float = 6) -> None:
    """A handle: open, so that it does not hide what it marks."""
    lines(circle(centre, radius * ui_scale()), SHADE, 3.5)
    lines(circle(centre, radius * ui_scale()), colour)


def fill(low: Any, size: Any, colour: Colour) -> None:
    shader = gpu.shader.from_builtin("UNIFORM_COLOR")
    shader.bind()
    shader.uniform_float("color", colour)
    _draw(shader, "TRIS", low + SQUARE * size, _HALVES)


def text(words: str, at: Any, colour: Colour = WHITE, background: Colour = SHADE) -> None:
    """One line, with its baseline starting `at`."""
    scale = ui_scale()
    blf.size(0, 12 * scale)
    size = blf.dimensions(0, words)[0] + 6 * scale, 17 * scale
    fill(np.subtract(at, (3 * scale, 4 * scale)), size, background)
    blf.position(0, round(at[0]), round(at[1]), 0)
    blf.color(0, *colour)
    blf.draw(0, words)


def wrapped(paragraphs: Sequence[str], width: float) -> list[str]:
    """Lines that fit `width` pixels."""
    blf.size(0, 12 * ui_scale())
    rows: list[str] = []
    for paragraph in paragraphs:
        rows.append("")
        for word in paragraph.split(" "):
            if rows[-1] and blf.dimensions(0, f"{rows[-1]} {word}")[0] > width:
                rows.append("")
            rows[-1] = f"{rows[-1]} {word}".lstrip()
    return [row for row in rows if row]


def image(image: Any, orientation: int, fractions: Array, positions: Array) -> None:
    """Four points of an upright photo, as fractions (4, 2) of its size, at four positions."""
    stored = images.turn_upright(np.array([[[0, 1], [1, 1]], [[0, 0], [1, 0]]]), orientation)
    coordinates = stored[0, 0] + fractions @ (np.array([stored[0, 1], stored[1, 0]]) - stored[0, 0])
    shader = gpu.shader.from_builtin(
        "IMAGE_SCENE_LINEAR_TO_REC709_SRGB" if bpy.app.version >= (5, 0) else "IMAGE"
    )
    shader.bind()
    shader.uniform_sampler("image", gpu.texture.from_image(image))
    _draw(shader, "TRIS", positions, _HALVES, texCoord=coordinates.tolist())


@contextmanager
def clipped(low: Array, side: int) -> Iterator[None]:
    """Draw only within a square. A smaller viewport does it, since Blender 3.4 has no scissors."""
    previous = gpu.state.viewport_get()
    projection = Matrix.Diagonal((2 / side, 2 / side, 1, 1)) @ Matrix.Translation((*-(low + side / 2), 0))
    with gpu.matrix.push_pop(), gpu.matrix.push_pop_projection():
        gpu.matrix.load_identity()
        gpu.matrix.load_projection_matrix(projection)
        gpu.state.viewport_set(previous[0] + int(low[0]), previous[1] + int(low[1]), side, side)
        try:
            yield
        finally:
            gpu.state.viewport_set(*previous)


def _draw(shader: Any, kind: str, points: Array, indices: Any = None, **more: Any) -> None:
    gpu.state.blend_set("ALPHA")
    sides = 2 if more else 3
    content = {"pos": np.pad(points, ((0, 0), (0, sides - points.shape[1]))).tolist(), **more}
    batch_for_shader(shader, kind, content, indices=indices).draw(shader)
    gpu.state.blend_set("NONE")
