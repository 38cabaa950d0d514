import numpy as np
import pytest
from pydantic import ValidationError

from primitivepose.generator.sensors.imaging import Sensor, apply_sensor
from primitivepose.generator.surfaces.textures import TEXTURE_KINDS, pick_texture, texture

GREY = np.full((120, 200, 3), 100, np.uint8)


def images(kind):
    rng = np.random.default_rng(0)
    return np.array([texture(pick_texture(rng, kind)) for _ in range(6)], float)


def test_textures_range_from_almost_plain_to_rich():
    contrast = {kind: images(kind).std(axis=(1, 2)).mean() for kind in TEXTURE_KINDS}
    assert contrast["plain"] < 3
    assert contrast["plain"] < contrast["faint"] < contrast["leaves"]
    assert contrast["leaves"] > 20


@pytest.mark.parametrize("kind", ["noise", "wood", "leaves"])
def test_textures_repeat_without_a_seam(kind):
    for bank in (images(kind), images(kind).swapaxes(1, 2)):
        assert np.abs(bank[:, 0] - bank[:, -1]).mean() < 1.5 * np.abs(np.diff(bank, axis=1)).mean()


def test_each_eye_gets_its_own_noise_of_the_stated_strength():
    sensor = Sensor(blur=(0, 0), noise=(4, 4), exposure=0, mismatch=0)
    left, right = (view - 100.0 for view in apply_sensor(GREY, GREY, sensor, np.random.default_rng(1)))
    assert left.std() == pytest.approx(4, rel=0.03)
    assert abs(left.mean()) < 0.1
    assert abs(np.corrcoef(left.ravel(), right.ravel())[0, 1]) < 0.03


def test_blur_spreads_an_edge_without_moving_it():
    edge = GREY.copy()
    edge[:, 100:] = 200
    sensor = Sensor(blur=(1, 1), noise=(0, 0), exposure=0, mismatch=0)
    row = apply_sensor(edge, edge, sensor, np.random.default_rng(1))[0][60, :, 0].astype(int)
    assert 110 < row[99] < 150
    assert abs(row[99] + row[100] - 300) <= 1


def test_the_eyes_differ_in_exposure_within_the_stated_limit():
    sensor, rng = Sensor(noise=(0, 0), exposure=0.5, mismatch=0.1), np.random.default_rng(2)
    stops = [
        np.log2(a.mean() / b.mean()) for a, b in (apply_sensor(GREY, GREY, sensor, rng) for _ in range(30))
    ]
    assert 0.05 < np.abs(stops).max() < 0.27


def test_a_reversed_range_is_refused():
    with pytest.raises(ValidationError, match="reversed"):
        Sensor(noise=(3, 1))


def test_auto_exposure_lifts_highlights_to_near_white_but_not_an_even_image():
    sensor = Sensor(auto_exposure=True, exposure=0, mismatch=0)
    dim = np.broadcast_to(np.linspace(10, 150, 200).astype(np.uint8)[:, None], GREY.shape).copy()
    for seed in range(5):
        left, right = apply_sensor(dim, dim, sensor, np.random.default_rng(seed))
        assert np.percentile(left, 99) > 235 and 70 < np.median(left) < 150
        assert abs(left.mean() - right.mean()) < 1
        assert apply_sensor(GREY, GREY, sensor, np.random.default_rng(seed))[0].mean() < 165
