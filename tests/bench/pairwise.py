"""pairwise on uniform random rows, beside PyTorch, scipy and NumPy."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import h5py
import numpy as np
import scipy
from harness import (
    Gpu,
    Machine,
    Row,
    median_seconds,
    random_rows,
    require,
    sampled,
    short,
    torch_on_gpu,
)
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

COLUMNS = 128
# scipy's name, whether it is weighted, the rows on each side, the share of the queries that scipy
# gets, and the same metric as typed. Only euclidean's has a precompiled kernel.
CPU_CASES = (
    ("cityblock", False, 2000, 4, "sum(max(x,y)-min(x,y))"),
    ("euclidean", False, 2000, 4, "sqrt(sum((x-y)^2))"),
    ("minkowski(1.5)", False, 2000, 40, None),
    ("correlation", True, 200, 20, None),
    ("chebyshev", False, 1000, 2, "largest(abs(x-y))"),
    ("canberra", False, 1000, 4, "sum(x==y?0:abs(x-y)/(abs(x)+abs(y)))"),
)
# The name, PyTorch's p, and an expression that costs the same but has no precompiled kernel.
GPU_CASES = (("cityblock", 1, "sum(abs(x-y))+1"), ("euclidean", 2, "sqrt(sum((x-y)^2))+1"))
# A multiprocessor's float32 operations a cycle, by capability. A term takes two.
OPERATIONS_PER_CYCLE = {75: 64, 80: 64}
USUAL_OPERATIONS_PER_CYCLE = 128

Sets = tuple[NDArray[Any], NDArray[Any]]
WEIGHTS = 1.0 + np.arange(COLUMNS) % 3


def write_sets(machine: Machine, queries: int, rows: int, columns: int = COLUMNS) -> Sets:
    query, train = (
        random_rows(queries, columns, np.float32, 1),
        random_rows(rows, columns, np.float32, 2),
    )
    machine.write_input({"query": query, "train": train})
    return query, train


def check_matrix(
    machine: Machine, sets: Sets, metric: object, plus: float = 0, **weights: object
) -> None:
    """Its last row. `metric` is as scipy takes it."""
    expected = cdist(sets[0][-1:].astype(float), sets[1].astype(float), metric, **weights)[0] + plus
    with h5py.File(machine.result) as file:
        require(np.allclose(file["distance"][-1], expected, rtol=1e-5, atol=1e-5), "distances")


def cpu_pairwise_rows(machine: Machine) -> Iterator[Row]:
    np.save(machine.scratch / "weights.npy", WEIGHTS)
    for metric, weighted, size, share, typed in CPU_CASES:
        title = (
            f"pairwise {short(size)} x {short(size)}, {'weighted ' * weighted}{metric}, 1 thread"
        )
        row = partial(Row, title, work=size * size)
        query, train = write_sets(machine, size, size)
        file = {"weights": machine.scratch / "weights.npy"} if weighted else {}
        name, _, power = metric.rstrip(")").partition("(")
        weights: dict[str, Any] = (
            {"w": WEIGHTS} if weighted else {"p": float(power)} if power else {}
        )
        ways = [(metric, "float32"), (metric, "float64"), *[(typed, "float64")] * bool(typed)]
        for text, precision in ways:
            kernel, seconds = machine.time_library(
                "pairwise", "cpu", threads=1, metric=text, precision=precision, **file
            )
            check_matrix(machine, (query, train), name, 0, **weights)
            yield row(f"gpudist {kernel if text == metric else text}, {precision}", seconds)
        run = partial(cdist, XB=train.astype(float), metric=name, **weights)
        yield row(*sampled(f"scipy {scipy.__version__}", share, run, query.astype(float)))


def cpu_jaccard_rows(machine: Machine, size: int, columns: int) -> Iterator[Row]:
    row = partial(
        Row,
        f"pairwise {short(size)} x {short(size)} x {columns:,} booleans, jaccard, all threads",
        work=size**2,
    )
    query, train = (random_rows(size, columns, np.uint8, seed) < 64 for seed in (1, 2))
    machine.write_input({"query": query, "train": train})
    kernel, seconds = machine.time_library("pairwise", "cpu", metric="jaccard", precision="float32")
    check_matrix(machine, (query, train), "jaccard")
    yield row(f"gpudist {kernel}", seconds)

    def by_product() -> object:
        a, b = query.astype(np.float32), train.astype(np.float32)
        shared = a @ b.T
        return 1 - shared / (a.sum(1)[:, None] + b.sum(1) - shared)

    yield row(f"NumPy {np.__version__}", median_seconds(by_product))


def time_torch(torch: Any, work: Callable[[Any, Any], object], sets: Sets) -> float:
    query, train = (torch.from_numpy(rows).cuda() for rows in sets)
    return median_seconds(lambda: (work(query, train), torch.cuda.synchronize()))


def gpu_pairwise_rows(machine: Machine, gpu: Gpu, size: int) -> Iterator[Row]:
    torch = torch_on_gpu()
    rate = gpu.cycles * OPERATIONS_PER_CYCLE.get(gpu.capability, USUAL_OPERATIONS_PER_CYCLE)
    floor = 2 * size * size * COLUMNS / rate
    sets = write_sets(machine, size, size)
    for metric, p, typed in GPU_CASES:
        row = partial(Row, f"pairwise {short(size)} x {short(size)}, {metric}, GPU", work=size**2)
        for text in (metric, typed):
            kernel, seconds = machine.time_library(
                "pairwise", "cuda", metric=text, precision="float32"
            )
            check_matrix(machine, sets, metric, plus=text == typed)
            yield row(f"gpudist {kernel}, {text}", seconds, floor=floor)
        if torch:
            seconds = time_torch(torch, partial(torch.cdist, p=p), sets)
            yield row(f"PyTorch {torch.__version__}{', inexact' * (p == 2)}", seconds)


def gpu_product_rows(machine: Machine, size: int, columns: int) -> Iterator[Row]:
    sets = write_sets(machine, size, size, columns)
    for metric in ("euclidean", "cosine", "dot"):
        job = f"pairwise {short(size)} x {short(size)} x {columns}, {metric}, GPU"
        kernel, seconds = machine.time_library(
            "pairwise", "cuda", metric=metric, precision="float32"
        )
        check_matrix(machine, sets, (lambda x, y: -x @ y) if metric == "dot" else metric)
        yield Row(job, f"gpudist {kernel}", seconds, size**2)
        if metric == "euclidean" and (torch := torch_on_gpu()):
            seconds = time_torch(torch, torch.cdist, sets)
            yield Row(job, f"PyTorch {torch.__version__}, inexact", seconds, size**2)


def rows(machine: Machine) -> Iterator[Row]:
    if machine.gpu:
        yield from gpu_pairwise_rows(machine, machine.gpu, 16_384)
        yield from gpu_product_rows(machine, 20_000, 768)
    if machine.measures_cpu:
        yield from cpu_pairwise_rows(machine)
        yield from cpu_jaccard_rows(machine, 4000, 2048)
