"""The manual's links lead somewhere, and its transcripts are what the commands print."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "data/README.md"]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def transcript(page):
    """Each command, with the lines that are shown after it."""
    blocks = re.findall(r"^```console\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [step.splitlines() for step in re.split(r"^\$ ", "".join(blocks), flags=re.M)[1:]]


def test_every_link_leads_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"]\(([^):]+)\)", prose(page))]
    assert len(links) > 100
    broken = []
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert broken == []


@pytest.mark.sweep
@pytest.mark.parametrize("page", [page for page in PAGES if transcript(page)], ids=lambda p: p.name)
def test_transcripts_are_true(program, tmp_path, page):
    for folder in "data", "docs":
        (tmp_path / folder).symlink_to(ROOT / folder)
    environment = os.environ | {"PATH": f"{program.parent}:{os.environ['PATH']}"}
    for command, *shown in transcript(page):
        printed = subprocess.check_output(
            ["bash", "-c", command], cwd=tmp_path, env=environment, stderr=subprocess.STDOUT
        )
        lines = iter(printed.decode().splitlines())
        for line in shown:
            pattern = re.escape(line).replace(re.escape("..."), ".*")
            assert any(re.fullmatch(pattern, each) for each in lines), (command, line, printed)
