import io
import struct
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import primitivepose as pp
from primitivepose.dataset.formats.location import without_location
from primitivepose.dataset.images import decode_image, encode_image, encode_scaled
from support.exchange import CAMERA, sample

PIXELS = np.random.default_rng(0).integers(0, 256, (CAMERA.height, CAMERA.width, 3), np.uint8)
GPS, ORIENTATION, TOWN = 0x8825, 0x0112, b"Mistelbach"


def photo(kind, orientation=1, **options):
    exif, text, file = Image.Exif(), PngInfo(), io.BytesIO()
    exif[ORIENTATION], exif[GPS] = orientation, {1: "N", 2: (48.0, 34.0, 7.0), 18: TOWN.decode()}
    text.add_itxt("XML:com.adobe.xmp", TOWN.decode())
    Image.fromarray(PIXELS).save(file, kind, exif=exif.tobytes(), xmp=TOWN, pnginfo=text, **options)
    return file.getvalue()


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("JPEG", {"comment": TOWN, "icc_profile": b"profile"}),
        ("JPEG", {"progressive": True}),
        ("PNG", {"icc_profile": b"profile"}),
        ("WEBP", {}),
        ("TIFF", {}),
    ],
)
def test_a_copy_looks_the_same_and_has_no_position(kind, options, orientation):
    data = photo(kind, orientation, **options)
    assert Image.open(io.BytesIO(data)).getexif().get_ifd(GPS)
    copy = without_location(data + (photo("JPEG") if kind == "JPEG" else b""))
    opened = Image.open(io.BytesIO(copy))
    assert not opened.getexif().get_ifd(GPS)
    assert TOWN not in copy
    assert not [order for order in "<>" if struct.pack(f"{order}4I", 48, 1, 34, 1) in copy]
    assert opened.getexif().get(ORIENTATION, 1) == orientation
    assert opened.info.get("icc_profile") == options.get("icc_profile")
    assert np.array_equal(decode_image(copy), decode_image(data))


def test_a_file_without_metadata_keeps_its_bytes():
    files = [encode_image(PIXELS, suffix) for suffix in (".jpg", ".png", ".webp", ".tif", ".bmp")]
    for data in [*files, encode_scaled(np.ones((2, 2)), 0.001)[0]]:
        assert without_location(data) == data


@pytest.mark.parametrize("to", ["bop", "coco", "webdataset", "sileane"])
@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_no_export_carries_a_position(tmp_path, to, kind):
    name = f"photo.{kind.lower()}"
    (tmp_path / name).write_bytes(photo(kind))
    frame = sample(0).frame
    files = {"left": name, "right": name, "overview": name}
    pp.write_frame(tmp_path / "a.json", replace(frame, objects=frame.objects[:1], files=files))
    pp.convert(tmp_path / "a.json", tmp_path / "out", to)
    written = [path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert max(map(len, written)) > 9000
    assert not [data for data in written if TOWN in data]
