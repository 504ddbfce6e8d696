"""What every job's benchmark shares: the machine, the clocks and the table."""

import importlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Core:
    """One CPU core's measured peak, in vector instructions a second."""

    vector_bits: int
    logic_rate: float
    fma_rate: float


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: int
    cycles: float  # a second at the boost clock, summed over the multiprocessors
    bandwidth: float  # bytes a second


@dataclass(frozen=True)
class Row:
    job: str
    runner: str
    seconds: float
    work: float  # comparisons or terms; 0 if the job has no such count
    floor: float | None = None  # the seconds that the hardware needs at the least


class Machine:
    """The built programs, and the hardware that they find."""

    def __init__(self, build: Path, scratch: Path, devices: Sequence[str]) -> None:
        self.build = build
        self.scratch = scratch
        self.source, self.result = scratch / "input.h5", scratch / "result.h5"
        limits = self._bench(job="limits")
        self.threads: int = limits["threads"]
        self.core = Core(**limits["core"]) if "core" in limits else None
        self.gpu = Gpu(**limits["gpu"]) if "gpu" in limits and "cuda" in devices else None
        self.measures_cpu = "cpu" in devices

    def write_input(self, datasets: Mapping[str, Any]) -> None:
        with h5py.File(self.source, "w") as file:
            file.update(datasets)

    def time_library(self, job: str, device: str, **fields: object) -> tuple[str, float]:
        """The kernel that `gpudist::solve` took for `source`, and its time. It writes `result`.

        A peer on the GPU finds its rows there and leaves its results, so only computing counts.
        """
        self.result.unlink(missing_ok=True)
        phases = self._bench(
            **{"in": self.source} | fields, job=job, device=device, out=self.result
        )
        unread = phases["total"] - phases["read"]
        return phases["kernel"], max(phases["compute"], unread if device == "cpu" else 0)

    def command(self, *arguments: object) -> list[str]:
        return [str(self.build / "gpudist"), *map(str, arguments)]

    def time_command(self, *arguments: object) -> float:
        """The median time of the whole program, from start to exit: five runs, or four seconds.

        It reads `source` and writes `result`.
        """
        command = self.command(*arguments, "--in", self.source, "--out", self.result, "-q")
        times: list[float] = []
        while len(times) < 5 and sum(times) < 4:
            self.result.unlink(missing_ok=True)
            times.append(seconds_of(partial(subprocess.run, command, check=True)))
        return statistics.median(times)

    def _bench(self, **arguments: object) -> Any:
        words = [f"{name}={value}" for name, value in arguments.items()]
        return json.loads(subprocess.check_output([self.build / "gpudist_bench", *words]))


def seconds_of(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def median_seconds(run: Callable[[], object]) -> float:
    """Runs once to warm up, then for 0.2 s, or for up to 0.5 s to make three runs."""
    run()
    times: list[float] = []
    while sum(times) < (0.5 if len(times) < 3 else 0.2):
        times.append(seconds_of(run))
    return statistics.median(times)


def sampled(name: str, share: int, run: Callable[[Any], object], query: Any) -> tuple[str, float]:
    """Times a slow peer on one in `share` queries. Gives its label, and its time for them all."""
    some = query[: len(query) // share]
    seconds = median_seconds(partial(run, some)) * len(query) / len(some)
    return f"{name}, from 1/{share} of the queries", seconds


def in_parallel(work: Callable[[int], object], count: int) -> None:
    """For making data: NumPy's generators let other threads run."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(work, range(count)))


def random_rows(count: int, columns: int, dtype: type, seed: int) -> NDArray[Any]:
    """Uniform bytes, or uniform floats from 0 to 1."""
    rows: NDArray[Any] = np.empty((count, columns), dtype)
    parts = np.array_split(rows, 64)

    def draw(part: int) -> None:
        random = np.random.default_rng([seed, part])
        if dtype is np.uint8:
            parts[part][:] = random.integers(0, 256, parts[part].shape, np.uint8)
        else:
            random.random(dtype=np.float32, out=parts[part])

    in_parallel(draw, len(parts))
    return rows


def require(is_right: object, what: str) -> None:
    if not is_right:
        raise RuntimeError(f"gpudist gave wrong {what}")


@cache
def peer(module: str) -> Any:
    """The peer's module, or None, with a notice, if it is not installed."""
    try:
        return importlib.import_module(module)
    except ImportError:
        print(f"SKIPPED the peer {module}: it is not installed", file=sys.stderr)
        return None


def torch_on_gpu() -> Any:
    torch = peer("torch")
    return torch if torch and torch.cuda.is_available() else None


@cache
def real_data(name: str) -> Path | None:
    """A file in the folder that GPUDIST_REAL_DATA names, or None, with a notice."""
    path = Path(os.environ.get("GPUDIST_REAL_DATA", "")) / name
    if path.is_file():
        return path
    print(f"SKIPPED the rows for {name}: GPUDIST_REAL_DATA does not hold it", file=sys.stderr)
    return None


def short(count: int) -> str:
    """100000 as 100k."""
    for size, suffix in ((10**6, "M"), (10**3, "k")):
        if count % size == 0:
            return f"{count // size}{suffix}"
    return f"{count:,}"


def print_lines(header: Sequence[str], lines: Iterable[Sequence[str]]) -> None:
    """Prints Markdown, each line as soon as it is measured."""
    for line in chain([header, ["---"] * len(header)], lines):
        print("|", " | ".join(line), "|", flush=True)


def print_table(rows: list[Row]) -> None:
    """Prints Markdown. The last column relates each row to the first of its job."""
    cells = [("job", "run by", "ms", "G/s", "of limit", "time ratio")]
    first: dict[str, Row] = {}
    for row in rows:
        leader = first.setdefault(row.job, row)
        cells.append(
            (
                row.job if row is leader else "",
                row.runner,
                f"{1e3 * row.seconds:.4g}" if row.seconds < 1 else f"{1e3 * row.seconds:.0f}",
                f"{row.work / row.seconds / 1e9:,.2f}" if row.work else "",
                f"{row.floor / row.seconds:.0%}" if row.floor else "",
                "" if row is leader else f"{row.seconds / leader.seconds:.1f}x",
            )
        )
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        [cell.ljust(width) for cell, width in zip(line, widths, strict=True)] for line in cells
    ]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(line), "|")
