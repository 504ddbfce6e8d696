"""A tiny result of each kind and format: its command, and what commit 55e5f2c wrote for it."""

from pathlib import Path

RELEASED = Path(__file__).resolve().parents[1] / "fixtures/55e5f2c"
COMMANDS = {
    out: [word.replace("inputs.h5", str(RELEASED / "inputs.h5")) for word in command]
    for out, *command in map(str.split, (RELEASED / "commands.txt").read_text().splitlines())
}


def file_of(out):
    return out.partition(":")[0]
