"""gpudist lasso on whole models."""

import json
import shlex
import struct

import h5py
import numpy as np
import pytest
from input_samples import write_hdf5
from lasso_samples import (
    PRUNE,
    from_bfloat16,
    kept,
    labels_of,
    norms_of,
    read_safetensors,
    report_of,
    safetensors_bytes,
    to_bfloat16,
    weights,
    write_safetensors,
)
from numpy.testing import assert_allclose, assert_array_equal

MODEL = {
    "head.weight": ("F64", weights(10, 6, dtype=np.float64)),
    "conv.weight": ("F32", weights(8, 3, 3, 3)),
    "conv.bias": ("F32", weights(8)),
    "scales": ("F8_E4M3", np.arange(9, dtype=np.uint8).reshape(3, 3)),
    "block.half": ("F16", weights(12, 5, dtype=np.float16)),
    "block.brain": ("BF16", to_bfloat16(weights(9, 7))),
    "positions": ("I64", np.arange(6).reshape(2, 3)),
    "unused": ("F32", weights(0, 4)),
}
TREATED = ["block.brain", "block.half", "conv.weight", "head.weight"]


def values_of(array):
    return from_bfloat16(array) if array.dtype == np.uint16 else array


def without_small_rows(array, axis=0):
    labels = labels_of(array.shape, "rows", axis)
    mask = kept(norms_of(values_of(array), labels), 0.5)
    return np.where(mask[labels], array, 0).astype(array.dtype)


@pytest.fixture
def model(tmp_path):
    write_safetensors(tmp_path / "model.safetensors", MODEL)
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize("limit", ["1G", "1K"])
def test_pruning_changes_nothing_but_the_smallest_rows(gpudist, model, tmp_path, device, limit):
    options = ("--device", device, "--memory-limit", limit, "--out", "r.h5", "--select", "*")
    gpudist("lasso", "--in", model, *PRUNE, "--out-model", "new.safetensors", *options)
    header, tensors = read_safetensors(tmp_path / "new.safetensors")
    assert header == read_safetensors(model)[0]
    with h5py.File(tmp_path / "r.h5") as result:
        assert set(result) == {*TREATED, "penalty", "timings"}
        assert_allclose(result["penalty"], sum(result[name]["penalty"][()] for name in TREATED))
        for name, (_, old) in MODEL.items():
            expected = without_small_rows(old) if name in TREATED else old
            if name == "conv.bias":
                expected = np.where(result["conv.weight/mask"], old, 0)
            assert tensors[name].tobytes() == expected.tobytes(), name
            if name in TREATED:
                assert_array_equal(result[name]["weights"], values_of(expected))


def test_report(gpudist, model):
    options = ("--groups", "channels", "--report", "--zero-below", 2.5, "--lambda", 2)
    report = report_of(gpudist("lasso", "--in", model, *options))
    assert list(report) == TREATED
    assert (report["conv.weight"]["shape"], report["block.brain"]["type"]) == (
        "8x3x3x3",
        "bfloat16",
    )
    for name, row in report.items():
        w = values_of(MODEL[name][1])
        norms = norms_of(w, labels_of(w.shape, "channels"))
        counts = [len(norms), (norms < 2.5).sum(), w.size, (abs(w) < 2.5).sum()]
        expected = [*counts, *np.quantile(norms, [0, 0.25, 0.5, 0.75, 1]), 2 * norms.sum()]
        assert_allclose([float(cell) for cell in list(row.values())[3:]], expected, rtol=1e-12)


def test_select_and_csv(gpudist, refused, model):
    lines = gpudist("lasso", "--in", model, "--select", "block.*").stdout.splitlines()
    assert lines[0] == "tensor,group,norm"
    assert [line.split(",")[0] for line in lines[1:]] == ["block.brain"] * 7 + ["block.half"] * 5
    assert len(gpudist("lasso", "--in", model, "--select", "conv*", *PRUNE).stdout.split()) == 8
    assert "such as block.brain" in refused("lasso", "--in", model, "--select", "conv")
    assert "--out-model" in refused("lasso", "--in", model, *PRUNE, "--select", "*")


def test_info_lists_the_tensors_and_a_command_that_runs(gpudist, model):
    text = gpudist("info", model).stdout
    assert all(words in text for words in ("safetensors file", "9 x 7 bfloat16", "3 x 3 F8_E4M3"))
    (command,) = (line for line in text.splitlines() if "gpudist lasso" in line)
    assert list(report_of(gpudist(*shlex.split(command)[1:]))) == TREATED


def test_a_caffe_model_keeps_its_types_filters_and_attributes(gpudist, tmp_path):
    blobs = {"data/conv1/0": weights(6, 2, 3, 3, dtype=">f4"), "data/conv1/1": weights(6)}
    blobs |= {"data/fc/0": weights(4, 9, dtype=np.float16), "diff/fc/0": weights(4, 9)}
    with h5py.File(write_hdf5(tmp_path / "m.h5", blobs, compression="gzip"), "a") as file:
        file["data/conv1/0"].attrs["note"] = "kept"
    options = ("--select", "*", "--exclude", "*/1", "--memory-limit", "1K")
    gpudist("lasso", "--in", "m.h5", *PRUNE, "--out-model", "new.h5", *options)
    with h5py.File(tmp_path / "new.h5") as file:
        assert file["data/conv1/0"].attrs["note"] == "kept"
        for name, old in blobs.items():
            changes = name in ("data/conv1/0", "data/fc/0")
            assert_array_equal(file[name][()], without_small_rows(old) if changes else old)
            assert (file[name].dtype, file[name].compression) == (old.dtype, "gzip")


@pytest.mark.parametrize(
    "axes",
    [
        {
            "layers/conv2d/vars/0": -1,
            "layers/conv2d_transpose_1/vars/0": -2,
            "optimizer/vars/2": None,
        },
        {
            "model_weights/down/net/down/kernel": -1,
            "model_weights/up/net/up/kernel": -2,
            "optimizer_weights/adam/net_down_kernel_momentum": None,
        },
    ],
)
def test_keras_files_have_their_own_axes(gpudist, tmp_path, axes):
    kernel = weights(3, 3, 4, 6)
    with h5py.File(write_hdf5(tmp_path / "m.h5", dict.fromkeys(axes, kernel)), "a") as file:
        if "layers" in file:
            file.create_group("vars")
        else:
            kinds = {"down": "Conv2D", "up": "Conv2DTranspose"}
            layers = [{"class_name": kinds[name], "config": {"name": name}} for name in kinds]
            file.attrs["model_config"] = json.dumps({"config": {"layers": layers}})
    options = ("--select", "*", "--out-model", "new.h5", "--out", "m.h5:/result")
    gpudist("lasso", "--in", "m.h5", *PRUNE, *options)
    with h5py.File(tmp_path / "new.h5") as file, h5py.File(tmp_path / "m.h5") as old:
        for name, axis in axes.items():
            assert_array_equal(file[name], without_small_rows(kernel, axis) if axis else kernel)
            assert (name in old["result"]) == (axis is not None)
    report = report_of(gpudist("lasso", "--in", "m.h5", *PRUNE[:2], "--report", "--output-axis", 0))
    assert [row["groups"] for row in report.values()] == ["3", "3"]


def entry(shape=(2, 2), offsets=(0, 16), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (safetensors_bytes({"w": entry()}, bytes(12)), "w ends at byte 16"),
        (safetensors_bytes({"w": entry()}, bytes(20)), "its last 4 bytes"),
        (safetensors_bytes({"w": entry(shape=(2, 3))}, bytes(16)), "takes 24 bytes"),
        (safetensors_bytes({"w": entry(shape=(2**40, 2**40))}, bytes(16)), "claims the shape"),
        (safetensors_bytes({"w": entry(shape=(-2, -2))}, bytes(16)), "no valid shape"),
        (safetensors_bytes({"w": entry(offsets=(16, 0))}, bytes(16)), "no valid data_offsets"),
        (safetensors_bytes({"w": entry(offsets=(0, 2**64 - 1))}, bytes(16)), "data_offsets"),
        (safetensors_bytes({"w": entry(offsets=(4, 20))}, bytes(20)), "the bytes before w"),
        (safetensors_bytes({"v": entry(), "w": entry(offsets=(8, 24))}, bytes(24)), "overlaps"),
        (safetensors_bytes({"w": entry(dtype=4)}, bytes(16)), "w has no dtype"),
        (safetensors_bytes({"w": 3}, b""), "w has no dtype"),
        (safetensors_bytes({"w": entry(dtype="I32")}, bytes(16)), "no floating-point tensor"),
        (struct.pack("<Q", 2**64 - 1) + b'{"w": 1}', "claims a header of"),
        (struct.pack("<Q", 5) + b'{"w": 1}', "not a JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_header_that_lies_is_refused(refused, tmp_path, content, words):
    (tmp_path / "m.safetensors").write_bytes(content)
    message = refused("lasso", "--in", "m.safetensors", *PRUNE, "--out-model", "new.safetensors")
    assert "m.safetensors" in message
    assert words in message
    assert [path.name for path in tmp_path.iterdir()] == ["m.safetensors"]


def test_no_model_file_is_harmed(refused, model, tmp_path):
    good = weights(4, 4)
    write_safetensors(tmp_path / "nan.st", {"a": ("F32", good), "b": ("F32", good * np.nan)})
    write_hdf5(tmp_path / "lzf.h5", {"w": good}, compression="lzf")
    write_hdf5(tmp_path / "far.h5", {"w": good})
    with h5py.File(tmp_path / "linked.h5", "w") as file:
        file["w"] = h5py.ExternalLink("far.h5", "/w")
    with h5py.File(tmp_path / "virtual.h5", "w") as file:
        layout = h5py.VirtualLayout(good.shape, good.dtype)
        layout[:] = h5py.VirtualSource("far.h5", "w", good.shape)
        file.create_virtual_dataset("w", layout)
    (tmp_path / "alias").symlink_to(model)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    for source, words in [
        (model, "it is also an input"),
        ("nan.st", "nan.st: b, row 0"),
        ("lzf.h5", "gzip or uncompressed"),
        ("linked.h5", "lie in another file"),
        ("virtual.h5", "lie in another file"),
    ]:
        options = [
            *PRUNE,
            "--select",
            "*",
            "--follow-external",
            "--overwrite",
            "--out-model",
            "alias",
        ]
        assert words in refused("lasso", "--in", source, *options)
    assert "--prox or --prune" in refused("lasso", "--in", model, "--out-model", "new")
    options = (*PRUNE, "--select", "*", "--out-model", "r.h5", "--out", "r.h5")
    assert "both name r.h5" in refused("lasso", "--in", model, *options)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
