"""The one rule for tables: data is read, the rest is left out, and a doubt is refused."""

import h5py
import numpy as np
import pytest
from input_samples import write_frame
from job_samples import DATA
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist


def lines(table):
    return table.replace(" / ", "\n") + "\n"


def distances(result):
    return [float(line.split(",")[-1]) for line in result.stdout.splitlines()[1:]]


@pytest.fixture
def condensed(gpudist):
    def run(table, *options):
        return gpudist("pairwise", "--in", "-", "--condensed", *options, stdin=lines(table))

    return run


@pytest.mark.parametrize(
    ("table", "rows", "remark"),
    [
        *(
            (f"{name},a,b / 101,1.5,2 / 205,1.5,2.5", [[1.5, 2], [1.5, 2.5]], f"column '{name}'")
            for name in ("id", "index", "Unnamed: 0", "sample_id", "Sample ID", "imageId")
        ),
        ("a,id,b / 1,21,2 / 4,9,6", [[1, 2], [4, 6]], "the id column 'id'"),
        ("a,b,species / 1,2,oak / 1,5,elm", [[1, 2], [1, 5]], "the text column 'species'"),
        ("1,2024-05-01,2 / 1,2024-05-02,5", [[1, 2], [1, 5]], "the text column 1"),
        ("file,a / 001.jpg,2 / 002.jpg,5", [[2], [5]], "'file'"),
        ("a,note,b / 1,,2 / 1,NA,3 / 1,bent,5", [[1, 2], [1, 3], [1, 5]], "'note'"),
        ("a,spare,b / 1,,2 / 1,,5", [[1, 2], [1, 5]], "the empty column 'spare'"),
        ("ash,1,2 / #3,1,5 / # a remark / elm,1,9", [[1, 2], [1, 5], [1, 9]], "1 comment"),
        ("#3,1,2 / ash,1,5", [[1, 2], [1, 5]], "text column 0"),
        ("colour,a,b / #ff0000,1,2 / #00ff00,1,5", [[1, 2], [1, 5]], "'colour'"),
        ("1,2 / #3,4 / 1,5", [[1, 2], [1, 5]], "1 comment"),
        ("king 0.1 0.2 / queen 0.3 0.4", [[0.1, 0.2], [0.3, 0.4]], "text column 0"),
        ("2 2 / king 0.1 0.2 / queen 0.3 0.4", [[0.1, 0.2], [0.3, 0.4]], "1 title line"),
        ("Sample 10 a,2 / Sample 25 b,5", [[2], [5]], "text column 0"),
        ("Run 7 / Year,2024 / p,q,r / 1,2,3 / 1,5,3", [[1, 2, 3], [1, 5, 3]], "2 title lines"),
        ("p,q / cm,kg / 1,2 / 1,5", [[1, 2], [1, 5]], "the row of units"),
        ("p,q / 1,2 /  / , / 1,5", [[1, 2], [1, 5]], "2 blank rows"),
        ("p,q / 1,2 / p,q / 1,5", [[1, 2], [1, 5]], "1 repeated header"),
        ("# id,a,b / 7,1,2 / 9,1,5", [[1, 2], [1, 5]], "the id column"),
        ('"a" "b" / "7" 1 2 / "3" 1 5', [[1, 2], [1, 5]], "the label column"),
        ("id,0,1 / 7,1,2 / 9,1,5", [[1, 2], [1, 5]], "the header"),
        ("days, rate / 7,    .5 / 9,    .25", [[7, 0.5], [9, 0.25]], "the header"),
        ("'ID' 'a' / 7 2 / 9 5", [[2], [5]], "the id column 'ID'"),
        ('"id,""a"",""b""" / 7,1,2 / 9,1,5', [[1, 2], [1, 5]], "the id column"),
        ("acid,base / 1,2 / 3,4", [[1, 2], [3, 4]], "the header"),
        ("index,depth / 1.33,2 / 1.5,4", [[1.33, 2], [1.5, 4]], "the header"),
    ],
)
def test_what_is_plainly_not_data_is_left_out(condensed, table, rows, remark):
    result = condensed(table)
    assert_allclose(distances(result), pdist(rows), rtol=1e-15)
    [summary] = result.stderr.splitlines()
    assert remark in summary.partition("left out of standard input: ")[2]


def test_a_vocabulary_has_odd_words(condensed):
    words = ["the", ",", '"', "#", "1,000", "2010", "nan", "total", *(f"w{i}" for i in range(20))]
    rows = np.random.default_rng(1).normal(size=(len(words), 3)).round(4)
    table = " / ".join(
        " ".join(map(str, [word, *row])) for word, row in zip(words, rows, strict=True)
    )
    assert_allclose(distances(condensed(table)), pdist(rows), rtol=1e-12)


def counted(start, delimiter=","):
    return " / ".join(f"{start + row}{delimiter}{row * row % 7}.5{delimiter}3" for row in range(10))


UNCOUNTED = [[row * row % 7 + 0.5, 3] for row in range(10)]
SQUARE = [[1, 2], [3, 5]]


@pytest.mark.parametrize(
    ("table", "place", "option", "rows"),
    [
        (counted(0), "column 0 counts", "--columns 1:3", UNCOUNTED),
        (counted(1, " "), "column 0 counts", "--columns 1:3", UNCOUNTED),
        ("plant,height,width / " + counted(1), "'plant'", "--columns 1:3", UNCOUNTED),
        ("a,class_id,b / 1,7,2 / 3,7,5", "'class_id'", "--columns 0,2", SQUARE),
        ("name,p,q / ash,1,2 / elm,3,5 / Total,4,7", "line 4", "--rows :-1", SQUARE),
        ("1,2,ash / 3,5,elm / 2,3.5,Mean:", "line 3", "--rows :-1", SQUARE),
        ("Total,4,7 / ash,1,2 / elm,3,5", "line 1", "--rows 1:", SQUARE),
        ("0,1 / 1,2 / 3,5", "line 1", "--header yes", SQUARE),
        ("0,1 / 1,2 / 3,5", "line 1", "--header no", [[0, 1], *SQUARE]),
        ("0 / 1.5 / 2.25", "line 1", "--header yes", [[1.5], [2.25]]),
        ("nm,400,410 / ash,1,2 / elm,3,5", "line 1", "--header yes", SQUARE),
        ("dose,1,2 / s1,1,2 / s2,3,5", "line 1", "--header yes", SQUARE),
        ("400,410,420 / 1,2,0 / 3,5,0", "line 1", "--header yes", SQUARE),
        ("None,None / 1,2 / 3,5", "line 1, cell 1", "--header yes", SQUARE),
        ("5%,7% / 1,2 / 3,5", "line 1, cell 1", "--header yes", SQUARE),
        ("p,q / 7,1,2 / 9,3,5", "line 2 has 3", "--header yes", SQUARE),
    ],
)
def test_a_doubt_is_refused_with_the_option_that_settles_it(
    refused, condensed, table, place, option, rows
):
    message = refused("pairwise", "--in", "-", "-q", stdin=lines(table))
    assert place in message
    assert option.split()[0] in message
    assert option.split()[1] in message
    assert_allclose(distances(condensed(table, *option.split())), pdist(rows))


@pytest.mark.parametrize(
    ("table", "place"),
    [
        ("70 kg,1 / 82 kg,2", "line 1, cell 1: '70 kg'"),
        ("a,b / None,None / 1,2", "line 2, cell 1: 'None'"),
        ("name,a,b / ash,, / elm,1,2", "line 2, cell 2: an empty cell"),
        ("ash,oak,NA / elm,fir,2", "line 1, cell 3"),
        ("ash,1 / elm,2,3 / oak,4,5", "line 2 has 3 cells"),
        ('a,b / 1,"1,200.5" / 2,"3,400.5"', "line 2, cell 2"),
        ("a,b / 1,1.0D+00 / 2,2.5D+00", "line 2, cell 2"),
        ("a,b / 1,n.d. / 2,n.d. / 4,n.d. / 8,n.d. / 9,5", "line 2, cell 2"),
        ("name,a / ash,1 / elm,2 / ,3", "line 4 alone has no label"),
        ("a,b / oak,elm / ash,fir", "no column of numbers"),
    ],
)
def test_faulty_data_is_never_left_out(refused, table, place):
    assert place in refused("pairwise", "--in", "-", stdin=lines(table))


WIDE = np.arange(24.0).reshape(4, 6) ** 2


@pytest.mark.parametrize(
    ("options", "part"),
    [
        ("--columns 1:", WIDE[:, 1:]),
        ("--columns 0:2,5 --rows 1:", WIDE[1:, [0, 1, 5]]),
        ("--columns=-2: --rows :-1", WIDE[:-1, -2:]),
        ("--rows 1:3", WIDE[1:3]),
    ],
)
def test_choosing_rows_and_columns_of_any_matrix(gpudist, tmp_path, options, part):
    np.save(tmp_path / "a.npy", WIDE)
    np.savetxt(tmp_path / "a.csv", WIDE)
    for name in ("a.npy", "a.csv"):
        result = gpudist("pairwise", "--in", name, "--condensed", *options.split())
        assert_allclose(distances(result), pdist(part))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--columns height", "has 3 columns, counted from 0: p, 0, q"),
        ("--columns 0:4", "has 3 columns"),
        ("--columns 0", "two columns that this may mean"),
        ("--rows 5:", "leaves none of the 2 rows"),
        ("--rows 5", "expected FROM:TO"),
        ("--train-rows 1:", "is for --train"),
    ],
)
def test_bad_choices(refused, options, cause):
    command = ["pairwise", "--in", "-", "--header", "yes", *options.split()]
    assert cause in refused(*command, stdin="p,0,q\n1,2,3\n4,5,6\n")


def test_rows_that_are_not_chosen_may_hold_anything(condensed):
    table = "p,Q r / 1,2 / 3,5 / Source: the May survey, all sites, by hand"
    assert_allclose(distances(condensed(table, "--rows", ":-1", "--columns", "q_r")), [3])


@pytest.fixture
def named(gpudist, tmp_path):
    """The command for two tables."""

    def command(query, train):
        (tmp_path / "q.csv").write_text(lines(query))
        (tmp_path / "t.csv").write_text(lines(train))
        return ["pairwise", "--query", "q.csv", "--train", "t.csv"]

    return command


@pytest.mark.parametrize(
    ("query", "train", "options", "distance"),
    [
        ("a,b / 1,7", "b,a / 7,1", "", 0),
        ("id,a,b / 5,1,7", "B,kind,A / 7,oak,1", "", 0),
        ("# a b / 1 7", "# b a / 7 1", "", 0),
        ("# query set / 1 7", "# train set / 1 7", "", 0),
        ("a,b / 1,7", "1,7", "", 0),
        ("a,b / 1,7", ",0,1 / 0,1,7", "", 0),
        ("a,b / 1,7", "p,q / 7,4", "--columns a,b --train-columns q,p", 3),
        ("a,b / 1,7", "b,c,a / 7,9,1", "--train-columns a,b", 0),
        ("a,b / 1,7", "0,1 / 1,7 / Sum,7", "--train-header yes --train-rows :1", 0),
    ],
)
def test_columns_are_matched_by_name(gpudist, named, query, train, options, distance):
    assert distances(gpudist(*named(query, train), *options.split())) == [distance]


@pytest.mark.parametrize(
    ("query", "train", "cause"),
    [
        ("a,b / 1,7", "a,c / 1,7", "only q.csv has a column 'b'"),
        ("a,b / 1,7", "a,b,c / 1,7,2", "only t.csv has a column 'c'"),
        ("a,b / nm,nm / 1,7", "a,b / nm,um / 1,7", "'b' is in nm in q.csv and in um"),
        ("a,b / 1,7", "0,1 / 1,7", "--train-header yes"),
    ],
)
def test_different_names_are_refused(refused, named, query, train, cause):
    assert cause in refused(*named(query, train))


def test_descriptors_are_matched_by_name(gpudist, named):
    command = named("a,b / 1.5,7", "b,a / 1.5,7 / 7,1.5")[1:]
    assert gpudist("match2nn", *command).stdout.splitlines()[1].startswith("0,1,0.0,")


@pytest.mark.parametrize(
    "weights",
    ["b,a / 4,1", "b,4 / a,1", "note,column,weight / new,b,4 / old,a,1", "w / 1 / 4", "1,4"],
)
def test_weights_are_matched_by_name(gpudist, named, weights):
    command = [*named("a,b / 0,0", "b,a / 2,3"), "--weights", "-"]
    assert distances(gpudist(*command, stdin=lines(weights))) == [5]


def test_weights_of_other_columns_are_refused(refused, named):
    command = [*named("a,b / 0,0", "1,2"), "--weights", "-"]
    assert "has a column 'b'" in refused(*command, stdin="a,c\n1,4\n")


PAIRS = ["featmatch", "--in", DATA / "collection.h5", "--pairs", "-"]


@pytest.mark.parametrize(
    "pairs",
    [
        "train,query / left,front",
        "image_b image_a / left front",
        "img1 img2 / front left",
        "Pairs of May / Query image;Train image / front;left",
        "My pairs / reference,query / left,front",
        "score,train,note,query / 0.5,left,near by,front",
    ],
)
def test_pair_lists_are_matched_by_name(gpudist, pairs):
    result = gpudist(*PAIRS, stdin=lines(pairs))
    assert result.stdout == gpudist(*PAIRS, stdin="front left\n").stdout
    assert "the header" in result.stderr
    assert "warning" not in result.stderr


def test_a_header_that_could_be_a_pair_is_refused(refused, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["img1.jpg"] = file["img2.jpg"] = np.ones((2, 4))
    pairs = "img1 img2\nimg2.jpg img1.jpg\n"
    assert "no image 'img1'" in refused("featmatch", "--in", "a.h5", "--pairs", "-", stdin=pairs)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("0,1 / 1,2 / 3,5", "--header yes"),
        ("id,x,y / 1,1,2 / 2,3,5 / Sum,4,7", "--rows :-1"),
        ("1,2,7,9 / 3,5,8,9", "--columns 0:2"),
        ("north,kind,east / 2,a,1 / 5,b,3", "--columns east,north"),
    ],
)
def test_doubtful_points(gpudist, refused, table, options):
    command = ["expdist", "--in", "-", "--sigma", 2]
    refused(*command, stdin=lines(table))
    clean = gpudist(*command, stdin="x,y\n1,2\n3,5\n").stdout
    assert gpudist(*command, *options.split(), stdin=lines(table)).stdout == clean


def test_each_side_of_a_pair_has_its_options(gpudist, tmp_path):
    (tmp_path / "a.csv").write_text("1,2\n3,5\n")
    (tmp_path / "b.csv").write_text("9,2,1\n9,5,3\n")
    command = ["expdist", "--sigma", 2, "--a", "a.csv", "--b"]
    assert (
        gpudist(*command, "b.csv", "--b-columns", "2,1").stdout == gpudist(*command, "a.csv").stdout
    )


def test_pandas_frames(gpudist, refused, tmp_path):
    rows = np.array([[1.5, 7, 2], [0.5, 3, 4], [2, 9, 8.5]])
    for name, middle in (("a.h5", "n"), ("ids.h5", "id")):
        with h5py.File(tmp_path / name, "w") as file:
            blocks = [(["p", "q"], rows[:, ::2]), ([middle], np.int64(rows[:, 1:2]))]
            write_frame(file.create_group("df"), ["p", middle, "q"], blocks)
    for source in ("a.h5", "a.h5:/df"):
        result = gpudist("pairwise", "--in", source, "--condensed", "--metric", "l1[0:2]")
        assert_allclose(distances(result), pdist(rows[:, :2], "cityblock"))
    result = gpudist("pairwise", "--query", "-", "--train", "a.h5", stdin="q,n,p\n1,2,3\n")
    assert_allclose(distances(result), cdist([[3, 2, 1]], rows)[0])
    assert "--columns" in refused("pairwise", "--in", "ids.h5")
    result = gpudist("pairwise", "--in", "ids.h5", "--condensed", "--columns", "p,q")
    assert_allclose(distances(result), pdist(rows[:, ::2]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_records_span_the_blocks_that_are_read(gpudist, tmp_path, encoding):
    rows = np.random.default_rng(2).integers(0, 999, (30_000, 2)) / 8
    table = "".join(f'"\U0001f333 {i}\r\nb",{p},{q}\r\n' for i, (p, q) in enumerate(rows))
    (tmp_path / "a.csv").write_bytes(table.encode(encoding))
    result = gpudist(
        "pairwise", "--query", "-", "--train", "a.csv", "--metric", "l1", stdin="0,0\n"
    )
    assert distances(result) == rows.sum(axis=1).tolist()


def test_a_large_table_stays_within_the_memory_limit(peak_memory, refused, tmp_path):
    row = ",".join(["0.5"] * 64) + "\n"
    (tmp_path / "q.csv").write_text(row)
    (tmp_path / "t.csv").write_text(row.replace("0.5", "1.5") * 120_000 + row)
    command = ["knn", "--query", "q.csv", "-k", 1, "--memory-limit", "16M", "--device", "cpu"]
    command += ["--out", "n.csv", "--train"]
    small = peak_memory(*command, "q.csv")
    assert peak_memory(*command, "t.csv") - small < 20 << 20
    assert (tmp_path / "n.csv").read_text().endswith("\n0,0,120000,0.0\n")
    (tmp_path / "p.csv").write_text("x,y,sigma\n" + "1,2,3\n" * 400_000)
    assert "--memory-limit" in refused("expdist", "--in", "p.csv", "--memory-limit", "16M")


def test_a_wrong_count_says_what_was_left_out(refused, tmp_path):
    (tmp_path / "x.csv").write_text("a,b,c\n1.5,2,3\n4,5.5,7\n")
    (tmp_path / "w.csv").write_text("a,b,c\nabout 0.5,2,1\n")
    assert "the text column 'a'" in refused("pairwise", "--in", "x.csv", "--weights", "w.csv")


def test_a_name_wrapped_in_its_cell(gpudist, refused, tmp_path):
    (tmp_path / "q.csv").write_text('"leaf\nwidth",height\n1.5,2\n')
    (tmp_path / "t.csv").write_text("height,leaf width\n5,5.5\n")
    (tmp_path / "u.csv").write_text("height,girth\n5,5.5\n")
    assert gpudist("pairwise", "--query", "q.csv", "--train", "t.csv").stdout.endswith(",5.0\n")
    assert "leaf width" in refused("pairwise", "--query", "q.csv", "--train", "u.csv")
