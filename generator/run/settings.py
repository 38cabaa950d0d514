"""What a run is asked to make, checked before anything starts."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...dataset.encoding import SAMPLE_KINDS, VIEWS
from ...dataset.frame import camera_to_dict
from ...geometry.camera import NAMED_CAMERAS, Camera
from ...geometry.errors import UserError
from ...stereo.match import is_published
from ...stereo.matcher import MATCHERS
from ...stereo.rig import CameraSource, load_camera, load_rig
from ..engines import BLENDER_ENGINES, ENGINES
from ..preset import Preset, load_preset

MAX_FRAMES = 100_000_000
MAX_PIXELS = 8192 * 4320
MAX_SEED = 2**63 - 1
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
    """The frames whose number leaves `index` when divided by `count`."""

    index: int = 0
    count: int = 1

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

    def frames(self, n: int) -> range:
        return range(self.index, n, self.count)

    def overlaps(self, other: Shard) -> bool:
        return (self.index - other.index) % math.gcd(self.count, other.count) == 0


@dataclass(frozen=True)
class RunSettings:
    """Everything that the frames' files depend on, apart from Blender's version and the weights."""

    seed: int
    preset: Preset
    camera: Camera | None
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
        return self.preset.needs_blender or (self.renders and self.engine in BLENDER_ENGINES)

    def to_dict(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "engine": self.engine,
            "matcher": self.matcher,
            "keep": list(self.keep),
            "png": self.png,
            "camera": self.camera and camera_to_dict(self.camera),
            "preset": self.preset.model_dump(mode="json", exclude={"engine"}),
        }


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

    @property
    def wants_gpu(self) -> bool:
        return self.device != "cpu" and self.settings.matches and self.settings.matcher == "aanet"


def make_settings(
    seed: int,
    preset: Preset | str | Path,
    camera: CameraSource | None,
    size: tuple[int, int] | None,
    baseline: float | None,
    engine: str | None,
    matcher: str,
    keep: str | Iterable[str] | None,
    png: bool,
    weights: Path | str | None = None,
) -> RunSettings:
    """Check the arguments of `generate`, and read the files that they name."""
    if not 0 <= seed <= MAX_SEED:
        raise UserError(f"`seed=` is {seed}; use an integer from 0 to {MAX_SEED}")
    preset = preset if isinstance(preset, Preset) else load_preset(preset)
    engine = _choice("engine", preset.engine if engine is None else engine, ENGINES)
    matcher = _choice("matcher", matcher, (*MATCHERS, "none"))
    if weights is not None and matcher != "aanet":
        raise UserError(f'`matcher="{matcher}"` takes no weights; leave out `weights=`')
    camera = resolve_camera(preset, camera, size, baseline)
    return RunSettings(seed, preset, camera, engine, matcher, _kinds(keep, matcher, weights), png)


def _choice(option: str, value: str, choices: Sequence[str]) -> str:
    name = value.strip().lower()
    if name not in choices:
        raise UserError(f"there is no {option} {value!r}; use {', '.join(choices[:-1])} or {choices[-1]}")
    return name


def resolve_camera(
    preset: Preset, source: CameraSource | None, size: tuple[int, int] | None, baseline: float | None
) -> Camera | None:
    """The stereo camera to render with, or None for the preset's own, however it was asked for."""
    varies = bool(preset.camera.field_of_view or preset.camera.baselines)
    if source is None and size is None and baseline is None:
        return None
    if source is None and varies:
        raise UserError(
            "this preset draws a camera for each scene; give `size=` and `baseline=` with `camera=`"
        )
    source = preset.camera.name if source is None else source
    if baseline is None:
        camera = load_camera(source, size, rescale=True)
    else:  # Scaled like a calibration file, as the manifests of stored sets have it.
        camera = load_rig(source, size, baseline=baseline, rescale=True).camera
    if camera.width * camera.height > MAX_PIXELS:
        raise UserError(
            f"the camera has {camera.width} x {camera.height} pixels, and the limit is {MAX_PIXELS:,}; "
            "give a smaller `size=`"
        )
    if camera.baseline is None:
        raise UserError("`camera=` is a single camera; give the calibration of both eyes, or add `baseline=`")
    return None if camera == NAMED_CAMERAS[preset.camera.name] and not varies else camera


def _kinds(keep: str | Iterable[str] | None, matcher: str, weights: Path | str | None) -> tuple[str, ...]:
    maker, absent = '`matcher="none"`', set(_MATCHED_KINDS if matcher == "none" else ())
    if matcher == "aanet" and is_published(weights):
        maker, absent = "the published AANet", {"confidence"}
    groups = {"default": {*SAMPLE_KINDS} - absent, "all": {*ALL_KINDS} - absent, "none": set()}
    text = "default" if keep is None else keep if isinstance(keep, str) else ",".join(keep) or "none"
    kinds: set[str] = set()
    for word in text.replace("-", "_").replace(",", " ").split() or [text]:
        name = _choice("kind for `keep=`", word, (*ALL_KINDS, *groups))
        if name in absent:
            raise UserError(f"{maker} makes no {name}; take it out of `keep=`, or choose another matcher")
        kinds |= groups.get(name, {name})
    return tuple(kind for kind in ALL_KINDS if kind in kinds)
