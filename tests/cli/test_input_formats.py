"""HDF5 and .npy input in the forms that users write, and the files that must be refused."""

import gzip
import io
import os
import sqlite3

import h5py
import numpy as np
import pytest
from input_samples import QUERY, RANDOM, TRAIN, matches, reference, write_hdf5, write_matlab
from point_samples import write_mat5

PAIR = {"query": QUERY, "train": TRAIN}
BITS = {name: np.unpackbits(data, axis=1).astype(bool) for name, data in PAIR.items()}
STORAGE = {
    "contiguous": {},
    "chunked": {"chunks": (7, 5)},
    "gzip": {"compression": "gzip", "shuffle": True, "fletcher32": True, "chunks": (9, 32)},
    "lzf": {"compression": "lzf"},
    "szip": {"compression": "szip"},
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.h5"


def npy_bytes(array, version=None):
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, array, version)
    return buffer.getvalue()


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("options", [{}, {"libver": ("v110", "v110"), "userblock_size": 1024}])
def test_hdf5_storage(gpudist, path, storage, transpose, options):
    query, train = QUERY & 1, TRAIN & 1  # LZF stores a chunk as it is unless it shrinks
    stored = {"query": query.T, "train": train.T} if transpose else {"query": query, "train": train}
    layout = STORAGE[storage] | ({"chunks": (9, 23)} if transpose and storage == "gzip" else {})
    write_hdf5(path, stored, options, **layout)
    assert matches(gpudist, "--in", path, *["--transpose"] * transpose) == reference(query, train)


@pytest.mark.parametrize("layout", [{}, {"chunks": (16, 999), "compression": "gzip"}])
def test_transposed_sets_of_several_blocks(gpudist, path, layout):
    train = RANDOM.integers(0, 256, (70_001, 32), dtype=np.uint8)
    query = train[[0, 32_767, 32_768, 70_000]]
    write_hdf5(path, {"train": train.T}, **layout)
    np.save(path.with_name("q.npy"), query.T)
    for limit in ["1G", "1M"]:
        arguments = ["--query", "q.npy", "--train", path, "--transpose", "--memory-limit", limit]
        assert matches(gpudist, *arguments) == reference(query, train)


@pytest.mark.parametrize("seed", range(12))
def test_compressed_chunks_of_any_shape_are_inflated_in_place(gpudist, path, seed):
    random = np.random.default_rng(seed)
    dtype = random.choice(["<f2", "<f4", ">f4", "<f8", "<i2", ">i8"])
    train = random.uniform(-99, 99, random.integers(2, [3000, 40])).astype(dtype)
    stored = train.T if seed % 2 else train
    chunks = tuple(random.integers(1, stored.shape, endpoint=True))
    write_hdf5(path, {"train": stored}, chunks=chunks, compression="gzip", shuffle=seed % 3 > 0)
    # The products with the unit vectors are the stored values.
    np.save(path.with_name("units.npy"), np.eye(train.shape[1]))
    sources = ["--query", "units.npy", "--train", path, *["--transpose"] * (seed % 2)]
    limit = random.choice(["1M", "1G"])
    gpudist("pairwise", *sources, "--metric", "sum(x*y)", "--memory-limit", limit, "--out", "r.h5")
    with h5py.File(path.with_name("r.h5")) as file:
        np.testing.assert_array_equal(file["distance"], train.T)


@pytest.mark.parametrize(
    ("query", "train"),
    [
        (QUERY.view("i1"), TRAIN),
        (QUERY.view("<u4").astype(">u4"), TRAIN.view("<u4")),
        (QUERY.view("<i8").astype(">i8"), TRAIN),
        (QUERY.astype(">i8"), TRAIN),
        (QUERY.view("i1").astype("i4"), TRAIN),
        (QUERY.view("<u2"), TRAIN.view("<u2").astype("u8")),
        (BITS["query"], BITS["train"]),
        (BITS["query"], TRAIN),
        (QUERY.astype("i8"), BITS["train"]),
        (QUERY.view("<u8"), BITS["train"]),
        (BITS["query"].astype("u1"), BITS["train"]),
    ],
)
def test_integer_types(gpudist, path, query, train):
    write_hdf5(path, {"query": query, "train": train})
    assert matches(gpudist, "--in", path) == reference()
    np.save(path.with_name("q.npy"), np.asfortranarray(query))
    assert matches(gpudist, "--query", "q.npy", "--in", path) == reference()


@pytest.mark.parametrize("bits", [1, 13, 61])
def test_booleans_of_any_width(gpudist, path, bits):
    query, train = (data[:, :bits] for data in BITS.values())
    packed = [np.packbits(data, axis=1) for data in (query, train)]
    write_hdf5(path, {"test": query, "train": train})
    assert matches(gpudist, "--in", path) == reference(*packed)


def test_bitfields_links_and_groups(gpudist, path):
    write_hdf5(path.with_name("other.h5"), {"deep/rows": TRAIN})
    with h5py.File(path, "w") as file:
        space = h5py.h5s.create_simple(QUERY.shape)
        bitfield = h5py.h5d.create(file.id, b"bits", h5py.h5t.STD_B8LE, space)
        bitfield.write(space, space, QUERY, mtype=h5py.h5t.NATIVE_B8)
        file["orb/query"] = h5py.SoftLink("/bits")
        file["orb/train"] = h5py.ExternalLink("other.h5", "/deep/rows")
    assert matches(gpudist, "--in", f"{path}:/orb", "--follow-external") == reference()
    assert matches(gpudist, "--query", f"{path}:/bits", "--train", "other.h5") == reference()


@pytest.mark.parametrize("layout", [{}, {"compression": "gzip"}])
def test_matlab(gpudist, path, layout):
    write_matlab(path, {"query": BITS["query"], "train": TRAIN}, **layout)
    assert matches(gpudist, "--in", path) == reference()


@pytest.mark.parametrize("empty", [np.zeros((0, 0)), np.zeros((0, 32), np.uint8), np.zeros(0)])
@pytest.mark.parametrize("write", [write_hdf5, write_matlab])
def test_empty_sets(gpudist, path, empty, write):
    write(path, {"query": empty, "train": TRAIN})
    assert matches(gpudist, "--in", path) == []
    write(path, {"query": QUERY[:1], "train": empty})
    assert [row[:2] for row in matches(gpudist, "--in", path)] == [[0, -1]]


def test_vectors(gpudist, path):
    write_hdf5(path, {"query": QUERY[3], "train": TRAIN})
    assert matches(gpudist, "--in", path) == reference(QUERY[3:4])
    write_hdf5(path, {"query": QUERY.view("u8")[:, 0], "train": TRAIN.view("u8")[:, 0]})
    assert matches(gpudist, "--in", path) == reference(QUERY[:, :8], TRAIN[:, :8])


def test_a_file_that_another_process_holds(gpudist, path):
    with h5py.File(write_hdf5(path, PAIR), "a"):
        assert matches(gpudist, "--in", path) == reference()


def test_a_file_that_is_marked_as_being_written(refused, path):
    with h5py.File(write_hdf5(path, PAIR, {"libver": ("v110", "v110")}), "a", libver="latest"):
        assert "open for writing in another program" in refused("match2nn", "--in", path)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_from_pipes(gpudist, version):
    reader, writer = os.pipe()
    with os.fdopen(writer, "wb") as pipe:
        pipe.write(npy_bytes(TRAIN, version))
    arguments = ["--query", "-", "--train", f"/dev/fd/{reader}"]
    found = matches(gpudist, *arguments, stdin=npy_bytes(QUERY, version), pass_fds=[reader])
    os.close(reader)
    assert found == reference()


def test_misused_pipes(refused, path):
    write_hdf5(path, PAIR)
    assert "named twice" in refused("match2nn", "--query", "-", "--train", "-")
    assert "from a pipe" in refused("match2nn", "--in", "-", stdin=path.read_bytes())


@pytest.mark.parametrize(
    ("datasets", "words"),
    [
        ({"a": QUERY, "b/c": TRAIN}, ["/query or /test", "/a (23 x 32 uint8), /b/c (41 x 32"]),
        ({f"d{index}": [1] for index in range(50)}, ["and 38 more"]),
        ({"query": QUERY, "train": TRAIN[:, :31]}, ["/query is 23 x 32", "/train is 41 x 31"]),
        ({"query": QUERY.T, "train": TRAIN.T}, ["add --transpose"]),
        ({"query": QUERY[None], "train": TRAIN}, ["/query", "1 x 23 x 32"]),
        ({"query": QUERY[:, :0], "train": TRAIN}, ["no columns"]),
        ({"query": [b"text"], "train": TRAIN}, ["/query holds string"]),
        ({"query": QUERY.astype("f2"), "train": TRAIN}, ["/query holds float16"]),
        ({"query": np.int64([[1], [256]]), "train": TRAIN[:, :1]}, ["/query, row 1: 256"]),
        ({"test": [1], "train": [1], "size_test": [1], "size_train": [1]}, ["sparse"]),
    ],
)
def test_wrong_datasets(refused, path, datasets, words):
    message = refused("match2nn", "--metric", "hamming", "--in", write_hdf5(path, datasets))
    assert all(word in message for word in ["a.h5", *words]), message


def test_wrong_paths(refused, path):
    with h5py.File(write_hdf5(path, PAIR), "a") as file:
        file["lost"] = h5py.SoftLink("/nowhere")
    assert "/lost is a link" in refused("match2nn", "--in", path, "--query", f"{path}:/lost")
    assert "it holds /query" in refused("match2nn", "--in", f"{path}:/no/group")
    assert "--query and --train" in refused("match2nn", "--in", f"{path}:/query")
    assert "--train" in refused("match2nn", "--query", path)
    assert "No such file" in refused("match2nn", "--in", "missing.h5")
    assert "is a directory" in refused("match2nn", "--in", ".")


def test_a_missing_filter(refused, path):
    with h5py.File(write_hdf5(path, {"query": QUERY}), "a") as file:
        options = {"chunks": (4, 32), "compression": 399, "allow_unknown_filter": True}
        file.create_dataset("train", (4, 32), "u1", **options).id.write_direct_chunk((0, 0), b"xy")
    message = refused("match2nn", "--in", path)
    assert "filter 399" in message
    assert "h5repack -f NONE" in message


def test_a_damaged_chunk(refused, path):
    with h5py.File(write_hdf5(path, PAIR, **STORAGE["gzip"])) as file:
        offset = file["train"].id.get_chunk_info(3).byte_offset
    with path.open("r+b") as file:
        file.seek(offset + 20)
        file.write(b"damage")
    assert "a.h5:/train is damaged" in refused("match2nn", "--in", path)


@pytest.mark.parametrize("length", [9, 60, -1])
def test_cut_files(refused, path, length):
    for content in [write_hdf5(path, PAIR).read_bytes(), npy_bytes(QUERY)]:
        path.write_bytes(content[:length])
        assert "cut" in refused("match2nn", "--query", path, "--train", path)


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.write_bytes(gzip.compress(b"1,2")), "gzip"),
        (lambda path: path.write_bytes(b"MATLAB 5.0 MAT-file".ljust(200, b"\0")), "damaged"),
        (lambda path: path.write_bytes(b"PK\3\4" + bytes(99)), "zip archive"),
        (lambda path: path.write_bytes(bytes(range(256))), "unknown kind"),
        (lambda path: path.write_bytes(npy_bytes(np.array(["text"]))), "<U4"),
        (lambda path: sqlite3.connect(path).execute("create table t(a)").close(), "SQLite"),
    ],
)
def test_other_kinds_of_file(refused, path, write, words):
    write(path)
    assert words in refused("match2nn", "--query", path, "--train", path)


@pytest.mark.parametrize("pair", [PAIR, BITS])
def test_matlab_before_v73(gpudist, refused, tmp_path, pair):
    write_mat5(tmp_path / "a.mat", pair | {"cells": [1]})
    assert matches(gpudist, "--in", "a.mat") == reference()
    assert "gpudist match2nn --in a.mat" in gpudist("info", "a.mat").stdout
    write_mat5(tmp_path / "q.mat", {"only": pair["query"].T})
    write_mat5(tmp_path / "t.mat", {"first": 1, "second": pair["train"].T})
    turned = ["--transpose", "--query", "q.mat", "--train"]
    assert matches(gpudist, *turned, "t.mat:/second") == reference()
    assert "variables are first, second" in refused("match2nn", *turned, "t.mat")
    assert "not one matrix" in refused("match2nn", *turned, "a.mat:/cells")
    assert "no variable query or test" in refused("match2nn", "--in", "t.mat")


def test_a_stored_result_does_not_hide_the_only_dataset(gpudist, tmp_path):
    write_hdf5(tmp_path / "q.h5", {"rows": QUERY})
    write_hdf5(tmp_path / "t.h5", {"rows": TRAIN})
    gpudist("match2nn", "--query", "q.h5", "--train", "t.h5", "--out", "q.h5:/matches")
    assert matches(gpudist, "--query", "q.h5", "--train", "t.h5") == reference()
