"""Measures gpudist and its peers on this machine, and prints a table for each job."""

import argparse
import platform
import sys
import tempfile
from pathlib import Path

import distances
import expdist
import featmatch
import lasso
import match2nn
from harness import Machine, print_table

JOBS = {
    "match2nn": match2nn.rows,
    "featmatch": featmatch.rows,
    "expdist": expdist.rows,
    "lasso": lasso.rows,
    "distances": distances.rows,
}


def cpu_name() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS)} (default: all)")
    parser.add_argument("--build", type=Path, required=True, help="the folder of the programs")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(JOBS):
        parser.error(f"no such job: {', '.join(sorted(unknown))}")

    with tempfile.TemporaryDirectory() as scratch:
        machine = Machine(arguments.build.resolve(), Path(scratch))
        gpu = machine.gpu.name if machine.gpu else "no GPU"
        print(f"{gpu}; {cpu_name()}, {machine.threads} threads")
        for job in arguments.jobs or JOBS:
            print()
            print_table(list(JOBS[job](machine)))
            sys.stdout.flush()


if __name__ == "__main__":
    main()
