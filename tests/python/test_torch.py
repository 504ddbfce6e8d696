"""Tensors go in and come out, and gpudist.torch has the right derivatives."""

import re

import numpy as np
import pytest
import torch

import gpudist
from gpudist.torch import expdist, group_lasso, prox_

RANDOM = np.random.default_rng(0)
FLOATS = RANDOM.normal(size=(1501, 37)).astype(np.float32)
BITS = RANDOM.integers(0, 256, (1501, 61), np.uint8)
BITS[1:200] = BITS[701:900] ^ 1
JOBS = {
    "knn": lambda rows, **where: gpudist.knn(rows(FLOATS)[1:300], rows(FLOATS)[301:], **where),
    "self": lambda rows, **where: gpudist.knn(
        rows(np.tile(FLOATS[:9], (4, 1))), k=40, exclude_self=True, precision="float32", **where
    ),
    "passes": lambda rows, **where: gpudist.knn(
        rows(FLOATS), k=50, exclude_self=True, memory_limit="2M", **where
    ),
    "3d": lambda rows, **where: gpudist.knn(rows(FLOATS[:, :3].copy())[1:], **where),
    "cosine": lambda rows, **where: gpudist.knn(rows(FLOATS)[1:], metric="cosine", **where),
    "weighted": lambda rows, **where: gpudist.knn(
        rows(FLOATS), metric="correlation", weights=rows(abs(FLOATS[0])), **where
    ),
    "float16": lambda rows, **where: gpudist.knn(rows(FLOATS.astype(np.float16))[1:], **where),
    "strided": lambda rows, **where: gpudist.knn(rows(FLOATS)[:, ::2], radius=4, **where),
    "bits": lambda rows, **where: gpudist.knn(rows(BITS)[1:], metric="bits", **where),
    "index": lambda rows, **where: gpudist.Index(rows(FLOATS), **where).knn(rows(FLOATS)[1:9]),
    "hamming": lambda rows, **where: gpudist.match2nn(rows(BITS)[1:701], rows(BITS)[701:], **where),
    "aligned": lambda rows, **where: gpudist.match2nn(
        *[rows(BITS[:, :32].copy().ravel())[1:32001].reshape(-1, 32)] * 2, **where
    ),
    "mutual": lambda rows, **where: gpudist.match2nn(
        rows(BITS)[:701], rows(BITS)[701:], mutual=True, **where
    ),
    "l2": lambda rows, **where: gpudist.match2nn(rows(FLOATS)[1:], rows(FLOATS)[:700], **where),
    "one row": lambda rows, **where: gpudist.match2nn(rows(FLOATS), rows(FLOATS)[:1], **where),
    "no rows": lambda rows, **where: gpudist.knn(rows(FLOATS)[:0], rows(FLOATS), **where),
    "pairwise": lambda rows, **where: gpudist.pairwise(rows(FLOATS)[1:], rows(FLOATS), **where),
    "extremes": lambda rows, **where: gpudist.pairwise(
        rows(FLOATS[:50] * np.float32(1e30)), **where
    ),
    "featmatch": lambda rows, **where: gpudist.featmatch(
        [rows(BITS)[:701], rows(BITS)[701:]], **where
    ),
    "expdist": lambda rows, **where: gpudist.expdist(
        rows(FLOATS)[:, :2], rows(FLOATS)[:, 2:4], sigma=1, poses=rows(FLOATS)[:2, :3], **where
    ),
    "lasso": lambda rows, **where: gpudist.lasso(rows(FLOATS)[1:], prox=True, lambda_=30, **where),
}


@pytest.mark.parametrize("job", JOBS)
def test_tensors_give_tensors_with_the_same_bits(device, job):
    wanted = JOBS[job](np.asarray, device=device)
    got = JOBS[job](lambda rows: torch.from_numpy(rows).to(device), device=device)
    assert sorted(got.datasets) == sorted(wanted.datasets)
    for name, value in wanted.datasets.items():
        if isinstance(value, np.ndarray):
            assert got[name].device.type == device
            np.testing.assert_array_equal(got[name].cpu(), value, strict=True)
    assert got.summary.split(";")[0] == wanted.summary.split(";")[0]


def test_bad_values_are_found_in_tensors(device):
    rows = torch.from_numpy(FLOATS.copy()).to(device)
    rows[700] = 0
    with pytest.warns(RuntimeWarning, match="undefined"):
        gpudist.knn(rows, metric="cosine")
    rows[900, 3] = torch.inf
    with pytest.raises(gpudist.InputError, match="row 900: infinity"):
        gpudist.knn(rows)


def test_bfloat16_and_parameters(device):
    w = torch.nn.Parameter(torch.from_numpy(FLOATS).to(device).bfloat16())
    shrunk = gpudist.lasso(w, lambda_=30, prox=True).weights
    assert torch.equal(shrunk, prox_(w.detach().clone(), lambda_=30))
    assert torch.equal(gpudist.knn(w).index, gpudist.knn(w.float()).index)


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_jobs_wait_for_the_callers_stream(device):
    wanted = gpudist.knn(FLOATS).index
    rows = torch.from_numpy(FLOATS).cuda()
    gpudist.knn(rows)
    late = torch.zeros_like(rows)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        np.testing.assert_array_equal(gpudist.knn(late.copy_(rows)).index.cpu(), wanted)
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        for keywords in {}, {"radius": 5}:
            got = gpudist.knn(cupy.asfortranarray(cupy.asarray(FLOATS)), **keywords).index
            np.testing.assert_array_equal(got.get(), gpudist.knn(FLOATS, **keywords).index)


def doubles(device, *shape):
    return torch.tensor(RANDOM.uniform(0.5, 1.5, shape), device=device, requires_grad=True)


@pytest.mark.parametrize("groups", ["rows", "columns", "channels", "block:2x5"])
def test_the_penalty_and_the_step_are_the_jobs(device, groups):
    w = doubles(device, 5, 3, 2, 2)
    problem = {"groups": groups, "lambda_": 0.9, "group_weights": "sqrt-size"}
    assert torch.autograd.gradcheck(lambda w: 3 * group_lasso(w, **problem), w)
    wanted = gpudist.lasso(w, prox=True, l1=0.1, **problem)
    assert group_lasso(w, **problem).item() == wanted.penalty
    for given in w.detach().clone(), w.detach().clone(memory_format=torch.channels_last):
        assert prox_(given, l1=0.1, **problem) is given
        assert torch.equal(given, wanted.weights)


def test_autograd_notices_the_step():
    w = doubles("cpu", 3, 3)
    loss = w.square().sum()
    prox_(w)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize(
    ("spreads", "settings"),
    [
        (("point", "point"), {}),
        (("point", "point"), {"formula": "fusion2d", "normalize": "count"}),
        (("point", "axis"), {"formula": "fusion3d", "normalize": "self"}),
        (("full", "axial"), {"formula": "fusion2d"}),
        (("point", "full"), {"formula": "gauss", "width": 0.7}),
    ],
)
def test_the_cost_is_the_jobs_and_has_its_derivatives(device, dimensions, spreads, settings):
    shapes = {"point": (), "axis": (dimensions,), "axial": (2,), "full": (dimensions, dimensions)}
    given = [doubles(device, 4 * dimensions - 5)]
    for count, spread in zip((9, 4), spreads, strict=True):
        given += [doubles(device, count, dimensions), doubles(device, count, *shapes[spread])]

    def side(points, values):
        if values.ndim < 3:
            return gpudist.Points(points, sigma=values)
        return gpudist.Points(
            points, covariance=values @ values.mT + torch.eye(dimensions, device=device)
        )

    def cost(pose, *rest):
        return expdist(side(*rest[:2]), side(*rest[2:]), pose, **settings)

    wanted = gpudist.expdist(side(*given[1:3]), side(*given[3:]), poses=given[0][None], **settings)
    assert cost(*given).item() == pytest.approx(wanted.cost.item(), rel=1e-12)
    assert torch.autograd.gradcheck(cost, given, fast_mode=True)


def test_many_poses_many_points_and_nan(device):
    a, b = (gpudist.Points(30 * doubles(device, count, 2), sigma=0.3) for count in (1003, 700))
    poses = doubles(device, 3, 3).detach().div(9).requires_grad_()
    wanted = gpudist.expdist(a, b, poses=poses, gradient=True)
    cost = expdist(a, b, poses)
    cost.sum().backward()
    torch.testing.assert_close((cost, poses.grad), (wanted.cost, wanted.gradient))
    assert expdist(a, b, poses[0] * torch.nan).isnan()
    assert expdist(a, gpudist.Points(b.points[:0], sigma=1), normalize="self") == 0


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_a_step_waits_for_nothing(device):
    w, pose = doubles(device, 300, 200), doubles(device, 7)
    a, b = (gpudist.Points(doubles(device, 50, 3), sigma=doubles(device, 50, 3)) for _ in "ab")

    def step(w):
        loss = group_lasso(w, groups="rows") + expdist(a, b, pose)
        return loss, *torch.autograd.grad(loss, (w, pose)), prox_(w.detach().clone())

    wanted = step(w)
    torch.cuda.synchronize()
    with torch.cuda.stream(side := torch.cuda.Stream()):
        step(w * 2)
        torch.cuda._sleep(2 * 10**9)
        got = step(w * 1)
        assert not side.query()
    side.synchronize()
    torch.testing.assert_close(got, wanted, rtol=0, atol=0)


@pytest.mark.parametrize(
    "call",
    [
        lambda: prox_(torch.ones(3, 3, dtype=torch.int32)),
        lambda: prox_(torch.ones(0, 3)),
        lambda: prox_(torch.ones(3, 3), lambda_=-1),
        lambda: prox_(torch.ones(3, 3), groups="block:0x1"),
        lambda: prox_(torch.ones(3, 3, device="meta")),
        lambda: prox_(torch.ones(3, 3).to_sparse()),
        lambda: prox_(np.ones((3, 3))),
        lambda: group_lasso(torch.ones(3, 3), groups="filters"),
        lambda: expdist(torch.ones(3, 2), torch.ones(3, 2)),
        lambda: expdist(*[gpudist.Points(torch.ones(3, 2), sigma=torch.ones(4))] * 2),
        lambda: expdist(*[gpudist.Points(torch.ones(3, 2), sigma=1)] * 2, torch.ones(7)),
        lambda: gpudist.knn(torch.ones(3, 3, device="meta")),
        lambda: gpudist.knn(torch.ones(3, 3).to(torch.float8_e5m2)),
    ],
)
def test_bad_tensors_are_refused(call):
    with pytest.raises(gpudist.InputError):
        call()


@pytest.mark.sweep
def test_the_example_zeroes_filters(python):
    zero, _, right = map(int, re.findall(r"\d+", python("docs/examples/prune.py")))
    assert 8 <= zero < 32
    assert right > 85
