"""Weight files for the lasso tests, and what NumPy makes of them."""

import csv
import io
import json
import struct

import numpy as np

DTYPES = {"F16": "<f2", "BF16": "<u2", "F32": "<f4", "F64": "<f8", "I64": "<i8", "F8_E4M3": "u1"}
DTYPES |= {"F8_E5M2": "u1", "I8": "i1", "U8": "u1", "I32": "<i4", "BOOL": "?"}
PRUNE = ("--groups", "rows", "--prune", 0.5)


def weights(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def to_bfloat16(values):
    return (values.view(np.uint32) >> 16).astype(np.uint16)


def from_bfloat16(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)


def safetensors_bytes(header, data):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def write_safetensors(path, tensors):
    """`tensors` maps names to (dtype, array)."""
    header, data = {"__metadata__": {"format": "pt", "note": "kept"}}, bytearray()
    for name, (dtype, array) in tensors.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    path.write_bytes(safetensors_bytes(header, data))


def read_safetensors(path):
    """The header's bytes, and the tensors by name."""
    content = path.read_bytes()
    start = 8 + struct.unpack("<Q", content[:8])[0]
    tensors = {}
    for name, entry in json.loads(content[8:start]).items():
        if name != "__metadata__":
            first, end = entry["data_offsets"]
            values = np.frombuffer(content[start + first : start + end], DTYPES[entry["dtype"]])
            tensors[name] = values.reshape(entry["shape"])
    return content[:start], tensors


def labels_of(shape, groups, output_axis=0, input_axis=1):
    """Each element's group, by the definition of --groups."""
    positions = np.indices(shape)
    if groups in ("rows", "channels"):
        return positions[output_axis if groups == "rows" else input_axis]
    turned = np.moveaxis(np.empty(shape), output_axis, 0)
    row, column = np.indices(turned.reshape(len(turned), -1).shape)
    height, width = (len(turned), 1) if groups == "columns" else map(int, groups[6:].split("x"))
    labels = row // height * (column.max() // width + 1) + column // width
    return np.moveaxis(labels.reshape(turned.shape), 0, output_axis)


def norms_of(values, labels):
    return np.sqrt(np.bincount(labels.ravel(), values.astype(np.float64).ravel() ** 2))


def kept(norms, share):
    mask = np.ones(len(norms), bool)
    mask[np.argsort(norms, kind="stable")[: int(share * len(norms) + 0.5)]] = False
    return mask


def report_of(result):
    return {row["tensor"]: row for row in csv.DictReader(io.StringIO(result.stdout))}


def least_limit(refused, *args):
    """The --memory-limit that gpudist asks for, under which its tiles are the smallest."""
    message = refused("lasso", *args, "--memory-limit", 1)
    return message.split("; allow --memory-limit ")[1]


def random_tensors(shapes):
    """An array for each name, no two alike."""
    return {name: weights(*shape, seed=seed) for seed, (name, shape) in enumerate(shapes.items())}


def write_floats(path, tensors):
    write_safetensors(path, {name: ("F32", values) for name, values in tensors.items()})


def pruned_by_hand(tensors, layers):
    """`layers` maps a weight's name to its output axes, and then the names of its companions."""
    expected = dict(tensors)
    for name, (axes, *companions) in layers.items():
        shape, axes = tensors[name].shape, np.atleast_1d(axes)
        labels = np.ravel_multi_index(np.indices(shape)[axes], np.take(shape, axes))
        mask = kept(norms_of(tensors[name], labels), 0.5)
        expected[name] = np.where(mask[labels], tensors[name], np.float32(0))
        for other in companions:
            expected[other] = np.where(mask.reshape(tensors[other].shape), tensors[other], 0)
    return expected


def assert_same_tensors(found, expected):
    assert set(found) == set(expected)
    assert [name for name in expected if not np.array_equal(found[name], expected[name])] == []
