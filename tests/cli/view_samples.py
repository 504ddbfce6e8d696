"""Verified results, and the errors of matches under their models, in plain NumPy."""

import sqlite3
from collections import namedtuple
from contextlib import closing

import h5py
import numpy as np
from simulate_views import SIZE, scene, view

NONE, FUNDAMENTAL, HOMOGRAPHY = range(3)
Verified = namedtuple("Verified", "matches geometry model")


def read_verified(path):
    """By the names of the pair."""
    with h5py.File(path) as file:
        names = file["names"].asstr()[:]
        matches = np.split(file["matches"][:], file["offsets"][1:-1])
        rows = zip(file["pairs"][:], matches, file["geometry"][:], file["model"][:], strict=True)
        return {tuple(names[pair]): Verified(*rest) for pair, *rest in rows}


def read_database(path):
    """Each pair's matches, and its inliers with COLMAP's configuration and model, by its ids."""
    query = """SELECT pair_id, m.rows, m.data, g.rows, g.data, config, F, H
               FROM matches m JOIN two_view_geometries g USING (pair_id)"""
    found = {}
    with closing(sqlite3.connect(path)) as database:
        for number, count, matches, kept, inliers, config, f, h in database.execute(query):
            assert (f is not None, h is not None) == (config == 3, config in (6, 7))
            model = np.frombuffer(f or h or bytes(72)).reshape(3, 3)
            found[divmod(number, 2147483647)] = (
                np.frombuffer(matches or b"", np.uint32).reshape(count, 2),
                Verified(np.frombuffer(inliers or b"", np.uint32).reshape(kept, 2), config, model),
            )
    return found


def sampson_errors(geometry, model, a, b):
    """From the residuals' numerical derivatives."""

    def residuals(ties):
        mapped = np.c_[ties[:, :2], np.ones(len(ties))] @ model.T
        if geometry == FUNDAMENTAL:
            return np.sum(mapped[:, :2] * ties[:, 2:], axis=1, keepdims=True) + mapped[:, 2:]
        return mapped[:, :2] - ties[:, 2:] * mapped[:, 2:]

    ties = np.c_[a, b].astype(float)
    values = residuals(ties)[..., None]
    slopes = np.stack([residuals(ties + step) for step in np.eye(4)], axis=2) - values
    return np.linalg.norm(np.linalg.pinv(slopes) @ values, axis=(1, 2))


def views_of(kind="deep", images=4, count=120, seed=0):
    """Each image has a fifth of its keypoints in wrong places."""
    random = np.random.default_rng(seed)
    points = scene(kind, count, random)
    views = [view(points, kind, 0.5, random) for _ in range(images)]
    for each in views:
        each[random.permutation(count)[: count // 5]] = random.uniform(0, SIZE, (count // 5, 2))
    return [each.astype(np.float32) for each in views]


def assert_same(got, wanted):
    assert list(got) == list(wanted)
    np.testing.assert_equal(got, wanted)
