"""Times of `primitivepose detect` and of `Detector`: cold, warm, on a folder, and in ONNX Runtime."""

import argparse
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from measuring import COMMAND, measure, timed

from primitivepose.dataset.frame import Frame, write_frame
from primitivepose.dataset.images import write_image
from primitivepose.dataset.sample import Sample
from primitivepose.dataset.storage import save_sample
from primitivepose.detector.detector import Detector
from primitivepose.detector.running import detect_files
from primitivepose.generator.preset import load_preset
from primitivepose.generator.raycast.render import render_views
from primitivepose.generator.sampling import sample_scene
from primitivepose.geometry.camera import ZED2, Camera


def render(index: int, camera: Camera = ZED2) -> Sample:
    scene = replace(sample_scene(load_preset("tabletop"), 1, index, ZED2), camera=camera)
    left, right, depth, _ = render_views(scene)
    return Sample(Frame(camera), left, right, camera.depth_to_disparity(depth), depth)


def median_ms(work: Callable[[Sample], object], samples: list[Sample]) -> str:
    work(samples[0])
    return f"{1000 * statistics.median(timed(work, s)[1] for s in samples):.0f} ms"


def time_cold(folder: Path, weights: Path | None) -> None:
    command = [*COMMAND, "detect", "left.png", "right.png"]
    command += [
        "--camera",
        "camera.json",
        "--out",
        "boxes.json",
        *(["--weights", weights] if weights else []),
    ]
    for size in ((896, 512), (2208, 1242)):
        sample = render(0, ZED2.resized(*size))
        write_image(folder / "left.png", sample.left)
        write_image(folder / "right.png", sample.right)
        write_frame(folder / "camera.json", sample.frame)
        runs = sorted(measure(command, cwd=folder) for _ in range(3))
        print(f"cold command, one pair of {size[0]} x {size[1]}: {runs[1]}")


def time_onnx(path: Path, weights: Path | None, samples: list[Sample]) -> None:
    import onnxruntime

    from primitivepose.detector.export import export_onnx

    print(f"export-onnx: {timed(export_onnx, path, (ZED2.width, ZED2.height), weights)[1]:.1f} s")
    session, camera = onnxruntime.InferenceSession(path), np.float32([ZED2.fx, ZED2.fy, ZED2.cx, ZED2.cy])
    taken = median_ms(lambda s: session.run(None, {"depth": s.depth, "intrinsics": camera}), samples)
    print(f"ONNX Runtime, from depth: {taken}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=20)
    parser.add_argument("--weights", type=lambda text: Path(text).resolve())
    parser.add_argument("--onnx", action="store_true", help="also export, and time ONNX Runtime")
    options = parser.parse_args()
    samples, detector = [render(index) for index in range(options.frames)], Detector(options.weights)
    print("warm, from a pair:", median_ms(lambda s: detector(s.left, s.right, ZED2), samples))
    print("warm, from disparity:", median_ms(lambda s: detector(disparity=s.disparity, camera=ZED2), samples))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, kinds in {"pairs": ["left", "right"], "disparity": ["left", "disparity"]}.items():
            for index, sample in enumerate(samples):
                save_sample(folder / name / f"{index}.json", sample, kinds)
            _, taken = timed(
                lambda n=name: detect_files(folder / n, out=folder / f"{n}-out", detector=detector)
            )
            print(f"folder of frames with {name}, overlays included: {len(samples) / taken:.1f} frames/s")
        time_cold(folder, options.weights)
        if options.onnx:
            time_onnx(folder / "detector.onnx", options.weights, samples)


if __name__ == "__main__":
    main()
