"""Clusters spectra by DBSCAN, under a metric that weighs their shapes and their brightness."""

import numpy as np
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

from gpudist.sklearn import KNeighborsTransformer

random = np.random.default_rng(0)
kinds = random.integers(6, size=1200)
# Three shapes, each at any scale, and a last column that tells two kinds of each apart.
shapes = random.random((3, 64))[kinds // 2] + random.normal(0, 0.05, (1200, 64))
rows = np.c_[shapes * random.uniform(1, 100, (1200, 1)), random.normal(kinds % 2, 0.05)]

neighbours = KNeighborsTransformer(
    n_neighbors=100, metric="correlation[0:64] + euclidean[64:65] / 2"
)
labels = make_pipeline(neighbours, DBSCAN(eps=0.1, metric="precomputed")).fit_predict(rows)
agreement = adjusted_rand_score(kinds, labels)
print(f"{labels.max() + 1} clusters; agreement with the truth {agreement:.2f}")
