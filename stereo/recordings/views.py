"""The images in a recording's files, as the camera gave them."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path

import cv2

from ...dataset.images import read_deep_image
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from .names import SDK_SUFFIXES, VIDEO_SUFFIXES, Recording


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES + SDK_SUFFIXES


def recorded_views(recording: Recording, every: int = 1, start: int = 0) -> Iterator[tuple[str, list[Array]]]:
    """A name and one image from each file: once, or for frame `start` of a video and each `every`th after."""
    videos = [is_video(path) for path in recording.paths]
    if any(videos) != all(videos):
        raise UserError("one view is a video and the other an image; give two of a kind")
    if start < 0 or (start and not all(videos)):
        raise UserError(f"there is no frame {start}; frames count from 0, and only videos have more")
    if not all(videos):
        with ThreadPoolExecutor(2) as pool:
            images = list(pool.map(read_deep_image, recording.paths))
        yield recording.name, images
        return
    for frames in zip_longest(*(_video_frames(path, start, every) for path in recording.paths)):
        if any(frame is None for frame in frames):
            raise UserError("the left and right videos differ in length; check that they are in step")
        yield f"{recording.name}/{frames[0][0]:06d}", [image for _, image in frames]


def _video_frames(path: Path, start: int, every: int) -> Iterator[tuple[int, Array]]:
    if path.suffix.lower() in SDK_SUFFIXES:
        raise UserError(f"{path} can be read only by the ZED SDK; export it with ZED_SVO_Export first")
    if not path.is_file():
        raise UserError(f"there is no file {path}; check the path")
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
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
