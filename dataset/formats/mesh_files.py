"""Users' STL, OBJ, PLY and GLB files as models, and models as GLB files."""

from __future__ import annotations

import io
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image

from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...geometry.mesh_model import MeshModel, MeshPart, distinct_rows, weld
from ..images import read_bytes

MESH_SUFFIXES = (".stl", ".obj", ".ply", ".glb")
MAX_TRIANGLES = 5_000_000
MAX_TEXTURE_SIDE = 2048
"""Larger textures are scaled down to this."""

_MAX_BYTES = 300 * MAX_TRIANGLES  # a text STL
_UV_STEPS, _MAX_TILES = 1 << 16, 127  # these keep 1 - v, which glTF stores, exact in float32

logger = logging.getLogger(__name__)


def read_mesh(path: Path) -> list[MeshPart]:
    """A file's triangles in its own unit, axes and origin, with float64 vertices that are not yet welded."""
    if path.suffix.lower() not in MESH_SUFFIXES:
        raise UserError(f"{path} is not a mesh that can be read; export it as STL, OBJ, PLY or GLB")
    hint = f"the limit is {MAX_TRIANGLES:,} triangles; simplify it, as with Blender's Decimate"
    if path.is_file() and path.stat().st_size > _MAX_BYTES:
        raise UserError(f"{path} has {path.stat().st_size >> 20:,} MB, and {hint}")
    parts = _parse(path, read_bytes(path), linear=path.suffix.lower() == ".glb")
    if (count := sum(len(part.faces) for part in parts)) > MAX_TRIANGLES:
        raise UserError(f"{path} has {count:,} triangles, and {hint}")
    return parts


def extent(parts: list[MeshPart]) -> Array:
    """The lowest and the highest corner (2, 3) of the tight box."""
    used = np.concatenate([part.vertices[np.bincount(part.faces.ravel()).nonzero()[0]] for part in parts])
    return np.array([used.min(axis=0), used.max(axis=0)])


def to_model(name: str, parts: list[MeshPart], matrix: Array) -> MeshModel:
    """The model of `read_mesh`'s parts, centred and then multiplied by a matrix (3, 3) that gives metres."""
    middle = extent(parts).mean(axis=0)
    return _model(name, [replace(part, vertices=(part.vertices - middle) @ matrix.T) for part in parts])


def encode_model(model: MeshModel) -> bytes:
    """A GLB file, from which `decode_model` gets exactly the same numbers."""
    scene = trimesh.Scene()
    for index, part in enumerate(model.parts):
        vertices, faces, visual = part.vertices, part.faces, None
        corners = part.colours if part.uv is None else part.uv
        if corners is not None:  # glTF has one value for each vertex
            values = corners.reshape(faces.size, -1)
            columns = faces.reshape(-1, 1).view(np.uint32), values.astype(np.float32).view(np.uint32)
            first, inverse = distinct_rows(np.hstack(columns))
            vertices, faces = vertices[faces.ravel()[first]], inverse.reshape(-1, 3)
            if part.image is None:
                visual = trimesh.visual.ColorVisuals(vertex_colors=values[first])
            else:
                image = Image.fromarray(part.image)
                material = trimesh.visual.material.PBRMaterial(baseColorTexture=image, metallicFactor=0)
                visual = trimesh.visual.TextureVisuals(uv=values[first], material=material)
        scene.add_geometry(trimesh.Trimesh(vertices, faces, visual=visual, process=False), f"part{index}")
    return bytes(trimesh.exchange.gltf.export_glb(scene, include_normals=False))


def decode_model(name: str, path: Path) -> MeshModel:
    """The model in a file of `encode_model`."""
    return _model(name, _parse(path, read_bytes(path), linear=False))


def _model(name: str, parts: list[MeshPart]) -> MeshModel:
    welded = (MeshPart(*weld(p.vertices, p.faces), p.uv, p.image, p.colours) for p in parts)
    return MeshModel(name, tuple(welded), stored=True)


class _Neighbours(trimesh.resolvers.FilePathResolver):
    """Finds a mesh's materials and textures. trimesh says nothing of one that is missing."""

    def get(self, name: str) -> bytes:
        written = Path(name.strip().replace("\\", "/"))
        for candidate in written, written.name:
            if (path := Path(self.parent, candidate)).is_file():
                data = read_bytes(path)
                return _as_utf8(data) if path.suffix.lower() == ".mtl" else data
        logger.warning("%s names %s, which is missing; it is drawn without that", self.file_path, written)
        raise FileNotFoundError(name)


def _as_utf8(text: bytes) -> bytes:
    return text.decode("utf-8-sig", errors="replace").encode()


def _parse(path: Path, data: bytes, linear: bool) -> list[MeshPart]:
    """`linear` says that colours are stored as glTF asks, and not as they are displayed."""
    kind = path.suffix.lower()[1:]
    binary_stl = len(data) == 84 + 50 * int.from_bytes(data[80:84], "little")
    if kind == "obj" or (kind == "stl" and not binary_stl):
        data = _as_utf8(data)
    elif kind == "ply":
        header, end, body = data.partition(b"end_header")
        data = _as_utf8(header) + end + body
    try:
        with np.errstate(all="ignore"):
            scene = trimesh.load_scene(io.BytesIO(data), kind, _Neighbours(str(path)), process=False)
            parts = _scene_parts(scene, linear)
    except MemoryError:
        raise
    except Exception:  # trimesh's parsers raise whatever they run into
        raise UserError(f"{path} is damaged, or is not {kind.upper()}; export it again") from None
    if not all(np.isfinite(part.vertices).all() for part in parts):
        raise UserError(f"{path} has vertices that are not finite numbers; export it again")
    if not any(map(_has_area, parts)):
        compression = " and no Draco or meshopt compression" if kind == "glb" else ""
        raise UserError(f"{path} is empty, damaged or only points; export it with its faces{compression}")
    return parts


def _has_area(part: MeshPart) -> bool:
    chunks = (part.vertices[part.faces[at : at + 1000].T] for at in range(0, len(part.faces), 1000))
    return any(np.cross(b - a, c - a).any() for a, b, c in chunks)


def _scene_parts(scene: Any, linear: bool) -> list[MeshPart]:
    """One part for all that has no colour, one for all with plain colours, and one for each texture."""
    groups: dict[object, list[MeshPart]] = {}
    for name, mesh in scene.geometry.items():
        if not isinstance(mesh, trimesh.Trimesh) or not len(mesh.faces):
            continue
        declared = mesh.metadata.get("_ply_raw", {}).get("face", {}).get("length", 0)
        if len(mesh.faces) < declared or mesh.faces.min() < 0 or mesh.faces.max() >= len(mesh.vertices):
            raise ValueError("faces are missing")
        part = _coloured_part(mesh, linear)
        kind = part.colours is None if part.image is None else (part.image.shape, part.image.tobytes())
        for node in scene.graph.geometry_nodes[name]:
            pose = scene.graph[node][0]
            posed = replace(part, vertices=part.vertices @ pose[:3, :3].T + pose[:3, 3])
            groups.setdefault(kind, []).append(posed)
    return [_joined(parts) for parts in groups.values()]


def _joined(parts: list[MeshPart]) -> MeshPart:
    starts = np.cumsum([0] + [len(part.vertices) for part in parts[:-1]])
    parts = [replace(part, faces=part.faces + start) for part, start in zip(parts, starts, strict=True)]
    names = [name for name, value in vars(parts[0]).items() if value is not None and name != "image"]
    return replace(parts[0], **{name: np.concatenate([getattr(p, name) for p in parts]) for name in names})


def _coloured_part(mesh: Any, linear: bool) -> MeshPart:
    part, visual = MeshPart(np.asarray(mesh.vertices), np.asarray(mesh.faces)), mesh.visual
    if visual.kind == "texture":
        image, tint = _material(visual.material)
        if image is not None and visual.uv is not None:
            uv = np.nan_to_num(np.asarray(visual.uv))[part.faces]
            uv = np.rint(uv * _UV_STEPS) / _UV_STEPS
            uv = np.minimum(uv - np.floor(uv.min(axis=1, keepdims=True)), _MAX_TILES).astype(np.float32) + 0
            return replace(part, uv=uv, image=_pixels(image, tint if linear else None))
        painted = visual.vertex_attributes.get("color")
        if painted is None and tint is None:
            return part
        colours = np.ones((len(part.vertices), 3)) * (1 if tint is None else tint)
        if painted is not None:
            colours *= trimesh.visual.to_rgba(painted)[:, :3] / 255
        colours = colours[part.faces]
    elif visual.kind == "vertex":
        colours = visual.vertex_colors[:, :3][part.faces] / 255
    elif visual.kind == "face":
        colours = visual.face_colors[:, None, :3].repeat(3, axis=1) / 255
    else:
        return part
    return replace(part, colours=np.rint(255 * (_displayed(colours) if linear else colours)).astype(np.uint8))


def _material(material: Any) -> tuple[Image.Image | None, Array | None]:
    """A material's image and its colour (3,) from 0 to 1, as far as the file gave them."""
    if isinstance(material, trimesh.visual.material.PBRMaterial):
        image, colour = material.baseColorTexture, material.baseColorFactor
    else:
        # What trimesh makes up for a file without them: an image that was never decoded, and a grey.
        image = material.image if getattr(material.image, "format", None) else None
        colour = material.diffuse if "kd" in material.kwargs else None
    return image, None if colour is None else colour[:3] / 255


def _pixels(image: Image.Image, tint: Array | None) -> Array:
    image = image.convert("RGB")
    image.thumbnail((MAX_TEXTURE_SIDE, MAX_TEXTURE_SIDE))
    return np.asarray(image) if tint is None else np.rint(image * _displayed(tint)).astype(np.uint8)


def _displayed(linear: Array) -> Array:
    """sRGB's curve."""
    return np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
