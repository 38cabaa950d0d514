from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from primitivepose.dataset.frame import Frame
from primitivepose.dataset.gt_yml import read_gt_yml, write_gt_yml
from primitivepose.dataset.images import write_image
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.shapes import PosedObject
from primitivepose.geometry.transforms import CV_TO_BLENDER, axis_rotation, invert, rigid
from primitivepose.geometry.visibility import measure_visibility, trace_instances

CAMERA = Camera(1280, 720, 640.0, 640.0, 639.5, 359.5)
SIZE = (1280, 720)
WORLD_TO_CAMERA = CV_TO_BLENDER @ invert(rigid(axis_rotation(0, np.radians(55)), (0, -1, 0.8)))
BOX = PosedObject(
    id=1,
    name="Cube",
    shape="cuboid",
    symmetry="box",
    size=np.array([0.1, 0.2, 0.3]),
    rotation=axis_rotation(2, np.radians(30)),
    translation=np.array([0.2, 0.1, 0.15]),
).transformed(WORLD_TO_CAMERA)
SIGNS = np.array(
    [
        [1 if sign == "+" else -1 for sign in row]
        for row in ["-++", "-+-", "++-", "+++", "--+", "---", "+--", "+-+"]
    ]
)


def opencv_read(path):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_READ)
    nodes = {key: storage.getNode(key) for key in storage.root().keys()}  # noqa: SIM118
    return {key: node.string() if node.isString() else node.mat() for key, node in nodes.items()}


def opencv_write(path, values):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for key, value in values.items():
        storage.write(key, value)
    storage.release()
    return path


def written(folder, *objects, photo="../a.png"):
    write_gt_yml(folder / "a_gt.yml", Frame(CAMERA, objects, files={"left": photo}))
    return folder / "a_gt.yml"


def test_opencv_reads_the_values_that_the_authors_tool_stores_for_a_known_scene(tmp_path):
    stored = opencv_read(written(tmp_path, BOX))
    assert stored["img_file"] == "../a.png"
    np.testing.assert_allclose(stored["cam_mat"], CAMERA.matrix)
    np.testing.assert_allclose(stored["Cube_center"], [[739.98], [310.02], [-1.2739]], atol=6e-3)
    np.testing.assert_allclose(stored["Cube_translation"], [[0.0985], [-0.2], [-1.2739]], atol=1e-4)
    np.testing.assert_allclose(stored["Cube_rotation_abs"], [[0.9599], [0.5236], [0]], atol=1e-4)
    np.testing.assert_allclose(stored["Cube_rotation_app"], [[1.0371], [0.6778], [0]], atol=1e-4)
    np.testing.assert_allclose(
        -stored["Cube_bb3d"], SIGNS * BOX.size / 2 @ BOX.rotation.T + BOX.translation, 1e-6
    )
    rows, columns = np.nonzero(trace_instances(CAMERA, [BOX])[1])
    assert stored["Cube_bb2d"].ravel().tolist() == [
        min(columns) - 1,
        min(rows) - 1,
        max(columns) + 1,
        max(rows) + 1,
    ]
    assert stored["Cube_view_pix_perc"].item() == pytest.approx(100 * len(rows) / 1280 / 720)


@pytest.mark.parametrize("symmetry", ["none", "box"])
def test_any_pose_survives_writing_by_us_and_again_by_opencv(tmp_path, symmetry):
    rotations = [*Rotation.random(20, 0).as_matrix(), axis_rotation(1, np.pi / 2), np.eye(3)]
    centres = np.random.default_rng(0).uniform((-1, -0.5, 2), (1, 0.5, 3), (len(rotations), 3))
    objects = [
        replace(BOX, id=id, symmetry=symmetry, rotation=rotation, translation=centre)
        for id, (rotation, centre) in enumerate(zip(rotations, centres, strict=True), start=1)
    ]
    stored = opencv_read(written(tmp_path, *objects, photo='../Küche #2/"a": it\'s.png'))
    frame = read_gt_yml(opencv_write(tmp_path / "b_gt.yml", stored), SIZE)
    assert frame.camera == CAMERA and frame.files == {"left": '../Küche #2/"a": it\'s.png'}
    instances = trace_instances(CAMERA, objects)[1]
    for obj, back in zip(objects, frame.objects, strict=True):
        yaw = stored[f"{back.name}_rotation_abs"][1, 0]
        half_turn = symmetry == "box" and back.rotation[:, 0] @ obj.rotation[:, 0] < 0
        assert symmetry == "none" or abs(yaw) <= np.pi / 2 + 1e-6
        np.testing.assert_allclose(
            back.rotation, obj.rotation @ axis_rotation(2, np.pi * half_turn), atol=1e-6
        )
        corners = SIGNS * back.size / 2 @ back.rotation.T + obj.translation
        np.testing.assert_allclose(-stored[f"{back.name}_bb3d"], corners, atol=1e-6)
        np.testing.assert_allclose(back.translation, obj.translation, atol=1e-6)
        measured = measure_visibility(CAMERA, obj, instances)
        assert back.bbox == measured.bbox and back.occlusion == pytest.approx(measured.occlusion, abs=1e-6)


def test_names_that_opencv_refuses_are_respelled_and_stay_distinct(tmp_path):
    names = ["Cube.001", "Cube_001", "7up", "Würfel", "杯", "碗", "", "a: b\n", "Cylinder", "my sphere"]
    path = written(tmp_path, *(replace(BOX, id=id, name=name) for id, name in enumerate(names, start=1)))
    assert len(opencv_read(path)) == 2 + 9 * len(names)
    back = read_gt_yml(path, SIZE).objects
    assert [obj.name for obj in back[:4]] == ["Cube_001", "Cube_001_2", "_7up", "Wurfel"]
    assert [obj.shape for obj in back[-3:]] == ["cuboid", "cylinder", "sphere"]


def test_a_file_made_with_the_centimetre_option_and_without_occlusion_is_read_right(tmp_path):
    stored = opencv_read(written(tmp_path, BOX))
    stored["Cube_translation"] *= 100
    stored["Cube_view_pix_perc"] = stored["Cube_occ_pix_perc"] = 0.0
    (back,) = read_gt_yml(opencv_write(tmp_path / "cm_gt.yml", stored), SIZE).objects
    np.testing.assert_allclose(back.corners(), BOX.corners(), atol=1e-6)
    assert back.occlusion is None


def test_the_image_size_comes_from_the_photo(tmp_path):
    photo = tmp_path / "images" / "a.left.png"
    path = tmp_path / "gt/anno_files/a_gt.yml"
    written(path.parent, BOX, photo="../../images/a.left.png")
    with pytest.raises(UserError, match="is missing"):
        read_gt_yml(path)
    write_image(photo, np.zeros((720, 1280), np.uint8))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"]\n", b"]  # checked: [ok]\r\n"))
    assert read_gt_yml(path).camera == CAMERA


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cam_mat", "K", "`cam_mat` is missing"),
        ("Cube_dims", "Cube_sides", "`Cube_dims` is missing"),
        ("1.00000000e-01", "0,1", "`Cube_dims` .* must be 3 finite"),
        ("1.00000000e-01", ".Nan", "`Cube_dims` .* must be 3 finite"),
        ("1.00000000e-01", "0", "not above zero"),
    ],
)
def test_a_faulty_file_is_refused_by_the_key_at_fault(tmp_path, old, new, message):
    path = written(tmp_path, BOX)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(UserError, match=message):
        read_gt_yml(path, SIZE)
