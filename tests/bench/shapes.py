"""knn on the GPU over widths, k and numbers of queries. It draws the first into width.svg."""

from collections.abc import Iterator
from math import log2
from pathlib import Path

import knn
from harness import Gpu, Machine, Row, print_table, short

WIDTHS = (2, 8, 16, 33, 50, 96, 128, 129, 256, 257, 384, 512, 768, 1025, 1536, 2048, 4096)
KS = (1, 4, 32, 256, 1024, 4096)
QUERIES = (1, 8, 65, 300, 1000, 100_000, 1_000_000)


def measure(machine: Machine, gpu: Gpu, sets: knn.Sets, queries: int, k: int) -> Row:
    runner, seconds = knn.time_search(machine, sets, "cuda", k=k, queries=queries)
    job = knn.title(queries, sets[1], f"k = {k}")
    return Row(job, runner, seconds, queries * len(sets[1]), knn.gpu_floor(gpu, queries, sets[1]))


def width_rows(machine: Machine, gpu: Gpu) -> Iterator[Row]:
    for width in WIDTHS:
        size = min(500, 400_000 // width) * 1000
        sets = knn.write_sets(machine, 10_000, knn.gaussian_rows(10_000 + size, width))
        yield measure(machine, gpu, sets, 10_000, 10)


def plot(shares: list[float], gpu: Gpu) -> str:
    def x(width: float) -> int:
        return round(10 + 50 * log2(width))

    def y(share: float) -> int:
        return round(250 - 220 * share)

    points = [(x(width), y(share)) for width, share in zip(WIDTHS, shares, strict=True)]
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 300" font-family="sans-serif"',
        ' font-size="12" text-anchor="middle"><rect width="640" height="300" fill="white"/>',
        f'<text x="335" y="18">knn on an {gpu.name}: share of the int8 limit</text>',
        '<text x="335" y="290">columns</text>',
    ]
    for share in (0, 0.25, 0.5, 0.75, 1):
        parts.append(f'<path d="M60 {y(share)}H610" stroke="#ddd"/>')
        parts.append(f'<text x="35" y="{y(share) + 4}">{share:.0%}</text>')
    parts += [f'<text x="{x(2**i)}" y="268">{short(2**i)}</text>' for i in range(1, 13)]
    line = " ".join(f"{across},{down}" for across, down in points)
    parts.append(f'<polyline points="{line}" fill="none" stroke="#1f62b0" stroke-width="2"/>')
    parts += [
        f'<circle cx="{across}" cy="{down}" r="3" fill="#1f62b0"/>' for across, down in points
    ]
    return "\n".join([*parts, "</svg>\n"])


def report(machine: Machine) -> None:
    if not (gpu := machine.gpu):
        print("SKIPPED shapes: there is no GPU")
        return
    rows = list(width_rows(machine, gpu))
    Path("width.svg").write_text(plot([(row.floor or 0) / row.seconds for row in rows], gpu))
    sets = knn.write_sets(machine, max(QUERIES), knn.gaussian_rows(max(QUERIES) + 500_000, 128))
    rows += [measure(machine, gpu, sets, 10_000, k) for k in KS]
    rows += [measure(machine, gpu, sets, queries, 10) for queries in QUERIES]
    print_table(rows)
