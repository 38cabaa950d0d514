"""Frames as torch tensors, and a map-style data set of stored ones."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, get_args

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset, get_worker_info
from torch.utils.data._utils.collate import default_collate_fn_map

from ..geometry.arrays import Array
from ..geometry.errors import UserError, error_context
from ..geometry.shapes import PosedObject, Shape, Symmetry
from .folder import find_frames
from .frame import Frame
from .sample import Sample
from .storage import checked_kinds, load_sample

SHAPES: tuple[str, ...] = get_args(Shape)
SYMMETRIES: tuple[str, ...] = get_args(Symmetry)

Item = dict[str, Any]
Representation = Callable[[Sample], Array]
"""From a sample to an image, such as `partial(sample_representation, kind="normals")`."""


@dataclass(frozen=True, eq=False)
class ObjectTensors:
    """The n objects of a frame. In a batch each tensor gains a first axis and is padded with zeros.

    `id` (n,) is int64 and 0 only in padding; `shape` and `symmetry` (n,) index `SHAPES` and `SYMMETRIES`.
    The rest are float32, as in the frame file, and NaN where that has no value.
    """

    id: Tensor
    shape: Tensor
    symmetry: Tensor
    rotation: Tensor
    translation: Tensor
    size: Tensor
    bbox: Tensor
    occlusion: Tensor
    truncation: Tensor

    def to(self, *args: Any, **kwargs: Any) -> ObjectTensors:
        """`Tensor.to` for each tensor."""
        return ObjectTensors(*(getattr(self, field.name).to(*args, **kwargs) for field in fields(self)))


def _objects_to_tensors(objects: Sequence[PosedObject]) -> ObjectTensors:
    def floats(name: str, *shape: int) -> Tensor:
        values = np.full((len(objects), *shape), np.nan, np.float32)
        for index, obj in enumerate(objects):
            if (value := getattr(obj, name)) is not None:
                values[index] = value
        return torch.from_numpy(values)

    return ObjectTensors(
        id=torch.tensor([obj.id for obj in objects], dtype=torch.int64),
        shape=torch.tensor([SHAPES.index(obj.shape) for obj in objects], dtype=torch.int64),
        symmetry=torch.tensor([SYMMETRIES.index(obj.symmetry) for obj in objects], dtype=torch.int64),
        rotation=floats("rotation", 3, 3),
        translation=floats("translation", 3),
        size=floats("size", 3),
        bbox=floats("bbox", 4),
        occlusion=floats("occlusion"),
        truncation=floats("truncation"),
    )


def _image_to_tensor(image: Array) -> Tensor:
    if image.dtype == np.uint16:  # torch has few operations for it
        image = image.astype(np.int32)
    if image.ndim == 3:  # several times quicker than copying a transposed view
        image = np.stack(cv2.split(image))
    return torch.from_numpy(np.ascontiguousarray(image))


def sample_to_item(
    sample: Sample, kinds: Collection[str] | None = None, representation: Representation | None = None
) -> Item:
    """The `frame`, its `objects` and `intrinsics`, and a tensor for each image, or for each of `kinds`.

    Colour images are uint8 (3, height, width), `instances` is int32, and the rest are as in `Sample`.
    """
    frame = sample.frame
    item: Item = {"frame": frame, "objects": _objects_to_tensors(frame.objects)}
    item["intrinsics"] = torch.from_numpy(frame.camera.matrix.astype(np.float32))
    for kind in checked_kinds(kinds):
        if (image := getattr(sample, kind)) is not None:
            item[kind] = _image_to_tensor(image)
        elif kinds is not None:
            raise UserError(f"the frame has no `{kind}`; leave it out of `kinds=`")
    if representation is not None:
        item["representation"] = _image_to_tensor(representation(sample))
    return item


class StoredFrames(Dataset[Item]):
    """Every frame under a folder, in natural order, as a torch `Dataset` that a plain DataLoader batches.

    An item is a dictionary: `frame`; `objects`, as `ObjectTensors`; `intrinsics`, K (3, 3); `left` and
    `right`, RGB uint8 (3, height, width); and (height, width) maps: `depth` in metres, `disparity` in
    pixels and `confidence` as float32, and `instances` as int32.

    Args:
        folder: A data set.
        kinds: The images to read, such as ["left", "depth"]; by default those that each frame has.
        representation: A function from a `Sample` to an image, which becomes the item's `representation`.
    """

    def __init__(
        self,
        folder: Path | str,
        kinds: Collection[str] | None = None,
        representation: Representation | None = None,
    ) -> None:
        self._kinds = None if kinds is None else checked_kinds(kinds)
        self._representation = representation
        # One array, as forked workers would each end up with a copy of a list of Python objects.
        self._paths = np.array([os.fsencode(path) for path in find_frames(Path(folder).absolute())])
        if not len(self._paths):
            raise UserError(f"there are no frame files under {folder}; check the path")

    def __len__(self) -> int:
        return len(self._paths)

    def path(self, index: int) -> Path:
        """The frame file of an item."""
        return Path(os.fsdecode(self._paths[index]))

    def __getitem__(self, index: int) -> Item:
        no_opencv_threads_in_worker()
        path, kinds = self.path(index), self._kinds
        if kinds is not None and self._representation is not None:
            kinds = [*kinds, "disparity"]
        sample = load_sample(path, kinds)
        if kinds is not None and self._representation is not None and sample.disparity is None:
            sample = load_sample(path, [*kinds, "depth"])
        with error_context(path):
            return sample_to_item(sample, self._kinds, self._representation)


def _collate_objects(batch: list[ObjectTensors], **_: Any) -> ObjectTensors:
    columns = ([getattr(objects, field.name) for objects in batch] for field in fields(ObjectTensors))
    return ObjectTensors(*(pad_sequence(column, batch_first=True) for column in columns))


def no_opencv_threads_in_worker() -> None:
    """In a DataLoader's worker, stop using OpenCV's thread pool, which does not survive a fork."""
    if get_worker_info() is not None:
        cv2.setNumThreads(0)  # 1 would wait for ever to join the pool's threads.


# torch's documented way to teach `default_collate` a type, so that a plain DataLoader works.
default_collate_fn_map[ObjectTensors] = _collate_objects
default_collate_fn_map[Frame] = lambda batch, **_: list(batch)
