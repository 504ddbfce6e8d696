#!/usr/bin/env python3
"""Prints the perplexity of language models on a text, cut into windows of 512 tokens.

Needs the packages of scripts/requirements/models.txt.
"""

import argparse
import math
from pathlib import Path

import torch
import transformers

WINDOW = 512


def perplexity(folder: str, text: str) -> float:
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt").input_ids
    windows = [window for window in tokens.split(WINDOW, dim=1) if window.shape[1] > 1]
    with torch.no_grad():
        loss = sum(float(model(w, labels=w).loss) * (w.shape[1] - 1) for w in windows)
    return math.exp(loss / sum(window.shape[1] - 1 for window in windows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("folders", nargs="+", help="each with a model and its tokenizer")
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    text = " ".join(arguments.text.read_text().split())
    for folder in arguments.folders:
        print(f"{folder}: {perplexity(folder, text):.4g}", flush=True)


if __name__ == "__main__":
    main()
