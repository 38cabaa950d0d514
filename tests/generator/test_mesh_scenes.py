import pickle
from collections import Counter
from itertools import permutations

import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull

from primitivepose.generator.layout.convex import moved, sweep, to_solids
from primitivepose.generator.layout.objects.templates import mesh_template, sample_template
from primitivepose.generator.mesh_sources import load_meshes, with_meshes
from primitivepose.generator.preset import load_preset
from primitivepose.generator.sampling import sample_scene
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.shapes import Primitive
from support.meshes import as_model, bowl, bracket, gaps, knot
from support.scenes import extended, fingerprint, labelled


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cad") / "My Parts"
    (folder / "round").mkdir(parents=True)
    bracket().export(folder / "bracket.stl")
    knot(600).apply_scale(0.6).export(folder / "round" / "knot.PLY")
    (folder / "set" / "models").mkdir(parents=True)
    for other in "notes.txt", "._bracket.stl", "set/dataset.json", "set/models/copy.glb":
        (folder / other).write_text("not a mesh")
    return folder


def models(preset):
    return [model for source in load_meshes(preset).objects.meshes for model in source.models]


def test_a_preset_file_mixes_meshes_beside_it_with_kinds_by_weight(parts):
    file, rng = parts.parent / "mine.yaml", np.random.default_rng(0)
    file.write_text("extends: tabletop\nobjects:\n  meshes: My Parts\n")
    assert [model.name for model in models(load_preset(file))] == ["bracket", "knot"]
    assert not load_preset(file).objects.kinds
    file.write_text(
        "extends: tabletop\nobjects:\n  kinds: {sphere: 2}\n  meshes:\n    - My Parts/bracket.stl\n"
        "    - {path: My Parts/round, weight: 5, size: [0.1, 0.2]}\n"
    )
    objects = load_preset(file).objects
    drawn = [sample_template(rng, objects) for _ in range(800)]
    counts = Counter(template.obj.name for template in drawn)
    assert counts == pytest.approx({"sphere": 200, "bracket": 100, "knot": 500}, abs=40)
    lengths = {name: [each.length for each in drawn if each.obj.name == name] for name in counts}
    assert lengths["bracket"] == pytest.approx([0.08] * counts["bracket"])
    assert (min(lengths["knot"]), max(lengths["knot"])) == pytest.approx((0.1, 0.2), abs=0.002)


@pytest.mark.parametrize(("unit", "metres"), [("mm", 0.001), ("in", 0.0254)])
def test_an_implausible_size_is_refused_with_the_likely_unit(tmp_path, unit, metres):
    bracket().apply_scale(1 / metres).export(path := tmp_path / "part.stl")
    with pytest.raises(UserError, match=rf'part\.stl is .* m long.* 80 mm long, give `mesh_unit="{unit}"`'):
        models(with_meshes(load_preset("pile"), path))
    assert models(with_meshes(load_preset("pile"), path, unit))[0].size == pytest.approx([0.08, 0.06, 0.03])


def test_options_that_cannot_take_effect_are_refused(parts, tmp_path):
    bracket().export(glb := tmp_path / "a.glb")
    for arguments, message in [
        ((None, "mm"), "is for `meshes=`"),
        ((parts, "furlong"), "mesh_unit="),
        ((parts, "mm", 0.1), "need no unit"),
        ((glb, "mm"), "glTF is always in metres"),
        ((parts, None, None, "revolution"), "80 x 60 x 30 mm, so it lacks"),
        ((tmp_path / "gone",), "does not exist"),
    ]:
        with pytest.raises(UserError, match=message):
            models(with_meshes(load_preset("pile"), *arguments))


def test_a_mesh_that_is_too_large_for_the_preset_is_named(tmp_path):
    trimesh.creation.box((1.7, 1.5, 1.2)).export(tmp_path / "crate.glb")
    with pytest.raises(UserError, match=r"^the mesh crate is 1\.7 m long.*`mesh_size=`"):
        sample_scene(with_meshes(load_preset("tabletop"), tmp_path), 0, 0)


def test_the_stated_axis_becomes_z(tmp_path):
    can = trimesh.creation.cylinder(0.03, segment=[(0, 0, 0), (0, 0.1, 0)])
    can.export(tmp_path / "can.glb")
    source = {"path": tmp_path / "can.glb", "axis": "Y", "symmetry": "revolution"}
    preset = extended("tabletop", objects={"meshes": source})
    obj = labelled(sample_scene(preset, 0, 0))[0]
    assert obj.size == pytest.approx([0.06, 0.06, 0.1]) and obj.symmetry == "revolution"


def test_on_a_table_meshes_lie_with_their_weight_over_their_feet(parts):
    preset = load_meshes(extended("tabletop", objects={"meshes": parts, "count": 10}))
    downs = set()
    for obj in (obj for index in range(3) for obj in labelled(sample_scene(preset, 0, index))):
        mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(obj.model.triangles @ obj.rotation.T))
        heights = mesh.vertices[:, 2] + obj.translation[2]
        assert abs(heights.min()) < 2e-4
        feet = ConvexHull(mesh.vertices[heights < 3e-4, :2])
        assert (feet.equations @ (*mesh.center_mass[:2], 1)).max() < 3e-4
        downs.add((obj.name, *obj.rotation[2].round(1)))
    assert len(downs) >= 5


@pytest.mark.parametrize("name", ["pile", "tote"])
def test_heaps_of_meshes_need_no_blender_and_neither_overlap_nor_hover(parts, name):
    sections = {"tote": {"empty": 0, "neighbours": 0}} if name == "tote" else {}
    objects = {"meshes": parts, "count": 10, "kinds": {"cuboid": 0.3}, "size": [0.04, 0.06]}
    preset = load_meshes(extended(name, objects=objects, **sections))
    scene = sample_scene(preset, 0, 0)
    found = gaps(scene)
    assert not preset.needs_blender and len(found) == 10
    assert found.min() > -1.5e-3 and found.max() < 1e-3
    assert fingerprint(sample_scene(pickle.loads(pickle.dumps(preset)), 0, 0)) == fingerprint(scene)


@pytest.mark.parametrize("inside_out", [False, True])
def test_a_ball_sinks_to_the_bottom_of_a_bowl_that_has_no_thickness(inside_out):
    mesh = bowl()
    if inside_out:
        mesh.invert()
    template = mesh_template(as_model(mesh), scale=2.0)
    ball = to_solids([Primitive(shape="sphere", size=np.full(3, 0.02), translation=np.array([0, 0, 0.2]))])
    travelled = sweep(ball, moved(template.pieces, np.eye(3), np.array([0, 0, 0.06])), (0.0, 0.0, -1.0), 1.0)[
        0
    ]
    assert travelled == pytest.approx(0.19, abs=0.005)


def test_the_pieces_of_a_large_round_mesh_leave_none_of_its_surface_out():
    model = as_model(knot(4000).apply_scale(2.0))
    points, outside = model.triangles.mean(axis=1), np.inf
    for row in mesh_template(model).pieces:
        affine = row[2:14].reshape(3, 4)
        planes = ConvexHull(
            row[14 : 14 + 3 * int(row[1])].reshape(-1, 3) @ affine[:, :3].T + affine[:, 3]
        ).equations
        outside = np.minimum(outside, (points @ planes[:, :3].T + planes[:, 3]).max(axis=1))
    assert outside.max() < 5e-4


def test_no_edge_pierces_a_face_in_a_pile_of_bowls_that_have_no_thickness(tmp_path):
    bowl().export(tmp_path / "bowl.stl")
    objects = labelled(sample_scene(extended("pile", objects={"meshes": tmp_path, "count": 12}), 0, 0))
    for one, other in permutations(
        [obj.model.triangles @ obj.rotation.T + obj.translation for obj in objects], 2
    ):
        normals = np.cross(other[:, 1] - other[:, 0], other[:, 2] - other[:, 0])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
        start, end = one[:, 0], one[:, 1]
        before, after = (points @ normals.T - (other[:, 0] * normals).sum(axis=1) for points in (start, end))
        edge, face = np.nonzero((before * after < 0) & (np.minimum(abs(before), abs(after)) > 7.5e-4))
        crossings = start[edge] + (end - start)[edge] * (before / (before - after + 1e-30))[edge, face, None]
        assert not (trimesh.triangles.points_to_barycentric(other[face], crossings) > 0).all(axis=1).any()


def test_a_single_triangle_is_an_object_too(tmp_path):
    trimesh.Trimesh([(0, 0, 0), (0.1, 0, 0), (0, 0.08, 0)], [(0, 1, 2)]).export(tmp_path / "sheet.stl")
    preset = extended("household", objects={"meshes": tmp_path / "sheet.stl", "count": 3})
    for obj in labelled(sample_scene(preset, 0, 0)):
        assert obj.size == pytest.approx([0.1, 0.08, 1e-4])
        assert (obj.model.triangles @ obj.rotation[2]).min() + obj.translation[2] > -1e-4
