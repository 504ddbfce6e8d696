"""Full disks, signals and closed pipes harm no file and leave none behind."""

import fcntl
import shutil
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from job_samples import contents, size_limit, wait_for_temporary_file


@pytest.fixture
def match(root):
    return ("match2nn", "--in", root / "data/descriptors.h5")


@pytest.mark.parametrize("out", ["out.csv", "out.h5", "out.h5:/", "out.h5:/new/group"])
@pytest.mark.sweep
def test_disk_that_fills_at_any_point(gpudist, refused, match, tmp_path, out):
    name = out.split(":")[0]
    gpudist(*match, "--out", name)
    before = contents(tmp_path)
    gpudist(*match, "--out", out)
    needed = (tmp_path / name).stat().st_size
    (tmp_path / name).write_bytes(before[name])
    for size in np.linspace(0, needed - 1, 40, dtype=int).tolist():
        message = refused(*match, "--out", out, status=1, preexec_fn=size_limit(size))
        assert f"{name}: File too large" in message
        assert contents(tmp_path) == before


def test_result_larger_than_the_disk_is_refused_at_once(refused, tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file.create_dataset("query", (2**50, 32), np.uint8, chunks=(1024, 32))
        file["train"] = np.zeros((2, 32), np.uint8)
    command = ["match2nn", "--in", "in.h5", "--trust-sizes", "--out", "out.h5"]
    assert "the disk has" in refused(*command, status=1)
    assert contents(tmp_path).keys() == {"in.h5"}


def test_full_standard_output(refused, match):
    with Path("/dev/full").open("wb") as full:
        assert "standard output: No space left" in refused(*match, status=1, stdout=full)


def test_full_disk_leaves_no_half_row_of_timings(gpudist, match, tmp_path):
    def run_with_room(size):
        command = (*match, "--timings", "timings.csv")
        return gpudist(*command, check=False, preexec_fn=size_limit(size)).returncode

    assert run_with_room(10) == 1
    assert contents(tmp_path) == {}
    assert run_with_room(1000) == 0
    before = contents(tmp_path)
    assert run_with_room(len(before["timings.csv"]) + 10) == 1
    assert contents(tmp_path) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("ignored", [False, True])
def test_signals(program, match, tmp_path, number, ignored):
    shutil.copyfile(match[-1], tmp_path / "out.h5")
    before = contents(tmp_path)
    # Holding the lock keeps the run from ending before the signal arrives.
    with (tmp_path / ".out.h5.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        process = subprocess.Popen(
            [program, *match, "-q", "--out", "out.h5:/result"],
            cwd=tmp_path,
            preexec_fn=lambda: signal.signal(number, signal.SIG_IGN if ignored else signal.SIG_DFL),
        )
        wait_for_temporary_file(process, tmp_path)
        process.send_signal(number)
        if not ignored:
            assert process.wait(60) == -number
        (tmp_path / ".out.h5.lock").unlink()
    if ignored:
        assert process.wait(60) == 0
        assert contents(tmp_path).keys() == before.keys()
    else:
        assert contents(tmp_path) == before


def test_closed_pipe_is_quiet(program, tmp_path):
    rows = np.random.default_rng(0).integers(0, 256, (200_000, 16), np.uint8)
    np.save(tmp_path / "query.npy", rows)
    np.save(tmp_path / "train.npy", rows[:4])
    command = [program, "match2nn", "--query", "query.npy", "--train", "train.npy", "--all"]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline().startswith(b"query,")
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait(60) == -signal.SIGPIPE
