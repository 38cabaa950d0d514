"""From a folder of photos, or of frames, to a folder of frames labelled by their markers."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...dataset.draw import draw_objects
from ...dataset.folder import find_frames, natural_key
from ...dataset.frame import Frame, read_frame
from ...dataset.images import IMAGE_SUFFIXES, encode_image, read_image
from ...dataset.outputs import OutputGuard
from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.errors import UserError
from ...system.files import check_writable
from ...system.paths import relative_path
from ...system.progress import OnProgress
from .detect import detect_markers
from .layout import Layout
from .solve import MarkerSolution, MarkerView, solve_markers

MAX_VIEWS = 5000

Optics = Callable[[tuple[int, int]], tuple[Camera, Callable[[Array], Array] | None]]
"""An image size to its camera and, for raw photos, the function that undistorts them."""

_OVERLAY, _UNDISTORTED = "_overlay.jpg", "_undistorted.png"


@dataclass(frozen=True, eq=False)
class _Photo:
    """`image` is of `frame.camera`; `frame.files` are relative to `folder`, or empty if undistorted."""

    image: Array
    frame: Frame
    folder: Path


def annotate_photos(
    layout: Layout,
    sources: Sequence[Path | str],
    out: Path | str,
    camera: Camera | Optics | None = None,
    *,
    overwrite: bool = False,
    on_progress: OnProgress | None = None,
) -> MarkerSolution:
    """Write a frame file and an overlay image for each view that could be placed.

    `sources` are photos or folders of them, taken with `camera`; or, without `camera`, frame files or
    folders of them, whose cameras and files are kept. `on_progress` counts the views twice: as they are
    searched for markers, and as they are written.
    """
    out = Path(out)
    check_writable(out)
    paths = _find([Path(source) for source in sources], frames=camera is None)
    names = _names(paths)
    guard = OutputGuard("markers")
    for path in (out / f"{name}.json" for name in names):
        if path.exists() and not overwrite:
            raise UserError(f"{path} exists; choose another `out=`, or give `overwrite=True`")
        guard.check_frame(path, replace_if=_is_not_corrected)
    load = functools.partial(_load, optics=functools.cache(camera) if callable(camera) else camera)
    report = on_progress or (lambda done, total: None)
    views = []
    for path, name in zip(paths, names, strict=True):
        photo = load(path)
        views.append(MarkerView(name, photo.frame.camera, detect_markers(photo.image, layout)))
        report(len(views), len(paths))
    solution = solve_markers(layout, views)
    for index, name in enumerate(names):
        if labelled := solution.frame(index):
            _write(guard, out / f"{name}.json", load(paths[index]), labelled)
        elif (old := out / f"{name}.json").exists():
            solution.notes.append(f"{old} is from before and was not replaced; remove it")
        report(index + 1, len(paths))
    return solution


def _find(sources: list[Path], frames: bool) -> list[Path]:
    paths: list[Path] = []
    for source in sources:
        if not source.exists():
            raise UserError(f"there is no file or folder {source}; check the path")
        if frames:
            paths += [path for path in find_frames(source) if path.suffix.lower() == ".json"]
        elif source.is_file():
            paths.append(source)
        else:
            inside = (path for path in source.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES)
            photos = (p for p in inside if p.name[0] != "." and not p.name.endswith((_OVERLAY, _UNDISTORTED)))
            paths += sorted(photos, key=lambda path: natural_key(path.name))
    paths = list(dict.fromkeys(path.absolute() for path in paths))
    if frames and not paths:
        raise UserError(
            "found no frame files; for plain photos, give their camera's calibration as `camera=`"
        )
    if not 2 <= len(paths) <= MAX_VIEWS:
        where = f" in {sources[0]}" if len(sources) == 1 else ""
        raise UserError(f"found {len(paths)} photo(s){where}; give 2 to {MAX_VIEWS} views of one arrangement")
    return paths


def _names(paths: list[Path]) -> list[str]:
    """Each view's stem, numbered where two agree apart from case."""
    uses, names = Counter(path.stem.casefold() for path in paths), []
    for number, path in enumerate(paths, start=1):
        name = path.stem
        if uses[name.casefold()] > 1:
            while uses[name.casefold()]:
                name += f"_{number}"
            uses[name.casefold()] = 1
        names.append(name)
    return names


def _load(path: Path, optics: Camera | Optics | None) -> _Photo:
    if optics is None:
        frame = read_frame(path)
        if "left" not in frame.files:
            raise UserError(f"{path} names no `left` photo; give frames from `primitivepose import`")
        image, undistort = read_image(path.parent / frame.files["left"]), None
    else:
        image = read_image(path)
        try:
            camera, undistort = (
                optics((image.shape[1], image.shape[0])) if callable(optics) else (optics, None)
            )
        except UserError as error:
            raise UserError(f"for {path.name}: {error}") from None
        frame = Frame(camera, files={} if undistort else {"left": path.name})
    if image.shape[:2] != (frame.camera.height, frame.camera.width):
        raise UserError(f"the photo of {path} is not of its camera's size; give the calibration of this size")
    return _Photo(undistort(image) if undistort else image, frame, path.parent)


def _is_not_corrected(frame: Frame) -> bool:
    return "annotation" not in frame.extra


def _write(guard: OutputGuard, path: Path, photo: _Photo, labelled: Frame) -> None:
    # An instance map from before would no longer match the objects.
    kept = {kind: name for kind, name in photo.frame.files.items() if kind != "instances"}
    files = {kind: relative_path(photo.folder / name, path.parent) for kind, name in kept.items()}
    beside = {path.stem + _OVERLAY: encode_image(draw_objects(photo.image, labelled, names=True), ".jpg")}
    if not files:
        files["left"] = path.stem + _UNDISTORTED
        beside[files["left"]] = encode_image(photo.image)
    frame = replace(
        photo.frame, objects=labelled.objects, world_to_camera=labelled.world_to_camera, files=files
    )
    guard.write_frame(path, frame, beside, replace_if=_is_not_corrected)
