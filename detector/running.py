"""From a user's files to frame files with boxes: what `primitivepose detect` does."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from numpy.typing import ArrayLike

from ..geometry.arrays import Array
from ..geometry.errors import UserError
from ..stereo import matching
from ..stereo.recordings import maps, observation
from ..stereo.recordings.observation import Observation
from ..stereo.recordings.options import ReadOptions
from ..stereo.recordings.reader import Failure, Reader
from ..stereo.recordings.ros.writing import check_bag, write_bag
from ..stereo.rig import CameraSource
from ..system.progress import OnProgress
from .detector import Detector
from .hints import Hints, Pose
from .results import ResultWriter
from .reuse import Origins, input_digest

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
    failures: list[Failure] = field(default_factory=list)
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
    rematch: bool = False,
    topics: Sequence[str] = (),
    base_frame: str | None = None,
    bag: Path | str | None = None,
    pose: Pose | None = None,
    use_pose: bool = True,
    workspace: ArrayLike | None = None,
    ignore: Array | Path | str | None = None,
    on_progress: OnProgress | None = None,
) -> DetectionReport:
    """Write a frame file with boxes and masks for each frame, pair, video frame or map.

    Only earlier detections are written over, and those of the same pixels, weights and settings are kept,
    so the same call resumes. An input that fails is reported and the rest go on.

    Args:
        source: A frame file, a left or side-by-side image or video, a ROS bag, or a folder of these. With
            `depth` or `disparity`, their colour images, if any.
        right: The right image or video.
        out: A folder, or a .json file for a single frame.
        camera: The calibration, as for `load_rig`. Frames bring their own.
        depth: A depth file, or a folder of them.
        disparity: A disparity file, or a folder of them.
        scale: The metres or pixels in one unit of those maps.
        detector: A `Detector`, or a function that makes one while the first files are read.
        overlay: Also draw the boxes in NAME.overlay.jpg.
        every: Take each Nth frame of a video.
        baseline: Metres, in place of the calibration's.
        rescale: The images were scaled from the calibration's size.
        rectified: Whether the images are rectified. By default a pair's rows tell.
        check: Refuse pairs that are swapped or do not line up.
        rematch: Match each frame's pair with the detector's matcher, even if it stores a disparity.
        topics: A ROS bag's image topics, where there is a choice.
        base_frame: Take the camera's poses from a ROS bag's /tf, in this frame.
        bag: Also write the boxes as a ROS bag: .mcap, .db3 or .bag.
        pose: The pose of a camera that stands still, as for `Detector.segment`, in place of the frames' own.
        use_pose: Take the direction of up from a frame's `world_to_camera`.
        workspace: As for `Detector.segment`.
        ignore: Pixels to leave out of every image: an array, or an image file that is black elsewhere.
        on_progress: Called with the frames done and their total.

    Returns:
        The files `written`, the number of `boxes` in them, and the `failures`.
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
        disparity,
        scale,
        rematch,
        topics,
        base_frame,
    )
    hints = Hints.of(pose, workspace, ignore, use_pose)
    if bag is not None:
        check_bag(bag)
    reader = Reader(source, right, options, out=out)
    with ResultWriter(reader, out, overlay) as writer:
        report = write_detections(reader, detector, hints, writer, on_progress)
    if bag is not None and report.written:
        write_bag(report.written, bag)
    return report


def write_detections(
    reader: Reader,
    detector: Detector | Callable[[], Detector],
    hints: Hints,
    writer: ResultWriter,
    on_progress: OnProgress | None,
) -> DetectionReport:
    """One thread reads ahead and others write behind, so that this one only runs the networks."""
    report = DetectionReport(skipped=reader.skipped, failures=reader.failures)
    inputs = ((observed, input_digest(observed)) for observed in reader)
    writing: deque[tuple[Observation, int, Future[None] | None]] = deque()

    def finish_oldest() -> None:
        observed, boxes, write = writing.popleft()
        try:
            if write is not None:
                write.result()
            report.written.append(writer.path(observed.name))
            report.boxes += boxes
        except UserError as error:
            report.failures.append(Failure.of(writer.path(observed.name), error))
        if on_progress is not None:
            on_progress(len(report.written) + len(report.failures) + len(report.skipped), reader.total)

    with ThreadPoolExecutor(1) as ahead, ThreadPoolExecutor(_WRITERS) as behind, _each_note_once():
        reading = deque(ahead.submit(lambda: next(inputs, None)) for _ in range(_AHEAD))
        detector = detector if isinstance(detector, Detector) else detector()
        origins = Origins(detector, hints)
        while (read := reading.popleft().result()) is not None:
            reading.append(ahead.submit(lambda: next(inputs, None)))
            observed, origin = read[0], origins.of(*read)
            writer.lock()
            if (boxes := writer.boxes_already_found(observed, origin)) is not None:
                report.reused += 1
                writing.append((observed, boxes, None))
            else:
                found = detector.detect(observed, hints)
                writing.append(
                    (observed, len(found.objects), behind.submit(writer.write, observed, found, origin))
                )
            if len(writing) > _AHEAD:
                finish_oldest()
        while writing:
            finish_oldest()
    return report


@contextmanager
def _each_note_once() -> Iterator[None]:
    """Let each kind of note through once, not for every frame."""
    noted: set[object] = set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.msg not in noted
        noted.add(record.msg)
        return new

    loggers = matching.logger, observation.logger, maps.logger
    for logger in loggers:
        logger.addFilter(is_new)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_new)
