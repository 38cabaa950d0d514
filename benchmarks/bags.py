"""Time and peak memory of reading short and long bags of 320 x 240 depth with poses from /tf."""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from measuring import measure

from primitivepose.geometry.transforms import axis_rotation, rigid
from support.bags import OPTICAL, Messages
from support.cameras import IDEAL

READ = """
import sys
from primitivepose.stereo.recordings.options import ReadOptions
from primitivepose.stereo.recordings.reader import Reader
reader = Reader(sys.argv[1], None, ReadOptions(base_frame="base"))
print(sum(observation.frame.world_to_camera is not None for observation in reader), *reader.failures)
"""


def entries(ros, frames):
    depth = np.random.default_rng(0).integers(500, 1500, (240, 320)).astype(np.uint16)
    for time in np.arange(frames) / 30:
        yield "/depth/camera_info", ros.info(replace(IDEAL, baseline=None), time)
        yield "/depth/image_rect", ros.image(depth, "16UC1", time)
        for moment in time - 0.005, time + 0.005, time + 0.015:
            yield "/tf", ros.tf("base", OPTICAL, rigid(axis_rotation(2, moment), np.ones(3)), moment)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, nargs="+", default=[100, 3000])
    lengths = parser.parse_args().frames
    for storage in "ROS1", "MCAP", "SQLITE3":
        ros = Messages(ros1=storage == "ROS1")
        for frames in lengths:
            with tempfile.TemporaryDirectory() as folder:
                path = ros.write(Path(folder, "a.bag" if ros.ros1 else "a"), entries(ros, frames), storage)
                usage = measure([sys.executable, "-c", READ, path])
            print(f"{storage:8} {usage.output:>5} of {frames:5} frames with a pose: {usage}")


if __name__ == "__main__":
    main()
