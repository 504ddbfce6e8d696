"""The models that check_models.py checks: published ones, and random ones for their layout."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file
from torch import nn

WEIGHTS = "model.safetensors"


@dataclass
class Checkpoint:
    """A model in a folder, and how its framework loads and runs such a folder."""

    folder: Path
    load: Callable[[Path], Any]
    inputs: dict[str, Any]


def download(name: str) -> Path:
    return Path(snapshot_download(name, allow_patterns=[WEIGHTS, "config.json"]))


def unsettle(model: Any) -> Any:
    """Fresh biases are 0, which would hide one that is left behind."""
    with torch.no_grad():
        for name, values in model.state_dict().items():
            if values.is_floating_point() and values.dim() == 1:
                values.uniform_(0.5, 1) if "var" in name else values.normal_(0.2, 0.05)
    return model


def pictures(size: int) -> Any:
    return torch.randn(2, 3, size, size)


def load_transformer(kind: str, folder: Path) -> Any:
    model, report = getattr(transformers, kind).from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True
    )
    if report["missing_keys"]:
        raise ValueError(f"{folder} lacks {report['missing_keys']}")
    return model


def transformer(kind: str, folder: Path) -> Checkpoint:
    config = transformers.AutoConfig.from_pretrained(folder)
    tokens = torch.randint(3, 100, (2, 16))
    inputs = {"pixel_values": pictures(224)} if "Image" in kind else {"input_ids": tokens}
    if "Whisper" in kind:
        inputs = {"input_features": torch.randn(1, 80, 3000), "decoder_input_ids": tokens[:1]}
    elif config.is_encoder_decoder:
        inputs["decoder_input_ids"] = tokens
    return Checkpoint(folder, partial(load_transformer, kind), inputs)


def published(kind: str, name: str, _scratch: Path) -> Checkpoint:
    return transformer(kind, download(name))


def sharded(kind: str, scratch: Path, **settings: Any) -> Checkpoint:
    model_class = getattr(transformers, kind)
    sizes = {"vocab_size": 200, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    model = model_class(model_class.config_class(**sizes, **settings))
    unsettle(model).save_pretrained(scratch, max_shard_size="100KB")
    return transformer(kind, scratch)


def module(build: Callable[[], Any], inputs: dict[str, Any], folder: Path) -> Checkpoint:
    def load(source: Path) -> Any:
        model = build()
        model.load_state_dict(load_file(source / WEIGHTS))
        return model

    if not (folder / WEIGHTS).exists():
        save_file(unsettle(build()).state_dict(), folder / WEIGHTS)
    return Checkpoint(folder, load, inputs)


def from_timm(name: str, scratch: Path) -> Checkpoint:
    folder = download(f"timm/{name}") if "." in name else scratch
    return module(partial(timm.create_model, name), {"x": pictures(224)}, folder)


def sequence() -> Any:
    """Only numbers for names, and a way down and up again."""
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 3, 2, 1), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 16, 3, 1, 1, groups=16, bias=False), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.ConvTranspose2d(16, 8, 4, 2, 1, bias=False), nn.BatchNorm2d(8), nn.ReLU()),
        *(nn.ConvTranspose2d(8, 12, 2, 2), nn.ReLU(), nn.AdaptiveAvgPool2d(2), nn.Flatten()),
        *(nn.Linear(48, 20), nn.BatchNorm1d(20), nn.ReLU(), nn.Linear(20, 20), nn.ReLU()),
        nn.Linear(20, 20),
    )


def unet() -> Any:
    """With the usual names, and as many classes as its first block has channels."""

    def block(inputs: int, width: int) -> Any:
        return nn.Sequential(
            *(nn.Conv2d(inputs, width, 3, 1, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU()),
            *(nn.Conv2d(width, width, 3, 1, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU()),
        )

    parts = {"encoder1": block(3, 8), "encoder2": block(8, 16), "bottleneck": block(16, 32)}
    for level, width in ((2, 16), (1, 8)):
        parts[f"upconv{level}"] = nn.ConvTranspose2d(2 * width, width, 2, 2)
        parts[f"decoder{level}"] = block(2 * width, width)
    model = nn.ModuleDict(parts | {"conv": nn.Conv2d(8, 8, 1)})

    def forward(x: Any) -> Any:
        fine = model.encoder1(x)
        coarse = model.encoder2(torch.max_pool2d(fine, 2))
        x = model.bottleneck(torch.max_pool2d(coarse, 2))
        x = model.decoder2(torch.cat([model.upconv2(x), coarse], 1))
        return model.conv(model.decoder1(torch.cat([model.upconv1(x), fine], 1)))

    model.forward = forward
    return model


ZOO: dict[str, Callable[[Path], Checkpoint]] = {
    "distilgpt2": partial(published, "GPT2LMHeadModel", "distilbert/distilgpt2"),
    "smollm2": partial(published, "LlamaForCausalLM", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "bert": partial(published, "BertForPreTraining", "google-bert/bert-base-uncased"),
    "t5": partial(published, "T5ForConditionalGeneration", "google-t5/t5-small"),
    "whisper": partial(published, "WhisperForConditionalGeneration", "openai/whisper-tiny"),
    "vit": partial(published, "ViTForImageClassification", "google/vit-base-patch16-224"),
    "resnet50": partial(published, "ResNetForImageClassification", "microsoft/resnet-50"),
    "resnet18": partial(from_timm, "resnet18.a1_in1k"),
    "mobilenetv3": partial(from_timm, "mobilenetv3_small_100"),
    "convnext": partial(from_timm, "convnext_atto"),
    "densenet": partial(from_timm, "densenet121"),
    "qwen2": partial(sharded, "Qwen2ForCausalLM", intermediate_size=96, num_key_value_heads=2),
    "neox": partial(sharded, "GPTNeoXForCausalLM", intermediate_size=96),
    "unet": lambda scratch: module(unet, {"x": pictures(16)}, scratch),
    "sequence": lambda scratch: module(sequence, {"input": pictures(16)}, scratch),
}
