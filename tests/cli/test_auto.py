"""--device auto where it would like a GPU but finds none."""

import os

import numpy as np

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def on_one_cpu():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def test_a_large_job_says_why_it_runs_on_the_cpu(gpudist, tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(1).integers(0, 256, (30_000, 64), np.uint8))
    command = ("match2nn", "--query", "x.npy", "--train", "x.npy")
    result = gpudist(*command, env=NO_GPU, preexec_fn=on_one_cpu)
    reason, summary = result.stderr.splitlines()
    assert "using the CPU, because" in reason
    assert "NVIDIA driver" in reason or "built without" in reason
    assert "30000 of 30000 queries matched" in summary


def test_a_small_job_does_not_look_for_a_gpu(gpudist, root):
    result = gpudist("match2nn", "--in", root / "data/descriptors.h5", "-v", env=NO_GPU)
    assert "estimated" in result.stderr
    assert "because" not in result.stderr
