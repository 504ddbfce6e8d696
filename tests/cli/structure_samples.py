"""Particles that are 100 nm wide, with about 150 localizations of 3 nm, and fields of them."""

import h5py
import numpy as np
from point_samples import rotation_of
from simulate_particles import Experiment, particle, ring

LETTER = 20.0 * np.array(
    [[0, 0], [0, 1], [0, 2], [0, 3], [0, 4], [1, 0], [2, 0], [3, 0], [1, 2], [2, 2]]
)
SHAPES = {
    "8": ring(8, 50),
    "9": ring(9, 50),
    "7 of 8": ring(8, 50)[1:],
    "F": LETTER - LETTER.mean(axis=0),
    "mirrored F": (LETTER - LETTER.mean(axis=0)) * [-1, 1],
}


def sites_of(shape, dimensions, random):
    if shape in ("noise", "clumps"):
        directions = random.normal(size=(150 if shape == "noise" else 8, dimensions))
        radii = 50 * random.random((len(directions), 1)) ** (1 / dimensions)
        return radii * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    flat = SHAPES[shape]
    if dimensions == 2:
        return flat
    # Rings come in two layers. A letter gets a leg, or it would be its own mirror image.
    upper = np.c_[flat, np.full(len(flat), 20)]
    lower = upper[0] - [[0, 0, 20], [0, 0, 40], [0, 0, 60]] if "F" in shape else upper * [1, 1, -1]
    return np.vstack([lower, upper])


def particles(shapes, seed=0, dimensions=2, labelling=0.8, uneven=False, sigmas=(3,)):
    """For each of the shapes: its points, their sigmas, and its true pose."""
    random = np.random.default_rng(seed)
    made = []
    for number, shape in enumerate(shapes):
        sites = sites_of(shape, dimensions, random)
        share = 1 if shape in ("noise", "clumps") else labelling
        blinks = 145 / share / len(sites)
        if uneven:
            sites = np.repeat(sites, random.geometric(1 / 8, len(sites)), axis=0)
            is_lit = {tuple(site): random.random() < share for site in sites}
            sites = np.array([site for site in sites if is_lit[tuple(site)]] or sites[:1])
            blinks, share = blinks / 8, 1
        sigma = sigmas[number % len(sigmas)]
        setup = Experiment(labelling=share, blinks=blinks, sigma=sigma, axial=1.5, background=0.03)
        made.append(particle(sites, setup, random))
    return made


def write_particles(path, made):
    with h5py.File(path, "w") as file:
        file.attrs["units"] = "nm"
        file["points"] = np.concatenate([points for points, _, _ in made])
        file["sigma"] = np.concatenate([sigma for _, sigma, _ in made])
        file["offsets"] = np.cumsum([0] + [len(points) for points, _, _ in made])


def in_true_poses(made):
    dimensions = made[0][0].shape[1]
    return [points @ rotation_of(pose).T + pose[-dimensions:] for points, _, pose in made]


def resolution_of(sets):
    """Where the ring correlation between the even and the odd sets falls to 1/7."""
    dimensions = sets[0].shape[1]
    side, width = (256, 256) if dimensions == 2 else (96, 192)
    edges = [np.linspace(-width / 2, width / 2, side + 1)] * dimensions
    first, second = (np.fft.fftn(np.histogramdd(np.vstack(sets[i::2]), edges)[0]) for i in (0, 1))
    waves = np.meshgrid(*[np.fft.fftfreq(side, 1 / side)] * dimensions)
    rings = np.rint(np.linalg.norm(waves, axis=0)).astype(int).ravel()
    sums = [
        np.convolve(np.bincount(rings, (a * b.conj()).real.ravel())[1:], np.ones(5), "same")
        for a, b in ((first, second), (first, first), (second, second))
    ]
    return width / (0.5 + np.argmax(sums[0] < np.sqrt(sums[1] * sums[2]) / 7))


def contrast_of_ring(points, order):
    """The brightest of a ring's sites over the faintest."""
    angles = np.arctan2(points[:, 1], points[:, 0])
    first = np.angle(np.exp(1j * order * angles).sum()) / order
    counts = np.bincount(np.rint((angles - first) * order / 2 / np.pi).astype(int) % order)
    return counts.max() / counts.min()


def field(count, density, shape="8", seed=0, background=200, sticky=1, **setup):
    """Points, sigmas and each one's particle, or -1. Densities are per square micrometre."""
    random = np.random.default_rng([seed, 1])
    width, area = 1000 * np.sqrt(count / density), count / density
    made = particles([shape] * count, seed, **setup)
    dimensions = made[0][0].shape[1]
    size = np.array([width, width, 200])[:dimensions]
    parts = []
    for points, sigma, pose in made:
        centre = -pose[-dimensions:] @ rotation_of(pose)
        parts.append((points - centre + random.uniform(0, size), np.c_[sigma]))
    spots = random.uniform(0, size, (round(sticky * area), dimensions))
    strays = np.vstack(
        [
            np.repeat(spots, random.integers(20, 200, len(spots)), axis=0),
            random.uniform(0, size, (round(background * area), dimensions)),
        ]
    )
    sigma = 3 * random.lognormal(0, 0.3, (len(strays), 1))
    parts.append((random.normal(strays, sigma), np.repeat(sigma, dimensions - 1, axis=1)))
    labels = np.repeat([*range(count), -1], [len(points) for points, _ in parts])
    order = random.permutation(len(labels))
    return *(np.vstack(column)[order] for column in zip(*parts, strict=True)), labels[order]


def precision_and_recall(result, labels):
    """A hit is at least 80% pure and 70% complete."""
    sizes = np.bincount(labels + 1)[1:]
    picks = np.split(labels[result["row"]], result["offsets"][1:-1])
    hits = 0
    for pick in picks:
        counts = np.bincount(pick + 1, minlength=2)[1:]
        hits += counts.max() >= max(0.8 * len(pick), 0.7 * sizes[counts.argmax()])
    return hits / len(picks), hits / len(sizes)
