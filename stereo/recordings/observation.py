"""What the reader gives for each image."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...dataset.draw import OVERLAY_SUFFIX
from ...dataset.frame import Frame
from ...dataset.storage import load_image
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ..pair_check import Pair

MADE_IMAGES = {
    "left": ".rectified-left.jpg",
    "right": ".rectified-right.jpg",
    "depth": ".metric-depth.png",
    "instances": ".instances.png",
}
"""The endings of the images that are written beside a result, where no file holds them yet."""

LOSSLESS_IMAGES = MADE_IMAGES | {"left": ".rectified-left.png"}
"""For results that are tracked, since the tracker reads the left image again."""

OWN_ENDINGS = (OVERLAY_SUFFIX, *MADE_IMAGES.values(), LOSSLESS_IMAGES["left"])

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Observation:
    """One moment of a recording, rectified and in metres.

    Attributes:
        frame: Its camera, the scales of its `files`, and any pose, stamp and scene. It has no objects.
        pair: The checked stereo pair, if that is what was measured.
        depth: Otherwise z in metres, float32 (height, width) with NaN for no value. A photo has neither.
        left: The RGB image that goes with the depth, or the photo, if it is in memory.
        name: The relative path of its frame file, such as "walk/000012.json".
        source: The file that it was read from.
        files: The files, by kind, that hold its images just as `frame` describes them.
    """

    frame: Frame
    pair: Pair | None = None
    depth: Array | None = None
    left: Array | None = None
    name: str = "frame.json"
    source: Path | None = None
    files: dict[str, Path] = field(default_factory=dict)

    @property
    def unstored(self) -> dict[str, Array]:
        """The images, by kind, that none of its `files` holds."""
        images = {"left": self.pair.left, "right": self.pair.right} if self.pair else {"left": self.left}
        if "disparity" not in self.files:
            images = {"depth": self.depth} | images
        return {kind: image for kind, image in images.items() if image is not None and kind not in self.files}

    def image(self) -> Array | None:
        """The left view as RGB uint8, read from its file if need be; None if there is none."""
        if self.pair is not None:
            return self.pair.left
        if self.left is not None or "left" not in self.files:
            return self.left
        path = self.files["left"]
        try:
            return load_image(path, replace(self.frame, files={"left": path.name}), "left")
        except UserError:
            logger.warning("%s is missing, damaged or of another size, so only the depth is used.", path)
            return None
