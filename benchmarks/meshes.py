"""Users' meshes: the generator's `rate` with dense ones, and the `contacts` in heaps of them.

python benchmarks/meshes.py rate --triangles 100000 --engine raycast --matcher none  # options go to run.py
python benchmarks/meshes.py contacts --meshes bunny.ply --count 25 --preset pile
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import measuring  # noqa: F401 (puts `support` on the path)
import numpy as np

from primitivepose.generator.mesh_sources import load_meshes, with_meshes
from primitivepose.generator.sampling import sample_scene
from support.meshes import gaps, knot
from support.scenes import extended


def rate(arguments, options):
    """As many different meshes as there are objects in a scene."""
    with tempfile.TemporaryDirectory() as folder:
        for index in range(arguments.count):
            knot(arguments.triangles, index).export(Path(folder, f"knot{index}.ply"))
        preset = Path(folder, "preset.yaml")
        preset.write_text(f"extends: {arguments.preset}\nobjects: {{count: {arguments.count}, meshes: .}}\n")
        script = Path(__file__).with_name("run.py")
        subprocess.run([sys.executable, script, "rate", "--preset", preset, *options], check=True)


def contacts(arguments, options):
    """Measured between points 0.7 mm apart on the true triangles, with none of the sampler's code."""
    preset = extended(arguments.preset, objects={"count": arguments.count})
    preset = load_meshes(with_meshes(preset, arguments.meshes, arguments.mesh_unit))
    sample_scene(preset, 0, 0)
    start = time.process_time()
    scenes = [sample_scene(preset, 1, index) for index in range(arguments.scenes)]
    seconds = (time.process_time() - start) / len(scenes)
    found = 1000 * np.concatenate([gaps(scene) for scene in scenes])
    print(
        f"{seconds:.2f} s a scene; among {len(found)} objects the deepest overlap is"
        f" {max(-found.min(), 0):.2f} mm, and the widest gap to anything {found.max():.2f} mm"
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("measure", choices=["rate", "contacts"])
    parser.add_argument("--preset", default="tabletop")
    parser.add_argument("--count", type=int, default=12, help="objects in a scene")
    parser.add_argument("--triangles", type=int, default=100_000, help="of each mesh, for `rate`")
    parser.add_argument("--meshes", nargs="+", help="for `contacts`")
    parser.add_argument("--mesh-unit")
    parser.add_argument("--scenes", type=int, default=10)
    arguments, options = parser.parse_known_args()
    {"rate": rate, "contacts": contacts}[arguments.measure](arguments, options)


if __name__ == "__main__":
    main()
