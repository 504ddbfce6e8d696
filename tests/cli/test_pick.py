"""pick, from a whole field to a collection."""

import h5py
import numpy as np
import pytest
from particle_samples import read, sets_of
from picture_samples import pixels_of
from scipy.ndimage import label
from structure_samples import field, precision_and_recall


@pytest.fixture
def pick(gpudist, tmp_path):
    def run(*args):
        gpudist("pick", "--out", "out.h5", *args)
        return read(tmp_path / "out.h5")

    return run


def write_field(path, points, sigma):
    with h5py.File(path, "w") as file:
        file.attrs["units"] = "nm"
        file.update(points=points, sigma=sigma.squeeze())


@pytest.mark.parametrize(
    ("shape", "dimensions", "density", "least"),
    [
        ("8", 2, 1, (0.9, 0.9)),
        ("8", 2, 4, (0.85, 0.8)),
        ("F", 2, 1, (0.9, 0.9)),
        ("F", 2, 4, (0.85, 0.8)),
        ("8", 3, 1, (0.9, 0.9)),
        ("8", 3, 4, (0.85, 0.8)),
    ],
)
def test_particles_among_background(pick, tmp_path, simulation, shape, dimensions, density, least):
    points, sigma, labels = field(300, density, shape, simulation, dimensions=dimensions)
    write_field(tmp_path / "in.h5", points, sigma)
    result = pick("--in", "in.h5")
    precision, recall = precision_and_recall(result, labels)
    assert precision >= least[0]
    assert recall >= least[1]
    assert np.array_equal(result["points"], points[result["row"]])
    assert len(set(result["row"])) == len(result["row"])
    means = np.array([each.mean(axis=0) for each in sets_of(result)])
    assert np.median(np.linalg.norm(result["centre"] - means, axis=1)) < 20


def test_picks_do_not_depend_on_units_or_threads(pick, tmp_path):
    points, sigma, labels = field(60, 1)
    write_field(tmp_path / "nm.h5", points, sigma)
    write_field(tmp_path / "px.h5", points / 128, sigma / 128)
    first = pick("--in", "nm.h5", "--threads", 1)
    assert np.array_equal(pick("--in", "px.h5", "--threads", 3)["row"], first["row"])
    assert min(precision_and_recall(pick("--in", "nm.h5", "--diameter", 100), labels)) >= 0.9


def test_a_table_keeps_its_rows_and_columns_through_a_pipe(gpudist, tmp_path):
    points, sigma, _ = field(16, 1)
    table = np.column_stack([np.arange(len(points)) // 7, points, sigma])
    header = '"frame","x [nm]","y [nm]","uncertainty [nm]"'
    np.savetxt(tmp_path / "in.csv", table, delimiter=",", header=header, comments="")
    picked = gpudist("pick", "--in", "in.csv").stdout
    assert picked.startswith("x [nm],y [nm],sigma_x [nm],sigma_y [nm],row,group,frame\n")
    x, y, sigma_x, _, row, group, frame = np.loadtxt(picked.splitlines()[1:], delimiter=",").T
    assert np.column_stack([frame, x, y, sigma_x]) == pytest.approx(table[row.astype(int)])
    assert len(set(group)) == 16
    assert "8-fold" in gpudist("fuse", "--in", "-", stdin=picked).stderr


def test_rows_count_the_points_that_were_dropped(pick, tmp_path):
    points, sigma, _ = field(30, 1)
    write_field(tmp_path / "in.h5", points, sigma)
    result = pick("--in", "in.h5", "--max-sigma", 4)
    assert np.array_equal(result["points"], points[result["row"]])
    assert result["sigma"].max() <= 4


def test_the_picture_circles_each_pick(pick, root, tmp_path):
    result = pick("--in", root / "data/field.h5", "--image", "picks.png")
    is_blue = (pixels_of(tmp_path / "picks.png") == [70, 190, 255]).all(axis=2)
    assert len(result["centre"]) == 24
    assert 20 <= label(is_blue, np.ones((3, 3)))[1] <= 26  # circles may touch, or cross the text


def test_fields_without_particles_are_refused(harmless, root, tmp_path):
    random = np.random.default_rng(0)
    write_field(tmp_path / "even.h5", random.uniform(0, 5000, (5000, 2)), np.full(5000, 3.0))
    write_field(tmp_path / "one.h5", np.zeros((2, 2)), np.ones(2))
    write_field(tmp_path / "lone.h5", *field(1, 1, background=0, sticky=0)[:2])
    for name in ("even.h5", "one.h5", "lone.h5"):
        assert "particles" in harmless("pick", "--in", name, "--out", "a.h5", "--image", "a.png")
    assert "FILE:/a" in harmless("pick", "--in", root / "data/pair.h5")
    assert "--diameter" in harmless("pick", "--in", "even.h5", "--diameter", 0)


def test_fuse_and_info_send_a_whole_field_to_pick(gpudist, refused, root):
    assert "gpudist pick" in refused("fuse", "--in", root / "data/field.h5")
    assert "gpudist pick" in gpudist("info", root / "data/field.h5").stdout
