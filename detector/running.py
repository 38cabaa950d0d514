"""From a user's files to frame files with boxes: what `primitivepose detect` does."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..geometry.errors import UserError
from ..stereo import matching
from ..stereo.pair_check import Pair
from ..stereo.recordings import map_sources
from ..stereo.recordings.names import Recording
from ..stereo.recordings.sources import (
    Observation,
    RigLoader,
    Source,
    find_images,
    find_input_frames,
    frames_source,
    recordings_source,
)
from ..stereo.recordings.views import is_video
from ..stereo.rig import CameraSource, load_rig
from ..system.files import check_writable
from . import results
from .detector import Detector
from .results import check_free, is_detection, write_result
from .reuse import Origins, boxes_already_found, input_digest

_AHEAD = 4  # Frames that wait on either side of the network.
_WRITERS = 2


@dataclass
class DetectionReport:
    """The frame files `written`, the `boxes` in them all, and a line for each input that failed.

    Of those files, `reused` were up to date from an earlier run. `skipped` are the images beside pairs
    that are themselves none, such as masks.
    """

    written: list[Path] = field(default_factory=list)
    boxes: int = 0
    skipped: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    reused: int = 0


def detect_files(
    source: Path | str | None = None,
    right: Path | str | None = None,
    *,
    out: Path | str,
    camera: CameraSource | None = None,
    depth: Path | str | None = None,
    disparity: Path | str | None = None,
    scale: float | None = None,
    detector: Detector | Callable[[], Detector] = Detector,
    overlay: bool = True,
    every: int = 1,
    baseline: float | None = None,
    rescale: bool = False,
    rectified: bool | None = None,
    check: bool = True,
    progress: Callable[[int, int | None], None] = lambda done, total: None,
) -> DetectionReport:
    """Write a frame file and an overlay for each frame, pair, `every`th video frame or map.

    `source` is a frame file, a left or side-by-side image or video, or a folder of any of these. With
    `depth` or `disparity` (a file or a folder, in units of `scale`) it is their colour image, if any.
    `out` is a folder, or a .json file for a single frame. Only earlier detections are written over, and
    those of the same pixels, weights and settings are kept, so the same call resumes.

    An input that fails is reported and the rest go on. A `detector` given as a function is made while the
    first files are read. The other options are those of `load_rig` and `prepare_pair`.
    """
    out = Path(out)
    first, second, depths, disparities = (
        None if path is None else Path(path) for path in (source, right, depth, disparity)
    )
    for folder in (first, second, depths, disparities):
        if folder is not None and folder.resolve() == out.resolve():
            raise UserError(f"--out is the input {folder}; give a place of its own")
    load = partial(load_rig, camera, baseline=baseline, rescale=rescale) if camera else None
    if (maps := depths or disparities) is not None:
        if second or (depths and disparities):
            raise UserError("give only one of a pair, --depth and --disparity")
        kind: map_sources.MapKind = "depth" if depths else "disparity"
        opened = map_sources.maps_source(
            kind, maps, first, out, _needed(load), scale=scale, rectified=rectified
        )
    elif first is None:
        raise UserError("there is nothing to detect in; give a pair, a video, a folder or --depth FILE")
    elif scale is not None:
        raise UserError("a scale is for --depth or --disparity; put one of those before the map's name")
    elif second is None and (frames := _frames_of(first, out, camera)):
        if camera or baseline is not None or rescale or rectified is False:
            raise UserError(
                f"{first} holds frames, which are rectified and have their own cameras; leave out the "
                "camera's options"
            )
        if first.is_file() and (out / first.name).resolve() == first.resolve():
            raise UserError(f"--out is the folder of the input {first}; give a place of its own")
        opened = frames_source(first, frames, check)
    else:
        if load is None and first.is_dir():
            _refuse_other_formats(first)
        recordings = _recordings(first, second, out)
        opened = recordings_source(recordings, _needed(load), every=every, rectified=rectified, check=check)
    with _each_note_once():
        return _run(opened, _placer(opened, out), detector, overlay, progress)


def _needed(load: RigLoader | None) -> RigLoader:
    if load is None:
        raise UserError("images need their calibration, which only frame files carry; give it with --camera")
    return load


def _refuse_other_formats(folder: Path) -> None:
    from ..dataset.exchange.bop_reading import find_scenes
    from ..dataset.exchange.sileane_reading import find_sets

    try:
        is_set = bool(find_sets(folder) or find_scenes(folder))
    except UserError:  # Several splits or cameras, between which `convert` lets the user choose.
        is_set = True
    if is_set:
        raise UserError(
            f"{folder} is a BOP or Siléane data set; make frames of it first, with "
            "`primitivepose convert --to frames`"
        )


def _frames_of(source: Path, out: Path, camera: CameraSource | None) -> list[Path]:
    """The frame files that `source` stands for; none if it is meant as recordings."""
    if not source.exists():
        raise UserError(f"there is no file or folder {source}; check the path")
    if source.is_file():
        return [source] if source.suffix.lower() == ".json" else []
    frames = find_input_frames(source, out)
    # A frame file can serve as the calibration of the photos beside it.
    named = {Path(name).resolve() for name in ([camera] if isinstance(camera, str | Path) else camera or ())}
    return [] if named and all(path.resolve() in named or is_detection(path) for path in frames) else frames


def _recordings(source: Path, right: Path | None, out: Path) -> list[Recording]:
    if right is None:
        return find_images(source, out)
    if source.is_dir() or right.is_dir():
        raise UserError("give the one folder that holds both the left and the right images, at any depth")
    if is_video(source) != is_video(right):
        raise UserError("one view is a video and the other an image; give two of a kind")
    return [Recording(source.stem, (source, right))]


def _placer(source: Source, out: Path) -> Callable[[str], Path]:
    """Where each observation goes. What is in the way is found now, before anything is written."""
    if out.suffix.lower() == ".json" and not out.is_dir():
        if source.has_video or len(source.names) != 1:
            raise UserError(f"{out} can hold only one frame, and there are more; give --out a folder")
        check_free(out)
        check_writable(out.parent)
        return lambda name: out
    if out.is_file() or (out.suffix.lower() in (".png", ".jpg", ".jpeg") and not out.is_dir()):
        raise UserError(f"cannot write frames to {out}; give --out a folder, or a name that ends in .json")
    check_writable(out)
    for name in source.names:
        check_free(out / name)
    return lambda name: out / name


def _run(
    source: Source,
    place: Callable[[str], Path],
    detector: Detector | Callable[[], Detector],
    overlay: bool,
    progress: Callable[[int, int | None], None],
) -> DetectionReport:
    """One thread reads ahead and others write behind, so that this one only runs the networks."""
    report = DetectionReport(skipped=source.skipped, failures=source.failures)
    writing: deque[tuple[Path, int, Future[None] | None]] = deque()

    def read_next() -> tuple[Observation, str] | None:
        seen = next(source.observations, None)
        return None if seen is None else (seen, input_digest(seen, overlay))

    def settle(leave: int) -> None:
        while len(writing) > leave:
            path, boxes, written = writing.popleft()
            try:
                if written is not None:
                    written.result()
                report.written.append(path)
                report.boxes += boxes
            except UserError as error:
                report.failures.append(str(error))
            done = len(report.written) + len(report.failures) + len(report.skipped)
            progress(done, None if source.has_video else len(source.names))

    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(_WRITERS) as writers:
        reading = deque(reader.submit(read_next) for _ in range(_AHEAD))
        ready = detector if isinstance(detector, Detector) else detector()
        origins = Origins(ready)
        while (read := reading.popleft().result()) is not None:
            reading.append(reader.submit(read_next))
            seen, inputs = read
            path, written = place(seen.name), None
            origin = origins.of(path, seen, inputs)
            if (boxes := boxes_already_found(path, seen, origin, overlay)) is None:
                if isinstance(seen.measured, Pair):
                    found = ready.detect_pair(seen.measured)
                else:
                    found = ready.detect_metres(seen.measured, seen.frame.camera)
                boxes, written = (
                    len(found.objects),
                    writers.submit(write_result, path, seen, found, overlay, origin),
                )
            report.reused += written is None
            writing.append((path, boxes, written))
            settle(_AHEAD)
        settle(0)
    return report


@contextmanager
def _each_note_once() -> Iterator[None]:
    """Let each kind of note through once, not for every frame."""
    noted: set[object] = set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.msg not in noted
        noted.add(record.msg)
        return new

    loggers = matching.logger, results.logger, map_sources.logger
    for logger in loggers:
        logger.addFilter(is_new)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_new)
