"""`primitivepose track`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ...system.wording import counted
from .. import network_options, read_options, robot_options
from ..camera_option import Baseline, CameraCommand, CameraFiles, Check, Rectified, Rescale
from ..failures import note_skipped, raise_failures


def register(app: typer.Typer) -> None:
    app.command("track", cls=CameraCommand)(command)


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the frames and the objects.")],
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FOLDER|VIDEO|BAG]",
            help="A folder of frames or stereo pairs, a left or side-by-side video, or a ROS bag. "
            "With --depth, the colour images.",
        ),
    ] = None,
    right: Annotated[Path | None, typer.Argument(help="The right video.")] = None,
    camera: CameraFiles = None,
    estimate_poses: Annotated[
        bool, typer.Option("--estimate-poses", help="Also where the frames have poses of their own.")
    ] = False,
    threshold: network_options.Threshold = None,
    overlay: Annotated[bool, typer.Option(help="Draw the boxes and masks in NAME.overlay.jpg.")] = True,
    every: read_options.Every = 1,
    pose: robot_options.PoseOption = None,
    workspace: robot_options.Workspace = None,
    ignore: robot_options.Ignore = None,
    depth: read_options.DepthFiles = None,
    depth_scale: read_options.DepthScale = None,
    disparity: read_options.DisparityFiles = None,
    disparity_scale: read_options.DisparityScale = None,
    topics: read_options.Topics = None,
    base_frame: read_options.BaseFrame = None,
    bag: read_options.BagOut = None,
    weights: network_options.Weights = None,
    device: network_options.Device = None,
    matcher: network_options.MatcherName = None,
    matcher_weights: network_options.MatcherWeights = None,
    nearest: network_options.Nearest = None,
    baseline: Baseline = None,
    rescale: Rescale = False,
    rectified: Rectified = None,
    check: Check = True,
) -> None:
    """Find the camera's path through a recording, and one steady box for each object."""
    from ..._tracking import track_files
    from ..progress import show_progress

    networks = weights, device, threshold, matcher, matcher_weights, nearest
    with show_progress() as show:
        report = track_files(
            source,
            right,
            out=out,
            camera=camera or None,
            depth=depth,
            disparity=disparity,
            scale=read_options.map_scale(depth, depth_scale, disparity, disparity_scale),
            detector=partial(network_options.load_detector, *networks),
            estimate_poses=estimate_poses,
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
            pose=robot_options.parse_numbers(pose),
            workspace=robot_options.parse_numbers(workspace),
            ignore=ignore,
            on_progress=show,
        )
    note_skipped(report.skipped)
    if report.written:
        typer.echo(f"{counted(report.objects, 'object')} in {counted(len(report.written), 'frame')} in {out}")
    raise_failures(report.failures)
