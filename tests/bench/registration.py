"""pick, register and fuse as whole commands, on real and on simulated particles."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
from harness import Machine, Row, real_data, seconds_of

SIMULATOR = Path(__file__).resolve().parents[2] / "scripts/simulate_particles.py"
CPU_THREADS = 2
CPU_STRIDE = 200  # the CPU registers one pair in so many


def time_once(machine: Machine, *arguments: object) -> tuple[float, Path]:
    out = machine.scratch / "poses.h5"
    command = machine.command(*arguments, "--out", out, "-q")
    return seconds_of(lambda: subprocess.run(command, check=True)), out


def register_row(machine: Machine, particles: Path, best: Path, device: str) -> Row:
    stride, threads = (1, machine.threads) if device == "cuda" else (CPU_STRIDE, CPU_THREADS)
    with h5py.File(best) as file:
        pairs, best_costs = file["pairs"][::stride], file["cost"][::stride]
    options: list[object] = ["--device", device, "--threads", threads]
    if stride > 1:
        np.savetxt(machine.scratch / "pairs.txt", pairs, fmt="%d")
        options += ["--pairs", machine.scratch / "pairs.txt"]
    seconds, out = time_once(machine, "register", "--in", particles, *options)
    with h5py.File(out) as file:
        share = file["cost"][:] / best_costs
    where = "GPU" if device == "cuda" else f"{threads} threads"
    return Row(
        f"register {len(pairs):,} pairs of real particles, {where}, whole command",
        f"gpudist, {len(pairs) / seconds:,.0f} pairs/s; {np.mean(share > 0.99):.2%} within 1% "
        f"of the best known cost, {np.mean(share > 0.95):.2%} within 5%",
        seconds,
        work=0,
    )


def simulated(machine: Machine, particles: int, *options: str) -> Path:
    """At one particle to a square micrometre."""
    sizes = [f"--particles={particles}", f"--field={1000 * particles**0.5}"]
    subprocess.run([sys.executable, SIMULATOR, machine.source, *sizes, *options], check=True)
    return machine.source


def pick_row(machine: Machine) -> Row:
    count = 70_000
    field = simulated(machine, count, "--structure=ring", "--sigma=3", "--blinks=23.5")
    seconds, out = time_once(machine, "pick", "--in", field, "--threads", CPU_THREADS)
    with h5py.File(field) as given, h5py.File(out) as file:
        job = f"pick, {len(given['points']):,} localizations, {CPU_THREADS} threads, whole command"
        return Row(job, f"gpudist, {len(file['centre']):,} of {count:,} particles", seconds, work=0)


def fuse_row(machine: Machine, particles: Path) -> Row:
    picture = "--image", machine.scratch / "fused.png"
    seconds, out = time_once(machine, "fuse", "--in", particles, *picture)
    with h5py.File(out) as file:
        inlier, dimensions = file["inlier"][:], file["points"].shape[1]
        quality = (
            f"{inlier.sum()} inliers, classes {len(file['classes'])}, "
            f"symmetry {file['symmetry'][()]}, resolution {file['resolution'][()]:.3g}"
        )
    where = "GPU" if machine.gpu else f"{machine.threads} threads"
    job = f"fuse, {len(inlier):,} particles in {dimensions}D, {where}, whole command"
    return Row(job, f"gpudist, {quality}", seconds, work=0)


def rows(machine: Machine) -> Iterator[Row]:
    letters = real_data("particles/tud_dol50_filtered.mat")
    best = real_data("particles/tud_dol50_best_costs.h5")
    if letters and best:
        for device in ["cuda"] * bool(machine.gpu) + ["cpu"] * machine.measures_cpu:
            yield register_row(machine, letters, best, device)
    if machine.measures_cpu:
        yield pick_row(machine)
    if letters:
        yield fuse_row(machine, letters)
    if pores := real_data("particles/fusion3d_data.mat"):
        yield fuse_row(machine, pores)
    if machine.gpu:
        yield fuse_row(machine, simulated(machine, 10_000))
