"""The viewport's drawing, into an offscreen buffer. Runs inside Blender 4.2 and later."""

import bpy
import gpu
import numpy as np
from mathutils import Matrix

from support.addon_inside import RECTANGLE, addon, begin, drag, draw, load, photo, pixels, posed, solid, using
from support.depth_scenes import OBJECTS, pixel_of

WIDTH, HEIGHT = 640, 480


def start_graphics():
    if hasattr(gpu, "init"):
        gpu.init()
    else:  # before Blender 5.2, only a render gives a Blender without a window its graphics context
        render = bpy.context.scene.render
        render.engine, render.resolution_x, render.resolution_y = "BLENDER_WORKBENCH", 8, 8
        bpy.context.scene.display.render_aa = "OFF"
        bpy.ops.render.render()


def drawn(view):
    """RGBA (rows from the bottom, columns, 4) of everything that is drawn over the photo."""
    buffer = gpu.types.GPUOffScreen(WIDTH, HEIGHT)
    with buffer.bind(), gpu.matrix.push_pop(), gpu.matrix.push_pop_projection():
        target = gpu.state.active_framebuffer_get()
        target.clear(color=(0, 0, 0, 0))
        gpu.matrix.load_identity()
        scale = Matrix.Diagonal((2 / WIDTH, 2 / HEIGHT, 1, 1))
        gpu.matrix.load_projection_matrix(Matrix.Translation((-1, -1, 0)) @ scale)
        addon("blender_addon.viewport.overlay").draw_photo(photo(), view, np.array([[0, 0], [WIDTH, HEIGHT]]))
        values = np.array(target.read_color(0, 0, WIDTH, HEIGHT, 4, 0, "UBYTE").to_list())
    buffer.free()
    return values


def the_grid_boxes_hints_and_magnifier_are_drawn(folder):
    start_graphics()
    begin(folder)
    bpy.context.view_layer.update()
    view = addon("blender_addon.viewport.view").PhotoView(np.array([0, HEIGHT]), np.array([2, -2]))

    def around(image, point):
        x, y = view.to_region(pixels(point)).astype(int)
        return image[y - 1 : y + 2, x - 1 : x + 2].reshape(-1, 4).max(axis=0)

    with using("calibrating", "Calibrating") as tool:
        tool.pixel = np.array([40.0, 160.0])
        image = drawn(view)
    np.save(folder / "calibrating.npy", image)
    assert around(image, RECTANGLE[:2].mean(axis=0))[0] > 150  # the red side
    assert around(image, (0.2, 0.2, 0))[2] > 60  # the grid
    assert (image[-75:-28, :, 0] > 200).sum() > 300  # the hints
    magnified = image[215:345, 135:265]
    assert (magnified[..., 3] == 255).all() and np.ptp(magnified[..., :3].mean(axis=(0, 1))) > 20
    if bpy.app.version >= (5, 0):  # earlier ones leave the conversion to a window's sRGB buffer
        assert np.abs(image[279, 201, :3] - np.load(folder / "upright.npy")[40, 160].astype(int)).max() < 6

    with using("calibrating", "Calibrating") as tool:
        plain = drawn(view)
        for tool.pixel in np.array([[40.0, 2.0], [40.0, 102.0]]):
            assert (drawn(view)[-75:] == plain[-75:]).all()  # the magnifier spares the hints

    draw(solid())
    with using("placing", "Drawing", "sphere") as tool:
        drag(tool, np.array([30.0, 30.0]))
        image = drawn(view)
    assert around(image, (0.2, 0.11, 0.05))[0] > 150 and not around(image, (0.2, 0.2, 0.2)).any()


def the_side_views_show_the_selected_objects_points(folder):
    start_graphics()
    load(folder / "depth")
    with using("fitting", "Fitting") as tool:
        drag(tool, pixel_of(OBJECTS[0].translation))
    image = drawn(addon("blender_addon.viewport.view").PhotoView(np.array([0, HEIGHT]), np.array([1, -1])))
    for view in addon("blender_addon.viewport.cloud").views_of(
        photo(), posed()[0], np.array([[0, 0], [WIDTH, HEIGHT]])
    ):
        x, y = (view.low + view.side / 2).astype(int)
        middle = image[y - 10 : y + 10, x - 10 : x + 10, :3]
        grey = np.ptp(middle, axis=2) < 3  # the points, on a bluish ground
        assert grey.any() if view.title == "Side" else grey.mean() > 0.3  # the camera barely sees that side
