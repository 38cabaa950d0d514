"""Bags as ROS drivers record them, written with rosbags from the message definitions."""

import struct

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

START = 1_700_000_000_123_456_789
OPTICAL = "camera_optical_frame"


class Messages:
    """Makes messages of one ROS. Times are seconds after `START`."""

    def __init__(self, ros1=False):
        self.ros1, self.store = ros1, get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
        self.store.register(
            get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
        )

    def new(self, kind, *fields):
        return self.store.types[kind.replace("/", "/msg/")](*fields)

    def header(self, time, frame):
        stamp = self.new("builtin_interfaces/Time", *divmod(START + round(time * 1e9), 10**9))
        return self.new("std_msgs/Header", *[0] * self.ros1, stamp, frame)

    def image(self, pixels, encoding, time=0, frame=OPTICAL, padding=0, big=False):
        height, width = pixels.shape[:2]
        rows = np.ascontiguousarray(pixels.byteswap() if big else pixels).reshape(height, -1).view(np.uint8)
        rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=77)
        fields = height, width, encoding, int(big), rows.shape[1], rows.ravel()
        return self.new("sensor_msgs/Image", self.header(time, frame), *fields)

    def compressed(self, data, form, time=0, frame=OPTICAL):
        return self.new(
            "sensor_msgs/CompressedImage", self.header(time, frame), form, np.frombuffer(data, np.uint8)
        )

    def info(self, camera, time=0, frame=OPTICAL, right=False, raw=None):
        """`raw` is K, D, R and P, in place of those of the rectified `camera`."""
        shift = [-camera.fx * camera.baseline if right else 0, 0, 0]
        k, d, r, p = raw or (camera.matrix, np.zeros(5), np.eye(3), np.c_[camera.matrix, shift])
        roi = self.new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        fields = camera.height, camera.width, "plumb_bob", *(np.ravel(m).astype(float) for m in (d, k, r, p))
        return self.new("sensor_msgs/CameraInfo", self.header(time, frame), *fields, 0, 0, roi)

    def tf(self, parent, child, child_to_parent, time=0):
        shift = self.new("geometry_msgs/Vector3", *child_to_parent[:3, 3])
        rotation = self.new(
            "geometry_msgs/Quaternion", *Rotation.from_matrix(child_to_parent[:3, :3]).as_quat()
        )
        transform = self.new("geometry_msgs/Transform", shift, rotation)
        stamped = self.new("geometry_msgs/TransformStamped", self.header(time, parent), child, transform)
        return self.new("tf2_msgs/TFMessage", [stamped])

    def write(self, path, entries, storage="MCAP", compression=None):
        """`entries` are (topic, message), recorded a millisecond apart."""
        if self.ros1:
            writer = rosbag1.Writer(path)
            if compression:
                writer.set_compression(writer.CompressionFormat[compression])
        else:
            writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
            if compression:
                writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
        serialize, connections = self.store.serialize_ros1 if self.ros1 else self.store.serialize_cdr, {}
        with writer:
            for number, (topic, message) in enumerate(entries):
                if topic not in connections:
                    connections[topic] = writer.add_connection(
                        topic, message.__msgtype__, typestore=self.store
                    )
                writer.write(
                    connections[topic], START + number * 10**6, serialize(message, message.__msgtype__)
                )
        return path


def png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


def compressed_depth(depth, rvl=False):
    """As compressed_depth_image_transport: floats become 16-bit inverse depth, up to 10 m."""
    a = b = 0
    if depth.dtype.kind == "f":
        a = 100 * 101
        b = 1 - a / 10
        depth = np.where(depth < 10, a / depth + b, 0).astype(np.uint16)
    return struct.pack("<iff", 0, a, b) + (encode_rvl(depth) if rvl else png(depth))


def encode_rvl(depth):
    """Wilson's algorithm, a pixel at a time."""
    numbers, values, at, last = [], depth.ravel().tolist(), 0, 0
    while at < len(values):
        start = at
        while at < len(values) and not values[at]:
            at += 1
        first = at
        while at < len(values) and values[at]:
            at += 1
        numbers += [first - start, at - first]
        for value in values[first:at]:
            numbers.append(2 * (value - last) if value >= last else 2 * (last - value) - 1)
            last = value
    digits = ""
    for number in numbers:
        while number > 7:
            digits, number = digits + f"{number & 7 | 8:x}", number >> 3
        digits += f"{number:x}"
    words = [int(digits[at : at + 8].ljust(8, "0"), 16) for at in range(0, len(digits), 8)]
    return struct.pack(f"<{len(words) + 2}I", *depth.shape[::-1], *words)
