"""gpudist's neighbours for scikit-learn's t-SNE and DBSCAN, for UMAP and for scanpy."""

from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from . import Index, InputError
from ._arrays import Array

_ALIASES = {"l1": "cityblock", "manhattan": "cityblock", "l2": "euclidean"}
_TYPES = [np.float64, np.float32, np.uint8]


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The sparse graph of each row's nearest neighbours, as scikit-learn's class of this name.

    `metric` is any of gpudist's, or an expression, and `weights` are its `w`. In the mode
    `distance` a row has `n_neighbors + 1` entries, as a fitted row is its own nearest.

    >>> from gpudist.sklearn import KNeighborsTransformer
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0.0], [1.0], [5.0]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 4., 0.]])
    """

    def __init__(
        self,
        *,
        mode: Literal["distance", "connectivity"] = "distance",
        n_neighbors: int = 5,
        metric: str = "minkowski",
        p: float = 2,
        weights: Array = None,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.p = p
        self.weights = weights
        self.device = device
        self.n_jobs = n_jobs

    def fit(self, X: Array, y: object = None) -> Self:  # noqa: N803
        if self.mode not in ("distance", "connectivity"):
            raise InputError(f"mode must be 'distance' or 'connectivity', not {self.mode!r}")
        self._rows = validate_data(self, X, dtype=_TYPES)
        self.n_samples_fit_ = self._n_features_out = len(self._rows)
        minkowski = {1: "cityblock", 2: "euclidean", np.inf: "chebyshev"}.get(self.p)
        aliases = _ALIASES | {"minkowski": minkowski or f"minkowski({self.p})"}
        self.effective_metric_ = aliases.get(self.metric, self.metric)
        self._index = self._new_index()
        return self

    def transform(self, X: Array) -> sparse.csr_matrix:  # noqa: N803
        check_is_fitted(self)
        k = self.n_neighbors + (self.mode == "distance")
        if not 0 < self.n_neighbors <= k <= self.n_samples_fit_:
            raise InputError(
                f"expected 1 <= n_neighbors <= n_samples_fit, but n_neighbors = {k} "
                f"and n_samples_fit = {self.n_samples_fit_}"
            )
        found = self._index.knn(validate_data(self, X, dtype=_TYPES, reset=False), k=k)
        values = found.distance if self.mode == "distance" else np.ones(found.index.shape)
        entries = values.ravel(), found.index.ravel(), np.arange(0, values.size + 1, k)
        return sparse.csr_matrix(entries, shape=(len(values), self.n_samples_fit_))

    def _new_index(self) -> Index:
        return Index(
            self._rows,
            metric=self.effective_metric_,
            weights=self.weights,
            device=self.device,
            threads=self.n_jobs if (self.n_jobs or 0) > 0 else None,
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_index"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_rows" in state:
            self._index = self._new_index()
