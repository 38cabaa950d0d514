"""The matchers on plain objects with the projector on and off, and what the projector costs."""

import argparse
import time

import numpy as np

from primitivepose.generator.engines import ENGINES, open_engine
from primitivepose.generator.pipeline import Pipeline
from primitivepose.generator.preset import Preset
from primitivepose.generator.recipe import make_recipe
from primitivepose.stereo.matcher import load_matcher


def measure(pipeline, n):
    """Bad-2 in percent on objects and on all pixels, and the milliseconds of CPU for a pair's images."""
    on_objects, everywhere, seconds = [], [], []
    for index in range(n):
        pipeline.scene(index)
        start = time.process_time()
        sample = pipeline.render(index)
        seconds.append(time.process_time() - start)
        truth = sample.frame.camera.depth_to_disparity(sample.depth)
        bad = ~(np.abs(pipeline.match(index, sample).disparity - truth) <= 2)
        on_objects.append(bad[sample.instances > 0])
        everywhere.append(bad[np.isfinite(truth)])
    return *(100 * np.concatenate(part).mean() for part in (on_objects, everywhere)), 1000 * np.median(
        seconds
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", nargs="+", default=["d435", "d415"])
    parser.add_argument("--matchers", nargs="+", default=["aanet", "sgbm"])
    parser.add_argument("--engine", default="raycast", choices=ENGINES)
    parser.add_argument("--n", type=int, default=12, help="scenes")
    options = parser.parse_args()
    preset = Preset.model_validate({"extends": "household", "looks": {"objects": "plain", "room": "plain"}})
    engine = open_engine(options.engine)
    for name in options.matchers:
        matcher = load_matcher(name)
        for camera in options.cameras:
            for projector in (True, False):
                recipe = make_recipe(preset, 77, camera=camera, projector=projector)
                objects, everywhere, cost = measure(Pipeline(recipe, engine, matcher), options.n)
                print(
                    f"{name}, {camera}, projector {'on' if projector else 'off'}: bad-2 {objects:.1f} % on "
                    f"objects, {everywhere:.1f} % on all pixels; labels and images take {cost:.0f} ms"
                )


if __name__ == "__main__":
    main()
