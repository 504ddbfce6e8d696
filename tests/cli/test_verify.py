"""featmatch --verify finds the geometry that a pair has, and none where it has none."""

import h5py
import numpy as np
import pytest
from simulate_views import SIZE, pair, write_views
from view_samples import (
    FUNDAMENTAL,
    HOMOGRAPHY,
    NONE,
    assert_same,
    read_verified,
    sampson_errors,
    views_of,
)


@pytest.fixture
def random(simulation):
    return np.random.default_rng(simulation)


@pytest.fixture
def verify(gpudist, tmp_path, device):
    """Takes pairs of keypoints, and checks that the inliers are those of the models."""

    def run(pairs, *options, error=4):
        write_views(tmp_path / "in.h5", [keypoints for each in pairs for keypoints in each[:2]])
        np.savetxt(tmp_path / "pairs.txt", np.arange(2 * len(pairs)).reshape(-1, 2), "%d")
        files = "--in=in.h5", "--pairs=pairs.txt", "--out=out.h5"
        gpudist("featmatch", *files, "--max-error", error, "--device", device, *options)
        found = list(read_verified(tmp_path / "out.h5").values())
        for (a, b, *_), (matches, geometry, model) in zip(pairs, found, strict=True):
            assert (geometry == NONE) == (len(matches) == 0) == (not model.any())
            if geometry != NONE:
                errors = sampson_errors(geometry, model, np.float32(a), np.float32(b)) / error
                assert (errors[matches[:, 0]] < 1.01).all()
                assert (np.delete(errors, matches[:, 0]) > 0.99).all()
                assert (np.diff(matches[:, 0]) > 0).all()
        return found

    return run


def precision_and_recall(pairs, found):
    hits = sum(each[2][kept.matches[:, 0]].sum() for each, kept in zip(pairs, found, strict=True))
    return hits / sum(len(kept.matches) for kept in found), hits / sum(p[2].sum() for p in pairs)


@pytest.mark.parametrize(("count", "share"), [(300, 0.5), (400, 0.25), (1500, 0.9), (24, 1)])
@pytest.mark.parametrize(
    ("kind", "geometry"),
    [
        ("deep", FUNDAMENTAL),
        ("stereo", FUNDAMENTAL),
        ("plane", HOMOGRAPHY),
        ("panorama", HOMOGRAPHY),
    ],
)
def test_scenes_get_their_geometry(verify, random, kind, geometry, count, share):
    pairs = [pair(kind, count, share, random) for _ in range(12)]
    found = verify(pairs)
    precision, recall = precision_and_recall(pairs, found)
    assert precision > 0.95
    assert recall > 0.98
    # Two cameras may happen to stand in one place.
    assert sum(each.geometry == geometry for each in found) >= 10
    for each in found:
        if each.geometry == FUNDAMENTAL:
            largest, _, least = np.linalg.svd(each.model)[1]
            assert least < 1e-14 * largest


def test_what_stands_before_a_wall_is_kept(verify, random):
    pairs = [pair("facade", 600, 0.7, random) for _ in range(12)]
    assert min(precision_and_recall(pairs, verify(pairs))) > 0.98


@pytest.mark.parametrize("kind", ["deep", "stereo", "plane"])
def test_exact_and_whole_coordinates(verify, random, kind):
    a, b, _ = pair(kind, 100, 1, random, noise=0)
    pairs = [(a, b), (np.rint(a), np.rint(b)), (a + 1e5, b - 1e5), (a, b * [-1, 1]), (a, b / 5)]
    assert [len(each.matches) for each in verify(pairs)] == [100] * len(pairs)


def test_an_image_and_its_copy_have_the_identity(verify, random):
    a = random.uniform(0, SIZE, (50, 2))
    (found,) = verify([(a, a)])
    assert found.geometry == HOMOGRAPHY
    np.testing.assert_allclose(found.model, np.eye(3), atol=1e-3)


@pytest.mark.parametrize("count", [50, 20, 300, 3000])
def test_wrong_matches_have_no_geometry(verify, random, count):
    def crowded():
        centres = random.uniform(0, SIZE, (4, 2))
        return random.normal(centres[random.integers(4, size=count)], 15)

    pairs = [random.uniform(0, SIZE / shrunk, (2, count, 2)) for shrunk in (1, 4, 16) * 3]
    pairs += [(crowded(), crowded()) for _ in range(3)]
    assert not any(each.geometry for each in verify(pairs))


def test_repeated_keypoints_count_once(verify, random):
    a, b = random.uniform(0, SIZE, (2, 200, 2))
    hub = np.where(np.arange(200)[:, None] < 150, b[0], b)
    copies = random.integers(9, size=200)
    pairs = [(a, hub), (hub, a), (a[copies], b[copies])]
    pairs.append([random.normal(each, 0.3) for each in pairs[-1]])
    assert not any(each.geometry for each in verify(pairs))


def test_a_scene_is_found_beside_a_repeated_keypoint(verify, random):
    a, b, is_right = pair("deep", 400, 0.2, random)
    b[~is_right] = b[~is_right][0]
    pairs = [(a, b, is_right)]
    assert precision_and_recall(pairs, verify(pairs))[1] > 0.97


def test_points_on_a_line_have_no_geometry(verify, random):
    pairs = [pair("line", 200, share, random)[:2] for share in (1, 0.9, 0.5)]
    a, b, _ = pair("plane", 200, 1, random)
    b[:, 1] = 300
    assert not any(each.geometry for each in verify([*pairs, (a, b), (b, a)]))


def test_the_limits_can_be_set(verify, random):
    few = [pair("plane", 14, 1, random), pair("plane", 15, 1, random), pair("plane", 3, 1, random)]
    assert [len(each.matches) for each in verify(few)] == [0, 15, 0]
    assert [len(each.matches) for each in verify(few, "--min-inliers=1")] == [14, 15, 0]
    a, b, _ = pair("deep", 200, 1, random)
    assert 100 < len(verify([(a, b)], error=0.5)[0].matches) < 180
    assert len(verify([(a / 1000, b / 1000)], error=0.004)[0].matches) == 200


def test_every_way_to_run_gives_the_same_bits(gpudist, tmp_path, kernels, device):
    views = [*views_of("deep", 5, 1100), *views_of("plane", 3), *views_of("facade", 3, 300, 1)]
    write_views(tmp_path / "in.h5", [*views, views[0][:0], views[0][:1]])

    def result(*options):
        gpudist("featmatch", "--in=in.h5", "--verify", "--out=out.h5", *options)
        return read_verified(tmp_path / "out.h5")

    wanted = result("--device=cpu", "--threads=1")
    assert {each.geometry for each in wanted.values()} == {NONE, FUNDAMENTAL, HOMOGRAPHY}
    for kernel in kernels[device]:
        if kernel != "popcount":
            assert_same(result("--kernel", kernel), wanted)
    assert_same(result("--device", device, "--memory-limit=1200K"), wanted)
    for part in range(3):
        shard = f"--shard={part}/3", f"--out={part}.h5"
        gpudist("featmatch", "--in=in.h5", "--verify", "--device", device, *shard)
    gpudist("merge", "0.h5", "1.h5", "2.h5", "--out=merged.h5")
    gpudist("compare", "out.h5", "merged.h5")


def test_real_views_agree_with_their_cameras(gpudist, tmp_path, real_data, device):
    path = real_data / "descriptors/plain.h5"
    sources = f"--in={path}:/sift_u8", f"--keypoints={path}:/keypoints/sift"
    gpudist("featmatch", *sources, "--mutual", "--out=out.h5", "--verify", "--device", device)
    found = read_verified(tmp_path / "out.h5")
    errors = []
    with h5py.File(path) as file:
        for names, (matches, _, _) in found.items():
            first, second = (file["P"][name][:] for name in names)
            epipole = second @ np.linalg.svd(first)[2][-1]
            truth = np.cross(epipole, (second @ np.linalg.pinv(first)).T).T
            a, b = (file["keypoints/sift"][names[i]][:][matches[:, i]] for i in (0, 1))
            errors += list(sampson_errors(FUNDAMENTAL, truth, a, b))
    assert len(errors) > 160
    assert np.mean(np.array(errors) < 4) > 0.95
