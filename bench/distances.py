"""pairwise and knn on uniform random rows of 128 columns, beside scipy and FAISS."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Machine, Row, median_seconds, peer, short
from numpy.typing import NDArray

COLUMNS = 128
# scipy's name, whether it is weighted, the rows on each side, and the same metric as typed.
CPU_CASES = (
    ("cityblock", False, 2000, "sum(max(x,y)-min(x,y))"),
    ("euclidean", False, 2000, "sqrt(sum((x-y)^2))"),
    ("correlation", True, 200, None),
    ("chebyshev", False, 1000, "largest(abs(x-y))"),
    ("canberra", False, 1000, "sum(x+y>0?abs(x-y)/(abs(x)+abs(y)):0)"),
)


def uniform(count: int, seed: int) -> NDArray[np.float32]:
    return np.random.default_rng(seed).random((count, COLUMNS), np.float32)


def cpu_pairwise_rows(machine: Machine) -> Iterator[Row]:
    scipy, spatial = peer("scipy"), peer("scipy.spatial")
    for metric, weighted, size, typed in CPU_CASES:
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
            run = partial(spatial.distance.cdist, query, train, metric, **weights)
            yield row(f"scipy {scipy.__version__}", median_seconds(run))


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


def rows(machine: Machine) -> Iterator[Row]:
    yield from cpu_pairwise_rows(machine)
    for k in (10, 100):
        yield from cpu_knn_rows(machine, 1000, 100_000, k)
