"""Point sets, the MATLAB files that hold them, and their overlap according to NumPy."""

import struct
import zlib

import h5py
import numpy as np


def cloud(count, dimensions, seed=0):
    """Points, and a standard deviation for each axis of each."""
    random = np.random.default_rng([count, dimensions, seed])
    return random.normal(0, 2, (count, dimensions)), random.uniform(0.5, 1.5, (count, dimensions))


def diagonal(points, sigma):
    """A set as (points, covariances), from standard deviations of shape N or N x dimensions."""
    sigma = np.asarray(sigma, float)
    variances = np.broadcast_to(sigma[:, None] if sigma.ndim == 1 else sigma, points.shape) ** 2
    return np.asarray(points, float), variances[:, :, None] * np.eye(points.shape[1])


def tilted(count, dimensions):
    """A set with full covariances."""
    roots = np.random.default_rng(count).normal(0, 0.7, (count, dimensions, dimensions))
    covariances = roots @ roots.transpose(0, 2, 1) + 0.1 * np.eye(dimensions)
    return cloud(count, dimensions)[0], covariances


def rotation_of(pose):
    if len(pose) == 3:
        cosine, sine = np.cos(pose[0]), np.sin(pose[0])
        return np.array([[cosine, -sine], [sine, cosine]])
    w, *axis = pose[:4] / np.linalg.norm(pose[:4])
    cross = np.cross(np.eye(3), axis)
    return np.eye(3) + 2 * w * cross + 2 * cross @ cross


def moved(points, pose):
    rotation = rotation_of(pose)
    return points[0] @ rotation.T + pose[-len(rotation) :], rotation @ points[1] @ rotation.T


def overlap(a, b, formula="plain"):
    difference = a[0][:, None] - b[0][None]
    summed = a[1][:, None] + b[1][None]
    q = np.einsum("ijk,ijkl,ijl->ij", difference, np.linalg.inv(summed), difference)
    weight = 1 if formula == "plain" else np.linalg.det(summed) ** -0.5
    return np.sum(weight * np.exp(-q / 2 if formula == "fusion2d" else -q))


def every_pair(sets, formula="plain"):
    """The column `cost` of a collection's CSV."""
    return [overlap(a, b, formula) for first, a in enumerate(sets) for b in sets[first:]]


def run_expdist(gpudist, *args, device="cpu", **options):
    """The columns of the result by name, and the log."""
    result = gpudist("expdist", "--device", device, *args, **options)
    header, *rows = (line.split(",") for line in result.stdout.splitlines())
    columns = np.array(rows, float).reshape(-1, len(header)).T
    return dict(zip(header, columns, strict=True)) | {"log": result.stderr}


def assert_costs(result, expected, rtol=1e-12):
    assert len(result["cost"]) == np.size(expected)
    np.testing.assert_allclose(result["cost"], expected, rtol=rtol)


def csv_text(columns, delimiter=","):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def write_picasso(path, columns, yaml=None):
    with h5py.File(path, "w") as file:
        file["locs"] = np.rec.fromarrays(list(columns.values()), names=list(columns))
    if yaml:
        path.with_suffix(".yaml").write_text(yaml)


def mat5_element(kind, data):
    return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)


def mat5_matrix(value, name=""):
    """A list is a cell array, a dict a struct, a tuple a struct array, and an array double,
    unless it is uint8 or logical."""
    if isinstance(value, list):
        kind, shape, body = 1, (1, len(value)), b"".join(map(mat5_matrix, value))
    elif isinstance(value, dict | tuple):
        structs = value if isinstance(value, tuple) else [value]
        names = b"".join(field.encode().ljust(32, b"\0") for field in structs[0])
        body = struct.pack("<HHi", 5, 4, 32) + mat5_element(1, names)
        body += b"".join(mat5_matrix(field) for one in structs for field in one.values())
        kind, shape = 2, (1, len(structs))
    else:
        array = np.atleast_2d(value)
        kind, stored = {"uint8": (9, 2), "bool": (0x209, 2)}.get(array.dtype.name, (6, 9))
        data = array.astype("<f8" if kind == 6 else "u1").tobytes("F")
        shape, body = array.shape, mat5_element(stored, data)
    head = mat5_element(6, struct.pack("<II", kind, 0))
    head += mat5_element(5, np.int32(shape).tobytes()) + mat5_element(1, name.encode())
    return mat5_element(14, head + body)


def write_mat5(path, variables):
    """Writes what MATLAB's `save -v7` does."""
    packed = (zlib.compress(mat5_matrix(value, name)) for name, value in variables.items())
    body = b"".join(struct.pack("<II", 15, len(data)) + data for data in packed)
    path.write_bytes(b"MATLAB 5.0 MAT-file".ljust(116) + bytes(8) + b"\0\1IM" + body)


def mat73_object(parent, name, value):
    if isinstance(value, list):
        cells = parent.file.require_group("#refs#")
        references = [mat73_object(cells, str(len(cells)), cell).ref for cell in value]
        node = parent.create_dataset(name, data=[[r] for r in references], dtype=h5py.ref_dtype)
    elif isinstance(value, dict):
        node = parent.create_group(name)
        for field, content in value.items():
            mat73_object(node, field, content)
    elif isinstance(value, tuple):
        node = parent.create_group(name)
        for field in value[0]:
            del mat73_object(node, field, [one[field] for one in value]).attrs["MATLAB_class"]
    elif np.size(value) == 0:
        node = parent.create_dataset(name, data=np.uint64(np.atleast_2d(value).shape))
        node.attrs["MATLAB_empty"] = np.uint8(1)
    else:
        node = parent.create_dataset(name, data=np.atleast_2d(value).astype(float).T)
    kind = {list: "cell", dict: "struct", tuple: "struct"}.get(type(value), "double")
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node


def write_mat73(path, variables):
    """Writes what MATLAB's `save -v7.3` does, for the values that mat5_matrix takes."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            mat73_object(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(116) + bytes(8) + b"\0\2IM")
