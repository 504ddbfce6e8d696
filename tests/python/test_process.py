"""The package beside other libraries, threads, forks and signals."""

import os
import pty
import select
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpudist

USES = {
    "gpudist": "gpudist.knn('data/spectra.h5'); gpudist.knn(rows, threads=2)",
    "h5py": "h5py.File('data/spectra.h5')['train'][:]",
    "torch": "torch.from_numpy(rows).exp().sum()",
    "faiss": "faiss.knn(rows, rows, 3)",
}
ROWS = "import numpy as np; rows = np.random.default_rng(0).random((2000, 32), np.float32)\n"


@pytest.mark.sweep
@pytest.mark.parametrize("order", [1, -1])
def test_other_libraries_come_before_or_after(python, order):
    pytest.importorskip("faiss")
    names = list(USES)[::order]
    lines = [f"import {name}; {USES[name]}" for name in names * 2]
    assert python("-c", ROWS + "\n".join(lines) + "\nprint('done')") == "done\n"


def test_the_module_shows_one_symbol_and_needs_only_glibc():
    module = gpudist._core.__file__
    headers = subprocess.check_output(["objdump", "-p", module], text=True).splitlines()
    needed = {line.split()[1].split(".")[0] for line in headers if "NEEDED" in line}
    if "libgomp-gpudist" not in needed:
        pytest.skip("the build is not self-contained")
    assert needed <= {
        "libc",
        "libm",
        "libdl",
        "librt",
        "libpthread",
        "ld-linux-x86-64",
        "libgomp-gpudist",
    }
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", module], text=True)
    assert [line.split()[-1] for line in symbols.splitlines()] == ["PyInit__core"]


def test_threads_get_their_own_results(device):
    rows = np.random.default_rng(0).random((8, 500, 24), np.float32)
    index = gpudist.Index(rows[0], device=device)

    def work(number):
        gpudist.knn(rows[number % 8], rows[0], out=f"{number}.h5", device=device)
        stored = gpudist.pairwise(f"{number}.h5:/distance", device=device)
        return index.knn(rows[number % 8]).datasets, stored.datasets

    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_equal(list(pool.map(work, range(32))), list(map(work, range(8))) * 4)


def test_a_forked_child_runs_on_the_cpu(python, device):
    script = f"""{ROWS}
import multiprocessing, threading, gpudist
wanted = gpudist.knn(rows, threads=2, device="cpu").index
gpudist.knn(rows, device="{device}")
def child(_):
    if "{device}" == "cuda":
        try:
            return gpudist.knn(rows, device="cuda")
        except gpudist.MachineError:  # and this is enough for `auto` to want the GPU
            assert gpudist.knn(np.tile(rows, (8, 24)), metric="cityblock").timings.device == "cpu"
    gpudist.knn("data/spectra.h5")
    return np.array_equal(gpudist.knn(rows, threads=2).index, wanted)
def busy():
    while is_busy:
        gpudist.knn("data/spectra.h5", device="cpu")
is_busy = True
threading.Thread(target=busy).start()
pools = [multiprocessing.get_context("fork").Pool(1) for _ in range(8)]
is_busy = False
print({{pool.apply_async(child, [0]).get(30) for pool in pools}})
"""
    assert python("-W", "ignore", "-c", script) == "{True}\n"


LONG = {
    "knn": "gpudist.knn(random((600_000, 48)), metric='cityblock', **where)",
    "match2nn": "gpudist.match2nn(*[bits((6_000_000, 32))] * 2, **where)",
    "featmatch": "gpudist.featmatch(bits((2000, 8192, 32)), max_distance=0, **where)",
    "expdist": "gpudist.expdist(*random((2, 300_000, 2)), sigma=1, poses=random((99, 3)), **where)",
    "register": "gpudist.register(particles(4000, 2), **where)",
    "fuse": "gpudist.fuse(particles(600, 3), effort=4, **where)",
}
# A background job starts with SIGINT ignored, and Python then leaves it so.
LONG_START = """import signal, numpy as np, gpudist
signal.signal(signal.SIGINT, signal.default_int_handler)
random = np.random.default_rng(0).random
bits = lambda shape: np.random.default_rng(0).integers(0, 256, shape, np.uint8)
def particles(count, axes):
    group = np.arange(count).repeat(100)
    return gpudist.Points(random((100 * count, axes)), sigma=0.01, group=group)
"""


@pytest.mark.sweep
@pytest.mark.parametrize("job", LONG)
def test_ctrl_c_stops_a_long_job(python, job, device):
    script = f"""{LONG_START}
shares = []
def interrupt(share):
    shares.append(share)
    signal.raise_signal(signal.SIGINT)
where = dict(device="{device}", progress=interrupt)
try:
    {LONG[job]}
except KeyboardInterrupt:
    print(len(shares), gpudist.knn([[1]], k=1, device="{device}").index[0, 0])
"""
    assert python("-c", script) == "1 0\n"


@pytest.mark.sweep
def test_a_terminal_shows_progress_while_other_threads_run():
    script = f"""{LONG_START}
import threading
where = dict(device="cpu")
threading.Timer(0.5, print, ["another thread"]).start()
{LONG["knn"]}"""
    ours, theirs = pty.openpty()
    with subprocess.Popen([sys.executable, "-c", script], stdout=theirs, stderr=theirs) as child:
        os.close(theirs)
        try:
            shown = b""
            while not (b"s left" in shown and b"another thread" in shown):
                assert select.select([ours], [], [], 60)[0], shown
                shown += os.read(ours, 1000)
            child.send_signal(signal.SIGINT)
            assert child.wait(60) == -signal.SIGINT
        finally:
            child.kill()
            os.close(ours)
    assert b"\rknn [" in shown
