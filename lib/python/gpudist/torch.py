"""The group lasso and the overlap cost inside a training loop.

On a GPU these queue their work on the current stream, and wait for nothing. So they cannot check
values: as in PyTorch's own functions, NaN goes through.
"""

import math
import re
from functools import lru_cache
from typing import Any, Literal, get_args

import torch
from torch import Tensor

from . import _core
from ._errors import InputError
from ._points import Formula, Normalization, Points

_FLOATS = torch.float16, torch.float32, torch.float64, torch.bfloat16
_WHOLE = 2**63 - 1

GroupWeights = Literal["one", "sqrt-size"]


def _place(tensor: Tensor) -> tuple[int, int]:
    if tensor.is_cuda:
        gpu = tensor.get_device()
        return gpu, torch.cuda.current_stream(gpu).cuda_stream
    if not tensor.is_cpu:
        raise InputError(f"tensors must be on the CPU or a CUDA GPU, not on {tensor.device}")
    return -1, torch.get_num_threads()


@lru_cache(maxsize=1024)
def _problem(
    dtype: torch.dtype, shape: torch.Size, groups: str, group_weights: str
) -> tuple[tuple[int, int, int, int, int], bool]:
    """A tensor counts as a matrix of its first axis by the rest."""
    if dtype not in _FLOATS or not shape:
        raise InputError(f"weights must be an array of floats, not {tuple(shape)} of {dtype}")
    if group_weights not in get_args(GroupWeights):
        raise InputError(f"group_weights must be 'one' or 'sqrt-size', not {group_weights!r}")
    named = {
        "rows": (1, _WHOLE),
        "columns": (_WHOLE, 1),
        "channels": (_WHOLE, math.prod(shape[2:])),
    }
    block = re.fullmatch(r"block:(\d{1,18})x(\d{1,18})", str(groups))
    if not block and groups not in named:
        raise InputError(f"groups must be rows, columns, channels or block:RxC, not {groups!r}")
    rows, columns = (int(block[1]), int(block[2])) if block else named[groups]
    matrix = _FLOATS.index(dtype), shape[0], math.prod(shape[1:])
    return (*matrix, rows, columns), group_weights == "sqrt-size"


def _run_lasso(
    w: Tensor,
    groups: str,
    group_weights: str,
    lambda_: float,
    l1: float = 0,
    penalty: int = 0,
    gradient: int = 0,
) -> None:
    matrix, by_size = _problem(w.dtype, w.shape, groups, group_weights)
    _core.group_lasso(*_place(w), *matrix, lambda_, by_size, l1, w.data_ptr(), penalty, gradient)


def _require_dense(w: Tensor) -> None:
    # A subclass may have no memory of its own to read.
    if type(w) not in (Tensor, torch.nn.Parameter) or w.layout != torch.strided:
        raise InputError(f"the weights must be a plain dense tensor, not {type(w).__name__}")


class _Penalty(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, w: Tensor, has_gradient: bool, *problem: Any) -> Tensor:
        w = w.resolve_neg().contiguous()
        wide = torch.promote_types(w.dtype, torch.float32)
        penalty = w.new_empty((), dtype=torch.float64)
        gradient = w.new_empty(w.shape if has_gradient else 0, dtype=wide)
        _run_lasso(w, *problem, 0, penalty.data_ptr(), gradient.data_ptr())  # type: ignore[call-arg]
        ctx.save_for_backward(gradient)
        return penalty.to(wide)

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        return slope * ctx.saved_tensors[0], None, None, None, None


def group_lasso(
    w: Tensor, *, groups: str = "columns", lambda_: float = 1, group_weights: GroupWeights = "one"
) -> Tensor:
    """`lambda_` times the sum of the groups' norms. A zero group has the gradient 0.

    >>> import torch, gpudist.torch
    >>> w = torch.tensor([[3.0, 4.0], [0.0, 0.0]], requires_grad=True)
    >>> gpudist.torch.group_lasso(w, groups="rows").backward()
    >>> w.grad
    tensor([[0.6000, 0.8000],
            [0.0000, 0.0000]])
    """
    _require_dense(w)
    has_gradient = w.requires_grad and torch.is_grad_enabled()
    return _Penalty.apply(w, has_gradient, groups, group_weights, lambda_)


def prox_(
    w: Tensor,
    *,
    groups: str = "columns",
    lambda_: float = 1,
    l1: float = 0,
    group_weights: GroupWeights = "one",
) -> Tensor:
    """Shrinks each group's norm by `lambda_`, in place and outside autograd, as optimisers work.

    >>> import torch, gpudist.torch
    >>> gpudist.torch.prox_(torch.tensor([[3.0, 4.0], [0.0, 1.0]]), groups="rows", lambda_=2.5)
    tensor([[1.5000, 2.0000],
            [0.0000, 0.0000]])
    """
    _require_dense(w)
    if w.is_contiguous() and not w.is_neg():
        _run_lasso(w, groups, group_weights, lambda_, l1)
        torch.autograd.graph.increment_version(w)
    else:
        dense = w.detach().resolve_neg().contiguous()
        _run_lasso(dense, groups, group_weights, lambda_, l1)
        w.detach().copy_(dense)
    return w


class _Overlap(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, formula: int, *tensors: Tensor) -> Tensor:
        """Takes the points and the variances of a, then those of b."""
        a, b = ([each.contiguous() for each in tensors[at : at + 2]] for at in (0, 2))
        dimensions, is_full = a[0].shape[1], a[1].ndim == 3
        wanted = [any(ctx.needs_input_grad[at : at + 2]) for at in (1, 3)]
        sides = [(a, b), (b, a)]
        ctx.slopes = [None] * 4
        for side in [side for side in (0, 1) if wanted[side]] or [0]:
            own, other = sides[side]
            rows = own[0].new_empty(len(own[0]), 1 + dimensions + dimensions ** (2 * is_full))
            first, second = ((len(p), p.data_ptr(), v.data_ptr()) for p, v in (own, other))
            gpu, queue = _place(rows)
            _core.point_overlaps(
                gpu, queue, formula, dimensions, is_full, first, second, rows.data_ptr()
            )
            by_variance = rows[:, 1 + dimensions :].reshape(own[1].shape)
            ctx.slopes[2 * side : 2 * side + 2] = rows[:, 1 : 1 + dimensions], by_variance
        return rows[:, 0].sum()

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        return None, *(None if each is None else slope * each for each in ctx.slopes)


def _wide(value: Any, device: torch.device) -> Tensor:
    if isinstance(value, (int, float)):
        return torch.full((), value, dtype=torch.float64, device=device)
    return torch.as_tensor(value, dtype=torch.float64, device=device)


def _gaussians(side: Points, name: str, width: float | None, device: torch.device) -> list[Tensor]:
    """The points, and a variance or a covariance for each."""
    points = _wide(side.points, device)
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise InputError(f"{name} must be N x 2 or N x 3 points, not {tuple(points.shape)}")
    if side.group is not None or (side.offsets is not None and len(side.offsets) > 2):
        raise InputError(f"{name} must be one set")
    count, dimensions = points.shape
    given = [each for each in (side.sigma, side.scale, side.covariance) if each is not None]
    if width is None and len(given) != 1:
        raise InputError(f"{name} needs one of sigma, scale and covariance")
    values = _wide(given[0] if width is None else width**2 / 2, device)
    values = values.square() if width is None and side.sigma is not None else values
    if width is None and side.covariance is not None:
        if values.shape == (count, dimensions, dimensions):
            return [points, (values + values.mT) / 2]
    elif values.shape in ((), (count,), (count, 1)):
        return [points, values.flatten().expand(count)]
    elif values.shape in ((count, 2), (count, dimensions)):
        lateral = values[:, : dimensions - values.shape[1]]
        return [points, torch.cat([lateral, values], dim=1).diag_embed()]
    raise InputError(f"{name} has {count} points, but uncertainties of {tuple(values.shape)}")


def _rotation(pose: Tensor) -> Tensor:
    if len(pose) == 3:
        cos, sin = pose[0].cos(), pose[0].sin()
        return torch.stack([cos, -sin, sin, cos]).view(2, 2)
    w, x, y, z = pose[:4] / pose[:4].norm()
    skew = torch.stack([0 * w, -z, y, z, 0 * w, -x, -y, x, 0 * w]).view(3, 3)
    return torch.eye(3, dtype=pose.dtype, device=pose.device) + 2 * (w * skew + skew @ skew)


def expdist(
    a: Points | Tensor,
    b: Points | Tensor,
    pose: Tensor | None = None,
    *,
    formula: Formula = "plain",
    width: float | None = None,
    normalize: Normalization = "none",
) -> Tensor:
    """The overlap of `a` with `b` moved by `pose`, in float64, as `gpudist.expdist` defines it.

    It is differentiable by the pose, the points and their uncertainties. No pair of points is
    skipped, so it suits particles rather than whole fields. Rows of poses give a cost each.

    >>> import torch, gpudist.torch
    >>> a, b = gpudist.Points([[0, 0]], sigma=5), gpudist.Points([[10, 0]], sigma=5)
    >>> pose = torch.zeros(3, requires_grad=True)
    >>> gpudist.torch.expdist(a, b, pose).backward()
    >>> pose.grad
    tensor([ 0.0000, -0.0541,  0.0000])
    """
    if formula not in get_args(Formula) or normalize not in get_args(Normalization):
        raise InputError(f"there is no formula {formula!r} with normalize {normalize!r}")
    if (formula == "gauss") != (width is not None) or (width is not None and not width > 0):
        raise InputError("formula='gauss' and a width above 0 go together")
    sides = [side if isinstance(side, Points) else Points(side) for side in (a, b)]
    given = [each for each in (sides[0].points, sides[1].points, pose) if isinstance(each, Tensor)]
    device = next((each.device for each in given if not each.is_cpu), torch.device("cpu"))
    fixed, moving = (
        _gaussians(sides[0], "a", width, device),
        _gaussians(sides[1], "b", width, device),
    )
    dimensions = fixed[0].shape[1]
    if moving[0].shape[1] != dimensions:
        raise InputError(f"a is {dimensions}D, but b is not")
    if fixed[1].ndim != moving[1].ndim:
        plain = fixed if fixed[1].ndim == 1 else moving
        plain[1] = plain[1][:, None].expand(-1, dimensions).diag_embed()

    def overlap(first: list[Tensor], second: list[Tensor]) -> Tensor:
        return _Overlap.apply(get_args(Formula).index(formula) % 3, *first, *second)

    def posed(row: Tensor) -> Tensor:
        rotation, (points, variances) = _rotation(row), moving
        variances = rotation @ variances @ rotation.T if variances.ndim == 3 else variances
        return overlap(fixed, [points @ rotation.T + row[-dimensions:], variances])

    if pose is None:
        cost = overlap(fixed, moving)
    else:
        pose, length = _wide(pose, device), 4 * dimensions - 5
        if pose.ndim not in (1, 2) or pose.shape[-1] != length or not len(pose):
            raise InputError(
                f"a pose in {dimensions}D has {length} numbers, not {tuple(pose.shape)}"
            )
        cost = posed(pose) if pose.ndim == 1 else torch.stack([posed(row) for row in pose])
    pairs = len(fixed[0]) * len(moving[0])
    if normalize == "self" and pairs:
        return cost / (overlap(fixed, fixed) * overlap(moving, moving)).sqrt()
    return cost / max(pairs, 1) ** ((formula == "gauss") + (normalize == "count"))
