"""featmatch on images of 8,192 x 128, beside PyTorch, FAISS and OpenCV."""

from collections.abc import Iterator
from functools import partial
from math import comb
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from harness import (
    Gpu,
    Machine,
    Row,
    in_parallel,
    median_seconds,
    peer,
    real_data,
    require,
    sampled,
    torch_on_gpu,
)
from numpy.typing import NDArray

ROWS = 8192
COLUMNS = 128
SHARED = ROWS // 10
# float16 multiply-adds in a cycle of one multiprocessor's tensor cores; bytes go twice as fast.
HALVES_PER_CYCLE = {80: 1024, 86: 256, 87: 1024, 89: 256, 90: 2048}
RULES: dict[str, dict[str, object]] = {
    "ratio": {},
    "nearest": {"nearest": True},
    "mutual": {"mutual": True},
}

Images = NDArray[Any]  # images x ROWS x COLUMNS


def random_images(count: int, dtype: type, rows: int = ROWS, columns: int = COLUMNS) -> Images:
    """A tenth of each image's rows are noisy views of the same features, and pass the ratio."""
    shared = rows // 10
    features = np.random.default_rng(1).standard_normal((shared, columns), np.float32)
    images: Images = np.empty((count, rows, columns), dtype)

    def draw(image: int) -> None:
        random = np.random.default_rng([2, image])
        values = random.standard_normal((rows, columns), np.float32)
        values[:shared] = 0.95 * features + 0.3 * values[:shared]
        images[image] = random.permutation(
            (40 * values + 128).clip(0, 255) if dtype is np.uint8 else values
        )

    in_parallel(draw, count)
    return images


def write_collection(path: Path, images: Images) -> None:
    with h5py.File(path, "w") as file:
        file["descriptors"] = images.reshape(-1, images.shape[2])
        file["offsets"] = images.shape[1] * np.arange(len(images) + 1)


def check_last_pair(machine: Machine, images: Images, rule: str) -> None:
    """Some of its queries, against NumPy in float64."""
    a, b = images[-2:].astype(np.float64)

    def choose(row: NDArray[np.float64], rows: NDArray[np.float64]) -> int:
        distances = np.linalg.norm(rows - row, axis=1)
        first, second = np.partition(distances, 1)[:2]
        return int(distances.argmin()) if rule == "nearest" or first < 0.8 * second else -1

    with h5py.File(machine.result) as file:
        found = dict(file["matches"][file["offsets"][-2] :].tolist())
    for query in [*range(0, len(a), 400), *list(found)[:10]]:
        match = choose(a[query], b)
        if rule == "mutual" and match >= 0 and choose(b[match], a) != query:
            match = -1
        require(found.get(query, -1) == match, "matches")


def root_sift_images(count: int, path: Path) -> Images:
    """Real RootSIFT. The views are small, so each image reorders the cells and directions of its
    rows, in its own ways except for the shared tenth; that keeps the distances within a view."""
    with h5py.File(path) as file:
        sift = np.vstack([view[:] for view in file["sift_f32"].values()])
    roots = np.sqrt(sift / sift.sum(axis=1, keepdims=True)).reshape(-1, 16, 8)
    images: Images = np.empty((count, ROWS, COLUMNS), np.float32)

    def draw(image: int) -> None:
        random = np.random.default_rng(image)
        parts = [roots[:SHARED] * random.uniform(0.8, 1.2, (SHARED, 16, 8))]
        while sum(map(len, parts)) < ROWS:
            parts.append(roots[:, random.permutation(16)][:, :, random.permutation(8)])
        values = np.vstack(parts)[:ROWS].reshape(ROWS, COLUMNS)
        images[image] = random.permutation(values / np.linalg.norm(values, axis=1, keepdims=True))

    in_parallel(draw, count)
    return images


def collections(count: int) -> Iterator[tuple[str, Images]]:
    yield "uint8", random_images(count, np.uint8)
    yield "float32", random_images(count, np.float32)
    if path := real_data("descriptors/plain.h5"):
        yield "RootSIFT", root_sift_images(count, path)


def time_rules(
    machine: Machine, images: Images, device: str, **where: object
) -> Iterator[tuple[str, str, float]]:
    """Each rule, its kernel, and the seconds for each pair when all pairs are matched."""
    write_collection(machine.source, images)
    for rule, tests in RULES.items():
        kernel, seconds = machine.time_library("featmatch", device, **where, **tests)
        check_last_pair(machine, images, rule)
        yield rule, f"gpudist {kernel}", seconds / comb(len(images), 2)


def time_torch(torch: Any, images: Images, dtype: Any) -> float:
    """The two best of |t|^2 - 2 q.t, which is not exact; the ratio test is not timed."""
    query, train = (torch.from_numpy(image).cuda().float() for image in images[:2])
    query, train = ((rows / train.abs().max()).to(dtype) for rows in (query, train))

    def run() -> None:
        scores = torch.addmm(train.square().sum(dim=1), query, train.T, alpha=-2)
        best = scores.min(dim=1, keepdim=True)
        scores.scatter_(1, best.indices, torch.inf).min(dim=1)
        torch.cuda.synchronize()

    return median_seconds(run)


def gpu_rows(machine: Machine, gpu: Gpu) -> Iterator[Row]:
    torch = torch_on_gpu()
    for kind, images in collections(128):
        floor = None
        if per_cycle := HALVES_PER_CYCLE.get(gpu.capability):
            floor = ROWS**2 * COLUMNS / (2 * gpu.cycles * per_cycle)
        for rule, runner, seconds in time_rules(machine, images, device="cuda"):
            row = partial(Row, f"featmatch {kind} {rule}, a pair, GPU", work=ROWS**2)
            yield row(runner, seconds, floor=floor)
            if torch and rule == "ratio":
                for dtype in (torch.float32, torch.float16):
                    yield row(
                        f"PyTorch {torch.__version__} {dtype}", time_torch(torch, images, dtype)
                    )


def gpu_wide_row(machine: Machine, count: int, columns: int) -> Row:
    images = random_images(count, np.float32, 4096, columns)
    write_collection(machine.source, images)
    kernel, seconds = machine.time_library("featmatch", "cuda", mutual=True)
    check_last_pair(machine, images, "mutual")
    job = f"featmatch {count} images of 4,096 x {columns} float32, mutual, GPU"
    return Row(job, f"gpudist {kernel}", seconds, comb(count, 2) * 4096**2)


def cpu_peers(images: Images) -> Iterator[tuple[str, float]]:
    """Both search in float32, which is OpenCV's faster type and the only one of FAISS."""
    query, train = images[:2].astype(np.float32)
    if faiss := peer("faiss"):
        faiss.omp_set_num_threads(1)
        yield sampled(
            f"FAISS {faiss.__version__}", 4, lambda some: faiss.knn(some, train, 2), query
        )
    if cv2 := peer("cv2"):
        cv2.setNumThreads(1)
        run = partial(cv2.batchDistance, src2=train, dtype=cv2.CV_32F, normType=cv2.NORM_L2, K=2)
        yield sampled(f"OpenCV {cv2.__version__}", 32, run, query)


def cpu_rows(machine: Machine) -> Iterator[Row]:
    for kind, images in collections(2):
        for rule, runner, seconds in time_rules(machine, images, device="cpu", threads=1):
            row = partial(Row, f"featmatch {kind} {rule}, a pair, 1 thread", work=ROWS**2)
            yield row(runner, seconds)
            if rule != "ratio":
                continue
            if machine.core and machine.core.vector_bits == 512:
                yield row(*next(time_rules(machine, images, "cpu", threads=1, avx2=True))[1:])
            yield from (row(*timed) for timed in cpu_peers(images))


def rows(machine: Machine) -> Iterator[Row]:
    if machine.measures_cpu:
        yield from cpu_rows(machine)
    if machine.gpu:
        yield from gpu_rows(machine, machine.gpu)
        yield gpu_wide_row(machine, 300, 256)
        yield gpu_wide_row(machine, 100, 512)
