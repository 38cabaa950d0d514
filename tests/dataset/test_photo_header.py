import io

import pytest
from PIL import Image

from primitivepose.dataset.formats.photo_header import (
    exif_orientation,
    photo_size,
    photo_suffix,
    upright_size,
)
from primitivepose.dataset.images import decode_image
from primitivepose.geometry.errors import UserError


def saved(kind, mode="RGB", **options):
    file = io.BytesIO()
    Image.new(mode, (301, 17)).save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "suffix"),
    [
        (saved("PNG"), ".png"),
        (saved("JPEG"), ".jpg"),
        (saved("JPEG", progressive=True, icc_profile=b"\xff\xc0" * 50000), ".jpg"),
        (saved("BMP"), ".bmp"),
        (saved("GIF"), ".gif"),
        (saved("WEBP"), ".webp"),
        (saved("WEBP", lossless=True), ".webp"),
        (saved("WEBP", "RGBA"), ".webp"),
    ],
    ids=range(8),
)
def test_the_size_and_format_come_from_the_header(data, suffix):
    assert (photo_size(data), photo_suffix(data), exif_orientation(data)) == ((301, 17), suffix, 1)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("kind", "order"), [("JPEG", "<"), ("JPEG", ">"), ("PNG", ">")])
def test_the_upright_size_is_that_of_the_decoded_photo(orientation, kind, order):
    exif = Image.Exif()
    exif.endian, exif[0x010F], exif[0x0112] = order, "maker", orientation
    data = saved(kind, exif=exif)
    assert exif_orientation(data) == orientation
    assert upright_size(data) == decode_image(data).shape[1::-1]


@pytest.mark.parametrize(
    "data", [b"", b"text", saved("PNG")[:20], saved("JPEG")[:30], saved("TIFF")], ids=range(5)
)
def test_other_bytes_are_refused(data):
    assert exif_orientation(data) == 1
    with pytest.raises(UserError, match="save it as a PNG"):
        photo_size(data)
