"""Results and parts that users have stored still open, whole."""

import shutil

import h5py
import pytest
from result_samples import COMMANDS, RELEASED, file_of
from shard_samples import contents

# A fusion, and the tensors that lasso picks from a model, are not promised to stay the same.
STABLE = [out for out in COMMANDS if not out.startswith(("fuse.", "model.", "report."))]
SHARDED = sorted(path.name.split(".")[0] for path in RELEASED.glob("*.part0.h5"))


def tolerances(out):
    """A search stops a little short of its peak, and each instruction set in another place."""
    rtol, atol = (1e-4, 0.1) if out.startswith("register") else (1e-5, 1e-6)
    return ["--rtol", rtol, "--atol", atol]


@pytest.mark.parametrize("out", [out for out in COMMANDS if ".h5" in out])
def test_info_lists_every_dataset(gpudist, out):
    path = RELEASED / file_of(out)
    printed = gpudist("info", path).stdout
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        datasets = [name for name in names if isinstance(file[name], h5py.Dataset)]
    assert datasets
    assert [name for name in datasets if name not in printed] == []


@pytest.mark.parametrize("out", STABLE)
def test_a_fresh_run_says_the_same(gpudist, device, out):
    gpudist(*COMMANDS[out], "--device", device, "--out", out)
    gpudist("compare", RELEASED / out, out, *tolerances(out))
    gpudist("compare", out, RELEASED / out, *tolerances(out))


@pytest.mark.parametrize("out", COMMANDS)
def test_a_fresh_run_replaces_it(gpudist, tmp_path, out):
    name = file_of(out)
    shutil.copyfile(RELEASED / name, tmp_path / name)
    old = (tmp_path / name).stat().st_ino
    gpudist(*COMMANDS[out], "--out", out)
    assert (tmp_path / name).stat().st_ino != old
    gpudist(*COMMANDS[out], "--out", f"new-{out}")
    gpudist("compare", f"new-{out}", out)


@pytest.mark.parametrize("name", SHARDED)
def test_parts_merge_into_the_whole(gpudist, tmp_path, name):
    shutil.copyfile(RELEASED / f"{name}.part0.h5", tmp_path / "all.h5")  # a part is a result too
    gpudist("merge", *RELEASED.glob(f"{name}.part?.h5"), "--out", "all.h5")
    assert contents(tmp_path / "all.h5") == contents(RELEASED / f"{name}.h5")


@pytest.mark.parametrize("name", SHARDED)
def test_a_part_joins_one_of_today(gpudist, name):
    gpudist(*COMMANDS[f"{name}.h5"], "--shard", "1/2", "--out", "new.h5")
    gpudist("merge", RELEASED / f"{name}.part0.h5", "new.h5", "--out", "all.h5")
    gpudist("compare", RELEASED / f"{name}.h5", "all.h5", *tolerances(name))


def test_a_registration_starts_a_fusion(gpudist):
    printed = gpudist(*COMMANDS["fuse.csv"], "--registration", RELEASED / "register.h5").stdout
    assert [line.split(",")[0] for line in printed.splitlines()] == ["set", "0", "1", "2", "3"]
