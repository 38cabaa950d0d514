"""`primitivepose export-onnx`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ..camera_option import parse_size


def register(app: typer.Typer) -> None:
    app.command("export-onnx")(command)


def command(
    size: Annotated[str, typer.Option(metavar="WxH", help="Of your depth images, such as 640x480.")],
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The file to write.")],
    weights: Annotated[Path | None, typer.Option(metavar="FILE", help="From `train detector`.")] = None,
    boxes: Annotated[int, typer.Option(metavar="N", help="How many boxes are tried in each image.")] = 48,
    threshold: Annotated[
        float | None, typer.Option(help="The lowest score to keep, 0 to 1.", show_default="the model's")
    ] = None,
) -> None:
    """Write the detector, from depth to boxes, as an ONNX file."""
    from ...detector.export import export_onnx

    sides = parse_size(size)
    assert sides is not None
    difference = export_onnx(out, sides, weights, boxes=boxes, threshold=threshold)
    typer.echo(f"On a test scene, ONNX Runtime is within {difference * 1000:.3f} mm of torch.", err=True)
    typer.echo(out)
