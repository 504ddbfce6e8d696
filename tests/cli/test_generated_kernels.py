"""Metrics that are compiled for the GPU at run time, with and without the compiler."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.parametrize("device", ["cuda"], indirect=True)


@pytest.fixture
def no_nvrtc(tmp_path):
    """An environment with an empty cache and no compiler."""
    (tmp_path / "x.csv").write_text("0,0\n3,4\n")
    return {"XDG_CACHE_HOME": str(tmp_path / "cache"), "GPUDIST_NVRTC": str(tmp_path / "absent.so")}


@pytest.mark.parametrize("subcommand", ["pairwise", "knn"])
def test_common_metrics_need_no_compiler(gpudist, device, no_nvrtc, subcommand):
    for metric in ("euclidean", "cityblock", "cosine", "correlation", "dot"):
        gpudist(subcommand, "--in", "x.csv", "--metric", metric, "--device", device, env=no_nvrtc)


def test_others_need_it_once(gpudist, device, no_nvrtc):
    command = ("pairwise", "--in", "x.csv", "--metric", "chebyshev", "--device", device)
    failed = gpudist(*command, env=no_nvrtc, check=False)
    assert failed.returncode == 1
    assert "absent.so could not be loaded; install the NVRTC" in failed.stderr
    compiled = gpudist(*command, env=no_nvrtc | {"GPUDIST_NVRTC": ""}).stdout
    assert "0,1,4" in compiled
    assert gpudist(*command, env=no_nvrtc).stdout == compiled


def test_a_compiler_off_the_library_path_finds_its_builtins(gpudist, device, no_nvrtc, tmp_path):
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    for library in toolkit.glob("lib64/libnvrtc*.so.*"):
        shutil.copy(library, tmp_path)
    if not (copies := sorted(tmp_path.glob("libnvrtc.so.*"))):
        pytest.skip("needs the CUDA Toolkit")
    command = ("pairwise", "--in", "x.csv", "--metric", "chebyshev", "--device", device)
    variables = {"GPUDIST_NVRTC": str(copies[0]), "LD_DEBUG": "libs"}
    result = gpudist(*command, env=no_nvrtc | variables)
    assert "0,1,4" in result.stdout
    assert f"calling init: {tmp_path}/libnvrtc-builtins.so" in result.stderr


def test_auto_turns_to_the_cpu(gpudist, device, no_nvrtc, tmp_path):
    rows = int(9000 * len(os.sched_getaffinity(0)) ** 0.5)  # enough for the GPU to be chosen
    np.save(tmp_path / "x.npy", np.random.default_rng(1).random((rows, 128), np.float32))
    command = ("knn", "--in", "x.npy", "--metric", "chebyshev", "-k", 2)
    result = gpudist(*command, env=no_nvrtc)
    assert "using the CPU, because this metric is compiled for the GPU" in result.stderr
    assert result.stdout == gpudist(*command, "--device", device).stdout
