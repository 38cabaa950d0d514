from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from primitivepose.generator.blender.process import BlenderProcess
from primitivepose.generator.labels import label_scene, trace_depth
from primitivepose.generator.raycast.render import render_pair
from primitivepose.generator.scene import Body, Material, Texture
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.mesh_model import make_model
from primitivepose.geometry.visibility import measure_visibility, trace_instances
from support import engines
from support.engines import AWKWARD, BLENDERS, still_life
from support.meshes import as_model, bowl, bracket, knot, painted_ball, printed_card


def mesh_body(id_, model, position, rotation=None, scale=1.0, texture=0):
    template = still_life().bodies[1].obj
    pose = {"translation": np.array(position), "rotation": np.eye(3) if rotation is None else rotation}
    obj = replace(template, id=id_, shape="mesh", size=model.size * scale, model=model, **pose)
    return Body(obj, (Material(texture, 0.5),))


def on_the_table(*bodies, camera=AWKWARD):
    scene = still_life(camera)
    return replace(scene, bodies=(Body(scene.bodies[0].obj, (Material(1, 0.5),)), *bodies))


@pytest.fixture(scope="module")
def shop_window():
    """Textured, painted, open, and dense enough to be simplified; some hide others."""
    dense = knot(8000)
    dense.visual.vertex_colors = np.clip(128 + 1800 * dense.vertices, 0, 255).astype(np.uint8)
    return on_the_table(
        mesh_body(
            1, as_model(printed_card()), (-0.1, 0.12, 0.1), Rotation.from_euler("x", 1).as_matrix(), 1.5
        ),
        mesh_body(2, as_model(painted_ball()), (0.07, 0.05, 0.06)),
        mesh_body(3, as_model(bowl()), (-0.11, -0.05, 0.03)),
        mesh_body(4, as_model(dense), (0.04, -0.08, 0.04)),
    )


@pytest.mark.parametrize("count", [1, 8, 9, 65, 700])
def test_labels_of_any_triangles_are_those_of_the_numpy_caster(count):
    rng = np.random.default_rng(count)
    corners = rng.normal(0, 0.05, (count, 1, 3)) + rng.normal(0, 0.06 / count ** (1 / 3), (count, 3, 3))
    soup = make_model("soup", corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3))
    shapes = zip(
        (soup, soup, as_model(bracket())), Rotation.random(3, random_state=rng).as_matrix(), strict=True
    )
    scene = on_the_table(
        *(
            mesh_body(i, m, (0.11 * i - 0.27, 0, 0.08), r, rng.uniform(1, 2, 3))
            for i, (m, r) in enumerate(shapes, 1)
        )
    )
    objects = [body.obj.transformed(scene.world_to_camera) for body in scene.bodies]
    objects[1:] = [replace(o, triangles=o.model.triangles * o.size / o.model.size) for o in objects[1:]]
    sample, (depth, instances) = label_scene(scene), trace_instances(scene.camera, objects)
    assert (~np.isclose(trace_depth(scene), depth, rtol=1e-4)).sum() <= 2
    assert (sample.instances != instances).sum() <= 2 and instances.any()
    for label in sample.frame.objects:
        expected = measure_visibility(scene.camera, objects[label.id], instances)
        assert label.bbox == expected.bbox
        assert (label.occlusion, label.truncation) == pytest.approx(
            (expected.occlusion, expected.truncation), abs=2e-3
        )


def test_no_ray_slips_between_the_triangles_of_a_closed_mesh():
    camera = AWKWARD.resized(600, 720)
    scene = on_the_table(mesh_body(1, as_model(trimesh.creation.icosphere(5)), (0, 0, 0)), camera=camera)
    assert np.isfinite(trace_depth(replace(scene, bodies=scene.bodies[1:]))).all()  # the camera is inside


def test_a_texture_is_upright_and_vertex_colours_are_interpolated(shop_window):
    scene = replace(
        shop_window, ambient=(1, 1, 1), lights=(replace(shop_window.lights[0], colour=(0, 0, 0)),)
    )
    image, sample = render_pair(scene)[0].astype(int), label_scene(scene)
    for id_, colour_at in (1, lambda p: 255 * (p > 0) * (1, 1, 0)), (2, lambda p: 127 * (p / 0.06 + 1)):
        obj, (rows, columns) = sample.frame.objects[id_ - 1], np.nonzero(sample.instances == id_)
        points = scene.camera.rays(np.column_stack([columns, rows])) * sample.depth[rows, columns, None]
        errors = np.abs(image[rows, columns] - colour_at((points - obj.translation) @ obj.rotation))
        assert np.percentile(errors.max(axis=1), 60) < 2


def test_an_image_does_not_depend_on_the_models_and_textures_that_came_before(shop_window):
    def flat(index):
        return Texture(str(index), np.full((256, 256, 3), index % 256, np.uint8))

    scene = replace(
        shop_window,
        bodies=(*shop_window.bodies, mesh_body(5, as_model(bracket()), (0, 0, 0.2), texture=flat(200))),
    )
    before = render_pair(scene)
    for start in range(300, 600, 30):
        model = as_model(knot(8000, start))
        others = (mesh_body(1, model, (0, 0, 0), texture=flat(start + i)) for i in range(30))
        render_pair(on_the_table(*others, camera=AWKWARD.resized(5, 6)))
    assert np.array_equal(render_pair(scene), before)


def test_cuda_refuses_meshes(shop_window):
    with pytest.raises(UserError, match="only primitives"):
        render_pair(shop_window, device="cuda")


@pytest.mark.parametrize(
    ("name", "blender"),
    [("workbench", "bpy"), ("workbench", "binary"), ("eevee", "binary"), ("cycles", "bpy")],
)
def test_blender_shows_meshes_where_and_as_the_ray_caster_does(shop_window, name, blender):
    with BlenderProcess(BLENDERS[blender], threads=1, stall=120) as process:
        engine = engines.open_measured(name, process)
        views = engine.render(shop_window)
        instances = label_scene(shop_window).instances
        errors = np.abs(views[0].astype(int) - render_pair(shop_window)[0]).max(axis=2)
        for id_ in range(5):
            assert np.median(errors[instances == id_]) < (16 if name == "workbench" else 4)
        ious, offsets = engines.silhouettes(engine, shop_window)
        assert len(ious) == 8 and ious.min() > 0.97 and np.abs(offsets).max() < 0.1
        if name == "workbench":
            assert np.percentile(errors[instances == 0], 98) < 8  # the shadows on the table
            assert engines.inside(process, "most_faces", name) < 5000
            process.close()
            assert np.array_equal(engine.render(shop_window), views)
