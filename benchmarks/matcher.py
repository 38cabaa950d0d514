"""Speed and accuracy of the compact matcher, beside the published network and SGBM."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from measuring import CHECKOUT, COMMAND

from primitivepose.dataset.folder import find_frames
from primitivepose.dataset.images import read_image, read_pfm
from primitivepose.dataset.storage import load_sample
from primitivepose.learning.devices import fastest_dtype
from primitivepose.stereo.matcher import load_matcher
from primitivepose.stereo.matching import match_files

# Model-labelled rectangles (x0, y0, x1, y1) in the ZED 2i photograph.
BARE_TABLE = [(620, 780, 950, 1060), (1520, 640, 1900, 1060), (1110, 700, 1180, 1060), (1000, 510, 1400, 550)]
JARS = [(985, 885, 1080, 1045), (1285, 905, 1390, 1065)]


def speed(options):
    from support.cameras import reference_matcher

    view = np.random.default_rng(0).integers(0, 256, (512, 896, 3), np.uint8)
    matchers = {"published": reference_matcher(), "sgbm": load_matcher("sgbm")}
    for dtype in {torch.float32, fastest_dtype(torch.device("cpu"))}:
        matchers[f"compact in {dtype}"] = compact = load_matcher(weights=options.weights, device="cpu")
        compact.dtype = dtype
    for threads in sorted({1, torch.get_num_threads()}):
        torch.set_num_threads(threads)
        times = {name: [] for name in matchers}
        for _ in range(6):
            for name, matcher in matchers.items():
                start = time.perf_counter()
                matcher(view, view, 192)
                times[name].append(time.perf_counter() - start)
        medians = {name: np.median(runs[1:]) for name, runs in times.items()}
        figures = (f"{name} {t:.3f} s ({medians['published'] / t:.1f}x)" for name, t in medians.items())
        print(f"896 x 512, range 192, {threads} thread(s):", ", ".join(figures))


def generated(options):
    sgbm, rows = load_matcher("sgbm"), []
    with tempfile.TemporaryDirectory() as folder:
        command = [*COMMAND, "generate", "--out", folder]
        command += ["--n", str(options.frames), "--seed", str(options.seed), "--preset", options.preset]
        subprocess.run(command + (["--weights", options.weights] if options.weights else []), check=True)
        for path in find_frames(folder):
            sample = load_sample(path)
            truth = sample.frame.camera.depth_to_disparity(sample.depth)
            baseline = sgbm(sample.left, sample.right, sample.frame.extra["max_disparity"]).disparity
            both_eyes = np.arange(truth.shape[1]) >= truth
            masks = [np.isfinite(truth), sample.instances > 0, both_eyes, both_eyes & (sample.instances > 0)]
            wrong = [np.abs(found - truth) > 2 for found in (sample.disparity, baseline)]
            rows.append([[mask.sum(), *(w[mask].sum() for w in wrong)] for mask in masks])
    names = ("all pixels", "object pixels", "inside the right view", "objects inside the right view")
    for name, (count, ours, theirs) in zip(names, np.sum(rows, axis=0), strict=True):
        print(f"{options.preset}, bad-2, {name}: compact {ours / count:.1%}, sgbm {theirs / count:.1%}")


def middlebury(options):
    for name, weights in (("aanet", options.weights), ("sgbm", None)):
        shares, sure = {}, []
        for scene in sorted((options.real / "middlebury").iterdir()):
            result = match_files(scene / "im0.png", scene / "im1.png", matcher=name, weights=weights)
            scored = read_image(scene / "mask0nocc.png")[..., 0] == 255
            wrong = np.abs(result.disparity - read_pfm(scene / "disp0GT.pfm"))[scored] > 2
            trusted = result.confidence[scored] > 0.9
            shares[scene.name] = wrong.mean()
            sure.append((trusted.mean(), wrong[trusted].mean()))
        each = ", ".join(f"{scene} {share:.1%}" for scene, share in shares.items())
        print(f"Middlebury bad-2, {name}: {np.mean(list(shares.values())):.1%} ({each})")
        print("  confidence over 0.9: {:.1%} of pixels, bad-2 {:.1%}".format(*np.mean(sure, axis=0)))


def off_best_plane(points):
    """Distances to the plane, of 2,000 through random triples, that has the least median distance."""
    rng = np.random.default_rng(0)
    a, b, c = points[rng.integers(len(points), size=(3, 2000))]
    normals = np.cross(b - a, c - a)
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    normals /= np.where(lengths > 0, lengths, np.nan)
    offsets = (normals * a).sum(axis=1)
    best = np.nanargmin(np.median(np.abs(points[::101] @ normals.T - offsets), axis=0))
    return np.abs(points @ normals[best] - offsets[best])


def zed2i(options):
    folder = options.real / "zed2i"
    for name, weights in (("aanet", options.weights), ("sgbm", None)):
        files = (folder / file for file in ("left.png", "right.png", "camera.json"))
        result = match_files(*files, matcher=name, weights=weights)
        rows, columns = np.indices(result.depth.shape)
        cloud = result.camera.rays(np.stack([columns, rows], -1)) * np.nan_to_num(result.depth)[..., None]
        table = np.concatenate([cloud[y0:y1, x0:x1].reshape(-1, 3) for x0, y0, x1, y1 in BARE_TABLE])
        distance = off_best_plane(table)
        jars = [cloud[y0:y1, x0:x1, 2] for x0, y0, x1, y1 in JARS]
        whole = ", ".join(
            f"{(np.abs(z - np.median(z)) < 0.05).mean():.1%} at {np.median(z):.2f} m" for z in jars
        )
        median, most = np.percentile(distance, [50, 95]) * 1000
        print(f"ZED 2i, {name}: table off its plane {median:.1f} mm (95 %: {most:.1f} mm); jars {whole}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, generated, middlebury, zed2i)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--weights")
    parser.add_argument("--frames", type=int, default=200)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--preset", default="tabletop")
    parser.add_argument("--real", type=Path, default=CHECKOUT.parent / "shared" / "real")
    arguments = parser.parse_args()
    if arguments.part in ("middlebury", "zed2i") and not arguments.real.is_dir():
        sys.exit(f"skipped: the real photographs are not in {arguments.real}")
    parts[arguments.part](arguments)
