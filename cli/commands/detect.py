"""`primitivepose detect`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ...system.wording import counted
from ..camera_option import Baseline, CameraCommand, CameraFiles, Check, Rectified, Rescale
from ..failures import note_skipped, raise_failures
from ..network_options import Device, MatcherName, MatcherWeights, Nearest, Threshold, Weights, load_detector
from ..read_options import (
    BagOut,
    BaseFrame,
    DepthFiles,
    DepthScale,
    DisparityFiles,
    DisparityScale,
    Every,
    Topics,
    map_scale,
)
from ..robot_options import Ignore, PoseOption, UsePose, Workspace, parse_numbers


def register(app: typer.Typer) -> None:
    app.command("detect", cls=CameraCommand)(command)


def command(
    out: Annotated[
        Path, typer.Option(metavar="FILE.json|DIR", help="The frame file, or the folder for several.")
    ],
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[LEFT|FOLDER]",
            help="The left or side-by-side image or video, a ROS bag, a frame file, or a folder of these. "
            "With --depth, the colour image to draw on.",
        ),
    ] = None,
    right: Annotated[Path | None, typer.Argument(help="The right image or video.")] = None,
    camera: CameraFiles = None,
    threshold: Threshold = None,
    overlay: Annotated[bool, typer.Option(help="Draw the boxes and masks in NAME.overlay.jpg.")] = True,
    every: Every = 1,
    pose: PoseOption = None,
    use_pose: UsePose = True,
    workspace: Workspace = None,
    ignore: Ignore = None,
    depth: DepthFiles = None,
    depth_scale: DepthScale = None,
    disparity: DisparityFiles = None,
    disparity_scale: DisparityScale = None,
    topics: Topics = None,
    base_frame: BaseFrame = None,
    bag: BagOut = None,
    weights: Weights = None,
    device: Device = None,
    matcher: MatcherName = None,
    matcher_weights: MatcherWeights = None,
    nearest: Nearest = None,
    baseline: Baseline = None,
    rescale: Rescale = False,
    rectified: Rectified = None,
    check: Check = True,
) -> None:
    """Put oriented 3D boxes and masks round the objects in stereo pairs, depth images or frames."""
    from ...detector.running import detect_files
    from ..progress import show_progress

    with show_progress() as show:
        report = detect_files(
            source,
            right,
            out=out,
            camera=camera or None,
            depth=depth,
            disparity=disparity,
            scale=map_scale(depth, depth_scale, disparity, disparity_scale),
            detector=partial(load_detector, weights, device, threshold, matcher, matcher_weights, nearest),
            overlay=overlay,
            every=every,
            baseline=baseline,
            rescale=rescale,
            rectified=rectified,
            check=check,
            rematch=any(option is not None for option in (matcher, matcher_weights, nearest)),
            topics=topics or (),
            base_frame=base_frame,
            bag=bag,
            pose=parse_numbers(pose),
            use_pose=use_pose,
            workspace=parse_numbers(workspace),
            ignore=ignore,
            on_progress=show,
        )
    note_skipped(report.skipped)
    if report.reused:
        typer.echo(f"note: up to date already: {report.reused:,} of {len(report.written):,}", err=True)
    if count := len(report.written):
        boxes = counted(report.boxes, "box", "es")
        typer.echo(f"{boxes} in {report.written[0]}" if count == 1 else f"{boxes} in {count} frames in {out}")
    raise_failures(report.failures)
