"""Measures gpudist and its peers on this machine, and prints a table for each job."""

import argparse
import platform
import sys
import tempfile
import time
from pathlib import Path

import auto
import commands
import expdist
import featmatch
import knn
import lasso
import match2nn
import package
import pairwise
import registration
import scaling
import shapes
import verification
from harness import Machine, print_table

JOBS = {
    "match2nn": match2nn.rows,
    "featmatch": featmatch.rows,
    "verification": verification.rows,
    "expdist": expdist.rows,
    "registration": registration.rows,
    "lasso": lasso.rows,
    "knn": knn.rows,
    "pairwise": pairwise.rows,
    "commands": commands.rows,
    "python": package.rows,
}
# These run only when named, and print tables of their own.
STUDIES = {"auto": auto.report, "scaling": scaling.report, "shapes": shapes.report}


def cpu_name() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument(
        "jobs",
        nargs="*",
        help=f"any of {', '.join(JOBS)} (default: all), or of {', '.join(STUDIES)}",
    )
    parser.add_argument("--build", type=Path, required=True, help="the folder of the programs")
    parser.add_argument("--only", choices=["cpu", "cuda"], help="leave out the other back end")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(JOBS) - set(STUDIES):
        parser.error(f"no such job: {', '.join(sorted(unknown))}")

    with tempfile.TemporaryDirectory() as scratch:
        devices = [arguments.only] if arguments.only else ["cpu", "cuda"]
        machine = Machine(arguments.build.resolve(), Path(scratch), devices)
        gpu = machine.gpu.name if machine.gpu else "no GPU"
        print(f"{gpu}; {cpu_name()}, {machine.threads} threads")
        for job in arguments.jobs or JOBS:
            start = time.perf_counter()
            print()
            if job in STUDIES:
                STUDIES[job](machine)
            else:
                print_table(list(JOBS[job](machine)))
            sys.stdout.flush()
            print(f"{job} took {time.perf_counter() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
