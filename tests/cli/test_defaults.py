"""Under default options, metrics and units are right, or the input is refused."""

import h5py
import numpy as np
import pytest
from distance_samples import Distances
from input_samples import write_hdf5
from numpy.testing import assert_allclose
from point_samples import assert_costs, csv_text, diagonal, overlap, run_expdist
from scipy.spatial.distance import cdist, pdist

RANDOM = np.random.default_rng(12)


def integers(columns, dtype, low=0, high=256):
    return RANDOM.integers(low, high, (6, columns)).astype(dtype)


@pytest.mark.parametrize(
    ("rows", "metric"),
    [
        (integers(128, "i4"), "l2"),
        (integers(128, "u2"), "l2"),
        (integers(128, "u1"), "l2"),
        (integers(32, "f4"), "l2"),
        (integers(128, "?", high=2), "hamming"),
        *((integers(columns, "u1"), "hamming") for columns in (16, 32, 61, 64)),
        (integers(4, "u8"), "hamming"),
        (integers(128, "i1", -128, 128), None),
        (integers(64, "i1", -128, 128), None),
        (integers(128, "i4", high=999), None),
        (integers(32, "i8"), None),
        (integers(100, "u1"), None),
    ],
)
def test_the_metric_of_integers(gpudist, refused, tmp_path, rows, metric):
    write_hdf5(tmp_path / "a.h5", {"query": rows[:3], "train": rows[3:]})
    for subcommand in ("match2nn", "featmatch"):
        command = [subcommand, "--in", "a.h5", "--nearest"]
        if metric is None:
            assert "--metric" in refused(*command)
        else:
            assert gpudist(*command).stdout == gpudist(*command, "--metric", metric).stdout


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8"])
def test_negative_words_in_text_keep_their_size(gpudist, tmp_path, dtype):
    words = np.random.default_rng(3).integers(0, 256, (6, 32), dtype="u1").view(dtype)
    np.save(tmp_path / "words.npy", words)
    np.savetxt(tmp_path / "words.csv", words, fmt="%d", delimiter=",")
    stored, text = (
        gpudist("match2nn", "--query", file, "--train", file, "--metric", "hamming").stdout
        for file in ("words.npy", "words.csv")
    )
    assert text == stored


def test_equal_shapes_in_hlocs_layout(gpudist, refused, tmp_path):
    images = {name: RANDOM.normal(size=(5, 8)) for name in "ab"}
    write_hdf5(tmp_path / "clean.h5", images)
    expected = gpudist("featmatch", "--in", "clean.h5", "--nearest").stdout
    command = ["featmatch", "--in", "a.h5", "--nearest"]
    for option, turn in (("--no-transpose", np.array), ("--transpose", np.transpose)):
        datasets = {f"{name}/descriptors": turn(rows) for name, rows in images.items()}
        write_hdf5(tmp_path / "a.h5", datasets)
        assert option in refused(*command)
        assert gpudist(*command, option).stdout == expected
        write_hdf5(tmp_path / "a.h5", datasets | {"a/scores": np.ones(5)})
        assert gpudist(*command).stdout == expected


@pytest.mark.parametrize("scale", [512, 0.1])
def test_hlocs_rule_needs_rows_of_length_1(refused, tmp_path, scale):
    write_hdf5(tmp_path / "a.h5", {"a": np.eye(4), "b": scale * np.eye(4)})
    message = refused("featmatch", "--in", "a.h5", "--rule", "hloc")
    assert f"image 'b' of a.h5 has length {scale}" in message


@pytest.mark.parametrize("subcommand", ["knn", "pairwise"])
def test_the_metric_of_ann_benchmarks_however_its_sets_are_named(gpudist, tmp_path, subcommand):
    write_hdf5(tmp_path / "f.h5", {"test": [[1.0, 0]], "train": [[0, 1.0], [9, 0]]})
    with h5py.File(tmp_path / "f.h5", "a") as file:
        file.attrs["distance"] = "angular"
    expected = gpudist(subcommand, "--in", "f.h5", "--metric", "cosine").stdout
    assert ",1,0.0\n" in expected
    for sources in (
        "--in f.h5",
        "--query f.h5:/test --train f.h5:/train",
        "--in f.h5 --query f.h5",
    ):
        assert gpudist(subcommand, *sources.split()).stdout == expected


PARIS_LONDON = "48.85,2.35\n51.51,-0.13\n"


def great_circle(places):
    latitude, longitude = np.radians(places).T
    x, y = np.cos(latitude) * [np.cos(longitude), np.sin(longitude)]
    return 2 * np.arcsin(pdist(np.column_stack([x, y, np.sin(latitude)])) / 2)


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("", ["--degrees"]),
        ("lat [deg],lon [deg]\n", []),
        ("lat_deg,lon_deg\n", []),
        ("lat,lon\n°,°\n", []),
    ],
)
def test_haversine_in_degrees(gpudist, device, header, options):
    command = ["pairwise", "--in", "-", "--condensed", "--metric", "haversine", "--device", device]
    angle = gpudist(*command, *options, stdin=header + PARIS_LONDON).stdout.split(",")[-1]
    assert_allclose(float(angle), great_circle([[48.85, 2.35], [51.51, -0.13]]), rtol=1e-12)


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (PARIS_LONDON, "--metric haversine", "add --degrees"),
        ("7,48.85,2\n9,51.5,0\n", "--metric l1[0:1]+haversine[1:3]", "add --degrees"),
        ("139.7,35.7\n2.35,48.85\n", "--metric haversine --degrees", "beyond 90 degrees"),
        ("lon,lat\n" + PARIS_LONDON, "--metric haversine --degrees", "latitude first"),
        ("lat (rad),lon (rad)\n1,2\n", "--metric haversine --degrees", "says radians"),
        (PARIS_LONDON, "--degrees", "is for haversine"),
        ("1,2\n3,4\n", "--packed yes", "boolean metrics"),
        ("1,2\n3,4\n", "--metric tanimoto --packed no", "use jaccard"),
    ],
)
def test_options_that_do_not_fit(refused, table, options, cause):
    assert cause in refused("knn", "--in", "-", *options.split(), stdin=table)


LOGICAL = ["hamming", "jaccard", "dice", "russellrao", "rogerstanimoto", "sokalsneath", "yule"]


@pytest.mark.parametrize("metric", LOGICAL)
def test_packed_fingerprints(gpudist, refused, tmp_path, device, metric):
    bits = np.random.default_rng(3).random((20, 128)) < 0.2
    packed = np.packbits(bits, axis=1)
    run = Distances(gpudist, tmp_path, device)
    for rows in (packed, packed.view("u8"), bits):
        found = run.pairwise(rows, None, metric, "--packed", "yes", "--precision", "float64")
        assert_allclose(found, cdist(bits, bits, metric), rtol=1e-12)
    np.save(tmp_path / "a.npy", packed)
    assert "--packed yes" in refused("knn", "--in", "a.npy", "--metric", metric)
    values = packed if metric == "hamming" else packed > 0
    found = run.pairwise(packed, None, metric, "--packed", "no")
    assert_allclose(found, cdist(values, values, metric), rtol=1e-5)


def test_tanimoto_is_jaccard_of_packed_bits(gpudist, tmp_path, device):
    np.save(tmp_path / "a.npy", integers(32, "u1"))
    command = ["knn", "--in", "a.npy", "-k", 3, "--device", device, "--metric"]
    gpudist(*command, "tanimoto", "--out", "t.h5")
    gpudist(*command, "jaccard", "--packed", "yes", "--out", "j.h5")
    gpudist("compare", "t.h5", "j.h5")


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_condensed_statistics_are_pdists(gpudist, tmp_path, device, metric):
    rows = np.random.default_rng(4).normal(size=(9, 3))
    found = Distances(gpudist, tmp_path, device).pairwise(rows, None, metric, "--condensed")
    assert_allclose(found, pdist(rows, metric), rtol=1e-11)


XY = {"x [nm]": [1, 4], "y [nm]": [2, 2]}
SETS = XY | {"sigma": [1, 2], "group": [0, 1]}


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        (XY | {"sigma (nm^2)": [4, 9]}, "", "name it 'scale'"),
        (XY | {"uncertainty [nm²]": [4, 9]}, "", "name it 'scale'"),
        (XY | {"z [nm]": [5, 9], "uncertainty [nm]": [2, 3]}, "", "--sigma-z"),
        (XY | {"sigma": [2, 3]}, "--pixel-size 100", "no effect"),
        (XY | {"sigma": [2, 3]}, "--max-sigma 1", "drops every point"),
    ],
)
def test_units_and_uncertainties(refused, columns, options, cause):
    for subcommand in ("expdist", "register", "fuse"):
        assert cause in refused(subcommand, "--in", "-", *options.split(), stdin=csv_text(columns))


@pytest.mark.parametrize("subcommand", ["expdist", "register"])
@pytest.mark.parametrize("uncertainty", [{"sigma": [2]}, {"lpx": [1], "lpy": [1]}])
def test_pixels_that_stay_pixels_need_no_size(refused, subcommand, uncertainty):
    table = csv_text({"x": [1], "y": [2]} | uncertainty)
    assert "no effect" in refused(subcommand, "--in", "-", "--pixel-size", 100, stdin=table)


def test_a_variance_stored_as_sigma(refused, tmp_path):
    write_hdf5(tmp_path / "a.h5", {"points": np.eye(2), "sigma": [4.0, 9]})
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file["sigma"].attrs["units"] = "nm^2"
    assert "name it 'scale'" in refused("expdist", "--in", "a.h5")


def test_a_side_is_one_set(gpudist, refused, tmp_path):
    (tmp_path / "a.csv").write_text(csv_text(SETS))
    sides = ["--a", "a.csv", "--b", "a.csv"]
    for subcommand in ("expdist", "register"):
        assert "holds 2 sets" in refused(subcommand, *sides)
    both = diagonal(np.array([[1.0, 2], [4, 2]]), np.array([1.0, 2]))
    assert_costs(run_expdist(gpudist, *sides, "--pool"), overlap(both, both))
