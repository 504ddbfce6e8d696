"""What every job's benchmark shares: the machine, the clocks and the table."""

import importlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any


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

    def __init__(self, build: Path, scratch: Path) -> None:
        self.build = build
        self.scratch = scratch
        limits = self._bench(job="limits")
        self.threads: int = limits["threads"]
        self.core = Core(**limits["core"]) if "core" in limits else None
        self.gpu = Gpu(**limits["gpu"]) if "gpu" in limits else None

    def time_library(self, **arguments: object) -> tuple[str, float]:
        """The kernel that a library call took, and its median time."""
        result = self._bench(**arguments)
        return result["kernel"], result["seconds"]

    def command(self, *arguments: object) -> list[str]:
        return [str(self.build / "gpudist"), *map(str, arguments)]

    def time_command(self, *arguments: object) -> float:
        """The median time of the whole program, from start to exit: five runs, or two seconds."""
        run = partial(subprocess.run, self.command(*arguments, "-q"), check=True)
        times: list[float] = []
        while len(times) < 5 and sum(times) < 2:
            times.append(seconds_of(run))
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
