#!/usr/bin/env python3
"""Writes the sample inputs in data/.

Those made from a photograph need scripts/requirements/samples.txt; the rest need only NumPy
and h5py.
"""

import argparse
import json
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray
from simulate_particles import Experiment, simulate, structure


def write_descriptors(path: Path) -> None:
    """ORB descriptors of a photograph (query) and of a warped copy (train)."""
    import cv2
    import skimage.data

    picture = cv2.cvtColor(skimage.data.astronaut(), cv2.COLOR_RGB2GRAY)
    homography = np.array([[0.9, -0.2, 80.0], [0.18, 0.92, -25.0], [1e-4, -5e-5, 1.0]])
    warped = cv2.warpPerspective(picture, homography, picture.shape[::-1])
    orb = cv2.ORB.create(nfeatures=1000)
    with h5py.File(path, "w") as file:
        file.attrs["source"] = "ORB features of a NASA photograph of Eileen Collins (public domain)"
        file["homography"] = homography
        for name, image in (("query", picture), ("train", warped)):
            keypoints, descriptors = orb.detectAndCompute(image, None)
            file[name] = descriptors
            file[f"{name}_keypoints"] = np.array([point.pt for point in keypoints], np.float32)


def write_collection(path: Path) -> None:
    """SIFT descriptors of four warped views of a photograph, as one matrix with offsets."""
    import cv2
    import skimage.data

    picture = cv2.cvtColor(skimage.data.astronaut(), cv2.COLOR_RGB2GRAY)
    turns = {"front": (0, 1.0), "left": (20, 0.9), "right": (-35, 0.8), "near": (5, 1.3)}
    homographies, points, descriptors = [], [], []
    for number, (degrees, scale) in enumerate(turns.values()):
        turn = cv2.getRotationMatrix2D((256, 256), degrees, scale)
        homographies.append(np.vstack([turn, [5e-5 * number, 0, 1]]))
        view = cv2.warpPerspective(picture, homographies[-1], picture.shape[::-1])
        keypoints, rows = cv2.SIFT.create(nfeatures=300 + 20 * number).detectAndCompute(view, None)
        points += [point.pt for point in keypoints]
        descriptors.append(np.asarray(rows, np.uint8))
    with h5py.File(path, "w") as file:
        file.attrs["source"] = (
            "SIFT features of a NASA photograph of Eileen Collins (public domain)"
        )
        file["descriptors"] = np.concatenate(descriptors)
        file["offsets"] = np.cumsum([0, *map(len, descriptors)])
        file["names"] = list(turns)
        file["keypoints"] = np.array(points, np.float32)
        file["homographies"] = homographies


def localize_ring(
    random: np.random.Generator, angle: float, shift: tuple[float, float]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Localizations (nm) and their sigmas, of a ring of eight sites that lacks two of them."""
    turns = angle + np.pi / 4 * random.choice([0, 1, 2, 3, 4, 6], random.integers(100, 160))
    sites = 50 * np.c_[np.cos(turns), np.sin(turns)] + shift
    sigma = random.uniform(2, 6, len(sites))
    return sites + sigma[:, None] * random.normal(size=sites.shape), sigma


def write_pair(path: Path) -> None:
    """Two views of one ring, and poses of which the middle one brings b onto a."""
    random = np.random.default_rng(1)
    with h5py.File(path, "w") as file:
        file.attrs["units"] = "nm"
        file["a/points"], file["a/sigma"] = localize_ring(random, 0.5, (12, -7))
        file["b/points"], file["b/sigma"] = localize_ring(random, 0, (0, 0))
        file["poses"] = [(angle, 12, -7) for angle in np.linspace(0.1, 0.9, 9)]


def write_rings(path: Path) -> None:
    """A collection of twelve such rings, each in a pose of its own."""
    random = np.random.default_rng(2)
    poses = random.uniform((-np.pi, -10, -10), (np.pi, 10, 10), (12, 3))
    points, sigma = zip(*(localize_ring(random, a, (x, y)) for a, x, y in poses), strict=True)
    with h5py.File(path, "w") as file:
        file.attrs["units"] = "nm"
        file["points"] = np.concatenate(points)
        file["sigma"] = np.concatenate(sigma)
        file["offsets"] = np.cumsum([0, *map(len, points)])


def write_weights(path: Path) -> None:
    """A fully connected layer in which every third column is dead."""
    weights = np.random.default_rng(1).normal(0, 0.02, (456, 4096)).astype(np.float32)
    weights[:, ::3] = 0
    with h5py.File(path, "w") as file:
        file["weights"] = weights


def write_model(path: Path) -> None:
    """A small convolutional network with random weights, some of them dead or nearly so."""
    random = np.random.default_rng(1)
    shapes = {"conv1": (8, 3, 3, 3), "conv2": (16, 8, 3, 3), "head": (10, 16)}
    layers = {name: random.normal(0, 0.1, shape) for name, shape in shapes.items()}
    layers["conv1"][[2, 5]] = 0
    layers["conv2"][:, [2, 5]] = 0
    layers["conv2"][::4] *= 1e-4
    header: dict[str, object] = {"__metadata__": {"format": "pt"}}
    data = b""
    for name, weights in layers.items():
        for kind, values in (("weight", weights), ("bias", random.normal(0, 0.1, len(weights)))):
            stored = values.astype("<f2" if name == "head" else "<f4")
            header[f"{name}.{kind}"] = {
                "dtype": f"F{8 * stored.itemsize}",
                "shape": stored.shape,
                "data_offsets": [len(data), len(data) + stored.nbytes],
            }
            data += stored.tobytes()
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def write_spectra(path: Path) -> None:
    """Noisy spectra of three substances, each followed by the place where it was taken."""
    random = np.random.default_rng(3)
    bands = np.arange(16)
    with h5py.File(path, "w") as file:
        for name, count in (("query", 12), ("train", 60)):
            peaks = 4 + 4 * (np.arange(count)[:, None] % 3)
            spectra = random.uniform(1, 3, (count, 1)) * np.exp(-((bands - peaks) ** 2) / 8)
            spectra += random.uniform(0, 0.2, spectra.shape)
            file[name] = np.c_[spectra, random.random((count, 3))].astype(np.float32)
        file["w"] = np.r_[np.linspace(0.5, 2, 16), 1, 1, 0.25]


def write_particles(path: Path) -> None:
    simulate(path, structure("letters"), Experiment(particles=12, blinks=10, field=200))


def write_field(path: Path) -> None:
    simulate(path, structure("ring"), Experiment(particles=24, labelling=0.9, sigma=2, field=3000))
    with h5py.File(path, "r+") as file:
        del file["offsets"]


SAMPLES = {"descriptors.h5": write_descriptors, "collection.h5": write_collection}
SAMPLES |= {"pair.h5": write_pair, "rings.h5": write_rings}
SAMPLES |= {"model.safetensors": write_model, "weights.h5": write_weights}
SAMPLES |= {"spectra.h5": write_spectra, "particles.h5": write_particles, "field.h5": write_field}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(SAMPLES)}")
    parser.add_argument("--folder", type=Path, default=Path(__file__).resolve().parents[1] / "data")
    arguments = parser.parse_args()
    for name in arguments.names or SAMPLES:
        if name not in SAMPLES:
            parser.error(f"no sample is named {name}")
        SAMPLES[name](arguments.folder / name)
        print(f"wrote {arguments.folder / name}")


if __name__ == "__main__":
    main()
