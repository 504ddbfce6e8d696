"""Bash completion, through the function that Bash calls."""

import re
import subprocess

import pytest

DRIVER = """
source "$1"
COMP_WORDS=("${@:2}")
COMP_CWORD=$(($# - 2))
word=${COMP_WORDS[-1]}
_gpudist "$2" "${word#=}"
echo "${COMPREPLY[@]}"
"""


@pytest.fixture
def complete(root, program, tmp_path):
    """The candidates for the last word of a line. Like Bash, it splits at spaces and around =."""

    def run(line):
        words = re.sub("=(?=.)", "= ", line.replace("=", " =")).split(" ")
        command = ["bash", "-c", DRIVER, "bash", root / "app/completion.bash", program, *words]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    return run


def test_everything_in_the_help_is_offered(gpudist, complete):
    listing = gpudist("--help").stdout.lower().split("subcommands:")[1].split("each subcommand")[0]
    subcommands = re.findall(r"^  (\w+)", listing, re.MULTILINE)
    assert "match2nn" in subcommands
    assert complete("") == subcommands
    for subcommand in subcommands:
        usage = gpudist(subcommand, "--help").stdout
        options = re.findall(r"^ {2,10}(?:-\w, *)?(--?[a-z][\w-]*)", usage, re.MULTILINE)
        assert sorted(complete(f"{subcommand} -")) == sorted(options)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("feat", "featmatch"),
        ("--vers", "--version"),
        ("match2nn --in a.h5 --mutual --rat", "--ratio"),
        ("match2nn --device c", "cpu cuda"),
        ("match2nn --device=", "auto cpu cuda"),
        ("match2nn --device=a", "auto"),
        ("match2nn --kernel po", "popcount portable"),
        ("match2nn --metric ", "hamming bits l2"),
        ("knn --metric co", "correlation cosine"),
    ],
)
def test_candidates(complete, line, expected):
    assert complete(line) == expected.split()


@pytest.mark.parametrize(
    "line",
    ["match2nn --in ", "knn --out -", "knn --config ", "knn -k ", "compare ", "nonsense --in "],
)
def test_files_are_left_to_the_shell(complete, tmp_path, line):
    assert complete(line) == []
    assert list(tmp_path.iterdir()) == []
