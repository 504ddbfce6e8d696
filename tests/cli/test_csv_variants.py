"""Each kind of table, however it is saved, gives the same result or a message naming the cause."""

import pytest
from job_samples import DATA

# A command, a header and rows.
TABLES = {
    "matrix": ("pairwise --in", ["height", "width"], [[1.5, -2], [0.25, 1e-05], [7, 3.125]]),
    "labelled": ("knn -k 2 --in", ["name", "p", "q"], [["ash", 1.5, -2], ["elm", 0.25, 4]]),
    "points": ("expdist --in", ["x", "y", "sigma"], [[1.5, -2, 0.5], [0.25, -1, 2], [1, 0, 1]]),
    "poses": (f"expdist --in {DATA}/pair.h5 --poses", ["angle", "tx", "ty"], [[0.5, -1, 2.25]] * 2),
    "weights": (f"pairwise --in {DATA}/spectra.h5 --weights", ["weight"], [[0.5], *[[2]] * 18]),
    "pairs": (
        f"featmatch --in {DATA}/collection.h5 --pairs",
        ["image_a", "image_b"],
        [["left", "near"], ["front", "right"]],
    ),
}


def text(rows, delimiter=",", cell="{}", end="\n"):
    return "".join(delimiter.join(map(cell.format, row)) + end for row in rows)


FORMS = {
    "Windows": lambda rows: "\ufeff" + text(rows, end="\r\n"),
    "old Mac": lambda rows: text(rows, end="\r"),
    "no last line end": lambda rows: text(rows).rstrip(),
    "Unicode text": lambda rows: text(rows, "\t", end="\r\n").encode("utf-16"),
    "German": lambda rows: text(rows, ";", end=";\n").replace(".", ","),
    "Excel hint": lambda rows: "sep=;\n" + text(rows, ";").replace(".", ","),
    "quoted": lambda rows: text(rows, cell='"{}"'),
    "padded": lambda rows: text(rows, cell=" {} "),
    "aligned": lambda rows: text(rows, " ", "{:>9}"),
    "title": lambda rows: "Measured by Ann in May,,\n,,\n" + text(rows),
    "capitals": lambda rows: text(rows[:1]).upper() + text(rows[1:]),
    "blank lines": lambda rows: text(rows, end="\n\n"),
    "empty cells around": lambda rows: text(rows, end=",,\n") + ",,,,\n" * 2,
    "remarks": lambda rows: "# first\n" + text(rows) + "# last\n",
    "typeset minus": lambda rows: text(rows).replace(",-", ",\u2212"),
}


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.sweep
def test_same_result(gpudist, kind):
    command, header, rows = TABLES[kind]
    expected = gpudist(*command.split(), "-", stdin=text([header, *rows])).stdout
    assert expected.count("\n") > 1
    for name, save in FORMS.items():
        result = gpudist(*command.split(), "-", "-q", stdin=save([header, *rows]), check=False)
        assert (name, result.stderr, result.stdout) == (name, "", expected)


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("fault", ["n/a", "#DIV/0!", "about 3"])
def test_a_faulty_cell_is_named(refused, kind, fault):
    command, header, rows = TABLES[kind]
    faulty = text([header, *rows[:-1], [*rows[-1][:-1], fault]])
    message = refused(*command.split(), "-", stdin=faulty)
    assert f"line {len(rows) + 1}" in message


COUNTED = [[index, index * index % 7, 3] for index in range(8)]


@pytest.mark.parametrize("missing", ["NA,NA", "#DIV/0!,#DIV/0!"])
def test_a_first_row_of_missing_values_is_no_header(refused, missing):
    table = f"p,q\n{missing}\n1,2\n3,4\n"
    assert "line 2, cell 1" in refused("pairwise", "--in", "-", stdin=table)


@pytest.mark.parametrize(
    ("table", "shape"),
    [
        ("0,1,2\n", "1 x 3"),
        ("0,1,2\n3,4,5\n", "2 x 3"),
        ("p,q\n0,1\n7,1\n", "2 x 2"),
        ("ash,1,2,3\nelm,4,5,6\noak,7,8,9\n", "3 x 3"),
        (text(COUNTED[:4]), "4 x 3"),
        (text([["x", "height", "width"], *COUNTED]), "8 x 3"),
        (text([["c0", "c1", "c2"], *COUNTED]), "8 x 3"),
        ("acid,base\n1,2\n3,4\n", "2 x 2"),
        ("index,depth\n1.33,2\n1.5,4\n", "2 x 2"),
    ],
)
def test_data_that_only_resemble_them(gpudist, table, shape):
    result = gpudist("info", "-", stdin=table)
    assert f"  {shape} " in result.stdout
    assert result.stderr == ""


def test_mistyped_pairs_are_no_title(refused):
    command = TABLES["pairs"][0].split()
    assert "line 1" in refused(*command, "-", stdin="LEFT NEAR\nfront right\n")
    assert "found 3" in refused(*command, "-", stdin="left,near,0.5\n")


@pytest.mark.parametrize(
    "pairs", ["img1 img2\n", "query,train\n\n", "frnt lft\nfrnt rght\nimg1 img2\nfront left\n"]
)
def test_mistyped_pairs_are_no_header(refused, pairs):
    assert "line 1:" in refused(*TABLES["pairs"][0].split(), "-", stdin=pairs)


def test_info_does_not_doubt_the_id_column_of_points(gpudist):
    table = "id,x [nm],y [nm],uncertainty [nm]\n1,5.5,6,2\n2,7,8.5,3\n"
    result = gpudist("info", "-", stdin=table)
    assert "ThunderSTORM" in result.stdout
    assert result.stderr == ""
    assert "the id column 'id'" in gpudist("info", "-", stdin="id,p,q,r\n1,5,6,2\n").stdout
