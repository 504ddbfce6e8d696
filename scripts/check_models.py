#!/usr/bin/env python3
"""Checks `gpudist lasso --groups rows --prune` on real checkpoints against PyTorch.

What each layer is comes from running the model, never from its name. Needs the packages of
scripts/requirements/models.txt, and downloads about 2 GB from Hugging Face.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers
from model_zoo import ZOO, Checkpoint
from torch import nn
from torch.nn.utils import prune
from transformers.pytorch_utils import Conv1D

SHARE = 0.25
TRANSPOSED = (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)
LAYERS = (nn.Linear, Conv1D, nn.Conv1d, nn.Conv2d, nn.Conv3d, *TRANSPOSED)
NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)


@dataclass
class Structure:
    hidden: dict[str, Any] = field(default_factory=dict)
    norms: dict[str, list[str]] = field(default_factory=dict)  # those that follow each layer


def tensors_in(output: Any) -> Iterator[Any]:
    if isinstance(output, torch.Tensor):
        yield output
    elif isinstance(output, dict):
        yield from (values for key, values in output.items() if "logits" in key)


def trace(model: Any, inputs: dict[str, Any]) -> Structure:
    """A layer is hidden unless the output depends on it through no other layer."""
    makers: dict[Any, str] = {}
    structure = Structure()
    names = {module: name for name, module in model.named_modules()}

    def note_layer(module: Any, _inputs: Any, output: Any) -> None:
        makers[output.grad_fn] = names[module]

    def note_norm(module: Any, arguments: Any) -> None:
        if (layer := makers.get(arguments[0].grad_fn)) is not None:
            structure.norms.setdefault(layer, []).append(names[module])

    layers = {name: module for module, name in names.items() if isinstance(module, LAYERS)}
    hooks = [module.register_forward_hook(note_layer) for module in layers.values()]
    hooks += [m.register_forward_pre_hook(note_norm) for m in names if isinstance(m, NORMS)]
    pending = [output.grad_fn for output in tensors_in(model(**inputs))]
    for hook in hooks:
        hook.remove()

    seen, heads = set(), set()
    while pending:
        node = pending.pop()
        if node in makers:
            heads.add(makers[node])
        elif node is not None and node not in seen:
            seen.add(node)
            pending += [earlier for earlier, _ in node.next_functions]
    structure.hidden = {name: layer for name, layer in layers.items() if name not in heads}
    return structure


def output_axis(layer: Any) -> int:
    return 1 if isinstance(layer, (Conv1D, *TRANSPOSED)) else 0


def prune_like_pytorch(model: Any, structure: Structure) -> dict[str, Any]:
    """Prunes `model` itself. Returns, for each module, which of its outputs must be 0."""
    silent = {}
    for name, layer in structure.hidden.items():
        axis = output_axis(layer)
        # gpudist rounds halves up, and ranks by norms in float64.
        count = int(SHARE * layer.weight.shape[axis] + 0.5)
        scores = layer.weight.detach().double()
        prune.ln_structured(layer, "weight", count, n=2, dim=axis, importance_scores=scores)
        dead = layer.weight_mask.movedim(axis, 0).flatten(1).sum(1) == 0
        prune.remove(layer, "weight")
        silent[name] = dead
        vectors = [layer.bias]
        for norm in structure.norms.get(name, []):
            silent[norm] = dead
            vectors += [model.get_submodule(norm).weight, model.get_submodule(norm).bias]
        for vector in vectors:
            if vector is not None:
                vector.data[dead] = 0
    return silent


def loud_modules(model: Any, inputs: dict[str, Any], silent: dict[str, Any]) -> list[str]:
    """Those whose pruned outputs are not exactly 0."""
    names = {model.get_submodule(name): name for name in silent}
    loud = []

    def listen(module: Any, _inputs: Any, output: Any) -> None:
        channels = output.movedim(-1 if isinstance(module, nn.Linear | Conv1D) else 1, 0)
        if channels[silent[names[module]]].any():
            loud.append(names[module])

    for module in names:
        module.register_forward_hook(listen)
    with torch.no_grad():
        model(**inputs)
    return loud


def check(program: str, checkpoint: Checkpoint, pruned: Path) -> tuple[str, list[str]]:
    """Returns what was checked, and the faults."""
    options = ["--groups", "rows", "--prune", str(SHARE), "--out-model", str(pruned), "-q"]
    command = [program, "lasso", "--in", str(checkpoint.folder), *options]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    expected = checkpoint.load(checkpoint.folder).eval()
    structure = trace(expected, checkpoint.inputs)
    silent = prune_like_pytorch(expected, structure)
    model = checkpoint.load(pruned).eval()
    found = model.state_dict()
    faults = [
        f"{name} differs from PyTorch's"
        for name, values in expected.state_dict().items()
        if not torch.equal(values, found[name])
    ]
    faults += [f"{name} is not silent" for name in loud_modules(model, checkpoint.inputs, silent)]
    filters = sum(int(silent[name].sum()) for name in structure.hidden)
    norms = len(silent) - len(structure.hidden)
    return f"{len(structure.hidden)} layers, {norms} batch norms, {filters} pruned filters", faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"of {', '.join(ZOO)} (default: all)")
    parser.add_argument("--program", default=os.environ.get("GPUDIST_PROGRAM", "build/gpudist"))
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(ZOO):
        parser.error(f"there is no model {', '.join(sorted(unknown))}")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    status = 0
    for name in arguments.models or ZOO:
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as scratch:
            original = Path(scratch, "original")
            original.mkdir()
            checked, faults = check(arguments.program, ZOO[name](original), Path(scratch, "pruned"))
        print(
            f"{name}: {checked}: {'WRONG' if faults else 'right'}", *faults, sep="\n  ", flush=True
        )
        status |= bool(faults)
    return status


if __name__ == "__main__":
    sys.exit(main())
