"""The compiled examples do what the docs say."""

import subprocess

import h5py
import numpy as np
import pytest


@pytest.fixture
def example(program, root):
    """The numbers that the example of a job prints last."""

    def run(job):
        command = [program.with_name("gpudist_example_jobs"), job]
        printed = subprocess.check_output(command, cwd=root / "data", text=True)
        return [float(word) for word in printed.splitlines()[-1].replace(",", " ").split()]

    return run


@pytest.fixture
def sample(root):
    def read(file, dataset):
        with h5py.File(root / "data" / file) as opened:
            return opened[dataset][()]

    return read


def test_the_optimiser_finds_the_pose(program):
    printed = subprocess.check_output([program.with_name("gpudist_example_align")], text=True)
    assert printed == "angle 0.02, shift 0.5, -0.25\n"


def test_match2nn(example, sample):
    differing = sample("descriptors.h5", "train") ^ sample("descriptors.h5", "query")[0]
    distances = np.unpackbits(differing, axis=1).sum(axis=1)
    assert example("match2nn") == [distances.argmin(), distances.min()]


def test_featmatch(example, sample):
    assert example("featmatch") == [len(sample("expected/featmatch.h5", "matches"))]


def test_knn(example, sample):
    distances = np.linalg.norm(sample("spectra.h5", "train") - 1.0, axis=1)
    assert example("knn") == list(distances.argsort()[:3])


def test_pairwise(example):
    assert example("pairwise") == [0, 1, 5]


def test_expdist(example, sample):
    expected = sample("expected/expdist_pair.h5", "cost")[4]
    assert example("expdist") == pytest.approx([expected], rel=1e-5)


def test_pick(example):
    assert example("pick") == [24, 8]


def test_register(example, sample):
    assert example("register") == pytest.approx([sample("pair.h5", "poses")[4, 0]], abs=0.03)


def test_fuse(example, sample):
    assert example("fuse") == [12, len(sample("particles.h5", "points"))]


def test_lasso(example):
    assert example("lasso") == pytest.approx([5 + 1, 3 * 4 / 5, 0])
