from pathlib import Path

import numpy as np

from primitivepose.blender_addon.bundle import build_addon
from primitivepose.dataset.frame import read_frame
from primitivepose.dataset.images import read_image
from support.addon import box_iou, photo_shoot, run_in_window, write_depth_frames, write_photos
from support.depth_scenes import OBJECTS, pixel_of


def test_a_user_installs_calibrates_draws_and_exports_in_a_real_window(tmp_path):
    truth, clicks = photo_shoot(tmp_path / "photos")
    out = tmp_path / "poses"
    out.mkdir()
    job = {
        "zip": str(build_addon(tmp_path / "addon.zip")),
        "photos": str(tmp_path / "photos"),
        "out": str(out),
    }

    run_in_window(Path(__file__).parent / "inside" / "walk_through.py", job | clicks, tmp_path)

    frame, actions = read_frame(out / "2_objects.json"), int((out / "actions.txt").read_text())
    overlaps = [max(box_iou(obj, drawn) for drawn in frame.objects) for obj in truth.objects]
    print(f"mean IoU {np.mean(overlaps):.3f}, lowest {min(overlaps):.3f}, {actions} actions")
    assert sorted(t.shape for t in frame.objects) == sorted(t.shape for t in truth.objects)
    assert np.mean(overlaps) >= 0.85
    assert actions <= 30
    assert frame.extra["annotation"] == {"done": True}
    assert (out / "2_objects.overlay.jpg").is_file()


def test_the_window_and_magnifier_show_turned_photos_upright_and_in_place(tmp_path):
    write_photos(tmp_path)
    job = {"zip": str(build_addon(tmp_path / "addon.zip")), "photos": str(tmp_path / "formats")}
    job["upright"] = str(tmp_path / "upright.npy")
    run_in_window(Path(__file__).parent / "inside" / "upright.py", job, tmp_path, (700, 620))
    assert (tmp_path / "shot8.png").is_file()


def test_a_user_fits_corrects_and_deletes_objects_on_depth_in_a_real_window(tmp_path):
    write_depth_frames(tmp_path / "frames")
    (tmp_path / "out").mkdir()
    box, can, ball = (("click", pixel_of(obj.translation).tolist()) for obj in OBJECTS)
    steps = [
        ("key", "F"),
        ball,
        ("key", "X"),
        ("swipe",),
        can,
        box,
        ("raise top", 0.02),
        ("screenshot", "a.png"),
    ]
    steps += [("key", "ESC"), ("orbit",), ("screenshot", "b.png"), ("key", "RET")]
    job = {"zip": str(build_addon(tmp_path / "addon.zip")), "steps": steps, "last": "3.json"}
    job |= {name: str(tmp_path / name) for name in ("frames", "out")}

    run_in_window(Path(__file__).parent / "inside" / "review.py", job, tmp_path, (800, 620))

    frame = read_frame(tmp_path / "out" / "0.json")
    assert [obj.shape for obj in frame.objects] == ["cylinder", "cuboid"] and frame.extra["annotation"][
        "done"
    ]
    assert np.allclose(np.sort(frame.objects[1].size), (0.08, 0.09, 0.14), atol=0.004)
    photo, orbited = (read_image(tmp_path / name)[150:400, 80:500].min(axis=2) for name in ("a.png", "b.png"))
    assert ((photo > 90) != (orbited > 90)).mean() > 0.2
    assert (orbited > 90).mean() > 0.1  # the cloud is lighter than Blender's background
