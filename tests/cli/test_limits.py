"""Small files that claim much, nest deeply or point elsewhere are refused; honest ones are read."""

import json
import os
import resource
import struct
import zlib

import h5py
import numpy as np
import pytest
import scipy.io
from input_samples import QUERY, TRAIN, matches, reference, write_hdf5
from point_samples import write_mat73

HUGE = 2**30
# Every way into a reader. {} is the file, and m.npy a small honest matrix.
MATRIX_READERS = [
    "match2nn --query {} --train m.npy",
    "match2nn --query m.npy --train {}",
    "pairwise --in {}",
    "knn --in {} -k 1",
    "knn --in m.npy -k 1 --weights {}",
    "expdist --in {} --sigma 1",
    "expdist --a m.npy --b m.npy --sigma 1 --poses {}",
    "lasso --in {}",
    "lasso --in m.npy --groups labels:{}",
]
# One way into each reader of a format that is checked as it is opened.
OPENERS = ["pairwise --in {}", "expdist --in {} --sigma 1", "lasso --in {}", "info {}"]
HDF5_READERS = [*MATRIX_READERS, "featmatch --in {}", "compare {0} {0}"]
HDF5_READERS += ["pick --in {} --sigma 1", "register --in {} --sigma 1", "fuse --in {} --sigma 1"]


@pytest.fixture
def capped(refused, tmp_path, sanitized):
    """Runs a command that must be refused within 256 MiB of memory and a few seconds of CPU."""
    np.save(tmp_path / "m.npy", np.ones((3, 2)))

    def cap():
        # AddressSanitizer reserves terabytes, and has a cap of its own.
        if not sanitized:
            resource.setrlimit(resource.RLIMIT_DATA, (2**28, 2**28))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    environment = {"ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')}:hard_rss_limit_mb=768"}
    return lambda command, file: refused(
        *command.format(file).split(), preexec_fn=cap, env=environment
    )


def one_chunk(file, **options):
    file.create_dataset("x", (HUGE, 2), "f4", chunks=(64, 2), **options)[:64] = 1


def tiny_chunks(file):
    file.create_dataset("x", (2**20, 2), "f4", chunks=(1, 1))[0] = 1


def huge_chunk(file):
    options = {"maxshape": (None, 2), "chunks": (2**28, 2), "compression": "gzip"}
    file.create_dataset("x", (3, 2), "f4", **options).id.write_direct_chunk((0, 0), b"x")


HDF5_CLAIMS = {
    "unwritten": lambda file: file.create_dataset("x", (HUGE, 2), "f4"),
    "one chunk": one_chunk,
    "one compressed chunk": lambda file: one_chunk(file, compression="gzip"),
    "tiny chunks": tiny_chunks,
    "huge chunk": huge_chunk,
    "wide": lambda file: file.create_dataset("x", (2, HUGE), "f4", chunks=(1, 1024)),
}


@pytest.mark.parametrize("claim", HDF5_CLAIMS)
def test_hdf5_that_declares_much(gpudist, capped, tmp_path, claim):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        HDF5_CLAIMS[claim](file)
    for command in HDF5_READERS:
        message = capped(command, "a.h5")
        assert "a.h5:/x" in message
        assert "--trust-sizes" in message
    assert "not stored" in gpudist("info", "a.h5").stdout


@pytest.mark.parametrize(
    ("command", "name", "shape", "kind"),
    [
        ("featmatch --in {}", "offsets", (HUGE,), "i8"),
        ("featmatch --in {}", "names", (HUGE,), h5py.string_dtype()),
        ("featmatch --in {}", "names", (1,), f"S{HUGE}"),
        ("expdist --in {}", "offsets", (HUGE,), "i8"),
        ("expdist --in {}", "sigma", (HUGE,), "f4"),
        ("expdist --in {}:/locs", "locs", (HUGE,), [(name, "f4") for name in ("x", "y", "lpx")]),
        ("lasso --in {}", "kernel", (64, 64, 2**10, 2**10), "f4"),
    ],
)
def test_hdf5_whose_lesser_datasets_declare_much(capped, tmp_path, command, name, shape, kind):
    rows = np.ones((3, 2), "f4")
    datasets = {"descriptors": rows, "points": rows, "sigma": rows, "offsets": [0, 3]}
    datasets.pop(name, None)
    with h5py.File(write_hdf5(tmp_path / "a.h5", datasets), "a") as file:
        file.create_dataset(name, shape, kind)
    assert f"a.h5:/{name} declares" in capped(command, "a.h5")


def test_hdf5_that_declares_much_in_small_pieces(capped, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for index in range(300):
            file.create_dataset(str(index), (2**16, 32), "f4")
    for command in ("featmatch --in {}", "lasso --in {}", "compare {0} {0}"):
        assert "never written" in capped(command, "a.h5")


def test_hdf5_whose_shape_was_altered(capped, tmp_path):
    path = write_hdf5(tmp_path / "a.h5", {"x": np.ones((1234, 2))})
    path.write_bytes(path.read_bytes().replace(struct.pack("<Q", 1234), struct.pack("<Q", HUGE)))
    for command in HDF5_READERS:
        assert "damaged" in capped(command, "a.h5")


def test_an_unfilled_dataset_matters_only_if_it_is_read(gpudist, tmp_path):
    with h5py.File(write_hdf5(tmp_path / "a.h5", {"query": QUERY, "train": TRAIN}), "a") as file:
        file.create_dataset("spare", (2**20, 32), "u1")
    assert matches(gpudist, "--in", "a.h5") == reference()
    listing = gpudist("info", "a.h5").stdout
    assert "1048576 x 32 uint8, not stored" in listing
    assert listing.count("not stored") == 1
    assert "match2nn --in a.h5\n" in listing
    assert "compare" not in listing
    found = matches(gpudist, "--in", "a.h5", "--train", "a.h5:/spare", "--trust-sizes")
    assert found == reference(QUERY, np.zeros((2, 32), "u1"))


@pytest.mark.parametrize("compression", ["gzip", "lzf", "MATLAB"])
def test_well_compressed_files_are_read(gpudist, tmp_path, compression):
    rows = np.zeros((2**19, 8))
    rows[-1] = 2
    if compression == "MATLAB":
        scipy.io.savemat(tmp_path / "a", {"x": rows}, appendmat=False, do_compression=True)
    else:
        options = {"compression": compression, "shuffle": True, "chunks": (2**17, 8)}
        write_hdf5(tmp_path / "a", {"x": rows}, **options)
    assert (tmp_path / "a").stat().st_size < rows.nbytes / 50
    assert gpudist("lasso", "--in", "a").stdout.endswith("\n7,2.0\n")


def test_constant_data_that_was_written_in_full(gpudist, refused, tmp_path):
    rows = np.zeros((40000, 128), "i4")
    options = {"scaleoffset": 0, "compression": "gzip", "chunks": rows.shape}
    with h5py.File(write_hdf5(tmp_path / "a.h5", {"x": rows}, **options), "a") as file:
        assert file["x"].id.get_storage_size() < rows.nbytes / 10_000
        file.create_dataset("half", (80000, 128), "i4", **options)[:40000] = rows
        _, chunk = file["x"].id.read_direct_chunk((0, 0))
        for index in range(14):
            copy = file.create_dataset(f"many/{index}", rows.shape, "i4", **options)
            copy.id.write_direct_chunk((0, 0), chunk)
    assert gpudist("lasso", "--in", "a.h5:/x").stdout.endswith("\n127,0.0\n")
    assert "--trust-sizes" in refused("lasso", "--in", "a.h5:/half")
    assert gpudist("info", "a.h5:/many").stdout.count("not stored") == 1


def npy_header(shape, padding=0):
    text = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}{' ' * padding}\n"
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(text)) + text.encode()


@pytest.mark.parametrize(
    ("header", "words"),
    [
        (npy_header((HUGE, 2)), "cut short"),
        (npy_header((2**40, 2**40)), "claims the shape"),
        (npy_header((0, 2**40, 2**40)), "claims the shape"),
        (npy_header((1,) * 65), "65 axes"),
        (npy_header((2, 2), padding=2**20), "damaged .npy header"),
    ],
    ids=range(5),
)
def test_npy_that_declares_much(capped, tmp_path, header, words):
    (tmp_path / "a.npy").write_bytes(header + bytes(16))
    for command in OPENERS:
        assert words in capped(command, "a.npy")


@pytest.mark.parametrize("shape", [(0, HUGE), (HUGE, 0)])
def test_empty_arrays_with_a_huge_side(capped, tmp_path, shape):
    (tmp_path / "a.npy").write_bytes(npy_header(shape))
    write_hdf5(tmp_path / "a.h5", {"x": np.zeros(shape, "f4")})
    for file in ("a.npy", "a.h5"):
        for command in ("match2nn --query {0} --train {0}", "pairwise --in {}", "lasso --in {}"):
            assert file in capped(command, file)


@pytest.mark.parametrize("end", [16, 8 * HUGE])
def test_safetensors_that_declares_much(capped, tmp_path, end):
    header = json.dumps({"w": {"dtype": "F32", "shape": [HUGE, 2], "data_offsets": [0, end]}})
    (tmp_path / "a").write_bytes(struct.pack("<Q", len(header)) + header.encode() + bytes(16))
    (tmp_path / "b").write_bytes(struct.pack("<Q", HUGE) + header.encode())
    for command in ("lasso --in {}", "info {}"):
        for file in "ab":
            assert "damaged safetensors" in capped(command, file)


def element(kind, data):
    return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)


def array(kind, shape, body):
    head = element(6, struct.pack("<II", kind, 0)) + element(5, struct.pack("<2i", *shape))
    return element(14, head + element(1, b"particles") + body)


def doubles(*shape):
    return array(6, shape, element(9, bytes(32)))


def structs(count, body):
    return array(2, (count, 1), struct.pack("<HHi", 5, 4, 8) + element(1, b"points\0\0") + body)


def nested_cells(depth):
    return array(1, (1, 1), nested_cells(depth - 1)) if depth else doubles(2, 2)


MAT_CLAIMS = {
    "a row too many": (doubles(3, 2), "3 x 2 but stores 32 bytes"),
    "values": (doubles(HUGE, 2), "but stores 32 bytes"),
    "a field's values": (structs(1, doubles(HUGE, 2)), "but stores 32 bytes"),
    "bytes": (array(6, (2**26, 2), struct.pack("<II", 9, HUGE)), "damaged"),
    "cells": (array(1, (HUGE, 1), doubles(2, 2)), "damaged"),
    "structs": (structs(HUGE, doubles(2, 2)), "damaged"),
    "depth": (nested_cells(300), "a.mat:/particles{1}"),
}


def write_variable(path, variable, compress):
    packed = zlib.compress(variable)
    body = struct.pack("<II", 15, len(packed)) + packed if compress else variable
    path.write_bytes(b"MATLAB 5.0 MAT-file".ljust(124) + b"\0\1IM" + body)


@pytest.mark.parametrize("claim", MAT_CLAIMS)
@pytest.mark.parametrize("compress", [False, True])
def test_mat_that_declares_much(capped, tmp_path, claim, compress):
    variable, words = MAT_CLAIMS[claim]
    write_variable(tmp_path / "a.mat", variable, compress)
    readers = ["info {}", *MATRIX_READERS] if claim == "values" else ["expdist --in {} --sigma 1"]
    for command in readers:
        assert words in capped(command, "a.mat")


def test_mat_whose_compressed_values_end_early(capped, tmp_path):
    write_variable(tmp_path / "a.mat", array(6, (3, 2), element(9, bytes(48)))[:-8], True)
    assert "a.mat is damaged" in capped("lasso --in {}", "a.mat")


def test_cells_that_cost_the_file_nothing(capped, tmp_path):
    write_variable(tmp_path / "a.mat", array(1, (2**22, 1), element(14, b"") * 2**22), True)
    write_mat73(tmp_path / "b.mat", {"particles": [{"points": np.ones((3, 2))}] * 2})
    with h5py.File(tmp_path / "b.mat", "a") as file:
        file["particles"][1, 0] = file["particles"][0, 0]
    for file in ("a.mat", "b.mat"):
        assert "--trust-sizes" in capped("expdist --in {} --sigma 1", file)


def test_preallocated_cells_do_not_hide_other_variables(gpudist, tmp_path):
    scipy.io.savemat(tmp_path / "x.mat", {"X": np.eye(3)})
    for name, side in [("a.mat", 500), ("b.mat", 2000)]:
        write_variable(tmp_path / name, array(1, (side, side), element(14, b"") * side**2), True)
        with (tmp_path / name).open("ab") as file:
            file.write((tmp_path / "x.mat").read_bytes()[128:])
        assert "3 x 3" in gpudist("pairwise", "--in", f"{name}:/X").stderr


@pytest.mark.sweep
def test_nesting_of_groups(gpudist, capped, tmp_path):
    write_hdf5(tmp_path / "deep.h5", {"g/" * 255 + "x": np.ones((3, 2))})
    gpudist("pairwise", "--in", "deep.h5")
    write_hdf5(tmp_path / "deeper.h5", {"g/" * 256 + "x": np.ones((3, 2))})
    for command in OPENERS:
        assert "more than 256 deep" in capped(command, "deeper.h5")


@pytest.mark.parametrize("link", ["hard", "soft", "external"])
def test_link_cycles_end(gpudist, capped, tmp_path, link):
    for name, other in ("ab", "ba"):
        with h5py.File(tmp_path / name, "w") as file:
            targets = {"hard": file, "soft": h5py.SoftLink("/")}
            for member in ("locs", "particles", "train"):
                file[member] = targets.get(link, h5py.ExternalLink(other, "/"))
    for command in ("pairwise", "expdist", "lasso", "featmatch"):
        capped(command + " --in {} --follow-external", "a")
    gpudist("info", "a", "--follow-external")
    assert "no datasets" in capped("compare a {} --follow-external", "a")


def point_elsewhere(file, how, target):
    if how == "external link":
        file["x"] = h5py.ExternalLink(target, "/x")
    elif how == "soft link":
        file["x"] = h5py.SoftLink("/y/x")
        file["y"] = h5py.ExternalLink(target, "/")
    elif how == "external storage":
        file.create_dataset("x", TRAIN.shape, "u1", external=[(target, 0, TRAIN.size)])
    else:
        layout = h5py.VirtualLayout(TRAIN.shape, "u1")
        layout[:] = h5py.VirtualSource(target, "x", TRAIN.shape)
        file.create_virtual_dataset("x", layout)


@pytest.mark.parametrize("how", ["external link", "soft link", "external storage", "virtual"])
def test_other_files_are_read_only_on_request(gpudist, capped, tmp_path, how):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        point_elsewhere(file, how, "other")
    os.mkfifo(tmp_path / "other")  # opening it would never end
    for command in HDF5_READERS:
        message = capped(command, "a.h5")
        assert "a.h5:/x" in message
        assert "--follow-external" in message
    assert "--follow-external" in gpudist("info", "a.h5").stdout

    (tmp_path / "other").unlink()
    if how == "external storage":
        TRAIN.tofile(tmp_path / "other")
    else:
        write_hdf5(tmp_path / "other", {"x": TRAIN})
    np.save(tmp_path / "q.npy", QUERY)
    sources = ["--query", "q.npy", "--train", "a.h5:/x"]
    assert matches(gpudist, *sources, "--follow-external") == reference()
    (tmp_path / "trust.toml").write_text("follow-external = true\n")
    assert matches(gpudist, *sources, "--config", "trust.toml") == reference()
    (tmp_path / "sides.toml").write_text('query = "q.npy"\ntrain = "a.h5:/x"\n')
    assert matches(gpudist, "--config", "sides.toml", "--follow-external") == reference()


def with_link(path, datasets, name):
    with h5py.File(write_hdf5(path, datasets), "a") as file:
        file[name] = h5py.ExternalLink("other", "/x")


ROWS = np.arange(12.0).reshape(6, 2)


@pytest.mark.parametrize(
    "command", ["knn -k 1 --in", "match2nn --query plain.h5 --train", "expdist --sigma 1 --in"]
)
def test_a_search_does_not_pass_over_other_files(gpudist, refused, tmp_path, command):
    os.mkfifo(tmp_path / "other")
    write_hdf5(tmp_path / "plain.h5", {"X": ROWS})
    with_link(tmp_path / "a.h5", {"X": ROWS}, "raw")
    assert "a.h5:/raw leads to another file" in refused(*command.split(), "a.h5")
    plain = gpudist(*command.split(), "plain.h5")
    assert gpudist(*command.split(), "a.h5:/X").stdout == plain.stdout


def test_data_under_its_usual_name_needs_no_search(gpudist, tmp_path):
    os.mkfifo(tmp_path / "other")
    datasets = {"points": ROWS, "sigma": np.ones(6)}
    write_hdf5(tmp_path / "plain.h5", datasets)
    with_link(tmp_path / "a.h5", datasets, "raw")
    assert (
        gpudist("expdist", "--in", "a.h5").stdout == gpudist("expdist", "--in", "plain.h5").stdout
    )


@pytest.mark.parametrize(
    ("command", "inside", "link"),
    [
        ("knn -k 1 --in", "X", "train"),
        ("expdist --sigma 1 --in", "X", "points"),
        ("expdist --sigma 1 --in", "points", "offsets"),
        ("expdist --in", "points", "sigma"),
        ("featmatch --in", "X", "raw"),
        ("lasso --in", "X", "raw"),
        ("compare a.h5", "X", "raw"),
    ],
)
def test_data_that_counts_is_not_passed_over(gpudist, tmp_path, command, inside, link):
    with_link(tmp_path / "a.h5", {inside: ROWS}, link)
    result = gpudist(*command.split(), "a.h5", check=False)
    assert result.returncode == 2
    assert f"error: a.h5:/{link} leads through an external link" in result.stderr


def test_line_length(refused, tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.write(b"1,2\n" * 2000)
        file.truncate(8001 + 2**28)
    assert "line 2001 is longer than 256.0 MiB" in refused("pairwise", "--in", "a.csv")


@pytest.mark.sweep
def test_very_wide_tables(gpudist, tmp_path):
    names = [f"gene {index}" for index in range(100_000)]
    for file, header in [("a.csv", names), ("b.csv", names[::-1])]:
        (tmp_path / file).write_text(",".join(header) + "\n" + ",".join("7" * len(names)) + "\n")
    assert "100000 columns, the results agree" in gpudist("compare", "a.csv", "b.csv").stderr


def test_an_output_group_leads_to_no_other_file(capped, tmp_path):
    os.mkfifo(tmp_path / "other")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["result/timings"] = h5py.ExternalLink("other", "/")
    assert "timings" in capped("pairwise --in m.npy --out {}:/result", "a.h5")
