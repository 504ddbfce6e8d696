"""knn at the shapes that people have, beside PyTorch, FAISS and scipy."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import h5py
import match2nn
import numpy as np
import scipy
from featmatch import HALVES_PER_CYCLE
from harness import (
    Gpu,
    Machine,
    Row,
    in_parallel,
    median_seconds,
    peer,
    real_data,
    require,
    short,
    torch_on_gpu,
)
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

MILLION = 1_000_000
PARTS = 64

Floats = NDArray[np.float32]
Sets = tuple[Floats, Floats]


def gaussian_rows(count: int, columns: int, kind: str = "") -> Floats:
    """They may be `clustered` around 1,000 centres, or `uneven`, or mostly `duplicates`."""
    rows: Floats = np.empty((count, columns), np.float32)
    parts = np.array_split(rows, PARTS)
    centres = np.random.default_rng(0).standard_normal((1000, columns), np.float32)

    def draw(number: int) -> None:
        random, part = np.random.default_rng([1, number]), parts[number]
        random.standard_normal(dtype=np.float32, out=part)
        if kind == "clustered":
            part[:] = 0.3 * part + centres[random.integers(1000, size=len(part))]
        if kind == "uneven":
            part[:, 7::200] *= 100
        if kind == "duplicates":
            part[random.random(len(part)) < 0.9] = centres[0]

    in_parallel(draw, PARTS)
    return rows


def write_sets(machine: Machine, queries: int, rows: Floats) -> Sets:
    """The first rows become the queries."""
    machine.write_input({"query": rows[:queries], "train": rows[queries:]})
    return rows[:queries], rows[queries:]


def check(machine: Machine, sets: Sets, metric: str = "euclidean") -> None:
    """The neighbours of the last query that the result has."""
    with h5py.File(machine.result) as file:
        last, found = len(file["index"]) - 1, file["index"][-1]
    parts = np.array_split(sets[1], 4 * PARTS)

    def measure(part: int) -> None:
        parts[part] = cdist(sets[0][last : last + 1], parts[part], metric)[0]

    in_parallel(measure, len(parts))
    require(
        np.array_equal(found, np.hstack(parts).argsort(stable=True)[: len(found)]), "neighbours"
    )


def time_search(
    machine: Machine, sets: Sets, device: str, metric: str = "euclidean", **fields: object
) -> tuple[str, float]:
    kernel, seconds = machine.time_library("knn", device, metric=metric, **fields)
    check(machine, sets, metric)
    return f"gpudist {kernel}", seconds


def gpu_floor(gpu: Gpu, queries: int, train: Floats) -> float:
    """One product of bytes, or one pass over the rows."""
    rate = 2 * gpu.cycles * HALVES_PER_CYCLE.get(gpu.capability, np.inf)
    return max(queries * train.size / rate, train.nbytes / gpu.bandwidth)


def time_torch(torch: Any, queries: int, train: Floats, k: int) -> float:
    """The k best of 2 q.t - |t|^2 in float16, for up to 10,000 of the queries."""
    rows = torch.randn(train.shape, device="cuda", dtype=torch.half)
    some = rows[: min(queries, 10_000)]

    def run() -> None:
        squares = rows.square().sum(dim=1)
        for block in some.split(1000):
            torch.addmm(squares, block, rows.T, beta=-1, alpha=2).topk(k)
        torch.cuda.synchronize()

    return median_seconds(run) * queries / len(some)


def title(queries: int, train: NDArray[Any], *notes: object) -> str:
    shape = f"knn {short(queries)} x {short(len(train))} x {train.shape[1]:,}"
    return ", ".join([shape, *map(str, filter(None, notes))])


def gpu_case(
    machine: Machine, gpu: Gpu, sets: Sets, k: int = 10, note: str = "", queries: int = 0
) -> Iterator[Row]:
    """With a `note` on the rows, or with a metric there, it has no peer."""
    queries = queries or len(sets[0])
    row = partial(
        Row, title(queries, sets[1], f"k = {k}", note, "GPU"), work=queries * len(sets[1])
    )
    metric = note if note == "cosine" else "euclidean"
    time = partial(time_search, machine, sets, "cuda", metric, k=k, queries=queries)
    floor = gpu_floor(gpu, queries, sets[1])
    yield row(*time(), floor=floor)
    if note:
        return
    if queries <= 16:
        yield row("gpudist, on a KnnIndex", time(index=True)[1], floor=floor / 4)
    elif gpu.capability == 90 and k == 10:
        yield row(*time(kernel="mma"), floor=floor)
    if torch := torch_on_gpu():
        yield row(f"PyTorch {torch.__version__}, inexact", time_torch(torch, queries, sets[1], k))


def write_against_itself(machine: Machine, rows: Floats) -> Sets:
    machine.write_input({"query": rows, "train": rows})
    return rows, rows


def check_tanimoto(machine: Machine, query: match2nn.Bits, train: match2nn.Bits) -> None:
    words, own = train.view(np.uint64), query[-1].view(np.uint64)
    distances = np.bitwise_count(words ^ own).sum(1) / np.bitwise_count(words | own).sum(1)
    with h5py.File(machine.result) as file:
        found = file["index"][-1]
    require(np.array_equal(found, distances.argsort(stable=True)[: len(found)]), "neighbours")


def gpu_bit_rows(machine: Machine, gpu: Gpu) -> Iterator[Row]:
    sets = match2nn.write_sets(machine, 10_000, MILLION, 256)
    for metric, check_bits in (("bits", match2nn.check), ("tanimoto", check_tanimoto)):
        kernel, seconds = machine.time_library("knn", "cuda", metric=metric, k=10)
        check_bits(machine, *sets)
        job = f"knn 10k x 1M x 2,048 bits, {metric}, GPU"
        floor = match2nn.gpu_floor(gpu, 10_000, MILLION, 256)
        yield Row(job, f"gpudist {kernel}", seconds, 1e10, floor)


def gpu_rows(machine: Machine, gpu: Gpu) -> Iterator[Row]:
    case = partial(gpu_case, machine, gpu)

    def write(columns: int, kind: str = "", size: int = MILLION) -> Sets:
        return write_sets(machine, 10_000, gaussian_rows(10_000 + size, columns, kind))

    sets = write(768)
    yield from case(sets)
    yield from case(sets, note="cosine")
    yield from case(sets, k=100)
    yield from case(sets, queries=16)
    for kind in ("clustered", "uneven"):
        yield from case(write(768, kind), note=kind)
    yield from case(write(384))
    if path := real_data("embeddings.npy"):
        sets = write_sets(machine, 10_000, np.load(path).astype(np.float32, copy=False))
        yield from case(sets, note="real")
        yield from case(sets, k=100, note="real")
    yield from case(write(1536, size=MILLION // 2))
    sets = write(128)
    yield from case(sets)
    yield from case(sets, k=1000)
    for columns, k in ((50, 15), (3, 16)):
        yield from case(write_against_itself(machine, gaussian_rows(MILLION, columns)), k)
    yield from gpu_bit_rows(machine, gpu)


def faiss_rows(row: Callable[..., Row], search: Callable[[Any], object]) -> Iterator[Row]:
    if faiss := peer("faiss"):
        faiss.omp_set_num_threads(1)
        yield row(f"FAISS {faiss.__version__}", median_seconds(partial(search, faiss)))


def cpu_case(
    machine: Machine, rows: Floats, k: int = 10, metric: str = "euclidean", note: str = ""
) -> Iterator[Row]:
    sets = write_sets(machine, 1000, rows)
    job = title(1000, sets[1], f"k = {k}", metric, note, "1 thread")
    row = partial(Row, job, work=1000 * len(sets[1]))
    yield row(*time_search(machine, sets, "cpu", metric, threads=1, k=k))
    if machine.core and machine.core.vector_bits == 512 and not note:
        yield row(*time_search(machine, sets, "cpu", metric, threads=1, k=k, avx2=True))
    # For cosine, FAISS takes the inner product (0) of rows that are normalised beforehand.
    yield from faiss_rows(row, lambda faiss: faiss.knn(*sets, k, int(metric == "euclidean")))


def cpu_bit_rows(machine: Machine, k: int) -> Iterator[Row]:
    row = partial(Row, f"knn 2k x 100k x 512 bits, k = {k}, 1 thread", work=2e8)
    sets = match2nn.write_sets(machine, 2000, 100_000)
    kernel, seconds = machine.time_library("knn", "cpu", threads=1, metric="bits", k=k)
    match2nn.check(machine, *sets)
    yield row(f"gpudist {kernel}", seconds)
    yield from faiss_rows(row, lambda faiss: faiss.knn_hamming(*sets, k))


def cpu_tree_rows(machine: Machine) -> Iterator[Row]:
    points, _ = sets = write_against_itself(machine, gaussian_rows(100_000, 3))
    row = partial(Row, title(len(points), points, "k = 16", "1 thread"), work=0)
    yield row(*time_search(machine, sets, "cpu", threads=1, k=16))
    yield row(
        f"scipy {scipy.__version__}", median_seconds(lambda: KDTree(points).query(points, 16))
    )


def cpu_rows(machine: Machine) -> Iterator[Row]:
    wide = partial(gaussian_rows, 51_000, 768)
    yield from cpu_case(machine, wide())
    yield from cpu_case(machine, wide(), metric="cosine")
    yield from cpu_case(machine, wide(), k=1000)
    for kind in ("clustered", "uneven", "duplicates"):
        yield from cpu_case(machine, wide(kind), note=kind)
    if path := real_data("embeddings.npy"):
        rows = np.load(path, mmap_mode="r")[:51_000].astype(np.float32)
        yield from cpu_case(machine, rows, note="real")
    for k in (3, 100):
        yield from cpu_bit_rows(machine, k)
    yield from cpu_tree_rows(machine)


def rows(machine: Machine) -> Iterator[Row]:
    if machine.gpu:
        yield from gpu_rows(machine, machine.gpu)
    if machine.measures_cpu:
        yield from cpu_rows(machine)
