"""One interface to every stereo matcher."""

from __future__ import annotations

from pathlib import Path
from typing import Protocol

from ..geometry.arrays import Array
from ..geometry.errors import UserError
from .match import Match

MATCHERS = ("aanet", "sgbm")


class Matcher(Protocol):
    fingerprint: str
    """The SHA-256 of the weights, or the name of a matcher that has none."""

    def __call__(self, left: Array, right: Array, max_disparity: int) -> Match:
        """Match a rectified pair of RGB uint8 (height, width, 3) over disparities 0 to `max_disparity`."""


def load_matcher(
    name: str = "aanet", weights: Path | str | None = None, device: str | None = None
) -> Matcher:
    """A stereo matcher, to call with a rectified pair and a disparity range, or to give to `match_pair`.

    Args:
        name: "aanet" for a network, or "sgbm" for OpenCV's semi-global block matching.
        weights: a file from `train_matcher`, or a checkpoint of the published AANet or AANet+. By default
            the shipped weights of our own compact network, which is not the published one.
        device: "cpu", "cuda" or "cuda:N"; by default CUDA if there is one.
    """
    if name not in MATCHERS:
        raise UserError(f"there is no matcher {name!r}; use {' or '.join(MATCHERS)}")
    if name == "sgbm":
        if weights is not None:
            raise UserError('SGBM takes no weights; leave them out, or use `matcher="aanet"`')
        from .sgbm import Sgbm

        return Sgbm()
    from .checkpoints import load_network_matcher

    return load_network_matcher(None if weights is None else Path(weights), device)
