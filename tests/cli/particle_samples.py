"""Simulated particles, and the errors of poses found for them."""

import h5py
import numpy as np
from point_samples import rotation_of
from simulate_particles import Experiment, simulate, structure


def simulated(path, name, **setup):
    """Writes a collection, and returns its true poses."""
    simulate(path, structure(name), Experiment(**setup))
    return read(path)["true_pose"]


def read(path):
    with h5py.File(path) as file:
        return {name: item[()] for name, item in file.items() if isinstance(item, h5py.Dataset)}


def write_sets(path, sets, sigma=1.0):
    with h5py.File(path, "w") as file:
        file["points"] = np.concatenate(sets)
        file["sigma"] = np.full(len(file["points"]), sigma)
        file["offsets"] = np.cumsum([0] + [len(points) for points in sets])


def sets_of(collection):
    return np.split(collection["points"], collection["offsets"][1:-1])


def degrees_of(rotation):
    cosine = (np.trace(rotation) - len(rotation) + 2) / 2
    return np.degrees(np.arccos(np.clip(cosine, -1, 1)))


def pair_errors(result, truth):
    turns = [rotation_of(pose) for pose in truth]
    found = zip(result["pairs"], result["pose"], strict=True)
    return np.array([degrees_of(turns[a] @ rotation_of(p) @ turns[b].T) for (a, b), p in found])


def fusion_errors(poses, truth):
    """In degrees, after the common frame has been turned onto the structure's own."""
    frames = [rotation_of(p) @ rotation_of(t).T for p, t in zip(poses, truth, strict=True)]
    left, _, right = np.linalg.svd(sum(frames))
    return np.array([degrees_of(frame @ (left @ right).T) for frame in frames])


def awkward_sets(dimensions):
    """Empty, one point, one place, collinear, and an ordinary one."""
    random = np.random.default_rng(dimensions)
    line = np.outer([0, 7, 20, 24, 45], random.normal(size=dimensions))
    spot = np.ones((4, dimensions))
    ordinary = random.uniform(0, 40, (12, dimensions))
    return [np.zeros((0, dimensions)), spot[:1] * 9, spot, line, 100 - line, ordinary]
