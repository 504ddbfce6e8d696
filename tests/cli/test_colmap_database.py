"""featmatch adds verified matches to COLMAP's database, whole or not at all."""

import os
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import numpy as np
import pytest
from job_samples import size_limit
from simulate_views import SIZE, codes, write_database, write_views
from view_samples import (
    FUNDAMENTAL,
    HOMOGRAPHY,
    read_database,
    read_verified,
    sampson_errors,
    views_of,
)

VIEWS = [*views_of(images=3), *views_of("plane", images=2, seed=1)]
MATCH = "featmatch", "--in=a.db", "--out=a.db"


def fill(path, views=VIEWS):
    write_database(path, {str(i): (each, codes(len(each))) for i, each in enumerate(views)})
    return path


def execute(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def dump(path):
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return list(database.iterdump())


@pytest.fixture(params=["WAL", "DELETE"])
def journal(request):
    return f"PRAGMA journal_mode = {request.param}"


def test_the_tables_hold_what_the_plain_layout_does(gpudist, tmp_path, journal, device):
    path = fill(tmp_path / "a.db")
    execute(path, f"{journal}; ALTER TABLE two_view_geometries ADD camera1 BLOB")
    before = dump(path)
    gpudist(*MATCH, "--device", device)
    assert [file.name for file in tmp_path.iterdir()] == ["a.db"]
    added = ('INSERT INTO "matches"', 'INSERT INTO "two_view_geometries"')
    assert [line for line in dump(path) if not line.startswith(added)] == before
    gpudist("featmatch", "--in=a.db", "--verify", "--out=out.h5")
    stored = read_database(path)
    assert len(stored) == 10
    for (a, b), wanted in read_verified(tmp_path / "out.h5").items():
        matches, (inliers, configuration, model) = stored[int(a) + 1, int(b) + 1]
        assert matches.tolist() == [[row, row] for row in range(120)]
        assert configuration == [0, 3, 6][wanted.geometry]
        np.testing.assert_equal((inliers, model), (wanted.matches, wanted.model))


def test_the_smaller_id_comes_first(gpudist, tmp_path):
    random = np.random.default_rng(0)
    orders = [random.permutation(120) for _ in VIEWS]
    views = [each[order] for each, order in zip(VIEWS, orders, strict=True)]
    write_database(tmp_path / "a.db", {str(i): (views[i], codes(120)[orders[i]]) for i in range(5)})
    gpudist(*MATCH, "--pairs=-", stdin="1 0\n4 3\n2 2\n")
    stored = read_database(tmp_path / "a.db")
    assert list(stored) == [(1, 2), (4, 5)]
    for first, geometry in (0, FUNDAMENTAL), (3, HOMOGRAPHY):
        matches, (inliers, _, model) = stored[first + 1, first + 2]
        assert (orders[first][matches[:, 0]] == orders[first + 1][matches[:, 1]]).all()
        a, b = views[first][inliers[:, 0]], views[first + 1][inliers[:, 1]]
        assert len(inliers) > 60
        assert sampson_errors(geometry, model, a, b).max() < 4.1


def test_pairs_that_are_there_stay(gpudist, tmp_path):
    gpudist("featmatch", "--in", fill(tmp_path / "whole.db"), "--out=whole.db")
    path = fill(tmp_path / "a.db")
    execute(path, f"INSERT INTO matches VALUES ({2147483647 + 2}, 0, 2, NULL)")
    assert "skipped 1 pair " in gpudist(*MATCH, "--sequential=1").stderr
    assert "skipped 4 pairs" in gpudist(*MATCH).stderr
    assert (1, 2) not in read_database(path)
    assert "2 groups" in gpudist(*MATCH, "--image=graph.png").stderr
    assert "skipped" not in gpudist(*MATCH, "--overwrite").stderr
    assert dump(path) == dump(tmp_path / "whole.db")


def test_shards_and_other_inputs_give_the_same_database(gpudist, harmless, tmp_path):
    for name in "abcd":
        fill(tmp_path / f"{name}.db")
    write_views(tmp_path / "in.h5", VIEWS)
    gpudist(*MATCH)
    gpudist("featmatch", "--in=in.h5", "--out=b.db")
    for part in 0, 1:
        gpudist("featmatch", "--in=c.db", "--verify", f"--shard={part}/2", f"--out={part}.h5")
        gpudist("featmatch", "--in=d.db", f"--shard={part}/2", "--out=d.db")
    gpudist("merge", "0.h5", "1.h5", "--out=c.db")
    assert all(dump(tmp_path / f"{name}.db") == dump(tmp_path / "a.db") for name in "bcd")
    gpudist("featmatch", "--in=c.db", "--shard=0/1", "--out=0.h5")
    assert "run the shards with --verify" in harmless("merge", "0.h5", "--out=c.db")


def test_a_watermark_is_marked_as_one(gpudist, tmp_path):
    random = np.random.default_rng(0)
    views = random.uniform(0, SIZE, (4, 60, 2))
    views[:2, :40] = random.uniform(0, [400, 150], (40, 2))
    views[2:, :40] = random.uniform(300, 900, (40, 2))
    gpudist("featmatch", "--in", fill(tmp_path / "a.db", views), "--out=a.db")
    stored = read_database(tmp_path / "a.db")
    assert [stored[ids][1].geometry for ids in [(1, 2), (3, 4)]] == [7, 6]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("DELETE FROM images WHERE name = '2'", "no keypoints of the image '2'"),
        ("DELETE FROM keypoints WHERE image_id = 2", "has 0 keypoints"),
        ("UPDATE keypoints SET rows = 121", "extract its features again"),
        ("DROP TABLE matches", "lacks COLMAP's table 'matches'"),
    ],
)
def test_a_database_of_other_images_is_refused(harmless, tmp_path, change, words):
    write_views(tmp_path / "in.h5", VIEWS)
    execute(fill(tmp_path / "a.db"), change)
    assert words in harmless("featmatch", "--in=in.h5", "--out=a.db")


def test_only_a_database_is_added_to(harmless, tmp_path):
    write_views(tmp_path / "in.db", VIEWS)
    assert "missing or empty" in harmless("featmatch", "--in=in.db", "--out=new.db")
    assert "an HDF5 file" in harmless("featmatch", "--in=in.db", "--out=in.db", "--overwrite")
    assert "leave it out" in harmless("featmatch", "--in=in.db", "--out=a.db", "--layout=hloc")


@pytest.mark.sweep
def test_a_locked_database_is_named(refused, tmp_path):
    before = dump(fill(tmp_path / "a.db"))
    with closing(sqlite3.connect(tmp_path / "a.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "a.db: database is locked; wait" in refused(*MATCH, status=1)
    assert dump(tmp_path / "a.db") == before


@pytest.mark.sweep
def test_a_full_disk_changes_nothing(gpudist, tmp_path, journal):
    path = fill(tmp_path / "a.db", views_of(images=12))
    execute(path, journal)
    before, size = dump(path), path.stat().st_size
    for room in 0, 20_000, 50_000, size + 8192:
        done = gpudist(*MATCH, check=False, preexec_fn=size_limit(room))
        assert (done.returncode, "cannot write a.db" in done.stderr) == (1, True), done.stderr
        assert dump(path) == before


@pytest.mark.sweep
def test_a_kill_changes_nothing(gpudist, program, tmp_path, journal):
    path = fill(tmp_path / "a.db", views_of(images=70, count=500))
    execute(path, journal)
    before, size = dump(path), path.stat().st_size
    with subprocess.Popen([program, *MATCH, "--device=cpu", "--threads=1"], cwd=tmp_path) as run:
        # It is looked at only while stopped, so that no file goes away and nothing is committed.
        while True:
            run.send_signal(signal.SIGSTOP)
            assert os.WIFSTOPPED(os.waitpid(run.pid, os.WUNTRACED)[1])
            if sum(file.stat().st_size for file in tmp_path.iterdir()) > size + 2**20:
                break
            run.send_signal(signal.SIGCONT)
            time.sleep(0.005)
        other = sqlite3.connect(path, timeout=0)
        try:
            with closing(other), pytest.raises(sqlite3.OperationalError, match="locked"):
                other.execute("BEGIN IMMEDIATE")
        finally:
            run.kill()
    assert dump(path) == before
