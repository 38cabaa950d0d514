"""The folder that `track` writes."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count, islice
from pathlib import Path
from typing import Any

from .dataset.draw import OVERLAY_SUFFIX
from .dataset.files import read_json
from .dataset.folder import WRITTEN_BY, find_frames
from .dataset.frame import read_frame
from .dataset.images import encode_image
from .dataset.outputs import OutputGuard
from .dataset.sample import Sample
from .detector.results import draw_detections
from .detector.running import DetectionReport
from .geometry.errors import UserError
from .stereo.preview import colour_disparity
from .stereo.recordings.observation import OWN_ENDINGS
from .stereo.recordings.reader import Failure, Reader
from .system.paths import relative_path
from .system.progress import OnProgress
from .tracking.recording import TrackedRecording, group_scenes, load_detections

OBJECTS_FILE = "tracked_objects.json"
OBJECTS_FORMAT = "primitivepose-scenes/1"

logger = logging.getLogger(__name__)


@dataclass
class TrackingReport:
    """The frame files `written`, of which those `lost` have no pose, and the number of `objects` in them.

    `failures` and `skipped` are those of `detect_files`.
    """

    written: list[Path] = field(default_factory=list)
    lost: list[Path] = field(default_factory=list)
    objects: int = 0
    skipped: list[Path] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)


class TrackedFolder:
    """What is in the way is refused at once. `detections` is a hidden folder for the single frames' results.

    A run that is stopped leaves them there, and the next one takes them up.
    """

    def __init__(self, out: Path, reader: Reader, overlay: bool) -> None:
        if out.is_file() or (out.suffix.lower() == ".json" and not out.is_dir()):
            raise UserError(f"cannot write a recording to {out}; give `out=` a folder")
        if reader.total != 1 and any(map(_stands_alone, islice(reader.sources.values(), 1))):
            raise UserError(
                "each of these generated frames is a scene of its own; use `detect`, or make a set with "
                "`primitivepose generate --views 30 --motion handheld`"
            )
        self.detections = out / ".detections"
        self._out, self._overlay, self._guard = out, overlay, OutputGuard("track", reader.inputs)
        self._guard.check(out / OBJECTS_FILE)
        for name, source in reader.sources.items():
            self._guard.check_frame(out / name, source)

    def track(
        self, detected: DetectionReport, estimate_poses: bool, on_progress: OnProgress | None
    ) -> TrackingReport:
        written = [self._path(path) for path in detected.written]
        report = TrackingReport(written, skipped=detected.skipped, failures=detected.failures)
        for path in detected.written:  # The frames of videos and bags have names only now.
            self._guard.check_frame(self._path(path), _source(path, read_frame(path).extra))
        steps = count(1)

        def advance() -> None:  # Each frame is gone through twice.
            if on_progress is not None:
                on_progress(next(steps) // 2, len(written))

        scenes = [
            self._track_scene(paths, estimate_poses, advance) for paths in group_scenes(detected.written)
        ]
        report.lost = [self._out / name for scene in scenes for name in scene["lost"]]
        report.objects = sum(len(scene["objects"]) for scene in scenes)
        if scenes:
            self._remove_stale(set(written), [scene["scene"] for scene in scenes])
            self._write_listing(scenes)
        if any(scene["frames"] == 1 for scene in scenes):
            logger.warning("A scene of one frame has no objects, as each needs two detections; use `detect`.")
        if report.lost:
            logger.warning(
                "The camera was lost in %d of %d frames, first in %s. Those have no pose and no objects.",
                *(len(report.lost), len(written), report.lost[0]),
            )
        return report

    def _track_scene(
        self, paths: list[Path], estimate_poses: bool, advance: Callable[[], None]
    ) -> dict[str, Any]:
        """Write its frames, and return its entry in the list of scenes."""

        def load(index: int, with_image: bool = self._overlay) -> Sample:
            sample = load_detections(paths[index], with_image)
            return (
                replace(sample, frame=replace(sample.frame, world_to_camera=None))
                if estimate_poses
                else sample
            )

        recording, names = (
            TrackedRecording(),
            [path.relative_to(self.detections).as_posix() for path in paths],
        )
        for index in range(len(paths)):
            recording.add(load(index, with_image=True))
            advance()
        first, lost = read_frame(paths[0]), []
        folder = names[0].rpartition("/")[0] or _source(paths[0], first.extra).parent.name
        scene = folder if first.scene is None else first.scene
        for index, sample in recording.replay(load):
            self._write(paths[index], replace(sample, frame=replace(sample.frame, scene=scene)))
            if sample.frame.world_to_camera is None:
                lost.append(names[index])
            advance()
        return {"scene": scene, "frames": len(paths), "lost": lost[::-1], "objects": recording.listing(names)}

    def _path(self, detection: Path) -> Path:
        return self._out / detection.relative_to(self.detections)

    def _write(self, detection: Path, sample: Sample) -> None:
        """The images that were made for the detection move along with it."""
        path, frame, files, contents = self._path(detection), sample.frame, {}, {}
        for kind, name in frame.files.items():
            if Path(name).name != name:
                files[kind] = relative_path(detection.parent / name, path.parent)
            elif kind == "instances" and sample.instances is not None:
                files[kind], contents[name] = name, encode_image(sample.instances)
            else:
                files[kind], contents[name] = name, detection.with_name(name).read_bytes()
        overlay = path.with_name(path.stem + OVERLAY_SUFFIX)
        if self._overlay and sample.depth is not None:
            image = colour_disparity(1 / sample.depth) // 2 if sample.left is None else sample.left
            contents[overlay.name] = encode_image(draw_detections(image, frame, sample.instances), ".jpg", 90)
        elif path.exists():
            overlay.unlink(missing_ok=True)  # It shows the boxes of the earlier run.
        self._guard.write_frame(
            path, replace(frame, files=files), contents, source=_source(detection, frame.extra)
        )

    def _remove_stale(self, written: set[Path], scenes: list[object]) -> None:
        """Frames that an earlier run wrote for these scenes have other ids and another world."""
        for path in set(find_frames(self._out)) - written:
            if (data := self._guard.own_frame(path)) and data.get("scene") in scenes:
                path.unlink()
                for ending in OWN_ENDINGS:
                    path.with_name(path.stem + ending).unlink(missing_ok=True)

    def _write_listing(self, scenes: list[dict[str, Any]]) -> None:
        """Scenes that other runs wrote into this folder stay listed."""
        path, names = self._out / OBJECTS_FILE, [scene["scene"] for scene in scenes]
        with suppress(UserError, TypeError, KeyError):
            scenes = [scene for scene in read_json(path)["scenes"] if scene["scene"] not in names] + scenes
        self._guard.write(path, json.dumps({"format": OBJECTS_FORMAT, "scenes": scenes}, indent=1).encode())


def _stands_alone(source: Path) -> bool:
    data = read_json(source) if source.suffix.lower() == ".json" else None
    return isinstance(data, dict) and data.keys() >= {"seed", "index"} and "scene" not in data


def _source(detection: Path, extra: dict[str, Any]) -> Path:
    return (detection.parent / str(extra[WRITTEN_BY]["source"])).resolve()
