"""From a folder of recordings to rectified frames: what `primitivepose import` does."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..dataset.formats.encoding import encode_near_depth
from ..dataset.frame import Frame, read_frame
from ..dataset.images import encode_image
from ..dataset.outputs import OutputGuard
from ..geometry.errors import UserError
from ..system.files import check_writable
from ..system.locks import locked_folder
from ..system.machine import usable_cores
from ..system.progress import OnProgress
from .recordings.observation import Observation
from .recordings.options import ReadOptions
from .recordings.reader import Failure, Reader
from .rig import CameraSource

_WRITERS = min(usable_cores(), 8)


@dataclass
class ImportReport:
    """The frame files `written`, those `kept` from an earlier import, and a line for each failure.

    `skipped` are the images beside pairs that are themselves none, such as masks and depth maps.
    """

    written: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)


def import_recordings(
    source: Path | str | None,
    camera: CameraSource | None,
    out: Path | str,
    *,
    every: int = 1,
    jpeg: bool = False,
    baseline: float | None = None,
    rescale: bool = False,
    rectified: bool | None = None,
    check: bool = True,
    depth: Path | str | None = None,
    scale: float | None = None,
    topics: Sequence[str] = (),
    base_frame: str | None = None,
    on_progress: OnProgress | None = None,
) -> ImportReport:
    """Write a rectified frame with no objects for each pair, photo, depth image, or frame of a video or bag.

    Nothing in `out` is ever overwritten, so the same call resumes. A recording that fails is reported and
    the rest go on.

    Args:
        source: An image, video or ROS bag, or a folder with them at any depth. With `depth`, the colour
            images, if any.
        camera: The calibration, as for `load_rig`. A bag brings its own.
        out: The folder for the frames.
        every: Take each Nth frame.
        jpeg: Store the views as JPEG, not PNG.
        baseline: Metres, in place of the calibration's.
        rescale: The images were scaled from the calibration's size.
        rectified: Whether the images are rectified. By default a pair's rows tell.
        check: Refuse pairs that are swapped or do not line up.
        depth: A depth file, or a folder of them.
        scale: The metres in one unit of the depth.
        topics: A bag's image topics, where it offers a choice: depth and perhaps colour, or left and right.
        base_frame: The frame in a bag's /tf to give the camera's poses in.
        on_progress: Called with the frames done and their total.

    Returns:
        The frame files `written` and `kept`, and the `failures`.
    """
    out = Path(out)
    options = ReadOptions(
        camera,
        baseline,
        rescale,
        rectified,
        check,
        every,
        depth,
        scale=scale,
        topics=topics,
        base_frame=base_frame,
    )
    reader = Reader(source, None, options, out=out, photos=True)
    check_writable(out)
    guard = OutputGuard("import", reader.inputs)
    report = ImportReport(skipped=reader.skipped, failures=reader.failures)
    writing: deque[tuple[Path, Future[bool]]] = deque()

    def finish_oldest() -> None:
        path, stored = writing.popleft()
        try:
            (report.written if stored.result() else report.kept).append(path)
        except UserError as error:
            report.failures.append(Failure.of(path, error))
        if on_progress is not None:
            on_progress(sum(map(len, vars(report).values())), reader.total)

    with ExitStack() as lock, ThreadPoolExecutor(_WRITERS) as pool:
        for index, observation in enumerate(reader):
            if index == 0:  # Not before, so that a run that can read nothing makes no folder.
                lock.enter_context(locked_folder(out))
            path = out / observation.name
            writing.append((path, pool.submit(_store, guard, path, observation, ".jpg" if jpeg else ".png")))
            if len(writing) > _WRITERS:
                finish_oldest()
        while writing:
            finish_oldest()
    return report


def _store(guard: OutputGuard, path: Path, observation: Observation, suffix: str) -> bool:
    """Write a frame, unless the very same one is there, perhaps with objects by now."""
    frame, files = replace(observation.frame, files={}), {}
    for kind, image in replace(observation, files={}).unstored.items():
        name = frame.files[kind] = f"{path.stem}_{kind}{'.png' if kind == 'depth' else suffix}"
        if kind == "depth":
            files[name], scale = encode_near_depth(image)
            frame = replace(frame, depth_scale=scale)
        else:
            files[name] = encode_image(image, suffix)
    present = [name for name in files if (path.parent / name).exists()]
    different = any((path.parent / name).read_bytes() != files[name] for name in present)
    if different or (path.exists() and (len(present) < len(files) or not _agrees(read_frame(path), frame))):
        raise UserError(f"{path} is taken by another image, calibration or pose; give another `out=`")
    if path.exists():
        return False
    guard.write_frame(path, frame, files, source=observation.source)
    return True


def _agrees(stored: Frame, new: Frame) -> bool:
    """Whether the stored frame has the new one's camera, and its pose if that has one."""
    if stored.camera != new.camera or new.world_to_camera is None:
        return stored.camera == new.camera
    return stored.world_to_camera is not None and np.allclose(stored.world_to_camera, new.world_to_camera)
