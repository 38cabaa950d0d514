"""What a tote, a shelf or a cell offers to the objects and to the camera."""

from __future__ import annotations

import math
from typing import NamedTuple

from ..parts import Span
from ..view import Subject
from .room import Fixture


class Area(NamedTuple):
    """A level rectangle at height `z` for objects, heaped with centres under `brim`, and below any `roof`."""

    x: Span
    y: Span
    z: float
    brim: float
    roof: float = math.inf
    walled: bool = False


class Site(NamedTuple):
    """Structure that covers the rectangle `x`, `y` of a floor at `floor_z`. The first area is on the origin.

    `table_z` is the height of a top that fills the rectangle, if there is one.
    """

    fixtures: list[Fixture]
    areas: list[Area]
    subject: Subject
    x: Span
    y: Span
    floor_z: float
    table_z: float | None = None
