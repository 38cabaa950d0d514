"""Objects from clicks on a calibrated photo. Needs only NumPy.

Everything is in the world frame: `eye` is the camera's position, `rays` (3, 3) are the directions of three
clicks, and `floor` is the height of the level surface that the object stands on.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...geometry.raycast import Window, cast_object
from ...geometry.shapes import SHAPE_SYMMETRY, Box, PosedObject, PrimitiveShape
from ...geometry.transforms import axis_rotation
from ..viewpoint import Viewpoint
from .resting import lowest, support_height

Side = tuple[int, int]
"""One of a box's six: its axis, and 1 or -1."""

SHAPE_NAMES: dict[PrimitiveShape, str] = {"cuboid": "box", "cylinder": "cylinder", "sphere": "sphere"}
KIND_SHAPES: dict[str, PrimitiveShape] = {
    "box": "cuboid",
    "cylinder": "cylinder",
    "lying": "cylinder",
    "sphere": "sphere",
}
"""The shape of each kind of object that can be drawn or fitted."""
MIN_SIDE = 5e-4
_UP = np.array([0.0, 0.0, 1.0])
_TINY = 1e-9


def primitive_object(
    shape: PrimitiveShape, size: Sequence[float], centre: Array, rotation: Array | None = None
) -> PosedObject:
    """A plain shape, with no id yet."""
    if not all(MIN_SIDE <= side < 1e3 for side in size):
        raise UserError(f"these points do not make a {SHAPE_NAMES[shape]}; follow the sketch")
    return PosedObject(
        id=0,
        name=SHAPE_NAMES[shape],
        shape=shape,
        symmetry=SHAPE_SYMMETRY[shape],
        size=np.array(size, dtype=float),
        rotation=np.eye(3) if rotation is None else rotation,
        translation=centre,
    )


def on_level(eye: Array, ray: Array, height: float) -> Array:
    """Where a ray meets the level plane at `height`."""
    if not (height - eye[2]) * ray[2] > _TINY:
        raise UserError("that point is above the table's horizon; click lower, or check the calibration")
    return eye + ray * (height - eye[2]) / ray[2]


def box_from_clicks(eye: Array, rays: Array, floor: float) -> PosedObject:
    """Two ends of a top edge, then the bottom corner diagonally across a side face from the second.

    The edge's direction does not depend on the height, and the right angle at its end then gives the
    height. This needs only the top and one side to be visible.
    """
    foot = on_level(eye, rays[2], floor)
    along = _level_direction(rays[0], rays[1])
    second = _on_plane(eye, rays[1], foot, along)
    first = on_level(eye, rays[0], second[2])
    rotation = axis_rotation(2, math.atan2(along[1], along[0]))
    size = np.abs((first - foot) @ rotation) * (1, 1, np.sign(second[2] - floor))
    return primitive_object("cuboid", size.tolist(), (first + foot) / 2, rotation)


def cylinder_from_clicks(eye: Array, rays: Array, floor: float) -> PosedObject:
    """Two opposite points of a standing cylinder's top rim, then any visible point of its bottom rim."""
    foot = (on_level(eye, rays[2], floor) - eye)[:2]
    side = 1.0 if rays[0, 2] > 0 else -1.0
    a, b = (on_level(np.zeros(3), ray, side)[:2] for ray in rays[:2])
    centre, radius = (a + b) / 2, float(np.linalg.norm(a - b)) / 2
    # The top is this circle scaled about the eye, by as much as puts `foot` on its near side.
    p, q, r = centre @ centre - radius**2, centre @ foot, foot @ foot
    if p < _TINY:
        raise UserError("the side of a cylinder right under the camera is hidden; drop one of known size")
    scale = (q + math.sqrt(max(q * q - p * r, 0))) / p
    height, diameter = eye[2] + side * scale - floor, 2 * radius * scale
    middle = np.append(eye[:2] + scale * centre, floor + height / 2)
    return primitive_object("cylinder", (diameter, diameter, height), middle)


def lying_cylinder_from_clicks(eye: Array, rays: Array, floor: float) -> PosedObject:
    """Two ends of one straight side of a lying cylinder's outline, then any point of the other side."""
    axis = _level_direction(rays[0], rays[1])
    across = _unit(rays - np.outer(rays @ axis, axis))
    middle = _unit(across[0] + across[2])
    centre, radius = _resting_in_cone(eye, middle, float(middle @ across[0]), floor)
    reach = (centre - eye) @ across[0]
    ends = reach * (rays[:2] @ axis) / (rays[:2] @ across[0])
    rotation = np.column_stack([np.cross(_UP, axis), _UP, axis])
    size = (2 * radius, 2 * radius, abs(ends[1] - ends[0]))
    return primitive_object("cylinder", size, centre + axis * ends.mean(), rotation)


def sphere_from_clicks(eye: Array, rays: Array, floor: float) -> PosedObject:
    """Three points of a sphere's outline."""
    a, b, c = _unit(rays)
    middle = _unit(np.cross(b - a, c - a))
    middle *= np.sign(middle @ a)
    centre, radius = _resting_in_cone(eye, middle, float(middle @ a), floor)
    return primitive_object("sphere", (2 * radius,) * 3, centre)


SOLVERS = {
    "box": box_from_clicks,
    "cylinder": cylinder_from_clicks,
    "lying": lying_cylinder_from_clicks,
    "sphere": sphere_from_clicks,
}


def draw_object(kind: str, eye: Array, rays: Array, supports: Sequence[PosedObject] = ()) -> PosedObject:
    """The object of `SOLVERS[kind]` on the highest of `supports` that would carry it, or on the table."""
    for floor in _floors(supports):
        try:
            obj = SOLVERS[kind](eye, rays, floor)
        except UserError:
            continue
        if _is_carried(obj, supports, floor):
            return obj
    return SOLVERS[kind](eye, rays, 0.0)


def drop_object(
    obj: PosedObject, eye: Array, ray: Array, supports: Sequence[PosedObject] = ()
) -> PosedObject:
    """`obj` with its centre on the ray, resting as in `draw_object`."""
    lift = obj.translation[2] - lowest(obj)
    for floor in _floors(supports):
        if floor + lift < eye[2] and ray[2] < -_TINY:
            placed = replace(obj, translation=on_level(eye, ray, floor + lift))
            if _is_carried(placed, supports, floor):
                return placed
    return replace(obj, translation=on_level(eye, ray, lift))


def rotate_towards(obj: PosedObject, eye: Array, ray: Array) -> PosedObject:
    """`obj` rotated about the vertical until its longest level side points at the ray."""
    target = on_level(eye, ray, obj.translation[2]) - obj.translation
    axis = obj.rotation[:, np.argmax(obj.size * np.linalg.norm(obj.rotation[:2], axis=0))]
    angle = math.atan2(target[1], target[0]) - math.atan2(axis[1], axis[0])
    return replace(obj, rotation=axis_rotation(2, angle) @ obj.rotation)


def pull_side(obj: PosedObject, axis: int, sign: int, eye: Array, ray: Array) -> PosedObject:
    """`obj` with one side moved as near to the ray as it can, the opposite one staying."""
    normal = sign * obj.rotation[:, axis]
    across = np.cross(ray, np.cross(normal, ray))
    reach = (eye - obj.translation) @ _unit(across) / (normal @ _unit(across))
    return move_side(obj, (axis, sign), reach - obj.size[axis] / 2)


def move_side(obj: PosedObject, side: Side, distance: float) -> PosedObject:
    """`obj` with one side moved outwards by `distance`, the opposite one staying."""
    axis, sign = side
    size = with_side(obj, axis, max(obj.size[axis] + distance, MIN_SIDE))
    shift = sign * obj.rotation[:, axis] * (size - obj.size)[axis] / 2
    return replace(obj, size=size, translation=obj.translation + shift)


def rotate_about(obj: PosedObject, axis: Array, angle: float) -> PosedObject:
    """`obj` rotated in its place by `angle` radians about a unit `axis`."""
    cross = np.cross(np.eye(3), axis)
    rotation = np.eye(3) + math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross
    return replace(obj, rotation=rotation @ obj.rotation)


def slide(obj: PosedObject, up: Array, eye: Array, rays: Array) -> PosedObject:
    """`obj` moved at right angles to `up`, as the pointer goes from the first of two rays to the second."""
    before, after = (_on_plane(eye, ray, obj.translation, up) for ray in rays)
    return replace(obj, translation=obj.translation + after - before)


def spin(obj: PosedObject, up: Array, eye: Array, rays: Array) -> PosedObject:
    """`obj` rotated about `up`, as the pointer goes round it from the first of two rays to the second."""
    before, after = (_on_plane(eye, ray, obj.translation, up) - obj.translation for ray in rays)
    return rotate_about(obj, up, math.atan2(np.cross(before, after) @ up, before @ after))


def kind_of(obj: PosedObject) -> str:
    """Its key in `KIND_SHAPES`; whatever is not round is a box."""
    if obj.shape == "cylinder":
        return "cylinder" if abs(obj.rotation[2, 2]) > math.sqrt(0.5) else "lying"
    return "sphere" if obj.shape == "sphere" else "box"


def reshaped(box: Box, kind: str) -> PosedObject:
    """The object of a kind that is most like the box, and stands where it does."""
    vertical = int(np.abs(box.rotation[2]).argmax())
    longer = max({0, 1, 2} - {vertical}, key=lambda axis: box.size[axis])
    order = np.roll(np.arange(3), 2 - {"cylinder": vertical, "lying": longer}.get(kind, 2))
    rotation, size = box.rotation[:, order], box.size[order]
    if kind != "box":
        round_sides = 3 if kind == "sphere" else 2
        size[:round_sides] = size[:round_sides].mean()
    rise = np.abs(rotation[2]) @ (size - box.size[order]) / 2
    return primitive_object(KIND_SHAPES[kind], size.tolist(), box.translation + rise * _UP, rotation)


def with_side(obj: PosedObject, axis: int, length: float) -> Array:
    """Its size with one side changed, and the sides that must follow for it to stay round."""
    tied = np.arange(3) < {"revolution": 2, "sphere": 3}.get(obj.symmetry, 0)
    return np.where(tied if tied[axis] else np.arange(3) == axis, length, obj.size)


def pick(objects: Sequence[PosedObject], viewpoint: Viewpoint, pixel: Array) -> int | None:
    """The index of the nearest object at a pixel."""
    x, y = np.rint(pixel).astype(int).tolist()
    in_camera = (obj.transformed(viewpoint.world_to_camera) for obj in objects)
    depths = [cast_object(viewpoint.camera, obj, Window(x, y, x + 1, y + 1)).item() for obj in in_camera]
    return int(np.argmin(depths)) if np.isfinite(depths).any() else None


def tip_over(obj: PosedObject) -> PosedObject:
    """`obj` on its next side; three of these bring it back."""
    return replace(obj, rotation=np.roll(obj.rotation, 1, axis=0))


def _floors(supports: Sequence[PosedObject]) -> list[float]:
    return sorted({float(obj.corners()[:, 2].max()) for obj in supports}, reverse=True)


def _is_carried(obj: PosedObject, supports: Sequence[PosedObject], floor: float) -> bool:
    """Whether its very centre is over a surface at that height: one that merely stands behind is not."""
    return abs(support_height(replace(obj, size=obj.size / 100), supports) - floor) < MIN_SIDE


def _unit(vectors: Array) -> Array:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    if (lengths < _TINY).any():
        raise UserError("these points are too close together or in line; follow the sketch")
    return vectors / lengths


def _level_direction(first: Array, second: Array) -> Array:
    """The direction of a level line that both rays meet."""
    return _unit(np.cross(np.cross(first, second), _UP))


def _on_plane(eye: Array, ray: Array, point: Array, normal: Array) -> Array:
    if not ((point - eye) @ normal) * (ray @ normal) > _TINY:
        raise UserError("that side is seen edge-on; click across a side that faces the camera")
    return eye + ray * ((point - eye) @ normal) / (ray @ normal)


def _resting_in_cone(eye: Array, axis: Array, cosine: float, floor: float) -> tuple[Array, float]:
    """Centre and radius of the ball that touches the floor and a cone of rays about the unit `axis`."""
    sine = math.sqrt(max(1 - cosine**2, 0))
    distance = float(np.linalg.norm(on_level(eye, axis - sine * _UP, floor) - eye))
    distance /= float(np.linalg.norm(axis - sine * _UP))
    return eye + distance * axis, distance * sine
