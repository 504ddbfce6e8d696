"""The source tree has the shape that docs/architecture.md describes."""

import re
import subprocess
from pathlib import Path

import pytest

JOBS = {"neighbours", "overlap", "fusion", "lasso", "tools"}
# What each part may include, besides itself and the public headers.
ALLOWED = {
    "public": set(),
    "app": set(),
    "bench": set(),
    "python": set(),
    "core": set(),
    "runtime": {"core"},
    "metrics": {"core", "runtime"},
    "io": {"core", "runtime", "metrics"},
    "job": {"core", "runtime", "io"},
    **{job: {"core", "runtime", "metrics", "io", "job"} for job in JOBS},
}
ALLOWED["fusion"] |= {"overlap"}  # it maximises that cost
ALLOWED["tools"] |= JOBS  # merge and info know every job
TOP_LEVEL = {
    *("CMakeLists.txt", "CMakePresets.json", "pyproject.toml", "environment.yml"),
    *("README.md", "CHANGELOG.md", "LICENSE"),
    *("app", "lib", "kernels", "tests", "scripts", "docs", "data"),
}


def part_of(name):
    """For a file's path or an include's spelling. A job's kernels count as that job."""
    folders = Path(re.sub(r"^(lib/src|lib/include|lib|kernels|tests)/", "", name)).parts[:-1]
    return {"gpudist": "public", "device": "runtime"}.get(folders[0], folders[0]) if folders else ""


@pytest.fixture(scope="module")
def includes(root):
    """The quoted and the bracketed includes of each source."""
    found = {}
    for folder in ("app", "lib", "kernels", "tests/bench"):
        for file in (root / folder).rglob("*.[ch][pu]*"):
            if file.suffix in (".cpp", ".hpp", ".cu", ".cuh"):
                text = file.read_text()
                found[str(file.relative_to(root))] = [
                    re.findall(rf"^#include {quote}", text, re.MULTILINE)
                    for quote in ('"(.*)"', "<(.*)>")
                ]
    assert len(found) > 100
    return found


def test_includes_point_one_way(includes):
    wrong = [
        f"{file} includes {name}"
        for file, (quoted, _) in includes.items()
        for name in quoted
        if part_of(name) not in {"", "public", part_of(file), *ALLOWED[part_of(file)]}
    ]
    # Compiled kernels are stored as safely as results are.
    assert wrong == ["kernels/runtime/compiler.cpp includes io/files/output_file.hpp"]


def test_the_public_headers_need_only_the_standard_library(includes):
    public = {file: names for file, (_, names) in includes.items() if part_of(file) == "public"}
    assert public
    assert [(f, name) for f, names in public.items() for name in names if "." in name] == []


@pytest.mark.parametrize(
    ("header", "folder"),
    [("hdf5", "lib/src/io/"), ("cuda", "kernels/"), ("CLI/", "app/"), ("spdlog/", "app/")],
)
def test_each_dependency_is_seen_in_one_place(includes, header, folder):
    users = [
        file
        for file, (_, names) in includes.items()
        if part_of(file) != "bench" and any(name.startswith(header) for name in names)
    ]
    assert users
    assert [file for file in users if not file.startswith(folder)] == []


def test_the_library_names_no_command_line_option(root, includes):
    option = re.compile(r'"[^"\n]*(?<![\w-])--[a-z][^"\n]*"')
    files = [file for file in includes if file.startswith("lib/")]
    assert [text for file in files for text in option.findall((root / file).read_text())] == []


def test_the_top_level_is_short(root):
    if not (root / ".git").exists():
        pytest.skip("needs a checkout")
    files = subprocess.check_output(["git", "ls-files"], cwd=root, text=True).splitlines()
    assert {Path(file).parts[0] for file in files if not file.startswith(".")} == TOP_LEVEL
