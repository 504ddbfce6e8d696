"""pairwise and knn on uniform random rows of 128 columns, beside PyTorch, scipy and FAISS."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from harness import Gpu, Machine, Row, median_seconds, peer, sampled, short, torch_on_gpu
from numpy.typing import NDArray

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


def uniform(count: int, seed: int) -> NDArray[np.float32]:
    return np.random.default_rng(seed).random((count, COLUMNS), np.float32)


def cpu_pairwise_rows(machine: Machine) -> Iterator[Row]:
    scipy, spatial = peer("scipy"), peer("scipy.spatial")
    for metric, weighted, size, share, typed in CPU_CASES:
        title = (
            f"pairwise {short(size)} x {short(size)}, {'weighted ' * weighted}{metric}, 1 thread"
        )
        row = partial(Row, title, work=size * size)
        job = {"job": "pairwise", "device": "cpu", "threads": 1, "columns": COLUMNS}
        job |= {"queries": size, "rows": size} | ({"weighted": 1} if weighted else {})
        for precision in ("float32", "float64"):
            kernel, seconds = machine.time_library(**job, metric=metric, precision=precision)
            yield row(f"gpudist {kernel}, {precision}", seconds)
        if typed:
            seconds = machine.time_library(**job, metric=typed, precision="float64")[1]
            yield row(f"gpudist {typed}, float64", seconds)
        if scipy:
            query, train = (uniform(size, seed).astype(float) for seed in (1, 2))
            weights = {"w": 1.0 + np.arange(COLUMNS) % 3} if weighted else {}
            run = partial(spatial.distance.cdist, XB=train, metric=metric, **weights)
            yield row(*sampled(f"scipy {scipy.__version__}", share, run, query))


def cpu_knn_rows(machine: Machine, queries: int, size: int, k: int) -> Iterator[Row]:
    title = f"knn {short(queries)} x {short(size)}, k = {k}, 1 thread"
    row = partial(Row, title, work=queries * size)
    job = {"job": "knn", "device": "cpu", "threads": 1, "metric": "euclidean", "k": k}
    kernel, seconds = machine.time_library(**job, queries=queries, rows=size, columns=COLUMNS)
    yield row(f"gpudist {kernel}", seconds)
    if faiss := peer("faiss"):
        faiss.omp_set_num_threads(1)
        run = partial(faiss.knn, uniform(queries, 1), uniform(size, 2), k)
        yield row(f"FAISS {faiss.__version__}, inexact", median_seconds(run))


def time_torch(torch: Any, work: Callable[[Any, Any], object], queries: int, size: int) -> float:
    query, train = (torch.rand(count, COLUMNS, device="cuda") for count in (queries, size))
    return median_seconds(lambda: (work(query, train), torch.cuda.synchronize()))


def gpu_pairwise_rows(machine: Machine, gpu: Gpu, size: int) -> Iterator[Row]:
    torch = torch_on_gpu()
    rate = gpu.cycles * OPERATIONS_PER_CYCLE.get(gpu.capability, USUAL_OPERATIONS_PER_CYCLE)
    floor = 2 * size * size * COLUMNS / rate
    job = {"job": "pairwise", "device": "cuda", "queries": size, "rows": size, "columns": COLUMNS}
    for metric, p, typed in GPU_CASES:
        row = partial(Row, f"pairwise {short(size)} x {short(size)}, {metric}, GPU", work=size**2)
        for text in (metric, typed):
            kernel, seconds = machine.time_library(**job, metric=text, precision="float32")
            yield row(f"gpudist {kernel}, {text}", seconds, floor=floor)
        if torch:
            seconds = time_torch(torch, partial(torch.cdist, p=p), size, size)
            yield row(f"PyTorch {torch.__version__}{', inexact' * (p == 2)}", seconds)


def gpu_knn_rows(machine: Machine, queries: int, size: int, k: int) -> Iterator[Row]:
    row = partial(Row, f"knn {short(queries)} x {short(size)}, k = {k}, GPU", work=queries * size)
    job = {"job": "knn", "device": "cuda", "metric": "euclidean", "k": k}
    kernel, seconds = machine.time_library(**job, queries=queries, rows=size, columns=COLUMNS)
    yield row(f"gpudist {kernel}", seconds)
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
