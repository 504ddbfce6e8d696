"""featmatch --verify beside COLMAP's verification and OpenCV's USAC, and a whole database."""

import sqlite3
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from math import comb
from typing import Any

import h5py
import numpy as np
from harness import Machine, Row, in_parallel, peer, require, seconds_of
from numpy.typing import NDArray
from simulate_views import FOCAL, SIZE, Array, pair, scene, view, write_database, write_views

Pair = tuple[Array, Array, NDArray[np.bool_]]
Kept = NDArray[np.int64]
CASES = (1000, 0.5), (50, 0.0), (1000, 0.25), (1000, 0.9)
SAMPLED = 10  # pairs, for the peers


def quality(pairs: Sequence[Pair], kept: Sequence[Kept]) -> str:
    right = sum(is_right[rows].sum() for (_, _, is_right), rows in zip(pairs, kept, strict=True))
    wanted = sum(is_right.sum() for _, _, is_right in pairs)
    if not wanted:
        return f"{sum(len(rows) > 0 for rows in kept)} of {len(kept)} pass"
    return f"precision {right / max(sum(map(len, kept)), 1):.1%}, recall {right / wanted:.1%}"


def peers() -> Iterator[tuple[str, Callable[[Array, Array], Kept]]]:
    if pycolmap := peer("pycolmap"):
        camera = partial(pycolmap.Camera, model="SIMPLE_PINHOLE", params=[FOCAL, *SIZE / 2])

        def colmap(second_camera: int, a: Array, b: Array) -> Any:
            first, second = (
                camera(width=SIZE[0], height=SIZE[1], camera_id=i) for i in (1, second_camera)
            )
            matches = np.indices((len(a), 2), np.uint32)[0]
            found = pycolmap.estimate_two_view_geometry(first, a, second, b, matches)
            return found.inlier_matches[:, 0]

        # Where two images share a camera, it fits the focal length too.
        yield f"COLMAP {pycolmap.__version__}, one camera", partial(colmap, 1)
        yield f"COLMAP {pycolmap.__version__}, two cameras", partial(colmap, 2)
    if cv2 := peer("cv2"):
        cv2.setNumThreads(1)

        def usac(a: Array, b: Array) -> Kept:
            mask = cv2.findFundamentalMat(a, b, cv2.USAC_DEFAULT, 4, 0.999, 10_000)[1]
            return np.flatnonzero(mask if mask is not None and mask.sum() >= 15 else [])

        yield f"OpenCV {cv2.__version__} USAC, F alone", usac


def pair_rows(machine: Machine, device: str, count: int, share: float) -> Iterator[Row]:
    """gpudist's time includes the matching, of descriptors of 128 bits."""
    random = np.random.default_rng(count)
    pairs = [pair("deep", count, share, random) for _ in range(100 if device == "cpu" else 4000)]
    write_views(machine.source, [keypoints for each in pairs for keypoints in each[:2]])
    listed = machine.scratch / "pairs.txt"
    np.savetxt(listed, np.arange(2 * len(pairs)).reshape(-1, 2), "%d")
    where = {"threads": 1} if device == "cpu" else {}
    kernel, seconds = machine.time_library("featmatch", device, pairs=listed, verify=True, **where)
    with h5py.File(machine.result) as file:
        kept = np.split(file["matches"][:, 0], file["offsets"][1:-1])
    require(abs(np.mean([len(rows) for rows in kept]) / count - share) < 0.02, "inliers")
    job = f"verify {count:,} matches, {share:.0%} right, {'1 thread' if where else 'GPU'}"
    yield Row(job, f"gpudist {kernel}; {quality(pairs, kept)}", seconds / len(pairs), 0)
    for name, verify in peers() if device == "cpu" else ():
        kept = []
        seconds = seconds_of(partial(kept.extend, (verify(a, b) for a, b, _ in pairs[:SAMPLED])))
        yield Row(job, f"{name}; {quality(pairs[:SAMPLED], kept)}", seconds / SAMPLED, 0)


def database_row(machine: Machine, reach: int) -> Row:
    """Neighbours share 1,000 features, and fewer up to `reach` images apart. Any two images have 50
    wrong matches."""
    count, rows, shared, wrong = 500, 8192, 1000, 50
    random = np.random.default_rng(1)
    step = shared // reach
    points = scene("deep", shared + count * step, random)
    features = random.random((wrong + len(points), 128), np.float32)
    images = {}

    def draw(image: int) -> None:
        random = np.random.default_rng([2, image])
        seen = np.arange(shared) + image * step
        values = random.random((rows, 128), np.float32)
        values[: wrong + shared] *= 0.1
        values[: wrong + shared] += features[np.r_[:wrong, wrong + seen]]
        values **= 3
        values *= 512 / np.linalg.norm(values, axis=1, keepdims=True)
        keypoints = random.uniform(0, SIZE, (rows, 2))
        keypoints[wrong : wrong + shared] = view(points[seen], "deep", 0.5, random)
        order = random.permutation(rows)
        images[f"{image:03}.jpg"] = keypoints[order], np.rint(values[order]).astype(np.uint8)

    in_parallel(draw, count)
    path = machine.scratch / "database.db"
    write_database(path, dict(sorted(images.items())))
    command = machine.command("featmatch", "--in", path, "--rule", "colmap", "--out", path, "-q")
    seconds = seconds_of(lambda: subprocess.run(command, check=True))
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT pair_id % 2147483647 - pair_id / 2147483647, rows FROM two_view_geometries"
        apart, inliers = np.array(database.execute(query).fetchall()).T
    path.unlink()
    right = np.maximum(shared - apart * step, 0)
    require(len(apart) == comb(count, 2) and np.mean(abs(inliers - right) < 20) > 0.999, "inliers")
    job = f"500 images of 8,192 SIFT, {np.sum(right > 0):,} pairs overlap, database to database"
    passed = np.sum(inliers[right == 0] > 0)
    return Row(job, f"gpudist, {inliers.sum():,} inliers; {passed} wrong pairs pass", seconds, 0)


def rows(machine: Machine) -> Iterator[Row]:
    for device in ["cpu"] * machine.measures_cpu + ["cuda"] * bool(machine.gpu):
        for count, share in CASES:
            yield from pair_rows(machine, device, count, share)
    if machine.gpu:
        yield database_row(machine, reach=50)
        yield database_row(machine, reach=500)
