"""Files of older versions load, and damaged ones get an error. RTREE_FUZZ_CASES makes the fuzzing longer."""

import json
import os
import random
import re
from pathlib import Path

import lightgbm
import numpy as np
import pytest
import rtree
import xgboost
from foreign_cases import frame
from numpy.testing import assert_allclose

OLDER = sorted(
    path for path in (Path(__file__).parent / "older").iterdir() if path.suffix in (".txt", ".json", ".ubj")
)
WORDS = [
    b"",
    b"0",
    b"1",
    b"-1",
    b"2",
    b"7",
    b"0.5",
    b"nan",
    b"NaN",
    b"inf",
    b"1e999",
    b"null",
    b"[]",
    b"{}",
    b'"a"',
]
WORDS += [b"2147483648", b"4294967297", b"9" * 30, b"-9223372036854775808", b"[[1]]", b"\xff"]


def load(path):
    return (rtree.from_lightgbm if path.suffix == ".txt" else rtree.from_xgboost)(path)


@pytest.mark.parametrize("path", OLDER, ids=lambda path: path.name)
def test_a_file_of_the_last_major_version(path):
    expected = json.loads(path.with_suffix(".expected").read_text())
    assert_allclose(load(path).predict_proba(expected["rows"]), expected["shares"], rtol=1e-6)


@pytest.fixture(params=["txt", "json", "ubj"])
def saved(request, tmp_path):
    """The path of a small model with every kind of split."""
    (X, y), path = frame(kinds=("text", "codes", "ordered")), tmp_path / f"model.{request.param}"
    if request.param == "txt":
        model = lightgbm.LGBMRegressor(n_estimators=2, num_leaves=8, min_data_per_group=5, verbose=-1)
        path.write_text(
            re.sub(r"\[(?!categorical_f)\w+: .*\n", "", model.fit(X, y).booster_.model_to_string())
        )
    else:
        xgboost.XGBRegressor(n_estimators=2, max_depth=3, enable_categorical=True).fit(X, y).save_model(path)
    return path


def test_a_truncated_file_is_refused(saved):
    whole = saved.read_bytes().rstrip(b"\n")
    # LightGBM's own command line ends a file after the parameters, so that one cut cannot be told.
    untold = re.search(rb"end of parameters(\n*)", whole)
    for length in {*range(0, len(whole), 7), *range(len(whole) - 150, len(whole))}:
        if not (untold and untold.start(1) <= length <= untold.end(1)):
            saved.write_bytes(whole[:length])
            with pytest.raises(ValueError, match=r"truncated|neither JSON"):
                load(saved)


def mutated(rng, data):
    numbers = list(re.finditer(rb"-?\d[\d.eE+-]*", data))
    start = rng.randrange(len(data))
    if rng.random() < 0.6 and not data.startswith(b"{L"):
        (start, end), new = rng.choice(numbers).span(), rng.choice(WORDS)
    elif rng.random() < 0.8:
        end, new = start + 1, bytes([rng.choice([0, 1, 2, 127, 128, 255, rng.randrange(256)])])
    else:
        end, new = start + rng.randrange(40), data[start : start + rng.randrange(80)]
    return data[:start] + new + data[end:]


@pytest.mark.filterwarnings("error")
def test_a_damaged_file_gives_an_error_or_a_sound_model(saved):
    rng, whole, n_refused = random.Random(0), saved.read_bytes(), 0
    n_cases = int(os.environ.get("RTREE_FUZZ_CASES", 600))
    for _ in range(n_cases):
        saved.write_bytes(mutated(rng, mutated(rng, whole) if rng.random() < 0.3 else whole))
        try:
            model = load(saved)
        except ValueError as error:
            assert "LightGBM model" in str(error) or "XGBoost model" in str(error)
            n_refused += 1
            continue
        if model.n_features_in_ < 100:
            row = [None] * model.n_features_in_
            assert rtree.Predictor.from_bytes(model.to_bytes()).predict_one(row) == model.predict([row])[0]
    assert 0.2 * n_cases < n_refused < n_cases


def edited_json(path, edit):
    saved = json.loads(next(each for each in OLDER if each.suffix == ".json").read_text())
    edit(saved["learner"], saved["learner"]["gradient_booster"]["gbtree"]["model"]["trees"][0])
    path.write_text(json.dumps(saved))
    return path


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda _, tree: tree["left_children"].__setitem__(1, 0), "not linked as a tree"),
        (lambda _, tree: tree["right_children"].__setitem__(0, 99), "not linked as a tree"),
        (lambda _, tree: tree["right_children"].__setitem__(0, -1), "lacks a child"),
        (lambda _, tree: tree["split_indices"].__setitem__(0, 2**32), "out of range"),
        (lambda _, tree: tree["split_conditions"].__setitem__(-1, np.inf), "impossible"),
        (lambda _, tree: tree["sum_hessian"].pop(), "differ in length"),
        (lambda _, tree: tree.pop("default_left"), "lacks 'default_left'"),
        (lambda _, tree: tree["categories"].__setitem__(0, 2**40), "codes up to"),
        (lambda learner, _: learner["learner_model_param"].update(num_class=10**12), "whole rounds"),
        (
            lambda learner, _: learner["learner_model_param"].update(num_feature=10**12),
            "1000000000000 columns",
        ),
    ],
)
def test_the_error_names_the_fault(edit, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        rtree.from_xgboost(edited_json(tmp_path / "model.json", edit))


@pytest.mark.parametrize(
    "data",
    [
        b"{" + b'"a":[' * 10**5,
        b"{i\1a" + b"[" * 10**5,
        b"{i\1a[#L\x7f" + b"\xff" * 7,
        b"{i\1a[$D#L\x7f" + b"\xff" * 7,
    ],
    ids=["deep JSON", "deep UBJSON", "long array", "long typed array"],
)
def test_a_small_file_cannot_ask_for_much(data, tmp_path):
    (tmp_path / "model").write_bytes(data)
    with pytest.raises(rtree.ModelFileError):
        rtree.from_xgboost(tmp_path / "model")
