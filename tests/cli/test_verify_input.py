"""Where featmatch finds keypoints, which pairs it takes, and what it draws."""

import h5py
import numpy as np
import pytest
from input_samples import write_hdf5
from picture_samples import pixels_of
from simulate_views import codes, write_database, write_views
from view_samples import assert_same, read_verified, views_of

VIEWS = {str(number): each for number, each in enumerate(views_of(images=3))}
ALL = np.vstack(list(VIEWS.values()))
CODES = codes(len(VIEWS["0"]))


def named(pattern, value):
    return {pattern.format(name): value(each) for name, each in VIEWS.items()}


@pytest.fixture
def match(gpudist, tmp_path):
    write_views(tmp_path / "plain.h5", list(VIEWS.values()))
    write_hdf5(tmp_path / "bare.h5", named("{}", lambda _: CODES))

    def run(*options):
        gpudist("featmatch", "--verify", "--out=out.h5", *options)
        return read_verified(tmp_path / "out.h5")

    return run


def test_keypoints_come_from_every_layout(match, tmp_path):
    wanted = match("--in=plain.h5")
    assert all(len(each.matches) > 60 for each in wanted.values())
    hloc = named("{}/descriptors", lambda _: CODES.T) | named("{}/keypoints", np.float64)
    write_hdf5(tmp_path / "hloc.h5", hloc)
    beside = named("descriptors/{}", lambda _: CODES) | named("keypoints/{}", np.asarray)
    write_hdf5(tmp_path / "beside.h5", beside)
    write_hdf5(tmp_path / "own.h5", named("{}", lambda each: np.c_[each, each]))
    write_database(tmp_path / "a.db", named("{}", lambda each: (each, CODES)))
    np.save(tmp_path / "all.npy", ALL)
    np.savetxt(
        tmp_path / "all.csv",
        np.c_[ALL, ALL[:, 0] / 7][:, ::-1],
        delimiter=",",
        header="size,y,x",
        comments="",
    )
    for source in "hloc.h5", "beside.h5:/descriptors", "a.db":
        assert_same(match("--in", source), wanted)
    for source in "plain.h5", "hloc.h5", "beside.h5", "own.h5", "a.db", "all.npy", "all.csv":
        assert_same(match("--in=bare.h5", "--keypoints", source), wanted)
    across = match("--in=hloc.h5", "--train=bare.h5", "--train-keypoints=own.h5")
    assert_same({names: across[names] for names in wanted}, wanted)


@pytest.mark.parametrize(
    ("keypoints", "words"),
    [
        (None, "has no keypoints of the image '0'; name them with --keypoints"),
        ({"0": ALL[:120], "1": ALL[:120]}, "has no keypoints of the image '2'"),
        (named("{}", lambda each: each[1:]), "has 119 keypoints, but image '0' of bare.h5 has 120"),
        ({"keypoints": ALL[1:]}, "has 359 keypoints, but bare.h5 has 360"),
        ({"keypoints": ALL[:, :1]}, "keypoints have x, y"),
        ({"keypoints": np.where(ALL[130, 1] == ALL, np.nan, ALL)}, "nan in row 130"),
        ({"keypoints": ALL / 1600}, "give --keypoints in pixels"),
    ],
)
def test_bad_keypoints_are_refused(match, harmless, tmp_path, keypoints, words):
    given = ["--keypoints", write_hdf5(tmp_path / "k.h5", keypoints)] if keypoints else []
    assert words in harmless("featmatch", "--in=bare.h5", "--verify", "--out=out.h5", *given)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--keypoints=plain.h5", "are for --verify"),
        ("--top=2", "go together"),
        ("--top=2 --global=plain.h5:/keypoints", "there are 3 images"),
        ("--top=2 --global=bare.h5", "are vectors"),
        ("--sequential=1 --train=plain.h5", "leave out --train"),
        ("--sequential=1 --layout=correspondence", "leave out"),
        ("--image=a.png --shard=0/2", "--image must be left out"),
        ("--verify --keypoints=bare.h5 --out=bare.h5", "also an input"),
    ],
)
def test_options_that_do_not_fit(match, harmless, options, words):
    assert words in harmless("featmatch", "--in=plain.h5", *options.split())


def test_other_layouts_hold_the_inliers(match, gpudist, tmp_path):
    wanted = match("--in=plain.h5")
    lines = gpudist("featmatch", "--in=plain.h5", "--verify").stdout.splitlines()
    assert len(lines) == 1 + sum(len(each.matches) for each in wanted.values())
    gpudist("featmatch", "--in=plain.h5", "--verify", "--layout=hloc", "--out=m.h5")
    with h5py.File(tmp_path / "m.h5") as file:
        assert list(np.flatnonzero(file["0/2/matches0"][:] >= 0)) == list(
            wanted["0", "2"].matches[:, 0]
        )


@pytest.fixture
def pairs_of(gpudist, tmp_path):
    write_hdf5(tmp_path / "in.h5", {f"frame{number}": CODES for number in range(12)})

    def run(*options):
        gpudist("featmatch", "--in=in.h5", "--out=out.h5", *options)
        with h5py.File(tmp_path / "out.h5") as file:
            numbers = np.array([int(name[5:]) for name in file["names"][:]])
            return sorted(sorted(pair) for pair in numbers[file["pairs"][:]].tolist())

    return run


def test_sequential_goes_by_the_numbers_in_names(pairs_of):
    assert pairs_of("--sequential=2") == [
        [a, b] for a in range(12) for b in (a + 1, a + 2) if b < 12
    ]
    assert pairs_of("--sequential=99") == pairs_of()


def test_top_takes_the_largest_dot_products(pairs_of, tmp_path):
    rows = np.random.default_rng(0).normal(size=(12, 9)).astype(np.float16)
    products = rows.astype(float) @ rows.T.astype(float)
    np.fill_diagonal(products, -np.inf)
    wanted = {(min(a, b), max(a, b)) for a in range(12) for b in np.argsort(-products[a])[:3]}
    write_hdf5(tmp_path / "g.h5", {f"frame{i}/global_descriptor": rows[i] for i in range(12)})
    np.save(tmp_path / "g.npy", rows[sorted(range(12), key=str)])
    for source in "g.h5", "g.npy":
        assert pairs_of("--top=3", "--global", source) == sorted(map(list, wanted))
    both = wanted | {(a, a + 1) for a in range(11)}
    assert pairs_of("--top=3", "--global=g.h5", "--sequential=1") == sorted(map(list, both))
    assert pairs_of("--top=99", "--global=g.h5") == pairs_of()
    write_hdf5(tmp_path / "t.h5", {f"frame{number}": CODES for number in (3, 7)})
    nearest = [
        sorted([a, [3, 7][np.argmax(rows[[3, 7]] @ rows[a].astype(float))]]) for a in range(12)
    ]
    assert pairs_of("--top=1", "--global=g.h5", "--train=t.h5") == sorted(nearest)


def test_the_graph_shows_separate_groups(gpudist, tmp_path):
    one, other = views_of(images=3), views_of(images=2, seed=1)
    write_views(tmp_path / "in.h5", [one[0], other[0], one[1], other[1], one[2]])
    summary = gpudist("featmatch", "--in=in.h5", "--verify", "--image=graph.png").stderr
    assert "4 verified of 10 pairs" in summary
    assert "2 groups, the largest of 3" in summary
    cells = pixels_of(tmp_path / "graph.png")[100:800:160, 100:800:160]
    groups = np.array([0, 0, 0, 1, 1])
    assert np.array_equal(
        cells.max(axis=2) > 100, (groups == groups[:, None]) ^ np.eye(5, dtype=bool)
    )


def test_a_single_pair_is_drawn_with_its_matches(gpudist, tmp_path):
    write_views(tmp_path / "in.h5", views_of(images=2))
    for options, has_rejected in ([], False), (["--verify"], True):
        gpudist("featmatch", "--in=in.h5", "--image=pair.png", *options)
        red, _, blue = pixels_of(tmp_path / "pair.png").astype(int).T
        assert np.sum(blue - red > 50) > 10_000
        assert (np.sum(red - blue > 50) > 5_000) == has_rejected
