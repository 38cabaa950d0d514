"""How much tracking gains over single views, how exact its path is, and its time and memory.

`walks` generates hand-held walks in `--folder` unless it has them. `real` and `speed` need ../shared/real.
"""

from __future__ import annotations

import argparse
import json
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from measuring import CHECKOUT, timed

import primitivepose as pp
from primitivepose.dataset.measured import measured_depth
from primitivepose.geometry.transforms import invert, rigid
from primitivepose.system.tuning import keep_freed_memory
from primitivepose.tracking.recording import TrackedRecording, group_scenes

WALK = CHECKOUT.parent / "shared/real/walk"


def detect(detector, path):
    """With no pose given. The result has the frame's image, scene and stamp."""
    frame = pp.read_frame(path)
    found = detector.segment(depth=measured_depth(path, frame), camera=frame.camera)
    named = replace(found.frame, scene=frame.scene or 0, stamp=frame.stamp)
    return replace(found, frame=named, left=pp.load_sample(path, ["left"]).left)


def with_hindsight(samples):
    recording = TrackedRecording()
    for sample in samples:
        recording.add(sample)
    return [sample.frame for _, sample in recording.replay(samples.__getitem__)][::-1]


def walks(options):
    settings = {"views": 30, "motion": "handheld", "engine": "raycast", "preset": options.preset}
    pp.generate(30 * options.walks, options.folder, seed=15, quiet=True, **settings)
    detector, truth, results = pp.Detector(options.weights), [], {}
    for paths in group_scenes(pp.find_frames(options.folder))[: options.walks]:
        frames, found = [pp.read_frame(path) for path in paths], [detect(detector, path) for path in paths]
        posed = [
            replace(one, frame=replace(one.frame, world_to_camera=true.world_to_camera))
            for one, true in zip(found, frames, strict=True)
        ]
        tracker = pp.Tracker()
        truth += frames
        for name, predicted in {
            "single views": [one.frame for one in found],
            "poses given": with_hindsight(posed),
            "poses estimated": with_hindsight(found),
            "live, poses given": [tracker.update(one).frame for one in posed],
        }.items():
            results.setdefault(name, []).extend(predicted)
    for name, result in pp.compare(truth, results).items():
        print(
            f"{name}: mean IoU {result.mean_iou:.3f}, AP at 0.5 {result.ap50:.3f}; {describe(result.tracks)}"
        )


def real(options):
    """The path's error on the walk, and the objects of both recordings. Look at the overlays too."""
    rows = np.loadtxt(WALK / "camera_to_world.txt")[:, 1:].reshape(-1, 3, 4)
    for source in (WALK, WALK.with_name("shelf")):
        out = options.out / source.name
        written = pp.track_files(source, out=out, detector=pp.Detector(options.weights)).written
        print(f"{out}: id, shape, size and centre in cm, score, detections")
        for obj in json.loads((out / "tracked_objects.json").read_text())["scenes"][0]["objects"]:
            size, centre = (np.rint(100 * np.array(obj[key])).astype(int) for key in ("size", "translation"))
            moved = "moved" if obj["moved"] else ""
            print(" ", obj["id"], obj["shape"], size, centre, f"{obj['score']:.2f}", obj["detections"], moved)
        if source == WALK:
            frames = [pp.read_frame(path) for path in written]
            poses = [invert(rigid(row[:, :3], row[:, 3])) for row in rows]
            truth = [pp.Frame(frames[0].camera, (), pose, scene=frames[0].scene) for pose in poses]
            print(f"  {describe(pp.evaluate(truth, frames).tracks)}")


def describe(tracks):
    return (
        f"{tracks.switched_objects} of {tracks.objects} objects change id; path error"
        f" {1000 * tracks.path_error:.1f} mm, {tracks.lost_frames} frames with no pose"
    )


def speed(options):
    """The real walk forwards and backwards, over and over. Its detections are made once."""
    detector, paths = pp.Detector(options.weights), pp.find_frames(WALK)
    found = [detect(detector, path) for path in paths]
    clock = time.process_time
    seconds = [
        timed(lambda one=one: detector.segment(depth=one.depth, camera=one.frame.camera), clock=clock)[1]
        for one in found
    ]
    print(f"detecting: {1000 * np.mean(seconds):.1f} ms a frame")
    tracker, times, loop = pp.Tracker(), [], found + found[-2:0:-1]
    for at in range(options.frames):
        times.append(timed(tracker.update, loop[at % len(loop)], clock=clock)[1])
        if at + 1 in (len(loop), 1000, options.frames):
            print(
                f"tracking, to frame {at + 1}: {1000 * np.mean(times[-len(loop) :]):.1f} ms a frame,"
                f" {psutil.Process().memory_info().rss / 1e6:.0f} MB, {len(tracker.objects)} objects"
            )
    print(
        f"with hindsight: {1000 * timed(with_hindsight, found, clock=clock)[1] / len(found):.1f} ms a frame"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="+", choices=["walks", "real", "speed"])
    parser.add_argument("--folder", type=Path, help="keep the generated walks here")
    parser.add_argument("--out", type=Path, help="keep the real recordings' results here")
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--walks", type=int, default=20)
    parser.add_argument("--preset", default="tabletop")
    parser.add_argument("--frames", type=int, default=3000)
    options = parser.parse_args()
    keep_freed_memory()
    if options.what != ["walks"] and not WALK.exists():
        raise SystemExit(f"there is no {WALK}")
    with tempfile.TemporaryDirectory() as scratch:
        options.folder, options.out = options.folder or Path(scratch, "set"), options.out or Path(scratch)
        for name in options.what:
            {"walks": walks, "real": real, "speed": speed}[name](options)


if __name__ == "__main__":
    main()
