"""Boxes as vision_msgs/Detection3DArray and visualization_msgs/MarkerArray messages."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ....dataset.draw import object_colour
from ....dataset.frame import Frame
from ....geometry.arrays import Array
from ....geometry.shapes import PosedObject
from ....system.extras import require_extra
from .messages import ROS

WORLD_FRAME = "primitivepose_world"

_MARKER_TYPES = {"sphere": 2, "cylinder": 3}
_CUBE, _TEXT, _DELETE_ALL = 1, 9, 3

# The fields of vision_msgs, which rosbags does not have: those of ROS 2 since Galactic, and of Noetic.
_POSE = "geometry_msgs/PoseWithCovariance pose"
_SHARED = {
    "BoundingBox3D": ["geometry_msgs/Pose center", "geometry_msgs/Vector3 size"],
    "Detection3DArray": ["std_msgs/Header header", "Detection3D[] detections"],
}
_DETECTION = ["std_msgs/Header header", "ObjectHypothesisWithPose[] results", "BoundingBox3D bbox"]
_ROS2 = _SHARED | {
    "ObjectHypothesis": ["string class_id", "float64 score"],
    "ObjectHypothesisWithPose": ["ObjectHypothesis hypothesis", _POSE],
    "Detection3D": [*_DETECTION, "string id"],
}
_ROS1 = _SHARED | {
    "ObjectHypothesisWithPose": ["int64 id", "float64 score", _POSE],
    "Detection3D": [*_DETECTION, "sensor_msgs/PointCloud2 source_cloud"],
}


def to_messages(frame: Frame) -> tuple[Any, Any]:
    """Make the messages that a ROS 2 node publishes for a frame's boxes.

    Args:
        frame: The detections of what `from_messages` gave, whose stamp and frame id the messages get.

    Returns:
        A `vision_msgs/Detection3DArray` and a `visualization_msgs/MarkerArray`, in metres. They are of
        ROS's own classes where `vision_msgs` is installed, and otherwise of rosbags'.
    """
    native = importlib.util.find_spec("vision_msgs") is not None
    messages = FrameMessages(frame, _native if native else partial(_with_defaults, typestore(ros1=False)))
    return messages.detections(), messages.markers()


class FrameMessages:
    """Builds a frame's messages with `make(type, **fields)`, in the frame of its image.

    `time` is its stamp in nanoseconds, or `default_time` if it has none.
    """

    def __init__(
        self, frame: Frame, make: Callable[..., Any], ros1: bool = False, default_time: int = 0
    ) -> None:
        ros = frame.extra.get(ROS)
        ros = ros if isinstance(ros, dict) else {}
        self.time = default_time if frame.stamp is None else max(round(frame.stamp * 1e9), 0)
        if exact := ros.get("stamp"):  # A float does not hold the nanoseconds of Unix time.
            self.time = exact[0] * 10**9 + exact[1] or self.time
        self._frame, self._make, self._ros1 = frame, make, ros1
        self._to_image = np.array(ros.get("rotation", np.eye(3))).T
        stamp = make("builtin_interfaces/Time", sec=self.time // 10**9, nanosec=self.time % 10**9)
        self._header = make("std_msgs/Header", stamp=stamp, frame_id=ros.get("frame_id") or "camera")

    @classmethod
    def for_bag(cls, frame: Frame, ros1: bool, default_time: int) -> FrameMessages:
        return cls(frame, partial(_with_defaults, typestore(ros1)), ros1, default_time)

    def detections(self) -> Any:
        detections = [self._detection(obj) for obj in self._frame.objects]
        return self._make("vision_msgs/Detection3DArray", header=self._header, detections=detections)

    def markers(self) -> Any:
        """A translucent solid and a label for each object, after a marker that clears the last frame's."""
        marker = partial(self._make, "visualization_msgs/Marker", header=self._header)
        markers = [marker(action=_DELETE_ALL)]
        for obj in self._frame.objects:
            rgb = {band: level / 255 for band, level in zip("rgb", object_colour(obj.id), strict=True)}
            both = {"id": int(obj.id), "pose": self._pose(obj)}
            solid = {"type": _MARKER_TYPES.get(obj.shape, _CUBE), "scale": self._xyz("Vector3", obj.size)}
            label = {"type": _TEXT, "text": str(obj.id), "scale": self._xyz("Vector3", np.full(3, 0.03))}
            markers += [
                marker(ns="boxes", color=self._make("std_msgs/ColorRGBA", a=0.5, **rgb), **solid, **both),
                marker(ns="ids", color=self._make("std_msgs/ColorRGBA", a=1.0, **rgb), **label, **both),
            ]
        return self._make("visualization_msgs/MarkerArray", markers=markers)

    def transforms(self) -> Any:
        """The world as a child of the camera, which leaves a robot's own tree whole; None with no pose."""
        if (pose := self._frame.world_to_camera) is None:
            return None
        shift, rotation = self._xyz("Vector3", self._to_image @ pose[:3, 3]), self._quaternion(pose[:3, :3])
        transform = self._make("geometry_msgs/Transform", translation=shift, rotation=rotation)
        fields = {"header": self._header, "child_frame_id": WORLD_FRAME, "transform": transform}
        return self._make(
            "tf2_msgs/TFMessage", transforms=[self._make("geometry_msgs/TransformStamped", **fields)]
        )

    def _detection(self, obj: PosedObject) -> Any:
        make, pose, score = self._make, self._pose(obj), 1.0 if obj.score is None else float(obj.score)
        if self._ros1:
            guess, identity = {"id": int(obj.id), "score": score}, {}
        else:
            guess = {"hypothesis": make("vision_msgs/ObjectHypothesis", class_id=obj.name, score=score)}
            identity = {"id": str(obj.id)}
        covaried = make("geometry_msgs/PoseWithCovariance", pose=pose)
        result = make("vision_msgs/ObjectHypothesisWithPose", pose=covaried, **guess)
        box = make("vision_msgs/BoundingBox3D", center=pose, size=self._xyz("Vector3", obj.size))
        return make("vision_msgs/Detection3D", header=self._header, results=[result], bbox=box, **identity)

    def _pose(self, obj: PosedObject) -> Any:
        position = self._xyz("Point", self._to_image @ obj.translation)
        return self._make("geometry_msgs/Pose", position=position, orientation=self._quaternion(obj.rotation))

    def _quaternion(self, rotation: Array) -> Any:
        x, y, z, w = Rotation.from_matrix(self._to_image @ rotation).as_quat().tolist()
        return self._make("geometry_msgs/Quaternion", x=x, y=y, z=z, w=w)

    def _xyz(self, kind: str, values: Array) -> Any:
        x, y, z = map(float, values)
        return self._make(f"geometry_msgs/{kind}", x=x, y=y, z=z)


@cache
def typestore(ros1: bool) -> Any:
    """rosbags' types of Noetic or Humble, with vision_msgs."""
    require_extra("ros", "making ROS messages")
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    for name, fields in (_ROS1 if ros1 else _ROS2).items():
        store.register(get_types_from_msg("\n".join(fields), f"vision_msgs/msg/{name}"))
    store.register(
        get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
    )
    return store


def _native(kind: str, /, **fields: Any) -> Any:
    package, name = kind.split("/")
    return getattr(importlib.import_module(f"{package}.msg"), name)(**fields)


def _with_defaults(store: Any, kind: str, /, **fields: Any) -> Any:
    """A rosbags message. Unlike ROS's classes, these must be given every field."""
    kind = kind if "/msg/" in kind else kind.replace("/", "/msg/")
    for name, (form, detail) in store.fielddefs[kind][1]:
        if name in fields:
            continue
        if form.name == "NAME":
            fields[name] = _with_defaults(store, detail)
        elif form.name == "BASE":
            fields[name] = "" if detail[0] == "string" else 0
        else:
            (element_form, element), length = detail
            fields[name] = np.zeros(length, element[0]) if element_form.name == "BASE" else []
    return store.types[kind](**fields)
