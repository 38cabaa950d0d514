"""From a folder of recordings to rectified frames: what `primitivepose import` does."""

from __future__ import annotations

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..dataset.frame import read_frame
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
    source: Path | str,
    camera: CameraSource,
    out: Path | str,
    *,
    every: int = 1,
    jpeg: bool = False,
    baseline: float | None = None,
    rescale: bool = False,
    rectified: bool | None = None,
    check: bool = True,
    on_progress: OnProgress | None = None,
) -> ImportReport:
    """Write a rectified frame with no objects for each pair, photo or video frame.

    Nothing in `out` is ever overwritten, so the same call resumes. A recording that fails is reported and
    the rest go on.

    Args:
        source: An image or video, or a folder with them at any depth.
        camera: The calibration, as for `load_rig`.
        out: The folder for the frames.
        every: Take each Nth frame of a video.
        jpeg: Store the views as JPEG, not PNG.
        baseline: Metres, in place of the calibration's.
        rescale: The images were scaled from the calibration's size.
        rectified: Whether the images are rectified. By default a pair's rows tell.
        check: Refuse pairs that are swapped or do not line up.
        on_progress: Called with the frames done and their total.

    Returns:
        The frame files `written` and `kept`, and the `failures`.
    """
    out, options = Path(out), ReadOptions(camera, baseline, rescale, rectified, check, every)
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
    images, camera = replace(observation, files={}).unstored, observation.frame.camera
    names = {kind: f"{path.stem}_{kind}{suffix}" for kind in images}
    files = {names[kind]: encode_image(image, suffix) for kind, image in images.items()}
    present = [name for name in files if (path.parent / name).exists()]
    different = any((path.parent / name).read_bytes() != files[name] for name in present)
    if different or (path.exists() and (len(present) < len(files) or read_frame(path).camera != camera)):
        raise UserError(f"{path} is taken by another image or calibration; give another `out=`")
    if path.exists():
        return False
    guard.write_frame(path, replace(observation.frame, files=names), files, source=observation.source)
    return True
