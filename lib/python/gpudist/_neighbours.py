"""Matching, nearest neighbours and distances."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, Unpack

from . import _core
from ._arrays import Array, Arrays, File, in_column_order, is_file
from ._call import Options, call, keywords
from ._errors import InputError
from ._results import Distances, ImageMatches, Matches, Neighbours

Images: TypeAlias = Mapping[str, Array] | Sequence[Array] | File
MatchMetric: TypeAlias = Literal["hamming", "bits", "l2"]
Precision: TypeAlias = Literal["float32", "float64"]


def _first_frame(query: Any, train: Any) -> Any:
    """All other frames take the order of its columns."""
    parts = train if isinstance(train, list) else [train]
    return next((each for each in (query, *parts) if hasattr(each, "columns")), None)


def _own(arguments: dict[str, Any]) -> tuple[Arrays, dict[str, Any]]:
    """A function's own arguments, with their matrices taken in."""
    arrays, own = Arrays(), arguments.copy()
    del own["options"]
    own.pop("self", None)
    query, train = own.get("query"), own.get("train")
    frame = _first_frame(query, train)
    # A list of matrices or of files is one training set.
    if (
        isinstance(train, list)
        and train
        and (is_file(train[0]) or getattr(train[0], "ndim", 0) == 2)
    ):
        train, *more = (in_column_order(frame, each, "train") for each in train)
        own["more_train"] = [arrays.matrix(each, "train") for each in more] or None
    own["query"] = arrays.matrix(query, "query")
    own["train"] = arrays.matrix(in_column_order(query, train, "train"), "train")
    if (weights := own.get("weights")) is not None:
        if frame is not None and hasattr(weights, "to_frame"):
            weights = in_column_order(frame, weights.to_frame().T, "weights")
        own["weights"] = arrays.matrix(weights, "weights")
    return arrays, own


def match2nn(
    query: Array | File,
    train: Array | File | None = None,
    *,
    metric: MatchMetric | None = None,
    threshold: float | None = None,
    ratio: float | None = None,
    confidence: float | None = None,
    max_distance: float | None = None,
    mutual: bool = False,
    nearest: bool = False,
    transpose: bool = False,
    all: bool = False,
    **options: Unpack[Options],
) -> Matches:
    """The two nearest training descriptors of each query, and whether the nearest is a match.

    Without `train`, `query` is a file that holds both.

    >>> train = np.random.default_rng(0).integers(0, 256, (1000, 32), np.uint8)
    >>> gpudist.match2nn(train[[7, 42]] ^ 1, train, ratio=0.8, mutual=True).match
    array([ 7, 42])
    """
    return call(Matches, _core.match2nn, *_own(locals()), options)


def featmatch(
    images: Images,
    train: Images | None = None,
    *,
    pairs: Sequence[tuple[str, str]] | Array | File | None = None,
    sequential: int | None = None,
    top: int | None = None,
    global_: Array | Images | None = None,
    metric: MatchMetric | None = None,
    threshold: float | None = None,
    ratio: float | None = None,
    confidence: float | None = None,
    max_distance: float | None = None,
    mutual: bool = False,
    nearest: bool = False,
    rule: Literal["hloc", "colmap"] | None = None,
    verify: bool = False,
    max_error: float | None = None,
    min_inliers: int | None = None,
    keypoints: Array | Images | None = None,
    train_keypoints: Array | Images | None = None,
    transpose: bool | None = None,
    layout: Literal["plain", "correspondence", "hloc", "imc", "colmap"] = "plain",
    image: File | None = None,
    **options: Unpack[Options],
) -> ImageMatches:
    """The matches of every image with every other, with those of `train`, or in given `pairs`.

    Descriptors and keypoints are an array for each image, in a dict or a list. `pairs` are of the
    images' names or numbers.

    >>> a = np.random.default_rng(0).random((100, 128), np.float32)
    >>> found = gpudist.featmatch({"a.jpg": a, "b.jpg": a[[5, 3]]}, mutual=True)
    >>> found.matches[found.offsets[0] : found.offsets[1]]
    array([[3, 1],
           [5, 0]])
    """
    own, arrays = locals().copy(), Arrays()
    del own["options"]
    for name in "images", "train", "global_", "keypoints", "train_keypoints":
        own[name] = arrays.per_image(own[name], name)
    if isinstance(pairs, (list, tuple)) and isinstance(images, Mapping):
        first, second = _numbering(images), _numbering(train or images)
        pairs = [(_number(first, a), _number(second, b)) for a, b in pairs]
    own["pairs"] = Arrays.on_host(pairs, "pairs")
    return call(ImageMatches, _core.featmatch, arrays, own, options)


def _numbering(images: Images) -> dict[str, int]:
    return {name: i for i, name in enumerate(images)} if isinstance(images, Mapping) else {}


def _number(numbering: dict[str, int], name: Any) -> Any:
    if name in numbering:
        return numbering[name]
    if isinstance(name, str):
        raise InputError(f"pairs names {name!r}, which is no image")
    return name


def knn(
    query: Array | File,
    train: Array | File | Sequence[Array | File] | None = None,
    *,
    k: int | None = None,
    radius: float | None = None,
    exclude_self: bool = False,
    metric: str | None = None,
    weights: Array | File | None = None,
    packed: bool | None = None,
    degrees: bool = False,
    precision: Precision | None = None,
    transpose: bool = False,
    **options: Unpack[Options],
) -> Neighbours:
    """The `k` (10) nearest training rows of each query, or those within a `radius`, exactly.

    Without `train`, the queries are searched among themselves.

    >>> gpudist.knn([[0.0], [1.0], [5.0]], k=1, exclude_self=True).index.ravel()
    array([1, 0, 1])
    """
    return call(Neighbours, _core.knn, *_own(locals()), options)


def pairwise(
    query: Array | File,
    train: Array | File | Sequence[Array | File] | None = None,
    *,
    metric: str | None = None,
    weights: Array | File | None = None,
    condensed: bool = False,
    packed: bool | None = None,
    degrees: bool = False,
    precision: Precision | None = None,
    transpose: bool = False,
    **options: Unpack[Options],
) -> Distances:
    """The distance of every query to every training row, or to every other query.

    >>> gpudist.pairwise([[0, 0]], [[3, 4]], metric="sum(w*abs(x-y))", weights=[2, 1]).distance
    array([[10.]], dtype=float32)
    """
    return call(Distances, _core.pairwise, *_own(locals()), options)


class Index:
    """A training set that is prepared once, and stays on its device. It keeps a copy of the rows.

    >>> index = gpudist.Index(np.eye(3), metric="cosine")
    >>> index.knn([[0.1, 0.0, 5.0]], k=2).index
    array([[2, 0]])
    """

    def __init__(
        self,
        train: Array | File | Sequence[Array | File],
        *,
        metric: str | None = None,
        weights: Array | File | None = None,
        packed: bool | None = None,
        degrees: bool = False,
        transpose: bool = False,
        **options: Unpack[Options],
    ) -> None:
        arrays, own = _own(locals())
        frame = _first_frame(None, train)
        self._columns = None if frame is None else frame[:0]
        self._threads = options.get("threads")
        given = keywords(arrays, own, options)
        given.pop("progress", None)
        self._index = _core.Index(given)

    def knn(
        self,
        query: Array | File,
        *,
        k: int | None = None,
        radius: float | None = None,
        precision: Precision | None = None,
        transpose: bool = False,
        **options: Unpack[Options],
    ) -> Neighbours:
        """What `gpudist.knn` gives for these queries."""
        query = in_column_order(self._columns, query, "query")
        arrays, own = _own(locals())
        return call(Neighbours, self._index.knn, arrays, own | {"threads": self._threads}, options)
