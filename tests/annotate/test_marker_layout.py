import cv2
import numpy as np
import pypdfium2
import pytest

from primitivepose.annotate.markers.detect import detect_markers
from primitivepose.annotate.markers.layout import Layout, read_layout
from primitivepose.annotate.markers.sheet import write_sheet
from primitivepose.geometry.errors import UserError
from support.markers import marked_scene

TEXT = """\
unit: mm
table:
  - {id: 0, side: 60}
objects:
  - name: Tee (grün) \\
    size: [120, 70, 65]
    markers:
      - {id: 10, side: 40, face: top}
      - {id: 11, side: 30, face: -y, up: +x, centre: [20, -35, 0]}
"""


def layout_of(folder, text=TEXT):
    (folder / "layout.yaml").write_bytes(text.encode())
    return read_layout(folder / "layout.yaml")


def test_markers_lie_where_the_file_says(tmp_path):
    box, table = layout_of(tmp_path).bodies()
    top = [[-20, 20, 32.5], [20, 20, 32.5], [20, -20, 32.5], [-20, -20, 32.5]]
    np.testing.assert_allclose(1000 * box[10], top)
    np.testing.assert_allclose(1000 * box[11], [[35, -35, 15], [35, -35, -15], [5, -35, -15], [5, -35, 15]])
    np.testing.assert_allclose(1000 * table[0][0], [-30, 30, 0])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("unit: mm", "\ufeff---\nunit: MM\ndictionary: DICT_4X4_250"),
        ("  ", "\t"),
        ("id: 10", "id: 010"),
        ("side: 40", "side: 4e1"),
        ("side: 40", "<<: {side: '40'}"),
        ("face: top", "face: [0, 0, 2], up: y, centre: "),
    ],
)
def test_other_spellings_give_the_same_markers(tmp_path, old, new):
    clean, other = layout_of(tmp_path).bodies()[0], layout_of(tmp_path, TEXT.replace(old, new)).bodies()[0]
    np.testing.assert_allclose([other[10], other[11]], [clean[10], clean[11]])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("unit: mm\n", "", "60 m wide; set `unit`"),
        ("id: 11", "id: 0", "marker 0 is used 2 times"),
        ("id: 11", "id: 250", "has no marker 250"),
        ("side: 40", "size: 40", "line 8: the key `size` is unknown"),
        ("side: 40", "side: 4 cm", "line 8: `side` is '4 cm'"),
        ("side: 40", "side: 40,5", "line 8: .*`5` has no value"),
        ("side: 40", "side: 40, side: 30", "line 8: .*`side` is given twice"),
        ("face: top", "face: lid", "line 8: `face` is 'lid': use"),
        ("face: top", "face: [1, 1, 0]", "give its `centre`"),
        ("up: +x", "up: y", "two different directions"),
        ("-y, up: +x, centre: [20, -35, 0]", "top", "in one place"),
        ("[120, 70, 65]", "[0.12, 0.07, 0.065]", "one unit"),
        ("[120, 70, 65]", "[120, 70]", "line 6: `size` has too few"),
        ("[120, 70, 65]", "[120, 70, 65", "not valid YAML"),
        (TEXT, "", "must hold lines"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, old, new, message):
    with pytest.raises(UserError, match=message):
        layout_of(tmp_path, TEXT.replace(old, new))


@pytest.mark.parametrize(("paper", "dictionary"), [("a4", "4x4_250"), ("letter", "apriltag_36h11")])
def test_a_pdf_reader_shows_every_marker_upright_at_its_true_size(tmp_path, paper, dictionary):
    layout = Layout.model_validate(marked_scene(0, objects=2).layout | {"dictionary": dictionary})
    pages = write_sheet(tmp_path / "markers.pdf", layout, paper)
    document, sides = pypdfium2.PdfDocument(tmp_path / "markers.pdf"), {}
    assert len(document) == pages > 1
    for page in document:
        image = page.render(scale=2, grayscale=True).to_numpy().squeeze()
        millimetres = page.get_size()[0] * 25.4 / 72 / image.shape[1]
        for id, corners in detect_markers(image, layout):
            sides[id] = (corners[2] - corners[0]) * millimetres
    for _, marker in layout.labelled_markers():
        np.testing.assert_allclose(sides[marker.id], marker.side, atol=0.1)


def test_names_stay_text_on_the_sheet_and_a_marker_too_large_for_the_paper_is_refused(tmp_path):
    write_sheet(tmp_path / "markers.pdf", layout_of(tmp_path))
    text = pypdfium2.PdfDocument(tmp_path / "markers.pdf")[0].get_textpage().get_text_bounded()
    assert "11: Tee (grün) \\" in text and "face -y, top to +x" in text
    with pytest.raises(UserError, match="larger paper"):
        write_sheet(tmp_path / "markers.pdf", layout_of(tmp_path, TEXT.replace("side: 60", "side: 160")))


def marker_image(layout, corners, gamma):
    """Marker 10 between the given corners, drawn eight times too large and blurred in linear light."""
    cells = np.kron(np.pad(layout.cells(10), 1, constant_values=True), np.ones((50, 50), np.float32))
    square = np.float32([[50, 50], [350, 50], [350, 350], [50, 350]]) - 0.5
    warp = cv2.getPerspectiveTransform(square, np.float32(corners * 8 + 3.5))
    light = cv2.warpPerspective(0.03 + 0.8 * cells, warp, (1280, 1280), borderValue=0.3)
    light = cv2.GaussianBlur(cv2.resize(light, (160, 160), interpolation=cv2.INTER_AREA), (0, 0), 0.8)
    return np.rint(255 * light ** (1 / gamma)).astype(np.uint8)


@pytest.mark.parametrize("gamma", [1, 2.2])
def test_corners_are_found_to_a_tenth_of_a_pixel_whatever_the_tone_curve(tmp_path, gamma):
    layout, rng = layout_of(tmp_path), np.random.default_rng(0)
    for turn in range(8):
        corners = np.roll([[55, 55], [105, 55], [105, 105], [55, 105]], turn, 0) + rng.uniform(-8, 8, (4, 2))
        ((id, found),) = detect_markers(marker_image(layout, corners, gamma), layout)
        assert id == 10 and np.sqrt(((found - corners) ** 2).sum(axis=1).mean()) < 0.1


def test_a_bent_marker_is_not_measured(tmp_path):
    layout = layout_of(tmp_path)
    image = marker_image(layout, np.array([[40, 40], [120, 40], [120, 120], [40, 120]]), 2.2)
    y, x = np.indices(image.shape, np.float32)
    bent = cv2.remap(image, x + 2 * np.sin((x - 80) / 12), y + 2 * np.cos((x - 80) / 14), cv2.INTER_LINEAR)
    assert detect_markers(bent, layout) == [(10, None)]
