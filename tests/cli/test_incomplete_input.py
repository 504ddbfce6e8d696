"""An array is read whole or refused: no value is made up, and none is left out."""

import fcntl
import re

import h5py
import numpy as np
import pytest
from input_samples import write_hdf5

ROWS = np.random.default_rng(3).random((40, 3))
READERS = ["pairwise --in", "knn -k 1 --in", "lasso --in", "expdist --sigma 1 --in"]


@pytest.fixture
def result_for(gpudist, tmp_path):
    """What pairwise prints for these rows."""

    def run(rows):
        np.save(tmp_path / "clean.npy", rows)
        return gpudist("pairwise", "--in", "clean.npy").stdout

    return run


def half_zeroed(rows):
    return np.vstack([rows[:20], np.zeros((20, 3))])


@pytest.mark.parametrize(
    ("append", "words"),
    [(np.save, "several arrays"), (lambda file, rows: file.write(rows.tobytes()), "after its")],
)
def test_npy_with_more_than_one_array(refused, tmp_path, append, words):
    with (tmp_path / "a.npy").open("wb") as file:
        np.save(file, ROWS)
        append(file, ROWS)
    for command in READERS:
        assert words in refused(*command.split(), "a.npy")


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("chunks", [(10, 3), (5, 1)])
def test_a_writer_that_stopped(gpudist, refused, result_for, tmp_path, chunks, compression):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("x", (40, 3), "f8", chunks=chunks, compression=compression)
        dataset[:20] = ROWS[:20]
    for command in READERS:
        assert re.search("a.h5:/x .* --trust-sizes", refused(*command.split(), "a.h5"))
    trusted = gpudist("pairwise", "--in", "a.h5", "--trust-sizes")
    assert trusted.stdout == result_for(half_zeroed(ROWS))


def test_a_dataset_that_grew_and_shrank_is_whole(gpudist, result_for, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("x", (0, 3), "f8", chunks=(7, 2), maxshape=(None, 3))
        dataset.resize(100, axis=0)
        dataset[:40] = ROWS
        dataset.resize(40, axis=0)
    assert gpudist("pairwise", "--in", "a.h5").stdout == result_for(ROWS)


def write_virtual(folder, sources):
    layout = h5py.VirtualLayout((40, 3), "f8")
    for first, source in sources.items():
        layout[first : first + 20] = h5py.VirtualSource(source, "x", (20, 3))
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_virtual_dataset("x", layout)


def unwritten(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (20, 3), "f8")


GAPS = {
    "no file": lambda path: None,
    "no dataset": lambda path: write_hdf5(path, {"y": ROWS[20:]}),
    "unwritten": unwritten,
}


@pytest.mark.parametrize("gap", GAPS)
def test_virtual_datasets_need_their_sources(gpudist, refused, result_for, tmp_path, gap):
    folder = tmp_path / "data"
    folder.mkdir()
    write_virtual(folder, {0: "top.h5", 20: "rest.h5"})
    write_hdf5(folder / "top.h5", {"x": ROWS[:20]})
    GAPS[gap](folder / "rest.h5")
    command = ("pairwise", "--in", "data/a.h5", "--follow-external")
    assert re.search("rest.h5:/x.* --trust-sizes", refused(*command))
    assert gpudist(*command, "--trust-sizes").stdout == result_for(half_zeroed(ROWS))
    write_hdf5(folder / "rest.h5", {"x": ROWS[20:]})
    assert gpudist(*command).stdout == result_for(ROWS)


def test_other_gaps_in_virtual_datasets(refused, tmp_path):
    command = ("pairwise", "--in", "a.h5", "--follow-external")
    write_hdf5(tmp_path / "top.h5", {"x": ROWS[:20]})
    write_hdf5(tmp_path / "short.h5", {"x": ROWS[:10]})
    write_virtual(tmp_path, {0: "top.h5"})
    assert "parts that have no source" in refused(*command)
    write_virtual(tmp_path, {0: "top.h5", 20: "short.h5"})
    assert "too small" in refused(*command)
    layout = h5py.VirtualLayout((40, 3), "f8")
    layout[:] = h5py.VirtualSource(".", "x", (40, 3))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    assert "its own source" in refused(*command, "--trust-sizes")


@pytest.mark.parametrize("name", ["x", "link"])
def test_sources_may_be_locked_or_open(gpudist, result_for, tmp_path, name):
    write_hdf5(tmp_path / "b.h5", {"x": ROWS[:20], "all": np.vstack([ROWS[:20]] * 2)})
    write_virtual(tmp_path, {0: "b.h5", 20: "b.h5"})
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file["link"] = h5py.ExternalLink("b.h5", "/all")
    command = ("pairwise", "--query", "b.h5:/all", "--train", f"a.h5:/{name}", "--follow-external")
    with (tmp_path / "b.h5").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert gpudist(*command).stdout == result_for(np.vstack([ROWS[:20]] * 2))


def test_external_storage_that_is_cut_short(refused, tmp_path):
    ROWS[:20].tofile(tmp_path / "raw")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (40, 3), "f8", external=[("raw", 0, ROWS.nbytes)])
    assert "cut short" in refused("pairwise", "--in", "a.h5", "--follow-external")


@pytest.mark.parametrize("options", [{"compression": "gzip"}, {"dtype": bool}])
def test_the_newest_format_needs_hdf5_2(gpudist, result_for, tmp_path, options):
    rows = np.asarray(ROWS.round(), options.get("dtype"))
    write_hdf5(tmp_path / "a.h5", {"x": rows}, {"libver": "latest"}, **options)
    result = gpudist("pairwise", "--in", "a.h5", check=False)
    if "a.h5:/x is too new for this build's HDF5 1." in result.stderr:
        assert result.returncode == 2
        assert "environment.yml" in result.stderr
    else:
        assert result.stdout == result_for(rows)
