"""Descriptors, the files that hold them, and the matches that NumPy finds among them."""

import h5py
import numpy as np

RANDOM = np.random.default_rng(7)
QUERY = RANDOM.integers(0, 256, (23, 32), dtype=np.uint8)
TRAIN = RANDOM.integers(0, 256, (41, 32), dtype=np.uint8)


def reference(query=QUERY, train=TRAIN):
    """The rows that `match2nn --nearest --all` prints for these bytes."""
    distances = np.unpackbits(query[:, None] ^ train[None], axis=2).sum(axis=2, dtype=int)
    ranked = np.sort(distances, axis=1)
    rows = [np.arange(len(query)), distances.argmin(axis=1), ranked[:, 0], ranked[:, 1]]
    return np.column_stack(rows).tolist()


def matches(gpudist, *args, **options):
    command = ["match2nn", "--nearest", "--all", "--device", "cpu", "--metric", "hamming"]
    lines = gpudist(*command, *args, **options).stdout.splitlines()
    return [[int(cell) for cell in line.split(",")] for line in lines[1:]]


def write_hdf5(path, datasets, file_options=None, **dataset_options):
    with h5py.File(path, "w", **(file_options or {})) as file:
        for name, data in datasets.items():
            file.create_dataset(name, data=data, **dataset_options)
    return path


def write_matlab(path, variables, **dataset_options):
    """Writes what MATLAB's `save -v7.3` does."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in variables.items():
            is_logical = array.dtype == bool
            if array.size == 0:
                dataset = file.create_dataset(name, data=np.uint64(array.shape))
                dataset.attrs["MATLAB_empty"] = np.uint8(1)
            else:
                data = array.T.astype(np.uint8) if is_logical else array.T
                dataset = file.create_dataset(name, data=data, **dataset_options)
            kind = "logical" if is_logical else array.dtype.name.replace("float64", "double")
            dataset.attrs["MATLAB_class"] = np.bytes_(kind)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return path


def write_frame(group, names, blocks):
    """What pandas' to_hdf writes, in its fixed format."""
    group.file.attrs["PYTABLES_FORMAT_VERSION"] = np.bytes_("2.1")
    group.attrs["pandas_type"] = np.bytes_("frame")
    group["axis0"] = np.bytes_(names)
    group["axis1"] = np.arange(len(blocks[0][1]))
    for number, (items, values) in enumerate(blocks):
        group[f"block{number}_items"] = np.bytes_(items)
        group[f"block{number}_values"] = values
