"""The layouts that featmatch writes, and the reference files of hloc and COLMAP."""

import csv
import io
import resource

import h5py
import numpy as np
import pytest
from collection_samples import (
    expected,
    read_plain,
    reference,
    views,
    write_hloc,
    write_plain,
)

IMAGES = views()


def all_datasets(path):
    """Every dataset of a file in another program's layout, which has no attributes."""
    found = {}

    def visit(name, member):
        assert not member.attrs
        if isinstance(member, h5py.Dataset):
            found[name] = member[()]

    with h5py.File(path) as file:
        assert not file.attrs
        file.visititems(visit)
    return found


def spread(matches, size):
    rows = np.full(size, -1)
    for i, j, _ in matches:
        rows[i] = j
    return rows


def test_plain_hdf5(gpudist, tmp_path):
    write_plain(tmp_path / "in.h5", IMAGES)
    result = gpudist("featmatch", "--in", "in.h5", "--mutual", "--out", "out.h5")
    assert "15 pairs of 6 images (l2" in result.stderr
    with h5py.File(tmp_path / "out.h5") as file:
        assert set(file) == {"names", "pairs", "offsets", "matches", "distance", "timings"}
        assert {file[name].dtype.name for name in ["pairs", "offsets", "matches"]} == {"int64"}
        assert file["distance"].dtype == np.float64
        assert (file.attrs["subcommand"], file.attrs["ratio"]) == ("featmatch", 0.8)
    assert "gpudist featmatch --in" not in gpudist("info", "out.h5").stdout


@pytest.mark.parametrize("group", ["", "/deep/group"])
def test_datasets_grow_past_a_chunk(gpudist, tmp_path, group):
    rows = np.random.default_rng(0).integers(0, 256, (150_000, 1), np.uint8)
    write_plain(tmp_path / "in.h5", {"a": rows, "b": np.uint8([[0], [255]])})
    gpudist(
        "featmatch",
        "--in",
        "in.h5",
        "--metric",
        "bits",
        "--nearest",
        "--out",
        f"out.h5{group and ':'}{group}",
    )
    ones = np.unpackbits(rows, axis=1).sum(axis=1)
    with h5py.File(tmp_path / "out.h5") as file:
        assert np.array_equal(file[f"{group}/matches"][:], np.c_[np.arange(len(rows)), ones > 4])
        assert np.array_equal(file[f"{group}/distance"][:], np.minimum(ones, 8 - ones))


def test_plain_csv(gpudist, tmp_path):
    images = {'a,"1"': IMAGES["view00.png"], "=b": IMAGES["view01.png"]}
    text = gpudist("featmatch", "--in", write_plain(tmp_path / "in.h5", images)).stdout
    header, *rows = csv.reader(io.StringIO(text))
    assert header == ["image_a", "image_b", "index_a", "index_b", "distance"]
    wanted = reference(*images.values())
    assert rows == [['a,"1"', "'=b", str(i), str(j), str(d)] for i, j, d in wanted]


@pytest.mark.parametrize("limit", ["1G", "120K"])
def test_correspondence(gpudist, refused, tmp_path, device, limit):
    images = views([40, 33, 0, 57, 1, 2] * 3)
    write_plain(tmp_path / "in.h5", images)
    command = ["featmatch", "--in", "in.h5", "--layout", "correspondence", "--device", device]
    command += ["--memory-limit", limit]
    wanted = [
        np.concatenate([spread(reference(a, b), len(a)) for a in images.values()])
        for b in images.values()
    ]
    assert wanted[1][40:73].tolist() == list(range(33))
    gpudist(*command, "--out", "out.h5")
    with h5py.File(tmp_path / "out.h5") as file:
        assert np.array_equal(file["correspondence"], wanted)
    assert np.array_equal(np.loadtxt(io.StringIO(gpudist(*command).stdout), delimiter=","), wanted)
    assert "--train" in refused(*command, "--train", "in.h5")


def test_hloc(gpudist, tmp_path, device):
    images = {
        f"db/seq/{name}": (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float16)
        for name, rows in IMAGES.items()
    }
    write_hloc(tmp_path / "in.h5", images)
    options = ["--rule", "hloc", "--layout", "hloc", "--device", device]
    gpudist("featmatch", "--in", "in.h5", *options, "--out", "out.h5")
    got = all_datasets(tmp_path / "out.h5")
    for (a, b), matches in expected(
        images, metric="hloc", passes=np.less_equal, mutual=True
    ).items():
        group = f"{a.replace('/', '-')}/{b.replace('/', '-')}"
        rows, scores = got.pop(f"{group}/matches0"), got.pop(f"{group}/matching_scores0")
        assert (rows.dtype, scores.dtype) == (np.int16, np.float16)
        assert np.array_equal(rows, spread(matches, len(images[a])))
        wanted = np.zeros(len(rows))
        for i, j, _ in matches:
            wanted[i] = (images[a][i].astype(float) @ images[b][j].astype(float) + 1) / 2
        assert np.array_equal(scores, wanted.astype(np.float16))
    assert not got


def test_hloc_widens_its_indices(gpudist, tmp_path, device):
    rows = np.random.default_rng(0).integers(0, 256, (47_000, 8), np.uint8)
    write_plain(tmp_path / "in.h5", {"a": rows[::-1], "b": rows})
    options = ["--metric", "bits", "--nearest", "--layout", "hloc", "--device", device]
    gpudist("featmatch", "--in", "in.h5", *options, "--out", "out.h5")
    got = all_datasets(tmp_path / "out.h5")
    assert np.array_equal(got["a/b/matches0"], np.arange(47_000)[::-1])
    assert np.all(got["a/b/matching_scores0"] == 1)


def test_imc_puts_the_greater_name_first(gpudist, tmp_path):
    images = dict(zip(["9", "10", "x", "8", "a", "B"], IMAGES.values(), strict=True))
    write_plain(tmp_path / "in.h5", images)
    gpudist("featmatch", "--in", "in.h5", "--layout", "imc", "--out", "out.h5")
    got = all_datasets(tmp_path / "out.h5")
    for (a, b), matches in expected(images).items():
        rows = [[i for i, _, _ in matches], [j for _, j, _ in matches]]
        assert got.pop(f"{max(a, b)}-{min(a, b)}").tolist() == (rows if a > b else rows[::-1])
    assert not got


def test_colmap(gpudist, tmp_path):
    images = {f'-"{name}",': rows for name, rows in IMAGES.items()}
    command = ["featmatch", "--in", write_plain(tmp_path / "in.h5", images), "--layout", "colmap"]
    wanted = "".join(
        f"{a} {b}\n" + "".join(f"{i} {j}\n" for i, j, _ in matches) + "\n"
        for (a, b), matches in expected(images).items()
    )
    assert gpudist(*command).stdout == wanted
    for name in ["matches.txt", "matches", "matches.csv"]:
        gpudist(*command, "--out", name)
        assert (tmp_path / name).read_text() == wanted


@pytest.mark.parametrize(
    ("layout", "name", "out"),
    [
        ("colmap", "my view.png", "out.txt"),
        ("colmap", "", "out.txt"),
        ("hloc", "db-a", "out.h5"),
        ("imc", "db/a", "out.h5"),
    ],
)
def test_names_that_a_layout_cannot_hold(refused, tmp_path, layout, name, out):
    write_plain(
        tmp_path / "in.h5",
        {"db/a": IMAGES["view00.png"], name: IMAGES["view01.png"]} | {"z": IMAGES["view03.png"]},
    )
    assert f"'{name}'" in refused("featmatch", "--in", "in.h5", "--layout", layout, "--out", out)
    assert [path.name for path in tmp_path.iterdir()] == ["in.h5"]


def test_only_imc_needs_other_names_in_a_second_collection(gpudist, refused, tmp_path):
    write_plain(tmp_path / "in.h5", IMAGES)
    command = ["featmatch", "--in", "in.h5", "--out", "out.h5"]
    gpudist(*command, "--train", "in.h5", "--layout", "hloc")
    assert len(all_datasets(tmp_path / "out.h5")) == 2 * 36
    assert "view00.png" in refused(*command, "--train", "in.h5", "--layout", "imc")
    itself = "view00.png view00.png"
    assert "itself" in refused(*command, "--pairs", "-", "--layout", "imc", stdin=itself)


@pytest.mark.parametrize(
    ("layout", "out"), [("hloc", "-"), ("hloc", "a.h5:/g"), ("imc", "a.csv"), ("colmap", "a.h5")]
)
def test_destinations_that_do_not_suit_a_layout(refused, tmp_path, layout, out):
    write_plain(tmp_path / "in.h5", IMAGES)
    assert "layout" in refused("featmatch", "--in", "in.h5", "--layout", layout, "--out", out)


@pytest.mark.parametrize(
    ("layout", "out"), [("plain", "a.h5"), ("hloc", "a.h5"), ("imc", "a.h5"), ("colmap", "a.txt")]
)
def test_a_failed_write_keeps_the_old_file(refused, tmp_path, layout, out):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    write_plain(tmp_path / "in.h5", views([60] * 60, columns=16))
    (tmp_path / out).write_text("old")
    command = ["featmatch", "--in", "in.h5", "--nearest", "--layout", layout, "--out", out]
    assert out in refused(*command, "--overwrite", status=1, preexec_fn=limit_file_size)
    assert (tmp_path / out).read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"in.h5", out}


def test_hlocs_reference_file(gpudist, real_data, tmp_path, device):
    folder = real_data / "descriptors"
    inputs = ["--in", folder / "hloc_features.h5", "--pairs", folder / "hloc_pairs.txt"]
    options = ["--rule", "hloc", "--ratio", "0.8", "--layout", "hloc", "--device", device]
    gpudist("featmatch", *inputs, *options, "--out", "out.h5")
    got, wanted = (
        all_datasets(tmp_path / "out.h5"),
        all_datasets(folder / "hloc_matches_NN-ratio.h5"),
    )
    assert list(got) == list(wanted)
    for name in (name for name in wanted if name.endswith("/matches0")):
        assert np.array_equal(got[name], wanted[name])
        # hloc's reader takes the scores of matches only.
        scores, matched = name.replace("matches0", "matching_scores0"), wanted[name] >= 0
        assert np.array_equal(got[scores][matched], wanted[scores][matched])


def test_colmaps_reference_file(gpudist, real_data, device):
    folder = real_data / "descriptors"
    options = ["--rule", "colmap", "--layout", "colmap", "--device", device]
    result = gpudist("featmatch", "--in", f"{folder}/colmap_sift.h5:/descriptors", *options)
    assert result.stdout == (folder / "colmap_raw_matches.txt").read_text()


@pytest.mark.parametrize(
    ("kind", "answers"), [("sift_u8", "sift"), ("sift_f32", "sift"), ("akaze", "akaze")]
)
def test_opencvs_neighbours(gpudist, real_data, tmp_path, device, kind, answers):
    folder = real_data / "descriptors"
    options = ["--nearest", "--device", device, "--out", "out.h5"]
    gpudist("featmatch", "--in", f"{folder}/plain.h5:/{kind}", *options)
    got = read_plain(tmp_path / "out.h5")
    with h5py.File(folder / "opencv_knn2.h5") as file:
        known = [pair for pair in got if "/".join(pair) in file[answers]]
        assert known
        for pair in known:
            index = file[answers]["/".join(pair)]["index"][:, 0]
            assert [j for _, j, _ in got[pair]] == index.tolist()
