"""The detector and the tracker together: live, and on recordings."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from ._tracked_folder import TrackedFolder, TrackingReport
from .dataset.images import to_rgb
from .dataset.sample import Sample
from .detector.detections import Detections
from .detector.detector import Detector
from .detector.hints import Hints, Pose
from .detector.results import ResultWriter
from .detector.running import write_detections
from .geometry.arrays import Array
from .geometry.errors import UserError
from .geometry.shapes import PosedObject
from .stereo.recordings.observation import LOSSLESS_IMAGES
from .stereo.recordings.options import ReadOptions
from .stereo.recordings.reader import Reader
from .stereo.recordings.ros.writing import check_bag, write_bag
from .stereo.rig import CameraSource
from .system.locks import locked_folder
from .system.progress import OnProgress
from .tracking.scene import SceneTracker


class Tracker:
    """Follows the camera and the objects of one scene, live. Make one, and call it for every frame in order.

    An object keeps its `id`, and its box is fused over the views so far. It appears with its second detection
    at the earliest. Without poses, the world's z is up from the support of the first frame, which is z = 0.

    Args:
        detector: By default the shipped one, which is loaded on the first call.
    """

    def __init__(self, detector: Detector | None = None) -> None:
        self._detector, self._scene, self._lost = detector, SceneTracker(), False

    def __call__(
        self,
        left: Array | None = None,
        right: Array | None = None,
        camera: CameraSource | None = None,
        *,
        depth: Array | None = None,
        disparity: Array | None = None,
        scale: float | None = None,
        rectified: bool | None = None,
        check: bool = True,
        pose: Pose | None = None,
        workspace: ArrayLike | None = None,
        ignore: Array | None = None,
    ) -> Detections:
        """Detect in the next frame, and track. The arguments are those of `Detector.segment`, but for these.

        Args:
            left: With `depth` or `disparity`, the RGB or grey image of the same pixels, which makes poses and
                boxes more exact.
            pose: The camera in the robot's base frame. Where it is left out, it is estimated.

        Returns:
            The tracked `objects` that fall in the image, hidden ones too, in the camera frame, and masks with
            their ids. While the camera is lost there are none, and `frame.world_to_camera` is None.
        """
        self._detector = self._detector or Detector()
        has_map = depth is not None or disparity is not None
        found = self._detector.segment(
            None if has_map else left,
            right,
            camera,
            depth=depth,
            disparity=disparity,
            scale=scale,
            rectified=rectified,
            check=check,
            pose=pose,
            workspace=workspace,
            ignore=ignore,
        )
        return self.update(replace(found, left=left) if has_map else found)

    def update(self, detections: Sample) -> Detections:
        """Track what was detected in the next frame, by a `Detector` or by anything else.

        Args:
            detections: A sample with `depth` and the frame's `objects`. Its `left` image, `instances`,
                `support` and `world_to_camera` are used if it has them.

        Returns:
            As a call does.
        """
        camera, left = detections.frame.camera, detections.left
        for kind in ("left", "depth", "instances"):
            image = getattr(detections, kind)
            if image is not None and image.shape[:2] != (camera.height, camera.width):
                raise UserError(
                    f"`{kind}` has the shape {image.shape}, and the camera is {camera.width} x"
                    f" {camera.height}; give images of the same pixels"
                )
        result = self._scene.update(replace(detections, left=None if left is None else to_rgb([left])[0]))
        self._lost = result.frame.world_to_camera is None
        return Detections(**vars(result))

    @property
    def objects(self) -> list[PosedObject]:
        """Every object that is there now, in view or not, in the world frame."""
        return self._scene.objects()

    @property
    def lost(self) -> bool:
        """Whether the last frame's pose could not be found. Tracking resumes when a known view returns."""
        return self._lost


def track_files(
    source: Path | str | None = None,
    right: Path | str | None = None,
    *,
    out: Path | str,
    camera: CameraSource | None = None,
    depth: Path | str | None = None,
    disparity: Path | str | None = None,
    scale: float | None = None,
    detector: Detector | Callable[[], Detector] = Detector,
    estimate_poses: bool = False,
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
    workspace: ArrayLike | None = None,
    ignore: Array | Path | str | None = None,
    on_progress: OnProgress | None = None,
) -> TrackingReport:
    """Write a recording's frames with the camera's pose and one steady box for each object.

    Unlike a `Tracker`, it has hindsight: every frame gets the boxes that all the views agree on. The
    arguments are those of `detect_files`, but for these.

    Args:
        source: A folder of frames or images, a video or a ROS bag. Each `scene`, video, bag or subfolder is
            tracked on its own.
        out: A folder. It also gets `tracked_objects.json`, with the objects in the world frame.
        estimate_poses: Estimate the camera's poses even where the frames have their own.
        on_progress: Called with the frames done and their total, first for detecting and then for tracking.

    Returns:
        The files `written`, the number of `objects`, the frames that were `lost`, and the `failures`.
    """
    out = Path(out)
    if estimate_poses and (pose is not None or base_frame is not None):
        raise UserError("`estimate_poses=True` would not use `pose=` or `base_frame=`; give only one of them")
    if bag is not None:
        check_bag(bag)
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
    hints = Hints.of(pose, workspace, ignore, use_pose=not estimate_poses)
    reader = Reader(source, right, options, out=out)
    folder = TrackedFolder(out, reader, overlay)
    with locked_folder(out):
        with ResultWriter(reader, folder.detections, overlay=False, endings=LOSSLESS_IMAGES) as writer:
            detected = write_detections(reader, detector, hints, writer, on_progress)
        report = folder.track(detected, estimate_poses, on_progress)
        shutil.rmtree(folder.detections, ignore_errors=True)
    if bag is not None and report.written:
        write_bag(report.written, bag)
    return report
