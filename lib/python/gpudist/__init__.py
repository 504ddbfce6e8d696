"""Exact distances and matches between sets, on the GPU or the CPU.

A function is a subcommand of `gpudist`, a keyword is its option, and a result's attributes are its
HDF5 datasets. `gpudist SUBCOMMAND --help` describes the options.

>>> import gpudist
>>> gpudist.knn([[0.0, 0.0]], [[3.0, 4.0], [0.0, 1.0]], k=2).distance
array([[1., 5.]])
"""

from ._call import Options, empty_cache
from ._core import version as __version__
from ._errors import InputError, MachineError
from ._lasso import lasso
from ._neighbours import Index, featmatch, knn, match2nn, pairwise
from ._points import Points, expdist, fuse, pick, register
from ._results import (
    Alignments,
    Costs,
    Distances,
    FusedPoints,
    GroupNorms,
    ImageMatches,
    Matches,
    Neighbours,
    Picks,
    Result,
    Timings,
)
from ._tools import compare, info, merge

__all__ = [
    "Alignments",
    "Costs",
    "Distances",
    "FusedPoints",
    "GroupNorms",
    "ImageMatches",
    "Index",
    "InputError",
    "MachineError",
    "Matches",
    "Neighbours",
    "Options",
    "Picks",
    "Points",
    "Result",
    "Timings",
    "__version__",
    "compare",
    "empty_cache",
    "expdist",
    "featmatch",
    "fuse",
    "info",
    "knn",
    "lasso",
    "match2nn",
    "merge",
    "pairwise",
    "pick",
    "register",
]
