"""Writing the detector as an ONNX file: what `primitivepose export-onnx` does."""

from __future__ import annotations

import contextlib
import logging
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.errors import UserError
from ..geometry.shapes import CORNER_SIGNS, PosedObject
from ..geometry.transforms import orbit
from ..geometry.visibility import trace_instances
from ..stereo.matching import check_pixels
from ..system.extras import require_extra
from ..system.files import check_writable, write_atomically
from .detector import check_threshold

if TYPE_CHECKING:
    from .voting.inference.graph import OnnxGraph

OPSET = 18
MAX_BOXES = 128

_TOLERANCE = 0.002  # Metres, and score.


def export_onnx(
    out: Path | str,
    size: tuple[int, int],
    weights: Path | str | None = None,
    *,
    boxes: int = 48,
    threshold: float | None = None,
) -> float:
    """Write the graph for depth images of `size` (width, height), in float32, with room for `boxes`.

    It is first run in ONNX Runtime on a small scene. Returns the largest distance there, in metres, between
    a corner of its boxes and of torch's.
    """
    out = Path(out)
    if out.suffix.lower() != ".onnx":
        raise UserError(f"cannot write {out}; end its name in .onnx")
    if not 1 <= boxes <= MAX_BOXES:
        raise UserError(f"`boxes=` is {boxes}; give 1 to {MAX_BOXES}")
    check_threshold(threshold)
    check_pixels(*size)
    check_writable(out.parent)
    require_extra("onnx", "exporting to ONNX")
    import onnxruntime
    import torch
    from onnxscript import optimizer

    from .voting.inference.graph import INPUTS, OUTPUTS

    graph, example = onnx_graph(size, weights, boxes, threshold), _example(*size)
    tensors = tuple(map(torch.from_numpy, example))
    with _quiet(), torch.no_grad():
        program = torch.onnx.export(
            graph,
            tensors,
            input_names=INPUTS,
            output_names=OUTPUTS,
            opset_version=OPSET,
            optimize=False,
            verbose=False,
        )
        expected = [output.numpy() for output in graph(*tensors)]
    assert program is not None
    # The exporter's whole optimiser would double the time, and gains nothing more in ONNX Runtime.
    optimizer.fold_constants(program.model)
    optimizer.remove_unused_nodes(program.model)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the paths of this computer.
    data = program.model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"])
    difference = _difference(expected, session.run(None, dict(zip(INPUTS, example, strict=True))))
    if not difference < _TOLERANCE:
        raise UserError(
            f"the exported boxes are {difference * 1000:.1f} mm from torch's, so nothing is written; "
            "update torch, onnxscript and onnxruntime"
        )
    write_atomically(out, data)
    return difference


def onnx_graph(
    size: tuple[int, int], weights: Path | str | None = None, boxes: int = 48, threshold: float | None = None
) -> OnnxGraph:
    """The torch module that is exported."""
    from ..learning.folding import fold_normalisation
    from .checkpoints import read_model
    from .voting.inference.graph import OnnxGraph
    from .voting.model import VotingModel

    model = read_model(weights)
    if not isinstance(model, VotingModel):
        raise UserError(f"{weights} is of the {model.preset} preset; only the default one can be exported")
    fold_normalisation(model)
    model.float32_only = True
    kept = model.threshold if threshold is None else threshold
    return OnnxGraph(model, *size, boxes, kept).eval().requires_grad_(False)


def _example(width: int, height: int) -> tuple[Array, Array]:
    """The depth and the intrinsics of three objects on a table."""
    focal = 0.7 * max(width, height)
    camera = Camera(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)
    solids = [
        ("cuboid", (2.0, 2.0, 0.02), (0, 0, -0.01)),
        ("cuboid", (0.12, 0.07, 0.05), (-0.1, 0, 0.025)),
        ("cylinder", (0.07, 0.07, 0.12), (0.05, 0.08, 0.06)),
        ("sphere", (0.08, 0.08, 0.08), (0.1, -0.07, 0.04)),
    ]
    pose = orbit(np.zeros(3), 0.7, 0.5, 0.8)
    objects = [
        PosedObject(
            id=0,
            name=shape,
            shape=shape,  # type: ignore[arg-type]
            symmetry="none",
            size=np.array(size),
            translation=np.array(centre),
        ).transformed(pose)
        for shape, size, centre in solids
    ]
    depth = np.nan_to_num(trace_instances(camera, objects)[0], posinf=0)
    return depth.astype(np.float32), np.array([focal, focal, camera.cx, camera.cy], np.float32)


def _difference(first: Sequence[Array], second: Sequence[Array]) -> float:
    """How far the corners of the better boxes of `first` are from those of their likes in `second`."""
    a, b = (
        (CORNER_SIGNS * size[:, None] / 2) @ rotation.swapaxes(1, 2) + centre[:, None]
        for _, centre, rotation, size, _ in (first, second)
    )
    better = a[first[0] > 0][:3]
    apart = np.linalg.norm(better[:, None, :, None] - b[:, None], axis=4).min(3).max(2)
    return float(apart.min(1).max(initial=0))


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of libraries and operators that the graph does not use."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
