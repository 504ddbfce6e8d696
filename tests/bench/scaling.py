"""Time and peak memory of whole commands at the benchmark's size, at ten times the work, and at
that under a memory limit."""

import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import Machine, peer, print_lines
from workloads import WORKLOADS, Workload

MIB = 2**20
LIMITS = {"cuda": 256 * MIB, "cpu": 20 * MIB}
# For what a tiny job does not show: code that is loaded on first use, and the allocators' rounding.
SLACK = {"cuda": 32 * MIB, "cpu": 4 * MIB}
MOST_SLOWDOWN = 13  # for ten times the work, with room for noise


@dataclass(frozen=True)
class Usage:
    seconds: float
    host: int  # peak bytes
    card: int


def card_gauge(device: str) -> Callable[[], int]:
    """Gives the bytes that have come into use on the first GPU, by any process."""
    if device != "cuda" or not (nvml := peer("pynvml")):
        return lambda: 0
    nvml.nvmlInit()
    card = nvml.nvmlDeviceGetHandleByIndex(0)
    idle = nvml.nvmlDeviceGetMemoryInfo(card).used
    return lambda: int(nvml.nvmlDeviceGetMemoryInfo(card).used - idle)


def watch(command: list[str], gauge: Callable[[], int]) -> Usage:
    """Polls, because the peak that wait4 reports includes this process's own."""
    host = card = 0
    start = time.perf_counter()
    with subprocess.Popen(command) as process:
        status = Path(f"/proc/{process.pid}/status")
        while process.poll() is None:
            if peak := re.search(r"VmHWM:\s*(\d+)", status.read_text()):
                host = 1024 * int(peak[1])
            card = max(card, gauge())
            time.sleep(0.0005)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Usage(time.perf_counter() - start, host, card)


def measure(machine: Machine, workload: Workload, device: str, usual_work: float) -> list[str]:
    gauge = card_gauge(device)

    def run(command: list[str], *options: str) -> Usage:
        usage = watch([*command, "-q", "--device", device, *options], gauge)
        machine.result.unlink()
        return usage

    idle = run(workload.prepare(machine, min(10_000, workload.tie / 4))[1])
    usual = run(workload.prepare(machine, usual_work)[1])
    shape, command = workload.prepare(machine, 10 * usual_work)
    large = run(command)
    limit = LIMITS[device] + workload.held * machine.source.stat().st_size
    limited = run(command, "--memory-limit", f"{int(limit) // MIB}M")

    runs = usual, large, limited
    host = [max(0, usage.host - idle.host) for usage in runs]
    card = [max(0, usage.card - idle.card) for usage in runs]
    allowed = limit + SLACK[device]
    faults = {
        "time": large.seconds > MOST_SLOWDOWN * usual.seconds,
        "memory": large.host > 10 * usual.host or large.card > 10 * usual.card,
        "limit": max(host[2], card[2]) > allowed,
    }
    return [
        f"`{workload.command}`, {shape}",
        " / ".join(f"{usage.seconds:.2f}" for usage in runs),
        " / ".join(f"{peak / MIB:.0f}" for peak in host),
        " / ".join(f"{peak / MIB:.0f}" for peak in card) if idle.card else "",
        f"{idle.host / MIB:.0f}" + (f", {idle.card / MIB:.0f}" if idle.card else ""),
        ", ".join(name for name, is_fault in faults.items() if is_fault) or "none",
    ]


def report(machine: Machine) -> None:
    for device in ("cuda", "cpu") if machine.gpu else ("cpu",):
        print(f"{device}: usual size / 10x / 10x with --memory-limit {LIMITS[device] // MIB}M\n")
        header = "command at 10x", "seconds", "host, MiB", "card, MiB", "tiny job, MiB", "faults"
        loads = [(load, load.usual[device]) for load in WORKLOADS if load.usual]
        print_lines(header, (measure(machine, load, device, work) for load, work in loads))
        print()
