"""Accuracy of detectors on generated and real frames, and what each stage of the default one adds.

scores FOLDER...   headline figures; add --cap for frames whose background objects have no labels
table FOLDER...    the paper's Table I, one row for each of --weights
stages FOLDER...   the default model with parts of its decoding left out or replaced
"""

import argparse
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from primitivepose.dataset.folder import find_frames
from primitivepose.dataset.frame import Frame
from primitivepose.dataset.storage import load_sample
from primitivepose.detector.checkpoints import SHIPPED, load_model
from primitivepose.detector.voting import model as voting
from primitivepose.detector.voting.fitting import Fit
from primitivepose.evaluation.run import evaluate
from primitivepose.geometry.poses import merge_boxes


def scored(model, folder, options):
    truth, found = [], []
    for path in find_frames(folder)[: options.frames]:
        sample = load_sample(path, ["disparity", "depth"])
        camera = sample.frame.camera
        depth = sample.depth if sample.disparity is None else camera.disparity_to_depth(sample.disparity)
        truth.append(sample.frame)
        found.append(Frame(camera, tuple(model.detect(depth, camera, options.threshold))))
    return evaluate(truth, found, cap=options.cap)


def headline(name, result):
    figures = {**result.headlines, "rotation10": result.table_one["all"].rotation_recall_symmetric[10]}
    print(f"{name}: " + ", ".join(f"{key} {value:.3f}" for key, value in figures.items()), flush=True)


def scores(folder, options):
    for weights in options.weights:
        result = scored(load_model(weights), folder, options)
        headline(weights, result)
        print("  95 %:", {key: np.round(ends, 2).tolist() for key, ends in result.intervals.items()})


def table(folder, options):
    results = {}
    for weights in options.weights:
        model = load_model(weights)
        results[model.settings.get("representation", model.preset)] = scored(model, folder, options)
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


def stages(folder, options):
    model = load_model(options.weights[0])
    fit, detect, to_objects = model.fit, model.detect, voting.to_objects

    def by_votes(boxes, proposals, *rest):
        return fit(boxes, proposals, *rest)._replace(score=proposals.strength.logit())

    def unfitted(boxes, proposals, *_):
        return Fit(boxes, None, proposals.strength.logit(), torch.zeros(*boxes.size.shape[:2], 5))

    def averaged(outputs, camera, threshold):
        single = ([*(part[i : i + 1] for part in outputs[:5]), outputs[5]] for i in range(len(outputs[0])))
        merged = merge_boxes([obj for one in single for obj in to_objects(one, camera, threshold)])
        return [replace(obj, id=number) for number, obj in enumerate(merged, 1)]

    changes = {
        "as shipped": patch.object(model, "detect", detect),
        "votes alone": patch.object(model, "fit", unfitted),
        "one round of fitting": patch.object(voting, "_ROUNDS", 1),
        "three rounds": patch.object(voting, "_ROUNDS", 3),
        "scored by the votes": patch.object(model, "fit", by_votes),
        "duplicates merged by pose distance": patch.object(voting, "to_objects", averaged),
    }
    for name, change in changes.items():
        with change:
            headline(name, scored(model, folder, options))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scores, table, stages)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--weights", type=Path, nargs="+", default=[SHIPPED])
    parser.add_argument("--frames", type=int, help="only the first so many")
    parser.add_argument("--threshold", type=float)
    parser.add_argument("--cap", action="store_true")
    arguments = parser.parse_args()
    for each in arguments.folders:
        print(each)
        parts[arguments.part](each, arguments)
