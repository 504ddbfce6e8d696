import h5py
import numpy as np
import pytest
from distance_samples import Distances, sample
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist


@pytest.fixture
def run(gpudist, tmp_path, device):
    return Distances(gpudist, tmp_path, device)


def assert_nearest(found, matrix, k):
    order = np.argsort(matrix, axis=1, kind="stable")[:, :k]
    assert_array_equal(found[0], order)
    assert_allclose(found[1], np.take_along_axis(matrix, order, 1), 1e-12, 1e-14)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine", "correlation", "canberra"])
def test_agrees_with_scipy_under_any_limit(run, metric, weighted):
    query, train = sample(9, 20, 1, np.float32), sample(700, 20, 2, np.float32)
    weights = sample(1, 20, 3)[0] if weighted else None
    found = run.knn(query, train, metric, 12, weights=weights)
    assert_nearest(found, cdist(np.float64(query), np.float64(train), metric, w=weights), 12)
    limited = run.knn(query, train, metric, 12, "--memory-limit", "64K", weights=weights)
    assert_array_equal(limited, found)


@pytest.mark.parametrize(("scale", "shift"), [(1, 1000), (1e-24, 0), (1e20, 0)])
def test_float32_gives_the_float64_neighbours(run, scale, shift):
    rows = np.float32(np.random.default_rng(1).random((3000, 16)) * scale + shift)
    assert_nearest(run.knn(rows[:50], rows[50:], "l2", 5), cdist(rows[:50], rows[50:]), 5)


def test_ties_and_the_last_row(run):
    train = sample(1025, 8, 1, np.float32)
    train[900] = train[7]
    index, distance = run.knn(train[[7, 1024]], train, "euclidean", 2)
    assert (*index[0], index[1, 0]) == (7, 900, 1024)
    assert_array_equal(distance[0], 0)


def test_any_k(run):
    query, train = sample(3, 9, 1), sample(6000, 9, 2)
    assert_nearest(run.knn(query, train, "dot", 5000), -query @ train.T, 5000)
    for rows in (0, 4):
        index, distance = run.knn(query, train[:rows], "euclidean", 6)
        assert_array_equal(np.sort(index[:, :rows]), np.tile(np.arange(rows), (3, 1)))
        assert_array_equal(index[:, rows:], -1)
        assert_array_equal(distance[:, rows:], np.inf)


def test_undefined_distances_rank_last(run):
    train = np.array([[0, 0], [-1, 0], [0, 0], [1, 0]], float)
    index, distance = run.knn(train[3:], train, "cosine", 5)
    assert_array_equal(index, [[3, 1, 0, 2, -1]])
    assert_array_equal(distance, [[0, 2, np.nan, np.nan, np.inf]])
    run.knn(train[3:], train, "cosine", 1)
    assert run.log.count("warning") == 1


@pytest.mark.parametrize("k", [1, 2, 7])
def test_bits_with_and_without_self(run, k):
    rows = np.random.default_rng(1).integers(0, 256, (200, 5), np.uint8)
    rows[:10] = rows[0]
    bits = np.unpackbits(rows, axis=1)
    matrix = cdist(bits, bits, "cityblock")
    assert_nearest(run.knn(rows, None, "bits", k), matrix, k)
    np.fill_diagonal(matrix, np.inf)
    assert_nearest(run.knn(rows, None, "bits", k, "--exclude-self"), matrix, k)


@pytest.mark.parametrize("metric", ["tanimoto", "dice", "hamming", "russellrao", "rogerstanimoto"])
def test_packed_bits_as_booleans(run, metric):
    random = np.random.default_rng(1)
    bits = random.random((900, 264)) < random.uniform(0.02, 0.5, (900, 1))
    packed = np.packbits(bits, axis=1)
    matrix = cdist(bits[:40], bits, "jaccard" if metric == "tanimoto" else metric)
    options = () if metric == "tanimoto" else ("--packed", "yes")
    assert_nearest(run.knn(packed[:40], packed, metric, 9, *options), matrix, 9)
    assert_allclose(run.pairwise(packed[:40], packed, metric, *options), matrix, 1e-6)


def test_repeated_train(run, refused, tmp_path):
    parts = [
        sample(70, 5, 1, np.float16),
        sample(0, 5, 2),
        np.arange(50, dtype="u1").reshape(-1, 5),
    ]
    options = []
    for number, part in enumerate([*parts, sample(4, 6, 3), np.full((2, 5), np.nan)]):
        np.save(tmp_path / f"{number}.npy", part)
        options += ["--train", f"{number}.npy"]
    query = sample(6, 5, 4)
    matrix = cdist(query, np.vstack(parts).astype(float))
    assert_nearest(run.knn(query, None, "euclidean", 80, *options[:6]), matrix, 80)
    job = "knn", "--query", "query.npy", "--train", "0.npy", "--out", "no.h5"
    assert "3.npy is 4 x 6" in refused(*job, "--train", "3.npy")
    assert "4.npy, row 0" in refused(*job, "--train", "4.npy")


def test_the_file_states_the_default_metric(gpudist, refused, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["test"], file["train"] = [[1.0, 0]], [[0, 1.0], [9, 0]]
        file.attrs["distance"] = "angular"
    lines = gpudist("knn", "--in", "a.h5", "-k", 3).stdout.splitlines()
    assert lines == ["query,rank,train,distance", "0,0,1,0.0", "0,1,0,1.0", "0,2,-1,inf"]
    assert "needs one matrix" in refused("knn", "--in", "a.h5", "--exclude-self")


def test_ann_benchmarks_distances(gpudist, real_data, tmp_path, device):
    source = real_data / "descriptors/annb_hamming.h5"
    with h5py.File(source) as file:
        stored = file["distances"][()]
    gpudist("knn", "--in", source, "-k", stored.shape[1], "--device", device, "--out", "n.h5")
    with h5py.File(tmp_path / "n.h5") as file:
        assert_array_equal(file["distance"], stored)
