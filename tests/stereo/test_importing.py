import numpy as np
import pytest

from primitivepose.dataset.folder import find_frames
from primitivepose.dataset.storage import load_sample
from primitivepose.geometry.errors import UserError
from primitivepose.stereo.importing import import_recordings
from primitivepose.stereo.recordings.names import find_recordings
from primitivepose.stereo.rig import load_rig
from support.cameras import D1, K1, raw_pair, write_opencv, write_pair, write_raw_rig, write_video

RAW = raw_pair()


@pytest.fixture
def camera(tmp_path):
    return write_raw_rig(tmp_path / "rig.yml")


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    return tmp_path / "photos"


@pytest.mark.parametrize(
    ("left", "right", "name"),
    [
        ("left/7.png", "right/7.png", "7"),
        ("left/left_0007.png", "right/right_0007.png", "0007"),
        ("day 1/Küche_Left.JPG", "day 1/Küche_Right.JPG", "day 1/Küche"),
        ("leftovers/left01.png", "leftovers/right01.png", "leftovers/01"),
        ("a.1_L.png", "a.1_R.png", "a.1"),
        ("imgL3.png", "imgR3.png", "3"),
        ("Teddy/im0.png", "Teddy/im1.png", "Teddy"),
        ("cam0/data/14.png", "cam1/data/14.png", "data/14"),
        ("infra1_5.png", "infra2_5.png", "5"),
        ("image_02/1.png", "image_03/1.png", "1"),
        ("left.mp4", "right.mp4", "frame"),
    ],
)
def test_left_and_right_are_paired_by_their_names(photos, left, right, name):
    for file in (left, right, ".hidden.png", "notes.txt"):
        (photos / file).parent.mkdir(parents=True, exist_ok=True)
        (photos / file).touch()
    assert find_recordings(photos) == [(name, (photos / left, photos / right))]


def test_names_never_collide(photos):
    for file in ("a.png", "a.jpg", "A_left.png", "A_right.png"):
        (photos / file).touch()
    assert sorted(recording.name.lower() for recording in find_recordings(photos)) == ["a", "a-2", "a-3"]


def test_pairs_side_by_side_images_and_videos_become_rectified_frames(photos, camera):
    rig, out = load_rig(camera), photos / "frames"
    expected = rig.rectify(*RAW)
    write_pair(photos, RAW, ("a_left.png", "a_right.png"))
    write_pair(photos, [np.hstack(RAW), np.hstack(expected), RAW[0]], ("b.png", "done.png", "mask.png"))
    write_video(photos / "v.avi", [np.hstack(RAW)] * 5)
    report = import_recordings(photos, camera, out, every=2)
    names = [path.relative_to(out).with_suffix("").as_posix() for path in find_frames(out)]
    assert names == ["a", "b", "done", "v/000000", "v/000002", "v/000004"]
    assert (report.written, report.skipped, report.failures) == (find_frames(out), [photos / "mask.png"], [])
    for sample in map(load_sample, report.written):
        assert sample.frame.camera == rig.camera and not sample.frame.objects
        assert np.array_equal((sample.left, sample.right), expected)
    assert import_recordings(photos, camera, out, every=2).kept == report.written


def test_a_faulty_recording_is_named_and_the_rest_are_imported(photos, camera, tmp_path):
    write_pair(
        photos,
        [*RAW[::-1], *RAW, RAW[0]],
        [f"{n}.png" for n in ("left1", "right1", "left2", "right2", "left3")],
    )
    (photos / "z.png").write_bytes(b"")
    report = import_recordings(photos, camera, tmp_path / "out")
    assert [path.name for path in report.written] == ["2.json"]
    faults = [("left1", "swapped"), ("left3", "no partner"), ("z.png", "not an image")]
    assert all(
        name in line and fault in line for line, (name, fault) in zip(report.failures, faults, strict=True)
    )


def test_an_earlier_frame_is_never_overwritten(photos, camera, tmp_path):
    write_pair(photos, RAW)
    import_recordings(photos, camera, tmp_path / "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    write_pair(photos, raw_pair(seed=1))
    assert "another `out=`" in import_recordings(photos, camera, tmp_path / "out").failures[0]
    assert before == {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}


def test_a_second_import_into_one_folder_is_refused_while_the_first_lasts(photos, camera, tmp_path):
    def intrude(done, total):
        with pytest.raises(UserError, match="another run"):
            import_recordings(photos, camera, tmp_path / "out")

    write_pair(photos, RAW)
    assert import_recordings(photos, camera, tmp_path / "out", on_progress=intrude).written[0].is_file()


def test_a_pair_with_no_texture_is_taken_for_what_the_others_are(photos, camera, tmp_path):
    ramp = np.broadcast_to(np.arange(240, dtype=np.uint8)[:, None, None], (240, 320, 3))
    write_pair(
        photos, [np.hstack([ramp, ramp + 1]), np.hstack(load_rig(camera).rectify(*RAW))], ("a.png", "b.png")
    )
    report = import_recordings(photos, camera, tmp_path / "out")
    assert np.array_equal(load_sample(report.written[0]).left, ramp)


def test_photos_of_one_camera_are_undistorted(photos, tmp_path):
    mono = write_opencv(tmp_path / "mono.yml", camera_matrix=K1, dist_coeffs=D1)
    write_pair(photos, RAW[:1], ["a.png"])
    sample = load_sample(import_recordings(photos, mono, tmp_path / "out").written[0])
    assert sample.right is None and sample.frame.camera.baseline is None
    assert np.array_equal(sample.left, load_rig(mono, (320, 240)).undistort(RAW[0]))


def test_one_view_of_a_stereo_rig_must_be_declared_raw_or_rectified(photos, camera, tmp_path):
    write_pair(photos, RAW[:1], ["a.png"])
    assert "`rectified=False` or" in import_recordings(photos, camera, tmp_path / "out").failures[0]
    report = import_recordings(photos, camera, tmp_path / "out", rectified=True)
    assert np.array_equal(load_sample(report.written[0]).left, RAW[0])
