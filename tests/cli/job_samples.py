"""One small job for each computing subcommand, for what they must all do alike."""

import resource
import shutil
import time
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "data"

# The subcommand, its sample and its other options.
JOBS = {
    "match2nn": ("descriptors.h5", "--all"),
    "featmatch": ("collection.h5", "--mutual"),
    "expdist": ("rings.h5",),
    "pick": ("field.h5",),
    "register": ("rings.h5", "--effort", "0.1"),
    "fuse": ("rings.h5", "--effort", "0.1"),
    "lasso": ("model.safetensors", "--groups", "rows", "--select", "conv2.weight", "--prune=0.5"),
    "pairwise": ("spectra.h5",),
    "knn": ("spectra.h5", "-k", "20"),
}


def job(subcommand, source=None):
    sample, *options = JOBS[subcommand]
    return [subcommand, "--in", str(source or DATA / sample), "--device", "cpu", *options]


def copy_sample(subcommand, path):
    shutil.copyfile(DATA / JOBS[subcommand][0], path)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def size_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def wait_for_temporary_file(process, folder):
    deadline = time.monotonic() + 60
    while not any(folder.glob(".*.tmp")):
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.002)
