"""Point sets with uncertainties: their overlap, registration and fusion."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, Self, TypeAlias, Unpack

import numpy as np

from . import _core
from ._arrays import Array, Arrays, File, is_file
from ._call import Options, call
from ._errors import InputError
from ._results import Alignments, Costs, FusedPoints, Picks, Result

Formula: TypeAlias = Literal["plain", "fusion2d", "fusion3d", "gauss"]
Normalization: TypeAlias = Literal["none", "count", "self"]

_DATASETS = "points", "sigma", "scale", "covariance", "offsets", "group", "pixel_size"


class PointOptions(Options, total=False):
    """How points are read, as in the subcommands. Sigmas are standard deviations."""

    sigma: float | None
    sigma_z: float | None
    min_sigma: float | None
    max_sigma: float | None
    pixel_size: float | None
    group_by: str | None
    ignore_z: bool
    pool: bool


@dataclass(repr=False, eq=False)
class Points:
    """N x 2 or N x 3 points with their uncertainties, in one set or several.

    Give one of `sigma` (standard deviations), `scale` (variances) and `covariance`. The first two
    are one number, one for each point, or one for each axis of each. Sets start at `offsets`, or
    share a label in `group`.

    >>> gpudist.Points(np.zeros((5, 2)), sigma=3.0, offsets=[0, 2, 5], unit="nm")
    <gpudist.Points> 5 x 2 in 2 sets, nm
    """

    points: Array
    _: KW_ONLY
    sigma: Array = None
    scale: Array = None
    covariance: Array = None
    offsets: Array = None
    group: Array = None
    unit: str = ""
    pixel_size: float | None = None
    columns: dict[str, Array] = field(default_factory=dict)
    """More numbers for each point, which `pick` and `fuse` carry along."""
    names: list[str] = field(default_factory=list)
    """Of the sets."""

    @classmethod
    def read(cls, file: File, **options: Unpack[PointOptions]) -> Self:
        """Reads any format that the subcommands do. Sigmas come as their squares, in `scale`.

        >>> gpudist.Points.read("data/rings.h5").offsets.size
        13
        """
        return cls._of(call(Result, _core.read_points, Arrays(), {"file": file}, options))

    @classmethod
    def _of(cls, result: Result) -> Self:
        datasets = result.datasets
        return cls(
            **{name: datasets[name] for name in _DATASETS if name in datasets},
            unit=result.attributes.get("units", ""),
            columns={name[8:]: datasets[name] for name in datasets if name.startswith("columns/")},
            names=result.names,
        )

    def __repr__(self) -> str:
        sets = "" if self.offsets is None else f" in {len(self.offsets) - 1} sets"
        shape = " x ".join(map(str, np.shape(self.points)))
        return f"<gpudist.Points> {shape}{sets}{', ' * bool(self.unit)}{self.unit}"


Source: TypeAlias = Points | Picks | FusedPoints | Array | File


def _own(arguments: dict[str, Any], *sides: str) -> tuple[Arrays, dict[str, Any]]:
    arrays, own = Arrays(), arguments.copy()
    del own["options"]
    for name in sides:
        given = own[name]
        if given is None or is_file(given):
            continue
        if hasattr(given, "columns") and not isinstance(given, Points):
            raise InputError(
                f"{name} is a table; pass gpudist.Points(table[['x', 'y']], sigma=...)"
            )
        given = Points._of(given) if isinstance(given, Result) else given
        points = given if isinstance(given, Points) else Points(given)
        datasets = points.columns | {key: getattr(points, key) for key in _DATASETS}
        present = [(key, value) for key, value in datasets.items() if value is not None]
        own[name] = arrays.group(present, name, points.unit)
    return arrays, own


def expdist(
    a: Source,
    b: Source | None = None,
    *,
    poses: Array | File | None = None,
    gradient: bool = False,
    formula: Formula | None = None,
    width: float | None = None,
    normalize: Normalization = "none",
    precision: Literal["float64", "float32"] = "float64",
    dense: bool = False,
    **options: Unpack[PointOptions],
) -> Costs:
    """The overlap of `a` and `b` under each of some poses, or of every pair of sets in `a`.

    >>> a, b = gpudist.Points([[0, 0]], sigma=5), gpudist.Points([[10, 0]], sigma=5)
    >>> gpudist.expdist(a, b, poses=[[0, 0, 0], [0, -10, 0]]).cost.round(3)
    array([0.135, 1.   ])
    """
    arrays, own = _own(locals(), "a", "b")
    own["poses"] = arrays.matrix(poses, "poses")
    return call(Costs, _core.expdist, arrays, own, options)


def register(
    a: Source,
    b: Source | None = None,
    *,
    pairs: Array | File | None = None,
    effort: float = 1,
    formula: Formula | None = None,
    width: float | None = None,
    normalize: Normalization = "none",
    precision: Literal["float64", "float32"] = "float64",
    dense: bool = False,
    **options: Unpack[PointOptions],
) -> Alignments:
    """The pose that best lays `b` on `a`, or one set of `a` on another, for every pair.

    >>> a = np.random.default_rng(0).uniform(0, 100, (20, 2))
    >>> gpudist.register(a, a - [3, 4], sigma=1.0).pose[0, 1:].round(2)
    array([3., 4.])
    """
    arrays, own = _own(locals(), "a", "b")
    own["pairs"] = Arrays.on_host(pairs, "pairs")
    return call(Alignments, _core.register, arrays, own, options)


def pick(
    field: Source,
    *,
    diameter: float | None = None,
    image: File | None = None,
    **options: Unpack[PointOptions],
) -> Picks:
    """The particles in a whole field of localizations, which `fuse` takes.

    >>> gpudist.pick("data/field.h5").centre.shape[1]
    2
    """
    return call(Picks, _core.pick, *_own(locals(), "field"), options)


def fuse(
    particles: Source,
    *,
    classes: int | Literal["auto"] = "auto",
    symmetry: int | Literal["auto"] = "auto",
    effort: float = 1,
    registration: File | None = None,
    image: File | None = None,
    layout: Literal["plain", "picasso", "thunderstorm"] = "plain",
    **options: Unpack[PointOptions],
) -> FusedPoints:
    """Sorts particles into structures, and brings those of each into one frame.

    >>> gpudist.fuse(gpudist.pick("data/field.h5")).symmetry
    8
    """
    arrays, own = _own(locals(), "particles")
    own["registration"] = arrays.matrix(registration, "registration")
    own |= {name: None for name in ("classes", "symmetry") if own[name] == "auto"}
    fused = call(FusedPoints, _core.fuse, arrays, own, options)
    if isinstance(particles, (Points, Result)) and particles.names:
        fused.names = particles.names
    return fused
