"""The files that embeddings come in: benchmark vectors, .npz, safetensors and bfloat16."""

import json
import struct
import zipfile

import numpy as np
import pytest

VECTOR_TYPES = {
    "fvecs": "<f4",
    "ivecs": "<i4",
    "bvecs": "u1",
    "fbin": "<f4",
    "u8bin": "u1",
    "i8bin": "i1",
}
ROWS = np.random.default_rng(1).integers(0, 100, (300, 7))


def vector_bytes(suffix, rows):
    rows = rows.astype(VECTOR_TYPES[suffix.lower()])
    if suffix.lower().endswith("bin"):
        return struct.pack("<II", *rows.shape) + rows.tobytes()
    return b"".join(struct.pack("<i", len(row)) + row.tobytes() for row in rows)


def save_safetensors(path, **tensors):
    """Each is its dtype and its stored array."""
    header, data = {}, b""
    for name, (dtype, array) in tensors.items():
        span = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": span}
        data += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


@pytest.fixture
def clean(gpudist, tmp_path):
    """What knn prints for ROWS."""
    np.save(tmp_path / "clean.npy", ROWS.astype(float))
    return gpudist("knn", "--in", "clean.npy").stdout


@pytest.mark.parametrize("suffix", [*VECTOR_TYPES, "FVECS"])
def test_vector_files(gpudist, tmp_path, clean, suffix):
    name = f"base.{suffix}"
    (tmp_path / name).write_bytes(vector_bytes(suffix, ROWS))
    assert gpudist("knn", "--in", name).stdout == clean
    assert gpudist("knn", "--in", name, "--memory-limit", "64K").stdout == clean
    assert "300 x 7" in gpudist("info", name).stdout
    (tmp_path / name).write_bytes(vector_bytes(suffix, ROWS.T))
    assert gpudist("knn", "--in", name, "--transpose").stdout == clean


@pytest.mark.parametrize("count", [0x8B1F, 0xFEFF])
def test_a_count_that_looks_like_a_signature(gpudist, tmp_path, count):
    (tmp_path / "a.u8bin").write_bytes(vector_bytes("u8bin", np.ones((count, 2))))
    assert f"{count} x 2 uint8" in gpudist("info", "a.u8bin").stdout


@pytest.mark.parametrize(
    ("suffix", "spoil", "cause"),
    [
        ("fvecs", lambda data: data[:-1], "not whole rows of 7 x float32"),
        ("fvecs", lambda data: data[:64] + b"\x06" + data[65:], "row 2 (from 0) has the width 6"),
        ("bvecs", lambda data: b"1,2,3\n4,5,6\n", "not a .bvecs file"),
        ("fbin", lambda data: data[:-28], "claims 300 rows and holds 299"),
        ("fbin", lambda data: data[:6], "cut short"),
        ("i8bin", lambda data: bytes(8), "not whole rows of 0"),
        ("fbin", lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_damaged_vector_files(harmless, tmp_path, suffix, spoil, cause):
    (tmp_path / f"a.{suffix}").write_bytes(spoil(vector_bytes(suffix, ROWS)))
    assert cause in harmless("knn", "--in", f"a.{suffix}", "--out", "out.h5")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(gpudist, refused, tmp_path, clean, save):
    names = np.array(["a", None], object)
    save(tmp_path / "one.npz", ROWS)
    save(tmp_path / "sets.npz", test=ROWS, train=np.asfortranarray(ROWS, ">f4"), names=names)
    save(tmp_path / "labelled.npz", **{"x/rows": ROWS, "labels": ROWS[:, 0], "names": names})
    save(tmp_path / "two.npz", a=ROWS[::-1], b=ROWS)
    for source in ("one.npz", "sets.npz", "labelled.npz", "labelled.npz:/x/rows", "two.npz:/b"):
        assert gpudist("knn", "--in", source).stdout == clean
    assert gpudist("knn", "--in", "-", stdin=(tmp_path / "one.npz").read_bytes()).stdout == clean
    assert "2 arrays: a, b" in refused("knn", "--in", "two.npz")
    assert "has no 'c'" in refused("knn", "--in", "two.npz:/c")
    assert "not plain numbers" in refused("knn", "--in", "sets.npz:/names")
    assert "/arr_0  300 x 7 int64" in gpudist("info", "one.npz").stdout


def test_points_in_an_npz(gpudist, tmp_path):
    points = ROWS[:, :2].astype(float)
    np.save(tmp_path / "a.npy", points)
    np.savez(tmp_path / "a.npz", points=points, sigma=np.full(len(points), 2.0))
    expected = gpudist("expdist", "--a", "a.npy", "--b", "a.npy", "--sigma", 2).stdout
    assert gpudist("expdist", "--a", "a.npz", "--b", "a.npz").stdout == expected


def test_damaged_npz(harmless, tmp_path):
    path = tmp_path / "a.npz"
    np.savez_compressed(path, ROWS)
    data = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        checksum = struct.pack("<I", archive.infolist()[0].CRC)
    for spoiled in (data[:-30], data[:900] + b"ab" + data[902:], data.replace(checksum, b"1234")):
        path.write_bytes(spoiled)
        assert "damaged" in harmless("knn", "--in", "a.npz", "--out", "out.h5")


def test_safetensors_and_bfloat16(gpudist, refused, tmp_path, clean):
    brain = (ROWS.astype("<f4").view("<u4") >> 16).astype("<u2")
    half, tiny = ROWS.astype("<f2"), ROWS.astype("u1")
    save_safetensors(tmp_path / "one.safetensors", embeddings=("BF16", brain))
    save_safetensors(
        tmp_path / "m.safetensors", a=("F16", half), b=("BF16", brain), c=("F8_E4M3", tiny)
    )
    assert gpudist("knn", "--in", "one.safetensors").stdout == clean
    sources = "--query", "m.safetensors:/a", "--train", "m.safetensors:/b"
    assert gpudist("knn", *sources).stdout == clean
    assert "3 arrays: a, b, c" in refused("knn", "--in", "m.safetensors")
    assert "F8_E4M3" in refused("knn", "--in", "m.safetensors:/c")
