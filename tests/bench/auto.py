"""Whole commands on both devices near the break-even, beside the estimates of --device auto."""

import ctypes
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

from harness import Machine, print_lines
from workloads import WORKLOADS, Workload

MIB = 2**20


def run(machine: Machine, command: list[str], device: str) -> tuple[float, str]:
    """The seconds from start to exit, and the log."""
    machine.result.unlink(missing_ok=True)
    start = time.perf_counter()
    done = subprocess.run(
        [*command, "--device", device, "-v"], capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start, done.stderr


def compare(machine: Machine, workload: Workload, work: float) -> list[str]:
    shape, command = workload.prepare(machine, work)
    cpu, log = run(machine, command, "cpu")
    gpu = run(machine, command, "cuda")[0]
    [estimates] = re.findall(r"estimated (\S+) s on the CPU, (\S+) s on a GPU", log)
    cpu_estimate, gpu_estimate = map(float, estimates)
    takes_gpu = gpu_estimate < cpu_estimate
    return [
        f"`{workload.command}`, {shape}",
        *(f"{seconds:.2f}" for seconds in (cpu, cpu_estimate, gpu, gpu_estimate)),
        "GPU" if takes_gpu else "CPU",
        f"{(gpu if takes_gpu else cpu) - min(cpu, gpu):.2f}",
    ]


@contextmanager
def card_with_free(left: int) -> Iterator[None]:
    """Holds all of the first GPU's memory but about `left` bytes."""
    driver = ctypes.CDLL("libcuda.so.1")
    context, address = ctypes.c_void_p(), ctypes.c_uint64()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()

    def call(name: str, *arguments: object) -> None:
        if status := getattr(driver, name)(*arguments):
            raise RuntimeError(f"{name} failed with status {status}")

    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    try:
        call("cuCtxSetCurrent", context)
        call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(free.value - left))
        yield
        call("cuMemFree_v2", address)
    finally:
        call("cuDevicePrimaryCtxRelease_v2", 0)


def full_card_lines(machine: Machine) -> Iterator[list[str]]:
    workload = WORKLOADS[0]
    command = workload.prepare(machine, 2 * workload.tie * machine.threads)[1]
    for left in (32, 800, 1500):
        with card_with_free(left * MIB):
            log = run(machine, command, "auto")[1]
        reason = re.search(r"using the CPU, because .*", log)
        yield [str(left), reason[0] if reason else log.rpartition(" s on ")[2].strip()]


def report(machine: Machine) -> None:
    if not machine.gpu:
        return
    header = "command", "CPU, s", "estimate", "GPU, s", "estimate", "auto takes", "and loses, s"
    sizes = [(load, share * load.tie * machine.threads) for load in WORKLOADS for share in (0.5, 2)]
    print_lines(header, (compare(machine, *size) for size in sizes))
    print()
    print_lines(("MiB free on the card", "auto"), full_card_lines(machine))
