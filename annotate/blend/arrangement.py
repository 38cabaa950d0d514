"""The objects that lie on the table at one time: a collection that one or more photos show."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np

from ...geometry.arrays import Array
from ...geometry.shapes import PosedObject
from ..objects.labelling import coincide
from ..objects.placing import with_side
from ..objects.resting import at_rest, levelled, settle
from ..viewpoint import Viewpoint, carry
from . import KEY, VIDEO
from . import objects as blend_objects


@dataclass(frozen=True)
class Arrangement:
    """Every mesh in `collection`, or in a collection inside it, is an object. `unit` is in metres."""

    collection: Any
    unit: float

    @property
    def objects(self) -> list[Any]:
        return [obj for obj in self._meshes if not blend_objects.is_weak(obj)]

    @property
    def _meshes(self) -> list[Any]:
        return [obj for obj in self.collection.all_objects if obj.type == "MESH"]

    def read(self, weak: bool = False) -> list[tuple[Any, PosedObject]]:
        """Each Blender object that has faces with its posed object, by id; hidden drafts only if `weak`."""
        objects = [obj for obj in self.number() if weak or not blend_objects.is_weak(obj)]
        with self._evaluated(objects):
            pairs = [(obj, blend_objects.read(obj, self.unit)) for obj in objects]
        return [(obj, posed) for obj, posed in pairs if posed]

    def number(self) -> list[Any]:
        """Give an id to objects that Blender's own tools added or copied. Returns all, ordered by id."""
        owners: dict[int, Any] = {}
        numbered = [(blend_objects.label_of(obj).id, obj) for obj in self._meshes]
        last = max([self.collection.get(KEY, 0), *(id for id, _ in numbered)])
        for id, obj in numbered:
            if not id or id in owners:
                id = last = last + 1
                blend_objects.relabel(obj, id=id)
            owners[id] = obj
        if last != self.collection.get(KEY):
            self.collection[KEY] = last  # so that the id of a deleted object is not used again
        return [owners[id] for id in sorted(owners)]

    def add(self, obj: Any, **label: Any) -> Any:
        """Link an object under a new id, in a video to all its frames."""
        self.number()
        video = self.collection.get(VIDEO)
        collections = (
            [c for c in bpy.data.collections if c.get(VIDEO) == video] if video else [self.collection]
        )
        id = 1 + max(collection.get(KEY, 0) for collection in collections)
        blend_objects.relabel(obj, id=id, **label)
        for collection in collections:
            collection.objects.link(obj)
            collection[KEY] = id
        return obj

    def fill(self, posed: Sequence[PosedObject], table: bool) -> None:
        """Add objects in the world frame under their own ids. Those that do not rest exactly are free."""
        for obj, resting in zip(posed, at_rest(posed), strict=True):
            self.collection.objects.link(blend_objects.build(obj, self.unit, resting=table and resting))
        self.number()

    def copy_from(self, other: Arrangement) -> int:
        """Add copies of the other's objects that are not here yet, keeping free ids. Returns how many."""
        here = [posed for _, posed in self.read()]
        objects = [obj for obj, posed in other.read() if not any(coincide(posed, mine) for mine in here)]
        with other._evaluated(objects):
            copies = [blend_objects.duplicate(obj) for obj in objects]
        for copy in copies:
            self.collection.objects.link(copy)
        self.number()
        return len(copies)

    def settle(self, moved: Collection[Any] = ()) -> None:
        """Lower or raise the resting objects onto what is below them."""
        pairs = self.read()
        resting = {
            i for i, (obj, _) in enumerate(pairs) if blend_objects.label_of(obj).resting and not obj.parent
        }
        lifts = settle(
            [posed for _, posed in pairs], resting, {i for i, p in enumerate(pairs) if p[0] in moved}
        )
        for (obj, _), lift in zip(pairs, lifts, strict=True):
            if lift:
                obj.location.z += lift / self.unit

    def set_resting(self, obj: Any, resting: bool) -> None:
        """Level an object and rest it, or free it to six degrees of freedom."""
        blend_objects.relabel(obj, resting=resting)
        posed = blend_objects.read(obj, self.unit)
        if resting and posed and not obj.parent:
            blend_objects.move(obj, posed, levelled(posed), self.unit)
            self.settle([obj])

    def resize(self, obj: Any, size: Any) -> None:
        """Give an object measured sides. A round one stays round."""
        posed = blend_objects.read(obj, self.unit)
        if posed:
            sized = posed
            for axis in np.flatnonzero(~np.isclose(size, posed.size, rtol=1e-6, atol=0)):
                sized = replace(sized, size=with_side(sized, int(axis), size[axis]))
            if obj.parent:
                obj.scale = np.array(obj.scale) * sized.size / posed.size
            else:
                blend_objects.move(obj, posed, sized, self.unit)
            blend_objects.relabel(obj, drawn=False)
            self.settle()

    def carry(self, old: Viewpoint, new: Viewpoint) -> None:
        """Keep the objects on their pixels while their camera changes from `old` to `new`."""
        for obj, posed in self.read(weak=True):
            if not obj.parent:
                label = blend_objects.label_of(obj)
                blend_objects.move(obj, posed, carry(posed, old, new, label.resting, label.drawn), self.unit)
        self.settle()

    def transform(self, old_to_new: Array, moved: set[Any]) -> None:
        """Move the objects that are not in `moved` into another world, and add them to it."""
        pairs = [(obj, posed) for obj, posed in self.read(weak=True) if not (obj.parent or obj in moved)]
        for obj, posed in pairs:
            blend_objects.move(obj, posed, posed.transformed(old_to_new), self.unit)
            blend_objects.relabel(obj, resting=False)
            moved.add(obj)

    def rest_if_standing(self, obj: Any) -> None:
        """Make an object resting if that would leave it where it is, and else free."""
        pairs = self.read()
        for (other, _), resting in zip(pairs, at_rest([posed for _, posed in pairs]), strict=True):
            if other == obj:
                blend_objects.relabel(obj, resting=resting)

    def hide_drafts(self, lowest_score: float) -> None:
        for obj in self._meshes:
            score = blend_objects.label_of(obj).imported.get("score")
            if score is not None and obj.hide_viewport != (score < lowest_score):
                obj.hide_viewport = score < lowest_score

    @contextmanager
    def _evaluated(self, objects: list[Any]) -> Iterator[None]:
        """Blender works out parents and modifiers only for what is in the scene."""
        children = bpy.context.scene.collection.children
        visit = not all(map(blend_objects.is_plain, objects)) and self.collection not in children.values()
        if visit:
            children.link(self.collection)
        try:
            yield
        finally:
            if visit:
                children.unlink(self.collection)
