"""The Python package: what a call costs, beside the command's compute and beside PyTorch."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import h5py
import knn
import match2nn
import numpy as np
from harness import Machine, Row, median_seconds, peer, random_rows, require, short, torch_on_gpu


def small_rows(gpudist: Any) -> Iterator[Row]:
    floats, bits = (random_rows(54, 32, dtype, 0) for dtype in (np.float32, np.uint8))
    points = gpudist.Points(floats[:20, :2].astype(float), sigma=0.1)
    calls = {
        "knn, 4 x 50 x 32": partial(gpudist.knn, floats[:4], floats[4:]),
        "match2nn, 4 x 50 x 256 bits": partial(gpudist.match2nn, bits[:4], bits[4:]),
        "pairwise, 4 x 50 x 32": partial(gpudist.pairwise, floats[:4], floats[4:]),
        "expdist, 20 x 20": partial(gpudist.expdist, points, points),
        "lasso, 54 x 32": partial(gpudist.lasso, floats),
    }
    for job, call in calls.items():
        yield Row(f"{job}, CPU", "gpudist from Python", median_seconds(call), 0)


def tensor_rows(
    machine: Machine, torch: Any, job: str, call: Callable[..., Any], *command: str
) -> Iterator[Row]:
    """The input is in `machine.source`."""
    machine.time_command(*command, "--device=cuda")
    with h5py.File(machine.source) as given, h5py.File(machine.result) as file:
        query, train = (torch.from_numpy(given[side][:]).cuda() for side in ("query", "train"))
        require(np.array_equal(call(query, train).index.cpu(), file["index"][:]), "neighbours")
        job = f"{job}, {short(len(query))} x {short(len(train))} x {train.shape[1]}, GPU"
        yield Row(job, "the command's compute", file["timings/compute"][()], 0)
    yield Row(job, "gpudist on tensors, whole call", median_seconds(partial(call, query, train)), 0)


def step_rows(torch: Any, gpudist: Any, shape: tuple[int, ...]) -> Iterator[Row]:
    repeats, strength = 20, 1e-6

    def plain(w: Any) -> None:
        norms = torch.linalg.vector_norm(w, dim=tuple(range(1, w.ndim)), keepdim=True)
        w.mul_((1 - strength / norms).clamp_(min=0))

    def repeated(step: Callable[[Any], object], w: Any) -> None:
        for _ in range(repeats):
            step(w)
        torch.cuda.synchronize()

    ours = partial(gpudist.torch.prox_, groups="rows", lambda_=strength)
    w = torch.randn(shape, device="cuda")
    wanted = w.clone()
    plain(wanted)
    require(torch.allclose(ours(w), wanted), "weights")
    for runner, step in ("gpudist.torch.prox_", ours), (f"PyTorch {torch.__version__}", plain):
        seconds = median_seconds(partial(repeated, step, w)) / repeats
        yield Row(f"the step by rows, {' x '.join(map(str, shape))}, GPU", runner, seconds, 0)


def rows(machine: Machine) -> Iterator[Row]:
    sys.path.insert(0, str(machine.build / "python"))
    if not (gpudist := peer("gpudist")):
        return
    yield from small_rows(gpudist)
    if not (machine.gpu and (torch := torch_on_gpu()) and peer("gpudist.torch")):
        return
    knn.write_sets(machine, 10_000, knn.gaussian_rows(1_010_000, 768))
    for metric in "euclidean", "cosine":
        call = partial(gpudist.knn, metric=metric)
        yield from tensor_rows(machine, torch, f"knn {metric}", call, "knn", "--metric", metric)
    for size in 100_000, 1_000_000:
        match2nn.write_sets(machine, size, size)
        yield from tensor_rows(machine, torch, "match2nn", gpudist.match2nn, "match2nn")
    for shape in (256, 256, 3, 3), (768, 3072), (4096, 4096), (16384, 16384):
        yield from step_rows(torch, gpudist, shape)
