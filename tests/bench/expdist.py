"""expdist's plain formula on random points, beside torch.compile and NumPy."""

import os
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from harness import Gpu, Machine, Row, median_seconds, real_data, require, short, torch_on_gpu
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

DENSE_POINTS = 65_536
# An isotropic term in 2D takes 15 float64 operations, or 1.5 of float32's special functions.
FLOAT64_OPERATIONS = 15
FLOAT64_PER_CYCLE = {80: 32, 90: 64, 100: 64}  # of one multiprocessor; 2 on the others
FLOAT32_TERMS_PER_CYCLE = 16 / 1.5
CPU_OPERATIONS = 22
SHAPES = {
    "2D per-axis": (2, 2),
    "2D full": (2, 4),
    "3D": (3, 1),
    "3D per-axis": (3, 3),
    "3D full": (3, 9),
}

Side = dict[str, NDArray[np.float64]]


def random_side(points: int, dimensions: int, variances: int, field: float, seed: int) -> Side:
    """Sigmas from 1 to 2. `variances` counts the numbers that give a point's uncertainty."""
    random = np.random.default_rng(seed)
    side = {"points": random.uniform(0, field, (points, dimensions))}
    if variances <= dimensions:
        return side | {"sigma": random.uniform(1, 2, (points, variances))}
    skew = random.uniform(-1, 1, (points, dimensions, dimensions))
    return side | {"covariance": np.einsum("nik,njk->nij", skew, skew) + np.eye(dimensions)}


def write_pair(
    machine: Machine, points: int, field: float, dimensions: int = 2, variances: int = 1
) -> list[Side]:
    sides = [random_side(points, dimensions, variances, field, seed) for seed in (1, 2)]
    machine.write_input(
        {
            f"{name}/{key}": values
            for name, side in zip("ab", sides, strict=True)
            for key, values in side.items()
        }
    )
    return sides


def numpy_cost(a: Side, b: Side) -> float:
    """For isotropic points in 2D."""
    cost = 0.0
    for first in range(0, len(a["points"]), 8):
        rows = slice(first, first + 8)
        squares = cdist(a["points"][rows], b["points"], "sqeuclidean")
        cost += np.exp(-squares / (a["sigma"][rows] ** 2 + b["sigma"].T ** 2)).sum()
    return cost


def stored_cost(path: Path) -> Any:
    with h5py.File(path) as file:
        return file["cost"][:]


def check_pair(machine: Machine, error: float = 1e-12) -> None:
    """Against the CPU back end, as the tests' naive reference would take minutes here."""
    other = machine.scratch / "cpu.h5"
    subprocess.run(
        machine.command("expdist", "--in", machine.source, "--device", "cpu", "--out", other, "-q"),
        check=True,
    )
    require(
        np.allclose(stored_cost(machine.result), stored_cost(other), rtol=error, atol=0), "costs"
    )


def time_pair(
    machine: Machine, device: str, bits: int = 64, dense: bool = True, **where: object
) -> tuple[str, float]:
    timed = machine.time_library("expdist", device, precision=f"float{bits}", dense=dense, **where)
    check_pair(machine, 1e-12 if bits == 64 else 1e-5)
    return timed


def time_torch(torch: Any, bits: int) -> float:
    dtype = torch.float64 if bits == 64 else torch.float32
    a, b = torch.rand(2, 3, DENSE_POINTS, device="cuda", dtype=dtype)
    for side in (a, b):
        side[:2] *= 100
        side[2] = 0.5 + 3.5 * side[2]

    def cost(rows: Any, b: Any) -> Any:
        x, y, variance = rows[:, :, None]
        return torch.exp(-((x - b[0]) ** 2 + (y - b[1]) ** 2) / (variance + b[2])).sum(1).sum()

    # One small kernel compiles sooner than a pool of workers starts.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    compiled = torch.compile(cost, dynamic=False)
    blocks = [block.contiguous() for block in a.split(16_384, dim=1)]
    return median_seconds(
        lambda: torch.stack([compiled(block, b) for block in blocks]).sum().item()
    )


def dense_rows(machine: Machine, gpu: Gpu, bits: int) -> Iterator[Row]:
    terms = DENSE_POINTS**2
    row = partial(Row, f"expdist {short(DENSE_POINTS)} each, dense, float{bits}, GPU", work=terms)
    time = partial(time_pair, machine, "cuda", bits)
    write_pair(machine, DENSE_POINTS, 100)
    float64_terms = FLOAT64_PER_CYCLE.get(gpu.capability, 2) / FLOAT64_OPERATIONS
    rate = gpu.cycles * (float64_terms if bits == 64 else FLOAT32_TERMS_PER_CYCLE)
    yield row("gpudist, 2D isotropic", time()[1], floor=terms / rate)
    if torch := torch_on_gpu():
        yield row(f"torch.compile {torch.__version__}", time_torch(torch, bits))
    for shape, (dimensions, variances) in SHAPES.items():
        write_pair(machine, DENSE_POINTS, 100, dimensions, variances)
        yield row(f"gpudist, {shape}", time()[1])


def matrix_row(machine: Machine, device: str) -> Iterator[Row]:
    if not (path := real_data("particles/tud_dol50_filtered.h5")):
        return
    with h5py.File(path) as file:
        offsets = file["offsets"][:].astype(np.int64)
        first, last = (
            {
                "points": file["points"][rows].astype(float),
                "sigma": file["sigma"][rows].astype(float).reshape(-1, 1),
            }
            for rows in (slice(offsets[1]), slice(offsets[-2], None))
        )
    seconds = machine.time_library("expdist", device, **{"in": path})[1]
    require(
        np.isclose(stored_cost(machine.result)[0, -1], numpy_cost(first, last), rtol=1e-9, atol=0),
        "costs",
    )
    where = "GPU" if device == "cuda" else f"{machine.threads} threads"
    terms = (int(offsets[-1]) ** 2 + int((np.diff(offsets) ** 2).sum())) / 2
    yield Row(f"expdist matrix of 441 real particles, {where}", "gpudist", seconds, terms)


def cpu_rows(machine: Machine) -> Iterator[Row]:
    points = 8192
    row = partial(Row, f"expdist {short(points)} each, dense, 1 thread", work=points**2)
    # In this field no term underflows, which would slow NumPy down.
    a, b = write_pair(machine, points, 18)
    time = partial(time_pair, machine, "cpu", threads=1)
    kernel, seconds = time()
    require(
        np.isclose(stored_cost(machine.result)[0], numpy_cost(a, b), rtol=1e-12, atol=0), "costs"
    )
    floor = None
    if core := machine.core:
        floor = points**2 * CPU_OPERATIONS / (core.vector_bits / 64) / core.fma_rate
    yield row(f"gpudist {kernel}", seconds, floor=floor)
    yield row(f"NumPy {np.__version__}", median_seconds(partial(numpy_cost, a, b)))
    yield row("gpudist, float32", time(32)[1])
    write_pair(machine, points, 18, 3, 9)
    yield row("gpudist, 3D full", time()[1])


def rows(machine: Machine) -> Iterator[Row]:
    if machine.gpu:
        for bits in (64, 32):
            yield from dense_rows(machine, machine.gpu, bits)
        yield from matrix_row(machine, "cuda")
        write_pair(machine, 10**6, 15_000)  # the points' typical sigma is 1.5
        seconds = time_pair(machine, "cuda", dense=False)[1]
        yield Row("expdist 1M each, 10,000 sigma wide, GPU", "gpudist", seconds, 1e12)
    if machine.measures_cpu:
        yield from cpu_rows(machine)
