#!/usr/bin/env python3
"""Writes the sample inputs in data/. It needs the packages of requirements/samples.txt."""

import argparse
from pathlib import Path

import cv2
import h5py
import numpy as np
import skimage.data


def write_descriptors(path: Path) -> None:
    """ORB descriptors of a photograph (query) and of a warped copy (train)."""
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


SAMPLES = {"descriptors.h5": write_descriptors}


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
