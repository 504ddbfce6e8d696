"""lasso on random weights, beside PyTorch and NumPy. Its rates are bytes, each moved once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import h5py
import numpy as np
from harness import Gpu, Machine, Row, median_seconds, random_rows, require, short, torch_on_gpu
from numpy.typing import NDArray

SIDE = 16_384
LONG = 100_000_000


@dataclass(frozen=True)
class Job:
    groups: str  # rows, columns, or a block such as 4x4
    output: str = "norms"
    rows: int = SIDE
    columns: int = SIDE
    dtype: str = "float32"

    def block(self) -> tuple[int, int]:
        if self.groups in ("rows", "columns"):
            return (1, self.columns) if self.groups == "rows" else (self.rows, 1)
        height, width = self.groups.split("x")
        return int(height), int(width)

    def least_bytes(self) -> float:
        """The weights read once, and the norms and any matrix written once."""
        height, width = self.block()
        matrices = 1 if self.output == "norms" else 2
        return (
            self.rows
            * self.columns
            * (matrices * np.dtype(self.dtype).itemsize + 8 / (height * width))
        )

    def row(self, where: str, runner: str, seconds: float, floor: float | None = None) -> Row:
        shape = f"{short(self.rows)} x {short(self.columns)} {self.dtype}"
        title = f"lasso {self.output}, {self.groups}, {shape}, {where}"
        return Row(title, runner, seconds, self.least_bytes(), floor)

    def time(self, machine: Machine, device: str, **where: object) -> tuple[str, float]:
        height, width = self.block()
        weights = weights_of(machine, self.rows, self.columns, self.dtype)
        groups = self.groups if self.groups.isalpha() else f"block:{self.groups}"
        timed = machine.time_library("lasso", device, groups=groups, **{self.output: True}, **where)
        with h5py.File(machine.result) as file:
            last = file["norms"][-1].ravel()[-1]
        expected = np.linalg.norm(weights[-height:, -width:].astype(float))
        require(np.isclose(last, expected, rtol=1e-12, atol=0), "norms")
        return timed


@lru_cache(1)
def weights_of(machine: Machine, rows: int, columns: int, dtype: str) -> NDArray[Any]:
    """Also makes them the machine's input."""
    weights = (
        random_rows(rows * columns, 1, np.float32, 1)
        .reshape(rows, columns)
        .astype(dtype, copy=False)
    )
    machine.write_input({"weights": weights})
    return weights


GPU_JOBS = [
    *(
        Job(groups, output)
        for output in ("norms", "broadcast", "prox")
        for groups in ("rows", "columns")
    ),
    Job("4x4"),
    Job("columns", dtype="float16"),
    Job("rows", rows=1, columns=LONG),
    Job("columns", rows=1, columns=LONG),
    Job("rows", rows=LONG, columns=1),
    Job("columns", rows=LONG, columns=1),
]


def time_torch(torch: Any, job: Job) -> float:
    height, width = job.block()
    shape = (job.rows // height, height, job.columns // width, width)
    weights = torch.randn(shape, device="cuda", dtype=getattr(torch, job.dtype))
    matrix = torch.empty_like(weights)
    repeats = 20  # queued together, so that waiting for the GPU costs next to nothing

    def run() -> None:
        for _ in range(repeats):
            norms = torch.linalg.vector_norm(weights, dim=(1, 3), keepdim=True)
            if job.output == "broadcast":
                matrix.copy_(norms)
            if job.output == "prox":
                torch.mul(weights, (1 - 1 / norms).clamp_(min=0), out=matrix)
        torch.cuda.synchronize()

    return median_seconds(run) / repeats


def gpu_rows(machine: Machine, gpu: Gpu) -> Iterator[Row]:
    torch = torch_on_gpu()
    for job in GPU_JOBS:
        seconds = job.time(machine, device="cuda")[1]
        yield job.row("GPU", "gpudist", seconds, job.least_bytes() / gpu.bandwidth)
        if torch:
            yield job.row("GPU", f"PyTorch {torch.__version__}", time_torch(torch, job))


def cpu_rows(machine: Machine) -> Iterator[Row]:
    """On one thread, which is all that NumPy uses."""
    side = SIDE // 2
    weights = weights_of(machine, side, side, "float32")
    for axis, groups in ((1, "rows"), (0, "columns")):
        job = Job(groups, rows=side, columns=side)
        kernel, seconds = job.time(machine, device="cpu", threads=1)
        yield job.row("1 thread", f"gpudist {kernel}", seconds)
        seconds = median_seconds(partial(np.linalg.norm, weights, axis=axis))
        yield job.row("1 thread", f"NumPy {np.__version__}", seconds)


def rows(machine: Machine) -> Iterator[Row]:
    if machine.gpu:
        yield from gpu_rows(machine, machine.gpu)
    if machine.measures_cpu:
        yield from cpu_rows(machine)
