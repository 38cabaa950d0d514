"""`primitivepose export-onnx`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ...geometry.errors import UserError
from ..camera_option import Baseline, CameraCommand, CameraFiles, Rescale, parse_size
from ..collector import collector_paused
from ..network_options import MatcherWeights, Nearest, Threshold, Weights


def register(app: typer.Typer) -> None:
    app.command("export-onnx", cls=CameraCommand)(command)


def command(
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The file to write.")],
    size: Annotated[
        str | None, typer.Option(metavar="WxH", help="Of your depth images or views, such as 640x480.")
    ] = None,
    camera: CameraFiles = None,
    baseline: Baseline = None,
    rescale: Rescale = False,
    rectified: Annotated[
        bool, typer.Option("--rectified", help="A raw camera's views will be rectified as `import` does it.")
    ] = False,
    masks: Annotated[bool, typer.Option("--masks", help="A file from depth gives masks too.")] = False,
    boxes: Annotated[int, typer.Option(metavar="N", help="The most boxes for one image.")] = 48,
    weights: Weights = None,
    threshold: Threshold = None,
    matcher_weights: MatcherWeights = None,
    nearest: Nearest = None,
) -> None:
    """Write the detector as an ONNX file: from depth, or with --camera from a rectified pair."""
    from ...detector.export import export_onnx
    from ...stereo.rig import load_rig

    if camera is None and (baseline is not None or rescale):
        raise UserError("--baseline and --rescale change a calibration; give one with --camera")
    sides = parse_size(size)
    with collector_paused():
        difference = export_onnx(
            out,
            sides,
            weights,
            camera=load_rig(camera, sides, baseline=baseline, rescale=rescale) if camera else None,
            masks=masks,
            boxes=boxes,
            threshold=threshold,
            matcher_weights=matcher_weights,
            nearest=nearest,
            rectified=rectified,
        )
    typer.echo(f"On a test scene, ONNX Runtime is within {difference * 1000:.3f} mm of torch.", err=True)
    typer.echo(out)
