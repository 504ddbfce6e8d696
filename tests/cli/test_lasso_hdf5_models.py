"""Which tensors of a Keras or Caffe model gpudist lasso changes."""

import json

import h5py
import numpy as np
import pytest
from input_samples import write_hdf5
from lasso_samples import (
    PRUNE,
    assert_same_tensors,
    from_bfloat16,
    labels_of,
    least_limit,
    norms_of,
    pruned_by_hand,
    random_tensors,
    report_of,
    to_bfloat16,
    weights,
)
from numpy.testing import assert_allclose, assert_array_equal

BATCH_NORM = ("gamma", "beta", "moving_mean", "moving_variance")

# Each layer's class, group in a .weights.h5 file, sources and variables. Every width is 8, so that
# only the graph tells what follows what.
GRAPH = {
    "a": ("Conv2D", "conv2d", ["in"], {"kernel": (3, 3, 3, 8), "bias": (8,)}),
    "act": ("ReLU", "re_lu", ["a"], {}),
    "p": ("BatchNormalization", "batch_normalization", ["act"], dict.fromkeys(BATCH_NORM, (8,))),
    "b": ("DepthwiseConv2D", "depthwise_conv2d", ["p"], {"kernel": (3, 3, 8, 1)}),
    "c": ("Conv2DTranspose", "conv2d_transpose", ["b"], {"kernel": (3, 3, 8, 8), "bias": (8,)}),
    "sum": ("Add", "add", ["b", "c"], {}),
    "q": ("BatchNormalization", "batch_normalization_1", ["sum"], dict.fromkeys(BATCH_NORM, (8,))),
    "u": ("Dense", "dense", ["q"], {"kernel": (8, 8), "bias": (8,)}),
    "v": ("Dense", "dense_1", ["q"], {"kernel": (8, 8), "bias": (8,)}),
}
HIDDEN = {
    "a/kernel": (3, "a/bias", "p/gamma", "p/beta"),
    "b/kernel": ([2, 3],),
    "c/kernel": (2, "c/bias"),
}


def config(version):
    def inbound(sources):
        if version == 2:
            return [[[source, 0, 0, {}] for source in sources]]
        return [{"args": [{"config": {"keras_history": [source, 0, 0]}} for source in sources]}]

    layers = [{"class_name": "InputLayer", "config": {"name": "in"}, "inbound_nodes": []}]
    for name, (kind, _, sources, _) in GRAPH.items():
        layers.append(
            {"class_name": kind, "config": {"name": name}, "inbound_nodes": inbound(sources)}
        )
    outputs = [["u", 0, 0], ["v", 0, 0]]
    return json.dumps({"config": {"layers": layers, "output_layers": outputs}})


def write_keras3(path, tensors, **options):
    with h5py.File(write_hdf5(path, tensors, **options), "a") as file:
        file.create_group("vars")


def by_class(layers):
    """The tensors of a .weights.h5 file, from the shapes of each layer's variables."""
    return random_tensors(
        {
            f"layers/{layer}/vars/{at}": shape
            for layer, shapes in layers.items()
            for at, shape in enumerate(shapes)
        }
    )


def variables(layer, *numbers):
    return [f"layers/{layer}/vars/{number}" for number in numbers]


@pytest.fixture
def prune(gpudist, tmp_path, device):
    """Returns the tensors of the new model that have these names."""

    def run(names, *args):
        options = ("--out-model", "new.h5", "--device", device, *(args or PRUNE))
        gpudist("lasso", "--in", "m.h5", *options)
        with h5py.File(tmp_path / "new.h5") as file:
            return {name: file[name][()] for name in names}

    return run


@pytest.mark.parametrize("version", [2, 3])
def test_the_config_gives_the_graph(prune, tmp_path, version):
    paths, shapes = {}, {}
    for name, (_, group, _, parts) in GRAPH.items():
        for at, (part, shape) in enumerate(parts.items()):
            path = f"model_weights/{name}/{name}/{part}:0"
            paths[f"{name}/{part}"] = path if version == 2 else f"layers/{group}/vars/{at}"
            shapes[paths[f"{name}/{part}"]] = shape
    tensors = random_tensors(shapes)
    with h5py.File(write_hdf5(tmp_path / "m.h5", tensors), "a") as file:
        if version == 2:
            file.attrs["model_config"] = config(2)
        else:
            file.create_group("vars")
            (tmp_path / "config.json").write_text(config(3))
    hidden = {paths[k]: (axes, *map(paths.get, rest)) for k, (axes, *rest) in HIDDEN.items()}
    assert_same_tensors(prune(tensors), pruned_by_hand(tensors, hidden))
    first, new = paths["a/kernel"], prune(tensors, "--groups", "channels", "--prune", 0.5)
    assert {name for name in tensors if (new[name] != tensors[name]).any()} == set(hidden) - {first}


def test_a_chain_needs_no_config_and_ignores_another_models(prune, tmp_path):
    layers = {"conv2d": [(3, 3, 3, 8)], "conv2d_1": [(3, 3, 8, 12), (12,)]}
    layers |= {"batch_normalization": [(8,)] * 4, "batch_normalization_1": [(12,)] * 3}
    tensors = by_class(layers | {"dense": [(48, 6), (6,)], "dense_1": [(6, 6), (6,)]})
    write_keras3(tmp_path / "m.h5", tensors)
    (tmp_path / "config.json").write_text(config(3))
    # Without a gain, the mean has to go as well.
    second = (3, *variables("conv2d_1", 1), *variables("batch_normalization_1", 0, 1))
    hidden = {"layers/conv2d/vars/0": (3, *variables("batch_normalization", 0, 1))}
    hidden |= {"layers/conv2d_1/vars/0": second, "layers/dense/vars/0": (1, "layers/dense/vars/1")}
    assert_same_tensors(prune(tensors), pruned_by_hand(tensors, hidden))


def test_an_old_weights_file_gives_the_order(prune, tmp_path):
    shapes = {"z/z/kernel:0": (6, 8), "a/a/kernel:0": (8, 8)}
    tensors = random_tensors(shapes | {f"m/m/{part}:0": (8,) for part in BATCH_NORM})
    with h5py.File(write_hdf5(tmp_path / "m.h5", tensors), "a") as file:
        file.attrs["layer_names"] = np.array([b"z", b"m", b"a"])
    hidden = {"z/z/kernel:0": (1, "m/m/gamma:0", "m/m/beta:0")}
    assert_same_tensors(prune(tensors), pruned_by_hand(tensors, hidden))


@pytest.mark.parametrize("limit", ["1G", "4K"])
def test_depthwise_and_attention_layers_in_bfloat16(gpudist, prune, tmp_path, limit):
    layers = {"depthwise_conv2d": [(3, 3, 6, 1), (6,)], "depthwise_conv2d_1": [(3, 3, 6, 2), (12,)]}
    layers["multi_head_attention/query_dense"] = [(12, 2, 4), (2, 4)]
    layers["multi_head_attention/output_dense"] = [(2, 4, 12), (12,)]
    axes = [[2, 3], [2, 3], [1, 2], 2]
    hidden = {
        f"layers/{name}/vars/0": (axis, f"layers/{name}/vars/1")
        for name, axis in zip(layers, axes, strict=True)
    }
    bits = {name: to_bfloat16(values) for name, values in by_class(layers).items()}
    write_keras3(tmp_path / "m.h5", {name: values.view("V2") for name, values in bits.items()})
    new = prune(bits, *PRUNE, "--memory-limit", limit)
    expected = pruned_by_hand({k: from_bfloat16(v) for k, v in bits.items()}, hidden)
    assert_same_tensors({k: from_bfloat16(v.view("u2")) for k, v in new.items()}, expected)
    report = report_of(gpudist("lasso", "--in", "m.h5", "--groups", "rows", "--report"))
    assert [row["groups"] for row in report.values()] == ["6", "12", "12", "8"]


@pytest.mark.parametrize("groups", ["rows", "columns", "channels", "block:2x7"])
def test_tiles_may_end_anywhere_in_a_kernel(gpudist, refused, tmp_path, device, groups):
    name, kernel = "layers/conv2d/vars/0", weights(3, 5, 70, 6)
    write_keras3(tmp_path / "m.h5", {name: kernel}, compression="gzip")
    labels = labels_of(kernel.shape, groups, 3, 2)
    norms = norms_of(kernel, labels)
    options = ("--groups", groups, "--select", "*", "--prox", "--broadcast", "--device", device)
    options += ("--in", "m.h5", "--out", "r.h5", "--out-model", "new.h5")
    least = int(least_limit(refused, *options).removesuffix("K"))
    for limit in (least, 2 * least + 3, 2 * least + 50, 10**6):
        gpudist("lasso", *options, "--memory-limit", f"{limit}K")
        with h5py.File(tmp_path / "r.h5") as result, h5py.File(tmp_path / "new.h5") as new:
            assert_allclose(result[name]["broadcast"], norms[labels], rtol=1e-6)
            assert_allclose(new[name], kernel * np.maximum(0, 1 - 1 / norms)[labels], atol=1e-6)
            assert_array_equal(result[name]["weights"], new[name])


def test_caffe_has_its_batch_normalisation_in_two_layers(prune, tmp_path):
    layers = {"conv1": [(8, 3, 3, 3), (8,)], "res2a_branch1": [(8, 8, 1, 1)]}
    for name in ("_conv1", "2a_branch1"):
        layers |= {f"bn{name}": [(8,), (8,), (1,)], f"scale{name}": [(8,), (8,)]}
    layers |= {"fc6": [(12, 32), (12,)], "fc7": [(12, 12), (12,)]}
    tensors = random_tensors(
        {f"data/{k}/{at}": shape for k, shapes in layers.items() for at, shape in enumerate(shapes)}
    )
    write_hdf5(tmp_path / "m.h5", tensors)
    hidden = {
        "data/conv1/0": (0, "data/conv1/1", "data/scale_conv1/0", "data/scale_conv1/1"),
        "data/res2a_branch1/0": (0, "data/scale2a_branch1/0", "data/scale2a_branch1/1"),
        "data/fc6/0": (0, "data/fc6/1"),
    }
    assert_same_tensors(prune(tensors), pruned_by_hand(tensors, hidden))


def test_many_small_layers_stay_within_the_memory_limit(peak_memory, tmp_path):
    write_keras3(tmp_path / "m.h5", by_class({f"dense_{at}": [(4, 4)] for at in range(4000)}))
    options = ("--out", "r.h5", "--out-model", "new.h5", "--memory-limit", "64M", "-q")
    assert peak_memory("lasso", "--in", "m.h5", *PRUNE, *options) < 64 * 2**20
