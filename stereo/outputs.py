"""The files that can be written from a matched pair."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from ..dataset.images import DEPTH_SCALE, DISPARITY_SCALE, write_image, write_scaled
from ..geometry.errors import UserError
from ..system.files import check_writable, write_atomically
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


def check_outputs(outputs: Mapping[str, Path], inputs: Iterable[Path | str], has_camera: bool) -> None:
    """Refuse, before any work, names that cannot be written or that would overwrite an input."""
    taken = {Path(path).resolve() for path in inputs}
    for kind, path in outputs.items():
        if path.suffix.lower() not in OUTPUT_SUFFIXES[kind] or path.is_dir():
            raise UserError(
                f"cannot write the {kind} to {path}; end its name in {', '.join(OUTPUT_SUFFIXES[kind])}"
            )
        if kind in ("depth", "points") and not has_camera:
            raise UserError(f"the {kind} file needs the calibration; give it with --camera")
        if path.resolve() in taken:
            raise UserError(f"{path} is also an input or another output; give the {kind} its own name")
        check_writable(path.parent)
        taken.add(path.resolve())


def write_outputs(result: StereoResult, outputs: Mapping[str, Path]) -> None:
    """Write a file for each kind in `OUTPUT_SUFFIXES` that `outputs` names."""
    if "confidence" in outputs and result.confidence is None:
        raise UserError("the published AANet gives no confidence; leave out --confidence")
    if outputs.get("disparity", Path()).suffix.lower() == ".png" and (result.disparity < -1).mean() > 0.001:
        raise UserError("the disparity is negative in places, which a PNG cannot hold; write .npy or .pfm")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda kind: _write(result, kind, outputs[kind]), outputs))


def _write(result: StereoResult, kind: str, path: Path) -> None:
    png = path.suffix.lower() == ".png"
    if kind == "disparity":
        scale = write_scaled(
            path, np.maximum(result.disparity, 0) if png else result.disparity, DISPARITY_SCALE
        )
        if scale and scale != DISPARITY_SCALE:
            logger.warning("%s holds disparity x %g, as the usual x 256 would overflow.", path, 1 / scale)
    elif kind == "depth":
        depth = result.depth
        # Depth PNGs are read as millimetres everywhere, so one far pixel must not change the scale.
        if png and (far := depth > 65535 * DEPTH_SCALE).any():
            logger.warning(
                "%s has no value at %d pixels beyond 65.5 m; .npy and .pfm hold them.", path, far.sum()
            )
            depth = np.where(far, np.float32(np.nan), depth)
        write_scaled(path, depth, DEPTH_SCALE)
    elif kind == "confidence" and result.confidence is not None:
        if png:
            write_image(path, np.rint(result.confidence * 255).astype(np.uint8))
        else:
            write_scaled(path, result.confidence, 1 / 65535)
    elif kind == "preview":
        write_image(path, colour_disparity(result.disparity))
    elif kind == "left":
        write_image(path, result.pair.left)
    elif kind == "points":
        write_atomically(path, encode_point_cloud(result.depth, result.pair.left, result.camera))
