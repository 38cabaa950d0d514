"""What a run is asked to make, checked before anything starts."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...dataset.formats.encoding import SAMPLE_KINDS, VIEWS
from ...geometry.errors import UserError
from ...stereo.match import is_published
from ...stereo.matcher import MATCHERS
from ..engines import BLENDER_ENGINES, ENGINES
from ..recipe import Recipe, one_of

MAX_FRAMES = 100_000_000
MAX_PIXELS = 8192 * 4320
REPRESENTATION_KINDS = {
    "disparity_image": "disparity",
    "normals": "normals",
    "scaled_normals": "scaled-normals",
}
"""The paper's representations: their names in `keep` and `files`, and in `stereo.representations`."""

ALL_KINDS = (*SAMPLE_KINDS, *REPRESENTATION_KINDS)
_MATCHED_KINDS = ("disparity", "confidence")


@dataclass(frozen=True)
class Shard:
    """The scenes whose number leaves `index` when divided by `count`. Each has `views` frames."""

    index: int = 0
    count: int = 1
    views: int = 1

    def __post_init__(self) -> None:
        if not 0 <= self.index < self.count:
            raise UserError(f"there is no shard {self}; shards count from 0, as in 0/4 to 3/4")

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    @classmethod
    def parse(cls, text: str) -> Shard:
        numbers = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
        if numbers is None:
            raise UserError(f"`shard=` is {text!r}; write it as I/N, such as 0/4 for the first of four")
        return cls(int(numbers[1]), int(numbers[2]))

    def frames(self, span: range) -> Iterator[int]:
        """This shard's among the consecutive frames of `span`."""
        first = span.start // self.views
        first += (self.index - first) % self.count
        for start in range(first * self.views, span.stop, self.count * self.views):
            yield from range(max(start, span.start), min(start + self.views, span.stop))

    def size(self, n: int) -> int:
        """How many of the first `n` frames are this shard's."""
        rounds, rest = divmod(n, self.count * self.views)
        return rounds * self.views + min(max(rest - self.index * self.views, 0), self.views)

    def owns(self, frame: int) -> bool:
        return frame // self.views % self.count == self.index

    def overlaps(self, other: Shard) -> bool:
        return (self.index - other.index) % math.gcd(self.count, other.count) == 0


@dataclass(frozen=True)
class RunSettings:
    """Everything that the frames' files depend on, apart from Blender's version and the weights."""

    recipe: Recipe
    engine: str
    matcher: str
    keep: tuple[str, ...]
    png: bool

    @property
    def matches(self) -> bool:
        """Whether anything that is kept needs the matcher."""
        return self.matcher != "none" and bool({*_MATCHED_KINDS, *REPRESENTATION_KINDS} & {*self.keep})

    @property
    def renders(self) -> bool:
        return self.matches or bool({*VIEWS} & {*self.keep})

    @property
    def needs_blender(self) -> bool:
        return self.recipe.preset.needs_blender or (self.renders and self.engine in BLENDER_ENGINES)

    def to_dict(self) -> dict[str, Any]:
        files = {"engine": self.engine, "matcher": self.matcher, "keep": list(self.keep), "png": self.png}
        return files | self.recipe.to_dict()


@dataclass(frozen=True)
class Job:
    """What a worker is started with: the settings, and the means on this computer."""

    settings: RunSettings
    weights: Path | None = None
    blender: Path | str | None = None
    device: str | None = None
    blender_threads: int = 1
    gpu: str | None = None
    """The one GPU that the worker sees, as CUDA_VISIBLE_DEVICES names it."""
    shared_matcher: str | None = None
    """Workers on one computer that have the same name here share one matcher process."""

    def sharing(self, name: str) -> Job:
        """With this `shared_matcher`, on Linux. Elsewhere each worker keeps a matcher of its own."""
        return replace(self, shared_matcher=name) if sys.platform == "linux" else self

    @property
    def wants_gpu(self) -> bool:
        return self.device != "cpu" and self.settings.matches and self.settings.matcher == "aanet"


def make_settings(
    recipe: Recipe,
    engine: str | None = None,
    matcher: str = "aanet",
    keep: str | Iterable[str] | None = None,
    png: bool = False,
    weights: Path | str | None = None,
) -> RunSettings:
    """Check these arguments of `generate`."""
    engine = one_of("engine", recipe.preset.engine if engine is None else engine, ENGINES)
    matcher = one_of("matcher", matcher, (*MATCHERS, "none"))
    if weights is not None and matcher != "aanet":
        raise UserError(f'`matcher="{matcher}"` takes no weights; leave out `weights=`')
    if (camera := recipe.camera) and camera.width * camera.height > MAX_PIXELS:
        raise UserError(
            f"the camera has {camera.width} x {camera.height} pixels, and the limit is {MAX_PIXELS:,}; "
            "give a smaller `size=`"
        )
    return RunSettings(recipe, engine, matcher, _kinds(keep, matcher, weights), png)


def _kinds(keep: str | Iterable[str] | None, matcher: str, weights: Path | str | None) -> tuple[str, ...]:
    maker, absent = '`matcher="none"`', set(_MATCHED_KINDS if matcher == "none" else ())
    if matcher == "aanet" and is_published(weights):
        maker, absent = "the published AANet", {"confidence"}
    groups = {"default": {*SAMPLE_KINDS} - absent, "all": {*ALL_KINDS} - absent, "none": set()}
    text = "default" if keep is None else keep if isinstance(keep, str) else ",".join(keep) or "none"
    kinds: set[str] = set()
    for word in text.replace("-", "_").replace(",", " ").split() or [text]:
        name = one_of("kind for `keep=`", word, (*ALL_KINDS, *groups))
        if name in absent:
            raise UserError(f"{maker} makes no {name}; take it out of `keep=`, or choose another matcher")
        kinds |= groups.get(name, {name})
    return tuple(kind for kind in ALL_KINDS if kind in kinds)
