"""The library's errors, in Python's words."""

import keyword
import re
from typing import Self

_FIELD = re.compile(r"`([a-z_.0-9]+)(\(\)| = [^`]+)?`")


def _as_keyword(found: re.Match[str]) -> str:
    name, rest = found[1].replace(".", "_"), found[2] or ""
    if rest == "()":
        return f"gpudist.{name}()"
    if name == "in":
        return "the first argument"
    name += "_" * keyword.iskeyword(name)
    if not rest:
        return name
    value = rest.removeprefix(" = ")
    truth = {"true": True, "yes": True, "false": False, "no": False}.get(value)
    is_literal = re.fullmatch(r"[-\d.]+|[A-Z]+", value)
    return f"{name}={truth if truth is not None else value if is_literal else repr(value)}"


def in_python(message: str) -> str:
    """The library names its fields in backticks."""
    return _FIELD.sub(_as_keyword, message)


class _Error(Exception):
    __module__ = "gpudist"

    @classmethod
    def of(cls, message: str) -> Self:
        return cls(in_python(message))


class InputError(_Error, ValueError):
    """The data or the keywords are wrong; the same call would fail anywhere."""

    __module__ = "gpudist"


class MachineError(_Error, RuntimeError):
    """The machine failed a valid call: no GPU, no memory, a full disk."""

    __module__ = "gpudist"
