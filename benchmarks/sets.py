"""Inputs for the benchmarks: scenes of a given size, and large sets made from a few real frames."""

import os
import shutil
from dataclasses import replace

import measuring  # noqa: F401 - for `support`

from primitivepose.dataset.folder import MANIFEST, find_frames, frame_path
from primitivepose.dataset.frame import frame_to_json, read_frame
from primitivepose.generator.preset import load_preset

DISTINCT_OBJECTS = 12_000


def crowded(count):
    """`tabletop` with so many objects, which are smaller if they are many. It may pass a preset's limit."""
    preset = load_preset("tabletop")
    changes = {"count": (count, count)} | ({"size": (0.025, 0.05)} if count > 16 else {})
    return preset.model_copy(update={"objects": preset.objects.model_copy(update=changes)})


def multiply(source, folder, count, *, new_names=False):
    """A generated set's frames over and over. Each frame file is its own, and the images are hard links.

    With `new_names` for the objects, each needs a model of its own in BOP, as in a real set.
    """
    models = [(path, path.read_text(), read_frame(path)) for path in find_frames(source)[:count]]
    for index in range(count):
        model, text, frame = models[index % len(models)]
        path = frame_path(folder, index)
        path.parent.mkdir(parents=True, exist_ok=True)
        if new_names:
            objects = tuple(replace(obj, name=f"{obj.name} {index}") for obj in frame.objects)
            text = frame_to_json(replace(frame, objects=objects))
        text = text.replace(f'"index": {int(model.stem)},', f'"index": {index},')
        path.write_text(text.replace(f'"{model.stem}_', f'"{path.stem}_'))
        for name in frame.files.values():
            os.link(model.with_name(name), path.with_name(name.replace(model.stem, path.stem)))
    if (source / MANIFEST).exists():
        shutil.copy(source / MANIFEST, folder)


def write_scored(folder, count, objects=12):
    """`truth` and `found` in the folder: frames without images, and a fair detector's view of them."""
    import numpy as np

    from support.boxes import table_frames

    rng = np.random.default_rng(0)
    pairs = [table_frames(rng, objects) for _ in range(min(count, DISTINCT_OBJECTS // objects))]
    for name, frames in zip(("truth", "found"), zip(*pairs, strict=True), strict=True):
        texts = [frame_to_json(frame) for frame in frames]
        (folder / name).mkdir(parents=True)
        for at in range(count):
            (folder / name / f"{at:06d}.json").write_text(texts[at % len(texts)])
