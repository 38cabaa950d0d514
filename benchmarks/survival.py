"""Harm a run, and compare every file with that of an unbroken one. Exits with 1 if any differs.

python benchmarks/survival.py kills          # 20 SIGKILLs, on small frames
python benchmarks/survival.py disk           # needs root, to mount a small disk
python benchmarks/survival.py shards ray     # four shards at once; two Ray nodes on loopback, one killed
python benchmarks/survival.py kills --full   # the default pipeline
"""

import argparse
import random
import shlex
import sys
import tempfile
from pathlib import Path

import measuring  # noqa: F401 - for `support`

from support import disruptions
from support.cluster import LoopbackCluster
from support.run import contents, frame_files

SMALL = ["--size", "224x128", "--engine", "raycast", "--matcher", "sgbm"]


def kills(out, options, reference, arguments):
    rng = random.Random(arguments.seed)
    faults, moments = disruptions.kill_often(out, options, reference, arguments.kills, rng)
    print(f"{arguments.kills} SIGKILLs {dict(moments)}; {len(frame_files(out))} frames by then")
    disruptions.finish(out, options)
    return faults + disruptions.differences(out, reference)


def disk(out, options, reference, _):
    with disruptions.small_disk(out, 2 * sum(map(len, reference.values()))) as mounted:
        if not mounted:
            sys.exit("mounting a small disk needs root")
        message, faults, differences = disruptions.fill_the_disk(out, options, reference)
    print(f"full disk: {message}")
    return faults + differences


def shards(out, options, reference, _):
    print(f"four shards at once: {disruptions.run_shards(out, options, 4)} frames made")
    return disruptions.differences(out, reference)


def ray(out, options, reference, arguments):
    with LoopbackCluster() as cluster:
        written, _ = disruptions.kill_a_node(out, options, cluster, after=arguments.frames // 3)
    print(f"two Ray nodes, one killed: {written} frames written")
    return disruptions.differences(out, reference)


def main():
    known = {disruption.__name__: disruption for disruption in (kills, disk, shards, ray)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("disruptions", nargs="*", default=["kills"], help=", ".join(known))
    parser.add_argument("--full", action="store_true", help="the default pipeline in place of small frames")
    parser.add_argument("--frames", type=int, default=200)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0, help="for the moments of the kills")
    parser.add_argument("--options", default="", help='more for generate, as in --options="--views 4"')
    arguments = parser.parse_args()
    if unknown := set(arguments.disruptions) - known.keys():
        parser.error(f"there is no disruption {min(unknown)}")
    options = ["--n", arguments.frames, *([] if arguments.full else SMALL), *shlex.split(arguments.options)]
    harmed = False
    with tempfile.TemporaryDirectory() as folder:
        disruptions.finish(Path(folder, "reference"), [*options, "--workers", 1])
        reference = contents(Path(folder, "reference"))
        for name in arguments.disruptions:
            out = Path(folder, name)
            out.mkdir()
            harm = known[name](out, options, reference, arguments)
            print(f"  files unlike the {len(reference):,} of one process: {dict(harm) or 0}", flush=True)
            harmed |= bool(harm)
    sys.exit(harmed)


if __name__ == "__main__":
    main()
