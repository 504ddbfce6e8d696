"""match2nn under the L2 metric."""

import h5py
import numpy as np
import pytest


@pytest.fixture
def save(tmp_path):
    """Writes two sets, and returns the command that matches them."""

    def write(query, train):
        with h5py.File(tmp_path / "sets.h5", "w") as file:
            file["query"], file["train"] = query, train
        return "match2nn", "--in", "sets.h5"

    return write


@pytest.fixture
def match(gpudist, tmp_path, save, device):
    def run(query, train, *options):
        gpudist(*save(query, train), "--device", device, "--out", "out.h5", *options)
        with h5py.File(tmp_path / "out.h5") as file:
            return {name: file[name][:] for name in ("match", "index", "distance")} | {**file.attrs}

    return run


def neighbours(query, train):
    differences = query.astype(float)[:, None] - train.astype(float)
    distances = np.sqrt((differences**2).sum(axis=2))
    index = np.argsort(distances, axis=1, kind="stable")[:, :2]
    return index, np.take_along_axis(distances, index, axis=1)


def related_sets():
    random = np.random.default_rng(1)
    train = random.uniform(20, 100, (300, 12))
    return np.vstack([train[:50] + random.uniform(-20, 20, (50, 12)), train[:40, ::-1]]), train


@pytest.mark.parametrize(
    "types", ["u1 u1", "i1 i1", "f2 f2", "f4 f4", ">f8 f8", "u1 f4", "i1 u1", "f2 f8", "u2 >i4"]
)
def test_every_type_and_mixture_gives_the_float64_neighbours(match, types):
    query, train = map(np.ndarray.astype, related_sets(), types.split())
    result = match(query, train, "--metric", "l2")
    index, distance = neighbours(query, train)
    assert (result["metric"], result["ratio"]) == ("l2", 0.8)
    assert result["distance"].dtype == np.float64
    np.testing.assert_array_equal(result["index"], index)
    np.testing.assert_allclose(result["distance"], distance, rtol=1e-14)
    passes = distance[:, 0] < 0.8 * distance[:, 1]
    assert 0 < passes.sum() < len(passes)
    np.testing.assert_array_equal(result["match"], np.where(passes, index[:, 0], -1))


def test_threshold_and_max_distance_are_not_squared_and_apply_both_ways(match):
    def choose(query, train):
        index, distance = neighbours(query, train)
        passes = (distance[:, 1] - distance[:, 0] > 10) & (distance[:, 0] <= 40)
        return np.where(passes, index[:, 0], -1)

    query, train = related_sets()
    expected = choose(query, train)
    expected[choose(train, query)[expected] != np.arange(len(query))] = -1
    assert (expected >= 0).any()
    options = "--threshold", 10, "--max-distance", 40, "--mutual", "--memory-limit", "16K"
    np.testing.assert_array_equal(match(query, train, *options)["match"], expected)


def test_shifted_data_keeps_its_neighbours(match):
    data = (np.random.default_rng(2).random((1200, 16)) + 1000).astype(np.float32)
    query, train = data[:200], data[200:]
    np.testing.assert_array_equal(match(query, train)["index"], neighbours(query, train)[0])


def test_a_pair_has_the_same_bits_in_a_small_and_a_large_set(match):
    train = np.random.default_rng(3).normal(size=(100_000, 20)).astype(np.float32)
    query = train[:50] + np.float32(0.01)
    small, large = (match(query, rows)["distance"][:, 0] for rows in (train[:512], train))
    np.testing.assert_array_equal(small, large)


def test_the_ratio_is_exact_for_integers(match):
    query, train = np.zeros((1, 3), np.uint8), np.array([[4, 4, 4], [5, 5, 5]], np.uint8)
    assert match(query, train, "--metric", "l2", "--ratio", "0.8")["match"] == [-1]
    assert match(query, train, "--metric", "l2", "--ratio", "0.800000000000000001")["match"] == [0]


def test_missing_neighbours_are_infinitely_far(gpudist, match, save, device):
    query, train = np.float32([[512695]]), np.float32([[512804]])
    result = gpudist(*save(query, train), "--device", device)
    assert result.stdout.splitlines()[1:] == ["0,0,109.0,inf"]
    assert "(l2, 1 x float32, ratio 0.8)" in result.stderr
    nothing = match(query, train[:0])
    assert nothing["index"].tolist() == [[-1, -1]]
    assert nothing["distance"].tolist() == [[np.inf, np.inf]]
    assert match(query[:0], train)["distance"].shape == (0, 2)


def test_csv_of_whole_numbers_matches_csv_of_fractions(gpudist, tmp_path, device):
    (tmp_path / "q.csv").write_text("x,y\n-300,2\n")
    (tmp_path / "t.csv").write_text("x,y\n0.5,2\n-297,6\n")
    result = gpudist("match2nn", "--query", "q.csv", "--train", "t.csv", "--device", device)
    assert result.stdout.splitlines()[1:] == ["0,1,5.0,300.5"]


@pytest.mark.parametrize(
    ("dtype", "value", "cause"),
    [
        ("f2", np.inf, "infinity"),
        ("f4", np.nan, "NaN"),
        ("f8", -np.inf, "infinity"),
        ("f8", -2e150, "too large"),
        ("i8", 2**53 + 1, "would round 9007199254740993"),
    ],
)
def test_an_unusable_value_is_refused_with_its_row(refused, save, tmp_path, dtype, value, cause):
    good, bad = np.ones((5, 3), np.float32), np.ones((900, 3), dtype)
    bad[777, 2] = value
    for name, sets in {"train": (good, bad), "query": (bad, good)}.items():
        message = refused(*save(*sets), "--metric", "l2", "--memory-limit", "8K", "--out", "out.h5")
        assert f"sets.h5:/{name}, row 777" in message
        assert cause in message
        assert not (tmp_path / "out.h5").exists()


def test_sets_that_only_fit_as_bits_are_refused(refused, save):
    command = save(np.ones((3, 8), np.uint8), np.ones((4, 2), np.uint32))
    assert "unequal widths" in refused(*command, "--metric", "l2")


@pytest.mark.parametrize("kind", ["sift_u8", "sift_f32"])
def test_sift_neighbours_equal_opencv(match, real_data, kind):
    folder = real_data / "descriptors"
    with h5py.File(folder / "plain.h5") as views, h5py.File(folder / "opencv_knn2.h5") as answers:
        pairs = [(a, b) for a in answers["sift"] for b in answers["sift"][a]]
        assert pairs
        for a, b in pairs:
            result, expected = match(views[kind][a][:], views[kind][b][:]), answers["sift"][a][b]
            np.testing.assert_array_equal(result["index"], expected["index"])
            np.testing.assert_allclose(result["distance"], expected["distance"], rtol=1e-7)


@pytest.mark.parametrize(
    ("other", "metric"),
    [
        (np.zeros((2, 128), np.int64), "l2"),
        (np.zeros((2, 128), bool), "hamming"),
        (np.zeros((2, 16), np.uint64), "hamming"),
    ],
)
def test_the_default_metric_is_the_same_either_way_round(match, other, metric):
    rows = np.ones((2, 128), np.uint8)
    assert match(rows, other)["metric"] == match(other, rows)["metric"] == metric
