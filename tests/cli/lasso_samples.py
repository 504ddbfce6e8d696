"""Weight files for the lasso tests, and what NumPy makes of them."""

import json
import struct

import numpy as np

DTYPES = {"F16": "<f2", "BF16": "<u2", "F32": "<f4", "F64": "<f8", "I64": "<i8", "F8_E4M3": "u1"}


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
    header, data = {"__metadata__": {"format": "pt", "note": "kept"}}, b""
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
