"""A function is its subcommand, and takes arrays as they come."""

import doctest
import importlib
import pickle
import re
import subprocess
import tracemalloc

import h5py
import numpy as np
import pytest

import gpudist


def arrays(name):
    with h5py.File(f"data/{name}.h5") as file:
        return {key: value[()] for key, value in file.items() if isinstance(value, h5py.Dataset)}


def images(dataset="descriptors"):
    stored = arrays("collection")
    parts = np.split(stored[dataset], stored["offsets"][1:-1])
    return dict(zip((name.decode() for name in stored["names"]), parts, strict=True))


def side(name):
    with h5py.File("data/pair.h5") as file:
        return gpudist.Points(file[name]["points"][:], sigma=file[name]["sigma"][:])


def sets(name):
    return arrays(name)["query"], arrays(name)["train"]


def weights():
    np.save("w.npy", np.random.default_rng(0).normal(size=(8, 6, 3, 3)).astype(np.float16))
    return np.load("w.npy")


CASES = {
    "match2nn --in data/descriptors.h5 --ratio 0.8 --mutual": lambda **where: gpudist.match2nn(
        *sets("descriptors"), ratio=np.float32(0.8), mutual=True, **where
    ),
    "featmatch --in data/collection.h5 --rule colmap --verify --sequential 2": lambda **where: (
        gpudist.featmatch(
            images(),
            keypoints=images("keypoints"),
            rule="colmap",
            verify=True,
            sequential=2,
            **where,
        )
    ),
    "knn --in data/spectra.h5 -k 3 --metric cosine": lambda **where: gpudist.knn(
        *sets("spectra"), k=3, metric="cosine", **where
    ),
    "knn --in data/spectra.h5 --radius 2": lambda **where: gpudist.Index(
        sets("spectra")[1], **where
    ).knn(sets("spectra")[0], radius=2),
    "pairwise --in data/spectra.h5 --metric sum(w*abs(x-y)) --weights data/spectra.h5:/w": (
        lambda **where: gpudist.pairwise(
            *sets("spectra"), metric="sum(w*abs(x-y))", weights=arrays("spectra")["w"], **where
        )
    ),
    "expdist --in data/pair.h5 --poses data/pair.h5:/poses --gradient": lambda **where: (
        gpudist.expdist(side("a"), side("b"), poses=arrays("pair")["poses"], gradient=True, **where)
    ),
    "register --in data/pair.h5": lambda **where: gpudist.register(side("a"), side("b"), **where),
    "pick --in data/field.h5": lambda **_: gpudist.pick(gpudist.Points.read("data/field.h5")),
    "fuse --in data/particles.h5": lambda **where: gpudist.fuse(
        gpudist.Points.read("data/particles.h5"), **where
    ),
    "lasso --in w.npy --groups channels --lambda 7 --prox --gradient": lambda **where: (
        gpudist.lasso(weights(), groups="channels", lambda_=7, prox=True, gradient=True, **where)
    ),
    "lasso --in data/model.safetensors --groups rows --prune 0.25": lambda **where: gpudist.lasso(
        "data/model.safetensors", groups="rows", prune=0.25, **where
    ),
}


@pytest.mark.parametrize("line", CASES)
def test_the_bits_are_the_commands(command, device, line):
    result = CASES[line](device=device)
    command(*line.split(), "--out=out.h5", "--device", "cpu" if "pick" in line else device)
    stored = {}
    with h5py.File("out.h5") as file:
        file.visititems(
            lambda name, item: stored.update({name: item[()]}) if hasattr(item, "dtype") else None
        )
        assert {name: file.attrs[name] for name in result.attributes} == result.attributes
    assert [name.decode() for name in stored.pop("names", [])] == result.names
    stored = {name: value for name, value in stored.items() if not name.startswith("timings/")}
    assert sorted(stored) == sorted(result.datasets)
    for name, value in stored.items():
        np.testing.assert_array_equal(result[name], value, strict=value.ndim > 0)
    assert all(f"\n  {name} " in repr(result) for name in list(result.datasets)[:16])
    np.testing.assert_equal(pickle.loads(pickle.dumps(result)).datasets, result.datasets)


@pytest.mark.parametrize("job", [line.split()[0] for line in CASES])
def test_every_option_is_a_keyword(job, program):
    function = getattr(gpudist, job)
    known = {
        *function.__annotations__,
        *gpudist.Options.__annotations__,
        *gpudist._points.PointOptions.__annotations__,
    }
    text = subprocess.check_output([program, job, "--help"], text=True)
    options = {
        name.replace("-", "_") for name in re.findall(r"^  (?:-\w, ?)?--([\w-]+)", text, re.M)
    }
    assert len(options) > 10
    missing = options - {name.rstrip("_") for name in known}
    assert missing <= {"in", "help", "quiet", "verbose", "config", "no_transpose"}


@pytest.mark.parametrize(
    "module", ["", "._call", "._lasso", "._neighbours", "._points", "._tools", ".sklearn", ".torch"]
)
def test_the_docstrings_are_right(module):
    found = doctest.testmod(
        importlib.import_module(f"gpudist{module}"), extraglobs={"gpudist": gpudist, "np": np}
    )
    assert (found.failed, found.attempted > 0) == (0, True)


ROWS = np.random.default_rng(0).integers(0, 100, (40, 6)).astype(np.float32)


def unaligned(rows):
    return np.frombuffer(b"." + rows.tobytes(), rows.dtype, offset=1).reshape(rows.shape)


@pytest.mark.parametrize(
    "given",
    [
        *(ROWS.astype(dtype) for dtype in ("f2", "f8", ">f4", "u1", "i1", ">i2", "u4", "i8")),
        np.asfortranarray(ROWS),
        np.repeat(ROWS, 2, axis=1)[:, ::2],
        ROWS[::-1].copy()[::-1],
        unaligned(ROWS),
        ROWS.tolist(),
        memoryview(ROWS),
        np.ma.array(ROWS),
        np.broadcast_to(ROWS, ROWS.shape),
    ],
)
def test_any_layout_and_type_gives_the_same(given):
    np.testing.assert_equal(gpudist.knn(given, ROWS).datasets, gpudist.knn(ROWS, ROWS).datasets)


def test_dense_arrays_are_not_copied():
    train = np.ones((100_000, 32), np.float32)
    train.flags.writeable = False
    tracemalloc.start()
    gpudist.knn(train[:2], train[1:], device="cpu")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < train.nbytes / 100


def test_frames_are_matched_by_their_columns_names():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(ROWS, columns=list("abcdef"))
    turned, w = frame.iloc[:, ::-1], pandas.Series(np.arange(6.0), list("abcdef"))
    wanted = gpudist.knn(ROWS, ROWS, weights=w.to_numpy()).distance
    np.testing.assert_equal(gpudist.knn(frame, turned, weights=w[::-1]).distance, wanted)
    np.testing.assert_equal(gpudist.Index(frame, weights=w[::-1]).knn(turned).distance, wanted)
    parts = [ROWS[:4], frame[4:9], turned[9:]]
    np.testing.assert_equal(gpudist.Index(parts, weights=w[::-1]).knn(turned).distance, wanted)
    np.testing.assert_equal(gpudist.knn(ROWS, parts, weights=w[::-1]).distance, wanted)
    with pytest.raises(gpudist.InputError, match="has the columns"):
        gpudist.knn(frame, frame.rename(columns={"a": "z"}))


@pytest.mark.parametrize(
    "name", ["id", "ID", "Unnamed: 0", "sample_id", "imageId", "row", "grid", "valid", "width"]
)
def test_a_frames_column_is_an_id_if_a_tables_is(name):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"a": [0.5, 2], name: [700, 300], "b": [1.5, 3]})
    frame.to_csv("a.csv", index=False)
    from_file = gpudist.pairwise("a.csv")
    if "the id column" in from_file.summary:
        with pytest.raises(gpudist.InputError, match=f"column '{name}' of query"):
            gpudist.pairwise(frame)
        frame = frame.set_index(name)
    np.testing.assert_equal(gpudist.pairwise(frame).distance, from_file.distance)


def test_no_name_in_a_frame_is_silently_ignored():
    pandas = pytest.importorskip("pandas")
    with pytest.raises(gpudist.InputError, match="column 'text' of train"):
        gpudist.knn([[1]], pandas.DataFrame({"text": ["a"], 0: [1.0]}))
    with pytest.raises(gpudist.InputError, match="poses is a table"):
        gpudist.expdist(
            "data/pair.h5", poses=pandas.DataFrame({"tx": [1], "ty": [2], "angle": [0]})
        )
    with pytest.raises(gpudist.InputError):
        gpudist.knn(gpudist.Points(ROWS[:, :2], columns={"frame": ROWS[:, 2]}))
    swapped = pandas.DataFrame(ROWS[:, :2], columns=["y", "x"])
    with pytest.raises(gpudist.InputError, match="keypoints is a table"):
        gpudist.featmatch([ROWS, ROWS], keypoints=[swapped, swapped], verify=True)


def test_files_and_their_options(tmp_path):
    np.savetxt("a.csv", ROWS, "%d", ",", header="a,b,c,d,e,f", comments="")
    found = gpudist.knn(
        tmp_path / "a.csv",
        [ROWS[:9, :2], ROWS[9:, :2]],
        columns=["a", 1],
        rows=slice(-1),
        memory_limit="1.5M",
    )
    np.testing.assert_equal(found.datasets, gpudist.knn(ROWS[:-1, :2], ROWS[:, :2]).datasets)
    assert gpudist.knn(ROWS, out="knn.csv").index is None
    assert (tmp_path / "knn.csv").read_text().startswith("query,rank,train,distance\n0,0,0,0")


def test_pairs_by_name_and_images_in_a_list():
    wanted = gpudist.featmatch(images(), pairs=[("near", "left")])
    got = gpudist.featmatch(list(images().values()), pairs=[(3, 1)])
    assert len(wanted.matches) > 50
    np.testing.assert_equal(got.datasets, wanted.datasets)


def test_points_keep_their_unit_and_their_columns(command, tmp_path):
    stored = arrays("particles")
    count, groups = (
        len(stored["points"]),
        np.repeat(np.arange(len(stored["offsets"]) - 1), np.diff(stored["offsets"])),
    )
    table = np.c_[stored["points"] / 1000, stored["sigma"] / 1000, groups, np.arange(count)]
    np.savetxt(
        "in.csv",
        table,
        delimiter=",",
        header="x [um],y [um],uncertainty [um],group,frame",
        comments="",
    )
    command("fuse", "--in=in.csv", "--layout=thunderstorm", "--out=a.csv", "--device=cpu")
    gpudist.fuse(gpudist.Points.read("in.csv"), layout="thunderstorm", out="b.csv", device="cpu")
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()


def test_a_warning_is_pythons(device):
    with pytest.warns(RuntimeWarning, match="some distances are undefined") as heard:
        gpudist.knn([[0, 0]], [[1, 2]], k=1, metric="cosine", device=device)
    assert heard[0].filename == __file__


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: gpudist.knn(ROWS, k=0), "k must be from 1"),
        (lambda: gpudist.knn(ROWS, k=2.5), "k must be a whole number, not 2.5"),
        (lambda: gpudist.knn(ROWS, ROWS[:, :3]), "query is 40 x 6 float32 and train is 40 x 3"),
        (lambda: gpudist.knn(ROWS * np.nan), "query, row 0: NaN"),
        (lambda: gpudist.knn(ROWS, device="gpu"), "device must be 'auto'"),
        (lambda: gpudist.knn(ROWS * 1j), "query holds complex64"),
        (lambda: gpudist.knn(np.ma.masked_less(ROWS, 9)), "masked"),
        (lambda: gpudist.match2nn(ROWS.astype(int), ROWS.astype(int)), "metric="),
        (lambda: gpudist.lasso(ROWS, lambda_=-1), "lambda_ must be 0 or more"),
        (lambda: gpudist.fuse(ROWS[:, :2], sigma=1), r"gpudist\.pick\(\) cuts"),
        (lambda: gpudist.expdist(ROWS[:, :2], ROWS[:, :2], formula="x"), "one of 'plain'"),
        (lambda: gpudist.knn("missing\udcff.h5"), "missing\udcff.h5"),
    ],
)
def test_bad_input_is_named_in_pythons_words(call, words):
    with pytest.raises(gpudist.InputError, match=words) as raised:
        call()
    assert isinstance(raised.value, ValueError)
    assert not re.search("`|--[a-z]", str(raised.value))


def test_an_unknown_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="n_neighbors"):
        gpudist.knn(ROWS, n_neighbors=3)


JUNK = [
    *(None, True, -1, 0, 1, 3, 2**31, 2**70, -0.5, 1e300, np.nan, np.inf, "", "x", "a\0b", b"x"),
    *(
        [],
        (),
        {},
        [[]],
        [None],
        [[1], [1, 2]],
        {"a": None},
        {"": ROWS},
        object(),
        slice(0, 9, 2),
        len,
    ),
    *(
        np.zeros(shape)
        for shape in [(), 0, 3, (0, 0), (0, 2), (2, 0), (1, 1), (3, 2), (2, 3, 2), (1,) * 9]
    ),
    *(np.full((3, 2), value) for value in (np.nan, -1e308, 2**62, -1, True, "x", None)),
]


@pytest.mark.sweep
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "job",
    [
        "match2nn",
        "featmatch",
        "knn",
        "pairwise",
        "Index",
        "expdist",
        "register",
        "pick",
        "fuse",
        "lasso",
    ],
)
def test_junk_in_any_place_raises_or_works(job):
    function, few = getattr(gpudist, job), ROWS[:6, :2]
    two = gpudist.Points(few, sigma=9, offsets=[0, 3, 6])
    first = {
        "featmatch": [few, few],
        "expdist": two,
        "register": two,
        "fuse": two,
        "pick": two,
    }.get(job, few)
    own = list((function.__init__ if job == "Index" else function).__annotations__)[:-2]
    good = {own[0]: first, "device": "cpu"} | ({"train": few} if job == "match2nn" else {})
    if job == "featmatch":
        good |= {"verify": True, "keypoints": first}
    shared = [name for name in gpudist.Options.__annotations__ if name not in ("out", "timings")]
    calls = [good | {name: junk} for name in own + shared for junk in JUNK]
    if first is two:
        fields = [
            "points",
            "sigma",
            "scale",
            "covariance",
            "offsets",
            "group",
            "unit",
            "pixel_size",
        ]
        calls += [
            good | {own[0]: gpudist.Points(**vars(two) | {name: junk})}
            for name in fields
            for junk in JUNK
        ]
    refused = 0
    for keywords in calls:
        try:
            function(**keywords)
        except (ValueError, TypeError, gpudist.MachineError):
            refused += 1
    assert refused > len(calls) / 2
