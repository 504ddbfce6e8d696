"""register, from files to files."""

import h5py
import numpy as np
import pytest
from particle_samples import awkward_sets, pair_errors, read, sets_of, simulated, write_sets
from point_samples import cloud, diagonal, moved, overlap, rotation_of
from simulate_particles import random_rotation


@pytest.fixture
def register(gpudist, tmp_path):
    def run(*args, device="cpu"):
        gpudist("register", "--device", device, "--out", "out.h5", *args)
        return read(tmp_path / "out.h5")

    return run


@pytest.mark.parametrize(("name", "particles"), [("letters", 10), ("spiral", 5)])
def test_simulated_pairs_come_within_two_degrees(register, tmp_path, device, name, particles):
    truth = simulated(tmp_path / "in.h5", name, particles=particles, labelling=0.8)
    result = register("--in", "in.h5", device=device)
    assert result["pairs"].tolist() == np.argwhere(np.tri(particles, k=-1).T).tolist()
    assert result["pairs"].dtype == np.int64
    assert np.mean(pair_errors(result, truth) < 2) >= 0.95


@pytest.mark.parametrize(
    ("pose", "formula"),
    [([2.5, 100, -70], "fusion2d"), ([0.1, 0.7, -0.5, 0.5, 100, -70, 30], "fusion3d")],
)
def test_a_copy_turned_and_moved_by_100_sigma(gpudist, tmp_path, device, pose, formula):
    pose = np.array(pose)
    dimensions = len(rotation_of(pose))
    b = diagonal(10 * cloud(40, dimensions)[0], np.ones(40))
    a = moved(b, pose)
    for name, (points, _) in ("a.csv", a), ("b.csv", b):
        header = ",".join("xyz"[:dimensions])
        np.savetxt(tmp_path / name, points, delimiter=",", header=header, comments="")
    sides = ["--a", "a.csv", "--b", "b.csv", "--sigma", 1, "--device", device]
    text = gpudist("register", *sides).stdout
    header, row = text.splitlines()
    assert header == f"a,b,{'angle,tx,ty' if dimensions == 2 else 'qw,qx,qy,qz,tx,ty,tz'},cost"
    values = np.array(row.split(","), float)
    assert values[:-1] == pytest.approx([0, 1, *pose], abs=0.01)
    assert values[-1] == pytest.approx(overlap(a, moved(b, values[2:-1]), formula), rel=1e-11)
    again = gpudist("expdist", *sides, "--formula", formula, "--poses", "-", stdin=text).stdout
    assert float(again.split(",")[-1]) == values[-1]


@pytest.mark.parametrize("dimensions", [2, pytest.param(3, marks=pytest.mark.sweep)])
def test_wide_fields_that_overlap_by_half(register, tmp_path, device, simulation, dimensions):
    random = np.random.default_rng(simulation)
    sites = random.uniform(0, [6000, 4000, 500][:dimensions], (3000, dimensions))
    views = []
    for is_inside in (sites[:, 0] < 4000, sites[:, 0] > 2000):
        blinks = random.poisson(3, len(sites)) * is_inside * (random.random(len(sites)) < 0.8)
        views.append(random.normal(np.repeat(sites, blinks, axis=0), 3))
    pose = np.r_[random_rotation(random, dimensions), random.uniform(-1e4, 1e4, dimensions)]
    b = (views[1] - pose[-dimensions:]) @ rotation_of(pose)
    write_sets(tmp_path / "in.h5", [views[0], b], sigma=3)
    (found,) = register("--in", "in.h5", device=device)["pose"]
    assert np.abs(b @ rotation_of(found).T + found[-dimensions:] - views[1]).max() < 3


def test_units_and_place_do_not_change_the_poses(register, tmp_path, device):
    simulated(tmp_path / "nm.h5", "letters", particles=5, labelling=0.4)
    data = read(tmp_path / "nm.h5")
    with h5py.File(tmp_path / "px.h5", "w") as file:
        file["points"] = data["points"] / 130 + 2000
        file["sigma"] = data["sigma"] / 130
        file["offsets"] = data["offsets"]
    nm, px = (register("--in", name, device=device) for name in ("nm.h5", "px.h5"))
    assert px["cost"] == pytest.approx(nm["cost"] * 130**2, rel=1e-5)
    for (_, b), in_nm, in_px in zip(nm["pairs"], nm["pose"], px["pose"], strict=True):
        points = sets_of(data)[b]
        there = (points / 130 + 2000) @ rotation_of(in_px).T + in_px[1:]
        assert (there - 2000) * 130 == pytest.approx(
            points @ rotation_of(in_nm).T + in_nm[1:], abs=0.01
        )


@pytest.mark.parametrize("dimensions", [2, 3])
def test_empty_single_and_collinear_sets(register, tmp_path, device, dimensions):
    sets = awkward_sets(dimensions)
    write_sets(tmp_path / "in.h5", sets)
    result = register("--in", "in.h5", "--normalize", "self", "--effort", 0.3, device=device)
    assert np.isfinite(result["pose"]).all()
    cost = dict(zip(map(tuple, result["pairs"]), result["cost"], strict=True))
    assert [cost[0, b] for b in range(1, 6)] == [0] * 5
    assert rotation_of(result["pose"][0]) == pytest.approx(np.eye(dimensions))
    assert [cost[1, 2], cost[3, 4]] == pytest.approx([1, 1], abs=1e-4)
    assert all(0.1 < value <= 1 + 1e-12 for (a, _), value in cost.items() if a > 0)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_far_strays_do_not_hide_a_structure(register, tmp_path, dimensions):
    random = np.random.default_rng(dimensions)
    body = random.uniform(0, 100, (40, dimensions))
    pose = np.array([2.0, 0, 0] if dimensions == 2 else [0.5, 0.5, -0.5, 0.5, 0, 0, 0])
    strays = random.normal(0, 5000, (2, 8, dimensions))
    sets = [np.r_[strays[0], body @ rotation_of(pose).T], np.r_[strays[1], body]]
    write_sets(tmp_path / "in.h5", sets)
    assert register("--in", "in.h5")["pose"][0] == pytest.approx(pose, abs=0.02)


def test_sets_of_absurdly_unlike_sizes_give_finite_poses(register, tmp_path, device):
    points = cloud(6, 2)[0]
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["points"] = np.vstack([points * 1e-20, points, points * 1e20])
        file["sigma"] = np.repeat([1e-22, 1e-20, 1e22], 6)
        file["offsets"] = [0, 6, 12, 18]
    result = register("--in", "in.h5", device=device)
    assert np.isfinite(result["pose"]).all()
    assert np.isfinite(result["cost"]).all()


@pytest.mark.parametrize("text", ["3 1\n0 2\n", "\ufeffA;B\r\n3;1\r\n\r\n0;2\r\n3;1\r\n"])
def test_a_list_of_pairs(register, root, tmp_path, text):
    (tmp_path / "pairs.txt").write_bytes(text.encode())
    result = register("--in", root / "data/particles.h5", "--pairs", "pairs.txt")
    assert result["pairs"].tolist() == [[3, 1], [0, 2]]
    assert (pair_errors(result, read(root / "data/particles.h5")["true_pose"]) < 2).all()


@pytest.mark.parametrize("out", ["whole.h5", "whole.csv"])
def test_shards_merge_to_the_whole(gpudist, tmp_path, out):
    simulated(tmp_path / "in.h5", "letters", particles=4, blinks=4)
    gpudist("register", "--in", "in.h5", "--out", out)
    parts = [f"part{index}.h5" for index in range(7)]
    for index, part in enumerate(parts):
        gpudist("register", "--in", "in.h5", "--shard", f"{index}/7", "--out", part, "--threads", 1)
    gpudist("merge", *reversed(parts), "--out", "merged" + out)
    gpudist("compare", out, "merged" + out)


def test_bad_requests_are_refused(refused, root, tmp_path):
    particles = root / "data/particles.h5"
    write_sets(tmp_path / "one.h5", [np.zeros((3, 2))])
    (tmp_path / "pairs.txt").write_text("0 1\n2 99\n")
    assert "--a and --b" in refused("register", "--in", "one.h5")
    assert "line 2" in refused("register", "--in", particles, "--pairs", "pairs.txt")
    assert "two sets" in refused("register", "--in", root / "data/pair.h5", "--pairs", "pairs.txt")
    assert "0.1 to 100" in refused("register", "--in", particles, "--effort", 1000)


def test_measured_particles_reach_the_best_known_costs(register, real_data, tmp_path, device):
    best = read(real_data / "particles/tud_dol50_best_costs.h5")
    chosen = slice(None, None, 1 if device == "cuda" else 400)
    np.savetxt(tmp_path / "pairs.txt", best["pairs"][chosen], fmt="%d")
    source = real_data / "particles/tud_dol50_filtered.mat"
    share = register("--in", source, "--pairs", "pairs.txt", device=device)["cost"]
    share /= best["cost"][chosen]
    assert np.mean(share > 0.99) >= 0.95
    assert np.mean(share > 0.95) >= 0.995
