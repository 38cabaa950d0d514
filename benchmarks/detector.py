"""Accuracy of detectors on generated and real frames. No pose is given to them.

scores FOLDER...    boxes and masks; add --cap for frames whose background objects have no labels
turns FOLDER...     the same at each quarter turn of the camera
prompts FOLDER...   each true mask, its 2D box and a pixel in its middle as a prompt
table FOLDER...     the paper's Table I, one row for each of --weights
"""

import argparse
from dataclasses import replace
from pathlib import Path

import cv2
import measuring  # noqa: F401  It puts the tests' support on the path.
import numpy as np

import primitivepose as pp
from primitivepose.detector.checkpoints import SHIPPED
from primitivepose.detector.detections import points_of
from support.rolling import rolled


def samples(folders, options):
    """With the matcher's depth in place of the true one, where a frame has both."""
    for path in [path for folder in folders for path in pp.find_frames(folder)[: options.frames]]:
        sample = pp.load_sample(path, ["disparity", "depth", "instances"])
        if sample.disparity is not None:
            sample = replace(sample, depth=sample.frame.camera.disparity_to_depth(sample.disparity))
        yield replace(sample, disparity=None, frame=replace(sample.frame, world_to_camera=None))


def scored(detector, truth, options):
    found = [detector.segment(depth=sample.depth, camera=sample.frame.camera) for sample in truth]
    return pp.evaluate(truth, found, cap=options.cap, min_visible=options.min_visible)


def headline(name, result):
    figures = {}
    if result.has_boxes:
        rotation = result.table_one["all"].rotation_recall_symmetric[10]
        figures = {**result.headlines, "rotation10": rotation}
    if result.masks:
        figures |= {"masks_found": result.masks.found, "mask_precision": result.masks.precision}
    print(f"{name}: " + ", ".join(f"{key} {value:.3f}" for key, value in figures.items()), flush=True)


def scores(detectors, truth, options):
    for name, detector in detectors.items():
        headline(name, scored(detector, truth, options))


def turns(detectors, truth, options):
    for degrees in (0, 90, 180, 270):
        scores({f"{name} at {degrees}": each for name, each in detectors.items()}, truth, options)
        truth = [rolled(sample, 1) for sample in truth]


def prompts(detectors, truth, options):
    for name, detector in detectors.items():
        held, found = [], {"box": [], "pixel": []}
        for sample in truth:
            known = np.isfinite(sample.depth)
            for id in np.unique(sample.instances[known & (sample.instances > 0)]):
                mask = sample.instances == id
                (box,) = detector.locate(sample, mask=mask).objects
                held.append(box.contains(points_of(sample.depth, sample.frame.camera, mask)).mean())
                x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
                inside = cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
                middle = np.unravel_index((inside * known).argmax(), mask.shape)[::-1]
                for kind, prompt in (("box", (x, y, x + width - 1, y + height - 1)), ("pixel", middle)):
                    given = (detector.locate(sample, **{kind: prompt}).instances > 0) & known
                    found[kind].append(
                        2 * (given & mask).sum() / (given.sum() + (mask & known).sum()) >= 0.75
                    )
        print(
            f"{name}: {len(held)} masks, {np.mean(np.array(held) >= 0.9):.3f} of their boxes hold 90 %;",
            end="",
        )
        print("".join(f" found from a {kind} {np.mean(hits):.3f}" for kind, hits in found.items()))


def table(detectors, truth, options):
    results = {name: scored(detector, truth, options) for name, detector in detectors.items()}
    for kind, unit in (("rotation_recall", "°"), ("rotation_recall_symmetric", "°"), ("iou", " %")):
        limits = getattr(next(iter(results.values())).table_one["all"], kind)
        print(f"\n| {kind} | " + " | ".join(f"{limit}{unit}" for limit in limits) + " |")
        print("|---" * (len(limits) + 1) + "|")
        for name, result in results.items():
            splits = [getattr(result.table_one[split], kind) for split in ("large", "mixed", "small")]
            cells = (" / ".join(f"{100 * split[limit]:.0f}" for split in splits) for limit in limits)
            print(f"| {name} | " + " | ".join(cells) + " |")
    for name, result in results.items():
        headline(name, result)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scores, turns, prompts, table)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folders", nargs="+", help="each is scored by itself; A+B pools two")
    parser.add_argument("--weights", type=Path, nargs="+", default=[SHIPPED])
    parser.add_argument("--frames", type=int, help="only the first so many")
    parser.add_argument("--threshold", type=float)
    parser.add_argument("--min-visible", type=float, default=0.1)
    parser.add_argument("--cap", action="store_true")
    arguments = parser.parse_args()
    loaded = {path.name: pp.Detector(path, threshold=arguments.threshold) for path in arguments.weights}
    for each in arguments.folders:
        print(each)
        parts[arguments.part](loaded, list(samples(each.split("+"), arguments)), arguments)
