"""Time and memory of `primitivepose stereo`, and how often its pair check is right."""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from measuring import COMMAND, measure

from primitivepose.dataset.images import read_image, read_scaled
from primitivepose.geometry.errors import UserError
from primitivepose.stereo.matcher import load_matcher
from primitivepose.stereo.matching import match_pair
from primitivepose.stereo.pair_check import prepare_pair
from primitivepose.stereo.rig import load_rig


def time_command(folder: Path, matcher: str, repeats: int) -> None:
    views = [folder / "left.png", folder / "right.png"]
    every_file = ["--depth", "z.png", "--confidence", "c.png", "--preview", "p.jpg", "--ply", "c.ply"]
    command = [*COMMAND, "stereo", *views]
    command += ["--camera", folder / "camera.json", "--matcher", matcher, "--out", "d.npy"]
    with tempfile.TemporaryDirectory() as scratch:
        for label, extra in (("disparity", []), ("every file", every_file)):
            runs = sorted(measure(command + extra, cwd=scratch) for _ in range(repeats))
            print(f"stereo --matcher {matcher}, {label}: {runs[repeats // 2]}")
    left, right = map(read_image, views)
    start = time.process_time()
    prepare_pair(left, right)
    print(f"pair check at {left.shape[1]} x {left.shape[0]}: {time.process_time() - start:.3f} s CPU")


def score_check(frames: int) -> None:
    from primitivepose.generator.engines import open_engine
    from primitivepose.generator.pipeline import make_sample
    from primitivepose.generator.preset import load_preset

    engine, counts = open_engine("raycast", None), Counter()
    presets = [load_preset(name) for name in ("tabletop", "paper", "household")]
    for index in range(frames):
        sample = make_sample(presets[index % 3], 1, index, engine)
        left, right = sample.left, sample.right
        cases = {"good": (left, right), "swapped": (right, left)}
        cases |= {f"{rows} px down": (left, np.roll(right, rows, 0)) for rows in (2, 6)}
        for name, views in cases.items():
            try:
                pair = prepare_pair(*views)
                outcome = "corrected" if pair.drift else "passed" if pair.alignment.lines_up else "undecided"
                counts[name, outcome] += 1
            except UserError:
                counts[name, "refused"] += 1
    for (name, outcome), count in sorted(counts.items()):
        print(f"{name} pairs {outcome}: {count} of {frames}")


def score_drift(folder: Path, matcher_name: str) -> None:
    """Bad-2 of each Middlebury pair as it is, and with the right view 2 px down."""
    matcher, rows = load_matcher(matcher_name), []
    for scene in sorted(path.parent for path in folder.glob("*/im0.png")):
        left, right, mask = (read_image(scene / name) for name in ("im0.png", "im1.png", "mask0nocc.png"))
        truth, rig = read_scaled(scene / "disp0GT.pfm"), load_rig(scene / "calib.txt")
        views = right, np.vstack([right[:1], right[:1], right[:-2]])
        errors = [match_pair(prepare_pair(left, view, rig), matcher).disparity - truth for view in views]
        rows.append([100 * (~(np.abs(error) <= 2))[mask[..., 0] == 255].mean() for error in errors])
        print("{}: bad-2 {:.2f} %, and {:.2f} % with 2 px of drift".format(scene.name, *rows[-1]))
    if rows:
        print("mean: bad-2 {:.2f} %, and {:.2f} % with 2 px of drift".format(*np.mean(rows, axis=0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).resolve().parents[2] / "shared/real/zed2i"
    parser.add_argument("--pair", type=Path, default=default, help="has left.png, right.png and camera.json")
    parser.add_argument("--matcher", default="aanet")
    parser.add_argument("--repeats", type=int, default=5, help="runs of the command; 0 for none")
    parser.add_argument("--frames", type=int, default=60, help="generated pairs to score the check on")
    options = parser.parse_args()
    if not options.pair.is_dir():
        print(f"The command is not timed: there is no folder {options.pair}.")
    elif options.repeats:
        time_command(options.pair.resolve(), options.matcher, options.repeats)
    score_drift(options.pair.parent / "middlebury", options.matcher)
    score_check(options.frames)


if __name__ == "__main__":
    main()
