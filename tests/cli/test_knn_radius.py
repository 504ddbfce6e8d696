import h5py
import numpy as np
import pytest
from distance_samples import Distances, sample
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist


@pytest.fixture
def run(gpudist, tmp_path, device):
    return Distances(gpudist, tmp_path, device)


def assert_within(result, matrix, radius, k=None):
    lists = [np.argsort(row, stable=True)[: np.count_nonzero(row <= radius)][:k] for row in matrix]
    assert_array_equal(result["offsets"], np.cumsum([0, *map(len, lists)]))
    assert_array_equal(result["index"], np.hstack(lists))
    distances = [row[found] for row, found in zip(matrix, lists, strict=True)]
    assert_allclose(result["distance"], np.hstack(distances), 1e-12, 1e-14)


@pytest.mark.parametrize(
    ("metric", "columns"), [("euclidean", 3), ("euclidean", 40), ("cosine", 40), ("cityblock", 9)]
)
def test_lists_of_every_length(run, metric, columns):
    query, train = sample(60, columns, 1), sample(2500, columns, 2)
    matrix = cdist(query, train, metric)
    for share in (0.0005, 0.2):
        radius = np.quantile(matrix, share)
        options = "--metric", metric, "--radius", radius
        assert_within(run.run("knn", query, train, *options), matrix, radius)
    assert_within(run.run("knn", query, train, *options, "-k", 40), matrix, radius, 40)
    assert_within(run.run("knn", query, train, *options, "--memory-limit", "1M"), matrix, radius)


def test_the_radius_itself_is_within(run):
    grid = np.mgrid[:9, :9].reshape(2, -1).T.astype(np.float32)
    matrix = cdist(grid, grid)
    for radius in (-1, 0, 5):
        assert_within(run.run("knn", grid, None, "--radius", radius), matrix, radius)
    np.fill_diagonal(matrix, np.inf)
    assert_within(run.run("knn", grid, None, "--radius", 1, "--exclude-self"), matrix, 1)


def test_csv_and_shards(gpudist, tmp_path):
    np.save(tmp_path / "a.npy", [[0.0], [9], [1], [20]])
    job = "knn", "--in", "a.npy", "--radius", 8, "--exclude-self"
    lines = ["query,rank,train,distance", "0,0,2,1.0", "1,0,2,8.0", "2,0,0,1.0", "2,1,1,8.0"]
    assert gpudist(*job).stdout.splitlines() == lines
    gpudist(*job, "--out", "whole.h5")
    for part in range(3):
        gpudist(*job, "--shard", f"{part}/3", "--out", f"{part}.h5")
    gpudist("merge", "2.h5", "0.h5", "1.h5", "--out", "merged.h5")
    gpudist("compare", "whole.h5", "merged.h5")
    with h5py.File(tmp_path / "merged.h5") as file:
        assert file["offsets"][:].tolist() == [0, 1, 2, 4, 4]
    assert gpudist("merge", "2.h5", "0.h5", "1.h5").stdout.splitlines() == lines


@pytest.mark.sweep
def test_a_hopeless_radius(harmless, tmp_path):
    np.save(tmp_path / "a.npy", sample(2_000_000, 1, 1, np.float16))
    job = "knn", "--in", "a.npy", "--radius", 9, "--out", "out.h5", "--device", "cpu"
    assert "lower --radius" in harmless(*job, "--memory-limit", "1M")
    assert " free" in harmless(*job, status=1)


def test_memory_stays_within_the_limit(peak_memory, tmp_path):
    np.save(tmp_path / "a.npy", sample(3000, 4, 1))
    job = "knn", "--in", "a.npy", "--device", "cpu", "--memory-limit", "16M", "-q"
    small = peak_memory(*job, "--radius", 0, "--out", "few.h5")
    assert peak_memory(*job, "--radius", 9, "--out", "all.h5") < small + 2**24
    with h5py.File(tmp_path / "all.h5") as file:
        assert file["offsets"][-1] == 3000**2
