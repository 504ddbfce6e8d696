"""gpudist expdist: its jobs, options and outputs. test_point_formats.py has the inputs."""

import shlex

import h5py
import numpy as np
import pytest
from input_samples import write_hdf5
from point_samples import (
    assert_costs,
    cloud,
    csv_text,
    diagonal,
    every_pair,
    moved,
    overlap,
    run_expdist,
    tilted,
)

POSES = {
    2: np.array([[0, 0, 0], [0.7, 0.5, -1], [-2.5, 0.25, 0.125]]),
    3: np.array(
        [[1, 0, 0, 0, 0, 0, 0], [0.5, -0.1, 0.7, 0.3, 1, -0.5, 0.25], [0, 2, 0, 0, 0, 1, 0]]
    ),
}
A, B = tilted(19, 2), tilted(33, 2)


def write_pair(folder, a=A, b=B):
    datasets = {"a/points": a[0], "a/covariance": a[1], "b/points": b[0], "b/covariance": b[1]}
    write_hdf5(folder / "pair.h5", datasets)
    np.save(folder / "poses.npy", POSES[a[0].shape[1]])


def write_collection(folder, sizes, dimensions=2):
    points, sigma = cloud(sum(sizes), dimensions)
    offsets = np.cumsum([0, *sizes])
    write_hdf5(folder / "all.h5", {"points": points, "sigma": sigma, "offsets": offsets})
    return [diagonal(points[rows], sigma[rows]) for rows in map(slice, offsets, offsets[1:])]


@pytest.mark.parametrize("formula", ["plain", "fusion2d", "fusion3d"])
@pytest.mark.parametrize("dimensions", [2, 3])
def test_poses_and_gradients(gpudist, tmp_path, device, dimensions, formula):
    a, b = tilted(19, dimensions), tilted(33, dimensions)
    write_pair(tmp_path, a, b)
    arguments = ["--in", "pair.h5", "--poses", "poses.npy", "--gradient", "--formula", formula]
    result = run_expdist(gpudist, *arguments, device=device)
    assert result["pose"].tolist() == [0, 1, 2]
    assert_costs(result, [overlap(a, moved(b, pose), formula) for pose in POSES[dimensions]])

    pose = POSES[dimensions][1]
    turned = moved(b, np.r_[pose[:-dimensions], np.zeros(dimensions)])

    def nudged(index, step):
        nudge = np.r_[POSES[dimensions][0][:-dimensions], pose[-dimensions:]]
        nudge[index] += step / 2 if dimensions == 3 and index < 4 else step
        return overlap(a, moved(turned, nudge), formula)

    names = "d_angle d_tx d_ty" if dimensions == 2 else "d_rx d_ry d_rz d_tx d_ty d_tz"
    for index, name in enumerate(names.split(), start=dimensions - 2):
        slope = (nudged(index, 1e-5) - nudged(index, -1e-5)) / 2e-5
        assert result[name][1] == pytest.approx(slope, abs=1e-6)


def test_collection(gpudist, tmp_path, device):
    sets = write_collection(tmp_path, [5, 0, 70, 1])
    result = run_expdist(gpudist, "--in", "all.h5", device=device)
    assert np.array_equal([result["a"], result["b"]], np.triu_indices(4))
    assert_costs(result, every_pair(sets))

    poses = np.r_[POSES[2], [[1, 1, 1]]]
    np.save(tmp_path / "poses.npy", poses)
    arguments = ["--in", "all.h5", "--poses", "poses.npy", "--device", device, "--out", "c.h5"]
    gpudist("expdist", *arguments)
    sets = list(map(moved, sets, poses))
    with h5py.File(tmp_path / "c.h5") as file:
        cost = file["cost"][:]
    assert np.array_equal(cost, cost.T)
    np.testing.assert_allclose(cost, [[overlap(a, b) for b in sets] for a in sets], rtol=1e-12)


def test_gauss_and_normalizations(gpudist, tmp_path):
    write_pair(tmp_path)
    pair = ["--in", "pair.h5"]
    assert_costs(run_expdist(gpudist, *pair, "--normalize", "count"), overlap(A, B) / (19 * 33))
    own = np.sqrt(overlap(A, A) * overlap(B, B))
    assert_costs(run_expdist(gpudist, *pair, "--normalize", "self", "--dense"), overlap(A, B) / own)
    expected = np.exp(-np.sum((A[0][:, None] - B[0]) ** 2, axis=2) / 1.5**2).mean()
    bare = ["--a", "pair.h5:/a/points", "--b", "pair.h5:/b/points"]
    assert_costs(run_expdist(gpudist, *bare, "--formula", "gauss", "--width", 1.5), expected)


def test_hdf5_result(gpudist, tmp_path):
    write_pair(tmp_path)
    arguments = ["--in", "pair.h5", "--poses", "poses.npy", "--gradient", "--max-sigma", 9]
    result = run_expdist(gpudist, *arguments)
    gpudist("expdist", *arguments, "--device", "cpu", "--out", "pair.h5:/result")
    with h5py.File(tmp_path / "pair.h5") as file:
        group = file["result"]
        assert np.array_equal(group["cost"], result["cost"])
        assert np.array_equal(
            group["gradient"][:].T, [result[f"d_{x}"] for x in ("angle", "tx", "ty")]
        )
        assert dict(group.attrs) == {
            "format_version": 1,
            "subcommand": "expdist",
            "formula": "plain",
            "normalize": "none",
            "precision": "float64",
            "dense": 0,
            "dimensions": 2,
            "max_sigma": 9,
        }
        assert group["timings/read"][()] > 0
        assert group["timings/compute"][()] > 0


@pytest.mark.parametrize("job", ["--in all.h5", "--in pair.h5 --poses poses.npy --gradient"])
def test_same_bits_however_it_runs(gpudist, tmp_path, device, job):
    write_collection(tmp_path, [700, 3, 0, 1300, 257])
    write_pair(tmp_path, tilted(1500, 3), tilted(700, 3))
    command = ["expdist", "--device", device, *job.split()]
    ways = ["--threads 1", "--threads 3", "--memory-limit 1M"]
    assert len({gpudist(*command, *way.split()).stdout for way in ways}) == 1


def test_rows_and_columns_are_not_mixed(gpudist, tmp_path, device):
    datasets = {"a/points": [[0, 0, 0]], "a/scale": [[1, 2]], "b/points": [[1, 2, 3]]}
    write_hdf5(tmp_path / "pair.h5", datasets | {"b/scale": [[3, 5]]})
    result = run_expdist(gpudist, "--in", "pair.h5", "--formula", "fusion3d", device=device)
    assert_costs(result, np.exp(-(5 / 4 + 9 / 7)) / np.sqrt(4 * 4 * 7))


def test_float32_far_from_the_origin(gpudist, tmp_path, device):
    a, b = (diagonal(2000 + 0.005 * cloud(count, 2)[0], 0.005) for count in (40, 50))
    write_hdf5(tmp_path / "pair.h5", {"a/points": a[0], "b/points": b[0]})
    arguments = ["--in", "pair.h5", "--sigma", 0.005, "--precision", "float32"]
    assert_costs(run_expdist(gpudist, *arguments, device=device), overlap(a, b), rtol=1e-5)


def test_a_side_of_several_sets_can_be_pooled(gpudist, tmp_path):
    sets = write_collection(tmp_path, [5, 7])
    write_pair(tmp_path)
    result = run_expdist(gpudist, "--in", "pair.h5", "--a", "all.h5", "--pool")
    assert_costs(result, overlap(sets[0], B) + overlap(sets[1], B))


ANGLE, TX, TY = POSES[2].T
POSE_TEXTS = {
    "by name": csv_text({"TY": TY, "pose": range(3), "Angle": ANGLE, "tx": TX}),
    "no header": "".join(f"{angle} {x} {y}\n" for angle, x, y in POSES[2]),
    "commented header": "# " + csv_text({"tx": TX, "ty": TY, "angle": ANGLE}),
    "degrees": csv_text({"angle [deg]": np.degrees(ANGLE), "tx": TX, "ty": TY}),
}


@pytest.mark.parametrize("form", POSE_TEXTS)
def test_poses_from_text(gpudist, tmp_path, form):
    write_pair(tmp_path)
    result = run_expdist(gpudist, "--in", "pair.h5", "--poses", "-", stdin=POSE_TEXTS[form])
    assert_costs(result, [overlap(A, moved(B, pose)) for pose in POSES[2]])


@pytest.mark.parametrize(("source", "rows"), [("p.h5", [0, 1, 2]), ("p.h5:/one", [1])])
def test_poses_from_hdf5(gpudist, tmp_path, source, rows):
    write_pair(tmp_path)
    write_hdf5(tmp_path / "p.h5", {"pose": POSES[2], "cost": np.ones(3), "one": POSES[2][1]})
    result = run_expdist(gpudist, "--in", "pair.h5", "--poses", source)
    assert_costs(result, [overlap(A, moved(B, pose)) for pose in POSES[2][rows]])


@pytest.mark.parametrize(
    ("arguments", "poses", "words"),
    [
        ("", "", "no input"),
        ("--a pair.h5", "", "no input for --b"),
        ("--in pair.h5 --formula gauss", "", "needs --width"),
        ("--in pair.h5 --width 2", "", "--width is for"),
        ("--in pair.h5 --kernel mma", "", "no kernel mma"),
        ("--in pair.h5 --sigma 0", "", "above 0"),
        ("--in pair.h5 --min-sigma 2 --max-sigma 1", "", "swap"),
        ("--in pair.h5 --poses poses.csv --out poses.csv", "", "poses.csv"),
        ("--in all.h5 --gradient", "", "collection of 2 sets"),
        ("--in all.h5 --poses poses.npy", "", "has 3 poses, but all.h5 has 2 sets"),
        ("--in - --poses -", "", "named twice"),
        ("--in pair.h5 --poses -", "1,0,0,0,0,0,0\n", "a pose in 2D is a row of 3"),
        ("--in pair.h5 --poses -", "theta,tx,ty\n0,0,0\n", "no 'angle'"),
        ("--in pair.h5 --poses -", "angle,tx,ty\n", "no poses"),
        ("--in pair.h5 --poses -", "angle,tx,ty\n0,0,0\n0,nan,0\n", "line 3"),
    ],
)
def test_wrong_usage(refused, tmp_path, arguments, poses, words):
    write_pair(tmp_path)
    write_collection(tmp_path, [2, 3])
    (tmp_path / "poses.csv").write_text("0,0,0\n")
    assert words in refused("expdist", *arguments.split(), stdin=poses)


def test_a_matrix_beyond_memory_is_refused(refused, tmp_path):
    datasets = {"points": [[0, 0]], "sigma": [1], "offsets": np.r_[np.zeros(900_000), 1]}
    write_hdf5(tmp_path / "all.h5", datasets)
    assert "5.9 TiB" in refused("expdist", "--in", "all.h5")


def test_info_suggests_a_command_that_runs(gpudist, tmp_path):
    write_collection(tmp_path, [2, 3])
    text = gpudist("info", "all.h5").stdout
    assert "5 points in 2 sets, 2D" in text
    (command,) = (line for line in text.splitlines() if "gpudist expdist" in line)
    gpudist(*shlex.split(command)[1:])
    assert "expdist --in all.h5:/points --sigma S" in gpudist("info", "all.h5:/points").stdout


def test_the_samples_expected_costs_are_numpys(root):
    with h5py.File(root / "data/pair.h5") as file:
        a, b = (diagonal(file[side]["points"][:], file[side]["sigma"][:]) for side in "ab")
        expected = [overlap(a, moved(b, pose)) for pose in file["poses"][:]]
    with h5py.File(root / "data/expected/expdist_pair.h5") as file:
        assert_costs(file, expected)
        assert np.argmax(file["cost"]) == 4


@pytest.mark.parametrize("extension", ["h5", "mat"])
@pytest.mark.parametrize(
    ("name", "formula", "costs"),
    [
        ("tud_dol50_filtered", "plain", [420.086293696696, 758.608191593404, 326.942713946753]),
        ("tud_dol50_filtered", "fusion2d", [6907335.37274206, 13676145.6768564, 5964255.14504862]),
        ("fusion3d_data", "fusion3d", [1767919.18767104]),
    ],
)
def test_published_particles(gpudist, tmp_path, real_data, device, name, formula, costs, extension):
    source = real_data / f"particles/{name}.{extension}"
    # Moving all but the first three particles far apart spares the CPU a minute of work.
    poses = np.tile(POSES[3][0], (100, 1)) if formula == "fusion3d" else np.zeros((441, 3))
    poses[3:, -1] = 100 * np.arange(3, len(poses))
    np.save(tmp_path / "poses.npy", poses)
    options = ["--formula", formula, "--poses", "poses.npy", "--device", device, "--out", "c.h5"]
    gpudist("expdist", "--in", source, *options)
    with h5py.File(tmp_path / "c.h5") as file:
        found = file["cost"][:3, :3][np.triu_indices(3, 1)]
    np.testing.assert_allclose(found[: len(costs)], costs, rtol=1e-12)


def test_a_few_points_fit_any_memory_limit(gpudist, root):
    command = ("expdist", "--in", root / "data/rings.h5")
    limited, free = gpudist(*command, "--memory-limit", "16K"), gpudist(*command)
    assert limited.stdout == free.stdout
