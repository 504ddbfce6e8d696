"""Collections in each layout that featmatch reads, and a NumPy reference for its matches."""

import itertools
import sqlite3
from contextlib import closing

import h5py
import numpy as np


def views(sizes=(40, 33, 0, 57, 1, 2), columns=128, dtype=np.uint8, seed=0):
    """Images that are noisy subsets of the same rows, so that many of their descriptors match."""
    random = np.random.default_rng(seed)
    scene = random.integers(0, 80, (max(sizes) * 3 // 2, columns))
    images = {}
    for number, size in enumerate(sizes):
        rows = random.permutation(scene)[:size]
        rows += (random.random(rows.shape) < 0.2) * random.integers(0, 20, rows.shape)
        images[f"view{number:02}.png"] = rows.astype(dtype)
    return images


def write_plain(path, images, names=True):
    with h5py.File(path, "w") as file:
        file["descriptors"] = np.concatenate(list(images.values()))
        file["offsets"] = np.cumsum([0, *map(len, images.values())])
        if names:
            file["names"] = list(images)
    return path


def write_datasets(path, images, **options):
    with h5py.File(path, "w") as file:
        for name, rows in images.items():
            file.create_dataset(name, data=rows, **options)
    return path


def write_hloc(path, images, turn=np.transpose):
    with h5py.File(path, "w", libver="latest") as file:
        for name, rows in images.items():
            file[f"{name}/descriptors"] = turn(rows)
            file[f"{name}/keypoints"] = np.zeros((len(rows), 2), np.float16)
            file[f"{name}/image_size"] = [640, 480]
    return path


def fill_colmap(connection, images, kind=None, journal="WAL"):
    """`kind` is the column `type` of newer databases. Empty images get no row of descriptors."""
    typed = [] if kind is None else [kind]
    connection.executescript(
        f"""PRAGMA journal_mode = {journal};
        CREATE TABLE images (image_id INTEGER PRIMARY KEY, name TEXT UNIQUE, camera_id INTEGER);
        CREATE TABLE descriptors (image_id INTEGER PRIMARY KEY, {"type INTEGER," * len(typed)}
                                  rows INTEGER, cols INTEGER, data BLOB);"""
    )
    for number, (name, rows) in enumerate(images.items()):
        connection.execute("INSERT INTO images VALUES (?, ?, 1)", (3 * number + 1, name))
        if len(rows):
            values = [3 * number + 1, *typed, len(rows), rows[0].nbytes, rows.tobytes()]
            marks = ",".join("?" * len(values))
            connection.execute(f"INSERT INTO descriptors VALUES ({marks})", values)
    connection.commit()


def write_colmap(path, images, **options):
    with closing(sqlite3.connect(path)) as connection:
        fill_colmap(connection, images, **options)
    return path


def distances(a, b, metric):
    if metric == "hamming":
        return np.unpackbits(a[:, None] ^ b[None], axis=2).sum(axis=2).astype(float)
    a, b = a.astype(float), b.astype(float)
    if metric == "hloc":
        return np.sqrt(np.maximum(0, 2 - 2 * a @ b.T))
    if metric == "colmap":
        return np.arccos(np.minimum(a @ b.T / 512**2, 1))
    return np.sqrt(((a[:, None] - b[None]) ** 2).sum(axis=2))


def reference(a, b, metric="l2", passes=lambda d1, d2: d1 < 0.8 * d2, mutual=False):
    """The matches of one pair, as a list of (row of a, row of b, distance)."""

    def picks(table):
        missing = np.pi / 2 if metric == "colmap" else np.inf
        ordered = np.sort(np.c_[table, np.full(len(table), missing)], axis=1)
        return np.where(passes(ordered[:, 0], ordered[:, 1]), table.argmin(axis=1), -1)

    if len(a) == 0 or len(b) == 0:
        return []
    table = distances(a, b, metric)
    forward, back = picks(table), picks(table.T)
    kept = [(i, j) for i, j in enumerate(forward) if j >= 0 and (back[j] == i or not mutual)]
    return [(i, int(j), table[i, j]) for i, j in kept]


def expected(images, pairs=None, **rule):
    pairs = itertools.combinations(images, 2) if pairs is None else pairs
    return {(a, b): reference(images[a], images[b], **rule) for a, b in pairs}


def read_plain(path, group="/"):
    """A plain HDF5 result, in the form of `expected`."""
    with h5py.File(path) as file:
        result = file[group]
        names, offsets = result["names"].asstr()[:], result["offsets"][:]
        rows = list(zip(*result["matches"][:].T.tolist(), result["distance"][:], strict=True))
        pairs = [(names[a], names[b]) for a, b in result["pairs"][:]]
    assert (offsets[0], offsets[-1], len(offsets)) == (0, len(rows), len(set(pairs)) + 1)
    return {pair: rows[offsets[p] : offsets[p + 1]] for p, pair in enumerate(pairs)}


def assert_same(got, wanted):
    assert list(got) == list(wanted)
    assert any(wanted.values())
    for pair, matches in wanted.items():
        np.testing.assert_allclose(got[pair], matches, rtol=1e-12, atol=1e-12, err_msg=str(pair))
