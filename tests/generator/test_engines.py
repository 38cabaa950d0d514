import resource
from dataclasses import replace

import numpy as np
import psutil
import pytest

from primitivepose.generator.blender.engine import BlenderEngine
from primitivepose.generator.blender.process import BlenderProcess
from primitivepose.generator.engines import BLENDER_ENGINES, open_engine
from primitivepose.generator.labels import label_scene
from primitivepose.generator.preset import load_preset
from primitivepose.generator.sampling import sample_scene
from primitivepose.generator.scene import Light
from primitivepose.generator.surfaces.textures import texture
from primitivepose.geometry.errors import UserError
from support import engines as measures
from support.engines import AWKWARD, BLENDERS, still_life

every_blender = pytest.mark.parametrize("executable", BLENDERS.values(), ids=BLENDERS)
TINY = AWKWARD.resized(40, 48)


def household(index):
    scene = sample_scene(load_preset("household"), 0, index)
    return replace(scene, camera=scene.camera.resized(112, 64))


def polished(scene):
    bodies = [replace(b, materials=tuple(replace(m, gloss=1.0) for m in b.materials)) for b in scene.bodies]
    return replace(scene, bodies=tuple(bodies))


def differences(pair, other):
    """(2, height, width), in grey levels."""
    return np.abs(np.subtract(pair, other, dtype=float)).mean(axis=-1)


# One test for all of this, because EEVEE takes long to compile its shaders in each new Blender.
@every_blender
@pytest.mark.parametrize("name", BLENDER_ENGINES)
def test_an_engine_draws_what_the_labels_and_the_raycast_engine_say(name, executable):
    scene = still_life()
    with BlenderProcess(executable, threads=1) as blender:
        engine = measures.open_measured(name, blender)
        pair = engine.render(scene)
        labelled, by_blender = measures.occlusions(engine, scene).T
        ious, offsets = measures.silhouettes(engine, scene)
        engine.render(polished(still_life(TINY, seed=1)))
        again = engine.render(scene)

    assert [(view.shape, view.dtype) for view in pair] == [((240, 200, 3), np.uint8)] * 2
    assert len(ious) == 6
    assert ious.min() >= 0.97
    assert np.abs(offsets).max() <= 0.1
    assert labelled.max() > 0.1
    assert labelled == pytest.approx(by_blender, abs=0.01)
    assert np.argmin(measures.warp_errors(scene, *pair, measures.SHIFTS)) == 0
    assert np.array_equal(pair, again)

    raycast = open_engine("raycast")
    truth, labels = raycast.render(scene), label_scene(scene)
    error = differences(pair, truth)
    assert error.mean() < 4
    assert np.median(error[0][np.isnan(labels.depth)]) <= 1, "the sky"
    for id_ in (1, 2, 3):
        assert error[0][labels.instances == id_].mean() < 9, "textures and light"
    bare = raycast.render(replace(scene, bodies=scene.bodies[:1]))
    shadow = (differences(truth, bare)[0] > 15) & (labels.instances == 0)
    assert shadow.sum() > 500
    assert np.median(error[0][shadow]) < 6


@pytest.mark.parametrize("name", ["workbench", "cycles"])
def test_gloss_adds_a_highlight_where_the_raycast_engine_has_it(name):
    scene, added = still_life(AWKWARD.resized(100, 120)), []
    for engine in open_engine(name), open_engine("raycast"):
        added.append(np.subtract(engine.render(polished(scene))[0], engine.render(scene)[0], dtype=float))
    ellipsoid = label_scene(scene).instances == 2
    ours, theirs = (image.mean(axis=-1)[ellipsoid] for image in added)
    assert ours.max() == pytest.approx(theirs.max(), rel=0.4)
    assert np.corrcoef(ours, theirs)[0, 1] > 0.8


@every_blender
def test_workbench_does_not_shade_a_table_lit_from_straight_above(executable):
    scene = replace(still_life(TINY), lights=(Light(np.array([0.0, 0.0, 1.0]), (0.6, 0.6, 0.6)),))
    with BlenderProcess(executable, threads=1) as blender:
        pair = open_engine("workbench", blender).render(scene)
    assert (differences(pair, open_engine("raycast").render(scene)) > 25).mean() < 0.05


@pytest.mark.parametrize(
    ("name", "executable"), [*(("workbench", path) for path in BLENDERS.values()), ("cycles", None)]
)
def test_images_depend_on_neither_earlier_scenes_nor_threads(name, executable):
    scenes = [household(index) for index in range(3)]
    with BlenderProcess(executable, threads=1) as first, BlenderProcess(executable, threads=3) as second:
        forwards = list(map(open_engine(name, first).render, scenes))
        backwards = list(map(open_engine(name, second).render, scenes[::-1]))
    assert np.array_equal(forwards, backwards[::-1])


def test_textures_are_sent_once_in_each_life_of_blender_and_nothing_piles_up():
    asked, scenes = [], [household(0), still_life(TINY)]
    with BlenderProcess(threads=1) as blender:
        engine = BlenderEngine("workbench", blender, lambda index: asked.append(index) or texture(index))
        first = [engine.render(scene) for scene in scenes]
        counts = measures.inside(blender, "data_counts")
        for scene in scenes * 2:
            engine.render(scene)
        assert measures.inside(blender, "data_counts") == counts
        assert len(asked) == len(set(asked)) == counts["images"] - 1  # and the render result
        psutil.Process(blender.pid).kill()
        assert np.array_equal(engine.render(scenes[1]), first[1])
        assert blender.restarts == 1


@pytest.mark.parametrize("executable", [None, "blender"])
def test_without_opengl_one_line_gives_the_hint_and_cycles_still_works(executable, monkeypatch, tmp_path):
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", str(tmp_path / "none.json"))
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    with BlenderProcess(executable, threads=1) as blender:
        with pytest.raises(
            UserError, match=r"^Blender found no usable OpenGL.*apt install libegl1.*cycles.`$"
        ):
            open_engine("workbench", blender)
        assert open_engine("cycles", blender).render(still_life(TINY))[0].std() > 10


def test_an_image_that_cannot_be_made_or_written_is_refused():
    engine = open_engine("workbench")
    with pytest.raises(UserError, match="each side 4 or more"):
        engine.render(still_life(AWKWARD.resized(3, 100)))
    psutil.Process(engine.blender.pid).rlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))
    with pytest.raises(UserError, match="temporary folder"):
        engine.render(still_life())


def test_an_unknown_engine_is_refused_with_the_known_ones():
    with pytest.raises(UserError, match="use workbench, eevee, cycles or raycast"):
        open_engine("povray")
