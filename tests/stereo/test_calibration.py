import json
import re
from dataclasses import astuple, replace

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from primitivepose.geometry.camera import ZED2, Camera
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.transforms import invert, rigid
from primitivepose.stereo.rig import load_camera, load_rig
from support.camera_files import (
    EXPECTED,
    EYES,
    P1,
    P2,
    Q,
    assert_is_the_rig,
    kalibr_text,
    ros_text,
    save_all,
    zed_text,
)
from support.cameras import (
    BASELINE,
    D1,
    D2,
    IDEAL,
    K1,
    K2,
    ROTATION_VECTOR,
    SIZE,
    R,
    T,
    opencv_rectification,
    write_camera,
    write_opencv,
    write_raw_rig,
)

MIDDLEBURY = "cam0=[300 0 150; 0 300 120; 0 0 1]\ncam1=[300 0 170; 0 300 120; 0 0 1]\ndoffs=20\n"
MIDDLEBURY += "baseline=80\nwidth=320\nheight=240\nndisp=64\n"
PLAIN = "width: 320\nheight: 240\nfx: 3e2\nfy: 300\ncx: 159.5\ncy: 119.5\n"


@pytest.mark.parametrize(
    "habit",
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", " \r\n"),
        lambda text: text.replace(".", ","),
        lambda text: text.replace(".0\n", ",000\n"),
        lambda text: "; from the factory\n" + text.replace("=", " = ").replace("Baseline", "BaseLine"),
        lambda text: re.sub("(T[YZ])=", r"\1_TEST=", text),
    ],
)
def test_a_zed_file_gives_the_rig_however_it_was_saved(tmp_path, habit):
    assert_is_the_rig(load_rig(save_all(tmp_path, habit(zed_text())), SIZE))


def test_a_zed_file_may_keep_its_distortion_apart_and_have_a_fisheye(tmp_path):
    text = re.sub(r"(\[(LEFT|RIGHT)_CAM[^k]*)", r"\1[\2_DISTO]\n", zed_text())
    assert_is_the_rig(load_rig(save_all(tmp_path, text), SIZE))
    text = re.sub(r"p2=.*", "k4=0.001", re.sub(r"p1=.*\n", "", text))
    assert load_rig(save_all(tmp_path, text), SIZE).lenses[0].shape == (-0.2, 0.05, 0.002, 0.001)


def test_ros_files_give_the_rig_in_either_order_or_by_their_folder(tmp_path):
    files = save_all(tmp_path, ros_text("right"), ros_text("left"))
    for source in (files, files[::-1], tmp_path):
        assert_is_the_rig(load_rig(source))


@pytest.mark.parametrize("keys", ["KDRP", "kdrp"])
def test_echoed_ros_messages_give_the_rig(tmp_path, keys):
    texts = []
    for values in EYES.values():
        message = {"header": {"frame_id": "a"}, "height": 240, "width": 320, "distortion_model": "plumb_bob"}
        message |= {key: value.ravel().tolist() for key, value in zip(keys, values, strict=True)}
        message |= {"binning_x": 0, "roi": {"x_offset": 0, "height": 0, "width": 0}}
        texts.append((yaml.safe_dump(message) + "---\n") * 2)
    assert_is_the_rig(load_rig(save_all(tmp_path, *texts)))


def test_the_ost_file_of_the_ros_calibrator_gives_the_rig(tmp_path):
    text = ""
    for side, values in EYES.items():
        text += "# oST version 5.0 parameters\n\n[image]\n\nwidth\n320\n\nheight\n240\n\n"
        text += f"[narrow_stereo/{side}]\n; a comment\n"
        for label, value in zip(
            ("camera matrix", "distortion", "rectification", "projection"), values, strict=True
        ):
            text += f"\n{label}\n" + "".join(" ".join(map(str, row)) + "\n" for row in np.atleast_2d(value))
    assert_is_the_rig(load_rig(save_all(tmp_path, text)))


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
@pytest.mark.parametrize(
    "names",
    [
        "M1 D1 M2 D2 R T",
        "K0 D0 K1 D1 R t",
        "Ml dl Mr dr om T",
        "K_LEFT D_LEFT K_RIGHT D_RIGHT R T",
        "cameraMatrixL distCoeffsL cameraMatrixR distCoeffsR rotation_matrix translation_vector",
        "left_camera_matrix left_distortion right_camera_matrix right_distortion Rot Trans",
    ],
)
def test_opencv_files_give_the_rig_under_the_usual_names(tmp_path, names, suffix):
    values = K1, D1, K2, D2, ROTATION_VECTOR if " om " in names else R, T * 1000
    path = write_opencv(tmp_path / f"a{suffix}", **dict(zip(names.split(), values, strict=True)))
    assert_is_the_rig(load_rig(path, SIZE))


def test_the_two_files_of_opencvs_sample_are_rectified_again_to_valid_pixels(tmp_path):
    wide = dict(zip(("R1", "R2", "P1", "P2", "Q"), opencv_rectification(alpha=1), strict=True))
    intrinsics = write_opencv(tmp_path / "intrinsics.yml", M1=K1, D1=D1, M2=K2, D2=D2)
    extrinsics = write_opencv(tmp_path / "extrinsics.yml", R=R, T=T, **wide)
    rig = load_rig([extrinsics, intrinsics], SIZE)
    assert_is_the_rig(rig)
    assert rig.stated.fx == pytest.approx(wide["P1"][0, 0])
    with pytest.raises(UserError, match="give the extrinsics file too"):
        load_rig(intrinsics, SIZE)
    with pytest.raises(UserError, match="`size=`"):
        load_rig([intrinsics, extrinsics])
    with pytest.raises(UserError, match="about 324x236, not 640x480"):
        load_rig([intrinsics, extrinsics], (640, 480))


def test_one_opencv_file_for_each_camera_and_one_for_the_pose_give_the_rig(tmp_path):
    write_opencv(tmp_path / "a_right.yml", K=K2, D=D2)
    write_opencv(tmp_path / "b_left.yml", K=K1, D=D1)
    write_opencv(tmp_path / "pose.yml", R=R, T=T)
    assert_is_the_rig(load_rig(tmp_path, SIZE))


def test_a_broken_projection_does_not_harm_good_lenses_and_pose(tmp_path):
    assert_is_the_rig(load_rig(write_raw_rig(tmp_path / "a.yml", P1=-P1, P2=-P2)))


def test_q_alone_gives_the_rectified_camera(tmp_path):
    camera = load_camera(write_opencv(tmp_path / "a.yml", Q=Q), SIZE)
    assert astuple(camera) == pytest.approx(astuple(EXPECTED))


def test_a_rig_calibrated_right_camera_first_is_exchanged(tmp_path, caplog):
    back = invert(rigid(R, T))
    path = write_raw_rig(tmp_path / "a.yml", M1=K2, D1=D2, M2=K1, D2=D1, R=back[:3, :3], T=back[:3, 3])
    assert_is_the_rig(load_rig(path))
    assert "second camera is the left one" in caplog.text


def test_a_length_that_could_be_in_any_unit_needs_the_unit_or_the_baseline(tmp_path):
    with pytest.raises(UserError, match="no stated unit"):
        load_rig(write_raw_rig(tmp_path / "a.yml", T=T * 100))
    assert_is_the_rig(load_rig(tmp_path / "a.yml", baseline=BASELINE))
    assert_is_the_rig(load_rig(write_raw_rig(tmp_path / "a.yml", T=T * 100, unit="centimetres")))


def test_four_small_distortion_terms_need_the_name_of_their_model(tmp_path):
    terms = {"D1": np.array([0.02, -0.01, 0.003, 0.001]), "D2": np.array([0.02, -0.01, 0.003, 0.001])}
    with pytest.raises(UserError, match="distortion_model: fisheye"):
        load_rig(write_raw_rig(tmp_path / "a.yml", **terms))
    named = write_raw_rig(tmp_path / "a.yml", distortion_model="fisheye", **terms)
    marked = write_raw_rig(tmp_path / "b.yml", D1=None, D2=None, D1_FE=terms["D1"], D2_FE=terms["D2"])
    assert [load_rig(path).lenses[1].model for path in (named, marked)] == ["fisheye"] * 2


@pytest.mark.parametrize("pose", [{}, {"T_cn_cnm1": rigid(R, T).tolist(), "T_cam_imu": np.eye(4).tolist()}])
def test_a_kalibr_chain_gives_the_rig(tmp_path, pose):
    assert_is_the_rig(load_rig(save_all(tmp_path, kalibr_text(**pose))))


def test_middlebury_gives_millimetres_and_doffs(tmp_path):
    assert load_camera(save_all(tmp_path, MIDDLEBURY)) == Camera(320, 240, 300, 300, 150, 120, 0.08, 20)


@pytest.mark.parametrize(
    "line",
    ["baseline: 0.08", "Baseline:80", "baseline: 8 cm", "baseline_mm: 80", "baseline: '0,08' # measured"],
)
def test_our_own_format_takes_the_baseline_as_people_type_it(tmp_path, line):
    assert load_camera(save_all(tmp_path, PLAIN + line)) == IDEAL


def test_a_frame_file_is_in_metres_without_doubt(tmp_path):
    frame = {"format": "primitivepose/1", "camera": yaml.safe_load(PLAIN) | {"baseline": 50}, "objects": []}
    frame |= {"unit": "lab 2", "K": [1.5, 2, 3], "P": [4, 5, 6]}
    assert load_camera(save_all(tmp_path, json.dumps(frame, indent="\t"))).baseline == 50


def test_another_image_size_is_refused_unless_the_images_were_scaled(tmp_path):
    path = write_camera(tmp_path / "a.json")
    with pytest.raises(UserError, match=r"320x240, not 640x480.*rescale=True"):
        load_rig(path, (640, 480))
    assert load_rig(path, (640, 480), rescale=True).camera == IDEAL.resized(640, 480)
    with pytest.raises(UserError, match="not 640x360"):
        load_rig(path, (640, 360), rescale=True)
    raw = load_rig(write_raw_rig(tmp_path / "a.yml"), (640, 480), rescale=True)
    assert astuple(raw.camera) == pytest.approx(astuple(EXPECTED.resized(640, 480)), rel=0.005)


def test_a_named_camera_can_be_rendered_at_any_size():
    assert load_camera("zed2") == ZED2
    assert load_camera("zed2", (448, 100)) == replace(ZED2.resized(448, 256), height=100, cy=49.5)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([""], "empty"),
        (["<!DOCTYPE html><html><body>404<br></body></html>"], "failed download"),
        (["a: [1, 2\nb: 3"], "not valid YAML or JSON at line 2"),
        (["a: &a [1]\nb: [" + "*a, " * 25 + "]"], "aliases"),
        (["[" * 3000], "nested too deeply"),
        ([PLAIN + "fx: 301"], "`fx` is given twice"),
        ([PLAIN + "basline: 0.1"], "did you mean `baseline`"),
        ([PLAIN + "baseline: 12"], "no stated unit"),
        ([PLAIN + "baseline:"], "`baseline` is ''"),
        ([PLAIN + "baseline: -0.1"], "above zero"),
        ([PLAIN + "k1: -0.2"], "lens distortion"),
        ([PLAIN.replace("3e2", "1,059")], "`fx` is '1,059'"),
        ([PLAIN.replace("3e2", "2.8")], "in pixels"),
        ([PLAIN.replace("cy: 119.5", "")], "`cy` is missing"),
        ([MIDDLEBURY.replace("doffs=20", "doffs=0")], "correct one of them"),
        ([zed_text("HD")], "no mode for images of 320x240"),
        ([zed_text().split("[STEREO]")[0]], "section `stereo` is missing"),
        ([zed_text(), zed_text()], "give it alone"),
        ([ros_text("right")], "other camera's file too"),
        ([ros_text("left"), ros_text("left")], "no baseline"),
        ([ros_text("left"), ros_text("right", projection_matrix=P2 * (1, 1, 1, -1))], "sign of Tx"),
        ([ros_text("left"), ros_text("right", projection_matrix=P2 * (1.01, 1, 1, 1))], "disagree"),
        ([ros_text("left", camera_matrix=K1.T)], "transposed"),
        ([ros_text("left", camera_matrix=K1 + np.eye(3, k=1) * (0, 5, 0))], "skew of 5"),
        ([ros_text("left") + "roi: {x_offset: 8, y_offset: 0, width: 320, height: 240}"], "region"),
        ([PLAIN + "radial_distortion: [-0.3, 0.1]"], "`radial_distortion`.*lens distortion"),
        ([PLAIN + "image_width: 640\nimage_height: 480"], "`image_height`"),
        ([PLAIN + "model: fisheye"], "`model`"),
        ([PLAIN + "basline: 120"], "did you mean `baseline`"),
        ([PLAIN + "---\nfx: 301"], "`fx` is given twice"),
        ([ros_text("left", camera_matrix=K1 * 0, projection_matrix=P1 * 0)], "not calibrated"),
        ([kalibr_text(T_cn_cnm1=rigid(R, T[[1, 0, 2]]).tolist())], "one above the other"),
        ([kalibr_text(T_cn_cnm1=rigid(2 * R, T).tolist())], "must be a proper rotation"),
        ([kalibr_text(resolution=[640, 480])], "holds the cameras cam0, cam1"),
    ],
)
def test_a_faulty_file_gives_one_line_with_its_name_and_fault(tmp_path, texts, message):
    with pytest.raises(UserError, match=message) as caught:
        load_rig(save_all(tmp_path, *texts), SIZE)
    assert "0.txt" in str(caught.value) and "\n" not in str(caught.value)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text", [zed_text(), ros_text("left"), kalibr_text(), MIDDLEBURY, PLAIN], ids=range(5)
)
@given(data=st.data())
def test_a_damaged_file_gives_a_camera_or_a_message_and_never_a_traceback(tmp_path_factory, text, data):
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.integers(0, 40))
    filler = data.draw(st.sampled_from(["", "0", "-", "\n", "[", "{a: 1}", ": ", "nan", "e300", "&a "]))
    try:
        result = load_camera(
            save_all(tmp_path_factory.getbasetemp(), text[:start] + filler + text[end:]), SIZE
        ).fx
    except UserError as error:
        assert "\n" not in str(error)
    else:
        assert result > 0


@pytest.mark.parametrize(
    ("name", "size", "fx", "baseline"),
    [
        ("calibration/zed/SN11097916.conf", (672, 376), 333, 0.06293),
        ("calibration/zed/SN1267.conf", (1280, 720), 683, 0.12),
        ("calibration/zed/SN21558623.conf", (1920, 1080), 1052, 0.11976),
        ("calibration/zed/SN28281527.conf", (2208, 1242), 1062, 0.1199),
        ("calibration/ros/elp", None, 774.3, 0.05972),
        ("calibration/kalibr", None, 436.2, 0.11008),
        ("calibration/middlebury", None, 3979.9, 0.193),
        ("middlebury/Teddy/calib.txt", None, 1500, 0.08),
        ("zed2i/camera.json", None, 1068.1, 0.11999),
    ],
)
def test_real_files_give_their_rig(shared, name, size, fx, baseline):
    camera = load_camera(shared / "real" / name, size)
    assert camera.fx == pytest.approx(fx, rel=0.02)
    assert camera.baseline == pytest.approx(baseline, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("zed/broken", "failed download"),
        ("ros/zed-charithmu", "disagree"),
        ("opencv/czoido", "no stated unit"),
    ],
)
def test_real_faulty_files_give_their_fault(shared, name, message):
    with pytest.raises(UserError, match=message):
        load_camera(shared / "real/calibration" / name, (1280, 960))
