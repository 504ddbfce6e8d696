"""Whole commands on large files, from the program's start to its exit."""

import os
from collections.abc import Iterator
from math import comb

import expdist
import featmatch
import h5py
import knn
import match2nn
import numpy as np
import pairwise
from harness import Machine, Row, random_rows, require, seconds_of, short


def row_of(machine: Machine, job: str, seconds: float, work: float) -> Row:
    with h5py.File(machine.result) as file:
        timings = {name: phase[()] for name, phase in file["timings"].items()}
        kernel = file["timings"].attrs["kernel"]
    phases = ", ".join(f"{name} {timings[name]:.3f}" for name in ("read", "compute", "write"))
    return Row(job, f"gpudist {kernel}: {phases} s", seconds, work)


def match2nn_row(machine: Machine, size: int) -> Row:
    sets = match2nn.write_sets(machine, size, size)
    seconds = machine.time_command("match2nn")
    match2nn.check(machine, *sets)
    return row_of(machine, f"match2nn {short(size)} x {short(size)}", seconds, size * size)


def knn_rows(machine: Machine) -> Iterator[Row]:
    floats = knn.write_sets(machine, 10_000, knn.gaussian_rows(1_010_000, 768))
    seconds = machine.time_command("knn")
    knn.check(machine, floats)
    yield row_of(machine, "knn 10k x 1M x 768", seconds, 1e10)
    bits = match2nn.write_sets(machine, 10_000, 1_000_000, 256)
    seconds = machine.time_command("knn", "--metric", "bits")
    match2nn.check(machine, *bits)
    yield row_of(machine, "knn 10k x 1M x 2,048 bits", seconds, 1e10)


def featmatch_row(machine: Machine, images: featmatch.Images, rule: str = "mutual") -> Row:
    count, rows, columns = images.shape
    featmatch.write_collection(machine.source, images)
    seconds = machine.time_command("featmatch", *["--mutual"] * (rule == "mutual"))
    featmatch.check_last_pair(machine, images, rule)
    job = f"featmatch {count} images of {short(rows)} x {columns} {images.dtype}, {rule}"
    return row_of(machine, job, seconds, comb(count, 2) * rows**2)


def featmatch_rows(machine: Machine) -> Iterator[Row]:
    unrelated = random_rows(500 * 8192, 128, np.uint8, 1).reshape(500, 8192, 128)
    yield featmatch_row(machine, unrelated, "ratio")
    yield featmatch_row(machine, featmatch.random_images(500, np.uint8))
    plain = featmatch_row(machine, featmatch.random_images(300, np.float32, 4096, 256))
    yield plain
    with h5py.File(machine.result) as file:
        last = file["matches"][file["offsets"][-2] :]
    seconds = machine.time_command("featmatch", "--mutual", "--layout", "hloc")
    with h5py.File(machine.result) as file:
        matches = file["298/299/matches0"][:]
    require(
        np.array_equal(np.c_[np.flatnonzero(matches >= 0), matches[matches >= 0]], last), "matches"
    )
    yield Row(plain.job, "gpudist, in hloc's layout", seconds, plain.work)


def expdist_row(machine: Machine) -> Row:
    expdist.write_pair(machine, 10**7, 50_000)
    seconds = machine.time_command("expdist")
    expdist.check_pair(machine)
    return row_of(machine, "expdist 10M each, over a wide field", seconds, 0)


def write_and_sync(machine: Machine, size: int) -> None:
    block = np.random.default_rng(1).bytes(2**23)
    with machine.result.open("wb") as file:
        for _ in range(size // len(block)):
            file.write(block)
        os.fsync(file.fileno())


def pairwise_rows(machine: Machine) -> Iterator[Row]:
    job, size = "pairwise 20k x 20k x 768", 20_000
    sets = pairwise.write_sets(machine, size, size, 768)
    seconds = machine.time_command("pairwise")
    pairwise.check_matrix(machine, sets, "euclidean")
    yield row_of(machine, job, seconds, size**2)
    machine.result.unlink()
    writing = seconds_of(lambda: write_and_sync(machine, 4 * size**2))
    pairwise.write_sets(machine, 1, 1)
    starting = machine.time_command("pairwise", "--device", "cuda")
    yield Row(job, "CUDA's start, and a synced write of as many bytes", starting + writing, 0)


def rows(machine: Machine) -> Iterator[Row]:
    yield match2nn_row(machine, 1_000)
    if machine.gpu:
        yield match2nn_row(machine, 1_000_000)
        yield from knn_rows(machine)
        yield from featmatch_rows(machine)
        yield expdist_row(machine)
        yield from pairwise_rows(machine)
