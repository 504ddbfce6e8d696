"""The variables that sites set for OpenMP take no CPU away."""

import os
import re
import subprocess

import pytest

PLACEMENTS = [
    {"OMP_PROC_BIND": "true"},
    {"OMP_PLACES": "cores"},
    {"OMP_PROC_BIND": "close", "OMP_PLACES": "threads"},
    {"GOMP_CPU_AFFINITY": str(min(os.sched_getaffinity(0)))},
]


def threads(gpudist, **options):
    return int(re.match(r"cpu: (\d+) thread", gpudist("info", **options).stdout)[1])


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_placement_leaves_all_cpus(gpudist, program, tmp_path, placement):
    assert threads(gpudist, env=placement) == threads(gpudist)
    os.mkfifo(tmp_path / "rows")
    command = [program, "pairwise", "--in", tmp_path / "rows", "--device", "cpu", "-q"]
    with (
        subprocess.Popen(command, env=os.environ | placement, stdout=subprocess.DEVNULL) as job,
        (tmp_path / "rows").open("w") as rows,  # opens once the program has started
    ):
        allowed = os.sched_getaffinity(job.pid)
        rows.write("0.5,2\n3,4.5\n")
    assert job.returncode == 0
    assert allowed == os.sched_getaffinity(0)


def test_affinity_and_the_thread_limit_still_hold(gpudist):
    one_cpu = [min(os.sched_getaffinity(0))]
    assert (
        threads(gpudist, env=PLACEMENTS[0], preexec_fn=lambda: os.sched_setaffinity(0, one_cpu))
        == 1
    )
    assert threads(gpudist, env={"OMP_THREAD_LIMIT": "1"}) == 1
