import io

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from primitivepose.dataset import images
from primitivepose.geometry.errors import UserError

IMAGE = np.random.default_rng(0).integers(0, 256, (20, 40, 3), dtype=np.uint8)


def test_colours_are_rgb_as_another_library_sees_them_under_any_name(tmp_path):
    path = tmp_path / "größe 写真.PNG"
    images.write_image(path, IMAGE)
    assert np.array_equal(Image.open(path), IMAGE)
    assert np.array_equal(images.read_image(path), IMAGE)
    assert np.array_equal(images.decode_image(path.read_bytes()), IMAGE)


@pytest.mark.parametrize("mode", ["L", "LA", "RGBA", "P", "1"])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_grey_alpha_and_palette_images_become_rgb(tmp_path, mode, suffix):
    image = Image.fromarray(IMAGE).convert(mode)
    image.save(tmp_path / f"a{suffix}")
    assert np.array_equal(images.read_image(tmp_path / f"a{suffix}"), image.convert("RGB"))


def test_a_transparent_pixel_keeps_its_colour(tmp_path):
    Image.fromarray(np.dstack([IMAGE, np.zeros((20, 40), np.uint8)])).save(tmp_path / "a.png")
    assert np.array_equal(images.read_image(tmp_path / "a.png"), IMAGE)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_data_of_any_depth_in_a_16_bit_file_fills_the_8_bit_range(tmp_path, bits):
    images.write_image(tmp_path / "a.png", np.rint(IMAGE / 255 * (2**bits - 1)).astype(np.uint16))
    assert np.array_equal(images.read_image(tmp_path / "a.png"), IMAGE)


def test_the_views_of_a_pair_are_scaled_alike():
    dark, bright = images.to_8_bits([np.full((2, 2), 1000, np.uint16), np.full((2, 2), 1100, np.uint16)])
    assert (dark[0, 0], bright[0, 0]) == (62, 68)


def test_a_photo_is_turned_upright_by_its_exif_tag(tmp_path):
    image, exif = np.zeros((20, 40, 3), np.uint8), Image.Exif()
    image[:, :20] = 255
    exif[0x0112] = 6
    Image.fromarray(image).save(tmp_path / "a.jpg", exif=exif)
    upright = images.read_image(tmp_path / "a.jpg")
    assert upright.shape == (40, 20, 3)
    assert upright[:16].min() > 240 and upright[24:].max() < 15


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_file_cut_short_is_refused_in_one_line(tmp_path, suffix, capfd):
    (tmp_path / "a").write_bytes(images.encode_image(IMAGE, suffix)[:-200])
    with pytest.raises(UserError, match="cut short"):
        images.read_image(tmp_path / "a")
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("data", [b"", b"hello"])
def test_a_file_that_is_no_image_is_named(tmp_path, data):
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(UserError, match=r"a\.png is not an image"):
        images.read_image(tmp_path / "a.png")


def test_an_image_past_the_limit_is_refused():
    with pytest.raises(UserError, match="16384"):
        images.decode_image(images.encode_image(np.zeros((1, 16385), np.uint8)))


@given(st.floats(0.01, 1e6))
def test_a_scaled_png_never_overflows_and_names_its_scale(peak):
    values = np.array([[0, peak / 3, peak, np.nan, np.inf, -1]], np.float32)
    data, scale = images.encode_scaled(values, images.DISPARITY_SCALE)
    image = Image.open(io.BytesIO(data))
    assert float(image.text["scale"]) == scale
    assert scale == 1 / 256 or scale < 2.001 * peak / 65535
    stored = np.array(image)[0]
    assert np.abs(stored[:3] * scale - values[0, :3]).max() <= scale
    assert stored[:3].all() and not stored[3:].any()


@pytest.mark.parametrize("suffix", [".png", ".pfm", ".npy"])
def test_a_map_comes_back_from_each_format(tmp_path, suffix):
    values = np.array([[1.5, 300.25], [np.nan, 1000]], np.float32)
    images.write_scaled(tmp_path / f"a{suffix}", values, images.DISPARITY_SCALE)
    back = images.read_scaled(tmp_path / f"a{suffix}")
    assert back.dtype == np.float32
    np.testing.assert_array_equal(back, values)


def test_a_smooth_map_keeps_its_values_in_fewer_bytes():
    depth = 1 / (1 + np.add.outer(np.arange(200) / 300, np.arange(300) / 7000))
    plain, smooth = (images.encode_scaled(depth, 0.00025, smooth=flag)[0] for flag in (False, True))
    assert np.array_equal(Image.open(io.BytesIO(plain)), Image.open(io.BytesIO(smooth)))
    assert len(smooth) < len(plain)


def test_a_foreign_png_needs_its_scale(tmp_path):
    images.write_image(tmp_path / "a.png", np.array([[0, 1500]], np.uint16))
    np.testing.assert_allclose(images.read_scaled(tmp_path / "a.png", 0.001), [[np.nan, 1.5]], rtol=1e-6)
    with pytest.raises(UserError, match="no scale"):
        images.read_scaled(tmp_path / "a.png")


@pytest.mark.parametrize(("scale", "order"), [(b"-0.003922", "<f4"), (b"0.5", ">f4")])
def test_the_scale_in_a_pfm_header_does_not_change_the_values(tmp_path, scale, order):
    (tmp_path / "a.pfm").write_bytes(b"Pf\n1 2\n" + scale + b"\n" + np.array([7, 9], order).tobytes())
    assert images.read_pfm(tmp_path / "a.pfm").tolist() == [[9], [7]]


def test_opencv_reads_our_pfm():
    values = IMAGE[..., 0].astype(np.float32)
    data = np.frombuffer(images.encode_pfm(values), np.uint8)
    assert np.array_equal(cv2.imdecode(data, cv2.IMREAD_UNCHANGED), values)
