"""Choosing among the cameras or the video modes of one file."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence
from typing import NamedTuple

from ...geometry.errors import UserError
from .entries import Size

logger = logging.getLogger(__name__)


class Request(NamedTuple):
    """What the user gave beside the files: the options of `load_rig`, and the `names` of `FILE:NAME,NAME`."""

    size: Size | None = None
    baseline: float | None = None
    rescale: bool = False
    names: tuple[str, ...] = ()


def side_of(name: str) -> str | None:
    """The side, "left" or "right", that the name of a camera, topic or file gives."""
    words = re.findall("left|right|infra_?[12]", name.lower())
    sides = {"left" if word == "left" or word.endswith("1") else "right" for word in words}
    return sides.pop() if len(sides) == 1 else None


def named_pair(labels: dict[str, str]) -> list[str] | None:
    """The one left and the one right camera, by the label of each name."""
    left, right = ([name for name in labels if side_of(labels[name]) == side] for side in ("left", "right"))
    return left + right if len(left) == len(right) == 1 else None


def choose_cameras(request: Request, names: Sequence[str], pair: Sequence[str] | None = None) -> list[str]:
    """The one or two `names` that the user chose, else the `pair` that the file marks, else its only one."""
    if not request.names:
        if not pair and len(names) != 1:
            raise choice_needed(names)
        return list(pair or names)
    spelt = {name.lower(): name for name in names}
    chosen = [spelt.get(name.lower(), "") for name in request.names]
    if "" in chosen or not len(set(chosen)) == len(chosen) <= 2:
        raise UserError(f"`{','.join(request.names):.40}` is not one or two of its cameras, {_listed(names)}")
    return chosen


def choice_needed(names: Sequence[str]) -> UserError:
    return UserError(
        f"it holds the cameras {_listed(names)}; put the one that took the images after the file's name, as "
        f"in FILE:{names[-1]}, or a stereo pair, as in FILE:LEFT,RIGHT"
    )


def choose_mode(request: Request, modes: dict[str, tuple[Size, float]]) -> str:
    """The video mode for the images, given each one's size and focal length. The first is the default."""
    listed = ", ".join(f"{name} ({size[0]}x{size[1]})" for name, (size, _) in modes.items()) or "none known"
    if request.names:
        if len(request.names) > 1 or request.names[0].upper() not in modes:
            raise UserError(f"`{','.join(request.names):.40}` is not one of its modes: {listed}")
        return request.names[0].upper()
    if request.size is None:
        if not modes:
            raise UserError("it has no video mode of a known size; give `size=`")
        if len(modes) > 1:
            logger.warning("No image size is given, so this is for the first of the modes %s.", listed)
        return next(iter(modes))
    for name, (size, _) in modes.items():
        if size == request.size:
            return name
    views = {name: fx / size[0] for name, (size, fx) in modes.items() if same_aspect(size, request.size)}
    if not (request.rescale and views):
        hint = (
            "give `rescale=True` if they were only scaled" if views else "use them as the camera gives them"
        )
        width, height = request.size
        raise UserError(f"it has no mode for images of {width}x{height} (it has {listed}); {hint}")
    if max(views.values()) > 1.005 * min(views.values()):
        raise UserError(
            f"its modes {_listed(list(views))} differ in field of view; put the one that the images were "
            f"scaled from after the file's name, as in FILE:{next(iter(views))}"
        )
    return next(iter(views))


def same_aspect(own: Size, size: Size) -> bool:
    return abs(own[1] * size[0] / own[0] - size[1]) <= 1.5


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
