"""Whatever one thing changes in a result of any kind and format, compare exits with 1."""

import random
import re
import shutil

import h5py
import numpy as np
import pytest
from result_samples import COMMANDS, file_of

TOLERANCES = ["--rtol", "1e-3", "--atol", "1e-3"]


def other_value(value):
    """Just beyond TOLERANCES, whichever of the two is the reference."""
    if isinstance(value, bytes | str):
        return value + (b"0" if isinstance(value, bytes) else "0")
    if isinstance(value, float | np.floating):
        return value + 0.003 * (1 + abs(value)) if np.isfinite(value) else 0
    return value ^ 1


def dataset_changes(values, chance):
    """Yields a label, and the values with that change."""
    if values.size:
        place = np.unravel_index(chance.randrange(values.size), values.shape)
        changed = values.copy()
        changed[place] = other_value(values[place])
        yield "a value", changed
        if values.dtype.kind in "iu":
            changed = values.astype(float)
            changed[place] += 1e-6
            yield "an integer, within the tolerance", changed
    if values.ndim and len(values):
        shorter = np.delete(values, chance.randrange(len(values)), axis=0)
        longer = np.concatenate([values, values[-1:]])
        yield chance.choice([("a row less", shorter), ("a row more", longer)])
    yield chance.choice([("no dataset", None), ("another shape", values[None])])


def hdf5_changes(original, path, group, chance):
    """Writes each changed copy to `path`, and yields what compare must name."""
    with h5py.File(original) as file:
        names = []
        file[group].visit(names.append)
        datasets = {
            name: np.asarray(file[group][name])
            for name in names
            if isinstance(file[group][name], h5py.Dataset) and not name.startswith("timings/")
        }
        attributes = dict(file[group].attrs)

    def copy():
        return h5py.File(shutil.copyfile(original, path), "r+")

    for name in chance.sample(sorted(datasets), min(len(datasets), 6)):
        for label, values in dataset_changes(datasets[name], chance):
            if values is None and len(datasets) == 1:
                continue  # an empty reference is refused
            with copy() as file:
                del file[group][name]
                if values is not None:
                    file[group][name] = values
            yield name, label
    for name, value in attributes.items():
        with copy() as file:
            file[group].attrs[name] = other_value(value)
            if value != 0 and chance.random() < 0.3:
                del file[group].attrs[name]
        yield name, "an attribute"
    with copy() as file:
        file[group]["timings/mine"] = 1
    yield "timings/mine", "a dataset more"


def other_cell(cell, chance):
    if re.fullmatch(r"-?\d+", cell):
        return chance.choice([str(int(cell) + 1), f"{cell}.000001", f"0{cell}"])
    try:
        return repr(other_value(float(cell)))
    except ValueError:
        return chance.choice([f"#{cell}", cell.upper(), f"{cell} "])


def text_changes(original, path, chance):
    lines = original.read_text().splitlines()
    separator = {".csv": ",", ".tsv": "\t", ".txt": " "}[original.suffix]
    rows = [number for number, line in enumerate(lines) if line]

    def write(row, *new):
        path.write_text("".join(f"{line}\n" for line in [*lines[:row], *new, *lines[row + 1 :]]))

    for column in range(len(lines[0].split(separator))):
        row = chance.choice(rows[1:])
        cells = lines[row].split(separator)
        cells[column] = other_cell(cells[column], chance)
        write(row, separator.join(cells))
        yield f"line {row + 1}", "a cell"
    for row in (0, chance.choice(rows[1:-1]), rows[-1]):
        line = lines[row]
        for new in ([], [line, line], [f"#{line}"], [line.rpartition(separator)[0]], ["", line]):
            write(row, *new)
            yield "", f"line {row + 1} as {new}"
    lines[1], lines[rows[-1]] = lines[rows[-1]], lines[1]
    write(0, lines[0])
    yield "line 2", "two rows swapped"


@pytest.mark.parametrize("out", [*COMMANDS, "part.h5"])
def test_every_change_is_found(gpudist, tmp_path, out):
    chance = random.Random(out)
    gpudist(*COMMANDS.get(out, [*COMMANDS["featmatch.h5"], "--shard", "0/2"]), "--out", out)
    original, changed = tmp_path / file_of(out), tmp_path / f"changed-{file_of(out)}"
    shutil.copyfile(original, changed)
    sides = [out, f"changed-{out}"]
    gpudist("compare", *sides)
    if original.suffix == ".h5":
        changes = hdf5_changes(original, changed, out.partition(":")[2] or "/", chance)
    else:
        changes = text_changes(original, changed, chance)
    for place, change in changes:
        chance.shuffle(sides)
        result = gpudist("compare", *sides, *TOLERANCES, check=False)
        assert result.returncode == 1, (place, change, sides, result.stderr)
        assert place in result.stdout.splitlines()[0], (change, sides)
