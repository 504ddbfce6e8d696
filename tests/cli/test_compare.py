"""gpudist compare."""

import shutil

import h5py
import numpy as np
import pytest
from input_samples import write_hdf5
from result_samples import COMMANDS, RELEASED


@pytest.fixture
def compare(gpudist, tmp_path):
    """Compares two dictionaries of datasets, or two texts; returns the lines of differences."""

    def run(expected, got, *options):
        for name, content in [("expected", expected), ("got", got)]:
            if isinstance(content, str):
                (tmp_path / name).write_text(content)
            else:
                write_hdf5(tmp_path / name, content)
        result = gpudist("compare", "expected", "got", *options, check=False)
        assert result.returncode == (1 if result.stdout else 0), result.stderr
        return result.stdout.splitlines()

    return run


def test_values_count_and_not_their_storage(compare):
    floats = [np.nan, np.inf, -np.inf, -0.0, 1.5, 2.0**-20]
    expected = {"i": np.int64([[1, -2]]), "f": floats, "s": ["a", "é"], "one": 3, "none": []}
    got = expected | {
        "i": np.array([[1, -2]], ">i2"),
        "f": np.array(floats, ">f2"),
        "s": np.array([b"a", "é".encode()], "S9"),
    }
    assert compare(expected, got) == []


def test_the_report(compare):
    lines = compare({"x": [1.0, 2, 3, 4], "s": ["a"]}, {"x": [1.0, 5, 3, 0], "s": ["b"]})
    assert lines == [
        "/s: 1 of 1 values differ; first at [0]: expected 'a', got 'b'",
        "/x: 2 of 4 values differ, largest error 4, RMSE 2.5; first at [1]: expected 2, got 5",
    ]


@pytest.mark.parametrize(
    ("expected", "got", "options", "agree"),
    [
        (100.0, 101.0, [], False),
        (100.0, 101.0, ["--atol", 1], True),
        (100.0, 150.0, ["--rtol", 0.25, "--atol", 25], True),
        (100.0, 200.0, ["--rtol", 0.5], False),
        (200.0, 100.0, ["--rtol", 0.5], True),
        (100, 101, ["--atol", 5], False),
        (2**63 - 1, 2**63 - 2, ["--rtol", 1], False),
        (-1, 2**64 - 1, [], False),
        (np.inf, 1.0, ["--rtol", 1], False),
        (1.0, np.nan, ["--atol", 9], False),
        (np.nan, np.nan, [], True),
    ],
)
def test_tolerances(compare, expected, got, options, agree):
    assert (compare({"x": [expected]}, {"x": [got]}, *options) == []) == agree
    assert (compare(f"x\n{expected}\n", f"x\n{got}\n", *options) == []) == agree


def test_structure(compare):
    expected = {"gone": 1, "shape": [1, 2], "kind": [1]}
    assert compare(expected, {"new": 1, "shape": [[1, 2]], "kind": ["1"]}) == [
        "/gone: missing from got",
        "/kind: expected 1 int64, got 1 string",
        "/shape: expected 2 int64, got 1 x 2 int64",
        "/new: only in got",
    ]
    assert compare(expected, expected | {"new": 1}, "--ignore-extra") == []


@pytest.mark.parametrize("shape", [(600_001,), (2, 3, 270_000), (5000, 70)])
def test_every_block_is_seen(compare, shape):
    got = np.ones(shape, np.uint8)
    (line,) = compare({"x": np.zeros_like(got)}, {"x": got})
    assert line.startswith(f"/x: {got.size} of {got.size} values differ, largest error 1, RMSE 1;")
    got.flat[-2] = 0
    (line,) = compare({"x": np.ones_like(got)}, {"x": got})
    assert f"first at {np.argwhere(got == 0)[0].tolist()}:" in line


def test_groups_and_datasets(gpudist, tmp_path):
    write_hdf5(tmp_path / "a.h5", {"one/x": [1], "two/x": [1], "y": [2]})
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file["one"].attrs["note"] = "ignored"
    assert "agree" in gpudist("compare", "a.h5:/one", "a.h5:/two/").stderr
    assert gpudist("compare", "a.h5:/one/x", "a.h5:/y", check=False).returncode == 1


def test_csv_columns(compare):
    expected = 'name,second_distance\n"a, ""b""",1.5\nc,2.0\n'
    assert compare(expected, 'Second Distance;Name\r\n1,5;"a, ""b"""\r\n2;c\r\n') == []
    assert compare(expected, expected.replace("\nc", "\nd")) == [
        "name: 1 of 2 values differ; first at line 3: expected 'c', got 'd'"
    ]
    assert compare("a,b\n1,2\n", "a,c\n1,2\n") == ["b: missing from got", "c: only in got"]
    assert compare("a\n1\n", "c,a\n2,1\n", "--ignore-extra") == []
    assert compare("a,b\n1,2\n", "a,b\n") == ["rows: expected 1, got 0; first difference at line 2"]
    assert compare("a,b\n1,2\n\n", "a,b\n1,2") == []
    assert compare("1\n2.5\n", "2\n2.5\n", "--atol", 1) == []
    (line,) = compare("1,2\n", "1,4\n")
    assert line.startswith("column 1: 1 of 1 values differ, largest error 2, RMSE 2;")


@pytest.mark.parametrize("column", ["image_a", "name", "tensor"])
@pytest.mark.parametrize(
    ("one", "other"), [("1", "1.0"), ("007", "7"), ("#1", "#2"), ("1", "true")]
)
def test_names_are_text(compare, column, one, other):
    (line,) = compare(f"{column},x\n{one},0.5\n", f"{column},x\n{other},0.5\n", "--rtol", 1)
    assert line.endswith(f"line 2: expected '{one}', got '{other}'")
    assert compare({"names": [one]}, {"names": [other]}, "--rtol", 1)


def test_no_row_is_a_comment(compare):
    assert compare("image_a,x\n#a,1.5\nb,2.5\n", "image_a,x\n#a,9.5\nb,2.5\n")
    assert compare("image_a,x\n#a,1.5\nb,2.5\n", "image_a,x\nb,2.5\n")


@pytest.mark.parametrize("expected", [1000, 1000.0])
def test_an_index_has_no_tolerance(compare, expected):
    assert compare({"index": [expected]}, {"index": [1000.0]}) == []
    assert compare({"index": [expected]}, {"index": [1001.0]}, "--rtol", 0.1)
    assert compare(f"train\n{expected}\n", "train\n1001.0\n", "--rtol", 0.1)


def test_a_match_list_is_compared_line_by_line(compare):
    expected = "1 2\n0 3\n\n1 3\n\n"
    assert compare(expected, expected) == []
    assert compare(expected, expected.replace("1 3", "1.0 3"), "--atol", 1) == [
        "line 4: expected '1 3', got '1.0 3'"
    ]
    assert compare("a b\n0 3\n\n", "A b\n0 3\n\n") == ["line 1: expected 'a b', got 'A b'"]


def test_only_the_timings_of_a_result_are_left_out(gpudist, compare):
    assert compare({"x": 1, "mine/timings/total": 1.0}, {"x": 1, "mine/timings/total": 2.0})
    for name in ("a.h5", "b.h5"):
        gpudist(*COMMANDS["knn.h5"], "--out", f"{name}:/runs/0")
    gpudist("compare", "a.h5", "b.h5")


@pytest.mark.parametrize(
    ("ours", "theirs", "differing"),
    [
        ({"metric": "cosine"}, {"metric": "euclidean"}, "metric"),
        ({"metric": "minkowski(3)"}, {"metric": "minkowski(4)"}, "metric"),
        ({"metric": "2*l2[0:4]"}, {"metric": "2.0 * euclidean[0:4]"}, None),
        ({"ratio": 0.8}, {"ratio": 0.8 + 1e-9}, "ratio"),
        ({}, {"ratio": 0.8}, "ratio"),
        ({}, {"columns": "1:"}, "columns"),
        ({}, {"packed": 0, "degrees": 0}, None),
        ({}, {"degrees": 1}, "degrees"),
        ({"metric": "tanimoto", "packed": 1}, {"metric": "jaccard", "packed": 1}, None),
        ({"metric": "tanimoto"}, {"metric": "jaccard"}, "packed"),
    ],
)
def test_attributes(gpudist, tmp_path, ours, theirs, differing):
    for name, attributes in [("a.h5", ours), ("b.h5", theirs)]:
        with h5py.File(shutil.copyfile(RELEASED / "knn.h5", tmp_path / name), "r+") as file:
            file.attrs.update(attributes)
    for sides in (["a.h5", "b.h5"], ["b.h5", "a.h5"]):
        result = gpudist("compare", *sides, "--rtol", 1, check=False)
        assert result.returncode == bool(differing)
        assert result.stdout.partition(":")[0] == (f"attribute {differing}" if differing else "")


def test_another_programs_reference_needs_no_attributes(gpudist, tmp_path):
    result = RELEASED / "knn.h5"
    with h5py.File(result) as file:
        write_hdf5(tmp_path / "mine.h5", {name: file[name] for name in ("index", "distance")})
    gpudist("compare", "mine.h5", result)
    with h5py.File(tmp_path / "mine.h5", "r+") as file:
        file.attrs["metric"] = "cosine"
    assert gpudist("compare", "mine.h5", result, check=False).returncode == 1


@pytest.mark.parametrize(
    ("expected", "got", "agree"),
    [
        ([np.pi, 1, 2], [-np.pi, 1, 2], True),
        ([np.pi - 1e-9, 1, 2], [1e-9 - np.pi, 1, 2], True),
        ([3, 1, 2], [-3, 1, 2], False),
        ([0, np.pi, 2], [0, -np.pi, 2], False),
        ([0.6, 0, -0.8, 0, 1, 2, 3], [-0.6, 0, 0.8, 0, 1, 2, 3], True),
        ([0.6, 0, -0.8, 0, 1, 2, 3], [0.6, 0, 0.8, 0, 1, 2, 3], False),
        ([0.6, 0, -0.8, 0, 1, 2, 3], [-0.6, 0, 0.8, 0, -1, -2, -3], False),
    ],
)
def test_poses_are_rotations(compare, expected, got, agree):
    header = "angle,tx,ty" if len(got) == 3 else "qw,qx,qy,qz,tx,ty,tz"
    poses = np.array([expected, got])
    texts = [f"{header}\n{','.join(map(str, pose))}\n" for pose in poses]
    options = ["--atol", 0 if abs(got[0]) in (np.pi, 0.6) else 1e-8]
    assert (compare({"pose": poses[:1]}, {"pose": poses[1:]}, *options) == []) == agree
    assert (compare(*texts, *options) == []) == agree
    assert compare({"points": poses[:1]}, {"points": poses[1:]}, *options)


def test_an_empty_reference_is_refused(refused, tmp_path):
    (tmp_path / "nothing").touch()
    (tmp_path / "blank").write_text("\n \n")
    write_hdf5(tmp_path / "hollow", {})
    for name in ("nothing", "blank", "hollow"):
        assert f"{name} is empty" in refused("compare", name, name, "--ignore-extra")


def test_standard_input_and_refusals(gpudist, refused, tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n")
    write_hdf5(tmp_path / "a.h5", {"x": np.zeros(1, "i4,f4")})
    gpudist("compare", "a.csv", "-", stdin="x\n1\n")
    assert "named twice" in refused("compare", "-", "-")
    assert "both as CSV" in refused("compare", "a.h5", "a.csv")
    assert "compound" in refused("compare", "a.h5", "a.h5")
    assert "missing.h5" in refused("compare", "a.h5", "missing.h5")
    assert "--rtol" in refused("compare", "a.csv", "a.csv", "--rtol", "-1")
