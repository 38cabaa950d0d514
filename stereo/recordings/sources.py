"""What `detect` reads: frames, recordings, and depth or disparity files, each as a stream of observations."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ...dataset.draw import OVERLAY_SUFFIX
from ...dataset.encoding import NEGATIVE
from ...dataset.files import read_json
from ...dataset.folder import find_frames
from ...dataset.frame import Frame, frame_from_dict
from ...dataset.storage import load_image
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ..matching import check_pixels
from ..pair_check import Pair, prepare_pair
from ..rectification import Rig
from .depth_units import depth_in_metres, disparity_in_metres
from .names import Recording, find_recordings
from .shots import Shot, ShotReader, blame_file
from .views import is_video

RigLoader = Callable[[tuple[int, int]], Rig]

MADE_IMAGES = {"left": ".rectified-left.jpg", "right": ".rectified-right.jpg", "depth": ".metric-depth.png"}
OWN_ENDINGS = (OVERLAY_SUFFIX, *MADE_IMAGES.values())
"""How the names end of the images that `detect` writes, which it never takes for recordings."""

_READ_KEYS = ("format", "camera", "files", "depth_scale", "disparity_scale")
_IMAGE_KINDS = ("left", "right", "disparity", NEGATIVE, "depth", "confidence")


@dataclass(frozen=True, eq=False)
class Observation:
    """A rectified pair, or depth in metres, with what its frame file will say.

    `name` is that file's path in the output folder, and `frame` holds its camera and scales. Its images
    are the `files` that exist already and those that were `made` here.
    """

    name: str
    frame: Frame
    measured: Pair | Array
    files: dict[str, Path] = field(default_factory=dict)
    made: dict[str, Array] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Source:
    """`names` are those of the `observations` that are known beforehand: all but the frames of videos.

    `skipped` and `failures` grow while the observations are read.
    """

    names: list[str]
    observations: Iterator[Observation]
    failures: list[str]
    skipped: list[Path] = field(default_factory=list)
    has_video: bool = False


def each_file(read: Callable[[Path, str], Observation], names: dict[Path, str]) -> Source:
    """The source that reads each file into the observation of its name, going on after one that fails."""
    failures: list[str] = []

    def observations() -> Iterator[Observation]:
        for path, name in names.items():
            try:
                yield read(path, name)
            except UserError as error:
                failures.append(blame_file(path, error))

    return Source(list(names.values()), observations(), failures)


def find_input_frames(source: Path, out: Path) -> list[Path]:
    """The frame files of `source`, but for those in an `out` inside it."""
    inner = out.resolve().is_relative_to(source.resolve()) and source.is_dir()
    skipped = source / out.resolve().relative_to(source.resolve()) if inner else None
    return [path for path in find_frames(source) if skipped is None or not path.is_relative_to(skipped)]


def frames_source(source: Path, paths: Iterable[Path], check: bool) -> Source:
    root = source if source.is_dir() else source.parent
    names = {path: path.relative_to(root).as_posix() for path in paths}
    return each_file(lambda path, name: _observe_frame(path, name, check), names)


def _observe_frame(path: Path, name: str, check: bool) -> Observation:
    data = read_json(path)
    # Labels are dropped unparsed, so they can neither help the detector nor stop it.
    frame = frame_from_dict({k: data[k] for k in _READ_KEYS if k in data} if isinstance(data, dict) else data)
    camera, has = frame.camera, frame.files.keys()
    check_pixels(camera.width, camera.height)
    stereo = camera.baseline is not None or "depth" not in has
    measured: Pair | Array
    if stereo and "disparity" in has:
        measured = disparity_in_metres(load_image(path, frame, "disparity"), camera)
    elif stereo and has >= {"left", "right"}:
        left, right = (load_image(path, frame, kind) for kind in ("left", "right"))
        measured = prepare_pair(left, right, Rig(camera), check=check)
    elif "depth" in has:
        measured = _frame_depth(path, frame)
    else:
        raise UserError("its `files` hold no `disparity`, `left` and `right`, or `depth`; add one of these")
    files = {kind: path.parent / frame.files[kind] for kind in _IMAGE_KINDS if kind in has}
    return Observation(name, frame, measured, files)


def _frame_depth(path: Path, frame: Frame) -> Array:
    depth = load_image(path, frame, "depth")
    scaled = frame.files["depth"].lower().endswith(".png")
    try:
        return depth_in_metres(depth, frame.camera, 1.0 if scaled else None)
    except UserError as error:
        cure = "`depth_scale` must be the metres in one unit" if scaled else "store it in metres"
        raise UserError(f"{str(error).partition(';')[0]}; {cure}") from None


def find_images(source: Path, out: Path) -> list[Recording]:
    """The recordings under `source`, without what an earlier `detect` wrote there."""
    recordings = find_recordings(source, ignore=out)
    if source.is_file():
        return recordings
    return [recording for recording in recordings if not recording.paths[0].name.endswith(OWN_ENDINGS)]


def recordings_source(
    recordings: list[Recording], load: RigLoader, *, every: int, rectified: bool | None, check: bool
) -> Source:
    @cache
    def load_small(size: tuple[int, int]) -> Rig:
        rig = load(size)
        check_pixels(*size)
        return rig

    reader = ShotReader(load_small, rectified, check, pairs_only=True)
    names = [f"{recording.name}.json" for recording in recordings if not is_video(recording.paths[0])]
    observations = map(_observe_shot, reader.read(recordings, every))
    return Source(names, observations, reader.failures, reader.skipped, len(names) < len(recordings))


def _observe_shot(shot: Shot) -> Observation:
    left, right = shot.views
    # The matcher's range follows from a pair's sparse matches, so each frame of a video needs its own.
    pair = shot.pair or prepare_pair(left, right, Rig(shot.camera), check=False)
    name, frame, paths = f"{shot.name}.json", Frame(shot.camera), shot.recording.paths
    if len(paths) == 2 and not pair.was_raw and not is_video(paths[0]):
        return Observation(name, frame, pair, files={"left": paths[0], "right": paths[1]})
    return Observation(name, frame, pair, made={"left": left, "right": right})
