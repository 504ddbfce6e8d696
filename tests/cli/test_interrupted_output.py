"""A run that is killed, or fills its disk, leaves the old output or the whole new one."""

import io
import random
import subprocess
import time

import h5py
import numpy as np
import pytest
from input_samples import write_hdf5
from job_samples import JOBS, contents, copy_sample, job, size_limit

KILLS_PER_CASE = 4


def cases():
    for name, (sample, *_) in JOBS.items():
        for out in ("out.csv", "out.h5", "in:/result" if sample.endswith(".h5") else "old.h5:/a"):
            yield [*job(name, "in"), "--out", out]
    for layout, out in [("hloc", "out.h5"), ("colmap", "out.txt"), ("correspondence", "out.h5")]:
        yield [*job("featmatch", "in"), "--layout", layout, "--out", out]
    yield [*job("knn", "in"), "--shard", "0/2", "--out", "out.h5"]
    for out in ("out.csv", "out.h5", "old.h5:/a"):
        yield ["merge", "0.h5", "1.h5", "--out", out]
    yield [*job("fuse", "in"), "--image", "out.png"]
    yield [*job("lasso", "in"), "--out-model", "out.model"]
    yield ["lasso", "--in", "old.h5", "--prox", "--out-model", "out.h5", "--out", "old.h5:/a"]


CASES = {" ".join([command[0], *command[-4:]]): command for command in cases()}


def meaning(data):
    """A file's content, without what varies between runs."""
    if not data.startswith(b"\x89HDF"):
        return data
    found = {}

    def note(path, item):
        values = np.asarray(item[()]).tolist() if isinstance(item, h5py.Dataset) else None
        found[path] = None if "timings" in path else (values, dict(item.attrs))

    with h5py.File(io.BytesIO(data)) as file:
        note("/", file)
        file.visititems(note)
    return found


class Folder:
    """A command's files before and after a whole run."""

    def __init__(self, gpudist, path, command):
        self.path, self.command = path, [*command, "-q", "--overwrite"]
        if command[0] == "merge":
            for part in range(2):
                gpudist(*job("featmatch"), "--shard", f"{part}/2", "--out", f"{part}.h5")
        else:
            copy_sample(command[0], path / "in")
        write_hdf5(path / "old.h5", {"weights": np.random.default_rng(0).random((64, 64))})
        for name in ("out.csv", "out.h5", "out.txt", "out.model", "out.png"):
            (path / name).write_text("the old result\n")
        self.old = contents(path)
        start = time.monotonic()
        gpudist(*self.command)
        self.seconds = time.monotonic() - start
        self.new = {name: data for name, data in contents(path).items() if data != self.old[name]}
        assert self.new
        self.restore()

    def restore(self):
        for name in contents(self.path).keys() - self.old.keys():
            (self.path / name).unlink()
        for name in self.new:
            (self.path / name).write_bytes(self.old[name])

    def assert_old_or_new(self):
        found = contents(self.path)
        for name, old in self.old.items():
            assert found[name] == old or meaning(found[name]) == meaning(self.new[name])
        assert all(name.startswith(".") for name in found.keys() - self.old.keys())


@pytest.fixture(params=CASES)
def folder(request, gpudist, tmp_path):
    return Folder(gpudist, tmp_path, CASES[request.param])


@pytest.mark.sweep
def test_killed_at_random_moments(program, gpudist, folder):
    assert KILLS_PER_CASE * len(CASES) >= 100
    chance = random.Random(" ".join(folder.command))
    for attempt in range(KILLS_PER_CASE):
        folder.restore()
        with subprocess.Popen(
            [program, *folder.command], cwd=folder.path, stdout=subprocess.DEVNULL
        ) as process:
            # Most of a small run is its start, so every other kill waits for the writing.
            while attempt % 2 and process.poll() is None and not any(folder.path.glob(".*.tmp")):
                pass
            time.sleep(chance.random() * folder.seconds / (4 if attempt % 2 else 1))
            process.kill()
        folder.assert_old_or_new()
    # Whatever the last run left behind does not hinder the next.
    gpudist(*folder.command)
    for name, data in folder.new.items():
        assert meaning((folder.path / name).read_bytes()) == meaning(data)


@pytest.mark.sweep
def test_disk_that_fills(gpudist, folder):
    needed = max(map(len, folder.new.values()))
    for size in np.linspace(0, needed - 1, 3, dtype=int).tolist():
        result = gpudist(*folder.command, check=False, preexec_fn=size_limit(size))
        assert result.returncode == 1
        assert result.stderr.count("\n") == 1
        assert "File too large" in result.stderr
        folder.assert_old_or_new()
        assert contents(folder.path).keys() == folder.old.keys()
        folder.restore()
