import h5py
import numpy as np
import pytest
from distance_samples import Distances, sample
from input_samples import write_hdf5, write_matlab
from numpy.testing import assert_allclose, assert_array_equal
from point_samples import write_mat5
from scipy.spatial.distance import cdist, pdist
from scipy.special import rel_entr

BOOLEAN = ["jaccard", "dice", "russellrao", "rogerstanimoto", "sokalsneath", "yule"]
WEIGHTED = ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski(3)", "minkowski(1.5)"]
WEIGHTED += ["cosine", "correlation", "canberra", "braycurtis", "hamming", *BOOLEAN]
UNWEIGHTED = ["seuclidean", "mahalanobis", "jensenshannon"]
ERROR = {np.float32: 1e-5, np.float64: 1e-12}


@pytest.fixture
def run(gpudist, tmp_path, device):
    return Distances(gpudist, tmp_path, device)


@pytest.mark.parametrize("dtype", ERROR)
@pytest.mark.parametrize(
    ("metric", "weighted"),
    [(name, False) for name in WEIGHTED + UNWEIGHTED] + [(name, True) for name in WEIGHTED],
)
def test_agrees_with_scipy(run, metric, weighted, dtype):
    query, train = sample(5, 37, 1, dtype), sample(131, 37, 2, dtype)
    if metric != "jensenshannon":
        query[:, ::3] *= -1
    weights = sample(1, 37, 3)[0] if weighted else None
    got = run.pairwise(query, train, metric, weights=weights)
    assert got.dtype == dtype

    name, _, parameter = metric.rstrip(")").partition("(")
    options = ({"p": float(parameter)} if parameter else {}) | ({"w": weights} if weighted else {})
    kind = bool if metric in BOOLEAN else float
    assert_allclose(
        got, cdist(query.astype(kind), train.astype(kind), name, **options), ERROR[dtype]
    )


def test_metrics_beyond_scipy(run):
    query, train = sample(4, 9, 1), sample(6, 9, 2)
    p, q = ((rows / rows.sum(1, keepdims=True)) for rows in (query, train))
    assert_allclose(run.pairwise(query, train, "dot"), -query @ train.T, 1e-12)
    assert_allclose(run.pairwise(query, train, "kl"), rel_entr(p[:, None], q).sum(2), 1e-12)
    assert_allclose(run.pairwise(query, train, "hellinger"), cdist(p**0.5, q**0.5) / 2**0.5, 1e-12)
    places = np.array([[0, 0], [0, np.pi], [np.pi / 2, 1], [0, 1e-9]])
    assert_allclose(run.pairwise(places, None, "haversine")[0], [0, np.pi, np.pi / 2, 1e-9], 1e-12)
    assert run.pairwise(np.int32([[-1, 5]]), np.int32([[0, 6]]), "bits") == 34


@pytest.mark.parametrize(
    ("metric", "expression"),
    [
        ("l2", "sqrt(sum(w*(x-y)^2))"),
        ("sqeuclidean", "sum((y-x)*(y-x)*w)"),
        ("l1", "sum(w*(max(x, y) - min(x, y)))"),
        ("chebyshev", "largest((w > 0) * abs(x-y))"),
        ("minkowski(inf)", "chebyshev[:4] >= chebyshev[4:] ? chebyshev[:4] : chebyshev[4:]"),
        ("minkowski(3)", "pow(sum(w*abs(x-y)**3), 1/3)"),
        ("cosine", "1 - sum(w*x*y) / sqrt(sum(w*x^2) * sum(w*y^2))"),
        (
            "correlation",
            "1 - (sum(w)*sum(w*x*y) - sum(w*x)*sum(w*y))"
            " / sqrt((sum(w)*sum(w*x^2) - sum(w*x)^2) * (sum(w)*sum(w*y^2) - sum(w*y)^2))",
        ),
        ("canberra", "sum(x+y > 0 ? w*abs(x-y)/(x+y) : 0)"),
        ("braycurtis", "exp(log(cityblock) - log(sum(w*(x+y))))"),
        ("hamming", "1 - sum(w*(x == y)) / sum(w)"),
        ("jaccard", "sum(w*((x != 0) != (y != 0))) / sum(w*(x+y > 0))"),
        ("dot", "sum(-x*y*w)"),
    ],
)
def test_a_builtin_equals_its_expression(run, metric, expression):
    query, train, weights = sample(4, 20, 1), sample(9, 20, 2), sample(1, 20, 3)[0]
    builtin = run.pairwise(query, train, metric, weights=weights)
    assert_allclose(run.pairwise(query, train, expression, weights=weights), builtin, 1e-12, 1e-14)


def test_blocks_of_columns_mix(run):
    query, train = sample(4, 12, 1, np.float32), sample(9, 12, 2, np.float32)
    query[:, 10:], train[:, 10:] = 255, 3
    got = run.pairwise(query, train, "2*correlation[0:7] + 0.5*euclidean[6:10] + bits[10:]")
    first = cdist(query[:, :7], train[:, :7], "correlation")
    assert_allclose(got, 2 * first + 0.5 * cdist(query[:, 6:10], train[:, 6:10]) + 12, 1e-5)


@pytest.mark.parametrize("dtype", ERROR)
@pytest.mark.parametrize("metric", ["l2", "cosine", "correlation", "hellinger", "kl", *UNWEIGHTED])
def test_equal_rows_are_at_zero(run, metric, dtype):
    distances = run.pairwise(sample(140, 19, 1, dtype) + 1000, None, metric)
    assert_array_equal(np.diag(distances), 0)


@pytest.mark.parametrize(
    ("metric", "a", "b", "expected"),
    [
        ("euclidean", [512695], [512804], 109),
        ("euclidean", [3e-23, 4e-23], [0, 0], 5e-23),
        ("euclidean", [0, 0], [3e19, 4e19], 5e19),
        ("cosine", [3e-30, 4e-30], [3e30, 0], 0.4),
        ("minkowski(40)", [100, 0], [0, 0], 100),
        ("canberra", [0, 1], [0, 3], 0.5),
        ("jaccard", [0, 0], [0, 0], 0),
        ("sum(-x^2 + 2^3^2 * y - 6/3/2)", [3], [1], 502),
    ],
)
def test_known_values(run, metric, a, b, expected):
    assert_allclose(run.pairwise(np.float32([a]), np.float32([b]), metric), [[expected]], 1e-6)


def test_no_root_of_a_negative_sum(run):
    rows = np.float32([[0.0275, 0.0552], [0.02750001, 0.05520002]])
    assert 0 <= run.pairwise(rows, None, "jensenshannon")[0, 1] < 1e-6


def test_undefined_distances_draw_one_warning(run):
    rows = np.array([[1, 2, 4], [0.1, 0.1, 0.1], [0, 0, 0]])
    assert_array_equal(np.isnan(run.pairwise(rows, None, "correlation")[0]), [False, True, True])
    assert run.log.count("warning") == 1
    assert "row 1" in run.log


@pytest.mark.parametrize("metric", ["euclidean", "correlation", "canberra"])
def test_bits_do_not_depend_on_the_batch(run, metric):
    query, train = sample(7, 24, 1, np.float32), sample(100_000, 24, 2, np.float32)
    whole = run.pairwise(query, train, metric)
    assert_array_equal(run.pairwise(query[3:], train[77:589], metric), whole[3:, 77:589])
    limited = run.pairwise(query, train, metric, "--memory-limit", "2M", "--threads", "1")
    assert_array_equal(limited, whole)


@pytest.mark.parametrize("limit", ["1G", "32K"])
def test_condensed(run, limit):
    rows = sample(300, 9, 1)
    got = run.pairwise(rows, None, "cityblock", "--condensed", "--memory-limit", limit)
    assert_allclose(got, pdist(rows, "cityblock"), 1e-12)


def test_precision_and_empty_sets(run):
    rows = sample(3, 4, 1, np.float32)
    assert_allclose(
        run.pairwise(rows, None, "l2", "--precision", "float64"), cdist(rows, rows), 1e-12
    )
    assert run.pairwise(np.int64(rows), None, "l2").dtype == np.float32
    assert run.pairwise(rows[:0], rows, "l2").shape == (0, 3)
    assert run.pairwise(rows, rows[:0], "l2").shape == (3, 0)
    assert run.pairwise(rows[:1], None, "l2", "--condensed").shape == (0,)


@pytest.mark.parametrize(
    "text",
    [
        "0,0\n3,4\n",
        "a,b\n0,0\n3,4",
        "p,0,0\nq,3,4\n",
        "gene;a;b\np;0;0\nq;3,0;4\n",
        "Sample,400,410\np,0,0\nq,3,4\n",
        ",2023,2024\np,0,0\nq,3,4\n",
        ",400.5,410\n0,0,0\n1,3,4\n",
        '"a" "b"\n"1" 0 0\n"2" 3 4\n',
        '"0","0"\n"3","4"\n',
        '"0,5",0\n"3,5",4\n',
    ],
)
def test_csv(gpudist, text):
    out = gpudist("pairwise", "--in", "-", "--condensed", stdin=text).stdout
    assert out == "query,train,distance\n0,1,5.0\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n5%,1\n7%,2\n", "line 2, cell 1: '5%'"),
        ("a,b\n\u20ac5,1\n$7,2\n", "line 2, cell 1"),
        ("a,b\nNA,1\nNA,2\n", "line 2, cell 1: 'NA'"),
        (",1\n5,2\n6,3\n", "line 1, cell 1: an empty cell"),
        ("oil,1,2,3,4,5,6,7,8\np,3,1,4,1,5,9,2,6\n", "could be column names or data"),
    ],
)
def test_csv_loses_no_column_and_gains_no_row(refused, text, cause):
    assert cause in refused("pairwise", "--in", "-", stdin=text)


@pytest.mark.parametrize("write", [write_hdf5, write_matlab, write_mat5])
def test_named_arrays(gpudist, refused, tmp_path, write):
    rows, weights = np.array([[0.0, 0], [1, 2]]), np.array([[5.0, 1]])
    write(tmp_path / "one", {"x": rows, "w": weights})
    for source in ("one", "one:/x"):
        assert "0,1,3.0\n" in gpudist("pairwise", "--in", source, "--weights", "one:/w").stdout
    write(tmp_path / "two", {"query": weights, "train": rows})
    assert gpudist("pairwise", "--in", "two", "--metric", "l1").stdout.endswith("6.0\n0,1,5.0\n")
    write(tmp_path / "odd", {"query": rows, "database": rows})
    assert "database" in refused("knn", "--in", "odd")


def test_stored_results_are_no_input(gpudist, tmp_path):
    write_hdf5(tmp_path / "a.h5", {"x": [[0, 0], [3, 4]], "w": [1, 1]})
    gpudist("pairwise", "--in", "a.h5", "--out", "a.h5:/all")
    assert "0,1,1,5.0\n" in gpudist("knn", "--in", "a.h5").stdout


def test_one_matrix_beside_its_weights(gpudist, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"], file["w"] = [[0, 0], [1, 2]], [5, 1]
    assert "gpudist pairwise --in a.h5\n" in gpudist("info", "a.h5").stdout
    assert "0,1,3.0\n" in gpudist("pairwise", "--in", "a.h5", "--weights", "a.h5:/w").stdout


@pytest.mark.parametrize(
    ("metric", "caret", "cause"),
    [
        ("2*cosin", 2, "unknown name 'cosin'"),
        ("sum(x-y", 7, "expected ')'"),
        ("l1 + l2[1:4]", 7, "outside the rows' 3 columns"),
        ("l2[2:2]", 2, "empty"),
        ("x + l2", 0, "only inside"),
        ("sum(l2)", 4, "cannot stand inside"),
        ("minkowski(0)", 0, "above 0"),
        ("haversine", 0, "needs 2 columns"),
        ("l2; l1", 2, "expected an operator"),
        ("(" * 70 + "l2" + ")" * 70, 60, "more than 64 deep"),
    ],
)
def test_a_mistake_gets_a_caret(gpudist, metric, caret, cause):
    ran = gpudist("pairwise", "--in", "-", "--metric", metric, stdin="1,2,3\n", check=False)
    message, _, pointer = ran.stderr.splitlines()
    assert ran.returncode == 2
    assert cause in message
    assert pointer == "  " + " " * caret + "^"


@pytest.mark.parametrize("subcommand", ["pairwise", "knn"])
@pytest.mark.parametrize(
    ("options", "weights", "cause"),
    [
        (["--weights", "-"], "1,-2,3", "column 1 is -2"),
        (["--weights", "-"], "1\n2\n", "2 weights for 3 columns"),
        (["--weights", "-", "--metric", "seuclidean"], "1,2,3", "takes no weights"),
        (["--metric", "kl"], "", "row 1, column 2: -6 is negative"),
        (["--metric", "mahalanobis"], "", "singular"),
        (["--metric", "sum(w)"], "", "does not depend on the rows"),
        (["--metric", "l2+" * 1400 + "1"], "", "the limit is 4096"),
    ],
)
def test_refusals(refused, tmp_path, subcommand, options, weights, cause):
    (tmp_path / "x.csv").write_text("1,2,3\n4,5,-6\n")
    assert cause in refused(subcommand, "--in", "x.csv", *options, stdin=weights)


@pytest.mark.parametrize("out", ["d.h5", "d.csv"])
def test_an_output_too_large_for_the_disk(refused, tmp_path, out):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("x", (10**8, 2), np.float32, chunks=True)
    command = ["pairwise", "--in", "x.h5", "--trust-sizes", "--out", out]
    assert "the disk has" in refused(*command, status=1)
    assert [path.name for path in tmp_path.iterdir()] == ["x.h5"]
