"""Pairs as cameras record them: two images, one side-by-side image, or video of either kind."""

from __future__ import annotations

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from ...dataset.images import read_deep_image, to_8_bits
from ...geometry.arrays import Array
from ...geometry.errors import UserError

VIDEO_SUFFIXES = (".mp4", ".avi", ".mkv", ".mov", ".m4v", ".webm", ".mpg", ".mpeg", ".mts", ".wmv")
SDK_SUFFIXES = (".svo", ".svo2")

# FFmpeg would print its own complaints beside our message. OpenCV reads this once, on first use.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
_LOGGING = getattr(cv2.utils, "logging", cv2)  # OpenCV has moved these functions since 4.11.


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES + SDK_SUFFIXES


def read_pair(left: Path | str, right: Path | str | None = None, frame: int = 0) -> tuple[Array, Array]:
    """Two views as RGB uint8, from two files or a side-by-side one. `frame` counts from 0 in videos."""
    paths = [Path(path) for path in (left, right) if path is not None]
    if frame < 0 or (frame and not all(map(is_video, paths))):
        raise UserError(f"there is no frame {frame}; frames count from 0, and only videos have more")
    with ThreadPoolExecutor(2) as pool:
        views = to_8_bits(list(pool.map(lambda path: _read_view(path, frame), paths)))
    if len(views) == 2:
        return views[0], views[1]
    if not is_side_by_side(views[0]):
        height, width = views[0].shape[:2]
        raise UserError(f"{left} is {width}x{height}, not two views side by side; give the right image too")
    return split_views(views[0])


def is_side_by_side(image: Array) -> bool:
    """Whether an image has the shape of two views, each about square or wider."""
    return image.shape[1] % 2 == 0 and image.shape[1] >= 1.9 * image.shape[0]


def split_views(image: Array) -> tuple[Array, Array]:
    left, right = np.hsplit(image, 2)
    return np.ascontiguousarray(left), np.ascontiguousarray(right)


def video_frames(path: Path, start: int = 0, every: int = 1) -> Iterator[tuple[int, Array]]:
    """(number, RGB uint8) for frame `start` of a video and then each `every`th."""
    if path.suffix.lower() in SDK_SUFFIXES:
        raise UserError(f"{path} can be read only by the ZED SDK; export it with ZED_SVO_Export first")
    if not path.is_file():
        raise UserError(f"there is no file {path}; check the path")
    level = _LOGGING.getLogLevel()
    _LOGGING.setLogLevel(0)
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    _LOGGING.setLogLevel(level)
    try:
        count = 0
        # Seeking is inexact in many formats, and two videos must stay in step, so frames are counted.
        while capture.grab():
            if count >= start and (count - start) % every == 0:
                done, image = capture.retrieve()
                if not done:
                    raise UserError(f"frame {count} of {path} is damaged; copy the video again")
                yield count, cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
            count += 1
    finally:
        capture.release()
    if count == 0:
        raise UserError(f"{path} is not a video, or is damaged; convert it to MP4 or AVI")
    if count <= start:
        raise UserError(f"{path} has {count} frames, so no frame {start}; frames count from 0")


def _read_view(path: Path, frame: int) -> Array:
    return next(video_frames(path, frame))[1] if is_video(path) else read_deep_image(path)
