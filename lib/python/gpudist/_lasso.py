"""Norms of groups of weights."""

from collections.abc import Sequence
from typing import Literal, Unpack

from . import _core
from ._arrays import Array, Arrays, File
from ._call import Options, call
from ._results import GroupNorms


def lasso(
    weights: Array | File,
    *,
    groups: str | Array = "columns",
    group_weights: Literal["one", "sqrt-size"] = "one",
    lambda_: float = 1,
    broadcast: bool = False,
    gradient: bool = False,
    prox: bool = False,
    l1: float | None = None,
    prune: float | None = None,
    select: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
    output_axis: int | None = None,
    report: bool = False,
    zero_below: float | None = None,
    out_model: File | None = None,
    **options: Unpack[Options],
) -> GroupNorms:
    """The norms of groups of weights, and new weights that are shrunk or pruned by them.

    `weights` is one tensor, or the file of a whole model, whose datasets are named like
    `result["conv1.weight/norms"]`. `groups` may also be an array of labels.

    >>> gpudist.lasso([[3.0, 4.0], [0.0, 1.0]], groups="rows", lambda_=2.5, prox=True).weights
    array([[1.5, 2. ],
           [0. , 0. ]])
    """
    own, arrays = locals().copy(), Arrays()
    del own["options"]
    own["weights"] = arrays.matrix(weights, "weights")
    if not isinstance(groups, str) or groups.startswith("labels:"):
        labels = groups.removeprefix("labels:") if isinstance(groups, str) else groups
        own |= {"groups": None, "labels": arrays.matrix(labels, "groups")}
    own |= {name: list(own[name]) for name in ("select", "exclude") if type(own[name]) is tuple}
    return call(GroupNorms, _core.lasso, arrays, own, options)
