"""Every subcommand behaves in a pipeline."""

import contextlib
import csv
import fcntl
import io
import os
import pty
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from job_samples import DATA, JOBS, contents, job, wait_for_temporary_file

MATRIX = "3,1\n4,1\n5,9\n"
EXPECTED = DATA / "expected"
PRINTING = {name: job(name) for name in JOBS} | {
    "info": ["info", DATA / "rings.h5"],
    "compare": ["compare", EXPECTED / "knn.h5", EXPECTED / "pairwise.h5"],
    "help": ["knn", "--help"],
}


def npy(rows):
    np.save(buffer := io.BytesIO(), np.array(rows, float))
    return buffer.getvalue()


# Each command takes the content in place of {}.
PIPED = [
    ("match2nn --query {} --train m.csv --all --metric bits", MATRIX),
    ("match2nn --query m.csv --train {} --all --metric l2", npy([[1, 2], [3, 4]])),
    (f"featmatch --in {DATA}/collection.h5 --pairs {{}}", "left near\n"),
    ("expdist --in {} --sigma 1", MATRIX),
    ("expdist --a m.csv --b m.csv --sigma 1 --poses {}", npy([[0.5, 1, 2]])),
    ("register --a {} --b m.csv --sigma 1", MATRIX),
    ("fuse --in {} --sigma 1", b"x,y,group\n0,0,1\n9,1,1\n0,0,2\n9,1,2\n"),
    ("lasso --in {}", MATRIX),
    ("lasso --in {} --report", (DATA / "model.safetensors").read_bytes()),
    ("lasso --in m.csv --groups labels:{}", "0,1\n0,1\n2,2\n"),
    ("pairwise --in {}", npy([[1, 2], [3, 4]])),
    ("pairwise --in m.csv --weights {}", "2,3\n"),
    ("knn --in {} -k 2", MATRIX),
    ("compare m.csv {}", MATRIX),
]


@pytest.mark.parametrize(("command", "content"), PIPED, ids=range(len(PIPED)))
def test_standard_input_reads_like_a_file(gpudist, tmp_path, command, content):
    (tmp_path / "m.csv").write_text(MATRIX)
    (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
    before = contents(tmp_path)
    expected = gpudist(*command.format("file").split()).stdout
    for name in ("-", "/dev/stdin"):
        result = gpudist(*command.format(name).split(), stdin=content, env={"TMPDIR": tmp_path})
        assert result.stdout == expected
    assert contents(tmp_path) == before


def test_info_reads_standard_input(gpudist):
    assert "3 x 2 uint8" in gpudist("info", "-", stdin=MATRIX).stdout


@pytest.mark.parametrize(
    "command",
    [
        "match2nn --query - --train -",
        "expdist --in - --poses -",
        "register --in - --pairs -",
        "register --a - --b -",
        "fuse --in - --registration -",
        "lasso --in - --groups labels:-",
        "pairwise --in - --weights -",
        "knn --query - --train -",
        "compare - -",
    ],
)
def test_standard_input_serves_one_input(refused, command):
    assert "only once" in refused(*command.split(), stdin=MATRIX)


@pytest.mark.parametrize("name", PRINTING)
@pytest.mark.parametrize("inherited", [signal.SIG_DFL, signal.SIG_IGN])
@pytest.mark.sweep
def test_a_closed_pipe_ends_the_run_quietly(gpudist, name, inherited):
    reader, writer = os.pipe()
    os.close(reader)
    result = gpudist(
        *PRINTING[name],
        check=False,
        stdout=writer,
        preexec_fn=lambda: signal.signal(signal.SIGPIPE, inherited),
    )
    os.close(writer)
    assert result.returncode == -signal.SIGPIPE
    assert "gpudist:" not in result.stderr


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.sweep
def test_closed_streams_lend_their_numbers_to_no_file(gpudist, refused, tmp_path, name):
    expected = gpudist(*job(name)).stdout
    gpudist(*job(name), "-v", "--out", "out.csv", preexec_fn=lambda: os.closerange(0, 3))
    assert (tmp_path / "out.csv").read_text() == expected
    message = refused(*job(name), "-q", status=1, preexec_fn=lambda: os.close(1))
    assert "standard output" in message


def on_terminal(program, arguments, environment):
    screen, terminal = pty.openpty()
    subprocess.run([program, *arguments], stderr=terminal, env=environment, check=False)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while part := os.read(screen, 4096):
            shown += part
    os.close(screen)
    return shown


@pytest.mark.parametrize("name", [*JOBS, "info", "compare"])
def test_colour_needs_a_terminal_and_no_objection(gpudist, program, name):
    wrong = [name, "--no-such-option"]
    assert b"\33[" in on_terminal(program, wrong, {"TERM": "xterm"})
    assert b"\33[" in on_terminal(program, wrong, {"TERM": "xterm", "NO_COLOR": ""})
    for environment in ({"TERM": "xterm", "NO_COLOR": "1"}, {"TERM": "dumb"}):
        shown = on_terminal(program, wrong, environment)
        assert shown.startswith(b"gpudist: error: ")
        assert b"\33" not in shown
    for arguments in (wrong, [*PRINTING[name], "-v"]):
        result = gpudist(*arguments, check=False, env={"TERM": "xterm", "COLORTERM": "truecolor"})
        assert not {"\33", "\r"} & set(result.stdout + result.stderr)


def test_a_long_job_draws_no_progress_bar_in_a_log(program, tmp_path):
    np.save(tmp_path / "rows.npy", np.random.default_rng(1).integers(0, 256, (500_000, 64), "u1"))
    options = ["--query", "rows.npy", "--train", "rows.npy", "--device", "cpu", "--threads", "1"]
    with pytest.raises(subprocess.TimeoutExpired) as stopped:
        subprocess.run(
            [program, "match2nn", *options], cwd=tmp_path, capture_output=True, timeout=1.5
        )
    assert not stopped.value.stderr


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_signals_leave_no_temporary_file(program, tmp_path, name, number):
    model = ["--out-model", "pruned"] if name == "lasso" else []
    # Holding the lock keeps the run from ending before the signal arrives.
    with (tmp_path / ".out.h5.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        process = subprocess.Popen(
            [program, *job(name), *model, "--out", "out.h5:/result", "--timings", "timings.csv"],
            cwd=tmp_path,
            preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
        )
        wait_for_temporary_file(process, tmp_path)
        process.send_signal(number)
        assert process.wait(60) == -number
    assert contents(tmp_path).keys() - {"pruned"} == {".out.h5.lock"}


@pytest.mark.sweep
def test_concurrent_runs_share_a_timings_file(gpudist, tmp_path):
    names = [*JOBS] * 5
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda name: gpudist(*job(name), "--timings", "timings.csv"), names))
    rows = list(csv.DictReader((tmp_path / "timings.csv").read_text().splitlines()))
    assert sorted(row["subcommand"] for row in rows) == sorted(names)
    assert all(None not in row and float(row["total"]) > 0 for row in rows)
