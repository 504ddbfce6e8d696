"""Whole commands whose input can be made at any size, for the studies `auto` and `scaling`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import featmatch
import h5py
import numpy as np
from harness import Machine, random_rows, short

PARTICLE_POINTS = 600


@dataclass(frozen=True)
class Workload:
    """Sizes are amounts of work: pairs of rows or of points, or weights."""

    command: str  # without its input and output
    write: Callable[[Path, float], str]  # makes the input for some work, and describes it
    tie: float  # about where one CPU thread takes as long as starting a GPU
    usual: dict[str, float] | None = None  # the benchmark's size on each device, for `scaling`
    held: float = 0  # memory for points that are held whole, in multiples of the input file

    def prepare(self, machine: Machine, work: float) -> tuple[str, list[str]]:
        """Writes the input, and gives its description and the command."""
        shape = self.write(machine.source, work)
        files = "--in", machine.source, "--out", machine.result
        return shape, machine.command(*self.command.split(), *files)


def two_sets(columns: int, dtype: type, rows_per_query: int, path: Path, pairs: float) -> str:
    queries = max(1, round((pairs / rows_per_query) ** 0.5))
    rows = queries * rows_per_query
    with h5py.File(path, "w") as file:
        file["query"] = random_rows(queries, columns, dtype, 1)
        file["train"] = random_rows(rows, columns, dtype, 2)
    return f"{short(queries)} x {short(rows)} x {columns} {np.dtype(dtype)}"


def images(dtype: type, path: Path, pairs: float) -> str:
    count = round(0.5 + (0.25 + 2 * max(1, pairs / featmatch.ROWS**2)) ** 0.5)
    featmatch.write_collection(path, featmatch.random_images(count, dtype))
    return f"{count} images, {np.dtype(dtype)}"


def write_points(group: Any, count: int, field: float, seed: int) -> None:
    random = np.random.default_rng(seed)
    group["points"] = random.uniform(0, field, (count, 2))
    group["sigma"] = random.uniform(1, 2, count)


def dense_pair(path: Path, pairs: float) -> str:
    count = round(pairs**0.5)
    with h5py.File(path, "w") as file:
        for seed, side in enumerate("ab"):
            write_points(file.create_group(side), count, 100, seed)
    return f"{short(count)} points each"


def wide_pair(path: Path, points: float) -> str:
    """At one density, so the work goes with the number of points."""
    with h5py.File(path, "w") as file:
        for seed, side in enumerate("ab"):
            write_points(file.create_group(side), round(points), 15 * points**0.5, seed)
    return f"{short(round(points))} points each, far apart"


def particles(path: Path, pairs: float) -> str:
    count = max(2, round((2 * pairs) ** 0.5 / PARTICLE_POINTS))
    with h5py.File(path, "w") as file:
        write_points(file, count * PARTICLE_POINTS, 60, 1)
        file["offsets"] = PARTICLE_POINTS * np.arange(count + 1)
    return f"{count} particles"


def copies(path: Path, count: float) -> str:
    """Of one structure, each turned at random and with half of its 40 sites lit."""
    random = np.random.default_rng(1)
    sets, lit = max(2, round(count)), 20
    sites = random.uniform(0, 70, 40) + 1j * random.uniform(0, 40, 40)
    chosen = random.permuted(np.tile(sites, (sets, 1)), axis=1)[:, :lit]
    turned = chosen * np.exp(2j * np.pi * random.random((sets, 1)))
    points = np.repeat(turned.ravel(), PARTICLE_POINTS // lit).view(np.float64).reshape(-1, 2)
    with h5py.File(path, "w") as file:
        file["points"] = random.normal(points, 1)
        file["sigma"] = np.ones(len(points))
        file["offsets"] = PARTICLE_POINTS * np.arange(sets + 1)
    return f"{sets} particles"


def paired_copies(path: Path, pairs: float) -> str:
    return copies(path, (2 * pairs) ** 0.5)


def weights(path: Path, count: float) -> str:
    side = round(count**0.5)
    band = random_rows(min(side, 256), side, np.float32, 1)
    with h5py.File(path, "w") as file:
        matrix = file.create_dataset("weights", (side, side), np.float32)
        for first in range(0, side, len(band)):
            matrix[first : first + len(band)] = band[: side - first]
    return f"{short(side)} x {short(side)} float32"


bits = partial(two_sets, 64, np.uint8, 1)
floats = partial(two_sets, 128, np.float32, 1)
few_queries = partial(two_sets, 128, np.float32, 100)
IMAGE_PAIR = featmatch.ROWS**2

WORKLOADS = [
    Workload("match2nn", bits, 7e8, {"cuda": 1e12, "cpu": 20_000**2}),
    Workload("match2nn", floats, 1.2e8),
    Workload(
        "featmatch --mutual",
        partial(images, np.uint8),
        4e8,
        {"cuda": 8128 * IMAGE_PAIR, "cpu": 6 * IMAGE_PAIR},
    ),
    Workload("featmatch --mutual", partial(images, np.float32), 1.2e8),
    Workload("expdist --dense", dense_pair, 3e8, {"cuda": 65_536**2, "cpu": 8192**2}, held=3.5),
    Workload("expdist", wide_pair, 4e4, {"cuda": 1e6, "cpu": 1e5}, held=3.5),
    Workload("expdist", particles, 3e8),
    Workload("register", paired_copies, 50, {"cuda": 97_020, "cpu": 200}, held=3.5),
    Workload("fuse", copies, 8, {"cuda": 441, "cpu": 64}, held=5),
    Workload("lasso --groups rows", weights, 1e7, {"cuda": 16_384**2, "cpu": 8192**2}),
    Workload("pairwise", floats, 1e7, {"cuda": 16_384**2, "cpu": 2000**2}),
    Workload("pairwise --metric canberra", floats, 4e6),
    Workload("knn", few_queries, 3e7, {"cuda": 1e10, "cpu": 3e7}),
    Workload("knn --metric canberra", floats, 4e6),
]
