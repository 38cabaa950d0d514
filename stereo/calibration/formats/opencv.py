"""What programs save from OpenCV's calibration: a few matrices under many names, in up to four files."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence

import numpy as np

from ....geometry.arrays import Array
from ....geometry.errors import UserError
from ....geometry.transforms import rigid
from ..choice import side_of
from ..entries import Entries, Size, image_size, is_list, is_section
from ..lens import Lens, opencv_lens
from ..model import (
    Pinhole,
    RigCalibration,
    camera_matrix,
    common_size,
    intrinsics,
    pair_of_projections,
    read_projection,
    read_rotation,
    read_transform,
    single_projection,
)

_Roles = dict[str, tuple[Entries, str]]
"""Where each role of one camera, or of the rig, stands in the files."""

_MATRIX = "(?:mat|matrix|mtx)"
_MATRICES = {
    "matrix": f"k|m|cm|mtx|(?:cam|camera|k|intrinsics?){_MATRIX}|intrinsics?",
    "distortion": "d|dc|kc|(?:dist|distortion|distort)(?:coe?ff?(?:icient)?s?|params|matrix|vector)?",
    "rotation": f"r|om|(?:stereo)?(?:rot|rotation|rect|rectification|r){_MATRIX}?|rotationvector",
    "translation": f"t|(?:stereo)?(?:trans|translation|t)(?:vec|vector|{_MATRIX})?",
    "projection": f"p|(?:proj|projection){_MATRIX}?",
    "q": "q",
}
_OTHERS = {
    "model": "distortion(?:model|type)|(?:camera)?model",
    "fisheye": "fisheye(?:model)?|isfisheye",
    "width": "(?:image|img|frame)?width",
    "height": "(?:image|img|frame)?height",
}
_SIDE = r"(?:cam|camera)?(?P<{}>left|right|l|r|0?[0-3])(?:cam|camera)?"
_PATTERNS = {
    role: re.compile(f"(?:{_SIDE.format('before')})??(?:{names})(?:{_SIDE.format('after')})?")
    for role, names in (_MATRICES | _OTHERS).items()
}
_GROUPS = re.compile("stereo|(in|ex)trinsics?|rectification|image")
_DERIVED = (
    r"[efq]|(essential|fundamental|disp(arity)?_?to_?depth)\w*|alpha|aspect_?ratio|[rt]vecs\w*|"
    r"\w*(roi|map|new|optimal)\w*|thdepth|(camera|orbextractor|viewer)\.\w+"  # The last ones are ORB-SLAM's.
)


def is_opencv(entries: Entries) -> bool:
    """Beside `fx` or `cam_K`, or as Open3D's, a matrix is of this format only with its distortion."""
    found = {role: key for role, _, (_, key) in _roles(Entries(entries.document))}
    roles = found.keys()
    if {"fx", "cam_k", "intrinsic_matrix"} & {*entries, *found.values()}:
        return {"matrix", "distortion"} <= roles
    return bool(roles & _MATRICES.keys() - {"distortion"})


def holds_camera(entries: Entries) -> bool:
    return any(role in ("matrix", "projection", "q") for role, _, _ in _roles(Entries(entries.document)))


def read_opencv(parts: Sequence[Entries]) -> RigCalibration:
    eyes, rig, named = _gather(parts)
    lenses = tuple(_lens(eye, rig) for eye in eyes if "matrix" in eye)
    projections = [
        read_projection(*eye["projection"]) for eye in eyes if "projection" in eye and not _posed(rig)
    ]
    if len(lenses) == 1 and (len(eyes) == 2 or "translation" in rig):
        raise UserError("it has the camera matrix of only one camera; give the other's too")
    pose, rectified, rotations = None, None, []
    if len(lenses) == 2 and _posed(rig):
        pose, rectified = _pose(rig), _stated_camera(eyes)
        if named and pose[0, 3] > abs(pose[1, 3]):
            raise UserError(
                "by the sign of Tx in T, the camera named right is on the left; R and T must take points "
                "from the left camera's frame to the right one's, so invert them, or exchange the names"
            )
    elif len(lenses) == 2 and len(projections) < 2:
        raise UserError("it lacks R and T, the pose between the cameras; give the extrinsics file too")
    elif not lenses:
        rectified = _rectified_alone(eyes, rig)
    elif projections:
        rotations = [_rectifying_rotation(eye, len(eyes)) for eye in eyes]
        if len(eyes) == 2:
            rectified = pair_of_projections(*projections)
        else:
            rectified = single_projection(projections[0], lenses, rotations[0])
    elif lenses[0].is_ideal:
        rectified, lenses = Pinhole.of(lenses[0].matrix, _baseline(parts[0])), ()
    for part in parts:
        part.ignore(_DERIVED)
    size = common_size(*(_size(roles) for roles in (*eyes, rig)))
    return RigCalibration(size, lenses, pose, tuple(rotations), rectified)


def _roles(entries: Entries, side: str = "") -> Iterator[tuple[str, str, tuple[Entries, str]]]:
    """(role, side, where) of each entry that has one. The side is "", "left", "right" or a digit."""
    for key, value in sorted(entries.document.items()):
        word = re.sub(r"_fe$|[^a-z\d]", "", key)
        if not is_section(value):
            role, own_side = _role(word)
            if role in _OTHERS or (role and is_list(value)):
                yield role, own_side or side, (entries, key)
        elif found := re.fullmatch(_SIDE.format("side"), word):
            yield from _roles(entries.section(key), _plain_side(found["side"]))
        elif _GROUPS.fullmatch(word):
            yield from _roles(entries.section(key), side)


def _role(word: str) -> tuple[str, str]:
    # In `Rl` and `Rr` the first letter is the role, so a side after the name is tried first.
    matches = [(role, found) for role, pattern in _PATTERNS.items() if (found := pattern.fullmatch(word))]
    for role, found in sorted(matches, key=lambda match: match[1]["before"] is not None):
        if word != "rt" and not (found["before"] and found["after"]):
            return role, _plain_side(found["before"] or found["after"] or "")
    return "", ""


def _plain_side(side: str) -> str:
    return {"l": "left", "r": "right"}.get(side, side[-1:] if side.isdigit() else side)


def _gather(parts: Sequence[Entries]) -> tuple[list[_Roles], _Roles, bool]:
    """Each camera's roles, left first, the rig's, and whether the cameras are named left and right.

    Of two entries in one role the first is read, so the other must repeat it.
    """
    sides: dict[str, _Roles] = {"": {}}
    singles: list[tuple[str | None, _Roles]] = []
    for part in parts:
        found = list(_roles(part))
        if {side for role, side, _ in found if role == "matrix"} == {""}:
            roles = {role: where for role, side, where in reversed(found) if not side}
            singles.append((side_of(part.path.stem) or side_of(part.text("camera_name")), roles))
        else:
            for role, side, where in found:
                sides.setdefault(side, {}).setdefault(role, where)
    rig = sides.pop("")
    cameras = sorted(side for side, roles in sides.items() if {"matrix", "projection"} & roles.keys())
    numbered, worded = ([side for side in cameras if side.isdigit() == digits] for digits in (True, False))
    if len(singles) > 2 or len(numbered) > 2:
        raise UserError("there are more than two cameras; give only the left and the right one")
    singles.sort(key=lambda single: {"left": -1, "right": 1}.get(single[0] or "", 0))
    eyes = [roles for _, roles in singles]
    for group in (numbered, worded):
        for index, side in enumerate(group):
            eyes[index : index + 1] = [sides[side] | (eyes[index] if index < len(eyes) else {})]
    if len(eyes) == 2 and "translation" in eyes[1] and "translation" not in rig | eyes[0]:
        rig |= {role: eyes[1].pop(role) for role in ("rotation", "translation") if role in eyes[1]}
    return eyes, rig, bool(worded) or any(side for side, _ in singles)


def _posed(rig: _Roles) -> bool:
    return "translation" in rig or "rotation" in rig


def _size(roles: _Roles) -> Size | None:
    if "width" not in roles or "height" not in roles:
        return None
    return image_size(*(entries.number(key) for entries, key in (roles["width"], roles["height"])))


def _lens(eye: _Roles, rig: _Roles) -> Lens:
    entries, key = eye["matrix"]
    values = entries.numbers(key, 9, 4)
    matrix = camera_matrix(values, entries.name(key)) if len(values) == 9 else intrinsics(*values)
    if "distortion" not in eye:
        raise UserError(
            f"`{entries.name(key)}` has no distortion coefficients; add them, as zeros if there is none"
        )
    texts = {
        role: where.text(key) for role, (where, key) in (rig | eye).items() if role in ("model", "fisheye")
    }
    entries, key = eye["distortion"]
    # Stereolabs' calibration tool marks fisheye terms by the ending of their name.
    fisheye = key.endswith("_fe") or texts.get("fisheye") in ("1", "true")
    model = "fisheye" if fisheye else texts.get("model", "pinhole" if "fisheye" in texts else "")
    return opencv_lens(matrix, entries.numbers(key, 5, 4, 8, 12, 14), model, entries.name(key))


def _pose(rig: _Roles) -> Array:
    if "translation" not in rig:
        raise UserError("it has R but lacks T, the translation between the cameras; add it")
    entries, key = rig["translation"]
    if len(values := entries.numbers(key, 3, 12, 16)) > 3:
        return read_transform(entries, key)
    if "rotation" not in rig:
        raise UserError("it has T but lacks R, the rotation between the cameras; add it")
    return rigid(read_rotation(*rig["rotation"]), values)


def _stated_camera(eyes: list[_Roles]) -> Pinhole | None:
    """That of P1 and P2, beside R and T. Those are enough to rectify, and OpenCV can get P badly wrong."""
    if ("projection" in eyes[0]) != ("projection" in eyes[1]):
        raise UserError("it has the projection of only one camera; add the other's, or remove it")
    _skip(eyes, "rotation", "projection")
    with contextlib.suppress(UserError, KeyError):
        return pair_of_projections(*(read_projection(*eye["projection"]) for eye in eyes))
    return None


def _rectified_alone(eyes: list[_Roles], rig: _Roles) -> Pinhole:
    """The camera of P1 and P2, or else of Q, in a file with no lenses."""
    _skip([*eyes, rig], "rotation", "translation")
    projections = [read_projection(*eye["projection"]) for eye in (*eyes, rig) if "projection" in eye]
    if len(projections) == 2:
        return pair_of_projections(*projections)
    if "q" in rig:
        q = rig["q"][0].numbers(rig["q"][1], 16).reshape(4, 4).tolist()
        if q[3][2] <= 0 or q[2][3] <= 0:
            raise UserError("`Q` gives no positive baseline and focal length; give P1 and P2, or R and T")
        return Pinhole(q[2][3], q[2][3], -q[0][3], -q[1][3], 1 / q[3][2], q[3][3] / q[3][2])
    if "projection" in rig:
        return single_projection(projections[0], (), np.eye(3))
    raise UserError("it has no camera matrices, and not both projections; give the intrinsics file too")


def _rectifying_rotation(eye: _Roles, count: int) -> Array:
    if "rotation" not in eye and count == 2:
        raise UserError(
            "it has P1 and P2, but lacks R1 or R2, which rectify each camera; add them, or R and T"
        )
    return read_rotation(*eye["rotation"]) if "rotation" in eye else np.eye(3)


def _baseline(entries: Entries) -> float | None:
    return entries.number("baseline", 0) or None


def _skip(tables: list[_Roles], *roles: str) -> None:
    for table in tables:
        for entries, key in (table[role] for role in roles if role in table):
            entries.take(key)
