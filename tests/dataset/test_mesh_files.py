import codecs

import numpy as np
import pytest
import trimesh
from PIL import Image

from primitivepose.dataset.formats import mesh_files
from primitivepose.dataset.formats.mesh_files import encode_model, read_mesh, to_model
from primitivepose.dataset.models import read_model
from primitivepose.geometry.errors import UserError
from support.meshes import bracket, painted_ball, printed_card

FORMS = {
    "binary.stl": {},
    "TEXT.STL": {"file_type": "stl_ascii"},
    "binary.ply": {},
    "text.ply": {"encoding": "ascii"},
    "plain.obj": {},
    "plain.glb": {},
}


def model_of(path):
    return to_model("part", read_mesh(path), np.eye(3))


def saved(folder, name, mesh=None):
    (bracket() if mesh is None else mesh).export(folder / name, **FORMS.get(name, {}))
    return folder / name


@pytest.mark.parametrize("name", FORMS)
def test_every_format_gives_the_same_triangles_about_the_middle_of_their_box(tmp_path, name):
    model = model_of(saved(tmp_path, name))
    assert model.size == pytest.approx([0.08, 0.06, 0.03], abs=1e-7)
    assert model.triangles == pytest.approx(bracket().triangles - (0.04, 0.03, 0.015), abs=1e-7)
    (part,) = model.parts
    assert len(part.vertices) == 14 and part.colours is None and part.image is None


@pytest.mark.parametrize("name", ["TEXT.STL", "text.ply", "plain.obj"])
def test_text_from_windows_reads_the_same(tmp_path, name):
    path = saved(tmp_path, name)
    expected = model_of(path).key
    text = path.read_text().replace("solid", "solid Gehäuse", 1).replace("https", "für").replace("\n", "\r\n")
    for data in codecs.BOM_UTF8 + text.encode(), text.encode("cp1252"):
        path.write_bytes(data)
        assert model_of(path).key == expected


@pytest.mark.parametrize("name", FORMS)
def test_an_empty_cut_or_foreign_file_is_named(tmp_path, name):
    path = saved(tmp_path, name)
    whole = path.read_bytes()
    for data in b"", whole[: len(whole) // 3], whole[:-25], b"<html>404</html>", bytes(range(256)):
        if name == "plain.obj" and data == whole[:-25]:
            continue  # an OBJ file does not say how long it is
        path.write_bytes(data)
        with pytest.raises(UserError, match=rf"{name} is (damaged|empty)"):
            read_mesh(path)


def test_points_flat_faces_missing_vertices_and_nan_are_refused(tmp_path):
    corners = "v 0 0 0\nv 1 0 0\nv 0 1 0\n"
    for text in (
        corners,
        corners + "f 1 2 2\n",
        corners + "f 1 2 9\n",
        corners + "v nan 0 0\nf 1 2 3\nf 1 2 4\n",
    ):
        (tmp_path / "a.obj").write_text(text)
        with pytest.raises(UserError, match=r"a\.obj"):
            read_mesh(tmp_path / "a.obj")


def test_too_many_triangles_and_other_formats_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(mesh_files, "MAX_TRIANGLES", 23)
    with pytest.raises(UserError, match="has 24 triangles, and the limit is 23"):
        read_mesh(saved(tmp_path, "binary.stl"))
    with pytest.raises(UserError, match="export it as STL, OBJ, PLY or GLB"):
        read_mesh(tmp_path / "part.step")


def test_a_glb_is_put_together_from_its_nodes_and_keeps_each_kind_of_colour(tmp_path):
    scene, tinted = trimesh.Scene(), bracket()
    grey = trimesh.visual.material.PBRMaterial(baseColorFactor=[0.2, 0.2, 0.2, 1.0])
    tinted.visual = trimesh.visual.TextureVisuals(material=grey)
    for index, mesh in enumerate([bracket(), printed_card(), tinted]):
        scene.add_geometry(mesh, geom_name=f"mesh{index}")
    scene.graph.update(
        "copy", geometry="mesh0", matrix=trimesh.transformations.translation_matrix((0, 0, 0.2))
    )
    model = model_of(saved(tmp_path, "scene.glb", scene))
    bare, printed, coloured = model.parts
    assert model.size[2] == pytest.approx(0.23) and len(bare.faces) == 48
    assert np.array_equal(printed.image, printed_card().visual.material.image)
    assert np.unique(coloured.colours) == [124]  # glTF's colours are linear


def test_an_obj_finds_its_texture_by_a_windows_path_and_says_when_it_is_missing(tmp_path, caplog):
    (tmp_path / "a.obj").write_text(
        "mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
        "usemtl m\nf 1/1 2/2 3/3 4/4\n"
    )
    assert model_of(tmp_path / "a.obj").parts[0].image is None
    assert "names a.mtl, which is missing" in caplog.text
    (tmp_path / "a.mtl").write_text("newmtl m\nmap_Kd C:\\Users\\me\\my label.png\n")
    Image.new("RGB", (2, 2), "red").save(tmp_path / "my label.png")
    (part,) = model_of(tmp_path / "a.obj").parts
    assert len(part.faces) == 2 and (part.image == (255, 0, 0)).all()


@pytest.mark.parametrize(
    ("name", "make"), [("a.stl", bracket), ("a.ply", painted_ball), ("a.glb", printed_card)]
)
def test_a_stored_model_comes_back_exactly_and_a_changed_one_is_refused(tmp_path, name, make):
    model = model_of(saved(tmp_path, name, make()))
    path = tmp_path / f"{model.key}.glb"
    with pytest.raises(UserError, match="is missing"):
        read_model(path)
    path.write_bytes(encode_model(model))
    for stored, part in zip(read_model(path).parts, model.parts, strict=True):
        np.testing.assert_equal(vars(stored), vars(part))
    make().apply_scale(2).export(path)
    with pytest.raises(UserError, match="has changed"):
        read_model(path)


@pytest.mark.parametrize(
    ("name", "faces", "printed"),
    [
        ("bunny.ply", 16301, False),
        ("fuze.obj", 1000, True),
        ("Duck.glb", 4212, True),
        ("teapot.stl", 894, False),
    ],
)
def test_real_meshes_are_read_whole(shared, name, faces, printed):
    (part,) = read_mesh(shared / "real" / "meshes" / name)
    assert len(part.faces) == faces and (part.image is not None) == printed
