"""Running a job in shards, and comparing results byte for byte."""

import h5py
import numpy as np


def run_shards(gpudist, command, count, name="part{}.h5"):
    """Returns the names of the parts."""
    names = [name.format(index) for index in range(count)]
    for index, part in enumerate(names):
        gpudist(*command, "--shard", f"{index}/{count}", "--out", part)
    return names


def contents(path):
    """All that a result holds, without its timings."""
    if path.suffix != ".h5":
        return path.read_bytes()

    def keep(name, item):
        if isinstance(item, h5py.Dataset) and not name.startswith("timings/"):
            values = item[()]
            stored = values.tolist() if values.dtype == object else values.tobytes()
            found[name] = (item.dtype, item.shape, stored)

    with h5py.File(path) as file:
        found = {f"@{name}": (np.asarray(value).dtype, value) for name, value in file.attrs.items()}
        file.visititems(keep)
    return found
