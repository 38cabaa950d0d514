"""What `speed.py` times, with the project's targets and the peers' figures."""

from dataclasses import dataclass
from typing import NamedTuple

SMALL, USUAL, LARGE = "672x376", "896x512", "2208x1242"
MANY = 10_000


class Peer(NamedTuple):
    """Seconds for one item; or `words` of `speed_calls.py`, to measure so many `items` in this run."""

    name: str
    seconds: float | None = None
    words: str = ""
    items: int = 1


BLENDERPROC = Peer("BlenderProc 2.8 at its fastest, two Zen 4 cores", 1.29)
PAPER = Peer("Kriegler et al., before matching, their machine", 0.5)
AANET = Peer("published AANet, float32, two Zen 4 cores", 3.9)
SGBM = Peer("OpenCV's SGBM, one Zen 4 core", 0.125)
RAY_CAST = Peer("Blender's `scene.ray_cast`, Zen 4", 0.9)
SCIPY = Peer("SciPy's half-spaces, in this run", words="iou 200 scipy", items=200)


@dataclass(frozen=True)
class Row:
    """`words` follow `primitivepose`, or `speed_calls.py` for a `call`. They name inputs as `speed_inputs`.

    The targets are `under` so many seconds, a `rate` of `items` a second, `megabytes`, and so many `times`
    as fast as the peer. A `fresh` row starts without compiled kernels and shaders, as after installation.
    """

    name: str
    size: str
    words: str
    items: int = 1
    under: float | None = None
    rate: float | None = None
    megabytes: float | None = None
    times: float | None = None
    peer: Peer | None = None
    call: bool = False
    fresh: bool = False


def commands(full):
    """With `full`, rows that would take minutes have 10,000 frames too."""

    def some(count):
        return MANY if full else count

    yield Row("--help", "", "--help", under=0.3)
    yield from _generating(some)
    yield from _workplaces(some)
    yield from _detecting(some)
    yield from _recordings(some)
    yield from _reading(some)
    yield from _annotating()
    for network, more in ("stereo", ""), ("detector", "--batch 8 --workers 0"):
        yield Row(f"train {network}", "3 steps", f"train {network} --data @generated --steps 3 {more}")


def _generating(some):
    yield Row("generate", "1 frame", "generate --n 1", under=10)
    yield Row("generate", "1 frame, just installed", "generate --n 1", under=10, fresh=True)
    for options, n, targets in (
        ("", some(120), {"rate": 4, "peer": BLENDERPROC}),
        (" --matcher none", some(100), {"rate": 6, "peer": PAPER}),
        (" --engine raycast --matcher none", some(400), {"rate": 15, "peer": PAPER}),
    ):
        yield Row(f"generate{options}", f"{n:,} frames", f"generate --n {n}{options}", n, **targets)
    for size, n in (SMALL, 16), (LARGE, 4):
        yield Row("generate", f"{n} frames of {size}", f"generate --n {n} --size {size}", n)
    for count in 3, 100:
        words = f"generate --n 10 --preset @preset-{count}/preset.yaml"
        yield Row("generate", f"10 frames of {count} objects{' (the limit)' * (count == 100)}", words, 10)
    yield Row("generate, again", f"{MANY:,} frames done", f"generate --n {MANY} --out @finished-{MANY}/set")


def _workplaces(some):
    """Without the matcher, which would hide what each option costs."""

    def generate(options, n, size="", more="", **targets):
        words = f"generate --n {n} --matcher none {options} {more}"
        name, frames = f"generate --matcher none {options}", f"{n:,} frame{'s' * (n > 1)}{size}"
        return Row(name, frames, words, n, **targets)

    for preset in "pile", "tote", "shelf", "cell":
        yield from (generate(f"--preset {preset}", n) for n in (1, some(24)))
    for size, count, triangles, n in ("1 small", 1, 2000, 1), ("12 dense", 12, 100_000, some(24)):
        yield generate("--meshes", n, f" of {size} mesh{'es' * (count > 1)}", f"@meshes-{count}-{triangles}")
    yield generate("--preset tote --meshes", some(12), " of 3 meshes", "@meshes-3-5000")
    yield generate("--views 30 --motion handheld", some(60))
    yield from (generate("--camera d435", n, " of active stereo") for n in (1, some(40)))


def _recordings(some):
    for n in 2, some(100):
        frames, bag = f"{n:,} frames", f"@bag-{n}/bag --base-frame base --out out"
        yield Row("track", f"{frames} with poses", f"track @walk-{n} --out out", n)
        yield Row("track --estimate-poses", frames, f"track @walk-{n} --estimate-poses --out out", n)
        yield Row("import", f"a bag of {frames}", f"import {bag}", n)
        yield Row("detect --bag", f"a bag of {frames}", f"detect {bag} --bag boxes.mcap", n)
    yield Row("track", f"a bag of {frames}", f"track {bag}", n)
    for kind, what in ("bz2", "compressed with bzip2"), ("rvl", "with RVL depth that is half holes"):
        words = f"import @bag-24-{kind} --base-frame base --out out"
        yield Row("import", f"a ROS 1 bag of 24 frames, {what}", words, 24)


def _detecting(some):
    def pair(size, objects=12):
        scene = f"@scene-{size}-{objects}"
        return f"{scene}/left.png {scene}/right.png --camera {scene}/camera.json"

    yield Row("camera", "", f"camera @scene-{USUAL}-12/camera.json")
    for size in SMALL, LARGE:
        yield Row("stereo", f"1 pair of {size}", f"stereo {pair(size)} --out d.png")
    for size, n in (SMALL, 1), (SMALL, some(100)), (LARGE, 10):
        words = f"import @photos-{size}-{n} --camera @scene-{size}-12/camera.json --out out"
        yield Row("import", f"{n:,} pair{'s' * (n > 1)} of {size}", words, n)
    for size in SMALL, USUAL, LARGE:
        yield Row("detect", f"1 pair of {size}", f"detect {pair(size)} --out b.json", under=5)
    words = f"detect {pair(USUAL, 200)} --out b.json"
    yield Row("detect", "1 pair, 200 objects, just installed", words, under=5, fresh=True)
    n = some(60)
    yield Row("detect", f"{n:,} frames with disparity", f"detect @frames-{n} --out out", n)
    yield Row("detect, again", f"{n:,} frames done", f"detect @frames-{n} --out @detected-{n}", n)
    words = f"detect @photos-{USUAL}-20 --camera @scene-{USUAL}-12/camera.json --out out"
    yield Row("detect", "20 pairs", words, 20)
    for given, options in ("depth", f"--size {USUAL} --masks"), ("a pair", "--camera zed2"):
        yield Row("export-onnx", f"from {given}", f"export-onnx {options} --out detector.onnx")


def _reading(some):
    def evaluate(n, objects, more="", **known):
        words = f"evaluate @scored-{n}-{objects}/truth @scored-{n}-{objects}/found --json s.json"
        size = f"{n:,} frame{'s' * (n > 1)} of {objects} objects{', just installed' * ('fresh' in known)}"
        return Row(f"evaluate{more[:7]}", size, words + more, n, **known)

    yield from (evaluate(1, 3), evaluate(1, 3, fresh=True), evaluate(100, 200))
    yield evaluate(1000, 12, " --html report.html")
    yield evaluate(MANY, 12, under=30, megabytes=1000)
    for n in 1, some(500):
        words = f"evaluate @frames-{n} @masked-{n} --json s.json"
        yield Row("evaluate", f"{n:,} frame{'s' * (n > 1)} with masks and disparity", words, n)
    yield Row("evaluate", "24 frames of meshes", "evaluate @meshed-24 @meshed-24 --json s.json", 24)
    for name, n in (
        *(("view", n) for n in (1, MANY)),
        *(("verify", n) for n in (1, some(500))),
        ("verify --quick", MANY),
    ):
        words = f"{name} @frames-{n}{' --out out' * (name == 'view')}"
        yield Row(name, f"{n:,} frame{'s' * (n > 1)}", words, n)
    yield Row("view, again", f"{MANY:,} frames", f"view @frames-{MANY} --out @viewed-{MANY}", MANY)
    yield Row("view, to a .blend", "1 frame", "view @generated --start 0 --out scene.blend")
    for to, n in ("bop", 1), ("bop", some(300)), ("coco", some(300)), ("sileane", some(100)):
        words, rate = f"convert @frames-{n} --to {to} --out out", 20 if to == "bop" and n > 1 else None
        yield Row(f"convert --to {to}", f"{n:,} frame{'s' * (n > 1)}", words, n, rate=rate)
    for size, objects in (SMALL, 3), (USUAL, 200), (LARGE, 12):
        words = f"convert @scenes-{size}-{objects}-10 --to bop --out out"
        yield Row("convert --to bop", f"10 frames of {size}, {objects} objects", words, 10)
    yield Row("convert --to bop", "24 frames of meshes", "convert @meshed-24 --to bop --out out", 24)
    for suffix in "glb", "rrd":
        yield Row(f"view, to a .{suffix}", "a walk of 24 frames", f"view @walk-24 --out scene.{suffix}", 24)
    n = some(1000)
    yield Row("convert --to webdataset", f"{n:,} frames", f"convert @frames-{n} --to webdataset --out out", n)
    n = some(100)
    yield Row("convert --to frames", f"{n:,} BOP images", f"convert @bop-{n} --to frames --out out", n)


def _annotating():
    yield Row("addon", "", "addon --out addon.zip")
    corners = "--corners 307,329 641,322 570,151 343,155 --size 0.65 0.65"
    yield Row("calibrate", "a rectangle", f"calibrate @scene-{USUAL}-12/left.png {corners}")
    words = "markers @marked/layout.yaml @marked/photos --camera @marked/camera.json --out out"
    yield Row("markers", "6 photos of 1280x720", words, 6)
    for n in 1, 30:
        size, words = (
            f"{n} photo{'s' * (n > 1)} of 1920x1080",
            f"export-poses @project-{n}/scene.blend --out o",
        )
        yield Row("export-poses", size, words, n, rate=2 if n > 1 else None)


def calls():
    def row(name, size, words, items=1, **targets):
        return Row(name, size, words, items, call=True, **targets)

    def of_scene(name, function, more="", sizes=((SMALL, 3), (LARGE, 200)), **usual):
        for size, objects in sizes:
            words = f"{function} @scene-{size}-{objects} {more}"
            targets = usual if (size, objects) == (USUAL, 12) else {}
            yield row(name, f"{size}, {objects} objects", words, **targets)

    usual, every = [(USUAL, 12)], [(SMALL, 12), (USUAL, 12), (LARGE, 12)]
    yield from of_scene("Detector, from a pair", "detector", "left+right", every, under=0.35)
    crowds = [(USUAL, 3), (USUAL, 12), (USUAL, 200), (LARGE, 12)]
    yield from of_scene("Detector, from disparity", "detector", "disparity", crowds, under=0.1)
    yield from of_scene("Detector.segment, with each mask's points", "segment", "points", crowds[1:])
    for prompt in "mask", "box", "pixel":
        yield from of_scene(f"Detector.locate({prompt}=)", "segment", prompt, crowds[1::2])
    for given in "depth", "pair":
        yield from of_scene(
            f"ONNX Runtime, {given} to masks", "onnx", f"@onnx-{given}/detector.onnx", crowds[1:3]
        )
    for poses in "given", "estimated":
        yield row(f"Tracker.update, poses {poses}", "24 frames", f"tracker @walk-24 {poses}", 24)
    yield row("Tracker.update, standing still", "12 frames of 200 objects", f"crowd @scene-{USUAL}-200", 12)
    yield from of_scene("load_matcher()", "matcher", "aanet", every, peer=AANET)
    yield from of_scene('load_matcher("sgbm")', "matcher", "sgbm", usual, peer=SGBM)
    yield from of_scene("prepare_pair", "pair_check")
    yield from of_scene("sample_representation", "representation")
    for step in "read_frame", "write_frame", "load_sample", "save_sample", "draw_objects":
        yield from of_scene(step, "stored", step)
    yield row("find_frames", f"{MANY:,} frames", f"find_frames @frames-{MANY}", MANY)
    yield row("open_frames", "100 BOP images", "open_frames @bop-100", 100)
    for step in "sample_scene", "label_scene", "render_pair":
        for count in 3, 200:
            peer = RAY_CAST if step == "label_scene" else None
            yield row(step, f"{count} objects", f"scene {count} {step}", peer=peer)
    for preset in "tote", "shelf", "cell":
        yield row("sample_scene", f"4 scenes of {preset}", f"layout {preset} 4", 4)
    yield row("FrameStream, 2 workers", "100 frames", "loader 100", 100, rate=50, peer=PAPER)
    yield row("StoredFrames, 2 workers", "100 frames", f"loader 100 @frames-{MANY}", 100)
    yield row("box_iou", f"{MANY:,} pairs", f"iou {MANY} ours", MANY, peer=SCIPY, times=100)
    for step in "iou_matrix", "merge_boxes", "match_instances", "evaluate":
        for count in 3, 200:
            yield row(f"{step}()", f"1 frame of {count} objects", f"scored @scored-1-{count} {step}")
    for name, step in ("PoseSpace.distance", "distance"), ("PoseIndex", "nearest"), ("merge_poses", "merge"):
        yield row(name, f"{MANY:,} poses", f"pose_space {MANY} {step}", MANY)
    yield row("solve_rectangle", "", "rectangle", under=0.01)
