"""Writing the detector as an ONNX file: what `primitivepose export-onnx` does."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..geometry.camera import Camera
from ..geometry.errors import UserError
from ..stereo.match import is_published
from ..stereo.matcher import load_matcher
from ..stereo.matching import check_pixels, choose_range
from ..stereo.pair_check import Pair, measure_alignment
from ..stereo.rig import CameraSource, load_rig
from ..system.extras import require_extra
from ..system.files import check_writable, write_atomically
from .detector import check_threshold
from .onnx.check import box_difference, example_depth, example_pair

if TYPE_CHECKING:
    from ..stereo.compact.matcher import CompactMatcher
    from .voting.model import VotingModel

MAX_BOXES = 128

_TOLERANCE = 0.002  # Metres.


def export_onnx(
    out: Path | str,
    size: tuple[int, int] | None = None,
    weights: Path | str | None = None,
    *,
    camera: CameraSource | None = None,
    masks: bool = False,
    boxes: int = 48,
    threshold: float | None = None,
    matcher_weights: Path | str | None = None,
    nearest: float | None = None,
    rectified: bool = False,
) -> float:
    """Write one ONNX file, in float32, from a depth image or a rectified pair to boxes and masks.

    It is first run in ONNX Runtime on a small scene.

    Args:
        out: The file to write.
        size: (width, height) of the depth images, or of each view if the calibration does not say.
        weights: A file from training. By default the shipped model.
        camera: A stereo camera, as for `load_rig`. The file then takes its rectified views in place of
            depth, and gives masks and depth too.
        masks: A file from depth gives `instances` too.
        boxes: How many rows each output has.
        threshold: The lowest score to keep, from 0 to 1. By default the model's own.
        matcher_weights: For pairs, a file from `train_matcher`.
        nearest: For pairs, the nearest depth to match, in metres.
        rectified: The views will be rectified as this package does it, if the calibration is of raw ones.

    Returns:
        The largest distance on that scene, in metres, between a corner of its boxes and of torch's.
    """
    out = Path(out)
    if out.suffix.lower() != ".onnx":
        raise UserError(f"cannot write {out}; end its name in .onnx")
    if not 1 <= boxes <= MAX_BOXES:
        raise UserError(f"`boxes=` is {boxes}; give 1 to {MAX_BOXES}")
    check_threshold(threshold)
    if camera is None and (matcher_weights is not None or nearest is not None or rectified):
        raise UserError("`matcher_weights=`, `nearest=` and `rectified=True` are for pairs; give `camera=`")
    if is_published(matcher_weights):
        raise UserError("the published matchers cannot be exported; leave out `matcher_weights=`")
    seen = _camera(camera, size, rectified)
    reach = None if camera is None else _disparity_range(seen, nearest)
    check_writable(out.parent)
    require_extra("onnx", "exporting to ONNX")
    import onnxruntime
    import torch

    from .onnx.graph import DepthGraph, PairGraph
    from .onnx.translation import to_onnx

    graph: DepthGraph | PairGraph
    graph = DepthGraph(_model(weights), seen, boxes, threshold, masks or reach is not None)
    if reach is None:
        example, metadata = example_depth(seen.width, seen.height), {}
    else:
        graph = PairGraph(graph, _matcher(matcher_weights), seen, *reach)
        example = example_pair(seen, reach[1])
        metadata = {"camera": json.dumps(asdict(seen)), "disparity_range": json.dumps(reach)}
    tensors = [torch.from_numpy(array) for array in example]
    expected = [output.numpy() for output in graph.eval().requires_grad_(False)(*tensors)]
    data = to_onnx(graph, tensors, metadata)
    session = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"])
    difference = box_difference(expected, session.run(None, dict(zip(graph.inputs, example, strict=True))))
    if not difference < _TOLERANCE:
        raise UserError(
            f"the exported boxes are {difference * 1000:.1f} mm from torch's, so nothing is written; "
            "update torch, onnxscript and onnxruntime"
        )
    write_atomically(out, data)
    return difference


def _camera(source: CameraSource | None, size: tuple[int, int] | None, rectified: bool) -> Camera:
    """That of the rectified views; for depth, one that has only a size."""
    if source is not None:
        rig = load_rig(source, size)
        if rig.camera.baseline is None:
            raise UserError("the camera has no baseline; give a stereo camera, or for depth only `size=`")
        if not rectified:
            rig.check_rectified_camera()
        camera = rig.stated or rig.camera
    elif size is not None:
        camera = Camera(*size, 1, 1, 0, 0)
    else:
        raise UserError("give `size=` for a file that takes depth, or `camera=` for one that takes a pair")
    check_pixels(camera.width, camera.height)
    return camera


def _disparity_range(camera: Camera, nearest: float | None) -> tuple[int, int]:
    """The one that `detect` searches in a pair that tells it nothing."""
    blank = np.zeros((camera.height, camera.width, 3), np.uint8)
    return choose_range(Pair(blank, blank, camera, measure_alignment(blank, blank), False), nearest=nearest)


def _model(weights: Path | str | None) -> VotingModel:
    from ..learning.folding import fold_normalisation
    from .checkpoints import read_model
    from .voting.model import VotingModel

    model = read_model(weights)
    if not isinstance(model, VotingModel):
        raise UserError(f"{weights} is of the {model.preset} preset; only the default one can be exported")
    fold_normalisation(model)
    model.float32_only = True
    return model


def _matcher(weights: Path | str | None) -> CompactMatcher:
    import torch

    from ..stereo.compact.matcher import CompactMatcher

    matcher = load_matcher(weights=weights, device="cpu")
    assert isinstance(matcher, CompactMatcher)
    matcher.dtype = torch.float32
    return matcher
