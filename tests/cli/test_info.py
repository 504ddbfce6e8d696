"""gpudist info."""

import shlex

import h5py
import numpy as np
import pytest
from input_samples import QUERY, TRAIN, write_hdf5, write_matlab
from point_samples import write_mat5


def test_back_ends(gpudist):
    assert "cpu" in gpudist("info").stdout


def test_the_suggested_command_runs(gpudist, tmp_path):
    write_hdf5(tmp_path / "Ann's a.h5", {"query": QUERY, "train": TRAIN}, compression="gzip")
    lines = gpudist("info", "Ann's a.h5").stdout.splitlines()
    assert "  /query  23 x 32 uint8, gzip" in lines
    (command,) = (line for line in lines if "gpudist match2nn --in" in line)
    gpudist(*shlex.split(command)[1:], "--out", "m.h5")

    text = gpudist("info", "m.h5").stdout
    assert "a result of gpudist match2nn, format version 1" in text
    assert "gpudist compare m.h5" in text
    assert "--query" not in text


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("a.mat", "match2nn lasso pairwise knn"),
        ("a.npy", "match2nn expdist lasso pairwise knn"),
        ("a.safetensors", "lasso"),
    ],
)
def test_only_commands_that_run_are_suggested(gpudist, tmp_path, root, file, expected):
    write_mat5(tmp_path / "a.mat", {"first": QUERY / 2, "second": TRAIN / 2})
    np.save(tmp_path / "a.npy", QUERY[:, :3] / 2)
    (tmp_path / "a.safetensors").symlink_to(root / "data/model.safetensors")
    lines = gpudist("info", file).stdout.splitlines()
    commands = [line.split()[1:] for line in lines if line.startswith("  gpudist ")]
    assert [command[0] for command in commands] == expected.split()
    for command in commands:
        if command[-1] not in ("OTHER", "S"):
            gpudist(*command)


def test_link_cycles_end(gpudist, tmp_path):
    with h5py.File(write_hdf5(tmp_path / "a.h5", {"g/rows": QUERY}), "a") as file:
        file["g/hard"] = file["g"]
        file["g/soft"] = h5py.SoftLink("/")
        file["g/self"] = h5py.SoftLink("/g/self")
        file["g/outside"] = h5py.ExternalLink("a.h5", "/")
    text = gpudist("info", "a.h5", "--follow-external").stdout
    assert text.count("23 x 32") == 1
    assert "--query a.h5:/g/rows" in text


def test_other_formats(gpudist, refused, tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((2, 3, 4), np.float32))
    assert "2 x 3 x 4 float32" in gpudist("info", "a.npy").stdout
    write_matlab(tmp_path / "a.mat", {"bits": QUERY > 9})
    assert "23 x 32 bool" in gpudist("info", "a.mat").stdout
    assert "1 x 2 float64" in gpudist("info", "-", stdin="x;y\n1,5;2\n").stdout
    assert "Header: name, y" in gpudist("info", "-", stdin="name,y\nfirst,2\n").stdout
    assert "No subcommand can read it" in gpudist("info", "-", stdin=b"\x1f\x8b\0").stdout
    assert "missing.h5" in refused("info", "missing.h5")


def test_floats_are_descriptors_too(gpudist, tmp_path):
    np.save(tmp_path / "a.npy", QUERY / 2)
    assert "gpudist match2nn --query a.npy" in gpudist("info", "a.npy").stdout
    write_hdf5(tmp_path / "a.h5", {"test": QUERY / 2, "train": TRAIN / 2})
    assert "gpudist match2nn --in a.h5" in gpudist("info", "a.h5").stdout
