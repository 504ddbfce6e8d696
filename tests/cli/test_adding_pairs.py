"""--layout hloc and imc add to their file."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from pathlib import Path

import h5py
import numpy as np
import pytest
from collection_samples import views, write_hloc, write_plain
from job_samples import contents, size_limit
from shard_samples import contents as datasets

IMAGES = views()
PAIRS = list(combinations(IMAGES, 2))


@pytest.fixture(params=["hloc", "imc"])
def layout(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_plain("in.h5", IMAGES)
    return request.param


@pytest.fixture
def match(gpudist, layout):
    def run(pairs, out, *options, **keywords):
        command = ["featmatch", "--in", "in.h5", "--pairs", "-", "--layout", layout, "--out", out]
        return gpudist(*command, *options, stdin="\n".join(map(" ".join, pairs)), **keywords)

    return run


def test_two_runs_give_all_pairs(match):
    match(PAIRS, "whole.h5")
    match(PAIRS[::2], "out.h5")
    match(PAIRS[1::2], "out.h5")
    assert datasets(Path("out.h5")) == datasets(Path("whole.h5"))


def test_only_the_pairs_computed_are_replaced(match):
    match(PAIRS, "out.h5")
    old = datasets(Path("out.h5"))
    match(PAIRS[:1], "new.h5", "--nearest")
    new = datasets(Path("new.h5"))
    assert not new.items() <= old.items()
    match(PAIRS[:1], "out.h5", "--nearest")
    assert datasets(Path("out.h5")) == old | new
    match(PAIRS[:1], "out.h5", "--nearest", "--overwrite")
    assert datasets(Path("out.h5")) == new


def test_another_programs_pairs_stay(match, layout):
    names = ["x.png/y.png/matches0", "x.png_z.png/matches0"] if layout == "hloc" else ["y-x"]
    with h5py.File("out.h5", "w", libver="latest") as file:
        file.attrs["matcher"] = "lightglue"
        for name in names:
            file[name] = np.int16([[3, 1], [0, 2]])
    old = datasets(Path("out.h5"))
    match(PAIRS, "new.h5")
    match(PAIRS, "out.h5")
    assert datasets(Path("out.h5")) == old | datasets(Path("new.h5"))


def test_merge_adds_too(gpudist, match, layout):
    match(PAIRS, "whole.h5")
    match(PAIRS[:4], "out.h5")
    match(PAIRS[4:], "part.h5", "--shard", "0/1")
    gpudist("merge", "part.h5", "--layout", layout, "--out", "out.h5")
    assert datasets(Path("out.h5")) == datasets(Path("whole.h5"))


def test_runs_at_the_same_time_lose_no_pair(match):
    match(PAIRS, "whole.h5")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda pair: match([pair], "out.h5"), PAIRS))
    assert datasets(Path("out.h5")) == datasets(Path("whole.h5"))


def test_a_file_of_another_layout_is_refused(gpudist, match, layout, tmp_path):
    write_hloc("features.h5", IMAGES)
    for other in {"plain", "hloc", "imc"} - {layout}:
        gpudist("featmatch", "--in", "in.h5", "--layout", other, "--out", f"{other}.h5")
    Path("notes.h5").write_text("mine")
    before = contents(tmp_path)
    for out in before.keys() - {"in.h5"}:
        result = match(PAIRS, out, check=False)
        assert result.returncode == 2
        assert "--overwrite" in result.stderr
    assert contents(tmp_path) == before


@pytest.mark.sweep
def test_a_full_disk_adds_nothing(match, tmp_path):
    match(PAIRS[:8], "out.h5")
    before = contents(tmp_path)
    match(PAIRS[6:], "out.h5")
    needed = Path("out.h5").stat().st_size
    Path("out.h5").write_bytes(before["out.h5"])
    for size in np.linspace(1000, needed - 1, 12, dtype=int).tolist():
        result = match(PAIRS[6:], "out.h5", check=False, preexec_fn=size_limit(size))
        assert result.returncode == 1, result.stderr
        assert contents(tmp_path) == before
