"""From a folder of recordings to rectified frames: what `primitivepose import` does."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from ..dataset.frame import Frame, frame_to_json, read_frame
from ..dataset.images import encode_image
from ..geometry.errors import UserError
from ..system.files import check_writable, commit_files
from ..system.machine import usable_cores
from .recordings.names import find_recordings
from .recordings.shots import Shot, ShotReader
from .rig import CameraSource, load_rig

_WRITERS = min(usable_cores(), 8)


@dataclass
class ImportReport:
    """The frame files `written`, those `kept` from an earlier import, and a line for each failure.

    `skipped` are the images beside pairs that are themselves none, such as masks and depth maps.
    """

    written: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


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
    progress: Callable[[Path], None] = lambda path: None,
) -> ImportReport:
    """Write a rectified frame with no objects for each pair, photo or `every`th video frame in `source`.

    A recording that fails is reported and the rest go on. Nothing in `out` is ever overwritten, so the
    same call resumes. The other options are those of `load_rig` and `prepare_pair`.
    """
    source, out = Path(source), Path(out)
    if out.resolve() == source.resolve():
        raise UserError("--out is the folder of recordings; give a folder of its own")
    recordings = find_recordings(source, ignore=out)
    check_writable(out)
    reader = ShotReader(
        lambda size: load_rig(camera, size, baseline=baseline, rescale=rescale), rectified, check
    )
    report = ImportReport(skipped=reader.skipped, failures=reader.failures)
    pending: deque[tuple[Path, Future[bool]]] = deque()

    def settle(leave: int) -> None:
        while len(pending) > leave:
            path, stored = pending.popleft()
            try:
                (report.written if stored.result() else report.kept).append(path)
            except UserError as error:
                report.failures.append(str(error))
            progress(path)

    with ThreadPoolExecutor(_WRITERS) as pool:
        for shot in reader.read(recordings, every):
            path = out / f"{shot.name}.json"
            pending.append((path, pool.submit(_store, path, shot, ".jpg" if jpeg else ".png")))
            settle(_WRITERS)
        settle(0)
    return report


def _store(path: Path, shot: Shot, suffix: str) -> bool:
    """Write a frame, unless the very same one is there, perhaps with objects by now."""
    names = {kind: f"{path.stem}_{kind}{suffix}" for kind in ("left", "right")[: len(shot.views)]}
    files = {name: encode_image(view, suffix) for name, view in zip(names.values(), shot.views, strict=True)}
    present = [name for name in files if (path.parent / name).exists()]
    different = any((path.parent / name).read_bytes() != files[name] for name in present)
    if different or (path.exists() and (len(present) < len(files) or read_frame(path).camera != shot.camera)):
        raise UserError(f"{path} is taken by another image or calibration; give another --out")
    if path.exists():
        return False
    commit_files(path.parent, files | {path.name: frame_to_json(Frame(shot.camera, files=names)).encode()})
    return True
