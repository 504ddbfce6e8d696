"""gpudist lasso on checkpoints as they are published: in shards, quantised, masked, or foreign."""

import json
import signal
import subprocess
import zipfile

import numpy as np
import pytest
from lasso_samples import (
    PRUNE,
    assert_same_tensors,
    kept,
    pruned_by_hand,
    random_tensors,
    read_safetensors,
    report_of,
    weights,
    write_floats,
    write_safetensors,
)
from model_samples import LAYOUTS
from numpy.testing import assert_allclose, assert_array_equal

INDEX = "model.safetensors.index.json"
LAYER = "layers.0.mlp.up_proj"


def write_shards(folder, tensors, count):
    """Deals the tensors out in turn, so that layers and their biases lie apart."""
    folder.mkdir()
    shard_of = {name: f"model-{at % count}.safetensors" for at, name in enumerate(tensors)}
    for shard in set(shard_of.values()):
        write_floats(folder / shard, {k: v for k, v in tensors.items() if shard_of[k] == shard})
    (folder / INDEX).write_text(json.dumps({"metadata": {}, "weight_map": shard_of}))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def shards(tmp_path):
    tensors = random_tensors(LAYOUTS["resnet"].shapes)
    write_shards(tmp_path / "m", tensors, 3)
    for name in ("config.json", "tokenizer.json", "notes.json", "pytorch_model.bin"):
        (tmp_path / "m" / name).write_text("{}")
    return tensors


@pytest.mark.parametrize(("source", "target"), [("m", "new"), (f"m/{INDEX}", "new/"), ("m/", "e")])
def test_shards_are_one_model(gpudist, shards, tmp_path, device, source, target):
    (tmp_path / "e").mkdir()
    (tmp_path / "m").chmod(0o700)
    gpudist("lasso", "--in", source, *PRUNE, "--out-model", target, "--device", device)
    folder, found = tmp_path / target, {}
    for path in folder.glob("*.safetensors"):
        header, tensors = read_safetensors(path)
        assert header == read_safetensors(tmp_path / "m" / path.name)[0]
        found |= tensors
    assert_same_tensors(found, pruned_by_hand(shards, LAYOUTS["resnet"].hidden))
    others = {path.name for path in folder.iterdir() if path.suffix != ".safetensors"}
    assert others == {INDEX, "config.json", "tokenizer.json"}
    assert folder.stat().st_mode & 0o777 == 0o700
    assert "fc.weight" in gpudist("info", target).stdout


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--in m --out-model m --overwrite", "not empty"),
        ("--in m --out-model m/notes.json --overwrite", "taken by a file"),
        ("--in m --out-model no/new", "folder does not exist"),
        ("--in m --out-model m/model-1.safetensors --overwrite", "also an input"),
        ("--in m --out-model r.h5 --out r.h5", "both name r.h5"),
        ("--in m/model-0.safetensors --out-model new", f"give --in m/{INDEX}"),
        ("--in m/notes.json --out-model new", "no valid weight_map"),
        ("--in . --out-model new", "no model in safetensors"),
    ],
)
@pytest.mark.usefixtures("shards")
def test_a_folder_replaces_nothing(refused, tmp_path, options, words):
    before = contents(tmp_path)
    assert words in refused("lasso", *PRUNE, *options.split())
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"extra": "model-9.safetensors"}, "cannot open m/model-9.safetensors"),
        ({"extra": "model-1.safetensors"}, "which lacks it"),
        ({"extra": "../m/model-1.safetensors"}, "no file in its own folder"),
        ({"extra": "pytorch_model.bin"}, "must be a safetensors file"),
        ({"fc.bias": "copy"}, "is in both"),
        ({"fc.bias": 3}, "no valid weight_map"),
    ],
)
def test_an_index_that_lies_is_refused(refused, shards, tmp_path, entry, words):
    write_floats(tmp_path / "m/copy", {"fc.bias": shards["fc.bias"]})
    index = json.loads((tmp_path / "m" / INDEX).read_text())
    (tmp_path / "m" / INDEX).write_text(json.dumps({"weight_map": index["weight_map"] | entry}))
    assert words in refused("lasso", "--in", "m")


def test_a_run_that_fails_or_is_stopped_leaves_no_folder(program, refused, tmp_path):
    tensors = {f"layers.{at}.attn.q_proj.weight": weights(512, 2) for at in range(80)}
    write_shards(tmp_path / "m", tensors, 80)
    write_shards(tmp_path / "nan", tensors | {"z.weight": weights(2, 2) * np.nan}, 2)
    before = contents(tmp_path)
    options = (*PRUNE, "--out-model", "new")
    assert "NaN" in refused("lasso", "--in", "nan", *options, "--out", "r.csv")
    # The norms do not fit in the pipe, so the run cannot end before they are read.
    command = [program, "lasso", "--in", "m", *map(str, options)]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as run:
        run.stdout.read(1000)
        assert len(list(tmp_path.glob(".*.tmp/.model-*"))) == 80
        run.terminate()
        assert run.wait() == -signal.SIGTERM
    assert contents(tmp_path) == before


def decode(dtype, codes):
    if dtype == "I8":
        return codes.astype(float)
    bits, bias = (3, 7) if dtype == "F8_E4M3" else (2, 15)
    exponent, fraction = (codes.astype(int) & 127) >> bits, codes % 2**bits / 2**bits
    magnitude = np.where(exponent > 0, 1 + fraction, 2 * fraction) * 2.0 ** (exponent - bias)
    return np.where(codes < 128, magnitude, -magnitude)


@pytest.mark.parametrize(
    ("dtype", "name", "scales", "block", "config"),
    [
        ("F8_E4M3", "weight_scale_inv", (2, 3), (128, 128), False),
        ("F8_E4M3", "weight_scale_inv", (2, 3), (100, 110), True),
        ("F8_E4M3", "weight_scale", (), (192, 300), False),
        ("F8_E5M2", "weight_scale", (192, 1), (1, 300), False),
        ("I8", "scales", (192,), (1, 300), False),
        ("I8", "weight_scale", (192, 10), (1, 30), False),
    ],
)
def test_quantised_weights_count_at_their_true_values(
    gpudist, refused, tmp_path, device, dtype, name, scales, block, config
):
    random = np.random.default_rng(0)
    codes = random.integers(0, 124, (192, 300)) + 128 * random.integers(0, 2, (192, 300))
    codes = codes.astype(np.uint8).view(np.int8 if dtype == "I8" else np.uint8)
    scale = np.asarray(random.uniform(0.1, 9, scales), np.float32)
    tensors = {f"{LAYER}.weight": (dtype, codes), f"{LAYER}.{name}": ("F32", scale)}
    write_safetensors(tmp_path / "m.st", tensors | {f"{LAYER}.input_scale": ("F32", weights(1))})
    if config:
        settings = {"quantization_config": {"weight_block_size": block}}
        (tmp_path / "config.json").write_text(json.dumps(settings))
    factors = np.kron(scale.reshape(-(-192 // block[0]), -1), np.ones(block))[:192, :300]
    norms = np.linalg.norm(decode(dtype, codes) * factors, axis=1)

    options = ("--out-model", "new.st", "--memory-limit", "200K", "--device", device)
    lines = gpudist("lasso", "--in", "m.st", *PRUNE, *options).stdout.split()
    assert_allclose([float(line.split(",")[2]) for line in lines[1:]], norms, rtol=1e-6)
    new = read_safetensors(tmp_path / "new.st")[1]
    assert_array_equal(new[f"{LAYER}.weight"], codes * kept(norms, 0.5)[:, None])
    assert_array_equal(new[f"{LAYER}.{name}"], scale)
    assert "cannot hold shrunk" in refused(
        "lasso", "--in", "m.st", "--prox", "--groups=rows", *options
    )


@pytest.mark.parametrize(
    "parts",
    [
        {"qweight": ("I32", (2, 8)), "qzeros": ("I32", (1, 1)), "scales": ("F32", (1, 8))},
        {"weight": ("U8", (64, 1)), "weight.absmax": ("F32", (2,))},
        {"weight": ("I8", (8, 8)), "SCB": ("F32", (8,))},
        {"weight": ("I8", (8, 8)), "weight_scale": ("F32", (8, 1)), "zero_point": ("I8", (8, 1))},
        {"weight": ("F8_E4M3", (8, 8)), "weight_scale_inv": ("F32", (3, 3))},
        {"weight": ("F8_E4M3", (8, 8)), "weight_scale": ("U8", (8, 1))},
    ],
)
def test_other_quantisations_are_refused(gpudist, refused, tmp_path, parts):
    types = {"I32": "i4", "F32": "f4"}
    tensors = {
        f"{LAYER}.{name}": (dtype, np.ones(shape, types.get(dtype, "u1")))
        for name, (dtype, shape) in parts.items()
    }
    write_safetensors(tmp_path / "m.st", tensors | {"lm_head.weight": ("F32", weights(4, 8))})
    assert "cannot decode" in refused("lasso", "--in", "m.st", "--report")
    report = report_of(gpudist("lasso", "--in", "m.st", "--report", "--exclude", f"{LAYER}.*"))
    assert list(report) == ["lm_head.weight"]


@pytest.mark.parametrize("dtype", ["F32", "BOOL"])
def test_a_masked_weight_is_its_product(gpudist, tmp_path, device, dtype):
    original, mask = weights(8, 6), weights(8, 6, seed=1) > 0
    tensors = {f"{LAYER}.weight_orig": ("F32", original), f"{LAYER}.bias": ("F32", weights(8))}
    tensors[f"{LAYER}.weight_mask"] = (dtype, mask.astype("f4" if dtype == "F32" else "?"))
    write_safetensors(tmp_path / "m.st", tensors)
    options = ("--out-model", "new.st", "--report", "--select", "*.weight", "--device", device)
    (row,) = report_of(gpudist("lasso", "--in", "m.st", *PRUNE, *options)).values()
    norms = np.linalg.norm(original * mask, axis=1)
    assert_allclose(
        [float(row["penalty"]), int(row["zero_elements"])], [norms.sum(), (~mask).sum()], 1e-6
    )
    new, alive = read_safetensors(tmp_path / "new.st")[1], kept(norms, 0.5)
    assert_array_equal(new[f"{LAYER}.weight_orig"], original * (alive[:, None] | ~mask))
    assert_array_equal(new[f"{LAYER}.weight_mask"], mask)
    assert_array_equal(new[f"{LAYER}.bias"], weights(8) * alive)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("m.bin", "m/data.pkl", "torch.load(sys.argv[1]"),
        ("my m.keras", "metadata.json", "unzip 'my m.keras' -d 'my m.keras.unzipped'"),
        ("m.pth", b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20", "if you trust it, convert"),
        ("m.onnx", b"\x08\x09\x12\x07pytorch", "onnx.load(sys.argv[1])"),
        ("m.gguf", b"GGUF\x03\0\0\0", "gguf.dequantize("),
    ],
)
def test_other_formats_get_a_command_that_converts(
    gpudist, refused, tmp_path, name, content, words
):
    if isinstance(content, bytes):
        (tmp_path / name).write_bytes(content)
    else:
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr(content, "")
    assert words in refused("lasso", "--in", name)
    assert words in gpudist("info", name).stdout


def test_many_small_tensors_stay_within_the_memory_limit(peak_memory, refused, tmp_path):
    names = [f"model.layers.{at // 4}.mlp.fc{at % 4}.weight" for at in range(10_000)]
    write_floats(tmp_path / "m.st", dict.fromkeys(names, weights(4, 4)))
    assert "the 10000 tensors of m.st" in refused("lasso", "--in", "m.st", "--memory-limit", "4M")
    options = ("--out", "r.h5", "--out-model", "new.st", "--memory-limit", "64M", "-q")
    assert peak_memory("lasso", "--in", "m.st", *PRUNE, *options) < 64 * 2**20


def test_large_tensors_stay_within_the_memory_limit(peak_memory, tmp_path):
    sizes = [(32000, 300), (800, 11008), (11008, 1024), (2100, 4096)] * 2
    shapes = {f"layers.{at}.mlp.up_proj.weight": size for at, size in enumerate(sizes)}
    write_floats(tmp_path / "m.st", {name: np.ones(shapes[name], "f4") for name in shapes})
    options = ("--groups", "rows", "--out", "r.csv", "--memory-limit", "64M", "-q")
    assert peak_memory("lasso", "--in", "m.st", *options) < 64 * 2**20
