"""Where results go and what they look like."""

import csv
import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

MATCH = ("match2nn", "--in", "in.h5")
PHASES = ["read", "setup", "upload", "compute", "download", "write", "total"]
RESULT = {"match", "index", "distance", "timings"}


@pytest.fixture(autouse=True)
def _sample(root, tmp_path, monkeypatch):
    shutil.copyfile(root / "data/descriptors.h5", tmp_path / "in.h5")
    monkeypatch.chdir(tmp_path)


def names(folder):
    return {path.name for path in folder.iterdir()}


def test_hdf5_layout(gpudist):
    assert gpudist(*MATCH, "--out", "out.HDF5").stdout == ""
    with h5py.File("out.HDF5") as file:
        assert set(file) == RESULT
        assert (file.attrs["format_version"], file.attrs["subcommand"]) == (1, "match2nn")
        assert (file["match"].shape, file["match"].dtype) == ((1000,), np.int64)
        assert (file["index"].shape, file["index"].dtype) == ((1000, 2), np.int64)
        assert (file["distance"].shape, file["distance"].dtype) == ((1000, 2), np.int32)
        assert file["index"].chunks is None
        assert h5py.h5g.get_objinfo(file["index"].id).mtime == 0


def test_timings_group(gpudist):
    version = gpudist("--version").stdout.split()[1]
    gpudist(*MATCH, "--device", "cpu", "--out", "out.h5")
    with h5py.File("out.h5") as file:
        timings = file["timings"]
        assert set(timings) == set(PHASES)
        assert all(0 <= timings[phase][()] <= timings["total"][()] for phase in PHASES)
        assert timings["write"][()] > 0
        assert (timings.attrs["device"], timings.attrs["gpudist_version"]) == ("cpu", version)
        assert timings.attrs["kernel"]


@pytest.mark.parametrize(("out", "group"), [("out.h5", "/"), ("out.h5:/a", "/a")])
def test_no_queries_give_empty_datasets(gpudist, out, group):
    np.save("none.npy", np.zeros((0, 32), np.uint8))
    gpudist("match2nn", "--query", "none.npy", "--train", "in.h5:/train", "--out", out)
    with h5py.File("out.h5") as file:
        assert file[group]["index"].shape == (0, 2)


def test_text_destinations_agree(gpudist, tmp_path):
    text = gpudist(*MATCH).stdout
    assert text.startswith("query,train,distance,second_distance\n")
    assert gpudist(*MATCH, "--out", "-").stdout == text
    assert gpudist(*MATCH, "--out", "/dev/stdout").stdout == text
    assert gpudist(*MATCH, "--out", "/dev/null").stdout == ""
    gpudist(*MATCH, "--out", "a:b.csv")
    gpudist(*MATCH, "--out", "out.TSV")
    assert (tmp_path / "a:b.csv").read_text() == text
    assert (tmp_path / "out.TSV").read_text() == text.replace(",", "\t")


def test_named_pipe_is_written_directly(gpudist, tmp_path):
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        gpudist(*MATCH, "--out", "pipe")
        assert pipe.read() == gpudist(*MATCH).stdout
    assert (tmp_path / "pipe").is_fifo()


def test_links_and_permissions_are_kept(gpudist, tmp_path):
    real = tmp_path / ("long" * 62 + ".csv")
    (tmp_path / "link.csv").symlink_to(real.name)
    gpudist(*MATCH, "--out", "link.csv", umask=0o027)
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    real.chmod(0o604)
    gpudist(*MATCH, "--out", "link.csv")
    assert stat.S_IMODE(real.stat().st_mode) == 0o604
    assert (tmp_path / "link.csv").is_symlink()


@pytest.mark.parametrize(
    ("out", "words"),
    [
        ("out.txt", ".h5"),
        ("out.csv:/group", "only HDF5"),
        ("missing/out.h5", "folder does not exist"),
        ("folder.h5", "is a folder"),
        ("protected.csv", "write-protected"),
        ("in.h5", "also an input"),
        ("symbolic.h5", "also an input"),
        ("hard.h5", "also an input"),
        ("text.h5:/group", "not an HDF5 file"),
        ("in.h5:/query", "not a group"),
        ("in.h5:/query/below", "not a group"),
        ("in.h5:/external/below", "not a group"),
        ("in.h5:/has_member", "'index'"),
        ("in.h5:/has_timings", "'timings'"),
        ("in.h5:/has_attribute", "'subcommand'"),
    ],
)
def test_bad_destinations_change_nothing(refused, tmp_path, out, words):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}

    h5py.File("other.h5", "w").close()
    with h5py.File("in.h5", "a") as file:
        file["external"] = h5py.ExternalLink("other.h5", "/")
        file["has_member/index"] = file["has_timings/timings"] = [1]
        file.create_group("has_attribute").attrs["subcommand"] = "mine"
    (tmp_path / "folder.h5").mkdir()
    (tmp_path / "protected.csv").touch(0o444)
    (tmp_path / "symbolic.h5").symlink_to("in.h5")
    (tmp_path / "hard.h5").hardlink_to("in.h5")
    (tmp_path / "text.h5").write_text("notes")
    before = contents()
    assert words in refused(*MATCH, "--out", out, "--timings", "timings.csv")
    assert contents() == before


@pytest.mark.parametrize("group", ["/", "/a/b", "/a//b/"])
def test_result_in_a_group_of_the_input(gpudist, tmp_path, group):
    gpudist(*MATCH, "--out", "plain.h5")
    gpudist(*MATCH, "--out", f"in.h5:{group}")
    with h5py.File("in.h5") as file, h5py.File("plain.h5") as plain:
        assert {"query", "train", "homography"} <= set(file)
        assert set(file[group]) >= RESULT
        assert dict(plain.attrs).items() <= dict(file[group].attrs).items()
        np.testing.assert_array_equal(file[group]["index"], plain["index"])
    assert names(tmp_path) == {"in.h5", "plain.h5"}


def test_large_result_is_copied_whole_into_a_group(gpudist):
    rows = np.random.default_rng(0).integers(0, 256, (300_001, 16), np.uint8)
    np.save("query.npy", rows)
    np.save("train.npy", rows[:4])
    for out in ("plain.h5", "out.h5:/a"):
        gpudist("match2nn", "--query", "query.npy", "--train", "train.npy", "--out", out)
    with h5py.File("out.h5") as file, h5py.File("plain.h5") as plain:
        np.testing.assert_array_equal(file["a/index"], plain["index"])


def test_only_the_earlier_result_is_replaced(gpudist):
    gpudist(*MATCH, "--ratio", "0.5", "--out", "out.h5:/a")
    with h5py.File("out.h5", "a") as file:
        file["a/notes"] = file["a"].attrs["author"] = "mine"
        del file["a/index"]
    gpudist(*MATCH, "--out", "out.h5:/a")
    gpudist(*MATCH, "--out", "plain.h5")
    with h5py.File("out.h5") as file, h5py.File("plain.h5") as plain:
        assert set(file["a"]) == RESULT | {"notes"}
        assert dict(file["a"].attrs) == dict(plain.attrs) | {"author": "mine"}
        np.testing.assert_array_equal(file["a/match"], plain["match"])


def test_file_that_another_program_is_writing_is_refused(refused):
    with h5py.File("out.h5", "w", locking=True):
        assert "open for writing" in refused(*MATCH, "--out", "out.h5:/a")


def test_matlab_header_survives(gpudist, tmp_path):
    header = b"MATLAB 7.3 MAT-file".ljust(512)
    with h5py.File("out.mat", "w", userblock_size=512) as file:
        file["x"] = [1.0]
    with (tmp_path / "out.mat").open("r+b") as file:
        file.write(header)
    gpudist(*MATCH, "--out", "out.mat:/result")
    assert (tmp_path / "out.mat").read_bytes().startswith(header)
    with h5py.File("out.mat") as file:
        assert (set(file), set(file["result"])) == ({"x", "result"}, RESULT)


def test_concurrent_runs_all_survive(gpudist, tmp_path):
    def run(group):
        gpudist(*MATCH, "--out", f"in.h5:/runs/{group}", "--timings", "timings.csv")

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(run, range(24)))
    with h5py.File("in.h5") as file:
        assert [set(group) for group in file["runs"].values()] == [RESULT] * 24
    assert len((tmp_path / "timings.csv").read_text().splitlines()) == 25
    assert names(tmp_path) == {"in.h5", "timings.csv"}


def test_timings_file(gpudist, tmp_path):
    log = tmp_path / "timings.csv"
    shutil.copyfile("in.h5", '=a,"b".h5')
    gpudist(*MATCH, "--timings", log)
    log.write_text(log.read_text().rstrip())
    gpudist("match2nn", "--in", '=a,"b".h5', "--timings", log, "--out", "out.h5")
    first, second = csv.DictReader(log.read_text().splitlines())
    assert list(first) == ["subcommand", "input", "device", "kernel", *PHASES]
    assert (first["subcommand"], first["input"]) == ("match2nn", "in.h5")
    assert second["input"] == '\'=a,"b".h5'
    with h5py.File("out.h5") as file:
        assert all(float(second[phase]) == file["timings"][phase][()] for phase in PHASES)


@pytest.mark.parametrize("log", ["in.h5", "missing/timings.csv", ".", "-"])
def test_bad_timings_file_is_refused_before_the_work(refused, tmp_path, log):
    refused(*MATCH, "--out", "out.h5", "--timings", log)
    assert names(tmp_path) == {"in.h5"}
