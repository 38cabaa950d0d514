"""Weights, rigs and images for the tests of `stereo`."""

import json
import zlib

import cv2
import numpy as np

from primitivepose.dataset.frame import camera_to_dict
from primitivepose.dataset.images import write_image
from primitivepose.geometry.camera import Camera


def reference_weights(plus=False):
    """A state dict of the published network in which each tensor follows from its name alone."""
    import torch

    from primitivepose.stereo.published.network import AANet

    weights = AANet(plus).state_dict()
    for key, tensor in weights.items():
        u = np.random.RandomState(zlib.crc32(key.encode())).uniform(-1, 1, tensor.shape)
        if key.endswith("num_batches_tracked"):
            continue
        if tensor.ndim == 4:
            value = u * np.sqrt(3 / tensor[0].numel()) * (30 if "aggregation.final_conv" in key else 1)
        else:
            value = 0.1 * u + key.endswith(("running_var", "weight"))
        weights[key] = torch.from_numpy(value).float()
    return weights


def reference_matcher(plus=False, device="cpu"):
    """The published network with `reference_weights`: its speed is real, its disparities are not."""
    from primitivepose.stereo.published.matcher import PublishedMatcher
    from primitivepose.stereo.published.network import AANet

    network = AANet(plus)
    network.load_state_dict(reference_weights(plus))
    return PublishedMatcher(network, "reference", device)


SIZE = (320, 240)
K1 = np.array([[300.0, 0, 162], [0, 301, 118], [0, 0, 1]])
K2 = np.array([[304.0, 0, 157], [0, 305, 124], [0, 0, 1]])
D1 = np.array([-0.2, 0.05, 0.001, -0.0005, 0.002])
D2 = np.array([-0.19, 0.04, -0.0007, 0.0003, 0.001])
ROTATION_VECTOR = np.array([0.012, -0.02, 0.008])
R = cv2.Rodrigues(ROTATION_VECTOR)[0]
T = np.array([-0.08, 0.001, -0.0015])
BASELINE = float(np.linalg.norm(T))
IDEAL = Camera(*SIZE, 300.0, 300.0, 159.5, 119.5, baseline=0.08)
PLANE_NORMAL = np.array([0.0, 0.6, 0.8])


def opencv_rectification(alpha=0):
    """R1, R2, P1, P2 and Q of the rig above."""
    return cv2.stereoRectify(K1, D1, K2, D2, SIZE, R, T, alpha=alpha)[:5]


def photograph(matrix, distortion=None, pose=None, *, fisheye=False, distance=0.8, seed=0, size=SIZE):
    """A camera's view of a textured plane `distance` metres from the left eye; `pose` is (R, T) from it."""
    pixels = np.indices(size[::-1], dtype=float)[::-1].reshape(2, -1).T[:, None].copy()
    flat = (cv2.fisheye if fisheye else cv2).undistortPoints(pixels, matrix, distortion)[:, 0]
    rotation, shift = pose or (np.eye(3), np.zeros(3))
    origin, rays = -rotation.T @ shift, np.c_[flat, np.ones(len(flat))] @ rotation
    points = origin + rays * ((distance - origin @ PLANE_NORMAL) / (rays @ PLANE_NORMAL))[:, None]
    noise = np.random.default_rng(seed).uniform(0, 255, (256, 256, 3)).astype(np.uint8)
    where = (points[:, :2] * 60 / distance + 128).reshape(*size[::-1], 2).astype(np.float32)
    return cv2.remap(noise, where, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def raw_pair(**scene):
    return photograph(K1, D1, **scene), photograph(K2, D2, (R, T), **scene)


def ideal_pair(camera=IDEAL, **scene):
    scene["size"] = camera.width, camera.height
    pose = np.eye(3), np.array([-camera.baseline, 0, 0])
    return photograph(camera.matrix, **scene), photograph(camera.right_eye().matrix, None, pose, **scene)


def write_opencv(path, **entries):
    """A file by OpenCV's own writer; the ending picks YAML, XML or JSON."""
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for name, value in entries.items():
        storage.write(name, value)
    storage.release()
    return path


def write_raw_rig(path, **changes):
    entries = {"image_width": SIZE[0], "image_height": SIZE[1], "M1": K1, "D1": D1, "M2": K2, "D2": D2}
    entries |= {"R": R, "T": T} | changes
    return write_opencv(path, **{name: value for name, value in entries.items() if value is not None})


def write_camera(path, camera=IDEAL):
    path.write_text(json.dumps(camera_to_dict(camera)))
    return path


def write_pair(folder, views, names=("left.png", "right.png")):
    for name, view in zip(names, views, strict=True):
        write_image(folder / name, view)
    return [folder / name for name in names]


def write_video(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), 10, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    writer.release()
    return path


def plane_distance(depth, camera):
    """The distance from the camera to the plane through the middle of a depth map."""
    pixels = np.mgrid[camera.width // 2 : camera.width - 10 : 4, 20 : camera.height - 20 : 4].reshape(2, -1).T
    inverse = 1 / depth[pixels[:, 1], pixels[:, 0]]
    known = np.isfinite(inverse)
    return 1 / np.linalg.norm(np.linalg.lstsq(camera.rays(pixels[known]), inverse[known], rcond=None)[0])
