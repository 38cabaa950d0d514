"""Frame files as observations."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ...dataset.encoding import NEGATIVE
from ...dataset.files import read_json
from ...dataset.frame import frame_from_dict
from ...dataset.storage import load_image
from ...geometry.errors import UserError
from ..matching import check_pixels
from ..pair_check import prepare_pair
from ..rectification import Rig
from .depth_units import depth_in_metres, disparity_in_metres
from .observation import Observation
from .options import ReadOptions

_READ_KEYS = ("format", "camera", "files", "depth_scale", "disparity_scale")
_IMAGE_KINDS = ("left", "right", "disparity", NEGATIVE, "depth", "confidence")
_MATCHED_KINDS = ("disparity", NEGATIVE, "confidence")


def observe_frame(path: Path, options: ReadOptions) -> Observation:
    """A frame is read by its disparity, else its pair, else its depth."""
    data = read_json(path)
    # Labels are dropped unparsed, so they can neither help the detector nor stop it.
    frame = frame_from_dict({k: data[k] for k in _READ_KEYS if k in data} if isinstance(data, dict) else data)
    camera = frame.camera
    check_pixels(camera.width, camera.height)
    files = {kind: path.parent / frame.files[kind] for kind in _IMAGE_KINDS if kind in frame.files}
    stereo = camera.baseline is not None or "depth" not in files
    has_pair = stereo and files.keys() >= {"left", "right"}
    if options.rematch:
        if not has_pair:
            raise UserError("it has no stereo pair to match; leave out the matcher's options")
        files = {kind: file for kind, file in files.items() if kind not in _MATCHED_KINDS}
        frame = replace(frame, disparity_scale=None)
    if stereo and "disparity" in files:
        depth = disparity_in_metres(load_image(path, frame, "disparity"), camera)
    elif has_pair:
        left, right = (load_image(path, frame, kind) for kind in ("left", "right"))
        return Observation(frame, prepare_pair(left, right, Rig(camera), check=options.check), files=files)
    elif "depth" in files:
        scaled = files["depth"].suffix.lower() == ".png"
        hint = "`depth_scale` must be the metres in one unit" if scaled else "store it in metres"
        depth = depth_in_metres(load_image(path, frame, "depth"), 1.0 if scaled else None, hint)
    else:
        raise UserError("its `files` hold no `disparity`, `left` and `right`, or `depth`; add one of these")
    return Observation(frame, depth=depth, files=files)
