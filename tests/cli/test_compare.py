"""gpudist compare."""

import h5py
import numpy as np
import pytest
from input_samples import write_hdf5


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
    assert compare(expected | {"timings/total": 1.0}, got | {"a/timings/read": 2.0}) == []


def test_the_report(compare):
    lines = compare({"x": [1.0, 2, 3, 4], "s": ["a"]}, {"x": [1.0, 5, 3, 0], "s": ["b"]})
    assert lines == [
        "/s: 1 of 1 values differ",
        "/x: 2 of 4 values differ, largest error 4, RMSE 2.5",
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
    assert line == f"/x: {got.size} of {got.size} values differ, largest error 1, RMSE 1"


def test_groups_and_datasets(gpudist, tmp_path):
    write_hdf5(tmp_path / "a.h5", {"one/x": [1], "two/x": [1], "y": [2]})
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file["one"].attrs["note"] = "ignored"
    assert "agree" in gpudist("compare", "a.h5:/one", "a.h5:/two/").stderr
    assert gpudist("compare", "a.h5:/one/x", "a.h5:/y", check=False).returncode == 1


def test_csv_columns(compare):
    expected = 'name,second_distance\n"a, ""b""",1.5\nc,2.0\n'
    assert compare(expected, 'Second Distance;Name\r\n1,5;"a, ""b"""\r\n2;c\r\n') == []
    assert compare(expected, expected.replace("\nc", "\nd")) == ["name: 1 of 2 values differ"]
    assert compare("a,b\n1,2\n", "a,c\n1,2\n") == ["b: missing from got", "c: only in got"]
    assert compare("a\n1\n", "c,a\n2,1\n", "--ignore-extra") == []
    assert compare("a,b\n1,2\n", "a,b\n") == ["rows: expected 1, got 0"]
    assert compare("1\n2.5\n", "2\n2.5\n", "--atol", 1) == []
    assert compare("1,2\n", "1,4\n") == ["column 1: 1 of 1 values differ, largest error 2, RMSE 2"]


def test_standard_input_and_refusals(gpudist, refused, tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n")
    write_hdf5(tmp_path / "a.h5", {"x": np.zeros(1, "i4,f4")})
    gpudist("compare", "a.csv", "-", stdin="x\n1\n")
    assert "named twice" in refused("compare", "-", "-")
    assert "both as CSV" in refused("compare", "a.h5", "a.csv")
    assert "compound" in refused("compare", "a.h5", "a.h5")
    assert "missing.h5" in refused("compare", "a.h5", "missing.h5")
    assert "--rtol" in refused("compare", "a.csv", "a.csv", "--rtol", "-1")
