"""Prints the named sources in groups that clang-tidy can read as one, a group to a line."""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

MOST_FILES = 16
# A line that starts in the first column declares the first name before one of these signs.
DECLARATION = re.compile(
    r"^(?!namespace|using \w+::|TEST_CASE)\w[^(={;\n]*?(?<!::)\b(\w+) ?[(={]", re.MULTILINE
)
# Highway's sources include themselves, fuzzers define one function, and the rest set up a header.
STANDS_ALONE = re.compile(r'HWY_TARGET_INCLUDE|"harness.hpp"|CATCH_CONFIG|XXH_INLINE_ALL')


@dataclass
class Group:
    part: str
    files: list[str] = field(default_factory=list)
    names: set[str] = field(default_factory=set)


def part_of(file: str) -> str:
    """The sources of one part have the same flags."""
    depth = 1 if file.startswith("kernels/") else 3
    return "/".join(Path(file).parent.parts[:depth])


def main() -> None:
    groups: list[Group] = []
    for file in sys.argv[1:]:
        text = Path(file).read_text()
        names = set(DECLARATION.findall(text))
        part = file if STANDS_ALONE.search(text) else part_of(file)
        fitting = (g for g in groups if g.part == part and len(g.files) < MOST_FILES)
        group = next((g for g in fitting if not g.names & names), None)
        if group is None:
            groups.append(group := Group(part))
        group.files.append(file)
        group.names |= names
    for group in sorted(groups, key=lambda group: -len(group.files)):
        print(*group.files)


if __name__ == "__main__":
    main()
