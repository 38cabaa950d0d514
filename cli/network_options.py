"""The options of the commands that run the detector: `detect` and `track`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .collector import collector_paused

if TYPE_CHECKING:
    from ..detector.detector import Detector


def _networks(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Networks", **more)


Threshold = Annotated[
    float | None, _networks("The lowest score to keep, 0 to 1.", show_default="the model's")
]
Weights = Annotated[Path | None, _networks("From `train detector`.", metavar="FILE")]
Device = Annotated[str | None, _networks("cpu or cuda.", show_default="cuda if present")]
MatcherName = Annotated[
    str | None, _networks("aanet or sgbm; frames are then matched anew.", show_default="aanet")
]
MatcherWeights = Annotated[Path | None, _networks("As --weights of `stereo`.", metavar="FILE")]
Nearest = Annotated[float | None, _networks("The nearest depth to match.", metavar="METRES")]


def load_detector(
    weights: Path | None,
    device: str | None,
    threshold: float | None,
    matcher: str | None,
    matcher_weights: Path | None,
    nearest: float | None,
) -> Detector:
    from ..detector.detector import Detector

    with collector_paused():
        return Detector(
            weights,
            device=device,
            threshold=threshold,
            matcher="aanet" if matcher is None else matcher,
            matcher_weights=matcher_weights,
            nearest=nearest,
        )
