"""The Snakemake workflow, run for real with the local executor."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("GPUDIST_PROGRAM", ROOT / "build/gpudist")).resolve()
FEATMATCH = "featmatch --in='my features.h5' --mutual --timings timings.csv"

# Stands in for gpudist: notes each call, and kills shard 2 at work if the file `kill` is there.
WATCHER = f"""#!{sys.executable}
import os, pathlib, subprocess, sys
words = sys.argv[1:]
task = words[words.index("--shard") + 1] if "--shard" in words else words[0]
with open("calls", "a") as calls:
    print(task, os.environ.get("CUDA_VISIBLE_DEVICES"), file=calls)
if task != "2/4" or not pathlib.Path("kill").exists():
    os.execv({str(PROGRAM)!r}, ["gpudist", *words])
run = subprocess.Popen([{str(PROGRAM)!r}, *words, "-v"], stderr=subprocess.PIPE)
next(line for line in run.stderr if b"estimated" in line)  # the output is open by now
run.kill()
run.wait()
sys.exit(137)
"""


@pytest.fixture
def snakemake(tmp_path):
    """Runs the workflow. The result's `calls` are what it ran, each with its GPU."""
    shutil.copyfile(ROOT / "data/collection.h5", tmp_path / "my features.h5")
    watcher = tmp_path / "watcher"
    watcher.write_text(WATCHER)
    watcher.chmod(0o755)

    def run(*options, **config):
        calls = tmp_path / "calls"
        calls.write_text("")
        settings = {"job": FEATMATCH, "shards": 4, "out": "all.h5", "gpudist": watcher} | config
        command = [
            sys.executable,
            "-m",
            "snakemake",
            "-s",
            ROOT / "scripts/workflow/Snakefile",
            *options,
        ]
        command += ["--cores", "2", "--config", *(f"{k}={v}" for k, v in settings.items())]
        result = subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
            check=False,
        )
        result.calls = dict(line.split(" ") for line in calls.read_text().splitlines())
        return result

    return run


def gpudist(folder, *args):
    return subprocess.check_output([PROGRAM, *args], cwd=folder, text=True)


def test_a_killed_shard_is_all_that_runs_again(snakemake, tmp_path):
    (tmp_path / "kill").touch()
    killed = snakemake()
    assert killed.returncode != 0
    assert killed.calls.keys() == {"0/4", "1/4", "2/4", "3/4"}, killed.stdout
    parts = {part.name for part in tmp_path.glob("all.h5.parts/*.h5")}
    assert parts == {"0-of-4.h5", "1-of-4.h5", "3-of-4.h5"}
    assert not (tmp_path / "all.h5").exists()

    (tmp_path / "kill").unlink()
    resumed = snakemake()
    assert resumed.returncode == 0, resumed.stdout
    assert list(resumed.calls) == ["2/4", "merge"]
    gpudist(tmp_path, "featmatch", "--in", "my features.h5", "--mutual", "--out", "whole.h5")
    gpudist(tmp_path, "compare", "whole.h5", "all.h5", "--rtol", "0", "--atol", "0")


def test_the_manuals_command_runs(tmp_path):
    lines = (ROOT / "docs/clusters.md").read_text().splitlines()
    (command,) = [line for line in lines if line.startswith("snakemake ")]
    for folder in "data", "scripts":
        (tmp_path / folder).symlink_to(ROOT / folder)
    path = f"{PROGRAM.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    names = {"PATH": path, "XDG_CACHE_HOME": tmp_path / "cache"}
    subprocess.run(command, shell=True, cwd=tmp_path, env=os.environ | names, check=True)
    gpudist(tmp_path, "compare", "data/expected/featmatch.h5", "all.h5")


def test_changed_options_or_input_run_again(snakemake, tmp_path):
    config = {"shards": 1, "out": "all.txt", "merge": "--layout colmap"}
    assert snakemake(**config).returncode == 0
    config["job"] = f"{FEATMATCH} --ratio 0.7"
    assert list(snakemake(**config).calls) == ["0/1", "merge"]
    whole = ["featmatch", "--in", "my features.h5", "--mutual", "--ratio", "0.7"]
    assert (tmp_path / "all.txt").read_text() == gpudist(tmp_path, *whole, "--layout", "colmap")

    with (tmp_path / "my features.h5").open("ab") as features:
        features.write(b"\0")
    assert list(snakemake(**config).calls) == ["0/1", "merge"]


def test_each_shard_sees_one_of_the_gpus(snakemake):
    run = snakemake(job=f"{FEATMATCH} --device cpu", shards=3, gpus="4,5")
    assert run.returncode == 0, run.stdout
    assert {run.calls[f"{index}/3"] for index in range(3)} <= {"4", "5"}


def test_a_gpu_has_one_command_at_a_time(tmp_path):
    def start():
        hold = ["sh", "-c", "echo $CUDA_VISIBLE_DEVICES; read -r _"]
        command = [ROOT / "scripts/workflow/scripts/with-free-gpu", tmp_path, "4,5", *hold]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    with start() as first:
        assert first.stdout.readline() == b"4\n"
        with start() as second:
            assert second.stdout.readline() == b"5\n"
            with start() as third:
                second.kill()
                assert third.stdout.readline() == b"5\n"


def test_the_slurm_profile_asks_for_one_gpu_for_each_shard(snakemake):
    plan = snakemake("--profile", ROOT / "scripts/workflow/profiles/slurm", "--dry-run")
    assert plan.returncode == 0, plan.stdout
    resources = [line for line in plan.stdout.splitlines() if "resources:" in line]
    assert sum(" gpu=1" in line for line in resources) == 4


@pytest.mark.parametrize("out", ["my features.h5:/matches", "./my features.h5"])
def test_an_output_in_the_input_is_refused(snakemake, tmp_path, out):
    assert "a file of its own" in snakemake(out=out).stdout
    assert (tmp_path / "my features.h5").exists()


def test_an_existing_file_is_left_to_gpudist(snakemake, tmp_path):
    mine = Path(shutil.copyfile(ROOT / "data/spectra.h5", tmp_path / "all.h5"))
    assert snakemake(shards=1).returncode != 0
    assert mine.read_bytes() == (ROOT / "data/spectra.h5").read_bytes()
    assert list(snakemake(shards=1, merge="--overwrite").calls) == ["merge"]
    assert not snakemake(shards=1, merge="--overwrite").calls
    mine.unlink()
    assert list(snakemake(shards=1, merge="--overwrite").calls) == ["merge"]
