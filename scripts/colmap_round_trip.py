#!/usr/bin/env python3
"""Reconstructs a scene after COLMAP's own matcher and after gpudist, and compares the two.

It needs NumPy, and `colmap` on the PATH or, with --pycolmap, that package. The real frames behind
docs/performance.md are mbt-depth/castel, in Debian's visp-images-data.
"""

import argparse
import importlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

VIEWS, WIDTH, HEIGHT, FOCAL = 6, 640, 480, 600.0
TEXTURE_SIDE, TEXELS_PER_UNIT = 1024, 120
Array = NDArray[np.float64]


def make_texture(random: np.random.Generator) -> Array:
    """Noise with blobs of all sizes, from 0 to 1."""
    frequencies = np.fft.fftfreq(TEXTURE_SIDE)
    radius = np.hypot(frequencies[:, None], frequencies[None, :])
    spectrum = np.fft.fft2(random.normal(size=radius.shape))
    noise = np.fft.ifft2(spectrum * np.exp(-((radius / 0.12) ** 2)) / (radius + 0.01)).real
    return np.asarray(np.clip(0.5 + 0.25 * noise / noise.std(), 0, 1))


def render(walls: list[Array], angle: float) -> Array:
    """The corner of a room whose walls are x = 0, y = 0 and z = 0, seen from inside."""
    eye = np.array([5 * np.cos(angle), 5 * np.sin(angle), 2.5 + angle])
    forward = (0.7 - eye) / np.linalg.norm(0.7 - eye)
    right = np.cross(forward, [0, 0, 1])
    right /= np.linalg.norm(right)
    v, u = np.mgrid[:HEIGHT, :WIDTH][..., None] + 0.5
    rays = FOCAL * forward + (u - WIDTH / 2) * right + (v - HEIGHT / 2) * np.cross(forward, right)
    reach = eye / np.maximum(-rays, 1e-9)
    texels = ((eye + rays * reach.min(axis=2, keepdims=True)) * TEXELS_PER_UNIT).astype(int)
    texels %= TEXTURE_SIDE
    shades = [wall[texels[..., axis - 1], texels[..., axis - 2]] for axis, wall in enumerate(walls)]
    return np.asarray(np.choose(reach.argmin(axis=2), shades))


def write_views(folder: Path) -> None:
    random = np.random.default_rng(1)
    walls = [make_texture(random) for _ in range(3)]
    folder.mkdir()
    for view, angle in enumerate(np.linspace(0.5, 1.1, VIEWS)):
        pixels = (255 * render(walls, angle)).astype(np.uint8).tobytes()
        (folder / f"view{view}.pgm").write_bytes(f"P5 {WIDTH} {HEIGHT} 255\n".encode() + pixels)


def run(folder: Path, *command: str) -> str:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{result.stdout}{result.stderr}")
    return result.stdout + result.stderr


def colmap(folder: Path, command: str, *arguments: str) -> str:
    """Runs on the CPU. The option for that has another name in each release."""
    switches = re.findall(r"--\w+\.use_gpu", run(folder, "colmap", command, "--help"))
    return run(folder, "colmap", command, *arguments, *(f"{switch}=0" for switch in switches))


@dataclass(frozen=True)
class Model:
    images: int
    points: int
    error: float  # the mean reprojection error, in pixels


@dataclass(frozen=True)
class Colmap:
    """Each step takes the database's path."""

    extract: Callable[[Path], object]
    match: Callable[[Path], object]
    reconstruct: Callable[[Path], list[Model]]


def as_program(images: Path) -> Colmap:
    def step(command: str, *options: str) -> Callable[[Path], str]:
        return lambda path: colmap(path.parent, command, f"--database_path={path}", *options)

    def reconstruct(database: Path) -> list[Model]:
        sparse = database.with_suffix("")
        sparse.mkdir()
        step("mapper", f"--image_path={images}", f"--output_path={sparse}")(database)
        models = []
        for folder in sparse.glob("[0-9]*"):
            report = colmap(folder, "model_analyzer", "--path=.")
            facts = re.findall(r"(?:Registered images|Points|reprojection error): ([\d.]+)", report)
            models.append(Model(int(facts[0]), int(facts[1]), float(facts[2])))
        return models

    extract = step("feature_extractor", f"--image_path={images}", "--ImageReader.single_camera=1")
    return Colmap(extract, step("exhaustive_matcher"), reconstruct)


def as_package(images: Path) -> Colmap:
    pycolmap = importlib.import_module("pycolmap")
    pycolmap.logging.minloglevel = 2

    def reconstruct(database: Path) -> list[Model]:
        sparse = database.with_suffix("")
        sparse.mkdir()
        return [
            Model(
                each.num_reg_images(), each.num_points3D(), each.compute_mean_reprojection_error()
            )
            for each in pycolmap.incremental_mapping(database, images, sparse).values()
        ]

    single = pycolmap.CameraMode.SINGLE
    extract = partial(pycolmap.extract_features, image_path=images, camera_mode=single)
    return Colmap(extract, pycolmap.match_exhaustive, reconstruct)


def compare(folder: Path, tool: Colmap, options: list[str]) -> None:
    own, ours = folder / "colmap.db", folder / "gpudist.db"
    tool.extract(own)
    shutil.copy(own, ours)
    tool.match(own)
    default = Path(__file__).resolve().parents[1] / "build/gpudist"
    program = str(Path(os.environ.get("GPUDIST_PROGRAM", default)).resolve())
    recipe = f"featmatch --in {ours.name} --rule colmap --out {ours.name}"
    print(run(folder, program, *recipe.split(), *options), end="")
    wanted, got = (
        max(tool.reconstruct(path), key=lambda model: model.images, default=Model(0, 0, 0))
        for path in (own, ours)
    )
    print(f"after COLMAP's matcher: {wanted}\nafter gpudist:          {got}")
    is_whole = got.images >= max(wanted.images, 1) and got.points >= 0.95 * wanted.points
    if not is_whole or got.error > 1.1 * wanted.error:
        sys.exit("gpudist's matches gave a worse model")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        allow_abbrev=False,
        epilog="Other options, such as --device cuda, go to gpudist.",
    )
    parser.add_argument("--images", type=Path, help="a folder of one camera's (default: generated)")
    parser.add_argument("--pycolmap", action="store_true", help="use it in place of the program")
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        images = (arguments.images or Path(folder) / "images").resolve()
        if not arguments.images:
            write_views(images)
        try:
            compare(
                Path(folder), (as_package if arguments.pycolmap else as_program)(images), options
            )
        except FileNotFoundError as error:
            sys.exit(f"{error.filename} was not found; build gpudist and install colmap first")


if __name__ == "__main__":
    main()
