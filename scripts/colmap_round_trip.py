#!/usr/bin/env python3
"""Tries the COLMAP recipe of docs/featmatch.md with the real COLMAP, on generated views.

COLMAP extracts the features, gpudist matches its database, and COLMAP imports and verifies the
matches and reconstructs the scene from them. It needs NumPy, and `colmap` on the PATH.
"""

import argparse
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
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


def total_rows(database: Path, table: str) -> tuple[int, int]:
    """How many entries of a table are not empty, and their rows in all."""
    with closing(sqlite3.connect(database)) as connection:
        query = f"SELECT count(*), total(rows) FROM {table} WHERE rows > 0"
        entries, rows = connection.execute(query).fetchone()
    return int(entries), int(rows)


def check(passed: bool, finding: str) -> None:
    print(f"{'ok' if passed else 'FAILED'}: {finding}")
    if not passed:
        sys.exit(1)


def round_trip(folder: Path, program: str, options: list[str]) -> None:
    database = folder / "database.db"
    scene = ("--database_path", "database.db", "--image_path", "images")
    write_views(folder / "images")
    colmap(folder, "feature_extractor", *scene, "--ImageReader.single_camera=1")

    before = database.read_bytes(), {*folder.iterdir(), folder / "matches.txt"}
    recipe = "featmatch --in database.db --rule colmap --layout colmap --out matches.txt"
    print(run(folder, program, *recipe.split(), *options), end="")
    after = database.read_bytes(), set(folder.iterdir())
    check(before == after, "the database is unchanged, and no file appeared beside it")

    match_list = ("--match_list_path", "matches.txt", "--match_type", "raw")
    colmap(folder, "matches_importer", "--database_path", "database.db", *match_list)
    written = len(re.findall(r"^\d+ \d+$", (folder / "matches.txt").read_text(), re.MULTILINE))
    pairs = VIEWS * (VIEWS - 1) // 2
    check(total_rows(database, "matches") == (pairs, written), f"all {written} matches imported")
    verified, inliers = total_rows(database, "two_view_geometries")
    check(
        verified == pairs and inliers > 0.9 * written,
        f"{verified} of {pairs} pairs verified, with {inliers} inliers",
    )

    (folder / "sparse").mkdir()
    colmap(folder, "mapper", *scene, "--output_path", "sparse")
    report = colmap(folder, "model_analyzer", "--path", "sparse/0")
    facts = dict(re.findall(r"(Registered images|Points|Mean reprojection error): (\S+)", report))
    check(facts["Registered images"] == str(VIEWS), f"reconstructed: {facts}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options, such as --device cuda, go to gpudist."
    )
    _, options = parser.parse_known_args()
    default = Path(__file__).resolve().parents[1] / "build/gpudist"
    program = Path(os.environ.get("GPUDIST_PROGRAM", default)).resolve()
    with tempfile.TemporaryDirectory() as folder:
        try:
            round_trip(Path(folder), str(program), options)
        except FileNotFoundError as error:
            sys.exit(f"{error.filename} was not found; build gpudist and install colmap first")


if __name__ == "__main__":
    main()
