"""pairwise and knn on uniform random rows of 128 columns, beside PyTorch, scipy and FAISS."""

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
    peer,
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
    ("correlation", True, 200, 20, None),
    ("chebyshev", False, 1000, 2, "largest(abs(x-y))"),
    ("canberra", False, 1000, 4, "sum(x==y?0:abs(x-y)/(abs(x)+abs(y)))"),
)
# The name, PyTorch's p, and an expression that costs the same but has no precompiled kernel.
GPU_CASES = (("cityblock", 1, "sum(abs(x-y))+1"), ("euclidean", 2, "sqrt(sum((x-y)^2))+1"))
# A multiprocessor's float32 operations a cycle, by capability. A term takes two.
OPERATIONS_PER_CYCLE = {75: 64, 80: 64}
USUAL_OPERATIONS_PER_CYCLE = 128

Floats = NDArray[np.float32]
WEIGHTS = 1.0 + np.arange(COLUMNS) % 3


def write_sets(
    machine: Machine, queries: int, rows: int, columns: int = COLUMNS
) -> tuple[Floats, Floats]:
    query, train = (
        random_rows(queries, columns, np.float32, 1),
        random_rows(rows, columns, np.float32, 2),
    )
    machine.write_input({"query": query, "train": train})
    return query, train


def check_matrix(
    machine: Machine, sets: tuple[Floats, Floats], metric: str, plus: float = 0, **weights: object
) -> None:
    """Its last row. `metric` is scipy's name."""
    expected = cdist(sets[0][-1:].astype(float), sets[1].astype(float), metric, **weights)[0] + plus
    with h5py.File(machine.result) as file:
        require(np.allclose(file["distance"][-1], expected, rtol=1e-5, atol=1e-5), "distances")


def check_neighbours(machine: Machine, query: Floats, train: Floats) -> None:
    """Those of the last query."""
    distances = np.hstack([cdist(query[-1:], rows)[0] for rows in np.array_split(train, 64)])
    with h5py.File(machine.result) as file:
        found = file["index"][-1]
    require(np.array_equal(found, distances.argsort(stable=True)[: len(found)]), "neighbours")


def time_knn(
    machine: Machine, sets: tuple[Floats, Floats], device: str, **fields: object
) -> tuple[str, float]:
    kernel, seconds = machine.time_library("knn", device, metric="euclidean", **fields)
    check_neighbours(machine, *sets)
    return f"gpudist {kernel}", seconds


def cpu_pairwise_rows(machine: Machine) -> Iterator[Row]:
    np.save(machine.scratch / "weights.npy", WEIGHTS)
    for metric, weighted, size, share, typed in CPU_CASES:
        title = (
            f"pairwise {short(size)} x {short(size)}, {'weighted ' * weighted}{metric}, 1 thread"
        )
        row = partial(Row, title, work=size * size)
        query, train = write_sets(machine, size, size)
        file = {"weights": machine.scratch / "weights.npy"} if weighted else {}
        weights = {"w": WEIGHTS} if weighted else {}
        ways = [(metric, "float32"), (metric, "float64"), *[(typed, "float64")] * bool(typed)]
        for text, precision in ways:
            kernel, seconds = machine.time_library(
                "pairwise", "cpu", threads=1, metric=text, precision=precision, **file
            )
            check_matrix(machine, (query, train), metric, 0, **weights)
            yield row(f"gpudist {kernel if text == metric else text}, {precision}", seconds)
        run = partial(cdist, XB=train.astype(float), metric=metric, **weights)
        yield row(*sampled(f"scipy {scipy.__version__}", share, run, query.astype(float)))


def cpu_knn_rows(machine: Machine, queries: int, size: int, k: int) -> Iterator[Row]:
    title = f"knn {short(queries)} x {short(size)}, k = {k}, 1 thread"
    row = partial(Row, title, work=queries * size)
    sets = write_sets(machine, queries, size)
    yield row(*time_knn(machine, sets, "cpu", threads=1, k=k))
    if faiss := peer("faiss"):
        faiss.omp_set_num_threads(1)
        run = partial(faiss.knn, *sets, k)
        yield row(f"FAISS {faiss.__version__}, inexact", median_seconds(run))


def time_torch(torch: Any, work: Callable[[Any, Any], object], queries: int, size: int) -> float:
    query, train = (torch.rand(count, COLUMNS, device="cuda") for count in (queries, size))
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
            seconds = time_torch(torch, partial(torch.cdist, p=p), size, size)
            yield row(f"PyTorch {torch.__version__}{', inexact' * (p == 2)}", seconds)


def gpu_knn_rows(machine: Machine, queries: int, size: int, k: int) -> Iterator[Row]:
    row = partial(Row, f"knn {short(queries)} x {short(size)}, k = {k}, GPU", work=queries * size)
    yield row(*time_knn(machine, write_sets(machine, queries, size), "cuda", k=k))
    if torch := torch_on_gpu():

        def search(query: Any, train: Any) -> object:
            return [torch.cdist(some, train).topk(k, largest=False) for some in query.split(1000)]

        yield row(f"PyTorch {torch.__version__}, inexact", time_torch(torch, search, queries, size))


def gpu_rows(machine: Machine, gpu: Gpu) -> Iterator[Row]:
    yield from gpu_pairwise_rows(machine, gpu, 16_384)
    for k in (10, 100):
        yield from gpu_knn_rows(machine, 10_000, 1_000_000, k)


def rows(machine: Machine) -> Iterator[Row]:
    if machine.gpu:
        yield from gpu_rows(machine, machine.gpu)
    yield from cpu_pairwise_rows(machine)
    for k in (10, 100):
        yield from cpu_knn_rows(machine, 1000, 30_000, k)
