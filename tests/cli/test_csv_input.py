"""CSV as people and spreadsheets write it."""

import numpy as np
import pytest
from input_samples import QUERY, TRAIN, matches, reference

NAMES = [f"byte {index}" for index in range(32)]


def table(rows=QUERY, delimiter=",", cell="{}", end="\n"):
    return "".join(delimiter.join(map(cell.format, row)) + end for row in rows)


@pytest.fixture(autouse=True)
def train_file(tmp_path):
    np.save(tmp_path / "t.npy", TRAIN)


FORMS = {
    "plain": table(),
    "no last line end": table().rstrip(),
    "header": table([NAMES]) + table(),
    "quoted": table([NAMES, *QUERY], cell='"{}"', end="\r\n"),
    "header quoted twice": '"' + table([NAMES], cell='""{}""', end='"\n') + table(),
    "old Mac": table(end="\r"),
    "byte order mark": "\ufeff" + table(),
    "UTF-16": ("\ufeff" + table(delimiter="\t", end="\r\n")).encode("utf-16-le"),
    "UTF-16 big-endian": ("\ufeff" + table()).encode("utf-16-be"),
    "aligned": table(delimiter=" ", cell="{:5}"),
    "padded": table(delimiter=",\t"),
    "savetxt": "# made by\n# numpy\n" + table(delimiter=" ", cell="{:.18e}"),
    "decimal commas": table(delimiter=";", cell="{},0"),
    "Excel hint": "sep=|\n" + table(delimiter="|"),
    "titles": 'Run 7, the 5" plate\nYear;2024;;\n;;;\n' + table([NAMES, *QUERY], ";", end=";;\n\n"),
    "signed bytes": table(QUERY.view("i1")),
    "pandas index": table([["", *range(32)], *([index, *row] for index, row in enumerate(QUERY))]),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(gpudist, form):
    assert matches(gpudist, "--query", "-", "--train", "t.npy", stdin=FORMS[form]) == reference()


@pytest.mark.parametrize("word", ["<u8", "<i8"])
def test_wide_integers_are_exact(gpudist, word):
    text = table(QUERY.view(word))
    assert matches(gpudist, "--query", "-", "--train", "t.npy", stdin=text) == reference()


def test_signed_bytes_on_both_sides(gpudist, tmp_path):
    (tmp_path / "t.csv").write_text(table(TRAIN.view("i1")))
    text = table(QUERY.view("i1"))
    assert matches(gpudist, "--query", "-", "--train", "t.csv", stdin=text) == reference()


def test_transposed(gpudist, tmp_path):
    (tmp_path / "t.csv").write_text(table(TRAIN.T))
    arguments = ["--query", "-", "--train", "t.csv", "--transpose"]
    assert matches(gpudist, *arguments, stdin=table(QUERY.T)) == reference()


def test_a_header_alone_is_an_empty_set(gpudist):
    assert matches(gpudist, "--query", "-", "--train", "t.npy", stdin=table([NAMES])) == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1,2,3\n\n4,5\n", "line 3 has 2 cells, but line 1 has 3"),
        ("1,2\n3,4,5\n6,7,8\n", "line 2 has 3 cells"),
        ("a,b\r\n1,2\r\n3,x\r\n", "line 3, cell 2: 'x'"),
        ("x,2,3\n4,5,6\n", "line 1, cell 1: 'x'"),
        ("1,2\n#N/A,3\n", "line 2, cell 1: '#N/A'"),
        ("a,b,c\nx,2,\n4,5,6\n", "line 2, cell 1: 'x'"),
        ("1,,3\n4,5,6\n", "line 1, cell 2: an empty cell"),
        ('"two\nlines",b\n1,2\n3,"4\n', "line 4, cell 2"),
        ("1;2\n1,234;5\n", "line 2: '1,234' could"),
        ("1;2\n1.234;5\n", "line 2: '1.234' could"),
        ("1,5;2\n2.5;3\n", "'2.5' (line 2) with '1,5' (line 1)"),
        (table([range(32), *QUERY]), "could be column names or data"),
        (table([range(4), *QUERY.view("u8").tolist()]), "could be column names or data"),
        ("0,1,2\n0.5,1.0,2.5\n", "could be column names or data"),
        (table(cell="{}.5"), "float64"),
        (table([*QUERY, [300] * 32]), "row 23: 300 does not fit"),
    ],
)
def test_refusals(refused, text, words):
    command = ["match2nn", "--metric", "hamming", "--query", "-", "--train", "t.npy"]
    assert words in refused(*command, stdin=text)


def test_a_first_row_that_counts(gpudist, refused, tmp_path):
    (tmp_path / "a.csv").write_text("0,1,2\n7,1,2\n")
    sides = ["--query", "a.csv", "--header", "no", "--train", "a.csv", "--train-header", "no"]
    assert matches(gpudist, *sides) == [[0, 0, 0, 3], [1, 1, 0, 3]]
    points = "0,1\n0.5,1.0\n"
    assert "column names or data" in refused("expdist", "--in", "-", "--sigma", 1, stdin=points)
