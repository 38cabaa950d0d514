"""Brégier's distance between poses of a rigid object, and what is built on it. See docs/pose-distance.md."""

from .add import add_error, adds_error
from .arrays import as_poses
from .index import PoseIndex
from .merging import MergedPoses, merge_boxes, merge_poses
from .space import PoseSpace

__all__ = [
    "MergedPoses",
    "PoseIndex",
    "PoseSpace",
    "add_error",
    "adds_error",
    "as_poses",
    "merge_boxes",
    "merge_poses",
]
