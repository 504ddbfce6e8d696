"""What jobs give. Their pages in the manual say what each dataset means."""

from typing import Any, NamedTuple

from ._arrays import Array


class Timings(NamedTuple):
    """Where and how long a job ran, in seconds. Phases overlap."""

    device: str
    kernel: str
    read: float
    setup: float
    upload: float
    compute: float
    download: float
    write: float
    total: float


def _dataset(name: str) -> property:
    return property(lambda result: result.datasets.get(name))


class Result:
    """What the job's HDF5 result would hold. A dataset is `result.name` or `result["name"]`.

    One that this result lacks is None as an attribute.
    """

    def __init__(
        self,
        datasets: dict[str, Array],
        attributes: dict[str, Any],
        names: list[str],
        timings: Timings,
        summary: str,
    ) -> None:
        self.datasets = datasets
        self.attributes = attributes
        self.names = names
        self.timings = timings
        self.summary = summary

    def __init_subclass__(cls) -> None:
        for name in cls.__annotations__:
            setattr(cls, name, _dataset(name.rstrip("_")))

    def __getitem__(self, name: str) -> Array:
        return self.datasets[name]

    def __repr__(self) -> str:
        most = 16
        lines = [f"<gpudist.{type(self).__name__}> {self.summary}"]
        width = max(map(len, list(self.datasets)[:most]), default=0)
        for name, value in list(self.datasets.items())[:most]:
            if hasattr(value, "shape"):
                value = f"{' x '.join(map(str, value.shape))} {value.dtype}"
            lines.append(f"  {name:{width}}  {value}")
        if len(self.datasets) > most:
            lines.append(f"  and {len(self.datasets) - most} more")
        return "\n".join(lines)


class Matches(Result):
    match: Array
    index: Array
    distance: Array


class ImageMatches(Result):
    pairs: Array
    offsets: Array
    matches: Array
    distance: Array
    geometry: Array
    model: Array
    correspondence: Array


class Neighbours(Result):
    index: Array
    distance: Array
    offsets: Array


class Distances(Result):
    distance: Array


class Costs(Result):
    cost: Array
    gradient: Array
    pairs: Array


class Alignments(Result):
    pairs: Array
    pose: Array
    cost: Array


class Picks(Result):
    points: Array
    offsets: Array
    sigma: Array
    covariance: Array
    row: Array
    centre: Array


class FusedPoints(Result):
    pose: Array
    inlier: Array
    fit: Array
    class_: Array
    points: Array
    offsets: Array
    sigma: Array
    covariance: Array
    resolution: float | None
    frc: Array
    symmetry: int


class GroupNorms(Result):
    norms: Array
    penalty: float
    mask: Array
    labels: Array
    broadcast: Array
    gradient: Array
    weights: Array
