"""The scripts in docs/examples/pipelines, against NumPy."""

import csv
import os
import subprocess

import h5py
import numpy as np
import pytest
from collection_samples import views, write_plain


@pytest.fixture
def pipeline(program, root, tmp_path):
    """Returns a script's exit status, and the rows that it prints."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/gpudist").symlink_to(program)

    def run(name, *args, stdin=""):
        result = subprocess.run(
            [root / f"docs/examples/pipelines/{name}.sh", *map(str, args)],
            input=stdin,
            cwd=tmp_path,
            env=os.environ | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"},
            stdout=subprocess.PIPE,
            text=True,
            check=False,
        )
        return result.returncode, list(csv.reader(result.stdout.splitlines()))

    return run


def test_near_duplicates_reads_standard_input(pipeline):
    table = "x,y\n0,1\n5,5\n0.25,1\n9,0\n"
    expected = [["row", "nearest", "distance"], ["0", "2", "0.25"], ["2", "0", "0.25"]]
    assert pipeline("near-duplicates", "-", 0.5, stdin=table) == (0, expected)


def test_an_undefined_distance_is_no_duplicate(pipeline):
    table = "0,0\n1,0\n0,1\n"
    status, rows = pipeline("near-duplicates", "-", 0.1, "--metric", "cosine", stdin=table)
    assert (status, rows[1:]) == (0, [])


def test_best_pairs_counts_the_matches(pipeline, gpudist, tmp_path):
    images = {f'"{name}", a copy': rows for name, rows in views().items()}
    write_plain(tmp_path / "in.h5", images)
    gpudist("featmatch", "--in", "in.h5", "--mutual", "--out", "m.h5")
    with h5py.File(tmp_path / "m.h5") as file:
        counts = np.diff(file["offsets"])
        names = np.array(list(images))[file["pairs"][:]]
    expected = [[str(counts[i]), *names[i]] for i in np.argsort(-counts, kind="stable")[:3]]
    header = ["matches", "image_a", "image_b"]
    assert pipeline("best-pairs", "in.h5", 3, "--mutual") == (0, [header, *expected])


def test_best_angle_finds_the_turn(pipeline, tmp_path):
    points = np.random.default_rng(0).uniform(-50, 50, (30, 2))
    cos, sin = np.cos(np.radians(200)), np.sin(np.radians(200))
    with h5py.File(tmp_path / "pair.h5", "w") as file:
        file["a/points"] = points @ [[cos, sin], [-sin, cos]] + [3, -4.5]
        file["b/points"] = points
    status, rows = pipeline("best-angle", "pair.h5", 3, -4.5, "--sigma", 0.1)
    assert (status, rows[1][0]) == (0, "200")
    assert float(rows[1][1]) == pytest.approx(30)


@pytest.mark.parametrize("call", ["near-duplicates x 1", "best-pairs x 1", "best-angle x 0 0"])
def test_a_failure_of_gpudist_is_the_scripts(pipeline, call):
    assert pipeline(*call.split()) == (2, [])
