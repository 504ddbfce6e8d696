"""--shard and merge give what the unsharded job gives."""

import h5py
import numpy as np
import pytest
from collection_samples import views, write_plain
from shard_samples import contents, run_shards

JOBS = {
    "hamming": "match2nn --in descriptors.h5",
    "mutual": "match2nn --in descriptors.h5 --ratio 0.8 --mutual --all",
    "l2": "match2nn --in twins.h5 --nearest --mutual --memory-limit 8K",
    "no_training_rows": "match2nn --query spectra.h5:/query --train twins.h5:/none --all",
    "no_queries": "knn --query twins.h5:/none --train spectra.h5:/query",
    "featmatch": "featmatch --in views.h5 --mutual",
    "featmatch_bits": "featmatch --in views.h5 --metric hamming --train views.h5",
    "pair_file": "featmatch --in views.h5 --pairs pairs.txt --rule colmap",
    "correspondence": "featmatch --in views.h5 --layout correspondence",
    "one_cost": "expdist --in pair.h5",
    "poses": "expdist --in pair.h5 --poses pair.h5:/poses --gradient --normalize self",
    "collection": "expdist --in rings.h5 --formula fusion2d --normalize self --poses turns.csv",
    "pairwise": "pairwise --in spectra.h5 --metric seuclidean+cosine",
    "condensed": "pairwise --in spectra.h5:/train --condensed --metric mahalanobis "
    "--precision float64 --memory-limit 16K",
    "knn": "knn --in spectra.h5 -k 70 --metric mahalanobis --precision float32",
    "exclude_self": "knn --in twins.h5:/query -k 3 --exclude-self --memory-limit 2K",
    "knn_bits": "knn --in descriptors.h5:/query -k 1 --exclude-self --metric bits",
}
ON_GPU_TOO = ["mutual", "featmatch", "poses", "collection", "condensed", "exclude_self"]


@pytest.fixture(autouse=True)
def _inputs(root, tmp_path):
    for sample in (root / "data").glob("*.h5"):
        (tmp_path / sample.name).symlink_to(sample)
    write_plain(tmp_path / "views.h5", views())
    pairs = [(3, 0), (0, 1), (0, 2), (1, 3), (2, 3), (5, 4)]
    (tmp_path / "pairs.txt").write_text("".join(f"view0{a}.png view0{b}.png\n" for a, b in pairs))
    np.savetxt(tmp_path / "turns.csv", np.linspace([0, 0, 0], [3, 2, 1], 12), delimiter=",")
    with (
        h5py.File(tmp_path / "spectra.h5") as spectra,
        h5py.File(tmp_path / "twins.h5", "w") as out,
    ):
        # Each query has an equal one in another shard, which decides the mutual test.
        out["query"] = np.tile(spectra["query"][:], (3, 1))
        out["train"] = spectra["train"][:]
        out["none"] = np.zeros((0, 19), np.float32)


@pytest.fixture
def check(gpudist, tmp_path):
    """Asserts that merging `parts` writes what `command` does, and nothing but its summary."""

    def run(command, parts, suffix, *options):
        gpudist(*command, *options, "--overwrite", "--out", f"whole{suffix}")
        merge = gpudist("merge", *parts[::-1], *options, "--overwrite", "--out", f"merged{suffix}")
        assert contents(tmp_path / f"merged{suffix}") == contents(tmp_path / f"whole{suffix}")
        assert len(merge.stderr.splitlines()) == 1

    return run


@pytest.mark.parametrize("name", JOBS)
def test_merged_parts_equal_the_whole(gpudist, check, name):
    command = [*JOBS[name].split(), "--device", "cpu"]
    parts = run_shards(gpudist, command, 3)
    check(command, parts, ".h5")
    check(command, parts, ".csv")


@pytest.mark.parametrize("name", ON_GPU_TOO)
def test_each_back_end_gives_the_same_bits_in_shards(gpudist, check, device, name):
    command = [*JOBS[name].split(), "--device", device]
    check(command, run_shards(gpudist, command, 2), ".h5")


def test_each_back_end_can_run_an_empty_shard(gpudist, check, device):
    command = ["match2nn", "--query", "-", "--train", "spectra.h5:/train", "--device", device]

    def with_one_query(*args):
        return gpudist(*args, stdin=",".join(["0.5"] * 19))

    parts = run_shards(with_one_query, command, 2)
    assert gpudist("merge", *parts).stdout == with_one_query(*command).stdout


@pytest.mark.parametrize(
    ("job", "count"),
    [
        (JOBS["mutual"], 1),
        ("match2nn --in spectra.h5 --mutual", 14),
        (JOBS["pair_file"], 8),
        (JOBS["correspondence"], 8),
        (JOBS["poses"], 11),
        ("pairwise --in spectra.h5:/query --condensed", 14),
        ("knn --in spectra.h5", 14),
    ],
)
@pytest.mark.sweep
def test_one_shard_or_more_shards_than_items(gpudist, check, job, count):
    parts = run_shards(gpudist, job.split(), count)
    check(job.split(), parts, ".h5")
    check(job.split(), parts, ".tsv")


@pytest.mark.parametrize("rule", ["--mutual", "--rule hloc", "--rule colmap", "--metric hamming"])
def test_plain_parts_merge_into_any_layout(gpudist, check, tmp_path, rule):
    images = views()
    if "hloc" in rule:
        images = {
            k: v / np.linalg.norm(v.astype(float), axis=1)[:, None] for k, v in images.items()
        }
    write_plain(tmp_path / "views.h5", images)
    command = ["featmatch", "--in", "views.h5", *rule.split()]
    parts = run_shards(gpudist, command, 2)
    for layout, suffix in [("hloc", ".h5"), ("imc", ".h5"), ("colmap", ".txt")]:
        check(command, parts, suffix, "--layout", layout)


@pytest.mark.parametrize(("layout", "suffix"), [("hloc", ".h5"), ("colmap", ".txt")])
def test_merge_takes_the_layout_of_the_shards(gpudist, check, layout, suffix):
    command = ["featmatch", "--in", "views.h5"]
    parts = run_shards(gpudist, [*command, "--layout", layout], 2)
    check([*command, "--layout", layout], parts, suffix)
    check(command, parts, ".h5", "--layout", "plain")


def test_merge_lists_unmatched_queries_on_request(gpudist, check):
    command = JOBS["hamming"].split()
    check(command, run_shards(gpudist, command, 2), ".csv", "--all")


@pytest.mark.parametrize("name", ["mutual", "featmatch", "collection", "condensed", "knn"])
def test_a_small_memory_limit_changes_no_merge(gpudist, tmp_path, name):
    parts = run_shards(gpudist, JOBS[name].split(), 2)
    for suffix in [".h5", ".csv"]:
        gpudist("merge", *parts, "--out", f"usual{suffix}")
        gpudist("merge", *parts, "--out", f"small{suffix}", "--memory-limit", 500)
        assert contents(tmp_path / f"small{suffix}") == contents(tmp_path / f"usual{suffix}")


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.sweep
def test_the_csv_of_a_shard_is_a_stretch_of_the_whole(gpudist, name):
    command = JOBS[name].split()
    header = 0 if name == "correspondence" else 1
    whole = gpudist(*command).stdout.splitlines()
    shards = [gpudist(*command, "--shard", f"{i}/2").stdout.splitlines() for i in range(2)]
    assert shards[0] + shards[1][header:] == whole


def test_parts_may_lie_in_groups_of_the_input(gpudist, tmp_path):
    command = ["knn", "--in", "twins.h5"]
    parts = run_shards(gpudist, command, 2, "twins.h5:/parts/{}")
    gpudist("merge", *parts, "--out", "twins.h5:/merged")
    gpudist(*command, "--out", "whole.h5")
    gpudist("compare", "whole.h5", "twins.h5:/merged")


def test_shards_are_balanced_by_work(gpudist, tmp_path):
    def rows(command, dataset):
        for part in run_shards(gpudist, command.split(), 4):
            with h5py.File(tmp_path / part) as file:
                yield file[dataset][:]

    sizes = np.array([200] * 6 + [10] * 30)
    write_plain(tmp_path / "uneven.h5", views(sizes, columns=16))
    with h5py.File(tmp_path / "sets.h5", "w") as file:
        file["points"] = np.random.default_rng(0).random((sizes.sum(), 2))
        file["offsets"] = np.cumsum([0, *sizes])
    for command in ["featmatch --in uneven.h5", "expdist --in sets.h5 --sigma 0.1"]:
        work = [sizes[pairs].prod(axis=1).sum() for pairs in rows(command, "pairs")]
        assert max(work) <= np.mean(work) + 200 * 200
    work = [len(part) for part in rows("pairwise --in spectra.h5:/train --condensed", "distance")]
    assert max(work) <= np.mean(work) + 59


@pytest.mark.parametrize("name", ["hamming", "featmatch", "poses", "collection", "condensed"])
def test_auto_judges_by_the_whole_job(gpudist, name):
    def estimate(*options):
        log = gpudist(*JOBS[name].split(), "-v", *options).stderr
        (line,) = [line for line in log.splitlines() if "estimated" in line]
        return line

    assert estimate("--shard", "1/5") == estimate()


def test_merge_holds_no_whole_part(gpudist, peak_memory, tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((4500, 2), np.float32))
    parts = run_shards(gpudist, ["pairwise", "--in", "x.npy"], 2)
    assert (tmp_path / parts[0]).stat().st_size > 36 << 20
    assert peak_memory("merge", *parts, "--out", "d.h5") < 32 << 20
