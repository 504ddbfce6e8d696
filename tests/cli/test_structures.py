"""fuse shows what the particles share, and nothing else."""

import h5py
import numpy as np
import pytest
from particle_samples import read
from structure_samples import (
    contrast_of_ring,
    in_true_poses,
    particles,
    resolution_of,
    write_particles,
)

pytestmark = pytest.mark.sweep


@pytest.fixture(params=[2, 3], ids=["2D", "3D"])
def dimensions(request, device):
    if request.param == 3 and device == "cpu" and not request.config.getoption("--seeds"):
        pytest.skip("takes minutes without a GPU; give --seeds")
    return request.param


@pytest.fixture
def simulate(tmp_path, simulation, dimensions):
    """Writes in.h5, with the shapes in turn."""

    def run(shapes, count=48, **setup):
        made = particles(shapes * (count // len(shapes)), simulation, dimensions, **setup)
        write_particles(tmp_path / "in.h5", made)
        return made

    return run


@pytest.fixture
def fuse(gpudist, tmp_path, device):
    def run(*options):
        gpudist("fuse", "--in=in.h5", "--out=out.h5", "--device", device, *options, timeout=900)
        return read(tmp_path / "out.h5")

    return run


@pytest.mark.parametrize("shape", ["noise", "clumps"])
def test_noise_has_no_resolution(simulate, fuse, shape):
    simulate([shape], 32)
    result = fuse()
    assert "resolution" not in result
    assert result["symmetry"] == 1
    assert not result["class"].any()


@pytest.mark.parametrize("setup", [{}, {"labelling": 0.55, "uneven": True}], ids=["80%", "55%"])
def test_a_ring_has_equal_sites(simulate, fuse, setup):
    made = simulate(["8"], **setup)
    result = fuse()
    assert result["symmetry"] == 8
    assert not result["class"].any()
    assert contrast_of_ring(result["points"], 8) < 1.5
    assert result["resolution"] == pytest.approx(resolution_of(in_true_poses(made)), rel=0.25)


def test_a_letter_has_no_symmetry_and_a_curve_that_gives_its_resolution(simulate, fuse):
    made = simulate(["F"])
    result = fuse()
    assert result["symmetry"] == 1
    assert not result["class"].any()
    assert result["resolution"] == pytest.approx(resolution_of(in_true_poses(made)), rel=0.25)
    frequency, correlation = result["frc"].T
    assert np.interp(1 / result["resolution"], frequency, correlation) == pytest.approx(1 / 7)
    assert (correlation[frequency < 1 / result["resolution"]] > 1 / 7).all()


def test_a_site_that_is_always_missing_stays_so(simulate, fuse, dimensions):
    simulate(["7 of 8"], 100)
    # Two such rings can still be turned upside down.
    assert fuse()["symmetry"] == dimensions - 1


def test_a_given_symmetry_is_checked(simulate, fuse, refused, device):
    simulate(["8"], 24)
    message = refused("fuse", "--in", "in.h5", "--symmetry", 9, "--device", device, timeout=900)
    assert "support the order 8" in message
    assert fuse("--symmetry", 2)["symmetry"] == 2


@pytest.mark.parametrize("majority", [1, 3], ids=["50:50", "75:25"])
@pytest.mark.parametrize(
    ("shapes", "orders"), [(("8", "9"), [8, 9]), (("F", "mirrored F"), [1, 1])]
)
def test_mixtures_get_two_classes(simulate, fuse, tmp_path, shapes, orders, majority):
    count = len(simulate([shapes[0]] * majority + [shapes[1]], 100))
    result = fuse()
    truth = np.arange(count) % (majority + 1) == majority
    right = np.mean(result["class"] == truth)
    assert max(right, 1 - right) >= 0.9
    assert np.sum(result["class"] == 0) >= count / 2
    with h5py.File(tmp_path / "out.h5") as file:
        assert sorted(each["symmetry"][()] for each in file["classes"].values()) == orders
        assert file["classes/0/resolution"][()] == result["resolution"]
        assert file["classes/1/resolution"][()] < 12


def test_classes_can_be_given(simulate, fuse):
    simulate(["8", "9"], 16)
    assert not fuse("--classes", 1)["class"].any()
    assert set(fuse("--classes", 3)["class"]) == {0, 1, 2}


def test_a_blurred_letter_is_one_class(simulate, fuse):
    simulate(["F"], sigmas=(4,))
    assert not fuse()["class"].any()


def test_vague_particles_are_inliers(simulate, fuse):
    simulate(["F"], 24, sigmas=(3, 3, 3, 6))
    result = fuse()
    assert result["inlier"].all()
    assert not result["class"].any()
