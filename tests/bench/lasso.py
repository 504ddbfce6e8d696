"""lasso on random weights, beside PyTorch and NumPy. Its rates are bytes, each moved once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from harness import Gpu, Machine, Row, median_seconds, short, torch_on_gpu

SIDE = 16_384
LONG = 100_000_000
TYPE_BYTES = {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}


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
        return self.rows * self.columns * (matrices * TYPE_BYTES[self.dtype] + 8 / (height * width))

    def row(self, where: str, runner: str, seconds: float, floor: float | None = None) -> Row:
        shape = f"{short(self.rows)} x {short(self.columns)} {self.dtype}"
        title = f"lasso {self.output}, {self.groups}, {shape}, {where}"
        return Row(title, runner, seconds, self.least_bytes(), floor)

    def time(self, machine: Machine, **where: object) -> tuple[str, float]:
        height, width = self.block()
        return machine.time_library(
            job="lasso",
            type=self.dtype,
            rows=self.rows,
            columns=self.columns,
            block_rows=height,
            block_columns=width,
            output=self.output,
            **where,
        )


GPU_JOBS = [
    *(
        Job(groups, output)
        for output in ("norms", "broadcast", "prox")
        for groups in ("rows", "columns")
    ),
    Job("4x4"),
    Job("columns", dtype="bfloat16"),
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
    weights = np.random.default_rng(1).standard_normal((side, side), dtype=np.float32)
    for axis, groups in ((1, "rows"), (0, "columns")):
        job = Job(groups, rows=side, columns=side)
        kernel, seconds = job.time(machine, device="cpu", threads=1)
        yield job.row("1 thread", f"gpudist {kernel}", seconds)
        seconds = median_seconds(partial(np.linalg.norm, weights, axis=axis))
        yield job.row("1 thread", f"NumPy {np.__version__}", seconds)


def rows(machine: Machine) -> Iterator[Row]:
    if machine.gpu:
        yield from gpu_rows(machine, machine.gpu)
    yield from cpu_rows(machine)
