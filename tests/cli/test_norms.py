"""Norms are right wherever they fit in a float64, whatever becomes of their powers."""

from decimal import Decimal

import numpy as np
import pytest
from distance_samples import Distances
from numpy.testing import assert_allclose


@pytest.fixture
def run(gpudist, tmp_path, device):
    return Distances(gpudist, tmp_path, device)


def norms(query, train, p, weights):
    """In decimal arithmetic, whose exponents reach a million."""

    def norm(x, y):
        columns = zip(x.tolist(), y.tolist(), weights.tolist(), strict=True)
        total = sum(Decimal(w) * abs(Decimal(a) - Decimal(b)) ** p for a, b, w in columns)
        return float(total ** (Decimal(1) / p))

    return np.array([[norm(x, y) for y in train] for x in query])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_known_values(run, dtype):
    train = np.array([[100, 50], [0.001, 0.0005], [0, 0]], dtype)
    assert_allclose(run.pairwise(train[2:], train, "minkowski(200)"), [[100, 0.001, 0]], 1e-6)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("p", "reach"), [(2, 250), (3, 250), (17, 30), (200, 4), (1000, 4)])
def test_rows_of_every_size(run, p, reach, weighted):
    random = np.random.default_rng(p)
    train = random.normal(size=(70, 5)) * 10 ** random.uniform(-reach, min(reach, 148), (70, 1))
    query = np.vstack([train[:3], train[3:9] * 1.3, np.zeros(5)])
    weights = np.array([3, 0, 0.01, 1, 40]) if weighted else None
    expected = norms(query, train, p, weights if weighted else np.ones(5))
    metric = f"minkowski({p})"
    assert_allclose(run.pairwise(query, train, metric, weights=weights), expected, 1e-12)
    index, distance = run.knn(query, train, metric, 6, weights=weights)
    assert_allclose(distance, np.sort(expected)[:, :6], 1e-12)
    assert_allclose(distance, np.take_along_axis(expected, index, 1), 1e-12)


def test_a_norm_within_an_expression(run):
    rows = np.array([[0.0, 0, 7], [100, 50, 9]])
    assert_allclose(run.pairwise(rows, None, "minkowski(200)[:2] + cityblock[2:]")[0, 1], 102)


def test_an_undefined_root_stays_undefined(run):
    assert np.isnan(run.pairwise([[0.0, 0]], [[1.0, 2]], "sqrt(cosine)")).all()
