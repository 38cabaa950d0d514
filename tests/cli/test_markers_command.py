import json

import cv2
import numpy as np
import pytest

from primitivepose.annotate.markers.layout import read_layout
from primitivepose.annotate.markers.photos import annotate_photos
from primitivepose.dataset.frame import Frame, camera_to_dict, read_frame, write_frame
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.visibility import measure_visibility, trace_instances
from support.markers import CAMERA, marked_scene, render_views
from support.solvers import run_cli

SCENE = marked_scene(0, views=5)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    render_views(SCENE, folder)
    SCENE.write_layout(folder / "layout.yaml")
    (folder / "camera.json").write_text(json.dumps(camera_to_dict(CAMERA)))
    return folder


def test_rendered_views_are_labelled_within_2_mm_and_1_degree(photos, tmp_path):
    words = ["markers", photos / "layout.yaml", photos, "--camera", photos / "camera.json", "--out", tmp_path]
    done = run_cli(*words, "--sheet", tmp_path / "markers.pdf")
    assert done.returncode == 0 and "5 of 5 views with 5 of 5 objects" in done.stdout, done.stderr
    assert (tmp_path / "markers.pdf").read_bytes().startswith(b"%PDF")
    layout, hidden = read_layout(photos / "layout.yaml"), []
    for index, pose in enumerate(SCENE.world_to_camera):
        frame = read_frame(tmp_path / f"view {index}.json")
        assert (SCENE.errors(index, frame) < (2, 1)).all() and len(frame.objects) == 5
        np.testing.assert_allclose(frame.world_to_camera, pose, atol=2e-3)
        assert (tmp_path / frame.files["left"]).samefile(photos / f"view {index}.jpg")
        assert (tmp_path / f"view {index}_overlay.jpg").is_file()
        truth = [layout.posed(at).transformed(pose @ place) for at, place in enumerate(SCENE.object_to_world)]
        instances = trace_instances(CAMERA, truth)[1]
        for obj, true in zip(frame.objects, truth, strict=True):
            hidden.append(measure_visibility(CAMERA, true, instances).occlusion)
            assert obj.occlusion == pytest.approx(hidden[-1], abs=0.01)
    assert max(hidden) > 0.02
    again = run_cli(*words)
    assert again.returncode and "--overwrite" in again.stderr and "Traceback" not in again.stderr


def test_raw_photos_are_undistorted_by_their_calibration(photos, tmp_path):
    distortion, grid = np.array([0.15, 0.02, 0, 0, 0]), np.indices((720, 1280), np.float32)[::-1].T
    ideal = cv2.undistortPoints(grid.reshape(-1, 1, 2), CAMERA.matrix, distortion, P=CAMERA.matrix)
    for path in photos.glob("*.jpg"):
        raw = cv2.remap(
            cv2.imread(str(path)), ideal.reshape(grid.shape).transpose(1, 0, 2), None, cv2.INTER_CUBIC
        )
        cv2.imwrite(str(tmp_path / path.name), raw)
    storage = cv2.FileStorage(str(tmp_path / "lens.yml"), cv2.FILE_STORAGE_WRITE)
    storage.write("camera_matrix", CAMERA.matrix)
    storage.write("distortion_coefficients", distortion)
    storage.release()
    done = run_cli(
        "markers", photos / "layout.yaml", tmp_path, "--camera", tmp_path / "lens.yml", "--out", tmp_path
    )
    assert done.returncode == 0 and done.stderr.count("taken as raw") == 1, done.stderr
    frame = read_frame(tmp_path / "view 0.json")
    assert (SCENE.errors(0, frame) < (2, 1)).all() and (tmp_path / frame.files["left"]).suffix == ".png"


def test_frames_keep_their_camera_and_files_and_shared_names_do_not_collide(photos, tmp_path):
    layout = read_layout(photos / "layout.yaml")
    for index in range(3):
        files = {"left": str(photos / f"view {index}.jpg"), "depth": "depth.png"}
        write_frame(tmp_path / "in" / str(index) / "a.json", Frame(CAMERA, files=files, depth_scale=0.001))
    annotate_photos(layout, [tmp_path / "in"], tmp_path / "out")
    frame = read_frame(tmp_path / "out" / "a_2.json")
    assert (frame.files["depth"], frame.depth_scale) == ("../in/1/depth.png", 0.001)
    assert (SCENE.errors(1, frame) < (2, 1)).all()
    with pytest.raises(UserError, match="`camera=`"):
        annotate_photos(layout, [photos], tmp_path / "other")
    with pytest.raises(UserError, match="size"):
        annotate_photos(layout, [photos], tmp_path / "other", CAMERA.resized(640, 360))
