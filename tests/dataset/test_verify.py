import json
import shutil

import pytest

from primitivepose.dataset.storage import save_sample
from primitivepose.dataset.verify import Verdict, verify_folder
from primitivepose.generator.run.generate import generate
from primitivepose.geometry.errors import UserError
from support.run import SMALL, contents, primitivepose, stamps, two_cubes


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return generate(3, tmp_path_factory.mktemp("set"), **SMALL).out


@pytest.fixture
def out(original, tmp_path):
    return shutil.copytree(original, tmp_path / "set")


def edit(path, change):
    data = json.loads(path.read_text())
    change(data)
    path.write_text(json.dumps(data))


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[-40] ^= 1
    path.write_bytes(data)


def move_the_objects(data):
    for obj in data["objects"]:
        obj["translation"][2] += 0.01


DAMAGE = {
    "is missing": ("000001_depth.png", lambda path: path.unlink()),
    "has changed": ("000001_left.jpg", flip_a_bit),
    "not valid JSON": ("000001.json", lambda path: path.write_text("")),
    "another seed or number": ("000001.json", lambda path: shutil.copy(path.with_name("000002.json"), path)),
    "lacks its `right`": ("000001.json", lambda path: edit(path, lambda data: data["files"].pop("right"))),
    "has no object": ("000001.json", lambda path: edit(path, lambda data: data["objects"].clear())),
    "does not hold its pixels": ("000001.json", lambda path: edit(path, move_the_objects)),
}


def test_a_generated_set_is_whole(original):
    assert verify_folder(original) == Verdict(frames=3)


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_is_found_and_its_file_named(out, message):
    name, damage = DAMAGE[message]
    damage(out / "000" / name)
    (problem,) = verify_folder(out).problems
    assert message in problem
    assert name in problem


def test_generate_remakes_just_what_verify_found(tmp_path):
    out = generate(len(DAMAGE) + 3, tmp_path, **SMALL).out
    whole = contents(out)
    for index, (name, damage) in enumerate(DAMAGE.values(), start=3):
        damage(out / "000" / name.replace("000001", f"{index:06d}"))
    untouched = {path: stamp for path, stamp in stamps(out).items() if path.name[:6] in ("000000", "000002")}
    (out / "000/000001.json").unlink()
    result = primitivepose("verify", out)
    assert (result.returncode, len(result.stdout.splitlines())) == (1, len(DAMAGE))
    assert "7 damaged; 1 missing" in result.stderr
    assert "to remake them" in result.stderr
    changed = {name: data for name, data in contents(out).items() if whole.get(name, data) != data}
    assert generate(len(DAMAGE) + 3, out, **SMALL).made == len(DAMAGE) + 1
    assert contents(out) == whole | {f".replaced/{name}": data for name, data in changed.items()}
    assert untouched.items() <= stamps(out).items()


def test_mending_keeps_every_edit_that_it_replaces(out, original):
    image, labels = out / "000/000001_left.jpg", out / "000/000001.json"
    edit(labels, lambda data: data["objects"][0].update(name="my mug"))
    edits = {"000/000001.json": labels.read_bytes()}
    for name, other in (("000/000001_left.jpg", 0), ("000/000001_left.2.jpg", 2)):
        shutil.copy(image.with_name(f"00000{other}_left.jpg"), image)
        edits[name] = image.read_bytes()
        assert verify_folder(out).marked == 1
        summary = generate(3, out, **SMALL)
        assert contents(out / ".replaced") == edits
    assert str(summary).endswith(f"replaced files (1) are kept in {out / '.replaced'}")
    assert verify_folder(out) == Verdict(frames=3)
    assert contents(out / "000") == contents(original / "000")


def test_an_edit_is_kept_when_its_frame_is_made_again_for_a_missing_image(out):
    edit(out / "000/000001.json", lambda data: data.update(note="check this one"))
    edited = (out / "000/000001.json").read_bytes()
    (out / "000/000001_depth.png").unlink()
    assert generate(3, out, **SMALL).replaced == 1
    assert contents(out / ".replaced") == {"000/000001.json": edited}


def test_a_mark_is_left_only_on_request_and_goes_when_the_file_is_restored(out, original):
    flip_a_bit(out / "000/000002_right.jpg")
    before = contents(out)
    assert "restore the files" in primitivepose("verify", out, "--no-mark").stderr
    assert contents(out) == before
    assert verify_folder(out).marked == 1
    flip_a_bit(out / "000/000002_right.jpg")
    assert verify_folder(out) == Verdict(frames=3)
    assert contents(out) == contents(original)


@pytest.mark.parametrize("part", [".", "000002.json", "../000"])
def test_a_part_of_a_set_is_checked_as_closely_as_the_whole(out, monkeypatch, part):
    flip_a_bit(out / "000/000002_right.jpg")
    monkeypatch.chdir(out / "000")
    verdict = verify_folder(part)
    assert (verdict.marked, verdict.missing) == (1, 0)


def test_a_set_killed_before_its_first_frame_is_unfinished(out):
    shutil.rmtree(out / "000")
    assert verify_folder(out) == Verdict(missing=3)


def test_an_unfinished_set_fails_only_on_request(out):
    (out / "000/000001.json").unlink()
    result = primitivepose("verify", out)
    assert result.returncode == 0
    assert "2 frames, all intact; 1 missing" in result.stdout
    assert primitivepose("verify", out, "--complete").returncode == 1


def test_any_folder_of_frames_is_checked(tmp_path):
    with pytest.raises(UserError, match="no frame file"):
        verify_folder(tmp_path)
    save_sample(tmp_path / "a.json", two_cubes())
    (tmp_path / "notes.json").write_text("{}")
    assert verify_folder(tmp_path) == Verdict(frames=1)
    (tmp_path / "a_left.jpg").write_bytes((tmp_path / "a_left.jpg").read_bytes()[:-100])
    assert not verify_folder(tmp_path, quick=True).problems
    (tmp_path / "b.json").write_text("")
    assert len(verify_folder(tmp_path).problems) == 2


def test_an_image_without_its_checksum_is_decoded(out):
    edit(out / "000/000001.json", lambda data: data["crc32"].pop("left"))
    assert not verify_folder(out).problems
    (out / "000/000001_left.jpg").write_bytes(b"no image")
    assert "000001_left.jpg" in verify_folder(out).problems[0]
