"""What a set's scenes depend on, for `generate` and `FrameStream` alike. Loads no renderer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..dataset.folder import MANIFEST
from ..dataset.frame import camera_from_dict, camera_to_dict
from ..geometry.camera import NAMED_CAMERAS, Camera
from ..geometry.errors import UserError
from ..stereo.rig import CameraSource, load_camera, load_rig
from ..system.digests import digest
from .mesh_sources import MeshPaths, load_meshes, model_files, with_meshes
from .preset import Preset, load_preset
from .sensors.imaging import DOT_PATTERNS
from .surfaces.photos import TexturePhoto, load_photos, stored_photos

MAX_SEED = 2**63 - 1
MAX_VIEWS = 1000
MOTIONS = ("scattered", "handheld")


@dataclass(frozen=True)
class Recipe:
    """Frame `index` is view `index % views` of arrangement `index // views`.

    `camera` is None for the preset's own. Users' meshes and photographs are inside, so whoever gets a recipe
    needs no files.
    """

    preset: Preset
    seed: int
    camera: Camera | None = None
    views: int = 1
    motion: str = "scattered"
    photos: tuple[TexturePhoto, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if not 0 <= self.seed <= MAX_SEED:
            raise UserError(f"`seed=` is {self.seed}; use an integer of 0 or more, up to {MAX_SEED}")
        if not 1 <= self.views <= MAX_VIEWS:
            raise UserError(f"`views=` is {self.views}; ask for 1 to {MAX_VIEWS:,} views of each scene")
        if self.views == 1 and self.motion != "scattered":
            raise UserError(f'`motion="{self.motion}"` needs several views of a scene; add `views=30`')

    def to_dict(self) -> dict[str, Any]:
        """As a set's manifest holds it."""
        textures = {"count": len(self.photos), "digest": digest(*(photo.key for photo in self.photos))}
        return {
            "seed": self.seed,
            "views": self.views,
            "motion": self.motion,
            "textures": textures if self.photos else None,
            "camera": self.camera and camera_to_dict(self.camera),
            "preset": self.preset.model_dump(mode="json", exclude={"engine"}),
        }

    def files_lacking(self, out: Path) -> dict[str, bytes]:
        """The copies of the user's meshes and photographs that the set `out` must keep, and does not."""
        photos = sorted({*self.photos} - {*stored_photos(out)})
        return model_files(self.preset, unless_in=out) | {photo.name: photo.jpeg for photo in photos}


def make_recipe(
    preset: Preset | str | Path,
    seed: int,
    *,
    out: Path | None = None,
    meshes: MeshPaths | None = None,
    mesh_unit: str | None = None,
    mesh_size: float | tuple[float, float] | None = None,
    mesh_symmetry: str | None = None,
    textures: Path | str | None = None,
    camera: CameraSource | None = None,
    size: tuple[int, int] | None = None,
    baseline: float | None = None,
    views: int = 1,
    motion: str = "scattered",
    projector: bool | None = None,
) -> Recipe:
    """Check these arguments of `generate`, and read the files that they name or the set `out` keeps."""
    preset = preset if isinstance(preset, Preset) else load_preset(preset)
    preset = _with_projector(preset, camera, projector)
    motion = one_of("motion", motion.replace("-", ""), MOTIONS)
    recipe = Recipe(preset, seed, _stereo_camera(preset, camera, size, baseline), views, motion)
    preset = load_meshes(with_meshes(preset, meshes, mesh_unit, mesh_size, mesh_symmetry), out)
    if textures is None:
        return replace(recipe, preset=preset)
    # The lights are set for the bank's textures, and photographs are darker.
    preset = preset.model_copy(update={"sensor": preset.sensor.model_copy(update={"auto_exposure": True})})
    return replace(recipe, preset=preset, photos=load_photos(textures, out))


def completed(folder: Path, stored: dict[str, Any]) -> dict[str, Any]:
    """The settings in the manifest of the set `folder`, with defaults for the keys that it is too old for."""
    try:
        preset = Preset.model_validate(stored.get("preset"))
    except ValidationError:
        raise UserError(
            f"the preset in {folder / MANIFEST} is damaged, or that of a later version; restore the file"
        ) from None
    defaults = Recipe(preset, 0).to_dict()
    return defaults | stored | {"preset": defaults["preset"]}


def read_recipe(folder: Path, stored: dict[str, Any]) -> Recipe:
    """The recipe of the set in `folder`, from its manifest's settings and its copies of users' files."""
    stored = completed(folder, stored)
    preset = load_meshes(Preset.model_validate(stored["preset"]), folder)
    camera = camera_from_dict(stored["camera"]) if stored["camera"] else None
    recipe = Recipe(preset, stored["seed"], camera, stored["views"], stored["motion"], stored_photos(folder))
    if recipe.to_dict()["textures"] != stored["textures"]:
        raise UserError(f"{folder} has lost textures; run its `primitivepose generate` again to restore them")
    return recipe


def one_of(option: str, value: str, choices: Sequence[str]) -> str:
    """`value` in lower case, if it is among `choices`."""
    name = value.strip().lower()
    if name not in choices:
        raise UserError(f"there is no {option} {value!r}; use {', '.join(choices[:-1])} or {choices[-1]}")
    return name


def _with_projector(preset: Preset, camera: CameraSource | None, projector: bool | None) -> Preset:
    """The preset's `camera.name` tells whether the camera sees infrared, and its `sensor` the rest."""
    name, fraction = preset.camera.name, preset.sensor.projector
    given = camera[0] if isinstance(camera, list | tuple) and len(camera) == 1 else camera
    given = given.lower() if isinstance(given, str) else None
    if given in NAMED_CAMERAS and given != name and {given, name} & DOT_PATTERNS.keys():
        name, fraction = given, None
    if projector is not None:
        fraction = None if projector == (name in DOT_PATTERNS) else float(projector)
    sections = {
        "camera": preset.camera.model_copy(update={"name": name}),
        "sensor": preset.sensor.model_copy(update={"projector": fraction}),
    }
    return preset.model_copy(update=sections)


def _stereo_camera(
    preset: Preset, source: CameraSource | None, size: tuple[int, int] | None, baseline: float | None
) -> Camera | None:
    """The stereo camera to render with, or None for the preset's own, however it was asked for."""
    varies = bool(preset.camera.field_of_view or preset.camera.baselines)
    if source is None and size is None and baseline is None:
        return None
    if source is None and varies:
        raise UserError(
            "this preset draws a camera for each scene; give `size=` and `baseline=` with `camera=`"
        )
    source = preset.camera.name if source is None else source
    if baseline is None:
        camera = load_camera(source, size, rescale=True)
    else:  # Scaled like a calibration file, as the manifests of stored sets have it.
        camera = load_rig(source, size, baseline=baseline, rescale=True).camera
    if camera.baseline is None:
        raise UserError("`camera=` is a single camera; give the calibration of both eyes, or add `baseline=`")
    return None if camera == NAMED_CAMERAS[preset.camera.name] and not varies else camera
