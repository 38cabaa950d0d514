from pathlib import Path

import numpy as np

from primitivepose.blender_addon.bundle import build_addon
from primitivepose.dataset.frame import read_frame
from support.addon import box_iou, photo_shoot, run_in_window, write_photos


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
