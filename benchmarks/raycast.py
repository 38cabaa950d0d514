"""The raycast engine in memory: the CPU time of each step, and the rate of a stream through a DataLoader.

python benchmarks/raycast.py                                            # two cores
python benchmarks/raycast.py --device cuda --matcher aanet --workers 12 --frames 4000
"""

import argparse
import time
from itertools import islice

import cv2
from measuring import family_cpu
from torch.utils.data import DataLoader

from primitivepose.generator.labels import label_scene
from primitivepose.generator.preset import load_preset
from primitivepose.generator.raycast.render import render_pair
from primitivepose.generator.sampling import frame_rng, sample_scene
from primitivepose.generator.sensors.imaging import apply_sensor
from primitivepose.generator.stream import FrameStream

SCENES = 40
BATCH = 4
WARM_UP = 100  # frames of each worker, by when it has made nearly all its textures


def cpu_milliseconds(step):
    """For one scene. The first round loads the kernels and makes the textures, and is not counted."""
    for _ in range(2):
        start = time.process_time()
        for index in range(SCENES):
            step(index)
    return (time.process_time() - start) / SCENES * 1000


def time_steps(preset):
    scenes = [sample_scene(preset, 0, index) for index in range(SCENES)]
    pair = render_pair(scenes[0])
    steps = {
        "scene": lambda index: sample_scene(preset, 0, index),
        "labels": lambda index: label_scene(scenes[index]),
        "pair": lambda index: render_pair(scenes[index]),
        "sensor": lambda index: apply_sensor(*pair, preset.sensor, frame_rng(0, index, "sensor")),
        "antialiased pair": lambda index: render_pair(scenes[index], antialias=True),
    }
    return ", ".join(f"{name} {cpu_milliseconds(step):.1f}" for name, step in steps.items())


def time_stream(preset, options):
    stream = FrameStream(preset, matcher=options.matcher, device=options.device)
    context = "spawn" if options.workers and options.device != "cpu" else None
    batches = iter(DataLoader(stream, BATCH, num_workers=options.workers, multiprocessing_context=context))
    for count in WARM_UP * max(options.workers, 1), options.frames:  # the first warms up
        start, used = time.perf_counter(), family_cpu()
        frames = sum(len(batch["frame"]) for batch in islice(batches, -(-count // BATCH)))
    rate, cost = frames / (time.perf_counter() - start), (family_cpu() - used) / frames * 1000
    return f"{rate:.1f} pairs/s with labels on {options.workers} workers, {cost:.1f} CPU ms a pair all told"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--presets", nargs="+", default=["tabletop", "household"])
    parser.add_argument("--frames", type=int, default=600)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--matcher", choices=["aanet", "sgbm"])
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    for name in options.presets:
        preset = load_preset(name)
        if not preset.needs_blender:
            print(f"{name}: CPU ms for {time_steps(preset)}", flush=True)
        print(f"{name}: {time_stream(preset, options)}", flush=True)


if __name__ == "__main__":
    main()
