"""fuse, from files to files and pictures."""

import h5py
import numpy as np
import pytest
from particle_samples import awkward_sets, fusion_errors, read, sets_of, simulated, write_sets
from picture_samples import pixels_of
from point_samples import diagonal, moved, rotation_of
from scipy.ndimage import gaussian_filter, maximum_filter
from simulate_particles import Experiment, ring, simulate


@pytest.fixture
def fuse(gpudist, tmp_path):
    def run(*args, device="cpu"):
        gpudist("fuse", "--device", device, "--out", "out.h5", *args)
        return read(tmp_path / "out.h5")

    return run


def peaks_of(points, width):
    """The bright local maxima of a 2D density that is blurred by `width`."""
    reach = 1.5 * np.percentile(np.abs(points), 99)
    edges = np.arange(-reach, reach, width / 3)
    density = gaussian_filter(np.histogram2d(*points.T, [edges, edges])[0], 3)
    is_peak = (density == maximum_filter(density, 9)) & (density > density.max() / 25)
    return edges[np.argwhere(is_peak)], density[is_peak]


@pytest.mark.parametrize(
    ("name", "setup"),
    [("letters", {"particles": 20, "labelling": 0.45}), ("spiral", {"particles": 6})],
)
def test_simulated_particles_come_within_two_degrees(fuse, tmp_path, device, name, setup):
    truth = simulated(tmp_path / "in.h5", name, **setup)
    result = fuse("--in", "in.h5", "--effort", 0.4, device=device)
    assert np.mean(fusion_errors(result["pose"], truth) < 2) >= 0.95
    assert result["inlier"].all()
    assert 1.5 < result["resolution"] < 6

    data = read(tmp_path / "in.h5")
    first = slice(0, data["offsets"][1])
    sigma = data["sigma"][first] if name == "letters" else data["sigma"][first][:, [0, 0, 1]]
    points, covariances = moved(diagonal(data["points"][first], sigma), result["pose"][0])
    assert result["offsets"].tolist() == data["offsets"].tolist()
    assert result["points"][first] == pytest.approx(points, abs=1e-9)
    if name == "letters":
        assert (result["sigma"] == data["sigma"]).all()
    else:
        assert result["covariance"][first] == pytest.approx(covariances)


def test_the_result_is_an_input_whose_sets_overlap(gpudist, root):
    gpudist("fuse", "--in", root / "data/particles.h5", "--out", "fused.h5", "--effort", 0.3)
    result = gpudist("expdist", "--in", "fused.h5", "--normalize", "self")
    assert "in nm" in result.stderr
    assert np.median(np.loadtxt(result.stdout.splitlines()[1:], delimiter=",")[:, 2]) > 0.4
    assert "gpudist fuse" in gpudist("info", "fused.h5").stdout


def test_one_bad_particle_among_three_good_ones(fuse, tmp_path, device):
    truth = simulated(tmp_path / "in.h5", "letters", particles=3)
    noise = np.random.default_rng(0).uniform(0, [80, 40], (250, 2))
    write_sets(tmp_path / "in.h5", [noise, *sets_of(read(tmp_path / "in.h5"))])
    result = fuse("--in", "in.h5", device=device)
    assert result["inlier"].tolist() == [0, 1, 1, 1]
    assert (fusion_errors(result["pose"][1:], truth) < 2).all()


def test_particles_of_other_structures_are_no_inliers(fuse, tmp_path):
    simulated(tmp_path / "in.h5", "letters", particles=16, labelling=0.8, background=0)
    random = np.random.default_rng(0)
    others = random.normal(np.repeat(random.uniform(0, [80, 30], (3, 24, 2)), 12, axis=1), 1)
    write_sets(tmp_path / "in.h5", [*others, *sets_of(read(tmp_path / "in.h5"))])
    assert fuse("--in", "in.h5", "--effort", 0.3)["inlier"].tolist() == [0] * 3 + [1] * 16


@pytest.mark.sweep
@pytest.mark.parametrize(("symmetry", "most_contrast"), [(1, 15), (8, 1.6)])
def test_rings_with_a_hot_spot_keep_all_sites(fuse, tmp_path, device, symmetry, most_contrast):
    simulated(tmp_path / "in.h5", "ring", particles=16, labelling=1, hot_spot=10, background=0.02)
    result = fuse("--in", "in.h5", "--symmetry", symmetry, "--effort", 0.3, device=device)
    places, heights = peaks_of(result["points"], 2)
    assert np.linalg.norm(places - places.mean(axis=0), axis=1) == pytest.approx([40] * 8, abs=1)
    assert heights.max() / heights.min() < most_contrast


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("setup", "allowed"),
    [
        ({"particles": 20, "labelling": 0.4, "hot_spot": 5, "seed": 7}, 1),
        ({"particles": 12, "sigma": 6, "blinks": 12}, 8),
    ],
)
def test_sparse_or_blurred_rings_find_their_axis(fuse, tmp_path, setup, allowed):
    truth = simulated(tmp_path / "in.h5", "ring", **setup)
    result = fuse("--in", "in.h5", "--symmetry", 8, "--effort", 0.2)
    centres = [
        rotation_of(pose) @ -rotation_of(true).T @ true[1:] + pose[1:]
        for pose, true in zip(result["pose"], truth, strict=True)
    ]
    assert np.median(np.linalg.norm(centres, axis=1)) < allowed
    assert result["resolution"] < 5 * setup.get("sigma", 1)


@pytest.mark.parametrize(("count", "seed"), [(3, 6), (3, 7), (5, 4)])
def test_a_few_sites_are_not_completed_to_a_symmetry(fuse, tmp_path, count, seed):
    sites = np.random.default_rng(seed).uniform(0, [70, 50], (count, 2))
    setup = Experiment(particles=12, labelling=0.8, sigma=1.5, blinks=8, seed=seed)
    simulate(tmp_path / "in.h5", sites - sites.mean(axis=0), setup)
    assert fuse("--in", "in.h5")["symmetry"] == 1


@pytest.mark.parametrize("order", [2, 3, 4, 6])
def test_low_orders_are_found(fuse, tmp_path, order):
    simulate(tmp_path / "in.h5", ring(order, 30), Experiment(particles=24, labelling=0.8))
    assert fuse("--in", "in.h5")["symmetry"] == order


def test_specks_and_beads_do_not_outvote_particles(fuse, tmp_path):
    truth = simulated(tmp_path / "in.h5", "letters", particles=6)
    random = np.random.default_rng(0)
    junk = [random.normal(size=(count, 2)) for count in [1, 2, 3] * 3 + [2000]]
    write_sets(tmp_path / "in.h5", [*junk, *sets_of(read(tmp_path / "in.h5"))])
    result = fuse("--in", "in.h5", "--effort", 0.3)
    assert result["inlier"].tolist() == [0] * 10 + [1] * 6
    assert (fusion_errors(result["pose"][10:], truth) < 2).all()


def test_a_resolution_finer_than_the_first_grid(fuse, tmp_path):
    found = []
    for sigma in (0.4, 0.04):
        simulated(tmp_path / "in.h5", "letters", particles=4, sigma=sigma, background=0)
        found.append(fuse("--in", "in.h5", "--effort", 0.3)["resolution"] / sigma)
    assert found == pytest.approx([2.5, 2.5], rel=0.3)


def test_sets_keep_their_labels(gpudist, fuse, tmp_path):
    rows = [f"{x},{y},{name}" for name in ("pore b", "=a") for x, y in [(0, 0), (9, 1), (4, 30)]]
    (tmp_path / "in.csv").write_text("\n".join(["x,y,group", *rows]))
    options = ["--in", "in.csv", "--sigma", 1, "--effort", 0.1]
    lines = gpudist("fuse", *options).stdout.splitlines()
    assert [line.rpartition(",")[2] for line in lines] == ["name", "'=a", "pore b"]
    assert fuse(*options)["names"].tolist() == [b"=a", b"pore b"]
    assert "in 2 sets" in gpudist("expdist", "--in", "out.h5").stderr


@pytest.mark.sweep
def test_the_axis_of_a_3d_symmetry_becomes_z(fuse, tmp_path, device):
    truth = simulated(tmp_path / "in.h5", "pore", particles=4, labelling=0.9, blinks=6)
    result = fuse("--in", "in.h5", "--symmetry", 8, "--effort", 0.2, device=device)
    for pose, true in zip(result["pose"], truth, strict=True):
        assert abs((rotation_of(pose) @ rotation_of(true).T)[2, 2]) > np.cos(np.radians(2))
    assert np.median(np.hypot(*result["points"].T[:2])) == pytest.approx(50, abs=1)


@pytest.mark.sweep
def test_results_repeat_and_do_not_depend_on_units(fuse, root, tmp_path, device):
    options = ["--in", root / "data/particles.h5", "--effort", 0.2]
    first = fuse(*options, device=device)
    second = fuse(*options, "--threads", 3, "--memory-limit", "1M", device=device)
    assert all(np.array_equal(first[name], second[name]) for name in first)
    data = read(root / "data/particles.h5")
    with h5py.File(tmp_path / "px.h5", "w") as file:
        file["points"] = data["points"] / 130 + 2000
        file["sigma"] = data["sigma"] / 130
        file["offsets"] = data["offsets"]
    scaled = fuse("--in", "px.h5", "--effort", 0.2, device=device)
    assert scaled["points"] * 130 == pytest.approx(first["points"], abs=0.1)


def test_the_picture_shows_the_sites_and_a_true_scale_bar(gpudist, tmp_path):
    simulated(tmp_path / "in.h5", "ring", particles=6, labelling=1, background=0)
    result = gpudist("fuse", "--in", "in.h5", "--image", "ring.png", "--effort", 0.2)
    assert result.stdout.startswith("set,angle,tx,ty,inlier,fit\n0,")
    assert "6 of 6 sets fused, 8-fold, resolution" in result.stderr
    pixels = pixels_of(tmp_path / "ring.png")
    pixels_in_20_nm = (pixels[-18] == 255).all(axis=1).sum()
    lit = np.argwhere((pixels[..., 1] > 128) & (pixels[..., 2] < 64))  # yellow, unlike the text
    centre = (lit.min(axis=0) + lit.max(axis=0)) / 2
    radius = np.median(np.linalg.norm(lit - centre, axis=1))
    assert radius == pytest.approx(2 * pixels_in_20_nm, rel=0.02)


@pytest.mark.sweep
@pytest.mark.parametrize("unit", ["angstrom", "\u00c5", "A"])
def test_the_scale_bar_of_points_in_angstrom(gpudist, tmp_path, unit):
    points = np.tile(np.random.default_rng(5).uniform(-64, 64, (12, 2)), (3, 1))
    corners = []
    for name, scale in (("nm", 1), (unit, 10)):
        rows = (f"{x},{y},{row // 12}\n" for row, (x, y) in enumerate(scale * points))
        table = f"x [{name}],y,group\n" + "".join(rows)
        gpudist("fuse", "--in", "-", "--sigma", 2 * scale, "--image", "a.png", stdin=table)
        corners.append((pixels_of(tmp_path / "a.png")[-45:, :200] == 255).all(axis=2))
    assert corners[0].sum() > 200
    assert (corners[0] != corners[1]).sum() <= 4  # the bar may be a pixel longer


def test_a_picture_of_a_unit_that_is_no_utf8(gpudist, tmp_path):
    table = b"x [\xe9\xff],y,group\n0,0,1\n9,1,1\n0,0,2\n9,1,2\n"
    gpudist("fuse", "--in", "-", "--sigma", 1, "--image", "a.png", stdin=table)
    assert pixels_of(tmp_path / "a.png").any()


@pytest.mark.parametrize(
    ("dimensions", "chosen"),
    [(2, [0, 1, 2, 3, 4, 5]), (2, [5, 0]), (2, [3, 0, 4]), (3, [1, 1]), (3, [3, 0, 2, 4])],
)
def test_awkward_collections_give_finite_results(fuse, tmp_path, dimensions, chosen):
    write_sets(tmp_path / "in.h5", [awkward_sets(dimensions)[index] for index in chosen])
    result = fuse("--in", "in.h5", "--image", "out.png", "--effort", 0.1)
    assert all(np.isfinite(values).all() for values in result.values())
    assert result["inlier"].any()
    assert result["inlier"].sum() > 1 or "resolution" not in result
    assert not any(result["inlier"][np.equal(chosen, 0)])
    height, width, _ = pixels_of(tmp_path / "out.png").shape
    assert width == height * (1 if dimensions == 2 else 3)


def test_a_registration_of_some_pairs_places_every_set(gpudist, fuse, root):
    particles = root / "data/particles.h5"
    pairs = "0 1\n1 2\n0 2\n5 6\n"
    gpudist("register", "--in", particles, "--pairs", "-", "--out", "pairs.h5:/p", stdin=pairs)
    result = fuse("--in", particles, "--registration", "pairs.h5:/p", "--effort", 0.3)
    assert (fusion_errors(result["pose"], read(particles)["true_pose"]) < 2).all()


def test_bad_requests_are_refused_and_leave_nothing(gpudist, refused, root, tmp_path):
    simulated(tmp_path / "in.h5", "letters", particles=3)
    simulated(tmp_path / "other.h5", "letters", particles=3, seed=1)
    write_sets(tmp_path / "empty.h5", [np.zeros((0, 2))] * 2)
    gpudist("register", "--in", "other.h5", "--out", "foreign.h5")
    gpudist("register", "--in", "in.h5", "--out", "pairs.csv")
    gpudist("register", "--in", "in.h5", "--out", "part.h5", "--shard", "0/2")
    gpudist("register", "--in", "in.h5", "--out", "damaged.h5")
    with h5py.File(tmp_path / "damaged.h5", "r+") as file:
        file["pose"][1, 0] = np.nan
    before = sorted(tmp_path.iterdir())
    usual = ["fuse", "--image", "out.png", "--out", "out.h5", "--in"]
    for name, words in [
        ("foreign.h5", "other points"),
        ("other.h5", "no result of"),
        ("pairs.csv", "FILE.h5"),
        ("part.h5", "merge"),
        ("damaged.h5", "row 1"),
    ]:
        assert words in refused(*usual, "in.h5", "--registration", name)
    assert "no points" in refused(*usual, "empty.h5")
    assert "collection" in refused(*usual, root / "data/pair.h5")
    assert "--shard" in refused(*usual, "in.h5", "--shard", "0/2")
    assert ".png" in refused("fuse", "--in", "in.h5", "--image", "out.jpg")
    assert sorted(tmp_path.iterdir()) == before


def test_the_picasso_sample_fuses_to_its_grid(fuse, real_data, device):
    result = fuse("--in", real_data / "particles/raw_movie_locs_picked.hdf5", device=device)
    places, _ = peaks_of(result["points"], 0.02)
    gaps = np.linalg.norm(places[:, None] - places, axis=2)
    neighbours = (np.abs(gaps - 20 / 130) < 0.03).sum(axis=1)
    assert sorted(neighbours) == [2] * 4 + [3] * 6 + [4] * 2


def test_measured_collections_fuse_sharply(fuse, real_data, device):
    if device == "cpu":
        pytest.skip("takes minutes without a GPU")
    letters = fuse("--in", real_data / "particles/tud_dol50_filtered.mat", device=device)
    assert letters["inlier"].mean() > 0.95
    assert letters["resolution"] < 0.025
    x, y, z = fuse("--in", real_data / "particles/fusion3d_data.mat", device=device)["points"].T
    assert np.percentile(np.hypot(x, y), [20, 80]) == pytest.approx([0.37, 0.37], abs=0.05)
    assert np.mean(np.abs(z) < 0.05) < np.mean(np.abs(np.abs(z) - 0.22) < 0.025) / 4
