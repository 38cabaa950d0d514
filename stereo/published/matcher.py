"""The authors' checkpoints as a `Matcher`."""

from __future__ import annotations

import hashlib
import io
import logging
import warnings
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...dataset.images import read_bytes
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...learning.devices import choose_device
from ...learning.folding import fold_normalisation
from ..match import Match
from .network import MAX_DISPARITY, AANet

_MEAN = (0.485, 0.456, 0.406)
_DEVIATION = (0.229, 0.224, 0.225)
_TRAINING_HEADS = (
    *(f"aggregation.final_conv.{scale}." for scale in (1, 2)),
    *(f"aggregation.fusions.5.fuse_layers.{scale}." for scale in (1, 2)),
)

logger = logging.getLogger(__name__)


class PublishedMatcher:
    """AANet or AANet+ as its authors run it: float32, a range of 192, no post-processing.

    Asked for a larger range, it matches at the smaller size where 192 is enough, and logs that once.
    """

    native_range = MAX_DISPARITY

    def __init__(self, network: AANet, fingerprint: str, device: torch.device | str = "cpu") -> None:
        fold_normalisation(network.eval())
        self.network = network.requires_grad_(False).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.fingerprint = fingerprint
        self.device = torch.device(device)
        self._said = False

    def __call__(self, left: Array, right: Array, max_disparity: int = MAX_DISPARITY) -> Match:
        if max_disparity <= MAX_DISPARITY:
            return Match(self._run(left, right), None)
        height, width = left.shape[:2]
        size = [max(side * MAX_DISPARITY // max_disparity, 1) for side in (width, height)]
        if not self._said:
            self._said = True
            message = "The published AANet reaches %d px and %d are needed, so it matches at %d x %d."
            logger.warning(message, MAX_DISPARITY, max_disparity, *size)
        small = self._run(*(cv2.resize(view, size, interpolation=cv2.INTER_AREA) for view in (left, right)))
        return Match(cv2.resize(small, (width, height)) * np.float32(width / size[0]), None)

    @torch.inference_mode()
    def _run(self, left: Array, right: Array) -> Array:
        height, width = left.shape[:2]
        top, side = -height % self.network.multiple, -width % self.network.multiple
        mean, deviation = (torch.tensor(values, device=self.device) for values in (_MEAN, _DEVIATION))
        pair = (torch.from_numpy(np.stack([left, right])).to(self.device) / 255 - mean) / deviation
        pair = functional.pad(pair, (0, 0, 0, side, top, 0)).permute(0, 3, 1, 2)
        # Recent GPUs would otherwise convolve with 10-bit mantissas.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            disparity = self.network(pair[:1], pair[1:])[0, top:, :width]
        if not disparity.isfinite().all():
            raise UserError("these weights make the network overflow; use another checkpoint")
        return disparity.contiguous().cpu().numpy()


def load_published(path: Path | str, device: str | None = None) -> PublishedMatcher:
    """The matcher of an AANet or AANet+ checkpoint. No code in the file is run."""
    data = read_bytes(path)
    weights = _unpickle(data, path)
    with torch.random.fork_rng(devices=[]):
        network = AANet(plus=any(key.startswith("feature_extractor.conv_start.") for key in weights))
    wanted = network.state_dict()
    for key in wanted:
        if key.endswith("num_batches_tracked"):
            weights[key] = wanted[key]
    if fault := _fault(weights, wanted):
        raise UserError(f"{path} {fault}; give a whole checkpoint of the authors' AANet or AANet+")
    network.load_state_dict({key: weights[key] for key in wanted})
    return PublishedMatcher(network, hashlib.sha256(data).hexdigest(), choose_device(device))


def _unpickle(data: bytes, path: Path | str) -> dict[str, Any]:
    # Training leaves its best error in the file as a NumPy scalar, under either NumPy's module name.
    scalar = np.float64(0).__reduce__()[0]
    allowed: list[Any] = [(scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]
    allowed += [np.dtype, *(type(np.dtype(code)) for code in ("f2", "f4", "f8", "i4", "i8"))]
    try:
        with torch.serialization.safe_globals(allowed), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            content = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except Exception:  # A damaged pickle can raise anything.
        raise UserError(
            f"{path} is damaged, is no checkpoint, or holds more than tensors and numbers; download it again"
        ) from None
    weights = content.get("state_dict", content) if isinstance(content, dict) else None
    if not isinstance(weights, dict):
        raise UserError(f"{path} holds no state dict; give a checkpoint of the authors' AANet or AANet+")
    return {str(key).removeprefix("module."): value for key, value in weights.items()}


def _fault(weights: dict[str, Any], wanted: dict[str, Tensor]) -> str | None:
    if missing := [key for key in wanted if not isinstance(weights.get(key), Tensor)]:
        return f"lacks {len(missing)} of the network's tensors, such as {missing[0]}"
    for key, model in wanted.items():
        if weights[key].shape != model.shape:
            return f"has {key} of shape {list(weights[key].shape)}, not {list(model.shape)}"
        if not weights[key].isfinite().all():
            return f"has NaN or infinity in {key}"
    if surplus := [key for key in weights if key not in wanted and not key.startswith(_TRAINING_HEADS)]:
        return f"belongs to another variant of the network, which has {surplus[0]}"
    return None
