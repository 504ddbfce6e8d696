"""MAT files from before v7.3: their matrices are read, and all else is named for what it is."""

import struct
import zlib

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse

ROWS = np.array([[0.0, 0], [3, 4], [6, 8]])
FORMATS = {"v4": {"format": "4"}, "v6": {}, "v7": {"do_compression": True}}


@pytest.fixture
def same_as(gpudist, tmp_path):
    def check(rows, source):
        np.save(tmp_path / "clean.npy", rows)
        results = [gpudist("pairwise", "--in", file).stdout for file in (source, "clean.npy")]
        assert results[0] == results[1]

    return check


class Writer:
    """The elements of MathWorks' "MAT-File Format", for what SciPy does not write."""

    def __init__(self, order="<"):
        self.order = order

    def element(self, kind, data):
        return struct.pack(self.order + "II", kind, len(data)) + data + bytes(-len(data) % 8)

    def flags(self, kind):
        return self.element(6, struct.pack(self.order + "II", kind, 0))

    def matrix(self, name, rows, kind=6, shape_type=5, stored=(9, "f8")):
        shape = self.element(shape_type, struct.pack(self.order + "II", *rows.shape))
        values = self.element(stored[0], rows.astype(self.order + stored[1]).tobytes("F"))
        return self.element(14, self.flags(kind) + shape + self.element(1, name) + values)

    def opaque(self, name, kind):
        names = b"".join(self.element(1, text) for text in (name, b"MCOS", kind))
        handle = self.matrix(b"", np.array([[0xDD000000, 2, 1, 1, 1, 1]]).T, 13, stored=(6, "u4"))
        return self.element(14, self.flags(17) + names + handle)

    def save(self, path, variables):
        packed = map(zlib.compress, variables)
        body = b"".join(struct.pack(self.order + "II", 15, len(one)) + one for one in packed)
        mark = struct.pack(self.order + "HH", 0x100, 0x4D49)
        path.write_bytes(b"MATLAB 5.0 MAT-file".ljust(124) + mark + body)


@pytest.mark.parametrize("version", FORMATS)
@pytest.mark.parametrize("dtype", ["f8", "f4", "i4", "i2", "u2", "u1"])
def test_every_version_and_type(same_as, tmp_path, version, dtype):
    rows = np.random.default_rng(1).uniform(0, 200, (37, 5)).astype(dtype)
    scipy.io.savemat(tmp_path / "a.mat", {"x": rows}, **FORMATS[version])
    same_as(rows, "a.mat")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("options", [{}, {"shape_type": 6}, {"stored": (3, "i2")}])
def test_byte_orders_unsigned_shapes_and_narrowed_values(same_as, tmp_path, order, options):
    writer = Writer(order)
    writer.save(tmp_path / "a.mat", [writer.matrix(b"x", ROWS - 5, **options)])
    same_as(ROWS - 5, "a.mat")


@pytest.mark.parametrize("kind", ["table", "string"])
def test_objects_hide_no_matrix(gpudist, refused, same_as, tmp_path, kind):
    writer = Writer()
    contents = writer.matrix(b"", np.zeros((1, 64)), 9, stored=(2, "u1"))
    variables = [writer.opaque(b"t", kind.encode()), writer.matrix(b"x", ROWS), contents]
    writer.save(tmp_path / "a.mat", variables)
    same_as(ROWS, "a.mat:/x")
    assert "3 x 2" in gpudist("info", "a.mat").stdout
    assert f"a MATLAB {kind} object" in refused("pairwise", "--in", "a.mat:/t")


@pytest.mark.parametrize("version", FORMATS)
def test_other_variables_are_named(refused, same_as, tmp_path, version):
    others = {"sparse": scipy.sparse.csc_matrix(ROWS), "complex": ROWS * 1j, "text": "words"}
    variables = {f"v{index}": value for index, value in enumerate(others.values())}
    scipy.io.savemat(tmp_path / "a.mat", variables | {"x": ROWS}, **FORMATS[version])
    same_as(ROWS, "a.mat:/x")
    for name, words in zip(variables, others, strict=True):
        assert words in refused("pairwise", "--in", f"a.mat:/{name}")


@pytest.mark.parametrize("parts", [["jc"], ["data", "ir", "jc"]])
def test_a_sparse_matrix_of_v73_is_named(refused, tmp_path, parts):
    with h5py.File(tmp_path / "a.mat", "w") as file:
        file.create_group("s").attrs["MATLAB_sparse"] = np.uint64(3)
        for part in parts:
            file["s"][part] = np.zeros(3)
    for source in ("a.mat", "a.mat:/s"):
        assert "MATLAB sparse" in refused("pairwise", "--in", source)


@pytest.mark.sweep
@pytest.mark.parametrize("version", FORMATS)
def test_damage_ends_in_a_result_or_a_message(gpudist, tmp_path, version):
    cells = {"particles": np.array([{"points": ROWS, "sigma": np.ones((3, 1))}] * 2)}
    variables = {"points": ROWS} if version == "v4" else cells
    scipy.io.savemat(tmp_path / "a.mat", variables, **FORMATS[version])
    whole = (tmp_path / "a.mat").read_bytes()
    command = ("expdist", "--in", "a.mat", "--sigma", 1)
    gpudist(*command)
    random = np.random.default_rng(2)
    for place in random.integers(1 if version == "v4" else 129, len(whole) - 8, 40):
        (tmp_path / "a.mat").write_bytes(whole[:place])
        assert gpudist(*command, check=False).returncode == 2
        (tmp_path / "a.mat").write_bytes(whole[:place] + random.bytes(1) + whole[place + 1 :])
        assert gpudist(*command, check=False).returncode in (0, 2)
