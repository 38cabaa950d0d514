"""Compare every CUDA path with the CPU, time both, and print a Markdown table. Needs no Blender or network.

python benchmarks/gpu_check.py                        # on the first GPU, in under eight minutes
python benchmarks/gpu_check.py --device cpu --small   # a rehearsal: the CPU against itself

Each check runs in a process of its own, since one CUDA error breaks all later calls. The exit status is 1
unless all agree.
"""

import argparse
import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from measuring import measure, timed

import primitivepose as pp
from primitivepose.detector.checkpoints import new_model, read_model
from primitivepose.detector.training import trainer as detector_trainer
from primitivepose.detector.training.feed import Source
from primitivepose.generator.engines import open_engine
from primitivepose.generator.pipeline import make_sample
from primitivepose.generator.preset import load_preset
from primitivepose.generator.raycast.render import render_pair
from primitivepose.generator.sampling import sample_scene
from primitivepose.generator.training.matcher_batches import matcher_batches
from primitivepose.generator.training.random_frames import RandomFrames
from primitivepose.geometry.camera import ZED2
from primitivepose.learning.devices import choose_device, fastest_dtype
from primitivepose.stereo.checkpoints import SHIPPED
from primitivepose.stereo.training.trainer import train_matcher
from primitivepose.system.machine import usable_cores
from support.cameras import reference_matcher

TOTAL_SECONDS, CHECK_SECONDS = 450, 120
PRESET = load_preset("tabletop")


class Trial:
    """The work of each check on one device. Each gives its result, and the seconds for one pair or step."""

    def __init__(self, device, small):
        self.device, self.small = device, small
        self.camera = ZED2.resized(224, 128) if small else ZED2
        self.workers = 1 if small else max(usable_cores() - 1, 1)

    def count(self, on_cpu, on_gpu):
        return 1 if self.small else on_cpu if self.device == "cpu" else on_gpu

    def repeated(self, work):
        """The first call is not timed. Results are on the CPU, so the GPU has finished."""
        return work(), np.median([timed(work)[1] for _ in range(self.count(2, 30))])

    def samples(self, count):
        engine = open_engine("raycast", None)
        return [make_sample(PRESET, 0, index, engine, camera=self.camera) for index in range(count)]

    def raycast(self):
        scene = sample_scene(PRESET, 0, 0, self.camera)
        return self.repeated(lambda: render_pair(scene, True, self.device))

    def matcher(self):
        return self._match(pp.load_matcher(device=self.device))

    def published_matcher(self):
        return self._match(reference_matcher(device=self.device))

    def _match(self, matcher):
        (sample,) = self.samples(1)
        return self.repeated(lambda: matcher(sample.left, sample.right, 192).disparity)

    def batch(self):
        matcher, pairs = pp.load_matcher(device=self.device), [(s.left, s.right) for s in self.samples(4)]
        matches, seconds = self.repeated(lambda: matcher.match_batch(pairs, 192))
        other = matcher.match_batch([pairs[3]] + [pairs[0]] * 3, 192)
        if not np.array_equal(matches[3].disparity, other[0].disparity):
            raise RuntimeError("a pair's result depends on the rest of its batch")
        return [match.disparity for match in matches], seconds / len(pairs)

    def detector(self):
        detector, samples = pp.Detector(device=self.device), self.samples(4)
        frames, seconds = self.repeated(
            lambda: [detector(s.left, s.right, self.camera, rectified=True, check=False) for s in samples]
        )
        return pp.evaluate([sample.frame for sample in samples], frames).mean_iou, seconds / len(samples)

    def stream(self):
        size = self.camera.width, self.camera.height
        samples = pp.FrameStream(PRESET, size=size, matcher="aanet", device=self.device).samples()
        return self.repeated(lambda: next(samples).disparity)

    def generate(self):
        """Timed from the first quarter of the frames on, when the workers have started."""
        n, times = 4 * self.count(self.workers + 1, 8 * self.workers), {}
        with tempfile.TemporaryDirectory() as out:
            pp.generate(
                n,
                out,
                size=(self.camera.width, self.camera.height),
                engine="raycast",
                device=self.device,
                workers=1 if self.small else None,
                quiet=True,
                on_progress=lambda done, _: times.setdefault(done, time.perf_counter()),
            )
            disparities = [pp.load_sample(path).disparity for path in pp.find_frames(out)[:4]]
        first = max(done for done in times if done <= n // 4)
        return disparities, (times[n] - times[first]) / (n - first)

    def matcher_training(self):
        options = {"start_from": SHIPPED, "rate": 1e-4, "workers": self.workers, "device": self.device}
        return self._train(
            lambda out, steps: train_matcher(partial(matcher_batches, 0), out, steps, **options)
        )

    def detector_training(self):
        return self._train_detector(read_model, 588)

    def paper_training(self):
        return self._train_detector(lambda: new_model("paper"), ZED2.width)

    def _train_detector(self, make_model, width):
        sources = [Source("tabletop", RandomFrames(PRESET, width))]
        options = {
            "batch": 1 if self.small else 4,
            "rate": 0.01,
            "workers": self.workers,
            "device": self.device,
        }

        def train(out, steps):
            torch.manual_seed(0)
            budget = detector_trainer.Budget(steps)
            return list(detector_trainer.train_detector(make_model(), sources, out, budget, **options))

        return self._train(train)

    def _train(self, train):
        """The mean loss of two steps, of which the second follows an update; then a run for the time."""
        with tempfile.TemporaryDirectory() as folder:
            loss = train(Path(folder, "loss"), 2)[-1].terms["loss"]
            last = train(Path(folder, "time"), self.count(2, 100))[-1]
        return loss, last.seconds / last.step


def pixels_apart(ours, theirs):
    """The percentage of pixels that differ by more than 2, in grey levels or in disparity."""
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    return 100 * (1 - np.isclose(ours, theirs, rtol=0, atol=2, equal_nan=True).mean())


def percent_apart(ours, theirs):
    return 100 * abs(ours / theirs - 1)


PIXELS = pixels_apart, "of pixels", 2
IOU = percent_apart, "in mean IoU", 5
LOSS = percent_apart, "in loss", 10  # The detector's loss draws random numbers, and a GPU draws others.
CHECKS = {
    "matcher": ("Matcher, a pair", *PIXELS),
    "batch": ("Matcher in batches of 4, a pair", *PIXELS),
    "detector": ("Pair to boxes", *IOU),
    "generate": ("`generate` with `raycast` and the matcher, a pair", *PIXELS),
    "raycast": ("`raycast`, a pair", *PIXELS),
    "stream": ("`FrameStream` with the matcher, a pair", *PIXELS),
    "published_matcher": ("Published AANet, a pair", *PIXELS),
    "matcher_training": ("Training the matcher, a step", *LOSS),
    "detector_training": ("Training the detector, a step", *LOSS),
    "paper_training": ("Training the paper's detector, a step", *LOSS),
}
"""Each one's title, how results are compared, and the percentage by which they may differ."""


def run_check(name, device, small):
    ours, seconds = getattr(Trial(device, small), name)()
    theirs, cpu_seconds = getattr(Trial("cpu", small), name)()
    print(json.dumps([float(CHECKS[name][1](ours, theirs)), cpu_seconds, seconds]))


def row(name, arguments, timeout):
    """The cells after the title; the last is "yes" if the device agrees with the CPU."""
    _, _, unit, limit = CHECKS[name]
    if timeout <= 0:
        return "", "", "", "not run: no time was left"
    try:
        output = measure([sys.executable, __file__, "--inside", name, *arguments], timeout=timeout).output
    except RuntimeError as error:
        print(f"{name}: {error}", file=sys.stderr)
        return "", "", "", "failed: " + str(error).splitlines()[-1].replace("|", "/")[:150]
    difference, *seconds = json.loads(output.splitlines()[-1])
    times = (f"{1000 * value:,.1f} ms" for value in seconds)
    return *times, f"{difference:.2f} % {unit} (limit {limit} %)", "yes" if difference <= limit else "no"


def describe(name):
    device = choose_device(name)
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else "The CPU"
    return (
        f"{hardware} in {fastest_dtype(device)}, against {usable_cores()} cores; torch {torch.__version__}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"by default all: {', '.join(CHECKS)}")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--small", action="store_true", help="small images, and one repetition")
    parser.add_argument("--inside", choices=[*CHECKS, "device"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := {*options.checks} - {*CHECKS}:
        parser.error(f"there is no check {min(unknown)}")
    if options.inside == "device":
        return print(describe(options.device))
    if options.inside:
        return run_check(options.inside, options.device, options.small)
    deadline = time.monotonic() + TOTAL_SECONDS
    arguments = ["--device", options.device, *["--small"] * options.small]
    try:  # This process must not open the GPU, which may allow only one.
        print(measure([sys.executable, __file__, "--inside", "device", *arguments], timeout=60).output)
    except RuntimeError as error:
        return str(error).splitlines()[-1].rpartition("Error: ")[2]
    print(f"\n| Path | CPU | `{options.device}` | Difference | Agrees |\n|---|---|---|---|---|")
    verdicts = []
    for name in options.checks or CHECKS:
        cells = row(name, arguments, min(CHECK_SECONDS, deadline - time.monotonic()))
        print("|", " | ".join([CHECKS[name][0], *cells]), "|", flush=True)
        verdicts.append(cells[-1])
    return int(set(verdicts) != {"yes"})


if __name__ == "__main__":
    sys.exit(main())
