"""Keypoints of scenes whose right matches are known, for trying geometric verification."""

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
SIZE = np.array([1600, 1200])
FOCAL = 1400.0


def turn(random: np.random.Generator, radians: float) -> Array:
    x, y, z = random.normal(0, radians / 2, 3)
    skew = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.asarray(np.linalg.solve(np.eye(3) - skew, np.eye(3) + skew), np.float64)


def scene(kind: str, count: int, random: np.random.Generator) -> Array:
    """Points about ten units from the origin. A `facade` is a plane with a tenth before it."""
    rays = random.uniform(-0.4, 0.4, (count, 2)) * SIZE / FOCAL
    if kind == "line":
        rays[:, 1] = rays[:, 0] * random.uniform(-0.7, 0.7)
    depth = 10 / (1 + rays @ random.uniform(-0.5, 0.5, 2))
    deep = {"plane": 0, "line": 0, "facade": count // 10}.get(kind, count)
    depth[:deep] = random.uniform(5, 8 if kind == "facade" else 15, deep)
    return np.asarray(np.c_[rays, np.ones(count)] * depth[:, None])


def view(points: Array, kind: str, noise: float, random: np.random.Generator) -> Array:
    """From a camera nearby, which for a `panorama` only turns, and for `stereo` only slides."""
    shift = random.normal(0, 0.8, 3) * {"panorama": [0], "stereo": [2, 0, 0]}.get(kind, [1])
    seen = (points + shift) @ turn(random, 0 if kind == "stereo" else 0.06)
    return np.asarray(random.normal(FOCAL * seen[:, :2] / seen[:, 2:] + SIZE / 2, noise))


def pair(
    kind: str, count: int, share: float, random: np.random.Generator, noise: float = 0.5
) -> tuple[Array, Array, NDArray[np.bool_]]:
    """The keypoints of two views, matched row by row, and which matches are right."""
    points = random.permutation(scene(kind, count, random))
    a, b = (view(points, kind, noise, random) for _ in range(2))
    is_right = random.permutation(count) < round(share * count)
    for keypoints in a, b:
        keypoints[~is_right] = random.uniform(0, SIZE, (count - is_right.sum(), 2))
    return a, b, is_right


def codes(count: int) -> NDArray[np.uint8]:
    """Binary descriptors, with which row i of an image matches row i of any other."""
    return np.random.default_rng(0).integers(0, 256, (count, 16), np.uint8)


def write_views(path: Path, views: Sequence[Array]) -> None:
    with h5py.File(path, "w") as file:
        file["descriptors"] = np.concatenate([codes(len(each)) for each in views])
        file["keypoints"] = np.concatenate(views).astype(np.float32)
        file["offsets"] = np.cumsum([0, *map(len, views)])


def write_database(path: Path, images: Mapping[str, tuple[Array, NDArray[np.uint8]]]) -> None:
    """The tables of COLMAP 3.8 that matching uses, from each image's keypoints and descriptors."""
    matrix = "rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            f"""CREATE TABLE cameras (camera_id INTEGER PRIMARY KEY, width INTEGER, height INTEGER);
            INSERT INTO cameras VALUES (1, {SIZE[0]}, {SIZE[1]});
            CREATE TABLE images (image_id INTEGER PRIMARY KEY, name TEXT UNIQUE, camera_id INTEGER);
            CREATE TABLE keypoints (image_id INTEGER PRIMARY KEY, {matrix});
            CREATE TABLE descriptors (image_id INTEGER PRIMARY KEY, {matrix});
            CREATE TABLE matches (pair_id INTEGER PRIMARY KEY, {matrix});
            CREATE TABLE two_view_geometries (pair_id INTEGER PRIMARY KEY, {matrix},
                config INTEGER NOT NULL, F BLOB, E BLOB, H BLOB, qvec BLOB, tvec BLOB);"""
        )
        for number, (name, (keypoints, descriptors)) in enumerate(images.items(), 1):
            database.execute("INSERT INTO images VALUES (?, ?, 1)", (number, name))
            shapes = np.pad(keypoints, ((0, 0), (0, 4))).astype(np.float32)
            for table, rows in ("keypoints", shapes), ("descriptors", descriptors):
                values = number, *rows.shape, rows.tobytes()
                database.execute(f"INSERT INTO {table} VALUES (?, ?, ?, ?)", values)
        database.commit()
        database.execute("PRAGMA journal_mode = WAL")
