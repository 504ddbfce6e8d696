"""Compressed input is read within --memory-limit, or refused with a limit that suffices."""

import re

import h5py
import numpy as np
import pytest
import scipy.io
from input_samples import write_hdf5

LIMIT = 16 * 2**20
SHAPE = (400_000, 32)  # six times the limit
PACKED = {"compression": "gzip", "compression_opts": 1}


@pytest.fixture(scope="module")
def rows():
    rows = np.tile(np.random.default_rng(5).random((40, SHAPE[1])), (SHAPE[0] // 40, 1))
    rows[-7] = 9
    return rows


@pytest.fixture
def search(tmp_path):
    np.save(tmp_path / "q.npy", np.full((1, SHAPE[1]), 9.0))
    return ("knn", "-k", 1, "--query", "q.npy", "--device", "cpu", "--out", "out.h5", "--train")


@pytest.fixture
def require_within(peak_memory, search, tmp_path):
    def run(file, limit):
        idle = peak_memory(*search, "q.npy")
        assert peak_memory(*search, file, "--memory-limit", limit) < idle + limit + 4 * 2**20
        with h5py.File(tmp_path / "out.h5") as result:
            assert result["index"][0, 0] == SHAPE[0] - 7

    return run


@pytest.mark.parametrize("compress", [False, True])
def test_mat(require_within, rows, tmp_path, compress):
    scipy.io.savemat(tmp_path / "a.mat", {"x": rows}, do_compression=compress)
    require_within("a.mat", LIMIT)


def test_small_chunks(require_within, rows, tmp_path):
    write_hdf5(tmp_path / "a.h5", {"x": rows}, chunks=(2000, 8), **PACKED)
    require_within("a.h5", LIMIT)


@pytest.mark.parametrize("chunks", [SHAPE, (SHAPE[0], 1)])
def test_large_chunks(refused, require_within, search, rows, tmp_path, chunks):
    write_hdf5(tmp_path / "a.h5", {"x": rows}, chunks=chunks, **PACKED)
    message = refused(*search, "a.h5", "--memory-limit", LIMIT)
    require_within("a.h5", 2**20 * int(re.search(r"--memory-limit (\d+)M", message)[1]))
