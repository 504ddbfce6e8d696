"""The matching rules and the choice of back end, through the command line."""

import os
import pty
import subprocess
from fractions import Fraction

import h5py
import numpy as np
import pytest


@pytest.fixture
def sets(tmp_path):
    """Writes sets.h5, in which half of the queries are noisy copies of training rows."""
    random = np.random.default_rng(5)
    train = random.integers(0, 256, (900, 32), dtype=np.uint8)
    query = random.integers(0, 256, (500, 32), dtype=np.uint8)
    noise = np.packbits(random.random((250, 256)) < random.random((250, 1)) * 0.4, axis=1)
    query[:250] = train[random.integers(0, 300, 250)] ^ noise
    with h5py.File(tmp_path / "sets.h5", "w") as file:
        file["query"], file["train"] = query, train
    return np.unpackbits(query[:, None] ^ train[None], axis=2).sum(axis=2, dtype=int)


def choose(distances, passes):
    order = np.argsort(distances, axis=1, kind="stable")[:, :2]
    pairs = np.take_along_axis(distances, order, axis=1).tolist()
    return np.where([passes(*pair) for pair in pairs], order[:, 0], -1)


RULES = {
    "": lambda d1, d2: d2 - d1 > 5,
    "--nearest": lambda _d1, _d2: True,
    "--threshold 20.5": lambda d1, d2: d2 - d1 > 20.5,
    "--ratio 0.8": lambda d1, d2: d1 < Fraction("0.8") * d2,
    "--confidence 0.3": lambda d1, d2: d1 < Fraction("0.7") * d2,
    "--max-distance 100": lambda d1, _d2: d1 <= 100,
    "--ratio 0.9 --max-distance 60 --metric bits": lambda d1, d2: 10 * d1 < 9 * d2 and d1 <= 60,
}


@pytest.mark.parametrize("mutual", [False, True])
@pytest.mark.parametrize("options", RULES)
@pytest.mark.sweep
def test_each_rule_picks_the_matches_of_its_definition(gpudist, tmp_path, sets, options, mutual):
    expected = choose(sets, RULES[options])
    if mutual:
        reverse = choose(sets.T, RULES[options])
        expected[reverse[expected] != np.arange(len(expected))] = -1
    assert (expected >= 0).any()
    gpudist(
        "match2nn", "--in", "sets.h5", "--out", "m.h5", *options.split(), *["--mutual"] * mutual
    )
    with h5py.File(tmp_path / "m.h5") as result:
        np.testing.assert_array_equal(result["match"], expected)


@pytest.mark.usefixtures("sets")
def test_threads_memory_and_device_do_not_change_the_result(gpudist, device):
    command = ["match2nn", "--in", "sets.h5", "--mutual", "--all"]
    expected = gpudist(*command, "--device", "cpu", "--threads", 1).stdout
    assert len(expected.splitlines()) == 501
    for options in (["--threads", 5], ["--memory-limit", "16K"]):
        assert gpudist(*command, "--device", device, *options).stdout == expected


def test_missing_neighbours_are_minus_one(gpudist, tmp_path, device):
    np.save(tmp_path / "one.npy", np.array([[7, 0]], np.uint8))
    np.save(tmp_path / "none.npy", np.zeros((0, 2), np.uint8))

    def rows(query, train):
        options = ["--query", query, "--train", train, "--all", "--device", device]
        return gpudist("match2nn", "--metric", "bits", *options).stdout.splitlines()[1:]

    assert rows("one.npy", "one.npy") == ["0,0,0,-1"]
    assert rows("one.npy", "none.npy") == ["0,-1,-1,-1"]
    assert rows("none.npy", "one.npy") == []


@pytest.mark.parametrize("kind", ["orb", "brisk", "akaze"])
def test_real_descriptors_give_opencvs_neighbours(
    gpudist, tmp_path, real_data, kernels, device, kind
):
    views = f"{real_data}/descriptors/plain.h5:/{kind}"
    with h5py.File(real_data / "descriptors/opencv_knn2.h5") as answers:
        pairs = [(query, train) for query in answers[kind] for train in answers[kind][query]]
        assert pairs
        for query, train in pairs:
            for kernel in kernels[device]:
                sources = ["--query", f"{views}/{query}", "--train", f"{views}/{train}"]
                gpudist("match2nn", *sources, "--kernel", kernel, "--out", "m.h5")
                with h5py.File(tmp_path / "m.h5") as result:
                    assert result["timings"].attrs["kernel"] == kernel
                    for name in ("index", "distance"):
                        np.testing.assert_array_equal(
                            result[name], answers[kind][query][train][name]
                        )


@pytest.mark.usefixtures("sets")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--ratio 1.5", "--ratio '1.5': expected a decimal"),
        ("--ratio 0,8", "such as 0.8"),
        ("--ratio 0.8 --confidence 0.2", "excludes"),
        ("--threshold nan", "expected a number"),
        ("--max-distance -1", "0 or more"),
        ("--threads 0", "1 or more"),
        ("--memory-limit lots", "such as 512M"),
        ("--memory-limit 100", "allow at least 1K"),
        ("--device tpu", "auto, cpu, cuda"),
        ("--device cpu --kernel wgmma", "--device cuda"),
        ("--metric cosine", "hamming"),
        ("--frobnicate", "gpudist match2nn --help"),
        ("--config missing.toml", "missing.toml"),
        ("--out m.csv --timings ./m.csv", "use two files"),
    ],
)
def test_a_bad_option_is_named(refused, options, message):
    assert message in refused("match2nn", "--in", "sets.h5", *options.split())


@pytest.mark.usefixtures("sets")
def test_cuda_without_a_gpu_is_an_error_and_leaves_nothing(refused, tmp_path):
    options = ["--in", "sets.h5", "--device", "cuda", "--out", "m.h5"]
    message = refused("match2nn", *options, status=1, env={"CUDA_VISIBLE_DEVICES": ""})
    assert "--device cpu" in message
    assert [path.name for path in tmp_path.iterdir()] == ["sets.h5"]


@pytest.mark.usefixtures("sets")
def test_a_small_job_stays_on_the_cpu_and_says_so(gpudist):
    summary = gpudist("match2nn", "--in", "sets.h5").stderr
    assert "hamming, 256 bits, threshold 5" in summary
    assert " on cpu (" in summary
    assert summary.count("\n") == 1
    assert gpudist("match2nn", "--in", "sets.h5", "-q").stderr == ""


@pytest.mark.usefixtures("sets")
@pytest.mark.parametrize(
    "text",
    [
        'in = "sets.h5"\nratio = 0.55\nmutual = true\nmax_distance = 70\n',
        "\ufeff# mine\r\n[compare]\r\nrtol = 1\r\n[match2nn]\r\nin='sets.h5'\r\nratio=0.55\r\n"
        "mutual=true\r\nmax-distance=70\r\n",
    ],
)
def test_a_config_file_gives_options_that_the_command_line_overrides(gpudist, tmp_path, text):
    (tmp_path / "job.toml").write_bytes(text.encode())
    summary = gpudist("match2nn", "--config", "job.toml", "--max-distance", 80).stderr
    assert "ratio 0.55, max_distance 80, mutual" in summary


def test_help_ends_with_examples(gpudist):
    for subcommand in ("match2nn", "compare", "info"):
        text = gpudist(subcommand, "--help").stdout
        assert text.rstrip().splitlines()[-1].lstrip().startswith("gpudist ")
        assert "--config" in text


def test_a_long_job_draws_a_progress_bar_on_a_terminal(program, tmp_path):
    rows = np.random.default_rng(1).integers(0, 256, (500_000, 64), dtype=np.uint8)
    np.save(tmp_path / "rows.npy", rows)
    screen, terminal = pty.openpty()
    options = ["--query", "rows.npy", "--train", "rows.npy", "--device", "cpu", "--threads", "1"]
    with subprocess.Popen(
        [program, "match2nn", *options], cwd=tmp_path, stderr=terminal, env={"TERM": "xterm"}
    ) as process:
        os.close(terminal)
        shown = os.read(screen, 200)
        process.terminate()
    os.close(screen)
    assert b" s left" in shown
