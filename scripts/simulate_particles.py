"""Simulates single-molecule localizations of many copies of one structure, with known poses.

The output is a collection that gpudist reads. Its `true_pose` holds, for each particle, the pose
that takes it back onto `sites`. Lengths are in nm.
"""

import argparse
from dataclasses import dataclass, fields
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Experiment:
    particles: int = 50
    labelling: float = 0.7
    blinks: float = 12
    sigma: float = 1.0
    axial: float = 2.0
    background: float = 0.1
    hot_spot: float = 1.0
    field: float = 5000
    seed: int = 0


MEANINGS = {
    "particles": "how many",
    "labelling": "the share of sites that carry a label",
    "blinks": "the mean number of localizations of a labelled site",
    "sigma": "the median lateral uncertainty",
    "axial": "the axial uncertainty over the lateral one",
    "background": "stray localizations, as a share of the real ones",
    "hot_spot": "how many times brighter one site of each particle is",
    "field": "the width of the field of view",
    "seed": "of the random numbers",
}


def ring(count: int, radius: float) -> Floats:
    angles = 2 * np.pi * np.arange(count) / count
    return np.column_stack([radius * np.cos(angles), radius * np.sin(angles)])


def structure(name: str) -> Floats:
    """The sites of a structure, about their mean."""
    if name == "letters":
        rows = [
            " ##  ###  #  #",
            "#    #  # #  #",
            "# ## ###  #  #",
            "#  # #    #  #",
            " ##  #     ## ",
        ]
        sites = 6.0 * np.argwhere(np.array([list(row) for row in rows]) == "#")[:, ::-1]
    elif name == "ring":
        sites = ring(8, 40)
    elif name == "spiral":
        along = np.linspace(0, 1, 24)
        angles, radii = 9 * along**1.3, 15 + 25 * along
        sites = np.column_stack([radii * np.cos(angles), radii * np.sin(angles), 60 * along**2])
    else:
        sites = np.vstack([np.column_stack([ring(8, 50), np.full(8, z)]) for z in (-25, 25)])
    return np.asarray(sites - sites.mean(axis=0), dtype=np.float64)


STRUCTURES = {"letters": "2D", "ring": "2D, 8-fold", "spiral": "3D", "pore": "3D, 8-fold"}


def rotation_of(pose: Floats) -> Floats:
    if len(pose) == 3:
        cosine, sine = np.cos(pose[0]), np.sin(pose[0])
        return np.array([[cosine, -sine], [sine, cosine]])
    crossing = np.cross(np.eye(3), pose[1:4])
    return np.asarray(np.eye(3) + 2 * pose[0] * crossing + 2 * crossing @ crossing)


def random_rotation(random: np.random.Generator, dimensions: int) -> Floats:
    """An angle or a quaternion."""
    if dimensions == 2:
        return random.uniform(-np.pi, np.pi, 1)
    quaternion = random.normal(size=4)
    return np.asarray(quaternion / np.linalg.norm(quaternion))


def particle(
    sites: Floats, setup: Experiment, random: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Its points, their sigmas, and its true pose."""
    dimensions = sites.shape[1]
    brightness = setup.blinks * (random.random(len(sites)) < setup.labelling)
    brightness[random.integers(len(sites))] *= setup.hot_spot
    lit = np.repeat(sites, random.poisson(brightness), axis=0)
    reach = 1.3 * np.linalg.norm(sites, axis=1).max()
    strays = random.uniform(-reach, reach, (round(setup.background * len(lit)), dimensions))

    pose = np.concatenate([random_rotation(random, dimensions), np.zeros(dimensions)])
    rotation = rotation_of(pose)
    place = random.uniform(0, setup.field, dimensions)
    pose[-dimensions:] = -rotation @ place
    points = random.permutation(np.vstack([lit, strays])) @ rotation + place
    sigma = setup.sigma * random.lognormal(0, 0.3, (len(points), 1))
    sigma = sigma * np.array([1, 1, setup.axial])[:dimensions]
    points += random.normal(0, sigma)
    return points, (sigma[:, 0] if dimensions == 2 else sigma[:, 1:]), pose


def simulate(path: Path, sites: Floats, setup: Experiment) -> None:
    random = np.random.default_rng(setup.seed)
    made = [particle(sites, setup, random) for _ in range(setup.particles)]
    with h5py.File(path, "w") as file:
        file.attrs["units"] = "nm"
        file["points"] = np.concatenate([points for points, _, _ in made])
        file["sigma"] = np.concatenate([sigma for _, sigma, _ in made])
        file["offsets"] = np.cumsum([0] + [len(points) for points, _, _ in made])
        file["true_pose"] = [pose for _, _, pose in made]
        file["sites"] = sites


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the HDF5 file to write")
    kinds = "; ".join(f"{name}: {kind}" for name, kind in STRUCTURES.items())
    parser.add_argument("--structure", choices=STRUCTURES, default="letters", help=kinds)
    for option in fields(Experiment):
        parser.add_argument(
            "--" + option.name.replace("_", "-"),
            type=int if option.type is int else float,
            default=option.default,
            help=f"{MEANINGS[option.name]} (default %(default)s)",
        )
    options = vars(parser.parse_args())
    simulate(options.pop("out"), structure(options.pop("structure")), Experiment(**options))


if __name__ == "__main__":
    main()
