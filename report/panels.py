"""The images that show one frame, whichever files it has."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..dataset.draw import (
    PREDICTED_COLOUR,
    TRUTH_COLOUR,
    Colour,
    draw_objects,
    object_colour,
    project_segments,
)
from ..dataset.frame import Frame
from ..dataset.storage import load_image
from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.errors import UserError
from ..geometry.raycast import Window, cast_object, screen_window
from ..geometry.shapes import BOX_EDGES, Box, PosedObject
from ..geometry.visibility import trace_instances
from ..stereo.preview import colour_disparity
from ..system.wording import counted
from .legend import COLOURS

BACKGROUND = (24, 24, 27)
_BLANK = 48
_LINE = 2.0

Panel = tuple[str, Image.Image]


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def frame_panels(path: Path, frame: Frame, size: tuple[int, int]) -> list[Panel]:
    """Boxes, disparity (or else depth) and occlusion, each captioned and of `size` (width, height).

    An image that is missing or damaged is left blank, and its caption says so.
    """
    files = FrameImages(path, frame, size)
    photo, instances = files.backdrop(), files.load("instances")
    boxes = Image.fromarray(draw_objects(photo, frame))
    return [
        (counted(len(frame.objects), "object") + files.fault("left"), boxes),
        files.distance(),
        (f"occlusion, hidden parts hatched{files.fault('instances')}", _occlusion(photo, frame, instances)),
    ]


def comparison_panels(
    path: Path, frame: Frame, predicted: Frame | None, size: tuple[int, int]
) -> list[Panel]:
    """As `frame_panels`: the true boxes, the predicted ones with their scores, and both together."""
    files = FrameImages(path, frame, size)
    photo = files.backdrop()
    truth = draw_objects(photo, frame, colour=TRUTH_COLOUR, thickness=_LINE)
    caption, alone = "no prediction file", Image.fromarray(photo)
    if predicted is not None:
        predicted = replace(predicted, camera=frame.camera)
        caption = f"predicted, {counted(len(predicted.objects), 'object')}"
        alone = Image.fromarray(draw_objects(photo, predicted, colour=PREDICTED_COLOUR, thickness=_LINE))
        camera = frame.camera.resized(*size)
        tops = [(_above(camera, one), one.score) for one in predicted.objects if one.score is not None]
        _write(alone, [(top, f"{score:.2f}") for top, score in tops if top is not None])
    both = {"truth": frame.objects, "predicted": predicted.objects if predicted else ()}
    return [
        (f"truth, {counted(len(frame.objects), 'object')}{files.fault('left')}", Image.fromarray(truth)),
        (caption, alone),
        ("both", Image.fromarray(draw_outcomes(photo, frame.camera, both))),
    ]


def draw_outcomes(photo: Array, camera: Camera, boxes: Mapping[str, Sequence[PosedObject]]) -> Array:
    """Boxes by their key in `COLOURS`, on a dull copy of the image, whose colours may be theirs.

    The missed and the false ones are labelled as in the gallery.
    """
    canvas = _grey(photo) // 4 * 3
    for outcome, objects in boxes.items():
        canvas = draw_objects(canvas, Frame(camera, tuple(objects)), colour=COLOURS[outcome], thickness=_LINE)
    image = Image.fromarray(canvas)
    camera = camera.resized(*image.size)
    for outcome, prefix in (("false", "P"), ("missed", "")):
        tops = [(_above(camera, obj), f"{prefix}{obj.id} {outcome}") for obj in boxes.get(outcome, ())]
        _write(image, [(top, text) for top, text in tops if top is not None], COLOURS[outcome], 1.3)
    return np.asarray(image)


def distance_panel(kind: str, values: Array) -> tuple[Array, str]:
    """A `disparity` or `depth` map in colours, red for near, and the range that they span."""
    known = values[::4, ::4][np.isfinite(values[::4, ::4])]
    span = "{:.0f} to {:.0f} px" if kind == "disparity" else "{:.2f} to {:.2f} m"
    text = span.format(*np.percentile(known, (0.5, 99.5))) if known.size else "no values"
    return colour_disparity(values if kind == "disparity" else 1 / values), text


def fitted(camera: Camera, wanted: int) -> tuple[int, int]:
    """The size of the camera's image at the `wanted` width; narrower if it is very tall."""
    scale = min(wanted / camera.width, 2 * wanted / camera.height)
    return max(round(camera.width * scale), 1), max(round(camera.height * scale), 1)


def scaled(image: Array, size: tuple[int, int]) -> Array:
    shrinking = size[0] < image.shape[1]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


class FrameImages:
    """A frame's images at one size. With no `path` it has none."""

    def __init__(self, path: Path | None, frame: Frame, size: tuple[int, int]) -> None:
        self._path, self._frame, self._size = path, frame, size
        self._faults: dict[str, str] = {}
        self._blank = np.full((size[1], size[0], 3), _BLANK, np.uint8)

    def load(self, kind: str) -> Array | None:
        if self._path is None or kind not in self._frame.files:
            return None
        try:
            image = load_image(self._path, self._frame, kind)
        except UserError:
            self._faults[kind] = f" ({Path(self._frame.files[kind]).name} is missing or damaged)"
            return None
        if kind == "left":
            return scaled(image, self._size)
        return cv2.resize(image, self._size, interpolation=cv2.INTER_NEAREST_EXACT)

    def fault(self, *kinds: str) -> str:
        """To add to a caption, after loading."""
        return next((self._faults[kind] for kind in kinds if kind in self._faults), "")

    def backdrop(self) -> Array:
        """What to draw boxes on: the left view, else the disparity or depth in grey, else a blank."""
        left = self.load("left")
        return _grey(np.asarray(self.distance()[1])) if left is None else left

    def distance(self) -> Panel:
        image, caption = self._blank, "no disparity or depth"
        for kind in ("disparity", "depth"):
            if (values := self.load(kind)) is not None:
                image, span = distance_panel(kind, values)
                caption = f"{kind}, {span}"
                break
        return caption + self.fault("disparity", "depth"), Image.fromarray(image)


def _grey(photo: Array) -> Array:
    return cv2.cvtColor(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def _above(camera: Camera, box: Box) -> Array | None:
    """A pixel just over the box, where a label hides none of it; None for a box out of sight."""
    ends = project_segments(camera, box.corners()[np.array(BOX_EDGES)]).reshape(-1, 2)
    if not len(ends):
        return None
    margin = _font_size(camera.width) * 0.7
    pixel = np.array([(ends[:, 0].min() + ends[:, 0].max()) / 2, ends[:, 1].min() - margin])
    return pixel.clip((2 * margin, margin), (camera.width - 2 * margin, camera.height - margin))


def _font_size(width: int) -> int:
    return max(width // 48, 10)


def _write(
    image: Image.Image,
    labels: Iterable[tuple[Array, str]],
    colour: Colour = (255, 255, 255),
    scale: float = 1,
) -> None:
    """Each text centred on its pixel, or a line or two lower where another is in its way."""
    pen, letters = ImageDraw.Draw(image), font(round(scale * _font_size(image.width)))
    taken: list[tuple[float, float, float]] = []
    for (x, y), text in labels:
        width, line = pen.textlength(text, letters), letters.getbbox("Pg")[3]
        for _ in range(2):
            y += line * any(abs(x - u) < (width + other) / 2 and abs(y - v) < line for u, v, other in taken)
        taken.append((x, y, width))
        pen.text((x, y), text, colour, letters, "mm", stroke_width=2, stroke_fill="black")


def _occlusion(photo: Array, frame: Frame, instances: Array | None) -> Image.Image:
    """Each object's visible part in its colour, and the frame's figure for it if it is partly hidden."""
    height, width = photo.shape[:2]
    camera, image = frame.camera.resized(width, height), Window(0, 0, width, height)
    if instances is None:
        instances = trace_instances(camera, frame.objects)[1]
    grey = _grey(photo)
    canvas = (grey * 0.45).astype(np.uint8)
    for obj in frame.objects:
        visible = instances == obj.id
        canvas[visible] = grey[visible] * 0.25 + np.multiply(object_colour(obj.id), 0.6)
    stripes = np.add.outer(np.arange(height), np.arange(width)) % 5 < 2
    labels = []
    for obj in frame.objects:
        window = screen_window(camera, obj, image)
        where = window.within(image)
        silhouette = np.isfinite(cast_object(camera, obj, window))
        if obj.occlusion == 0 or not silhouette.any():
            continue
        hidden = silhouette & (instances[where] != obj.id)
        # Opening drops the fringe that comes from scaling the instance map.
        hidden = cv2.morphologyEx(hidden.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0
        canvas[where][hidden & stripes[where]] = object_colour(obj.id)
        if obj.occlusion is not None and obj.occlusion >= 0.005:
            y, x = np.argwhere(silhouette).mean(axis=0)
            labels.append((np.array([x + window.x0, y + window.y0]), f"{obj.occlusion:.0%}"))
    panel = Image.fromarray(canvas)
    _write(panel, labels)
    return panel
