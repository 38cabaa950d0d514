"""A sample on disk: a frame file and the images beside it. Uses OpenCV, so not inside Blender."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

import numpy as np

from ..geometry.arrays import Array
from ..geometry.errors import UserError
from ..system.files import commit_files
from .formats.encoding import SAMPLE_KINDS, SampleEncoder
from .frame import NEGATIVE, Frame, read_frame
from .images import read_image, read_integers, read_scaled, stored_size
from .sample import Sample


def load_sample(path: Path | str, kinds: Collection[str] | None = None) -> Sample:
    """Read a frame file with its images.

    Args:
        path: The frame file.
        kinds: Which of "left", "right", "disparity", "depth", "instances" and "confidence"; by default all.

    Returns:
        The frame and its arrays, as `Sample` describes them. A kind that the frame lacks is None.
    """
    frame = read_frame(path)
    wanted = [kind for kind in checked_kinds(kinds) if kind in frame.files]
    return Sample(frame, **{kind: load_image(Path(path), frame, kind) for kind in wanted})


def load_image(path: Path, frame: Frame, kind: str) -> Array:
    """One of the `files` of the frame stored at `path`, as `Sample` holds it; unknown kinds as RGB."""
    file, camera = path.parent / frame.files[kind], frame.camera

    def check_size(width: int, height: int) -> None:
        if (width, height) != (camera.width, camera.height):
            raise UserError(
                f"{file} is {width} x {height}, but the camera in {path.name} is "
                f"{camera.width} x {camera.height}; give the image that belongs to this frame"
            )

    if (size := stored_size(file)) and size[0] * size[1] > camera.width * camera.height:
        check_size(*size)  # Decoding it could take gigabytes.
    if kind == "depth":
        image = read_scaled(file, frame.depth_scale)
        image[image <= 0] = np.nan
    elif kind in ("disparity", NEGATIVE):
        image = read_scaled(file, frame.disparity_scale)
    elif kind == "instances":
        image = read_integers(file)
    elif kind == "confidence":
        image = read_integers(file) / np.float32(255)
    else:
        image = read_image(file)
    check_size(image.shape[1], image.shape[0])
    if kind == "disparity" and NEGATIVE in frame.files:
        return np.where(np.isnan(image), -load_image(path, frame, NEGATIVE), image)
    return image


def save_sample(
    path: Path | str, sample: Sample, kinds: Collection[str] | None = None, *, png: bool = False
) -> Frame:
    """Write the frame file `path` and the sample's images beside it: all of them or none.

    Args:
        path: The frame file, such as "set/000000.json".
        sample: The frame and its arrays.
        kinds: Which images to write, as in `load_sample`; by default all that the sample has.
        png: Store the views losslessly, and not as JPEG.

    Returns:
        The frame as written, with its `files` and scales.
    """
    encoder = SampleEncoder(Path(path).name, png=png)
    frame = encoder.add_sample(sample, checked_kinds(kinds))
    commit_files(Path(path).parent, encoder.finish(frame))
    return read_frame(path)


def checked_kinds(kinds: Collection[str] | None) -> list[str]:
    """Kinds of image in the order of `SAMPLE_KINDS`; None means all of them."""
    kinds = SAMPLE_KINDS if kinds is None else [kinds] if isinstance(kinds, str) else kinds
    for kind in kinds:
        if kind not in SAMPLE_KINDS:
            raise UserError(f"there is no kind of image {kind!r}; use {', '.join(SAMPLE_KINDS)}")
    return [kind for kind in SAMPLE_KINDS if kind in kinds]
