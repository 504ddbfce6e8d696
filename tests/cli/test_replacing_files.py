"""An output replaces only an earlier output of its kind."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from input_samples import write_hdf5, write_matlab
from job_samples import DATA, JOBS, copy_sample, job
from lasso_samples import weights
from result_samples import COMMANDS

KNN = job("knn")
ROWS = np.arange(12.0).reshape(6, 2) ** 2
JPEG = b"\xff\xd8\xff\xe0\0\x10JFIF\0" + bytes(range(256))


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=[*JOBS, "shard", "merge"])
def command(request, gpudist):
    """Each way to write a result."""
    if request.param in JOBS:
        return job(request.param)
    if request.param == "shard":
        return [*KNN, "--shard", "0/2"]
    gpudist(*KNN, "--shard", "0/1", "--out", "part.h5")
    return ["merge", "part.h5"]


def test_a_users_hdf5_file_is_replaced_only_on_request(gpudist, harmless, command):
    write_hdf5("mine.h5", {"x": ROWS})
    message = harmless(*command, "--out", "mine.h5")
    assert "mine.h5:/group" in message
    assert "--overwrite" in message
    gpudist(*command, "--out", "mine.h5", "--overwrite")
    gpudist(*command, "--out", "mine.h5")
    with h5py.File("mine.h5") as file:
        assert "x" not in file
        assert "timings" in file


def test_text_never_replaces_another_kind_of_file(harmless, command):
    Path("photo.csv").write_bytes(JPEG)
    assert "a JPEG picture" in harmless(*command, "--out", "photo.csv", "--overwrite")


@pytest.mark.parametrize(
    "content",
    [JPEG, b"%PDF-1.4\n" * 1000 + b"\0", b"SQLite format 3\0", (DATA / "spectra.h5").read_bytes()],
    ids=["jpeg", "pdf", "sqlite", "hdf5"],
)
def test_a_match_list_replaces_only_text(gpudist, harmless, content):
    command = [*COMMANDS["colmap.txt"], "--out", "photo.jpg"]
    Path("photo.jpg").write_bytes(content)
    assert "cannot write text to photo.jpg" in harmless(*command)
    Path("photo.jpg").write_text("an older list\n", "utf-16")
    gpudist(*command)
    assert Path("photo.jpg").read_text().startswith("a.png b.png\n")


ADDITIONS = {
    "/notes": lambda file: file.create_dataset("notes", data=1),
    "/empty": lambda file: file.create_group("empty"),
    "/link": lambda file: file.update(link=h5py.SoftLink("/nowhere")),
    "'author' of /": lambda file: file.attrs.create("author", "me"),
    "'unit' of /distance": lambda file: file["distance"].attrs.create("unit", "nm"),
    "/timings/mine": lambda file: file.create_dataset("timings/mine", data=1),
}


@pytest.mark.parametrize("name", ADDITIONS)
def test_what_a_user_added_to_a_result_is_not_lost(gpudist, harmless, name):
    gpudist(*KNN, "--out", "out.h5")
    with h5py.File("out.h5", "r+") as file:
        ADDITIONS[name](file)
    assert f"{name} would be lost" in harmless(*KNN, "--out", "out.h5")
    if "distance" in name or "timings" in name:
        assert f"{name} would be lost" in harmless(*KNN, "--out", "out.h5:/")
        gpudist(*KNN, "--out", "out.h5:/", "--overwrite")


def test_one_result_is_replaced_and_two_are_not(gpudist, harmless):
    Path("out.h5").touch()
    for out in ("out.h5", "out.h5", "out.h5:/a"):
        gpudist(*KNN, "--out", out)
    assert "/a would be lost" in harmless(*KNN, "--out", "out.h5")
    for out in ("two.h5:/runs/a", "two.h5:/runs/b", "one.h5:/runs/a", "one.h5"):
        gpudist(*KNN, "--out", out)
    assert "would be lost" in harmless(*KNN, "--out", "two.h5")
    h5py.File("empty.h5", "w").close()
    gpudist(*KNN, "--out", "empty.h5")


def test_other_files_under_an_hdf5_name_stay(gpudist, harmless):
    Path("photo.h5").write_bytes(JPEG)
    write_matlab(Path("matlab.h5"), {})
    gpudist(*COMMANDS["hloc.h5"], "--out", "hloc.h5")
    for out in ("photo.h5", "matlab.h5", "hloc.h5"):
        assert "--overwrite" in harmless(*KNN, "--out", out)


def test_two_outputs_do_not_share_a_file(refused):
    Path("link.png").symlink_to("new.csv")
    assert "both name" in refused(*KNN, "--out", "new.csv", "--timings", "link.png")
    assert "both name" in refused(*job("fuse"), "--out", "new.csv", "--image", "link.png")
    assert not Path("new.csv").exists()


def test_a_picture_replaces_only_a_picture(gpudist, harmless):
    copy_sample("fuse", "in.png")
    assert "also an input" in harmless(*job("fuse", "in.png"), "--image", "in.png", "--overwrite")
    assert "it is an HDF5 file" in harmless(*job("fuse"), "--image", "in.png")
    gpudist(*job("fuse"), "--image", "in.png", "--overwrite")
    gpudist(*job("fuse"), "--image", "in.png")
    assert Path("in.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("model", ["safetensors", "hdf5"])
def test_a_model_replaces_only_a_model(gpudist, harmless, model):
    write_hdf5("w.h5", {"weights": weights(6, 4)})
    command = job("lasso") if model == "safetensors" else ["lasso", "--in", "w.h5", "--prox"]
    write_hdf5("mine.h5", {"x": ROWS})
    Path("notes").write_text("mine\n")
    for name in ("mine.h5", "notes"):
        assert "not a copy of this model" in harmless(*command, "--out-model", name)
        gpudist(*command, "--out-model", name, "--overwrite")
        gpudist(*command, "--out-model", name)
