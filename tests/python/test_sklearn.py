"""KNeighborsTransformer stands in for scikit-learn's."""

import numpy as np
import pytest
from sklearn import neighbors
from sklearn.utils.estimator_checks import check_estimator

from gpudist.sklearn import KNeighborsTransformer


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_estimator_checks_pass():
    check_estimator(KNeighborsTransformer())


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("metric", [{}, {"p": 1}, {"p": 3}, {"metric": "cosine"}, {"metric": "l1"}])
def test_the_graph_is_scikit_learns(device, mode, metric):
    train, query = np.random.default_rng(0).normal(size=(2, 200, 7))
    ours = KNeighborsTransformer(mode=mode, n_neighbors=4, device=device, **metric)
    theirs = neighbors.KNeighborsTransformer(mode=mode, n_neighbors=4, **metric)
    for graph_of in lambda each: each.fit_transform(train), lambda each: each.transform(query):
        got, wanted = graph_of(ours), graph_of(theirs)
        assert (got.format, got.shape) == (wanted.format, wanted.shape)
        np.testing.assert_equal((got.indptr, got.indices), (wanted.indptr, wanted.indices))
        np.testing.assert_allclose(got.data, wanted.data, atol=1e-7)


def test_the_example_finds_the_clusters(python):
    assert python("docs/examples/cluster.py") == "6 clusters; agreement with the truth 1.00\n"
