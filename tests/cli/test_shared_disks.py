"""Permissions, access control lists, and locks that fail or were left behind."""

import ctypes
import errno
import os
import shutil
import stat
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import pytest
from input_samples import write_hdf5
from job_samples import DATA, job
from lasso_samples import weights
from result_samples import COMMANDS

KNN = COMMANDS["knn.h5"]
ACL = "system.posix_acl_access"
OTHER_USER = 54321


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mode_of(name):
    return stat.S_IMODE(Path(name).stat().st_mode)


def acl_bytes(group):
    """What `setfacl -m u::rw,u:54321:r,g::GROUP,m::r,o::-` stores."""
    entries = [(1, 6, -1), (2, 4, OTHER_USER), (4, group, -1), (16, 4, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def let_other_user_read(name, attribute=ACL, group=0):
    value = acl_bytes(group)
    try:
        os.setxattr(name, attribute, value)
    except OSError:
        pytest.skip("needs a file system with access control lists")
    return value


def as_ordinary_user():
    """Makes root start the program without its privileges."""
    set_secure_bits, no_root = 28, 1
    assert os.getuid() != 0 or ctypes.CDLL(None).prctl(set_secure_bits, no_root, 0, 0, 0) == 0


@pytest.fixture(params=["safetensors", "hdf5"])
def prune(request):
    """A command that copies the file `model`, up to the copy's name."""
    if request.param == "hdf5":
        write_hdf5("model", {"weights": weights(6, 4)})
        return ["lasso", "--in", "model", "--prox", "--out-model"]
    shutil.copyfile(DATA / "model.safetensors", "model")
    return [*job("lasso", "model"), "--out-model"]


@pytest.mark.parametrize(
    ("mode", "umask", "wanted"),
    [(0o600, 0o022, 0o600), (0o640, 0, 0o640), (0o444, 0o022, 0o644), (0o666, 0o027, 0o640)],
)
def test_a_new_model_is_no_wider_than_its_source(gpudist, prune, mode, umask, wanted):
    Path("model").chmod(mode)
    gpudist(*prune, "new", umask=umask)
    assert mode_of("new") == wanted


def test_a_replaced_model_is_no_wider_than_its_source(gpudist, prune):
    shutil.copyfile("model", "old")
    Path("old").chmod(0o664)
    Path("model").chmod(0o600)
    gpudist(*prune, "old")
    assert mode_of("old") == 0o600


def test_access_control_lists_do_not_widen_a_model(gpudist, prune):
    let_other_user_read("model")  # its mode now shows 0640, but its group may not read it
    gpudist(*prune, "new")
    assert mode_of("new") == 0o600


@pytest.mark.parametrize(
    ("command", "option", "out"),
    [
        (KNN, "--out", "out.csv"),
        (KNN, "--out", "out.h5"),
        (KNN, "--out", "out.h5:/a"),
        (COMMANDS["hloc.h5"], "--out", "out.h5"),
        (COMMANDS["fuse.csv"], "--image", "out.png"),
    ],
)
def test_a_replaced_file_keeps_its_access_control_list(gpudist, command, option, out):
    name = out.partition(":")[0]
    gpudist(*command, option, out)
    wanted = let_other_user_read(name)
    gpudist(*command, option, out)
    assert (os.getxattr(name, ACL), mode_of(name)) == (wanted, 0o640)


def test_a_replaced_file_gains_no_list_from_its_folder(gpudist):
    Path("out.csv").touch(0o640)
    let_other_user_read(".", "system.posix_acl_default")
    gpudist(*KNN, "--out", "out.csv")
    assert ACL not in os.listxattr("out.csv")


@pytest.mark.skipif(os.getuid() != 0, reason="needs root, to give files away")
def test_a_group_that_cannot_be_kept_passes_on_no_rights(gpudist):
    Path("out.csv").touch(0o640)
    os.chown("out.csv", -1, OTHER_USER)
    gpudist(*KNN, "--out", "out.csv")
    assert (Path("out.csv").stat().st_gid, mode_of("out.csv")) == (OTHER_USER, 0o640)
    gpudist(*KNN, "--out", "out.csv", preexec_fn=as_ordinary_user)
    assert (Path("out.csv").stat().st_gid, mode_of("out.csv")) == (os.getgid(), 0o600)
    os.chown("out.csv", -1, OTHER_USER)
    let_other_user_read("out.csv", group=4)
    gpudist(*KNN, "--out", "out.csv", preexec_fn=as_ordinary_user)
    assert os.getxattr("out.csv", ACL) == acl_bytes(group=0)


@pytest.mark.parametrize("mode", [0o444, 0o000])
@pytest.mark.parametrize("folder_mode", [0o777, 0o1777])
def test_another_users_lock_file_hinders_no_run(gpudist, mode, folder_mode):
    Path("shared").mkdir()
    Path("shared").chmod(folder_mode)
    Path("shared/.out.h5.lock").touch(mode)
    if os.getuid() == 0:
        for name in ("shared", "shared/.out.h5.lock"):
            os.chown(name, OTHER_USER, OTHER_USER)
    for group in "ab":
        gpudist(*KNN, "--out", f"shared/out.h5:/{group}", preexec_fn=as_ordinary_user)
    with h5py.File("shared/out.h5") as file:
        assert set(file) == {"a", "b"}


def test_the_turn_of_a_killed_run_is_taken_over(gpudist, tmp_path):
    Path(".out.h5.turn").touch()
    gpudist(*KNN, "--out", "out.h5")
    assert [path.name for path in tmp_path.iterdir()] == ["out.h5"]


@pytest.fixture(params=[errno.ENOLCK, 524])
def without_locks(request, tmp_path_factory):
    """The environment in which flock fails, as it does on some NFS and Lustre mounts."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    library = tmp_path_factory.mktemp("flock") / "flock.so"
    source = (
        f"#include <errno.h>\nint flock(int f, int o) {{ errno = {request.param}; return -1; }}"
    )
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(command, input=source.encode(), check=True)
    options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": options}


def test_runs_without_locks_all_survive(gpudist, without_locks, tmp_path):
    def run(group):
        gpudist(*KNN, "--out", f"out.h5:/{group}", "--timings", "timings.csv", env=without_locks)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run, range(16)))
    with h5py.File("out.h5") as file:
        assert [set(group) for group in file.values()] == [{"index", "distance", "timings"}] * 16
    assert len(Path("timings.csv").read_text().splitlines()) == 17
    assert {path.name for path in tmp_path.iterdir()} == {"out.h5", "timings.csv"}
