#!/usr/bin/env python3
"""Checks `gpudist lasso --groups rows --prune` against Keras 3, in each of its file formats.

Needs the packages of scripts/requirements/models.txt.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

os.environ.setdefault("KERAS_BACKEND", "torch")
import keras

# For each hidden layer, the output axes of its kernel and the normalisation that follows it.
HIDDEN = {
    "first": ((3,), "first_norm"),
    "second": ((2, 3), "second_norm"),
    "third": ((2,), None),
    "query": ((1, 2), None),
    "key": ((1, 2), None),
    "value": ((1, 2), None),
    "attention_output": ((2,), None),
    "fourth": ((1,), None),
}


def build(dtype: str) -> Any:
    keras.config.set_dtype_policy(dtype)
    layers = keras.layers
    x = picture = keras.Input((8, 8, 3))
    for layer in (
        layers.Conv2D(16, 3, name="first"),
        layers.BatchNormalization(name="first_norm"),
        layers.DepthwiseConv2D(3, depth_multiplier=2, use_bias=False, name="second"),
        layers.BatchNormalization(name="second_norm"),
        layers.Conv2DTranspose(32, 2, strides=2, name="third"),
        layers.Reshape((64, 32)),
    ):
        x = layer(x)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 8)(x, x))
    x = layers.Dense(32, name="fourth")(layers.GlobalAveragePooling1D()(x))
    return keras.Model(picture, layers.Dense(10, name="last")(x))


def values_of(model: Any) -> dict[str, Any]:
    """By the innermost layer's name and the variable's."""
    return {
        "/".join(weight.path.split("/")[-2:]): np.array(weight.numpy(), np.float64)
        for weight in model.weights
    }


def prune(values: dict[str, Any]) -> None:
    for name, (axes, norm) in HIDDEN.items():
        kernel = values[f"{name}/kernel"]
        others = tuple(axis for axis in range(kernel.ndim) if axis not in axes)
        squares = np.square(kernel).sum(others, keepdims=True)
        alive = squares > np.quantile(squares, 0.25)
        kernel *= alive
        for vector in {f"{name}/bias", f"{norm}/gamma", f"{norm}/beta"} & set(values):
            values[vector] *= alive.reshape(values[vector].shape)


def check(program: str, dtype: str, ending: str, scratch: Path) -> list[str]:
    model = build(dtype)
    for weight in model.weights:
        weight.assign(keras.random.uniform(weight.shape, 0.1, 1))
    saved = scratch / f"model{ending}"
    (model.save_weights if ending == ".weights.h5" else model.save)(saved)
    if ending == ".keras":
        zipfile.ZipFile(saved).extractall(scratch)
        saved = scratch / "model.weights.h5"
    pruned = saved.with_name(f"pruned_{saved.name}")
    options = ["--groups", "rows", "--prune", "0.25", "--out-model", str(pruned), "-q"]
    command = [program, "lasso", "--in", str(saved), *options]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    expected = values_of(model)
    prune(expected)
    model.load_weights(pruned)
    found = values_of(model)
    return [name for name in expected if not np.array_equal(found[name], expected[name])]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=os.environ.get("GPUDIST_PROGRAM", "build/gpudist"))
    program = parser.parse_args().program
    keras.utils.set_random_seed(0)
    status = 0
    endings = (".keras", ".weights.h5", ".h5")
    # Keras cannot load the bfloat16 of its own .h5 files.
    for dtype, loadable in (("float32", endings), ("bfloat16", endings[:2])):
        for ending in loadable:
            with tempfile.TemporaryDirectory() as scratch:
                faults = check(program, dtype, ending, Path(scratch))
            print(f"{dtype} {ending}: {'WRONG' if faults else 'right'}", *faults, sep="\n  ")
            status |= bool(faults)
    return status


if __name__ == "__main__":
    sys.exit(main())
