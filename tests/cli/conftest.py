"""Fixtures that run the program as a user would, in an empty folder."""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from job_samples import contents

ROOT = Path(__file__).resolve().parents[2]


def pytest_addoption(parser):
    parser.addoption("--most-cases", type=int, help="run only so many cases of each test")
    parser.addoption("--seeds", type=int, help="repeat simulations so often, slow ones too")


def pytest_generate_tests(metafunc):
    if "simulation" in metafunc.fixturenames:
        metafunc.parametrize("simulation", range(metafunc.config.getoption("--seeds") or 1))


def pytest_collection_modifyitems(config, items):
    if (most := config.getoption("--most-cases")) is None:
        return
    seen, kept, dropped = Counter(), [], []
    for item in items:
        seen[item.function] += "cuda" not in item.name
        (kept if seen[item.function] <= most else dropped).append(item)
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


@pytest.fixture(scope="session")
def root():
    """The repository."""
    return ROOT


@pytest.fixture(scope="session")
def program():
    path = Path(os.environ.get("GPUDIST_PROGRAM", ROOT / "build/gpudist")).resolve()
    if not path.is_file():
        pytest.exit(f"{path} does not exist: build it, or set GPUDIST_PROGRAM", returncode=2)
    return path


@pytest.fixture
def gpudist(program, tmp_path):
    """Runs the program. `env` adds variables; other keywords go to subprocess.run."""

    def run(*args, stdin=None, check=True, env=None, **options):
        result = subprocess.run(
            [program, *map(str, args)],
            input=stdin.encode() if isinstance(stdin, str) else stdin or b"",
            env=os.environ | (env or {}),
            stderr=subprocess.PIPE,
            check=False,
            **{"cwd": tmp_path, "stdout": subprocess.PIPE, "timeout": 120} | options,
        )
        result.stdout = (result.stdout or b"").decode()
        result.stderr = result.stderr.decode(errors="replace")
        assert not check or result.returncode == 0, result.stderr
        return result

    return run


@pytest.fixture
def refused(gpudist):
    """Runs a command that must fail with one message and no results; returns the message."""

    def run(*args, status=2, **options):
        result = gpudist(*args, check=False, **options)
        assert result.returncode == status, result.stderr
        assert result.stdout == ""
        lines = result.stderr.splitlines()
        assert len(lines) == 1, result.stderr
        assert lines[0].startswith("gpudist: error: ")
        return lines[0]

    return run


@pytest.fixture
def harmless(refused, tmp_path):
    """Runs a command that must be refused and change no file; returns the message."""

    def run(*args, **options):
        before = contents(tmp_path)
        message = refused(*args, **options)
        assert contents(tmp_path) == before
        return message

    return run


@pytest.fixture(scope="session")
def sanitized(program):
    return b"__asan_init" in program.read_bytes()


@pytest.fixture
def peak_memory(program, tmp_path, sanitized):
    """Runs a command that must succeed and print nothing; returns its peak resident bytes."""
    if sanitized:
        pytest.skip("AddressSanitizer holds on to freed memory")
    # A child's peak includes its parent's, so a small process has to start it.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )

    def run(*args):
        command = [sys.executable, "-c", measure, program, *map(str, args)]
        return 1024 * int(subprocess.check_output(command, cwd=tmp_path))

    return run


@pytest.fixture(scope="session")
def kernels(program):
    """The code paths that `gpudist info` lists for this machine, by device."""
    info = subprocess.check_output([program, "info"], text=True)
    lines = re.findall(r"^(cpu|cuda)(?::0)?: .*; kernels (.*)$", info, re.MULTILINE)
    return {device: names.split(", ") for device, names in lines}


@pytest.fixture(params=["cpu", "cuda"])
def device(request, kernels):
    """Runs a test on each back end."""
    if request.param not in kernels:
        assert not os.environ.get("GPUDIST_REQUIRE_GPU"), "there is no usable GPU"
        pytest.skip("needs a GPU")
    return request.param


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("GPUDIST_REAL_DATA"):
        pytest.skip("needs the real data sets, in the folder that GPUDIST_REAL_DATA names")
    return Path(os.environ["GPUDIST_REAL_DATA"]).resolve()
