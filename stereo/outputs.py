"""The files that can be written from a matched pair."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from ..dataset.images import DEPTH_SCALE, DISPARITY_SCALE, encode_image, encode_map
from ..dataset.outputs import OutputGuard
from ..geometry.errors import UserError
from .matching import StereoResult
from .preview import colour_disparity, encode_point_cloud

_MAPS = (".npy", ".pfm", ".png")
_IMAGES = (".png", ".jpg", ".jpeg")
OUTPUT_SUFFIXES = {
    "disparity": _MAPS,
    "depth": _MAPS,
    "confidence": _MAPS,
    "preview": _IMAGES,
    "left": _IMAGES,
    "points": (".ply",),
}

logger = logging.getLogger(__name__)


def check_outputs(outputs: Mapping[str, Path], guard: OutputGuard, has_camera: bool) -> None:
    """Refuse, before any work, the files that cannot or may not be written."""
    for kind, path in outputs.items():
        if path.suffix.lower() not in OUTPUT_SUFFIXES[kind]:
            endings = ", ".join(OUTPUT_SUFFIXES[kind])
            raise UserError(f"cannot write the {kind} to {path}; end its name in {endings}")
        if kind in ("depth", "points") and not has_camera:
            raise UserError(f"the {kind} file needs the calibration; give it with `camera=`")
    guard.check(*outputs.values())


def write_outputs(result: StereoResult, outputs: Mapping[str, Path], guard: OutputGuard) -> None:
    """Write a file for each kind in `OUTPUT_SUFFIXES` that `outputs` names; none if one cannot be made."""
    with ThreadPoolExecutor(4) as pool:
        contents = list(pool.map(lambda kind: _encode(result, kind, outputs[kind]), outputs))
    for path, data in zip(outputs.values(), contents, strict=True):
        guard.write(path, data)


def _encode(result: StereoResult, kind: str, path: Path) -> bytes:
    png = path.suffix.lower() == ".png"
    if kind == "disparity":
        if png and (result.disparity < -1).mean() > 0.001:
            raise UserError(
                "the disparity is negative in places, which a PNG cannot hold; write .npy or .pfm"
            )
        disparity = np.maximum(result.disparity, 0) if png else result.disparity
        data, scale = encode_map(disparity, path, DISPARITY_SCALE)
        if scale and scale != DISPARITY_SCALE:
            logger.warning("%s holds disparity x %g, as the usual x 256 would overflow.", path, 1 / scale)
        return data
    if kind == "depth":
        depth = result.depth
        # Depth PNGs are read as millimetres everywhere, so one far pixel must not change the scale.
        if png and (far := depth > 65535 * DEPTH_SCALE).any():
            logger.warning(
                "%s has no value at %d pixels beyond 65.5 m; .npy and .pfm hold them.", path, far.sum()
            )
            depth = np.where(far, np.float32(np.nan), depth)
        return encode_map(depth, path, DEPTH_SCALE)[0]
    if kind == "confidence":
        if result.confidence is None:
            raise UserError("the published AANet gives no confidence; leave out `confidence=`")
        if png:
            return encode_image(np.rint(result.confidence * 255).astype(np.uint8))
        return encode_map(result.confidence, path, 1 / 65535)[0]
    if kind == "points":
        return encode_point_cloud(result.depth, result.pair.left, result.camera)
    return encode_image(
        result.pair.left if kind == "left" else colour_disparity(result.disparity), path.suffix
    )
