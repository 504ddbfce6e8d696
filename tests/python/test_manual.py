"""The manual's links lead somewhere, its names exist, and its examples do what it shows."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from simulate_views import write_database

ROOT = Path(__file__).resolve().parents[2]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, ROOT / "CHANGELOG.md", ROOT / "data/README.md"]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# These install or build for minutes, so only their words are checked here. scripts/check-packages
# and scripts/check-workflow run pip, cpack and snakemake.
SET_UP = re.compile(r"(sudo|pip|micromamba|cpack|snakemake|scripts/test|cmake(?! --install))\b")
OTHER_PROGRAMS_OPTIONS = {"--component", "--match_type", "--profile", "--set-threads", "--unlock"}


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def text_of(*folders):
    files = [file for folder in folders for file in (ROOT / folder).rglob("*") if file.is_file()]
    return "".join(file.read_text(errors="replace") for file in files)


def test_every_link_leads_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"]\(([^):]+)\)", prose(page))]
    assert len(links) > 50
    broken = []
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert [page for page in MANUAL[1:] if f"(docs/{page.name})" not in prose(MANUAL[0])] == []


def test_the_manual_stays_short():
    assert sum(len(page.read_text().split()) for page in MANUAL) <= 15_000


def test_every_option_exists(program):
    def help_of(*command):
        return subprocess.check_output([*command, "--help"], text=True)

    subcommands = re.findall(r"^  (\w+)  ", help_of(program), re.MULTILINE)
    helps = [help_of(program, name) for name in subcommands]
    helps += [help_of(ROOT / "scripts/regression"), "--seeds"]
    option = re.compile(r"--[a-z][\w-]*")
    named = set(option.findall("".join(map(prose, PAGES))))
    assert named - set(option.findall(" ".join(helps))) == OTHER_PROGRAMS_OPTIONS


def test_every_path_preset_and_variable_exists():
    text = "".join(page.read_text() for page in PAGES)
    paths = re.findall(r"(?<![\w/])(?:app|docs|kernels|lib|scripts|tests|\.ci)/[\w./-]*\w", text)
    assert len(paths) > 50
    assert [path for path in paths if not (ROOT / path).exists()] == []
    presets = json.loads((ROOT / "CMakePresets.json").read_text())["buildPresets"]
    assert set(re.findall(r"--preset (\w+)", text)) <= {preset["name"] for preset in presets}
    code = text_of("kernels", "scripts", "tests") + (ROOT / "CMakeLists.txt").read_text()
    assert [name for name in re.findall(r"GPUDIST_\w+", text) if name not in code] == []


@pytest.fixture
def shell(program, tmp_path):
    """Runs a line in what looks like a built checkout, beside the user's files that pages name."""
    (tmp_path / "scripts").symlink_to(ROOT / "scripts")
    (tmp_path / "build").symlink_to(program.parent)
    images = {}
    with h5py.File("data/collection.h5") as given, h5py.File("feats.h5", "w") as hloc:
        for number, name in enumerate(given["names"].asstr()):
            rows = slice(*given["offsets"][number : number + 2])
            keypoints, sift = images[name] = given["keypoints"][rows], given["descriptors"][rows]
            hloc[f"{name}/keypoints"] = keypoints
            hloc[f"{name}/descriptors"] = sift.T / np.linalg.norm(sift, axis=1)
    write_database(tmp_path / "database.db", images)
    Path("pairs.txt").write_text("front left\nfront right\n")
    folders = [str(program.parent), str(Path(sys.executable).parent), os.environ["PATH"]]
    names = {"PATH": os.pathsep.join(folders), "HOME": tmp_path, "GPUDIST_PROGRAM": program}

    def run(line):
        done = subprocess.run(
            ["bash", "-ec", line],
            env=os.environ | names,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        assert done.returncode == 0, (line, done.stdout)
        return done.stdout

    return run


def check_sh(shell, text):
    for line in text.splitlines():
        shell(f"bash -nc {shlex.quote(line)}" if SET_UP.match(line) else f"set -o pipefail; {line}")


def check_console(shell, text):
    for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
        command, *shown = step.splitlines()
        printed = shell(command)
        lines = iter(printed.splitlines())
        for line in shown:
            pattern = re.escape(line).replace(re.escape("..."), ".*")
            assert any(re.fullmatch(pattern, each) for each in lines), (command, line, printed)


def check_python(shell, text):
    shell(f"python3 -c {shlex.quote(text)}")


def check_toml(shell, text):
    Path("options.toml").write_text(text)
    match = "gpudist match2nn --in data/descriptors.h5 -q"
    assert shell(f"{match} --config options.toml") == shell(f"{match} --ratio 0.8 --mutual")


def check_cpp(_shell, text):
    """The block of CMake that follows builds and runs it."""
    includes, _, statements = text.partition("\n\n")
    Path("main.cpp").write_text(f"{includes}\nint main() {{\n{statements}}}\n")


def check_cmake(shell, text):
    shell("cmake --install build --prefix installed --component library")
    Path("CMakeLists.txt").write_text(text)
    shell("cmake -B mine -G Ninja -DCMAKE_PREFIX_PATH=$PWD/installed && cmake --build mine")
    shell("mine/my_program && test -s neighbours.h5")


CHECKS = {
    "sh": check_sh,
    "console": check_console,
    "python": check_python,
    "toml": check_toml,
    "cpp": check_cpp,
    "cmake": check_cmake,
}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_work_in_their_order(shell, page):
    for language, text in BLOCK.findall(page.read_text()):
        CHECKS[language](shell, text)
