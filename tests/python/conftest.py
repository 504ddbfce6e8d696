"""Tests the package that was built beside the program, or else the one that is installed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("GPUDIST_PROGRAM", ROOT / "build/gpudist")).resolve()
PACKAGES = str(PROGRAM.parent / "python")
sys.path.insert(0, PACKAGES)


@pytest.fixture(autouse=True)
def _in_a_folder_with_the_samples(tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(ROOT / "data")
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", PACKAGES, prepend=os.pathsep)


@pytest.fixture
def program():
    return PROGRAM


@pytest.fixture
def command():
    return lambda *words: subprocess.run([PROGRAM, *map(str, words), "-q"], check=True)


@pytest.fixture
def python():
    """Runs a new interpreter, and returns what it printed."""
    return lambda *words: subprocess.check_output([sys.executable, *words], text=True, timeout=120)


@pytest.fixture(scope="session")
def has_gpu():
    return "\ncuda:0: " in subprocess.check_output([PROGRAM, "info"], text=True)


@pytest.fixture(params=["cpu", "cuda"])
def device(request, has_gpu):
    if request.param == "cuda" and not has_gpu:
        assert not os.environ.get("GPUDIST_REQUIRE_GPU"), "there is no usable GPU"
        pytest.skip("needs a GPU")
    return request.param
