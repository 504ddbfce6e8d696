"""match2nn on random 512-bit descriptors, beside PyTorch, FAISS and OpenCV."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import h5py
import numpy as np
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

BYTES = 64
BITS = 8 * BYTES
# 1-bit multiply-adds in a cycle of one multiprocessor: by its tensor cores, or else by popcount.
BITS_PER_CYCLE = {80: 16384, 86: 8192, 87: 16384, 89: 8192, 90: 32768}
POPCOUNT_BITS_PER_CYCLE = 16 * 32

Bits = NDArray[np.uint8]


def write_sets(machine: Machine, queries: int, rows: int, width: int = BYTES) -> tuple[Bits, Bits]:
    query, train = random_rows(queries, width, np.uint8, 1), random_rows(rows, width, np.uint8, 2)
    machine.write_input({"query": query, "train": train})
    return query, train


def check(machine: Machine, query: Bits, train: Bits) -> None:
    with h5py.File(machine.result) as file:
        for row in (0, len(query) - 1):
            distances = np.bitwise_count((train ^ query[row]).view(np.uint64)).sum(1, np.uint16)
            found = file["index"][row]
            require(
                np.array_equal(found, distances.argsort(stable=True)[: len(found)]), "neighbours"
            )


def time_search(
    machine: Machine, sets: tuple[Bits, Bits], device: str, **where: object
) -> tuple[str, float]:
    timed = machine.time_library("match2nn", device, **where)
    check(machine, *sets)
    return timed


def title(queries: int, rows: int, where: str) -> str:
    return f"match2nn {short(queries)} x {short(rows)}, {where}"


def gpu_floor(gpu: Gpu, queries: int, rows: int, width: int = BYTES) -> float:
    rate = gpu.cycles * BITS_PER_CYCLE.get(gpu.capability, POPCOUNT_BITS_PER_CYCLE)
    return max(queries * rows * 8 * width / rate, (queries + rows) * width / gpu.bandwidth)


def time_torch(torch: Any, queries: int, rows: int) -> float:
    """Bits as +-1 in float16, where the product is exact; unpacking them is not timed."""
    query, train = (
        torch.randint(0, 2, (count, BITS), device="cuda", dtype=torch.half) * 2 - 1
        for count in (queries, rows)
    )

    def run() -> None:
        for block in query.split(max(1, 2**30 // rows)):
            scores = block @ train.T
            best = scores.max(dim=1, keepdim=True)
            scores.scatter_(1, best.indices, -BITS - 1).max(dim=1)
        torch.cuda.synchronize()

    return median_seconds(run)


def gpu_rows(machine: Machine, gpu: Gpu) -> Iterator[Row]:
    torch = torch_on_gpu()
    baselines = ["mma", "popcount"] if gpu.capability >= 80 else []
    for queries, rows in ((100_000, 100_000), (10_000, 10_000), (100, 10_000_000)):
        row = partial(Row, title(queries, rows, "GPU"), work=queries * rows)
        time = partial(time_search, machine, write_sets(machine, queries, rows), "cuda")
        chosen, seconds = time()
        floor = gpu_floor(gpu, queries, rows)
        yield row(f"gpudist {chosen}", seconds, floor=floor)
        for kernel in baselines:
            if kernel != chosen:
                yield row(f"gpudist {kernel}", time(kernel=kernel)[1], floor=floor)
        if torch:
            yield row(f"PyTorch {torch.__version__}", time_torch(torch, queries, rows))


def gpu_width_rows(machine: Machine, gpu: Gpu, size: int, width: int) -> Iterator[Row]:
    row = partial(
        Row,
        title(size, size, f"{8 * width:,} bits, GPU"),
        work=size**2,
        floor=gpu_floor(gpu, size, size, width),
    )
    sets = write_sets(machine, size, size, width)
    for where in [{}, {"kernel": "mma"}][: 1 + (gpu.capability == 90)]:
        kernel, seconds = time_search(machine, sets, "cuda", **where)
        yield row(f"gpudist {kernel}", seconds)


def cpu_rows(machine: Machine, size: int, threads: int) -> Iterator[Row]:
    where = "1 thread" if threads == 1 else f"{threads} threads"
    row = partial(Row, title(size, size, where), work=size * size)
    query, train = write_sets(machine, size, size)
    kernel, seconds = time_search(machine, (query, train), "cpu", threads=threads)
    floor = None
    if core := machine.core:
        # Half of a query's bits are set, and each costs one carry-save adder per vector of rows.
        adder = 2 if core.vector_bits == 512 else 5
        floor = size * size * BITS / 2 * adder / core.vector_bits / core.logic_rate / threads
    yield row(f"gpudist {kernel}", seconds, floor=floor)

    if faiss := peer("faiss"):
        faiss.omp_set_num_threads(threads)
        index = faiss.IndexBinaryFlat(BITS)
        index.add(train)
        ways = (partial(index.search, query, 2), partial(faiss.knn_hamming, query, train, 2))
        yield row(f"FAISS {faiss.__version__}", min(map(median_seconds, ways)))
    if cv2 := peer("cv2"):
        cv2.setNumThreads(threads)
        run = partial(
            cv2.batchDistance, src2=train, dtype=cv2.CV_32S, normType=cv2.NORM_HAMMING, K=2
        )
        yield row(*sampled(f"OpenCV {cv2.__version__}", 8, run, query))


def rows(machine: Machine) -> Iterator[Row]:
    if machine.gpu:
        yield from gpu_rows(machine, machine.gpu)
        for width in (32, 256):
            yield from gpu_width_rows(machine, machine.gpu, 300_000, width)
    if machine.measures_cpu:
        yield from cpu_rows(machine, 10_000, 1)
    if machine.measures_cpu and machine.threads > 1:
        yield from cpu_rows(machine, 20_000, machine.threads)
