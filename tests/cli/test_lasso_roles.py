"""Which tensors of a PyTorch model gpudist lasso changes, and along which axis."""

import json

import h5py
import numpy as np
import pytest
from lasso_samples import (
    PRUNE,
    assert_same_tensors,
    pruned_by_hand,
    random_tensors,
    read_safetensors,
    report_of,
    to_bfloat16,
    write_floats,
    write_safetensors,
)
from model_samples import LAYOUTS, Layout
from numpy.testing import assert_array_equal


@pytest.fixture
def save(tmp_path):
    def write(layout):
        tensors = random_tensors(layout.shapes)
        write_floats(tmp_path / "m.st", tensors)
        return tensors

    return write


@pytest.fixture
def change(gpudist, tmp_path):
    """Returns the new model's tensors, and the summary."""

    def run(*args):
        summary = gpudist("lasso", "--in", "m.st", "--out-model", "new.st", *args).stderr
        return read_safetensors(tmp_path / "new.st")[1], summary

    return run


def changed(old, new):
    return {name for name in old if not np.array_equal(old[name], new[name])}


@pytest.mark.parametrize("name", LAYOUTS)
def test_hidden_filters_are_silenced_and_nothing_else_changes(save, change, device, name):
    tensors = save(LAYOUTS[name])
    new, _ = change(*PRUNE, "--device", device)
    assert_same_tensors(new, pruned_by_hand(tensors, LAYOUTS[name].hidden))


def test_what_is_left_alone_is_counted_and_still_described(gpudist, save, change, tmp_path):
    save(LAYOUTS["gpt2"])
    _, summary = change(*PRUNE, "--out", "r.h5")
    assert "72 pruned in 8 tensors" in summary
    assert summary.endswith("; left alone: 2 embeddings, 2 masks\n")
    with h5py.File(tmp_path / "r.h5") as result:
        assert set(result["transformer.wte.weight"]) == {"norms", "penalty"}
        assert "weights" in result["transformer.h.0.mlp.c_fc.weight"]
    report = report_of(gpudist("lasso", "--in", "m.st", "--groups", "rows", "--report"))
    assert set(report) - set(LAYOUTS["gpt2"].hidden) == {
        "transformer.wte.weight",
        "transformer.wpe.weight",
    }
    save(LAYOUTS["pre_activation"])
    assert "1 output head, 2 batch normalisations after no known layer" in change(*PRUNE)[1]


@pytest.mark.parametrize(
    ("name", "groups", "first"),
    [
        ("resnet", "channels", {"conv1.weight"}),
        ("resnet", "columns", set()),
        ("mobilenet", "channels", {"conv_stem.weight"}),
        ("vision_transformer", "channels", {"patch_embed.proj.weight"}),
        ("autoencoder", "columns", {"encoder.0.weight"}),
        ("llama", "channels", set()),
    ],
)
def test_the_input_stays(save, change, device, name, groups, first):
    tensors = save(LAYOUTS[name])
    new, summary = change("--groups", groups, "--prune", 0.5, "--device", device)
    assert changed(tensors, new) == set(LAYOUTS[name].hidden) - first
    assert ("1 first layer" in summary) == bool(first)
    assert all(values.any() for values in new.values())


def test_rows_that_shrink_to_nothing_are_silenced(save, change, device):
    tensors = save(LAYOUTS["gpt2"])
    options = ("--groups", "rows", "--prox", "--lambda", 2.2, "--l1", 0.1, "--device", device)
    new, summary = change(*options, "--memory-limit", "4K")
    count = sum((new[name] != tensors[name]).sum() for name in LAYOUTS["gpt2"].hidden)
    assert f"{count} of 1536 weights changed" in summary
    alive = new["transformer.h.0.mlp.c_fc.weight"].any(axis=0)
    assert 0 < alive.sum() < len(alive)
    for name, (_, bias) in LAYOUTS["gpt2"].hidden.items():
        assert_array_equal(new[bias], tensors[bias] * new[name].any(axis=0))


def test_a_step_that_rounding_undoes_shows_in_the_summary(change, tmp_path, device):
    values = to_bfloat16(np.array([[1, -1, 0], [2**-12, 0, 0]], np.float32))
    write_safetensors(tmp_path / "m.st", {"attn.q_proj.weight": ("BF16", values)})
    for strength, count in ((1e-9, 0), (1e-4, 1), (0.1, 3)):
        options = ("--groups", "rows", "--prox", "--lambda", strength, "--device", device)
        new, summary = change(*options)
        assert (new["attn.q_proj.weight"] != values).sum() == count
        assert f"{count} of 6 weights changed" in summary


def test_a_bias_in_thirds_goes_with_its_rows(save, change):
    layout = Layout().layer("attn.qkv", 24, 8).tensor("attn.q_bias", 8).tensor("attn.v_bias", 8)
    tensors = save(layout)
    new, _ = change(*PRUNE)
    alive = new["attn.qkv.weight"].any(axis=1)
    assert_array_equal(new["attn.q_bias"], tensors["attn.q_bias"] * alive[:8])
    assert_array_equal(new["attn.v_bias"], tensors["attn.v_bias"] * alive[16:])


def test_a_batch_normalisation_that_onnx_has_folded_is_a_bias(save, change):
    layout = Layout().layer("conv1", 8, 3, 3, 3).tensor("conv1.weight_bias", 8).fixed("head", 9, 8)
    tensors = save(layout)
    expected = pruned_by_hand(tensors, {"conv1.weight": (0, "conv1.weight_bias")})
    assert_same_tensors(change(*PRUNE)[0], expected)


def test_select_and_exclude_may_be_repeated(save, change):
    tensors, hidden = save(LAYOUTS["resnet"]), LAYOUTS["resnet"].hidden
    options = ("--select", "fc.*", "--select", "layer1*", "--exclude", "*.conv2.*")
    new, _ = change(*PRUNE, *options, "--exclude", "*.bn1.bias")
    layers = {"fc.weight": (0, "fc.bias"), "layer1.0.conv1.weight": (0, "layer1.0.bn1.weight")}
    assert_same_tensors(new, pruned_by_hand(tensors, layers))
    new, _ = change(*PRUNE, "--exclude", "layer*")
    assert_same_tensors(new, pruned_by_hand(tensors, {"conv1.weight": hidden["conv1.weight"]}))


def test_select_takes_a_tensor_in_doubt_along_the_axis_given(save, change):
    tensors = save(LAYOUTS["unet"])
    new, _ = change(*PRUNE, "--select", "up.weight", "--output-axis", 1)
    assert_same_tensors(new, pruned_by_hand(tensors, {"up.weight": (1, "up.bias")}))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--select", "*.attn.bias"), "is 'mask'"),
        (("--select", "*c_fc.weight", "--select", "typo"), "--select 'typo' matches no"),
        (("--exclude", "typo"), "--exclude 'typo' matches no"),
        (("--exclude", "*"), "leaves no weight"),
        (("--exclude", "*.h.*"), "2 masks, 8 weight tensors not selected; name the tensors with"),
    ],
)
def test_a_choice_of_nothing_is_refused(refused, save, tmp_path, options, words):
    save(LAYOUTS["gpt2"])
    assert words in refused("lasso", "--in", "m.st", *PRUNE, "--out-model", "new.st", *options)
    assert not (tmp_path / "new.st").exists()


def test_the_config_settles_a_square_layer(refused, save, change, tmp_path):
    tensors = save(Layout().fixed("h.0.attn.c_proj", 8, 8))
    assert "unknown role" in refused("lasso", "--in", "m.st", *PRUNE, "--out-model", "new.st")
    for model_type, axis in (("gpt2", 1), ("gpt_bigcode", 0)):
        (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
        expected = pruned_by_hand(tensors, {"h.0.attn.c_proj.weight": (axis,)})
        assert_same_tensors(change(*PRUNE)[0], expected)
    options = ("--out-model", "./config.json", "--overwrite")
    assert "also an input" in refused("lasso", "--in", "m.st", *PRUNE, *options)


def test_a_layer_that_repeats_an_embedding_is_tied(change, tmp_path):
    layout = Layout().fixed("embed", 8, 8).layer("fc1", 8, 8).layer("fc2", 8, 8).fixed("fc3", 8, 8)
    tensors = random_tensors(layout.shapes)
    tensors["fc2.weight"] = tensors["embed.weight"]
    write_floats(tmp_path / "m.st", tensors)
    assert changed(tensors, change(*PRUNE)[0]) == {"fc1.weight"}


def test_info_gives_each_verdict_and_its_evidence(gpudist, save):
    save(LAYOUTS["mobilenet"])
    lines = gpudist("info", "m.st").stdout.splitlines()
    verdicts = {line.split()[0]: line.split(": ")[1] for line in lines[1:-2]}
    assert set(verdicts) == set(LAYOUTS["mobilenet"].shapes)
    assert verdicts["conv_stem.weight"].endswith("0 (its batch normalisation), first layer")
    assert verdicts["blocks.1.0.conv_dw.weight"].startswith("depthwise convolution")
    assert verdicts["blocks.1.0.bn2.bias"].endswith("goes with blocks.1.0.conv_dw.weight")
    head = "output head (its name), output axis 0 (the length of its bias)"
    assert verdicts["classifier.weight"] == head


def test_odd_names_and_shapes_crash_nothing(gpudist, tmp_path):
    random = np.random.default_rng(0)
    parts = ["", "0", "1", "conv1", "bn1", "bn", "layers", "head", "attn", "qkv", "up", "c_fc"]
    ends = ["weight", "bias", "running_mean", "kernel", "q_bias", "weight_orig", "weight_mask"]
    for _ in range(40):
        names = [".".join([*random.choice(parts, random.integers(3)), end]) for end in ends * 30]
        shapes = {name: tuple(random.choice([0, 1, 2, 2, 6], random.integers(5))) for name in names}
        write_floats(tmp_path / "m.st", random_tensors(shapes))
        gpudist("lasso", "--in", "m.st", *PRUNE, "--select", "*", "--out-model", "new.st")
