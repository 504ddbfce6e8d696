"""The samples in data/, the regression script, and results that earlier versions wrote."""

import os
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest


@pytest.mark.parametrize(("name", "share"), [("match2nn", 0.85), ("match2nn_ratio_mutual", 0.95)])
def test_expected_matches_agree_with_the_homography(root, name, share):
    with h5py.File(root / f"data/expected/{name}.h5") as result:
        match = result["match"][:]
    accepted = np.flatnonzero(match >= 0)
    with h5py.File(root / "data/descriptors.h5") as sample:
        points = sample["query_keypoints"][:][accepted]
        moved = np.c_[points, np.ones(len(points))] @ sample["homography"][:].T
        found = sample["train_keypoints"][:][match[accepted]]
    error = np.linalg.norm(moved[:, :2] / moved[:, 2:] - found, axis=1)
    assert len(accepted) > 250
    assert np.mean(error < 5) > share


@pytest.mark.parametrize(
    ("old", "new"),
    [("root.h5", "new.h5"), ("group.h5:/matches/orb", "new.h5"), ("matches.csv", "new.csv")],
)
def test_version_1_results_equal_todays(gpudist, root, old, new):
    gpudist("match2nn", "--in", root / "data/descriptors.h5", "--out", new)
    gpudist("compare", root / "tests/fixtures/format_v1" / old, new)


VERSION_1_COMMANDS = {
    "featmatch": "featmatch --in collection.h5 --mutual",
    "expdist_pair": "expdist --in pair.h5 --poses pair.h5:/poses --gradient",
    "expdist_matrix": "expdist --in rings.h5 --formula fusion2d",
    "register": "register --in particles.h5",
    "lasso": "lasso --in model.safetensors --groups block:4x4 --lambda 0.3 --prox --l1 0.01 "
    "--gradient --select conv1.weight",
    "pairwise": "pairwise --in spectra.h5",
    "knn": "knn --in spectra.h5 -k 5",
}


@pytest.mark.parametrize("name", VERSION_1_COMMANDS)
def test_todays_results_hold_all_that_version_1_did(gpudist, root, tmp_path, name):
    new = tmp_path / "new.h5"
    gpudist(*VERSION_1_COMMANDS[name].split(), "--out", new, cwd=root / "data")
    old = root / f"tests/fixtures/format_v1/{name}.h5"
    # A search stops a little short of its peak, and each instruction set in another place.
    rtol, atol = (1e-4, 0.1) if name == "register" else (1e-5, 1e-11)
    gpudist("compare", old, new, "--rtol", rtol, "--atol", atol, "--ignore-extra")


def test_a_version_1_fusion_can_be_fused_again(gpudist, root):
    summary = gpudist("fuse", "--in", root / "tests/fixtures/format_v1/fuse.h5").stderr
    assert "12 of 12 sets fused" in summary


@pytest.mark.parametrize(("name", "group"), [("root.h5", "/"), ("group.h5", "/matches/orb")])
def test_version_1_results_open_whole_and_can_be_replaced(gpudist, root, tmp_path, name, group):
    def contents():
        with h5py.File(tmp_path / name) as file:
            assert file[group].attrs["format_version"] == 1
            assert file[group]["timings/total"][()] > 0
            return {key: file[group][key][:].tolist() for key in file[group] if key != "timings"}

    shutil.copyfile(root / "tests/fixtures/format_v1" / name, tmp_path / name)
    old = contents()
    gpudist("match2nn", "--in", root / "data/descriptors.h5", "--out", f"{name}:{group}")
    assert contents() == old


def test_regression_script_checks_a_users_own_cases(program, root, tmp_path):
    def regression(*args):
        return subprocess.run(
            [root / "scripts/regression", *args],
            cwd=tmp_path,
            env=os.environ | {"GPUDIST_PROGRAM": str(program)},
            capture_output=True,
            text=True,
            check=False,
        )

    (tmp_path / "mine").mkdir()
    shutil.copyfile(root / "data/descriptors.h5", tmp_path / "mine/my sample.h5")
    (tmp_path / "mine/cases.txt").write_text('# a note\n\na.h5 0 0 match2nn --in "my sample.h5"')
    assert "--update" in regression("mine").stdout
    assert regression("--update", "mine").returncode == 0
    assert regression("mine/cases.txt", "--threads", "1").returncode == 0
    changed = regression("mine", "--mutual")
    assert changed.returncode == 1
    assert "a.h5: FAILED" in changed.stdout


def test_the_sample_weights_need_only_numpy_and_h5py(root, tmp_path):
    for module in ("cv2", "skimage", "scipy"):
        (tmp_path / f"{module}.py").write_text("raise ImportError")
    command = [sys.executable, root / "scripts/make_samples.py", "weights.h5", "--folder", tmp_path]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=True)
    with h5py.File(tmp_path / "weights.h5") as file:
        assert file["weights"].shape == (456, 4096)
