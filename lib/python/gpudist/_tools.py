"""What works on files."""

from collections.abc import Iterable
from typing import Literal, Unpack

from . import _core
from ._arrays import Arrays, File, is_file
from ._call import Options, call
from ._errors import InputError, in_python
from ._results import Result


def merge(
    parts: Iterable[File],
    *,
    layout: Literal["plain", "correspondence", "hloc", "imc", "colmap"] | None = None,
    all: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Joins the parts that `shard` wrote, in any order, into the whole job's result.

    >>> for part in 0, 1:
    ...     _ = gpudist.knn([[0], [1], [5]], k=2, shard=(part, 2), out=f"{part}.h5")
    >>> gpudist.merge(["0.h5", "1.h5"])["index"][:, 1]
    array([1, 0, 1])
    """
    if is_file(parts) or not (parts := list(parts)):
        raise InputError("parts must be a list of files")
    own = {"parts": parts, "layout": layout, "all": all}
    return call(Result, _core.merge, Arrays(), own, options)


def compare(
    expected: File, got: File, *, rtol: float = 0, atol: float = 0, ignore_extra: bool = False
) -> list[str]:
    """How two stored results differ: a line each, and none if they agree.

    >>> _ = gpudist.knn("data/spectra.h5", k=5, out="knn.h5")
    >>> gpudist.compare("data/expected/knn.h5", "knn.h5")
    []
    """
    return _core.compare(locals())


def info(file: File | None = None) -> str:
    """What a file holds or, without one, the back ends that work here.

    >>> gpudist.info().startswith("cpu:")
    True
    """
    return in_python("\n".join(_core.info({"file": file})))
