"""What merge refuses, warns of and records."""

import shutil

import h5py
import numpy as np
import pytest
from collection_samples import views, write_plain
from shard_samples import contents, run_shards

KNN = ["knn", "--in", "spectra.h5"]
FEATMATCH = ["featmatch", "--in", "collection.h5"]


@pytest.fixture(autouse=True)
def _inputs(root, tmp_path):
    for sample in (root / "data").glob("*.h5"):
        shutil.copyfile(sample, tmp_path / sample.name)


@pytest.fixture
def parts(gpudist):
    return run_shards(gpudist, KNN, 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("4/4", "the last is 3/4")]
    + [(text, "expected I/N") for text in ["1", "0/0", "-1/2", "a/b", "1/2/3", "0.5/2", "0/9" * 9]],
)
def test_a_bad_shard_is_refused(refused, text, cause):
    assert cause in refused(*KNN, f"--shard={text}")


def test_lasso_has_no_shards(gpudist, refused):
    assert "cannot be split" in refused("lasso", "--in", "spectra.h5:/train", "--shard", "0/2")
    assert "--shard" not in gpudist("lasso", "--help").stdout


def test_missing_and_repeated_parts_are_named(refused, parts, tmp_path):
    assert "no parts" in refused("merge", "--out", "all.h5")
    assert "--shard 0/3, 2/3" in refused("merge", parts[1], "--out", "all.h5")
    shutil.copyfile(tmp_path / parts[1], tmp_path / "copy.h5")
    assert "1/3 is repeated, as part1.h5 and copy.h5" in refused("merge", *parts, "copy.h5")
    assert "lost.h5" in refused("merge", *parts[:2], "lost.h5")
    assert not (tmp_path / "all.h5").exists()


@pytest.mark.parametrize(
    ("job", "other", "cause"),
    [
        ("knn --in spectra.h5", "pairwise --in spectra.h5", "subcommand is pairwise"),
        ("knn --in spectra.h5", "+ -k 3", "k is 3 in one and 10 in the other"),
        ("knn --in spectra.h5", "+ --weights spectra.h5:/w", "weights"),
        ("knn --in spectra.h5", "+ --precision float32", "float32"),
        ("knn --in spectra.h5", "knn --in spectra.h5:/query", "different values"),
        ("match2nn --in descriptors.h5", "+ --mutual", "mutual is 1"),
        ("match2nn --in spectra.h5", "+ --ratio 0.7", "ratio is 0.7 in one and 0.8"),
        ("featmatch --in collection.h5", "+ --layout correspondence", "layout is correspondence"),
        ("featmatch --in collection.h5", "+ --train collection.h5", "different values"),
        ("expdist --in pair.h5", "+ --gradient", "gradient"),
        ("expdist --in pair.h5", "+ --sigma 3", "sigma is 3 in one and none"),
    ],
)
def test_a_part_of_other_options_is_foreign(gpudist, refused, job, other, cause):
    gpudist(*job.split(), "--shard", "0/2", "--out", "a.h5")
    gpudist(*other.replace("+", job).split(), "--shard", "1/2", "--out", "b.h5")
    message = refused("merge", "a.h5", "b.h5")
    assert "b.h5 and a.h5 are parts of different jobs" in message
    assert cause in message


def test_a_part_of_another_n_is_foreign(gpudist, refused, parts):
    gpudist(*KNN, "--shard", "2/4", "--out", parts[2])
    assert "the number of shards is 4 in one and 3" in refused("merge", *parts)


@pytest.mark.parametrize(
    ("job", "dataset"),
    [
        ("match2nn --in descriptors.h5", "query"),
        ("match2nn --in descriptors.h5", "train"),
        ("featmatch --in collection.h5", "descriptors"),
        ("expdist --in pair.h5 --poses pair.h5:/poses", "poses"),
        ("expdist --in pair.h5", "b/sigma"),
        ("expdist --in rings.h5", "points"),
        ("pairwise --in spectra.h5", "query"),
        ("knn --in spectra.h5", "train"),
    ],
)
def test_one_changed_value_makes_a_part_foreign(gpudist, refused, tmp_path, job, dataset):
    gpudist(*job.split(), "--shard", "0/2", "--out", "a.h5")
    with h5py.File(tmp_path / job.split()[2], "r+") as file:
        values = file[dataset][:]
        values.flat[0] = 2 if values.flat[0] == 1 else 1
        file[dataset][:] = values
    gpudist(*job.split(), "--shard", "1/2", "--out", "b.h5")
    assert "their inputs hold different values" in refused("merge", "a.h5", "b.h5")


def test_the_same_values_in_other_files_are_the_same_job(gpudist, parts, tmp_path):
    with h5py.File(tmp_path / "spectra.h5") as file:
        np.save(tmp_path / "q.npy", file["query"][:])
        np.save(tmp_path / "t.npy", file["train"][:])
    other = "knn --query q.npy --train t.npy --threads 1 --memory-limit 2K --shard 1/3 --out"
    gpudist(*other.split(), parts[1])
    assert gpudist("merge", *parts).stdout == gpudist(*KNN).stdout


def test_other_files_are_no_parts(gpudist, refused, parts):
    gpudist(*KNN, "--out", "whole.h5")
    gpudist(*KNN, "--shard", "0/3", "--out", "part.csv")
    assert "whole.h5 is a whole result of knn" in refused("merge", *parts, "whole.h5")
    assert "spectra.h5 is not a part" in refused("merge", "spectra.h5")
    assert "--out PART.h5" in refused("merge", "part.csv", *parts[1:])
    assert "also an input" in refused("merge", *parts, "--out", parts[0])
    assert "--layout is for the parts of featmatch" in refused("merge", *parts, "--layout", "imc")
    assert "--all is for the parts of match2nn" in refused("merge", *parts, "--all")


def test_a_layout_that_cannot_be_written_is_refused(gpudist, refused, tmp_path):
    parts = run_shards(gpudist, FEATMATCH, 2)
    assert "run the shards with" in refused("merge", *parts, "--layout", "correspondence")
    assert "needs an HDF5 file" in refused("merge", *parts, "--layout", "hloc")
    write_plain(tmp_path / "odd.h5", dict(zip(["a", "b", "c d"], views().values(), strict=False)))
    shard = "featmatch --in odd.h5 --layout colmap --shard 0/3 --out part.h5"
    assert "cannot hold the image 'c d'" in refused(*shard.split())


@pytest.mark.parametrize(
    ("job", "name", "change"),
    [
        (KNN, "index", lambda rows: rows[1:]),
        (KNN, "@shard_end", lambda end: 99),
        (FEATMATCH, "pairs", lambda pairs: pairs + 4),
        (FEATMATCH, "matches", lambda rows: rows + 1000),
        (FEATMATCH, "offsets", lambda offsets: -offsets),
        (FEATMATCH, "offsets", lambda offsets: offsets // 2),
        (FEATMATCH, "shard_measure", lambda measure: measure[1:]),
        (["expdist", "--in", "rings.h5"], "pairs", lambda pairs: pairs + 1),
    ],
)
def test_a_damaged_part_is_refused(gpudist, refused, tmp_path, job, name, change):
    parts = run_shards(gpudist, job, 2)
    with h5py.File(tmp_path / parts[1], "r+") as file:
        place = file.attrs if name.startswith("@") else file
        values = change(place.pop(name.lstrip("@"))[()])
        place[name.lstrip("@")] = values
    message = refused("merge", *parts, "--out", "all.h5")
    assert "part1.h5 is damaged" in message
    assert "run shard 1/2 again" in message
    assert not (tmp_path / "all.h5").exists()


@pytest.mark.parametrize(("job", "name"), [(KNN, "distance"), (FEATMATCH, "shard_measure")])
def test_a_changed_value_in_a_part_is_found(gpudist, refused, tmp_path, job, name):
    parts = run_shards(gpudist, job, 2)
    with h5py.File(tmp_path / parts[1], "r+") as file:
        file[name][-1] += 1
    assert "part1.h5 is damaged: it holds other values" in refused("merge", *parts)


def test_the_spelling_of_a_metric_makes_no_other_job(gpudist):
    for index, metric in enumerate(["l2", "euclidean"]):
        gpudist(*KNN, "--metric", metric, "--shard", f"{index}/2", "--out", f"{index}.h5")
    assert gpudist("merge", "0.h5", "1.h5").stdout == gpudist(*KNN).stdout


def test_parts_of_different_back_ends_draw_a_warning(gpudist, parts, tmp_path):
    with h5py.File(tmp_path / parts[1], "r+") as file:
        file["timings"].attrs["device"] = "NVIDIA H100"
    merge = gpudist("merge", *parts, "--out", "all.h5")
    assert "warning: the parts come from different back ends" in merge.stderr
    assert "part1.h5 from NVIDIA H100" in merge.stderr
    with h5py.File(tmp_path / "all.h5") as file:
        assert file["timings"].attrs["device"] == "cpu + NVIDIA H100"


def test_timings_add_up_the_work_of_the_parts(gpudist, parts, tmp_path):
    def compute(name):
        with h5py.File(tmp_path / name) as file:
            return file["timings/compute"][()]

    gpudist("merge", *parts, "--out", "all.h5", "--timings", "t.csv")
    assert compute("all.h5") == pytest.approx(sum(map(compute, parts)))
    assert (tmp_path / "t.csv").read_text().splitlines()[1].startswith("merge,part0.h5 part1.h5")


def test_info_knows_a_part(gpudist, parts):
    printed = gpudist("info", parts[1]).stdout
    assert "It is part 1/3 of a result of gpudist knn" in printed
    assert "gpudist merge part1.h5" in printed


@pytest.mark.parametrize(
    "job", ["knn --in spectra.h5 -k 5", "featmatch --in collection.h5 --mutual"]
)
def test_a_version_1_part_joins_one_of_today(gpudist, root, tmp_path, job):
    fixtures = root / "tests/fixtures/format_v1"
    name = job.split()[0]
    gpudist(*job.split(), "--shard", "1/2", "--out", "new.h5")
    gpudist("merge", fixtures / f"{name}_part0of2.h5", "new.h5", "--out", "all.h5")
    assert contents(fixtures / f"{name}.h5").items() <= contents(tmp_path / "all.h5").items()


@pytest.mark.parametrize("out", ["g.h5:/p0", "./g.h5://p1/"])
def test_a_part_is_not_overwritten(gpudist, refused, out):
    groups = run_shards(gpudist, KNN, 2, "g.h5:/p{}")
    assert "is also an input" in refused("merge", *groups, "--out", out)
    gpudist("merge", *groups, "--out", "g.h5:/whole")


def test_another_type_makes_a_part_foreign(gpudist, refused, tmp_path):
    job = ["match2nn", "--query", "x.npy", "--train", "x.npy"]
    for index, kind in enumerate(["f4", "f8"]):
        np.save(tmp_path / "x.npy", np.eye(4, dtype=kind))
        gpudist(*job, "--shard", f"{index}/2", "--out", f"{index}.h5")
    assert "another type" in refused("merge", "0.h5", "1.h5")


def test_a_config_file_may_hold_the_keys_of_other_subcommands(gpudist, refused, parts, tmp_path):
    config = tmp_path / "job.toml"
    for command in (["merge", *parts], ["info", parts[0]], ["compare", parts[0], parts[0]]):
        config.write_text('device = "cpu"\n')
        gpudist(*command, "--config", config)
        for text in ('devise = "cpu"\n', f'[{command[0]}]\ndevice = "cpu"\n'):
            config.write_text(text)
            assert "has no option --devi" in refused(*command, "--config", config)
