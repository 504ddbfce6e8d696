"""What every job's call shares."""

import logging
import os
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypedDict, TypeVar

from . import _core
from ._arrays import Arrays, File
from ._errors import InputError, in_python
from ._progress import Bar
from ._results import Result, Timings

R = TypeVar("R", bound=Result)


class Options(TypedDict, total=False):
    """The keywords that every job takes, as its subcommand does."""

    device: str
    threads: int | None
    memory_limit: int | str | None
    kernel: str | None
    progress: bool | Callable[[float], object] | None
    """False for no bar, True for one even in a log, or a function that gets the share done."""
    out: File | None
    """With it, the result streams to that file, and has no datasets in memory."""
    overwrite: bool
    shard: tuple[int, int] | None
    timings: File | None
    follow_external: bool
    trust_sizes: bool
    header: bool | None
    columns: Sequence[str | int] | None
    rows: slice | None
    train_header: bool | None
    train_columns: Sequence[str | int] | None
    train_rows: slice | None
    b_header: bool | None
    b_columns: Sequence[str | int] | None
    b_rows: slice | None


def _as_text(value: Any) -> str:
    if isinstance(value, slice) and value.step is None:
        return ":".join("" if end is None else str(end) for end in (value.start, value.stop))
    return str(value)


def _as_bytes(size: str) -> int:
    found = re.fullmatch(r"(\d+\.?\d*) ?([kmgt]?)(i?b)?", size.lower())
    if not found:
        raise InputError(f"memory_limit must be bytes, or a size such as '512M', not {size!r}")
    return int(float(found[1]) * 2 ** (10 * " kmgt".index(found[2] or " ")))


def _in_plain_types(options: dict[str, Any]) -> None:
    for name, value in options.items():
        if value is None:
            continue
        if name == "memory_limit" and isinstance(value, str):
            options[name] = _as_bytes(value)
        elif name == "shard" and isinstance(value, tuple):
            options[name] = list(value)
        elif name.endswith("columns"):
            is_one = isinstance(value, (str, int, slice))
            options[name] = list(map(_as_text, [value] if is_one else value))
        elif name.endswith("rows") or name == "device":
            options[name] = _as_text(value)


def _log(is_warning: bool, message: str) -> None:
    if is_warning:
        warnings.warn(in_python(message), RuntimeWarning, stacklevel=4)
    else:
        logging.getLogger("gpudist").info(in_python(message))


def keywords(arrays: Arrays, own: dict[str, Any], options: Any) -> dict[str, Any]:
    """Arrays on a GPU decide the device, unless the CPU was asked for."""
    _in_plain_types(options)
    own["_log"] = _log
    own.update(options)
    if arrays.gpu is None:
        return own
    device, theirs = own.get("device") or "auto", f"cuda:{arrays.gpu}"
    if device == "cpu" and arrays.gpu > 0:
        raise InputError(f"device is 'cpu', but the arrays are on {theirs}; move them first")
    if device not in ("auto", "cuda", "cpu", theirs):
        raise InputError(f"device is {device!r}, but the arrays are on {theirs}")
    own["device"] = device if device == "cpu" else theirs
    if arrays.library():
        own["_place"] = arrays.place
    return own


def call(
    kind: type[R],
    job: Callable[[dict[str, Any]], Any],
    arrays: Arrays,
    own: dict[str, Any],
    options: Any,
) -> R:
    given = keywords(arrays, own, options)
    progress, bar = given.get("progress"), None
    if not callable(progress):
        bar = None if progress is False else Bar(job.__name__, is_forced=bool(progress))
        given["progress"] = bar
    try:
        datasets, attributes, names, timings, summary = job(given)
    finally:
        if bar:
            bar.close()
    datasets = {name: arrays.result(array) for name, array in datasets.items()} | arrays.placed
    return kind(datasets, attributes, names, Timings(*timings), in_python(summary))


def empty_cache() -> None:
    """Frees the GPU memory that gpudist keeps for its next call.

    >>> gpudist.empty_cache()
    """
    _core.drop_idle_gpus(True)


def _start_child() -> None:
    _core.after_fork(True)
    _core.drop_idle_gpus(False)


os.register_at_fork(
    before=_core.before_fork,
    after_in_parent=lambda: _core.after_fork(False),
    after_in_child=_start_child,
)
