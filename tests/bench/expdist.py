"""expdist's plain formula on random points, beside torch.compile and a loop over std::exp."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import h5py
import numpy as np
from harness import Gpu, Machine, Row, median_seconds, real_data, short, torch_on_gpu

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


def time_pair(machine: Machine, **arguments: object) -> tuple[str, float]:
    usual = {"dimensions": 2, "variances": 1, "field": 100, "bits": 64, "dense": 1}
    return machine.time_library(job="expdist", **usual | arguments)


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
    time = partial(time_pair, machine, device="cuda", points=DENSE_POINTS, bits=bits)
    float64_terms = FLOAT64_PER_CYCLE.get(gpu.capability, 2) / FLOAT64_OPERATIONS
    rate = gpu.cycles * (float64_terms if bits == 64 else FLOAT32_TERMS_PER_CYCLE)
    yield row("gpudist, 2D isotropic", time()[1], floor=terms / rate)
    if torch := torch_on_gpu():
        yield row(f"torch.compile {torch.__version__}", time_torch(torch, bits))
    for shape, (dimensions, variances) in SHAPES.items():
        yield row(f"gpudist, {shape}", time(dimensions=dimensions, variances=variances)[1])


def matrix_row(machine: Machine, device: str) -> Iterator[Row]:
    if not (path := real_data("particles/tud_dol50_filtered.h5")):
        return
    with h5py.File(path) as file:
        offsets = file["offsets"][:].astype(np.int64)
        offsets.tofile(machine.scratch / "offsets")
        file["points"][:].astype(np.float64).tofile(machine.scratch / "points")
        (file["sigma"][:].astype(np.float64) ** 2).tofile(machine.scratch / "variances")
    _, seconds = machine.time_library(job="expdist-matrix", device=device, folder=machine.scratch)
    where = "GPU" if device == "cuda" else f"{machine.threads} threads"
    terms = (int(offsets[-1]) ** 2 + int((np.diff(offsets) ** 2).sum())) / 2
    yield Row(f"expdist matrix of 441 real particles, {where}", "gpudist", seconds, terms)


def cpu_rows(machine: Machine) -> Iterator[Row]:
    points = 8192
    row = partial(Row, f"expdist {short(points)} each, dense, 1 thread", work=points**2)
    # In this field no term underflows, which would slow std::exp down.
    time = partial(time_pair, machine, points=points, threads=1, field=18)
    kernel, seconds = time(device="cpu")
    floor = None
    if core := machine.core:
        floor = points**2 * CPU_OPERATIONS / (core.vector_bits / 64) / core.fma_rate
    yield row(f"gpudist {kernel}", seconds, floor=floor)
    yield row("a loop over std::exp", time(device="loop")[1])
    yield row("gpudist, float32", time(device="cpu", bits=32)[1])
    yield row("gpudist, 3D full", time(device="cpu", dimensions=3, variances=9)[1])


def rows(machine: Machine) -> Iterator[Row]:
    if machine.gpu:
        for bits in (64, 32):
            yield from dense_rows(machine, machine.gpu, bits)
        yield from matrix_row(machine, "cuda")
        time = partial(time_pair, machine, device="cuda", dense=0)
        # The points' typical sigma is 1.5.
        seconds = time(points=10**6, field=15_000)[1]
        yield Row("expdist 1M each, 10,000 sigma wide, GPU", "gpudist", seconds, 1e12)
        seconds = time(points=1000, arrays="host")[1]
        yield Row("expdist 1k each, GPU, whole call from host arrays", "gpudist", seconds, 1e6)
    yield from cpu_rows(machine)
