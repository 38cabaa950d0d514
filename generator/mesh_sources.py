"""Users' meshes in a preset: which files, in what unit and at what size, and the models read from them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_serializer, model_validator

from ..dataset.folder import MANIFEST, natural_key, read_manifest
from ..dataset.models import MODELS, model_name, read_model
from ..geometry.errors import UserError
from ..geometry.mesh_model import MeshModel
from ..geometry.shapes import Symmetry
from ..geometry.units import UNITS
from .ranges import Range, within

if TYPE_CHECKING:
    from .preset import ObjectsSection, Preset

MeshPaths = str | Path | Sequence[str | Path]

MAX_MESHES = 10_000
MAX_TOTAL_TRIANGLES = 50_000_000
PLAUSIBLE_LENGTH = (0.006, 1.0)
"""Of a mesh's longest side in metres, where its format has no unit."""

_USUAL_LENGTH, _SHORTEST_GLTF = 0.1, 0.001
_MESH_UNITS = ("m", "cm", "mm", "in")
_ROUND = 0.05  # how far the sides of a round mesh may differ


class MeshSource(BaseModel):
    """A mesh file, or a folder of them at any depth.

    `weight` is that of the whole source among the kinds; by default each mesh weighs 1. `size` scales each
    object's longest side into a range. `axis` is the mesh's axis that becomes the object's z.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    path: str = Field(min_length=1)
    unit: Literal["m", "cm", "mm", "in"] | None = None
    size: Annotated[Range, within(0.005, 1)] | None = None
    weight: float | None = Field(default=None, gt=0, le=1e6)
    symmetry: Symmetry = "none"
    axis: Literal["x", "y", "z"] = "z"
    keys: tuple[str, ...] = ()
    """Of `models`. `load_meshes` fills in both, and a set's manifest keeps the keys."""
    models: tuple[Any, ...] = Field(default=(), exclude=True, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return {"path": str(value)} if isinstance(value, str | Path) else value
        if value.get("models"):
            raise ValueError("there is no key `models`; name the files with `path`")
        if value.get("unit") and value.get("size"):
            raise ValueError("meshes that are scaled to a size need no unit; leave one of the two out")
        words = {key: value[key] for key in ("unit", "symmetry", "axis") if isinstance(value.get(key), str)}
        path = {"path": str(value["path"])} if isinstance(value.get("path"), Path) else {}
        return value | path | {key: word.lower() for key, word in words.items()}

    @field_serializer("path", when_used="json")
    def _last_name(self, path: str) -> str:
        """A set does not depend on where its meshes were."""
        return Path(path).name

    def load(self) -> tuple[MeshModel, ...]:
        """Its models, in the order of their files' names."""
        return self.models or _cached_models(self)


def beside(preset: Preset, preset_file: Path) -> Preset:
    """The preset with its meshes' paths taken from the folder of its file."""
    folder = preset_file.absolute().parent
    paths = [(source, folder / Path(source.path).expanduser()) for source in preset.objects.meshes or ()]
    return _with_sources(preset, [source.model_copy(update={"path": str(path)}) for source, path in paths])


def with_meshes(
    preset: Preset,
    meshes: MeshPaths | None,
    unit: str | None = None,
    size: float | tuple[float, float] | None = None,
    symmetry: str | None = None,
) -> Preset:
    """The preset with these files and folders in place of its kinds of object. They are not yet read."""
    options = {"unit": unit, "size": size, "symmetry": symmetry}
    options = {name: value for name, value in options.items() if value is not None}
    if meshes is None:
        if options:
            raise UserError(f"`mesh_{next(iter(options))}=` is for `meshes=`; give both, or neither")
        return preset
    paths = [meshes] if isinstance(meshes, str | Path) else list(meshes)
    if not paths:
        raise UserError("`meshes=` is empty; give STL, OBJ, PLY or GLB files, or folders of them")
    try:
        sources = [MeshSource.model_validate({"path": path, **options}) for path in paths]
    except ValidationError as error:
        fault = error.errors()[0]
        name = "meshes" if fault["loc"] == ("path",) else f"mesh_{(*fault['loc'], 'unit')[0]}"
        raise UserError(f"`{name}=`: {fault['msg'].removeprefix('Value error, ')}") from None
    objects = preset.objects.model_copy(update={"kinds": {}, "meshes": tuple(sources)})
    return preset.model_copy(update={"objects": objects})


def load_meshes(preset: Preset, out: Path | str | None = None) -> Preset:
    """The preset with its models inside, so that whoever gets it needs no files.

    If `out` is a set that was begun with these meshes, its copies stand in for originals that have gone.
    """
    sources = preset.objects.meshes or ()
    known = _stored_sources(out) if sources else []
    loaded, total = [], 0
    for index, source in enumerate(sources):
        stored = known[index] if index < len(known) else None
        if stored and out and not source.models and _stands_in(stored, source):
            models = tuple(read_model(Path(out, model_name(key))) for key in stored.keys)
        else:
            models = source.models or _read_models(source, MAX_TOTAL_TRIANGLES - total)
        total += sum(model.face_count for model in models)
        keys = tuple(model.key for model in models)
        path = stored.path if stored and stored.keys == keys else source.path
        loaded.append(source.model_copy(update={"path": path, "keys": keys, "models": models}))
    if (units := {source.unit for source in sources} - {None, "m"}) and all(map(_only_gltf, sources)):
        raise UserError(
            f"glTF is always in metres, not {units.pop()}; to scale it, give `mesh_size=` instead"
        )
    return _with_sources(preset, loaded)


def model_files(preset: Preset, unless_in: Path | None = None) -> dict[str, bytes]:
    """The files that a set keeps of a preset's models, by their paths in it, less those in `unless_in`."""
    models = {model_name(m.key): m for source in preset.objects.meshes or () for m in source.load()}
    wanted = {name: m for name, m in models.items() if not (unless_in and (unless_in / name).exists())}
    if not wanted:
        return {}
    from ..dataset.formats.mesh_files import encode_model

    return {name: encode_model(model) for name, model in wanted.items()}


@contextmanager
def naming_large_meshes(objects: ObjectsSection) -> Iterator[None]:
    """Where a scene cannot be laid out, a mesh larger than the preset's own objects is the likely cause."""
    models = [model for source in objects.meshes or () if not source.size for model in source.load()]
    try:
        yield
    except UserError as error:
        largest = max(models, key=lambda model: model.size.max(), default=None)
        if largest is None or largest.size.max() <= objects.size[1]:
            raise
        raise UserError(
            f"the mesh {largest.name} is {largest.size.max():.3g} m long, and the preset is made for objects"
            f" of up to {objects.size[1]:g} m; scale it with `mesh_size=`, or make room for it ({error})"
        ) from None


def _with_sources(preset: Preset, sources: list[MeshSource]) -> Preset:
    objects = preset.objects.model_copy(update={"meshes": tuple(sources) or None})
    return preset.model_copy(update={"objects": objects})


def _stored_sources(out: Path | str | None) -> list[MeshSource]:
    manifest = read_manifest(out) if out and Path(out).is_dir() else None
    try:
        entries = manifest["settings"]["preset"]["objects"]["meshes"] if manifest else []
        return [MeshSource.model_validate(entry) for entry in entries]
    except (KeyError, TypeError, ValidationError):
        return []


def _stands_in(stored: MeshSource, source: MeshSource) -> bool:
    """Whether the source is the set's own entry, or has its name and no files."""
    return source.keys == stored.keys or (Path(source.path).name == stored.path and not _files(source))


def _only_gltf(source: MeshSource) -> bool:
    return {file.suffix.lower() for file in _files(source)} == {".glb"}


def _files(source: MeshSource) -> list[Path]:
    from ..dataset.formats.mesh_files import MESH_SUFFIXES

    path = Path(source.path).expanduser()
    if not path.is_dir():
        return [path] if path.exists() else []
    found = [file.relative_to(path) for file in path.rglob("*") if file.suffix.lower() in MESH_SUFFIXES]
    shown = [file for file in found if not _is_hidden(file, path)]
    return [path / file for file in sorted(shown, key=lambda file: natural_key(file.as_posix()))]


def _is_hidden(file: Path, folder: Path) -> bool:
    """By a dot, or as the copy in a set that lies below the folder, to which `file` is relative."""
    copy = (
        len(file.parts) > 2 and file.parent.name == MODELS and (folder / file.parents[1] / MANIFEST).exists()
    )
    return copy or any(name.startswith(".") for name in file.parts)


def _read_models(source: MeshSource, room: int = MAX_TOTAL_TRIANGLES) -> tuple[MeshModel, ...]:
    """`room` is the number of triangles that they may have together."""
    files, models = _files(source), []
    if not files:
        cause = "holds no meshes" if Path(source.path).expanduser().exists() else "does not exist"
        raise UserError(f"{source.path} {cause}; give STL, OBJ, PLY or GLB files, or folders of them")
    if len(files) > MAX_MESHES:
        raise UserError(f"{source.path} holds {len(files):,} meshes; give at most {MAX_MESHES:,}")
    for file in files:
        models.append(_read_model(file, source))
        if (room := room - models[-1].face_count) < 0:
            raise UserError(
                f"with {file} there are over {MAX_TOTAL_TRIANGLES:,} triangles; simplify the meshes"
            )
    return tuple(models)


_cached_models = lru_cache(maxsize=256)(_read_models)


def _read_model(file: Path, source: MeshSource) -> MeshModel:
    from ..dataset.formats.mesh_files import extent, read_mesh, to_model

    parts = read_mesh(file)
    length = float(np.ptp(extent(parts), axis=0).max())
    if source.size:
        scale = source.size[1] / length
    elif length < _SHORTEST_GLTF and file.suffix.lower() == ".glb":
        raise UserError(
            f"{file} is {1000 * length:.2g} mm long, too small to see; scale it with `mesh_size=`"
        )
    else:
        scale = 1.0 if file.suffix.lower() == ".glb" else _unit_scale(file, length, source.unit or "m")
    model = to_model(file.stem, parts, scale * np.roll(np.eye(3), 2 - "xyz".index(source.axis), axis=0))
    sides = {"revolution": model.size[:2], "sphere": model.size}.get(source.symmetry, np.ones(1))
    if sides.min() < (1 - _ROUND) * sides.max():
        measures = " x ".join(f"{1000 * side:.3g}" for side in model.size)
        raise UserError(
            f"{file} measures {measures} mm, so it lacks the symmetry `{source.symmetry}`; state another,"
            " or in a preset name the `axis` that it is round about"
        )
    return model


def _unit_scale(file: Path, length: float, unit: str) -> float:
    """Metres in the unit, unless the mesh is then implausibly long or short."""
    low, high = PLAUSIBLE_LENGTH
    if low <= length * UNITS[unit] <= high:
        return UNITS[unit]
    likely = min(_MESH_UNITS, key=lambda name: abs(math.log(length * UNITS[name] / _USUAL_LENGTH)))
    hint = "scale it with `mesh_size=`"
    if low <= length * UNITS[likely] <= high:
        millimetres = 1000 * length * UNITS[likely]
        hint = f'if it is {millimetres:.4g} mm long, give `mesh_unit="{likely}"`, or else {hint}'
    raise UserError(f"{file} is {length:.4g} {unit} long, and objects are 6 mm to 1 m; {hint}")
