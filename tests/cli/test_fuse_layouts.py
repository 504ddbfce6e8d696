"""fuse --layout, which writes the files of Picasso and ThunderSTORM."""

import re

import h5py
import numpy as np
import pytest
from particle_samples import read
from structure_samples import particles

FUSE = ["fuse", "--effort", 0.3, "--classes", 1, "--symmetry", 1]


def write_picasso(folder, dimensions=2):
    """Six picks, whose `photons` number the rows. Pixels have 130 nm."""
    made = particles(["F"] * 6, dimensions=dimensions, labelling=1)
    points = np.vstack([each[0] for each in made])
    sigma = np.vstack([np.c_[each[1]] for each in made])
    columns = {"frame": np.arange(len(points), dtype="u4") // 3}
    columns |= {"x": points[:, 0] / 130, "y": points[:, 1] / 130}
    columns |= {"photons": np.arange(len(points), dtype="f4")}
    columns |= {"lpx": sigma[:, 0] / 130, "lpy": sigma[:, 0] / 130}
    columns |= {"z": points[:, 2], "lpz": sigma[:, 1]} if dimensions == 3 else {}
    columns["group"] = np.repeat(10 * np.arange(6, dtype="i4"), [len(each[0]) for each in made])
    locs = np.rec.fromarrays(columns.values(), names=list(columns))
    with h5py.File(folder / "in.hdf5", "w") as file:
        file["locs"] = np.random.default_rng(0).permutation(locs)
    (folder / "in.yaml").write_text("Width: 64\nHeight: 64\nFrames: 999\nPixelsize: 130\n")
    return locs


@pytest.mark.parametrize("dimensions", [2, 3])
def test_picasso_gets_the_fusion_with_every_column(gpudist, tmp_path, dimensions):
    given = write_picasso(tmp_path, dimensions)
    gpudist(*FUSE, "--in", "in.hdf5", "--out", "plain.h5")
    gpudist(*FUSE, "--in", "in.hdf5", "--out", "out.hdf5", "--layout", "picasso")
    locs, plain = read(tmp_path / "out.hdf5")["locs"], read(tmp_path / "plain.h5")
    assert set(locs.dtype.names) == {*given.dtype.names, "class"}
    rows = locs["photons"].astype(int)
    assert sorted(rows) == list(range(len(given)))
    for name in ("frame", "group"):
        assert locs[name].dtype == given[name].dtype
        assert np.array_equal(locs[name], given[name][rows])
    # Only a file with z mixes units, and so is fused in nm.
    shift = np.c_[locs["x"], locs["y"]] - plain["points"][:, :2] / (130 if dimensions == 3 else 1)
    assert np.ptp(shift, axis=0).max() < 1e-5
    if dimensions == 3:
        assert locs["z"] == pytest.approx(plain["points"][:, 2], abs=1e-3)
    notes = dict(line.split(": ") for line in (tmp_path / "out.yaml").read_text().splitlines())
    assert float(notes["Pixelsize"]) == 130
    for name, size in (("x", "Width"), ("y", "Height"), ("frame", "Frames")):
        assert 0 <= locs[name].min() <= locs[name].max() < int(notes[size])


def test_thunderstorm_gets_nanometres(gpudist, tmp_path):
    given = write_picasso(tmp_path)
    text = gpudist(*FUSE, "--in", "in.hdf5", "--layout", "thunderstorm").stdout
    header, *lines = text.splitlines()
    columns = dict(zip(header.split(","), np.loadtxt(lines, delimiter=",").T, strict=True))
    source = given[columns["photons"].astype(int)]
    assert columns["uncertainty_xy [nm]"] == pytest.approx(130 * source["lpx"])
    assert np.array_equal(columns["frame"], source["frame"])
    first = source["group"] == 0
    spread = columns["x [nm]"][first].var() + columns["y [nm]"][first].var()
    assert spread == pytest.approx(130**2 * (source["x"][first].var() + source["y"][first].var()))
    assert "in 6 sets" in gpudist("expdist", "--in", "-", stdin=text).stderr


def test_columns_and_the_pixel_size_pass_through_pick(gpudist, tmp_path):
    given = write_picasso(tmp_path)
    gpudist("pick", "--in", "in.hdf5", "--out", "picks.h5", "--diameter", 0.8)
    gpudist(*FUSE, "--in", "picks.h5", "--out", "out.hdf5", "--layout", "picasso")
    locs = read(tmp_path / "out.hdf5")["locs"]
    assert len(locs) > 0.9 * len(given)
    assert np.array_equal(locs["frame"], given["frame"][locs["photons"].astype(int)])
    assert "Pixelsize: 130" in (tmp_path / "out.yaml").read_text()


def test_lengths_in_pixels_are_stated_in_nanometres_too(gpudist, tmp_path):
    write_picasso(tmp_path)
    summary = gpudist("pick", "--in", "in.hdf5", "--diameter", 0.8).stderr
    assert "of 0.8 px (104 nm)" in summary


def test_points_without_a_unit_are_not_guessed_to_be_in_nanometres(
    gpudist, refused, root, tmp_path
):
    with h5py.File(root / "data/particles.h5") as given, h5py.File(tmp_path / "in.h5", "w") as file:
        file.update({name: given[name][:] for name in ("points", "sigma", "offsets")})
    export = [*FUSE, "--in", "in.h5", "--layout", "thunderstorm"]
    assert "--pixel-size, or 1 if it is in nm" in refused(*export)
    x = {}
    for size in 1, 130:
        header, *lines = gpudist(*export, "--pixel-size", size).stdout.splitlines()
        x[size] = np.loadtxt(lines, delimiter=",")[:, header.split(",").index("x [nm]")]
    assert x[130] == pytest.approx(130 * x[1])
    summary = gpudist(*FUSE, "--in", "in.h5", "--pixel-size", 130).stderr
    pixels, nanometres = map(float, re.search(r"resolution (\S+) px \((\S+) nm", summary).groups())
    assert nanometres == pytest.approx(130 * pixels, rel=0.01)


def test_only_an_earlier_export_is_replaced(gpudist, harmless, tmp_path):
    write_picasso(tmp_path)
    export = [*FUSE, "--in", "in.hdf5", "--layout", "picasso", "--out"]
    (tmp_path / "raw.hdf5").write_bytes((tmp_path / "in.hdf5").read_bytes())
    (tmp_path / "notes.yaml").write_text("Frames: 5\n")
    assert "no earlier result" in harmless(*export, "raw.hdf5")
    assert "no earlier result" in harmless(*export, "notes.hdf5")
    assert "metadata of in.hdf5" in harmless(*export, "in.h5", "--overwrite")
    assert "of its own" in harmless(*export, "out.csv")
    gpudist(*export, "raw.hdf5", "--overwrite")
    gpudist(*export, "raw.hdf5")
    (tmp_path / "in.yaml").unlink()
    assert "--pixel-size" in harmless(*export, "out.hdf5")
