"""gpudist lasso on a single matrix or tensor."""

import io

import h5py
import numpy as np
import pytest
from input_samples import write_frame, write_hdf5, write_matlab
from lasso_samples import kept, labels_of, least_limit, norms_of, report_of, weights
from numpy.testing import assert_allclose, assert_array_equal

EVERYTHING = ("--broadcast", "--gradient", "--prox", "--l1", 0.1, "--prune", 0.3, "--lambda", 0.2)


@pytest.fixture
def lasso(gpudist, tmp_path):
    """Runs on one array, and returns the datasets of the result."""

    def run(values, *args):
        np.save(tmp_path / "w.npy", values)
        gpudist("lasso", "--in", "w.npy", "--out", "result.h5", *args)
        with h5py.File(tmp_path / "result.h5") as file:
            return {name: file[name][()] for name in file if name != "timings"}

    return run


def table(text):
    return np.loadtxt(io.StringIO(text), delimiter=",", ndmin=2)


@pytest.mark.parametrize("groups", ["rows", "columns", "channels", "block:2x4"])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [((7, 5, 3, 2), (0, 1)), ((3, 2, 5, 7), (-1, -2)), ((3, 7, 5), (-2, -1)), ((5, 7), (-1, 0))],
)
def test_every_result_follows_its_definition(lasso, device, groups, shape, axes):
    w = weights(*shape, dtype=np.float64)
    options = ("--groups", groups, "--output-axis", axes[0], "--group-weights", "sqrt-size")
    result = lasso(w, *options, *EVERYTHING, "--device", device)

    labels = labels_of(shape, groups, *axes)
    norms, strength = norms_of(w, labels), 0.2 * np.sqrt(np.bincount(labels.ravel()))
    soft = np.sign(w) * np.maximum(abs(w) - 0.1, 0)
    shrunk = soft * np.maximum(0, 1 - strength / norms_of(soft, labels).clip(1e-300))[labels]
    mask = kept(norms_of(shrunk, labels), 0.3)
    assert_allclose(result["norms"], norms, rtol=1e-13)
    assert_allclose(result["penalty"], strength @ norms, rtol=1e-13)
    assert_allclose(result["broadcast"], norms[labels], rtol=1e-13)
    assert_allclose(result["gradient"], w * (strength / norms)[labels], rtol=1e-13)
    assert_array_equal(result["mask"], mask)
    assert_allclose(result["weights"], shrunk * mask[labels], rtol=0, atol=1e-13)


def test_hard_inputs(lasso, device):
    rows = np.array([[3e-23, 4e-23], [3e19, 4e19], [0, 0]], np.float32)
    result = lasso(rows, "--groups", "rows", "--prox", "--gradient", "--device", device)
    assert_allclose(result["norms"], [5e-23, 5e19, 0], rtol=1e-6)
    assert_allclose(result["gradient"], [[0.6, 0.8], [0.6, 0.8], [0, 0]], rtol=1e-6)
    assert_array_equal(result["weights"], [[0, 0], rows[1], [0, 0]])

    tall = weights(70_000, 3)
    result = lasso(tall, "--groups", "rows", "--device", device)
    assert_allclose(result["norms"], np.linalg.norm(tall, axis=1), rtol=1e-6)


def test_float16_keeps_its_type_only_in_the_weights(lasso):
    result = lasso(np.full((4, 2), 60_000, np.float16), "--broadcast", "--prune", 0.5)
    assert_array_equal(result["broadcast"], np.full((4, 2), 120_000, np.float32), strict=True)
    assert_array_equal(result["weights"], np.array([[0, 60_000]] * 4, np.float16), strict=True)


@pytest.mark.parametrize("groups", ["rows", "columns", "block:50x7", "labels:labels.npy"])
def test_threads_and_memory_change_no_bit(lasso, refused, tmp_path, device, groups):
    w = weights(456, 1024, dtype=np.float64)
    np.save(tmp_path / "labels.npy", np.random.default_rng(1).integers(-1, 40, w.shape))
    options = ("--groups", groups, *EVERYTHING, "--device", device)
    whole = lasso(w, *options, "--threads", 1)
    for limit in (least_limit(refused, "--in", "w.npy", "--out", "r.h5", *options), "3M"):
        tiled = lasso(w, *options, "--threads", 3, "--memory-limit", limit)
        assert all(whole[name].tobytes() == tiled[name].tobytes() for name in whole)


@pytest.mark.parametrize("groups", ["rows", "block:1x2", "labels:labels.npy"])
def test_the_groups_count_toward_the_memory_limit(peak_memory, refused, tmp_path, groups):
    np.save(tmp_path / "one.npy", weights(1, 1))
    np.save(tmp_path / "w.npy", weights(2**19, 4))
    np.save(tmp_path / "labels.npy", np.arange(2**21).reshape(-1, 4) // 4)
    options = ("--groups", groups, "--prune", 0.5, "--out", "r.h5", "--device", "cpu", "-q")
    limit = least_limit(refused, "--in", "w.npy", *options)
    assert not (tmp_path / "r.h5").exists()
    program = peak_memory("lasso", "--in", "one.npy", *options[2:])
    peak = peak_memory("lasso", "--in", "w.npy", *options, "--memory-limit", limit)
    assert peak - program < (int(limit.removesuffix("M")) + 4) * 2**20


@pytest.mark.parametrize(("share", "pruned"), [(0, 0), (0.144, 14), (0.145, 15), (1, 100)])
def test_the_share_is_rounded_as_typed_and_ties_go_by_index(lasso, device, share, pruned):
    mask = lasso(np.ones((2, 100)), "--prune", share, "--device", device)["mask"]
    assert_array_equal(mask, np.arange(100) >= pruned)


def test_csv_holds_the_norms_or_one_matrix(gpudist, refused):
    def run(*args):
        return gpudist("lasso", "--in", "-", *args, stdin="3,0,-6\n4,0,8\n").stdout

    assert run() == "group,norm\n0,5.0\n1,0.0\n2,10.0\n"
    assert run("--broadcast") == "5.0,0.0,10.0\n" * 2
    assert_allclose(table(run("--gradient", "--lambda", 2)), [[1.2, 0, -1.2], [1.6, 0, 1.6]])
    assert run("--prox", "--lambda", 5, "--prune", 0.5) == "0.0,0.0,-3.0\n0.0,0.0,4.0\n"
    assert "--out FILE.h5" in refused("lasso", "--in", "-", "--prox", "--gradient", stdin="1,2\n")


def test_labels_may_have_gaps_and_leave_weights_out(gpudist, lasso, tmp_path, device):
    (tmp_path / "labels.csv").write_text("70,70,-1\n2,2,-1\n")
    w = np.array([[3.0, 4, 9], [6, 8, 9]])
    options = ("--groups", "labels:labels.csv", "--device", device)
    result = lasso(w, *options, "--prune", 0.5, "--broadcast")
    assert_array_equal(result["labels"], [2, 70])
    assert_array_equal(result["weights"], [[0, 0, 9], [6, 8, 9]])
    assert_array_equal(result["broadcast"], [[5, 5, 0], [10, 10, 0]])
    assert gpudist("lasso", "--in", "w.npy", *options).stdout == "group,norm\n2,10.0\n70,5.0\n"


def test_every_way_to_store_a_matrix_gives_the_same_norms(gpudist, tmp_path):
    w = np.arange(-30, 30).reshape(6, 10)
    np.save(tmp_path / "c.npy", w.astype(np.float32))
    np.save(tmp_path / "fortran.npy", np.asfortranarray(w.astype(">f8")))
    np.save(tmp_path / "integers.npy", w.astype(np.int8).reshape(6, 5, 2))
    write_hdf5(tmp_path / "named.h5", {"weights": w / 1, "bias": w[0] / 1}, compression="gzip")
    write_hdf5(tmp_path / "only.h5", {"g/w": w.astype(">f4").reshape(6, 2, 5)})
    write_matlab(tmp_path / "w.mat", {"w": w / 1})
    expected = gpudist("lasso", "--in", "c.npy").stdout
    for source in ("fortran.npy", "integers.npy", "named.h5", "only.h5", "only.h5:/g/w", "w.mat"):
        assert gpudist("lasso", "--in", source).stdout == expected, source


def test_a_result_in_the_input_file_is_no_weight(gpudist, tmp_path):
    write_hdf5(tmp_path / "w.h5", {"w": weights(4, 6)})
    for _ in range(2):
        gpudist("lasso", "--in", "w.h5", "--prox", "--lambda", 0.5, "--out", "w.h5:/shrunk")
        with h5py.File(tmp_path / "w.h5") as file:
            assert set(file["shrunk"]) == {"norms", "penalty", "weights", "timings"}
            assert file["shrunk"].attrs["lambda"] == 0.5
            assert file["shrunk/timings"].attrs["device"] == "cpu"


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinite")])
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_weights_that_are_not_finite_are_named(refused, tmp_path, device, value, word, dtype):
    w = weights(100, 64, dtype=dtype)
    w[70, 9] = value
    np.save(tmp_path / "w.npy", w)
    message = refused("lasso", "--in", "w.npy", "--prox", "--device", device)
    assert f"w.npy, row 70, column 9: the weight is {word}" in message


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--lambda -1", "--lambda '-1': expected 0 or more"),
        ("--lambda 1e308", "too large for float64"),
        ("--prune 30", "from 0 to 1"),
        ("--l1 0.1", "add --prox"),
        ("--zero-below 0.1", "add --report"),
        ("--groups block:4", "block:4x8"),
        ("--groups block:0x4", "block:4x8"),
        ("--groups filters", "expected columns, rows"),
        ("--output-axis 2", "has no axis 2"),
        ("--groups labels:turned.npy", "are 6 x 4, but w.npy is 4 x 6"),
        ("--groups labels:w.npy", "w.npy, row 0: 1.5 is no label"),
        ("--groups labels:none.npy", "names no group"),
        ("--prox --out-model new.npy", "--out stores the new weights"),
    ],
)
def test_wrong_usage(refused, tmp_path, options, words):
    np.save(tmp_path / "w.npy", np.full((4, 6), 1.5))
    np.save(tmp_path / "turned.npy", np.zeros((6, 4), int))
    np.save(tmp_path / "none.npy", np.full((4, 6), -1))
    assert words in refused("lasso", "--in", "w.npy", *options.split())


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (2, 0, 2), ()])
def test_arrays_without_rows_are_refused(refused, tmp_path, shape):
    np.save(tmp_path / "w.npy", np.zeros(shape))
    write_hdf5(tmp_path / "w.h5", {"weights": np.zeros(shape)})
    for name in ("w.npy", "w.h5"):
        assert name in refused("lasso", "--in", name)


@pytest.mark.parametrize("groups", ["channels", "rows", "block:2x3"])
@pytest.mark.parametrize("axis", range(4))
def test_an_axis_is_the_same_from_either_end(lasso, groups, axis):
    w = weights(2, 3, 4, 5)
    expected = norms_of(w, labels_of(w.shape, groups, axis, [1, 0, 3, 2][axis]))
    for number in (axis, axis - 4):
        assert_allclose(lasso(w, "--groups", groups, "--output-axis", number)["norms"], expected)


def test_labels_beside_the_weights_are_no_weights(gpudist, tmp_path):
    labels = np.array([[0.0, 0], [1, 1]])
    write_hdf5(tmp_path / "w.h5", {"w": np.array([[3.0, 4], [6, 8]]), "labels": labels})
    result = gpudist("lasso", "--in", "w.h5", "--groups", "labels:w.h5:/labels")
    assert result.stdout == "group,norm\n0,5.0\n1,10.0\n"


def test_flat_labels_that_may_be_turned_are_refused(refused, tmp_path):
    np.save(tmp_path / "w.npy", weights(4, 2, 4))
    np.save(tmp_path / "labels.npy", np.indices((4, 8))[0])
    options = ("--groups", "labels:labels.npy", "--output-axis", -1)
    assert "in the same shape" in refused("lasso", "--in", "w.npy", *options)


def test_weights_among_other_matrices_are_a_model_unless_they_are_a_result(gpudist, tmp_path):
    write_hdf5(tmp_path / "m.h5", {"weights": weights(2, 3), "other": weights(2, 2)})
    lines = gpudist("lasso", "--in", "m.h5").stdout.split()
    assert [line.split(",")[0] for line in lines] == ["tensor"] + ["other"] * 2 + ["weights"] * 3
    gpudist("lasso", "--in", "m.h5:/other", "--prox", "--gradient", "--out", "r.h5")
    assert gpudist("lasso", "--in", "r.h5").stdout.startswith("group,norm\n")


def test_the_table_options_choose_the_weights(gpudist, refused, tmp_path):
    (tmp_path / "w.csv").write_text("10,20,30\n3,7,6\n4,7,8\n9,9,9\n")
    options = ("--header", "yes", "--columns", "10,30", "--rows", ":-1")
    assert gpudist("lasso", "--in", "w.csv", *options).stdout == "group,norm\n0,5.0\n1,10.0\n"
    np.save(tmp_path / "w.npy", weights(4, 3))
    assert "--rows is for text tables" in refused("lasso", "--in", "w.npy", "--rows", "1:")


def test_a_pandas_frame_is_one_matrix(gpudist, tmp_path):
    with h5py.File(tmp_path / "w.h5", "w") as file:
        blocks = [(["p", "q"], np.array([[3.0, 6], [4, 8]])), (["n"], np.array([[5], [12]]))]
        write_frame(file.create_group("df"), ["p", "n", "q"], blocks)
    for source in ("w.h5", "w.h5:/df"):
        assert gpudist("lasso", "--in", source).stdout == "group,norm\n0,5.0\n1,13.0\n2,10.0\n"
    assert gpudist("lasso", "--in", "w.h5", "--columns", "q").stdout == "group,norm\n0,10.0\n"


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("bound", [0, 6e-8, 0.25, 0.3, 1e300])
def test_zeros_are_magnitudes_under_the_bound(gpudist, tmp_path, dtype, bound):
    values = np.array([[0, -0.0, 6e-8, -0.25], [0.25, 0.3, -0.2499, 65504]], dtype)
    np.save(tmp_path / "w.npy", values)
    result = gpudist("lasso", "--in", "w.npy", "--report", "--zero-below", bound)
    expected = (np.abs(values.astype(float)) < bound) | (values == 0)
    assert int(report_of(result)["weights"]["zero_elements"]) == expected.sum()
