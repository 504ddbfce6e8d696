"""The collections and pair lists that featmatch reads, and those it refuses."""

import shlex
import shutil
import sqlite3
from contextlib import closing
from functools import partial

import h5py
import numpy as np
import pytest
from collection_samples import (
    assert_same,
    expected,
    fill_colmap,
    read_plain,
    views,
    write_colmap,
    write_datasets,
    write_hloc,
    write_plain,
)

IMAGES = views()
FLOATS = views(dtype=np.float32)
A, B, _, D, *_ = IMAGES


@pytest.fixture
def match(gpudist, tmp_path):
    def run(source, *options, **keywords):
        gpudist("featmatch", "--in", source, *options, "--out", "out.h5", **keywords)
        return read_plain(tmp_path / "out.h5")

    return run


def folder_contents(folder):
    """SQLite's readers note their presence in an index file that exists already."""
    return {path: path.name.endswith("-shm") or path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    "write",
    [
        lambda path: write_plain(path, IMAGES),
        lambda path: write_datasets(path, IMAGES),
        lambda path: write_datasets(path, FLOATS, dtype=">f4", compression="gzip"),
        lambda path: write_datasets(path, IMAGES | {"view02.png": np.array([])}),
        lambda path: write_hloc(path, views(dtype=np.float16)),
        lambda path: write_hloc(path, FLOATS, turn=np.asarray),
        lambda path: write_colmap(path, IMAGES),
        lambda path: write_colmap(path, IMAGES, kind=0, journal="DELETE"),
        lambda path: write_colmap(path, IMAGES, kind=-1),
        *(partial(write_colmap, images=FLOATS, kind=kind) for kind in (1, 2, 3, 4)),
    ],
)
def test_layouts_are_recognised(gpudist, match, tmp_path, write):
    write(tmp_path / "in put?#%41")
    assert_same(match("in put?#%41"), expected(IMAGES))
    lines = gpudist("info", "in put?#%41").stdout.splitlines()
    assert any("6 images" in line and "133 descriptors" in line for line in lines)
    (command,) = (line for line in lines if "gpudist featmatch" in line)
    assert shlex.split(command)[2:] == ["--in", "in put?#%41"]


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_groups_without_keypoints_lie_either_way(match, tmp_path, turn):
    datasets = {f"{name}/descriptors": turn(rows) for name, rows in IMAGES.items()}
    assert_same(match(write_datasets(tmp_path / "in.h5", datasets)), expected(IMAGES))


def test_the_rule_of_hloc_refuses_integers(refused, tmp_path):
    path = write_plain(tmp_path / "in.h5", IMAGES)
    assert "descriptors of length 1" in refused("featmatch", "--in", path, "--rule", "hloc")


def test_many_datasets_take_little_memory(peak_memory, tmp_path):
    def peak(images):
        write_datasets(tmp_path / "in.h5", {str(n): IMAGES[A][:1] for n in range(images)})
        return peak_memory("featmatch", "--in", "in.h5", "--pairs", "pairs.txt", "--out", "m.csv")

    (tmp_path / "pairs.txt").write_text("0 1")
    assert peak(8000) - peak(2) < 24 << 20


def test_running_totals_and_columns(match, refused, tmp_path):
    totals = np.cumsum([len(rows) for rows in IMAGES.values()], dtype=float)
    columns = np.concatenate(list(IMAGES.values())).T
    write_datasets(
        tmp_path / "in.h5", {"g/descriptors": columns, "g/cumNumDescriptors": totals[None]}
    )
    numbered = {str(number): rows for number, rows in enumerate(IMAGES.values())}
    assert_same(match("in.h5:/g", "--transpose"), expected(numbered))
    assert "--transpose" in refused("featmatch", "--in", "in.h5:/g")
    write_datasets(tmp_path / "in.h5", {name: rows.T for name, rows in IMAGES.items()})
    assert_same(match("in.h5", "--transpose"), expected(IMAGES))
    assert "--transpose" in refused("featmatch", "--in", "in.h5")


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.float64])
def test_columns_of_any_type_past_a_tile(match, tmp_path, dtype):
    images = views([150, 129], columns=37, dtype=dtype)
    assert_same(match(write_hloc(tmp_path / "in.h5", images), "--metric", "l2"), expected(images))


def test_nested_names_come_in_byte_order_without_earlier_results(gpudist, tmp_path):
    images = dict(zip(["B", "a-1", "a/10", "a/2", "b", "é"], IMAGES.values(), strict=True))
    write_datasets(tmp_path / "in.h5", images)
    for _ in range(2):
        gpudist("featmatch", "--in", "in.h5", "--out", "in.h5:/matches")
        assert_same(read_plain(tmp_path / "in.h5", "matches"), expected(images))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"offsets": None}, "neither /offsets nor"),
        ({"offsets": [4, 10]}, "offsets, row 0 (from 0) is 4"),
        ({"offsets": [0, 6, 4]}, "offsets, row 2 (from 0) is 4"),
        ({"offsets": [0, 4.5, 10]}, "offsets, row 1 (from 0) is 4.5"),
        ({"offsets": [0, 4, 11]}, "is 11; offsets are"),
        ({"offsets": None, "cumNumDescriptors": [4, 6]}, "is 6; it needs one running total"),
        ({"names": ["a"]}, "1 name for 2 images"),
    ],
)
def test_bad_offsets_and_names(refused, tmp_path, change, words):
    datasets = {"descriptors": np.zeros((10, 8), np.uint8), "offsets": [0, 4, 10]} | change
    write_datasets(
        tmp_path / "in.h5", {name: data for name, data in datasets.items() if data is not None}
    )
    assert words in refused("featmatch", "--in", "in.h5")


def test_what_is_no_collection(refused, tmp_path):
    write_datasets(tmp_path / "in.h5", IMAGES | {"scores": np.ones(3)})
    assert "in.h5:/scores" in refused("featmatch", "--in", "in.h5")
    assert "match2nn" in refused("featmatch", "--in", f"in.h5:/{A}")
    assert "match2nn" in refused("featmatch", "--in", "-", stdin="1,2\n")
    assert "no images" in refused("featmatch", "--in", write_datasets(tmp_path / "in.h5", {}))
    assert "--in" in refused("featmatch")


def test_unequal_dimensions(refused, tmp_path):
    write_datasets(tmp_path / "in.h5", IMAGES | {D: IMAGES[D][:, :64]})
    assert f"image '{D}' of in.h5 is 57 x 64" in refused("featmatch", "--in", "in.h5")
    write_plain(tmp_path / "a.h5", IMAGES)
    write_plain(tmp_path / "b.h5", views(columns=64))
    assert "of b.h5 is 40 x 64" in refused("featmatch", "--in", "a.h5", "--train", "b.h5")


@pytest.mark.parametrize("write", [write_plain, write_hloc])
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_nan_is_refused_with_its_image(match, refused, tmp_path, device, write, value):
    images = views(dtype=np.float32)
    images[D][7, 3] = value
    write(tmp_path / "in.h5", images)
    message = refused("featmatch", "--in", "in.h5", "--device", device, "--out", "out.h5")
    assert f"image '{D}' of in.h5, row 7" in message
    assert [path.name for path in tmp_path.iterdir()] == ["in.h5"]
    assert_same(match("in.h5", "--pairs", "-", stdin=f"{A} {B}"), expected(images, [(A, B)]))


@pytest.mark.parametrize("state", ["closed", "open", "copied with its log"])
def test_reading_a_database_changes_no_file(match, refused, tmp_path, state):
    folder = tmp_path / "project"
    folder.mkdir()
    database = folder / "database.db"
    with closing(sqlite3.connect(database)) as writer:
        fill_colmap(writer, IMAGES)
        if state == "closed":
            writer.close()
        if state == "copied with its log":
            for suffix in ["", "-wal"]:
                shutil.copyfile(f"{database}{suffix}", folder / f"copy.db{suffix}")
            database = folder / "copy.db"
        before = folder_contents(folder)
        assert_same(match(database), expected(IMAGES))
        for layout in "plain", "colmap":
            refused("featmatch", "--in", database, "--layout", layout, "--out", f"{database}:/m")
        assert folder_contents(folder) == before


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("DROP TABLE descriptors", "without the tables"),
        ("DELETE FROM descriptors", "has no descriptors"),
        ("UPDATE descriptors SET rows = 34 WHERE rows = 33", f"image '{B}'"),
        ("UPDATE descriptors SET type = 9", "unknown type 9"),
    ],
)
def test_bad_databases(refused, tmp_path, command, words):
    with closing(sqlite3.connect(write_colmap(tmp_path / "a.db", IMAGES, kind=0))) as connection:
        connection.executescript(command)
    assert words in refused("featmatch", "--in", "a.db")


def test_cut_or_piped_database(refused, tmp_path):
    content = write_colmap(tmp_path / "a.db", IMAGES).read_bytes()
    assert "pipe" in refused("featmatch", "--in", "-", stdin=content)
    (tmp_path / "a.db").write_bytes(content[: len(content) // 2])
    assert "cannot read a.db" in refused("featmatch", "--in", "a.db")


@pytest.mark.parametrize(
    "text",
    [
        f"{D} {A}\n{A} {B}\n{A} {D}\n{D} {A}\n{B} {B}".encode(),
        f"\ufeff# by hand\r\n\r\n {D}\t{A} \r\n  # {B} {D}\r\n{A}   {B}\r\n{B} {B}\r\n".encode(),
        f'"{D}","{A}"\n,\n{A},{B}\n{B};{B}\n'.encode("utf-16"),
    ],
)
def test_pair_lists_as_people_save_them(match, tmp_path, text):
    (tmp_path / "pairs.txt").write_bytes(text)
    got = match(write_hloc(tmp_path / "in.h5", IMAGES), "--pairs", "pairs.txt")
    assert_same(got, expected(IMAGES, [(D, A), (A, B), (B, B)]))


def test_odd_names_in_pair_lists(match, tmp_path):
    images = {"a b.png": IMAGES[A], "#2.png": IMAGES[B], "c,d": IMAGES[D]}
    text = 'a b.png\t#2.png\n#2.png c,d\nc,d "a b.png"\n'
    got = match(write_plain(tmp_path / "in.h5", images), "--pairs", "-", stdin=text)
    pairs = [("a b.png", "#2.png"), ("#2.png", "c,d"), ("c,d", "a b.png")]
    assert_same(got, expected(images, pairs))


def test_bad_pair_lists(refused, tmp_path):
    def message(text, *options):
        (tmp_path / "p.csv").write_text(text)
        return refused("featmatch", "--in", "in.h5", "--pairs", "p.csv", *options)

    write_plain(tmp_path / "in.h5", IMAGES)
    assert "p.csv, line 3: in.h5 has no image 'view03'" in message(f"{A} {B}\n\n{A} view03\n")
    assert "line 1: expected two image names, found 3" in message(f"{A} {B} 0.5\n")
    assert "also an input" in message(f"{A} {B}\n", "--out", "p.csv")
    with h5py.File(tmp_path / "in.h5", "a") as file:
        file["names"][2] = A
    assert "several images" in message(f"{A} {B}\n")
