"""Runs pairwise and knn on arrays."""

import h5py
import numpy as np


class Distances:
    def __init__(self, gpudist, folder, device):
        self.gpudist, self.folder, self.device = gpudist, folder, device
        self.log = ""

    def run(self, subcommand, query, train, *options, weights=None):
        """Without `train`, `query` is both sides. Returns the result's datasets."""
        arrays = {"query": query, "train": train, "weights": weights}
        for name, array in arrays.items():
            if array is not None:
                np.save(self.folder / f"{name}.npy", array)
                options += (f"--{name}", f"{name}.npy")
        ran = self.gpudist(subcommand, *options, "--device", self.device, "--out", "out.h5")
        self.log = ran.stderr
        with h5py.File(self.folder / "out.h5") as file:
            return {name: file[name][()] for name in file if name != "timings"}

    def pairwise(self, query, train, metric, *options, weights=None):
        options += ("--metric", metric)
        return self.run("pairwise", query, train, *options, weights=weights)["distance"]

    def knn(self, query, train, metric, k, *options, weights=None):
        result = self.run(
            "knn", query, train, "--metric", metric, "-k", k, *options, weights=weights
        )
        return result["index"], result["distance"]


def sample(rows, columns, seed, dtype=np.float64):
    """Positive values, a fifth of them replaced by 0."""
    random = np.random.default_rng(seed)
    values = random.uniform(0.1, 2, (rows, columns)) * (random.random((rows, columns)) > 0.2)
    return values.astype(dtype)
