"""One table, written in many ways, gives the clean file's result or exit status 2."""

import random

import pytest
from job_samples import DATA

WORDS = ["ash", "elm", "oak", "fir", "yew", "#3", "#ff0000", "Åland", "0017.jpg", "2024-05-01"]
ID_NAMES = ["id", "index", "Unnamed: 0", "sample_id", "ID"]


def number(rng):
    return rng.choice([rng.randint(2, 90), round(rng.uniform(0.1, 9), 2)])


def matrix(rng):
    names = rng.sample(["height", "width", "mass", "age", "depth"], rng.randint(2, 5))
    return "knn -k 2 --train clean.csv --query", names, rng.randint(2, 12)


# For each kind: the command, the names of the columns and the number of rows.
KINDS = {
    "matrix": matrix,
    "points": lambda rng: ("expdist --a clean.csv --b", ["x", "y", "sigma"], rng.randint(2, 12)),
    "poses": lambda rng: (f"expdist --in {DATA}/pair.h5 --poses", ["angle", "tx", "ty"], 6),
    "weights": lambda _: ("pairwise --in rows.csv --weights", ["height", "width", "mass"], 1),
    "labels": lambda _: ("lasso --in rows.csv --groups", ["height", "width", "mass"], 2),
}


def insert_column(rng, table, name, cells, place=None):
    place = rng.randint(0, len(table[0])) if place is None else place
    for row, cell in zip(table, [name, *cells], strict=True):
        row.insert(place, cell)


def written(rng, kind, names, rows):
    """Returns the text, and whether its form is ordinary."""
    table = [list(names), *([str(cell) for cell in row] for row in rows)]
    delimiter = rng.choice(",,;\t ")
    is_ordinary = True
    has_header = kind == "points" or rng.random() < 0.75
    if delimiter == ";":
        table = [[cell.replace(".", ",") for cell in row] for row in table]
    if has_header and kind != "labels" and rng.random() < 0.5:
        order = rng.sample(range(len(names)), len(names))
        table = [[row[place] for place in order] for row in table]
    if rng.random() < 0.3:
        table[0] = [name.upper() for name in table[0]]
    if rng.random() < 0.4:
        insert_column(rng, table, "species", rng.choices(WORDS[:5], k=len(rows)))
    if has_header and rng.random() < 0.4:
        name = rng.choice(ID_NAMES[:2] if delimiter == " " else ID_NAMES)
        insert_column(rng, table, name, map(str, rng.sample(range(1000), len(rows))))
    has_labels = rng.random() < 0.4
    if has_labels:
        labels = [rng.choice(WORDS) for _ in rows]
        insert_column(rng, table, rng.choice(["name", "site"]), labels, 0)
    elif len(rows) >= 5 and rng.random() < 0.2:
        insert_column(rng, table, "n", map(str, range(1, len(rows) + 1)), 0)
        is_ordinary = False
    if has_labels and len(rows) > 1 and rng.random() < 0.2:
        table.append([rng.choice(["Total", "Mean"]), *table[-1][1:]])
        is_ordinary = False
    if not has_header:
        table.pop(0)
        if not has_labels and rng.random() < 0.2:
            table.insert(0, [str(place) for place in range(len(table[0]))])
            is_ordinary = False
    if delimiter != " " and rng.random() < 0.2:
        table = [[f'"{cell}"' for cell in row] for row in table]
    text = [delimiter.join(row) for row in table]
    for _ in range(rng.choice([0, 0, 2])):
        blank = rng.choice(["", "  ", delimiter * (len(table[0]) - 1)])
        text.insert(rng.randint(1, len(text)), blank)
    if rng.random() < 0.3:
        text[:0] = rng.choice(
            [
                ["Survey"],
                ["Measured by Ann in the month of May", ""],
                ["# by Ann Lee of Ayr, May 2024"],
            ]
        )
    return rng.choice(["\n", "\r\n"]).join([*text, ""]), is_ordinary


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.sweep
def test_the_clean_result_or_a_refusal(gpudist, tmp_path, kind):
    (tmp_path / "rows.csv").write_text("height,width,mass\n1,2,3.5\n4,0,1\n")
    for seed in range(300 if kind == "matrix" else 80):
        rng = random.Random(seed)
        command, names, count = KINDS[kind](rng)
        cell = (lambda rng: rng.randint(3, 5)) if kind == "labels" else number
        rows = [[cell(rng) for _ in names] for _ in range(count)]
        clean = "".join(",".join(map(str, row)) + "\n" for row in [names, *rows])
        (tmp_path / "clean.csv").write_text(clean)
        command = [*command.split(), "labels:-" if kind == "labels" else "-", "-q"]
        text, is_ordinary = written(rng, kind, names, rows)
        result = gpudist(*command, stdin=text, check=False)
        # Without a header, a first row of rising numbers may happen to look like one.
        if result.returncode == 2 and (not is_ordinary or "names or data" in result.stderr):
            continue
        assert result.stderr == "", text
        expected = gpudist(*command, stdin=clean).stdout
        if kind == "matrix":
            # The columns are summed in the queries' order.
            cells = [out.replace("\n", ",").split(",")[4:-1] for out in (result.stdout, expected)]
            assert list(map(float, cells[0])) == pytest.approx(list(map(float, cells[1]))), text
        else:
            assert result.stdout == expected, text


def test_pair_lists(gpudist):
    command = ["featmatch", "--in", DATA / "collection.h5", "--pairs", "-"]
    pairs = [["left", "near"], ["right", "front"]]
    expected = gpudist(*command, stdin="left near\nright front\n").stdout
    for seed in range(25):
        rng = random.Random(seed)
        names = rng.choice([["query", "train"], ["image_a", "image_b"], ["Name1", "Name2"]])
        step = rng.choice([1, -1])
        table = [row[::step] for row in [names, *pairs]]
        if rng.random() < 0.5:
            insert_column(rng, table, rng.choice(["id", "score"]), ["7", "9"])
        text = [rng.choice(",;\t ").join(row) for row in table[:1]]
        delimiter = next(letter for letter in ",;\t " if letter in text[0])
        text += [delimiter.join(row) + rng.choice(["", "\n"]) for row in table[1:]]
        text[:0] = rng.choice([[], ["Pairs of May", ""]])
        assert gpudist(*command, stdin="\n".join(text)).stdout == expected, text
