"""gpudist featmatch: which pairs are matched, by which rule, and in how much memory."""

import itertools

import h5py
import numpy as np
import pytest
from collection_samples import (
    assert_same,
    expected,
    read_plain,
    reference,
    views,
    write_datasets,
    write_plain,
)


@pytest.fixture
def match(gpudist, tmp_path, device):
    def run(images, *options):
        write_plain(tmp_path / "in.h5", images)
        gpudist("featmatch", "--in", "in.h5", "--device", device, *options, "--out", "out.h5")
        return read_plain(tmp_path / "out.h5")

    return run


def scaled(images, length, dtype):
    def scale(rows):
        return length * rows / np.linalg.norm(rows, axis=1, keepdims=True)

    return {name: scale(rows.astype(float)).astype(dtype) for name, rows in images.items()}


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.float16, np.float32, np.float64])
def test_all_pairs_of_images_of_any_size(match, dtype):
    images = views(dtype=dtype)
    assert_same(match(images, "--metric", "l2", "--mutual"), expected(images, mutual=True))


@pytest.mark.parametrize(
    ("options", "passes"),
    [
        ([], lambda d1, d2: d1 < 0.8 * d2),
        (["--nearest"], lambda d1, d2: d1 <= d2),
        (["--confidence", "0.78"], lambda d1, d2: d1 < 0.22 * d2),
        (["--threshold", "250"], lambda d1, d2: d2 - d1 > 250),
        (["--max-distance", "75"], lambda d1, _: d1 <= 75),
    ],
)
def test_tests(match, options, passes):
    assert_same(match(views(), *options), expected(views(), passes=passes))


def test_binary_descriptors(match, tmp_path):
    images = views(columns=61)
    wanted = expected(images, metric="hamming", passes=lambda d1, d2: d2 - d1 > 5, mutual=True)
    assert_same(match(images, "--mutual"), wanted)
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["distance"].dtype == np.int32
    unpacked = {name: np.unpackbits(rows, axis=1).astype(bool) for name, rows in images.items()}
    assert_same(match(unpacked, "--mutual"), wanted)


def test_cross_check_is_mutual(match):
    images = {"a": np.uint8([[0b110], [0b111]]), "b": np.uint8([[0b111], [0b000]])}
    assert match(images, "--metric", "bits", "--nearest", "--mutual") == {("a", "b"): [(1, 0, 0)]}


@pytest.mark.parametrize(
    ("options", "passes"),
    [([], lambda d1, d2: d1 <= d2), (["--max-distance", "0.15"], lambda d1, _: d1 <= 0.15)],
)
def test_hloc_rule(match, options, passes):
    images = scaled(views(), 1, np.float16)
    wanted = expected(images, metric="hloc", passes=passes, mutual=True)
    assert_same(match(images, "--rule", "hloc", *options), wanted)


def test_colmap_rule(match):
    images = scaled(views(), 512, np.uint8)
    wanted = expected(
        images, metric="colmap", passes=lambda d1, d2: (d1 <= 0.7) & (d1 < 0.8 * d2), mutual=True
    )
    assert_same(match(images, "--rule", "colmap"), wanted)


def test_rules_refuse_what_they_cannot_judge(refused, tmp_path):
    write_plain(tmp_path / "in.h5", views(dtype=np.float32))
    assert "uint8" in refused("featmatch", "--in", "in.h5", "--rule", "colmap")
    assert "--metric" in refused("featmatch", "--in", "in.h5", "--rule", "hloc", "--metric", "bits")


def test_second_collection(match, tmp_path):
    images = views()
    first = dict(list(images.items())[:2])
    second = {name: rows.astype(np.float32) for name, rows in images.items() if name not in first}
    write_datasets(tmp_path / "train.h5", second)
    wanted = expected(images, itertools.product(first, second))
    assert_same(match(first, "--train", "train.h5"), wanted)
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["names"].asstr()[:].tolist() == list(images)


def test_listed_names_belong_each_to_its_collection(gpudist, tmp_path):
    first, second = views(), dict(reversed(views().items()))
    write_plain(tmp_path / "a.h5", first, names=False)
    write_plain(tmp_path / "b.h5", second, names=False)
    command = ["featmatch", "--in", "a.h5", "--train", "b.h5", "--pairs", "-", "--out", "out.h5"]
    gpudist(*command, stdin="0 2\n2 0\n")
    wanted = {("0", "2"): reference(first["view00.png"], second["view03.png"]), ("2", "0"): []}
    assert_same(read_plain(tmp_path / "out.h5"), wanted)


@pytest.mark.parametrize("listed", [False, True])
def test_any_memory_limit_gives_the_same_bits(match, tmp_path, listed):
    images = views(np.random.default_rng(1).integers(0, 50, 60), dtype=np.float32)
    pairs = list(itertools.combinations(images, 2))
    options = ["--mutual"]
    if listed:
        order = np.random.default_rng(2).permutation(len(pairs))[:900]
        pairs = [pairs[p][:: 1 if p % 2 else -1] for p in order]
        (tmp_path / "pairs.txt").write_text("".join(f"{a} {b}\n" for a, b in pairs))
        options += ["--pairs", "pairs.txt"]
    whole = match(images, *options)
    assert list(whole) == pairs
    assert_same(dict(list(whole.items())[::30]), expected(images, pairs[::30], mutual=True))
    for limit in ["300K", "1M"]:
        got = match(images, *options, "--memory-limit", limit, "--threads", "1")
        assert list(got.items()) == list(whole.items())


def test_too_small_a_limit_names_one_that_works(gpudist, refused, tmp_path, device):
    write_plain(tmp_path / "in.h5", views())
    command = ["featmatch", "--in", "in.h5", "--device", device]
    enough = refused(*command, "--memory-limit", "4K").split()[-1]
    assert gpudist(*command, "--memory-limit", enough).stdout == gpudist(*command).stdout


def test_many_small_images_take_time_by_the_pairs(match, tmp_path):
    # All 112 million pairs, or a hold for each listed one, would run into the time limit.
    rows = np.random.default_rng(3).integers(0, 256, (15_000, 20, 32), np.uint8)
    images = {f"{number}.jpg": image for number, image in enumerate(rows)}
    pairs = [(f"{a}.jpg", f"{(7 * a + 1) % 15_000}.jpg") for a in range(15_000)]
    (tmp_path / "pairs.txt").write_text("".join(f"{a} {b}\n" for a, b in pairs))
    got = match(images, "--pairs", "pairs.txt", "--nearest")
    assert list(got) == pairs
    wanted = expected(images, pairs[::499], metric="hamming", passes=np.less_equal)
    assert_same({pair: got[pair] for pair in wanted}, wanted)


def test_one_image_has_no_pairs(match):
    assert match(views([5])) == {}
    assert match(views([0, 0])) == {("view00.png", "view01.png"): []}


def test_expected_matches_of_the_sample_agree_with_its_homographies(root):
    with h5py.File(root / "data/collection.h5") as sample:
        names, homographies = sample["names"].asstr()[:], sample["homographies"][:]
        points = np.split(sample["keypoints"][:], sample["offsets"][1:-1])
    unwarped = {}
    for name, homography, xy in zip(names, homographies, points, strict=True):
        moved = np.c_[xy, np.ones(len(xy))] @ np.linalg.inv(homography).T
        unwarped[name] = moved[:, :2] / moved[:, 2:]
    for (a, b), matches in read_plain(root / "data/expected/featmatch.h5").items():
        errors = [np.linalg.norm(unwarped[a][i] - unwarped[b][j]) for i, j, _ in matches]
        assert len(errors) > 50
        assert np.mean(np.less(errors, 3)) > 0.9
