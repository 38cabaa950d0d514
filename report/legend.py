"""The colours, words and units that the gallery and the report share."""

from __future__ import annotations

from typing import NamedTuple

from ..dataset.draw import PREDICTED_COLOUR, TRUTH_COLOUR, Colour

COLOURS: dict[str, Colour] = {
    "hidden": (165, 170, 180),
    "truth": TRUTH_COLOUR,
    "predicted": PREDICTED_COLOUR,
    "false": (255, 190, 40),
    "missed": (255, 85, 100),
}
"""Of a box, by what became of it. Later ones are drawn over earlier ones."""


class Quantity(NamedTuple):
    """A value in metres, degrees or as a fraction, times `scale`, is in `unit`."""

    title: str
    meaning: str
    unit: str
    scale: float = 1

    @property
    def label(self) -> str:
        """For an axis."""
        return f"{self.meaning}, {self.unit}".rstrip(", ")

    @property
    def suffix(self) -> str:
        """What follows a number."""
        return self.unit if self.unit in ("", "°") else f" {self.unit}"

    def text(self, value: float) -> str:
        """A value that is already in `unit`."""
        return f"{float(f'{value:.3g}'):g}{self.suffix}"


PROPERTIES = {
    "size": Quantity("Size", "cube root of the volume", "cm", 100),
    "distance": Quantity("Distance", "from the camera", "m"),
    "occlusion": Quantity("Occlusion", "hidden fraction", "%", 100),
}
"""Of a true box, by their names in `TruthScores`."""
