"""Frame files as observations."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ...dataset.files import read_json
from ...dataset.folder import DETECTION_KEYS, RELEASED_DETECTION, WRITTEN_BY
from ...dataset.formats.encoding import CHECKSUMS
from ...dataset.frame import NEGATIVE, frame_from_dict
from ...dataset.images import check_stored_pixels
from ...dataset.storage import load_image
from ...geometry.errors import UserError
from ..matching import MAX_PIXELS, check_pixels
from ..pair_check import prepare_pair
from ..rectification import Rig
from .depth_units import depth_in_metres, disparity_in_metres
from .observation import Observation
from .options import ReadOptions

_DROPPED_KEYS = {"objects", "support", "annotation", *DETECTION_KEYS}
"""Labels and an earlier run's results. They are dropped unparsed, so they can neither help nor stop a run."""

_DROPPED_KEYS |= {CHECKSUMS, RELEASED_DETECTION, WRITTEN_BY}
_IMAGE_KINDS = ("left", "right", "disparity", NEGATIVE, "depth", "confidence")
_MATCHED_KINDS = ("disparity", NEGATIVE, "confidence")


def observe_frame(path: Path, options: ReadOptions) -> Observation:
    """A frame is read by its disparity, else its pair, else its depth. Its pose, stamp and own keys stay."""
    data = read_json(path)
    if isinstance(data, dict):
        data = {key: value for key, value in data.items() if key not in _DROPPED_KEYS}
    frame = frame_from_dict(data)
    camera = frame.camera
    check_pixels(camera.width, camera.height)
    files = {kind: path.parent / frame.files[kind] for kind in _IMAGE_KINDS if kind in frame.files}
    for file in files.values():
        check_stored_pixels(file, MAX_PIXELS)
    stereo = camera.baseline is not None or "depth" not in files
    has_pair = stereo and files.keys() >= {"left", "right"}
    if options.rematch:
        if not has_pair:
            raise UserError("it has no stereo pair to match; leave out the matcher's options")
        files = {kind: file for kind, file in files.items() if kind not in _MATCHED_KINDS}
        frame = replace(frame, disparity_scale=None)
    if stereo and "disparity" in files:
        depth = disparity_in_metres(load_image(path, frame, "disparity"), camera, 1.0)
    elif has_pair:
        left, right = (load_image(path, frame, kind) for kind in ("left", "right"))
        return Observation(frame, prepare_pair(left, right, Rig(camera), check=options.check), files=files)
    elif "depth" in files:
        scaled = frame.depth_scale is not None or files["depth"].suffix.lower() == ".png"
        hint = "`depth_scale` must be the metres in one unit" if scaled else "store it in metres"
        depth = depth_in_metres(load_image(path, frame, "depth"), 1.0 if scaled else None, hint)
    else:
        raise UserError("its `files` hold no `disparity`, `left` and `right`, or `depth`; add one of these")
    return Observation(frame, depth=depth, files=files)
