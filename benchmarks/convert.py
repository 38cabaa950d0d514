"""`convert`, measured from outside: frames a second, and the peak memory of all its processes.

python benchmarks/convert.py                        # 400 tabletop frames to BOP
python benchmarks/convert.py --frames 200 4000      # memory, on a small and a large set
python benchmarks/convert.py --preset household --to bop coco webdataset sileane
python benchmarks/convert.py --source data/primitives
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from measuring import COMMAND, measure
from sets import multiply

DISTINCT = 20


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--frames", type=int, nargs="+", default=[400])
    parser.add_argument("--to", nargs="+", default=["bop"])
    parser.add_argument("--preset", default="tabletop")
    parser.add_argument("--source", type=Path, help="a generated set to use, instead of generating some")
    options = parser.parse_args()
    beside = options.source and options.source.resolve().parent  # Hard links stay on one disk.
    with tempfile.TemporaryDirectory(dir=beside) as scratch:
        source, out = options.source or Path(scratch, "source"), Path(scratch, "out")
        if not options.source:
            made = ["--preset", options.preset, "--engine", "raycast", "--matcher", "sgbm"]
            measure([*COMMAND, "generate", "--n", DISTINCT, "--out", source, *made])
        for count in options.frames:
            folder = Path(scratch, str(count))
            multiply(source, folder, count, new_names=True)
            for to in options.to:
                seconds, busy, megabytes, _ = measure([*COMMAND, "convert", folder, "--to", to, "--out", out])
                print(
                    f"{to:10} {count:6} frames: {count / seconds:6.1f} frames/s with start-up, "
                    f"{busy / count * 1000:5.1f} ms of processor time a frame, peak {megabytes:.0f} MB"
                )
                shutil.rmtree(out)


if __name__ == "__main__":
    main()
