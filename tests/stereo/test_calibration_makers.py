"""Each maker's conventions, and the choice among the cameras or modes of one file."""

import re
from dataclasses import astuple, replace

import numpy as np
import pytest
import yaml

from primitivepose.geometry.camera import Camera
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.transforms import rigid
from primitivepose.stereo.rig import camera_files, load_camera, load_rig
from support.camera_files import (
    EXPECTED,
    EYES,
    P1,
    P2,
    assert_is_the_rig,
    euroc,
    flat,
    kalibr_text,
    kitti,
    lines_text,
    message,
    oak,
    realsense_viewer,
    ros_text,
    save_all,
    zed_text,
)
from support.cameras import D1, D2, IDEAL, K1, K2, SIZE, R, T, write_opencv

MONO = replace(IDEAL, baseline=None)
NUMBERS = {"width": 320, "height": 240, "fx": 300, "fy": 300, "cx": 159.5, "cy": 119.5}


def test_a_zed_file_with_two_lens_models_is_read_by_the_one_that_the_sdk_uses(tmp_path):
    apart = "".join(
        f"[{side}_DISTO]\n"
        + lines_text(dict(zip(["k1", "k2", "p1", "p2", "k3"], terms, strict=True)))
        + "k4=0\nk5=0\nk6=0\n"
        for side, terms in (("LEFT", D1), ("RIGHT", D2))
    )
    rig = load_rig(save_all(tmp_path, apart + re.sub("k1=.*", "k1=-0.1", zed_text())), SIZE)
    assert_is_the_rig(rig)
    assert rig.stated == rig.camera


def test_a_real_zed_2_file_gives_the_rational_lens(shared):
    lens = load_rig(shared / "real/calibration/zed/SN28281527.conf", (1280, 720)).lenses[0]
    assert lens.distortion[[0, 1, 4, 5, 6, 7]].round(2).tolist() == [-0.95, 2.23, 0.15, -0.85, 2.09, 0.31]


def test_a_zed_file_is_rescaled_from_the_only_mode_that_can_be_meant(tmp_path):
    def mode(name, width, height, fx):
        lens = {"fx": fx, "fy": fx, "cx": width / 2, "cy": height / 2, "k1": -0.17, "k2": 0.026}
        return {f"LEFT_CAM_{name}": lens, f"RIGHT_CAM_{name}": lens}

    stereo = {f"{axis}_{name}": 0.001 for axis in ("RX", "CV", "RZ") for name in ("HD", "FHD", "VGA")}
    modes = mode("HD", 1280, 720, 700) | mode("VGA", 672, 376, 350) | {"STEREO": stereo | {"Baseline": 63}}
    (path,) = save_all(tmp_path, lines_text(modes))
    halved = load_camera(path, (1280, 720)).resized(640, 360)
    assert load_camera(path, (640, 360), rescale=True) == halved
    with pytest.raises(UserError, match="rescale=True"):
        load_camera(path, (640, 360))
    save_all(tmp_path, lines_text(modes | mode("FHD", 1920, 1080, 1400)))
    with pytest.raises(UserError, match="HD, FHD differ in field of view"):
        load_camera(path, (640, 360), rescale=True)
    assert load_camera(f"{path}:hd", (640, 360), rescale=True) == halved


@pytest.mark.parametrize(
    "notice",
    [
        "A message was lost!!!\n\ttotal count change:1\n\ttotal count: 1---\n",
        "WARNING: topic [/a] is not published\n",
    ],
)
def test_notices_and_repeats_round_an_echoed_message_are_passed_over(tmp_path, notice):
    texts = [yaml.safe_dump(message(side), sort_keys=False) + "---\n" for side in ("left", "right")]
    echoes = [notice + text + notice + text.replace("100", "101", 1) + text[:150] for text in texts]
    assert_is_the_rig(load_rig(save_all(tmp_path, *echoes)))
    assert_is_the_rig(load_rig(save_all(tmp_path, "".join(texts))))


def test_messages_may_be_given_as_dictionaries():
    assert_is_the_rig(load_rig([message("right", k=K2, d=D2), message("left")]))
    alone = load_rig(message("left", r=[0.0] * 9, p=[0.0] * 12))
    assert alone.camera == Camera(*SIZE, 300, 301, 162, 118) and len(alone.lenses) == 1
    assert load_rig(message("right")).camera == replace(EXPECTED, baseline=None)


def test_binned_messages_give_the_rig_of_the_smaller_images():
    rig = load_rig([message(side, binning_x=2, binning_y=2) for side in ("left", "right")])
    assert astuple(rig.camera) == pytest.approx(astuple(EXPECTED.resized(160, 120)))
    assert rig.lenses[1].matrix[0, 0] == K2[0, 0] / 2


@pytest.mark.parametrize("order", [1, -1])
def test_tx_on_the_left_camera_does_not_exchange_the_lenses(order):
    assert_is_the_rig(load_rig([message("left", p=P2), message("right", p=P1)][::order]))
    positive = P2 * (1, 1, 1, -1)
    assert_is_the_rig(
        load_rig([message("left", "oak_left"), message("right", "oak_right", p=positive)][::order])
    )
    for names in (("left", "right"), ("a", "b")):
        with pytest.raises(UserError, match="Tx"):
            load_rig([message("left", names[0]), message("right", names[1], p=positive)][::order])


def test_the_baseline_option_completes_projections_that_give_none():
    ideal = {"k": IDEAL.matrix, "d": [0] * 5, "r": np.eye(3), "p": np.c_[IDEAL.matrix, np.zeros(3)]}
    messages = [message(side, **ideal) for side in ("left", "right")]
    with pytest.raises(UserError, match=r"no baseline.*`baseline=`"):
        load_rig(messages)
    assert load_camera(messages, baseline=0.08) == IDEAL
    assert_is_the_rig(load_rig([message("right", p=P1), message("left")], baseline=EXPECTED.baseline))


def test_two_ros_files_and_one_with_the_pose_give_the_rig(tmp_path):
    files = save_all(tmp_path, ros_text("right"), ros_text("left"))
    assert_is_the_rig(load_rig([*files, write_opencv(tmp_path / "pose.yml", R=R, T=T)]))


def test_what_opencvs_samples_save_beside_the_calibration_is_passed_over(tmp_path):
    report = {"calibration_time": "Mon 12:30", "nframes": 13, "board_width": 9, "square_size": 0.025}
    report |= {"marker_size": 0.0125, "aspectRatio": 1.0, "flags": 2, "avg_reprojection_error": 0.39}
    report |= {"extrinsic_parameters": np.full((13, 6), 0.3), "dist_coeffs_std_dev": D1 / 9}
    path = write_opencv(
        tmp_path / "a.xml", cameraMatrix=K1, dist_coeffs=D1, cameraResolution="320 240", **report
    )
    assert load_camera(path) == load_camera({"K": K1, "D": D1}, SIZE)


def test_an_orb_slam_file_gives_the_rig():
    settings = {
        "Camera.fx": 299.2,
        "Camera.k1": 0,
        "Camera.bf": 23.9,
        "ThDepth": 35,
        "ORBextractor.scaleFactor": 1.2,
    }
    for side, values in EYES.items():
        keys = (f"{side.upper()}.{key}" for key in ("K", "D", "R", "P", "width", "height"))
        settings |= dict(zip(keys, (*values, *SIZE), strict=True))
    assert_is_the_rig(load_rig(settings))


def test_an_inverted_pose_between_cameras_named_left_and_right_is_refused():
    cameras = {"left": {"K": K1, "D": D1}, "right": {"K": K2, "D": D2}}
    assert_is_the_rig(load_rig(cameras | {"stereo": {"R": R, "T": T, "baseline": 80}}, SIZE))
    with pytest.raises(UserError, match="named right is on the left"):
        load_rig(cameras | {"R": R.T, "T": -R.T @ T}, SIZE)
    with pytest.raises(UserError, match="`baseline` is not part"):
        load_rig(cameras | {"R": R, "T": T, "baseline": 0.1}, SIZE)


def test_of_three_kalibr_cameras_the_named_or_chosen_pair_is_taken(tmp_path):
    left, right = yaml.safe_load(kalibr_text()).values()
    step = {"T_cn_cnm1": rigid(np.eye(3), (-0.02, 0, 0)).tolist()}
    rest = {"T_cn_cnm1": (rigid(R, T) @ rigid(np.eye(3), (0.02, 0, 0))).tolist()}
    chain = {"cam0": left, "cam1": left | step, "cam2": right | rest}
    (path,) = save_all(tmp_path, chain)
    with pytest.raises(UserError, match="cam0, cam1, cam2; put"):
        load_rig(path)
    for choice in ("cam0,cam2", "CAM2, cam0"):
        assert_is_the_rig(load_rig(f"{path}:{choice}"))
    assert camera_files(f"{path}:cam1") == [path] and load_camera(f"{path}:cam1").baseline is None
    with pytest.raises(UserError, match="`cam3` is not one or two of its cameras"):
        load_rig(f"{path}:cam3")
    topics = zip(chain.items(), ("/infra1/image", "/color/image", "/infra2/image"), strict=True)
    assert_is_the_rig(load_rig({name: camera | {"rostopic": topic} for (name, camera), topic in topics}))


def test_two_unlike_kalibr_cameras_are_not_taken_for_a_pair(tmp_path):
    with pytest.raises(UserError, match="holds the cameras cam0, cam1"):
        load_rig(save_all(tmp_path, kalibr_text(intrinsics=[450, 450, 160, 120])))


def test_euroc_files_give_the_rig_in_either_order(tmp_path):
    files = save_all(tmp_path, *("%YAML:1.0\n" + yaml.safe_dump(euroc(side)) for side in ("left", "right")))
    assert_is_the_rig(load_rig(files))
    assert_is_the_rig(load_rig(files[::-1]))


def test_an_oak_eeprom_gives_its_stereo_pair_or_the_chosen_camera(tmp_path):
    (path,) = save_all(tmp_path, oak())
    rig = load_rig(path)
    assert_is_the_rig(rig)
    assert astuple(rig.stated)[2:6] == (304, 305, 157, 124)
    assert load_camera(f"{path}:CAM_A").fx == pytest.approx(330)


def test_an_oak_eeprom_follows_the_sensors_cropped_and_binned_modes():
    whole, cropped, binned = (
        load_rig(oak((1280, 800), zoom=3.5), size).lenses[0].matrix
        for size in (None, (1280, 720), (640, 400))
    )
    np.testing.assert_allclose(cropped[:2, 2], whole[:2, 2] - (0, 40))
    np.testing.assert_allclose(binned[:2], whole[:2] / 2, atol=0.25)


def test_kitti_needs_a_choice_between_its_two_pairs(tmp_path):
    others = "R_rect 1 0 0 0 1 0 0 0 1\nTr_velo_to_cam: 0.01 -1 0 0.2 0 0 -1 0.1 1 0 0 0.3\n"
    both, colour = save_all(
        tmp_path, lines_text(kitti(range(4)), ": ") + others, lines_text(kitti([2, 3]), ": ")
    )
    with pytest.raises(UserError, match="P0, P1, P2, P3; put"):
        load_rig(both, SIZE)
    sources = f"{both}:P0,P1", f"{both}:P2,P3", colour, f"{both}:P2"
    assert [load_camera(source, SIZE).baseline for source in sources] == [0.54, 0.5, 0.5, None]


def test_a_raw_kitti_recording_has_rectified_and_unrectified_images(tmp_path):
    table = {"calib_time": "09-Jan-2012 13:57:47", "corner_dist": 0.0995}
    for index, values in ((2, (K1, D1, np.eye(3), np.zeros(3))), (3, (K2, D2, R, T))):
        table |= {f"{key}_0{index}": value for key, value in zip("SKDRT", (SIZE, *values), strict=True)}
        table |= {f"S_rect_0{index}": (310, 230), f"P_rect_0{index}": kitti([index])[f"P{index}"]}
    files = save_all(tmp_path, lines_text(table, ": "))
    assert load_camera(files) == Camera(310, 230, 300, 300, 160, 120, 0.5)
    assert_is_the_rig(load_rig(files, SIZE))


def test_the_realsense_viewers_file_gives_the_mode_of_the_images():
    assert load_camera(realsense_viewer(), SIZE) == Camera(*SIZE, 192, 192, 161, 119, 0.05005)
    assert load_camera(realsense_viewer()).fx == 640
    assert load_camera(realsense_viewer(), (640, 360), rescale=True).fx == 320
    with pytest.raises(UserError, match="no mode for images of 640x400"):
        load_camera(realsense_viewer(), (640, 400))


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("distortion.inverse_brown_conrady", "pinhole"),
        ("Brown Conrady", "pinhole"),
        (5, "fisheye"),
        (3, "fov"),
    ],
)
def test_realsense_intrinsics_keep_their_lens(model, expected):
    dump = {"width": 320, "height": 240, "fx": 300, "fy": 300, "ppx": 159.5, "ppy": 119.5, "model": model}
    assert load_rig(dump | {"coeffs": [0.06, 0.01, 0, 0, 0]}).lenses[0].model == expected
    assert load_camera(dump | {"coeffs": [0] * 5, "model": "none"}) == MONO


@pytest.mark.parametrize(
    "content",
    [
        {"width": 320, "height": 240, "intrinsic_matrix": flat(IDEAL.matrix.T)},
        {
            "intrinsic": {"width": 320, "height": 240, "intrinsic_matrix": flat(IDEAL.matrix.T)},
            "extrinsic": [0.5],
        },
        {"cam_K": flat(IDEAL.matrix), "depth_scale": 0.1},
        {str(image): {"cam_K": flat(IDEAL.matrix), "cam_t_w2c": [image, 0.5, 1]} for image in range(3)},
        NUMBERS | {"K": IDEAL.matrix.tolist(), "dist": [0] * 5, "fps": 29.97, "serial": 1234, "count": 7},
        {"intrinsics": {"fx": 300, "fy": 300, "cx": 159.5, "cy": 119.5}, "resolution": "320x240"},
        {
            "color": NUMBERS | {"width": 640, "height": 480, "fx": 600, "fy": 600, "cx": 319, "cy": 239},
            "depth": NUMBERS,
        },
        "300 0 159.5\n0 300 119.5\n0 0 1\n",
        "# K\n3e2 0 159,5\n0 300 119,5\n0 0 1\n",
        "300 0 159.5 0\n0 300 119.5 0\n0 0 1 0\n0 0 0 1\n",
    ],
    ids=range(10),
)
def test_the_forms_of_one_ideal_camera_give_it(tmp_path, content):
    files = save_all(tmp_path, content)
    assert load_camera(files, SIZE) == MONO
    assert load_camera(files, SIZE, baseline=0.08) == IDEAL


def test_our_own_bop_export_gives_the_size_and_the_baseline_too():
    own = {"name": "a", "width": 320, "height": 240, "baseline": 0.08, "doffs": 0}
    assert load_camera({"0": {"cam_K": IDEAL.matrix, "primitivepose": own}}) == IDEAL


def test_k_in_text_may_be_followed_by_the_baseline(tmp_path):
    assert load_camera(save_all(tmp_path, "300 0 159.5 0 300 119.5 0 0 1\n0.08\n"), SIZE) == IDEAL


def test_a_colour_and_a_depth_camera_that_differ_need_a_choice(tmp_path):
    (path,) = save_all(
        tmp_path, {"color": NUMBERS | {"fx": 420, "fy": 420, "baseline": 0.05}, "depth": NUMBERS}
    )
    with pytest.raises(UserError, match="color, depth; put"):
        load_rig(path, SIZE)
    assert load_camera(f"{path}:depth") == MONO


def test_sections_named_left_and_right_are_a_pair():
    document = {"right": NUMBERS | {"cx": 170}, "left": NUMBERS, "baseline": 0.08}
    assert load_camera(document) == replace(IDEAL, doffs=10.5)


def test_a_choice_where_there_is_none_is_refused(tmp_path):
    with pytest.raises(UserError, match="leave out `:depth`"):
        load_rig(f"{save_all(tmp_path, NUMBERS)[0]}:depth")
