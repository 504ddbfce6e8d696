"""No run replaces what it reads, or hides it from later runs."""

import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from collection_samples import views, write_hloc
from input_samples import write_hdf5
from job_samples import JOBS, copy_sample, job
from lasso_samples import weights
from result_samples import COMMANDS

KNN = job("knn")
ROWS = np.arange(12.0).reshape(6, 2) ** 2


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("knn.h5", "knn -k 1 --in f.h5:/g/distance"),
        ("knn.h5", "knn -k 1 --in hard.h5:/g/distance"),
        ("knn.h5", "knn -k 1 --in symbolic.h5://g/./distance"),
        ("knn.h5", "knn -k 1 --in f.h5:/soft/distance"),
        ("knn.h5", "knn -k 1 --in outside.h5:/g/distance --follow-external"),
        ("pairwise.h5", "pairwise --in f.h5:/g"),
        ("pairwise.h5", "match2nn --query f.h5:/g/distance --train f.h5:/g/distance"),
        ("lasso.h5", "pairwise --in inputs.h5:/matrix --weights f.h5:/g/norms"),
        ("lasso.h5", "lasso --in f.h5:/g"),
        ("lasso.h5", "lasso --in inputs.h5:/matrix --groups labels:f.h5:/g/weights"),
        ("register.h5", "expdist --in inputs.h5:/pair --poses f.h5:/g"),
        ("register.h5", "fuse --in inputs.h5:/flat --registration f.h5:/g"),
        ("fuse.h5", "register --in f.h5:/g"),
        ("fuse.h5", "fuse --in f.h5:/g"),
    ],
)
def test_a_result_that_is_read_is_not_replaced(gpudist, harmless, first, second):
    gpudist(*COMMANDS[first], "--out", "f.h5:/g")
    with h5py.File("f.h5", "r+") as file, h5py.File("outside.h5", "w") as outside:
        file["soft"] = h5py.SoftLink("/g")
        outside["g"] = h5py.ExternalLink("f.h5", "/g")
    Path("hard.h5").hardlink_to("f.h5")
    Path("symbolic.h5").symlink_to("f.h5")
    shutil.copyfile(COMMANDS[first][2].partition(":")[0], "inputs.h5")
    assert "also an input" in harmless(*second.split(), "--out", "f.h5:/g", "--overwrite")
    assert "cannot write f.h5" in harmless(*second.split(), "--out", "f.h5", "--overwrite")


def point_to(file, how, target):
    """Makes /x of `file` stand for the distances in `target`."""
    if how == "link":
        file["x"] = h5py.ExternalLink(target, "/distance")
    elif how == "chain":
        with h5py.File("middle.h5", "w") as middle:
            point_to(middle, "virtual", target)
        file["x"] = h5py.ExternalLink("middle.h5", "/x")
    elif how == "storage":
        file.create_dataset("x", (12, 20), "u1", external=[(target, 0, 240)])
    else:
        layout = h5py.VirtualLayout((12, 20), "f4")
        layout[:] = h5py.VirtualSource(target, "distance", (12, 20))
        file.create_virtual_dataset("x", layout)


@pytest.mark.parametrize("how", ["link", "chain", "storage", "virtual"])
def test_a_file_that_is_read_through_another_is_not_replaced(gpudist, harmless, how):
    gpudist(*KNN, "--out", "linked.h5")
    with h5py.File("in.h5", "w") as file:
        point_to(file, how, "linked.h5")
    command = ["pairwise", "--in", "in.h5", "--follow-external", "--overwrite", "--out"]
    assert "read through in.h5:/x" in harmless(*command, "linked.h5")
    if how != "storage":
        assert "also an input" in harmless(*command, "linked.h5:/")
    if how == "chain":
        assert "read through in.h5:/x" in harmless(*command, "middle.h5")
    gpudist(*command, "other.h5")


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize("link", [Path.hardlink_to, Path.symlink_to])
def test_an_input_under_another_name_is_not_replaced(harmless, name, link):
    copy_sample(name, "in")
    link(Path("out.h5"), "in")
    for option in ("--out", "--timings"):
        assert "also an input" in harmless(*job(name, "in"), option, "out.h5", "--overwrite")


@pytest.mark.parametrize(
    ("command", "option", "text"),
    [
        (KNN, "--weights", "1\n" * 19),
        (KNN, "--train", "1," * 18 + "1\n"),
        (KNN, "--config", 'metric = "cosine"\n'),
        (COMMANDS["colmap.txt"], "--pairs", "a.png b.png\n"),
        (COMMANDS["register.h5"], "--pairs", "0,1\n"),
        (COMMANDS["poses.h5"][:3], "--poses", "0,1,2\n"),
    ],
)
def test_a_second_input_is_not_replaced(harmless, command, option, text):
    Path("side.csv").write_text(text)
    for output in ("--out", "--timings"):
        assert "also an input" in harmless(*command, option, "side.csv", output, "./side.csv")


def test_picassos_metadata_is_an_input(harmless):
    copy_sample("expdist", "locs.hdf5")
    Path("locs.yaml").write_text("Pixelsize: 130\n")
    Path("out.csv").symlink_to("locs.yaml")
    assert "the metadata of" in harmless(*job("expdist", "locs.hdf5"), "--out", "out.csv")


def test_standard_input_is_an_input(harmless):
    Path("rows.csv").write_text("1.5,2\n3,4\n")
    with Path("rows.csv").open() as rows:
        command = ["pairwise", "--in", "-", "--out", "rows.csv"]
        assert "also an input" in harmless(*command, preexec_fn=lambda: os.dup2(rows.fileno(), 0))


def test_a_model_does_not_replace_what_the_run_reads(harmless):
    write_hdf5("w.h5", {"weights": weights(6, 4)})
    write_hdf5("labels.h5", {"x": np.eye(6, 4, dtype=int)})
    with h5py.File("link.h5", "w") as file:
        file["x"] = h5py.ExternalLink("labels.h5", "/x")
    Path("job.toml").write_text('groups = "labels:link.h5"\n')
    command = "lasso --in w.h5 --prox --config job.toml --follow-external --overwrite --out-model"
    for name in ("w.h5", "link.h5", "labels.h5", "job.toml"):
        assert "cannot write" in harmless(*command.split(), name)


@pytest.mark.parametrize("group", ["/view01.png", "/view01.png/matches", "/"])
def test_a_result_does_not_hide_an_image(gpudist, group):
    write_hloc("in.h5", views())
    before = gpudist("featmatch", "--in", "in.h5").stdout
    assert "view01.png" in before
    for _ in range(2):
        gpudist("featmatch", "--in", "in.h5", "--out", f"in.h5:{group}")
    assert gpudist("featmatch", "--in", "in.h5").stdout == before


@pytest.mark.parametrize("group", ["/second", "/second/norms"])
def test_a_result_does_not_hide_a_layer(gpudist, group):
    write_hdf5(
        "in.h5", {f"{layer}/weight": weights(4, 4) for layer in ("first", "second", "third")}
    )
    report = ["lasso", "--in", "in.h5", "--report"]
    before = gpudist(*report).stdout
    assert "second/weight" in before
    for _ in range(2):
        gpudist("lasso", "--in", "in.h5:/second/weight", "--gradient", "--out", f"in.h5:{group}")
    assert gpudist(*report).stdout == before


def test_a_group_called_timings_hides_nothing(gpudist):
    write_hdf5("in.h5", {"a/weight": weights(4, 4), "a/timings/total": 1.0, "b/w": weights(4, 4)})
    assert "a/weight" in gpudist("lasso", "--in", "in.h5", "--report").stdout


@pytest.mark.parametrize("group", ["/", "/a", "/a/b"])
def test_a_run_that_adds_to_its_input_can_be_repeated(gpudist, group):
    write_hdf5("in.h5", {"a/x": ROWS})
    gpudist("pairwise", "--in", "in.h5", "--out", "first.h5")
    for _ in range(2):
        gpudist("pairwise", "--in", "in.h5", "--out", f"in.h5:{group}")
    gpudist("compare", "first.h5", f"in.h5:{group}", "--ignore-extra")
