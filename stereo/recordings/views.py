"""The images in a recording's files, as the camera gave them."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2

from ...dataset.images import check_stored_pixels, read_deep_image
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...system.digests import file_stamp
from .names import SDK_SUFFIXES, Recording, is_video
from .stamps import STEREO_GAP

_MP4_SUFFIXES = (".mp4", ".m4v", ".mov")
_LOST_FRAMES = 2  # At its end a decoder may drop frames that refer to later ones.

logger = logging.getLogger(__name__)


class Exposure(NamedTuple):
    """One image from each file of a recording. In a video, `stamp` is the seconds since its start."""

    name: str
    images: list[Array]
    stamp: float | None = None


def recorded_views(
    recording: Recording, every: int = 1, start: int = 0, max_pixels: int | None = None
) -> Iterator[Exposure]:
    """The images, or frame `start` of a video and each `every`th after it. `max_pixels` is for one view."""
    paths, videos = recording.paths, [is_video(path) for path in recording.paths]
    if any(videos) != all(videos):
        raise UserError("one view is a video and the other an image; give two of a kind")
    if start < 0 or (start and not all(videos)):
        raise UserError(f"there is no frame {start}; frames count from 0, and only videos have more")
    if not all(videos):
        for path in paths if max_pixels else ():
            check_stored_pixels(path, (max_pixels or 0) * (2 if len(paths) == 1 else 1))
        with ThreadPoolExecutor(2) as pool:
            images = list(pool.map(read_deep_image, paths))
        yield Exposure(recording.name, images)
        return
    lengths = [_usable_frames(path, file_stamp(path)) for path in paths]
    if lengths[0] != lengths[-1]:
        raise UserError(
            f"the left and right videos differ in length, {lengths[0]} and {lengths[1]} frames, so they may "
            "be out of step; cut them to the same moments"
        )
    if lengths[0] <= start:
        raise UserError(f"{paths[0]} has {lengths[0]} frames, so no frame {start}; frames count from 0")
    for frames in zip(
        *(_video_frames(path, range(start, lengths[0], every)) for path in paths), strict=False
    ):
        numbers, stamps, views = zip(*frames, strict=True)
        if abs(stamps[0] - stamps[-1]) > STEREO_GAP:
            raise UserError(
                f"frame {numbers[0]} is at {stamps[0]:.3f} s in the left video and {stamps[1]:.3f} s in the "
                "right; give videos that are in step"
            )
        yield Exposure(f"{recording.name}/{numbers[0]:06d}", list(views), round(stamps[0], 6))


def _video_frames(path: Path, wanted: range) -> Iterator[tuple[int, float, Array]]:
    """(number, seconds, RGB). Seeking is inexact in many formats, so frames are counted."""
    with _opened(path) as capture:
        stamp, step = -math.inf, 1 / (capture.get(cv2.CAP_PROP_FPS) or 30)
        for number in range(wanted[-1] + 1):
            if not capture.grab():
                if number <= wanted[0]:
                    raise UserError(f"frame {number} of {path} cannot be decoded; convert it to MP4 or AVI")
                if number < wanted.stop - _LOST_FRAMES:
                    logger.warning("%s can be read only up to frame %d of %d.", path, number, wanted.stop)
                return
            stated = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000  # 0 for a frame that has no time of its own.
            stamp = stated if stated > stamp else stamp + step
            if number in wanted:
                done, image = capture.retrieve()
                if not done:
                    raise UserError(f"frame {number} of {path} is damaged; copy the video again")
                yield number, stamp, cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


@lru_cache(maxsize=64)
def _usable_frames(path: Path, version: object) -> int:
    """Counts a video's packets, which decodes nothing. `version` changes with the file."""
    if path.suffix.lower() in SDK_SUFFIXES:
        raise UserError(f"{path} can be read only by the ZED SDK; export it with ZED_SVO_Export first")
    if not path.is_file():
        raise UserError(f"there is no file {path}; check the path")
    with _opened(path, cv2.CAP_PROP_FORMAT, -1) as capture:
        stated, rate = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
        count, at_start, end = 0, 0, 0.0
        while capture.grab():
            time = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            count, at_start, end = count + 1, at_start + (time <= 0), max(end, time)
    if count == 0:
        raise UserError(f"{path} is not a video, or is damaged or cut short; convert it to MP4 or AVI")
    # An MP4 that was trimmed without encoding it again keeps frames from before its start, which never show.
    suffix = path.suffix.lower()
    shown = count - max(at_start - 1, 0) if suffix in _MP4_SUFFIXES and end > 0 else count
    if suffix in (*_MP4_SUFFIXES, ".avi"):
        is_cut = max(count, end * rate + 1) < stated - 1.5
    else:  # These state only a duration, which may be that of a slightly longer sound track.
        is_cut = max(count, end * rate + 1) < stated - max(min(rate, stated / 10), 1.5)
    if is_cut:
        logger.warning("%s is cut short: it holds %d of its %d frames.", path, shown - 1, stated)
        return shown - 1  # The last one may be there only in part.
    return shown


@contextmanager
def _opened(path: Path, *settings: int) -> Iterator[cv2.VideoCapture]:
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG, settings)
    try:
        yield capture
    finally:
        capture.release()
