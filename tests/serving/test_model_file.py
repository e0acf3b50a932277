"""Bad model files are refused with the reason. The bytes here follow docs/model-file.md, not the writer."""

import copy
import json
import pickle
import random
import struct
import tracemalloc
import zlib
from collections import Counter
from pathlib import Path

import msgpack
import numpy as np
import pytest
import rtree
from support import chain

KEPT = {
    path.stem: path.read_bytes() for path in sorted((Path(__file__).parents[1] / "models").glob("*.rtree"))
}
FILE = KEPT["v1-surrogate"]


def seal(body, version=1):
    checked = struct.pack("<IQ", version, len(body)) + body
    return b"\x89rtree\r\n" + struct.pack("<I", zlib.crc32(checked)) + checked


def unpack(file):
    body = msgpack.unpackb(file[24:])
    return body | {"description": json.loads(body["description"])}


def pack(body):
    return seal(msgpack.packb(body | {"description": json.dumps(body["description"])}))


def place(value, path):
    for key in path:
        value = value[key]
    return value


def edited(path, value, file=FILE):
    body = unpack(file)
    place(body, path[:-1])[path[-1]] = value
    return pack(body)


def refusal(file):
    with pytest.raises(rtree.ModelFileError) as caught:
        rtree.Predictor.from_bytes(file)
    return str(caught.value)


def peak_bytes(call):
    """Of Python's and numpy's allocations. The fuzz target watches those of the core."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_the_header_is_as_documented():
    file = rtree.DecisionTreeClassifier().fit([[0], [1]], [0, 1]).to_bytes()
    assert seal(file[24:]) == file


@pytest.mark.parametrize(
    ("file", "reason"),
    [
        (b"", "empty"),
        (FILE[:-1], "truncated"),
        (FILE + b"\n", "corrupt"),
        (FILE.replace(b"\r\n", b"\n"), "not an rtree model"),
        (pickle.dumps([1]), "not an rtree model"),
        (b'{"nodes": []}', "not an rtree model"),
        (seal(FILE[24:], version=3), "newer format"),
        (seal(b""), "malformed"),
        (edited(["description", "estimator"], "LaterClassifier"), "Upgrade"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_both_loaders_say_what_is_wrong(file, reason, tmp_path):
    (tmp_path / "model").write_bytes(file)
    for load in (rtree.load, rtree.Predictor.load):
        with pytest.raises(rtree.ModelFileError, match=reason) as caught:
            load(tmp_path / "model")
        assert isinstance(caught.value, ValueError)


def test_every_cut_and_every_flipped_bit_is_refused():
    file = KEPT["v1-numeric"]
    assert all("truncated" in refusal(file[:length]) for length in range(1, len(file)))
    for bit in range(8 * len(file)):
        flipped = bytearray(file)
        flipped[bit // 8] ^= 1 << bit % 8
        assert ("not an rtree" if bit < 64 else "corrupt") in refusal(flipped), bit


def test_a_path_and_its_content_are_not_mistaken(tmp_path):
    with pytest.raises(TypeError, match="from_bytes"):
        rtree.Predictor.load(FILE)
    with pytest.raises(TypeError, match="load"):
        rtree.Predictor.from_bytes("model.rtree")
    with pytest.raises(FileNotFoundError):
        rtree.load(tmp_path / "absent")
    assert rtree.Predictor.from_bytes(memoryview(FILE)).classes == ("high", "low", "middle")


def test_a_tree_of_depth_5000_comes_back():
    X, y = chain(5001)
    predictor = rtree.Predictor.from_bytes(rtree.DecisionTreeClassifier().fit(X, y).to_bytes())
    assert [predictor.predict_one(X[row]) for row in (0, 2501, 5000)] == [0, 1, 0]


@pytest.mark.parametrize(
    "where",
    [[], ["trees", 0], ["trees", 0, "rules"], ["description"], ["description", "parameters"]],
    ids=str,
)
def test_an_unknown_field_is_skipped(where, tmp_path):
    (tmp_path / "later").write_bytes(edited([*where, "novelty"], [1.5, {"dict": []}]))
    (tmp_path / "kept").write_bytes(FILE)
    assert rtree.load(tmp_path / "later").to_bytes() == rtree.load(tmp_path / "kept").to_bytes()


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("trees", []),
        ("trees", unpack(FILE)["trees"] * 2),
        ("trees 0 n_features", 2**32 - 1),
        ("trees 0 targets", [3, 3]),
        ("trees 0 is_split 0", False),
        ("trees 0 weights 0", -1),
        ("trees 0 missing 0", 7),
        ("trees 0 rules features 0", 5),
        ("description", []),
        ("description estimator", "DecisionTreeRegressor"),
        ("description missing", "guess"),
        ("description max_features", "all"),
        ("description ccp_alpha", -1.0),
        ("description seed", []),
        ("description names", list("abcdef")),
        ("description names", list("abcda")),
        ("description columns", [None] * 5),
        ("description columns 1 1", ["a"]),
        ("description columns 1 1", ["d", "c", "b", "a"]),
        ("description columns 1 2", [0, 0, 1, 2]),
        ("description classes values", ["a", "b"]),
        ("description classes values", ["a", "a", "b"]),
        ("description classes dtype", "U100000000"),
        ("description classes", {"dtype": "int8", "values": [1, 2, 257]}),
        ("description classes", {"dtype": "float16", "values": [1.0, 2.0, 1e30]}),
        ("description classes", {"dtype": "object", "values": [1, 2, "a"]}),
        ("description cv_table", {"dict": [["alpha", ["a"]]]}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_structure_is_refused_under_a_right_checksum(path, value):
    assert "malformed" in refusal(edited([int(key) if key.isdigit() else key for key in path.split()], value))


@pytest.mark.parametrize("text", ["", "{", "[" * 100_000, "1" * 10_000], ids=lambda text: text[:3])
def test_a_description_that_is_not_json_is_refused(text):
    assert "malformed" in refusal(seal(msgpack.packb(unpack(FILE) | {"description": text})))


def test_one_long_label_among_many_costs_only_its_own_length():
    labels = np.array(["a" * 20_000, *(f"b{n:04}" for n in range(1000))], object)
    model = rtree.DecisionTreeClassifier().fit(np.zeros((len(labels), 1)), labels)
    file = edited(["description", "classes", "dtype"], "str", model.to_bytes())
    assert peak_bytes(lambda: rtree.Predictor.from_bytes(file)) < 100 * len(file)
    assert rtree.Predictor.from_bytes(file).classes == tuple(labels)


STRAYS = [
    *(None, True, 0, 1, -1, 2**31, 10**30, 0.5, 1e308, float("nan"), "", "x" * 50, [], [[]], [None], {}),
    *("category", "date", "text", "error", "ID3Classifier", "DecisionTreeRegressor"),
    *("object", "str", "bool", "uint8", "float16", "datetime64[ns]", "timedelta64[Y]", "V99999999", "a,,"),
    *(
        {"float": "nan"},
        {"float": "inf"},
        {"date": "2020-01-01"},
        {"time": "01:00+01:00"},
        {"dict": [[1, 2]]},
    ),
    *({"datetime": "0001-01-01T00:00+23:00"}, {"timedelta": [10**9]}, {"ticks": ["datetime64[Y]", 2**62]}),
    *(["category", [], None], ["duration", [], None]),
]


def paths(value, path=()):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield (*path, key)
        yield from paths(value[key], (*path, key))


def damage(rng, description):
    # The field comes first, so that short ones are hit as often as long ones.
    field = rng.choice(list(description))
    *path, key = rng.choice([(field,), *paths(description[field], (field,))])
    parent, move = place(description, path), rng.random()
    if move < 0.1:
        del parent[key]
    elif move < 0.2 and isinstance(parent, list):
        parent.insert(key, copy.deepcopy(rng.choice(parent)))
    elif move < 0.35:
        parent[key] = copy.deepcopy(place(description, rng.choice(list(paths(description)))))
    else:
        parent[key] = copy.deepcopy(rng.choice(STRAYS))


def use(file, path):
    path.write_bytes(file)
    model, predictor = rtree.load(path), rtree.Predictor.from_bytes(file)
    model.set_params(handle_unknown="ignore")
    row = [None if levels is None or not len(levels) else levels[0] for levels in model.categories_]
    try:
        predictions = model.predict([row])
    except ValueError as error:
        assert "missing='error'" in str(error)
    else:
        assert len(predictions) == 1
        assert model.predictor().predict_one(row) == pickle.loads(pickle.dumps(predictor)).predict_one(row)
    for tree in [model] if hasattr(model, "to_dict") else getattr(model, "estimators_", []):
        json.dumps(tree.to_dict(), allow_nan=False)
    assert len(model.feature_importances_) == len(predictor.feature_names)
    assert rtree.Predictor.from_bytes(model.to_bytes()).classes == predictor.classes


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", KEPT)
def test_a_damaged_description_is_refused_or_usable(name, tmp_path):
    rng, seen = random.Random(name), Counter()

    def load(file):
        try:
            rtree.Predictor.from_bytes(file)
        except rtree.ModelFileError:
            seen["refused"] += 1

    rtree.Predictor.from_bytes(KEPT[name])  # what a first load imports is not the file's doing
    for _ in range(400):
        body, n_refused = unpack(KEPT[name]), seen["refused"]
        for _ in range(rng.choice([1, 1, 2])):
            damage(rng, body["description"])
        file = pack(body)
        assert peak_bytes(lambda file=file: load(file)) < 100 * len(file), body["description"]
        if seen["refused"] == n_refused:
            use(file, tmp_path / "model")
            seen["used"] += 1
    assert seen["refused"] > 100 and seen["used"] > 30, seen


@pytest.mark.parametrize("labels", [["a"], ["a", 2020], 7])
def test_labels_must_suit_the_columns(labels):
    file = rtree.DecisionTreeRegressor().fit([[0, 1], [1, 0]], [0, 1]).to_bytes()
    assert "malformed" in refusal(edited(["description", "labels"], labels, file))
