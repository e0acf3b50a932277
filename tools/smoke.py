"""Fits, pickles, saves and serves with an installed `rtree_learn`. It needs only numpy.

Given a folder, it writes its models there, or compares its own with those that another machine wrote.
"""

import pickle
import random
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import rtree_learn

OPTIONS: dict[str, list[dict[str, Any]]] = {
    "DecisionTreeClassifier": [{}, {"criterion": "entropy", "missing": "surrogate", "ccp_alpha": "cv"}],
    "DecisionTreeRegressor": [{"missing": "fractional", "max_depth": 8}, {"criterion": "poisson"}],
    "C45Classifier": [{}],
    "OptimalTreeClassifier": [{"max_depth": 2}],
    "RandomForestClassifier": [{"n_estimators": 20, "class_weight": "balanced", "random_state": 0}],
    "RandomForestRegressor": [{"n_estimators": 20, "random_state": 0}],
    "HistGradientBoostingClassifier": [{"max_iter": 30}],
    "HistGradientBoostingRegressor": [{"max_iter": 30}, {"max_iter": 30, "loss": "tweedie"}],
}


def draw_table() -> tuple[list[dict[str, Any]], list[float]]:
    """By arithmetic alone, which is the same on every machine."""
    draw, rows, amounts = random.Random(0).random, [], []
    for _ in range(3000):
        income, debt, town = 100 * draw(), draw() * draw(), int(20 * draw())
        rows.append(
            {"income": income if draw() < 0.9 else None, "debt": debt, "town": f"town {'abcde' * 4:.{town}}"}
        )
        amounts.append(income * debt / 10 + town % 3 + 2 * draw())
    return rows, amounts


def outputs(predictor: Any, rows: list[dict[str, Any]]) -> list[Any]:
    method = "predict" if predictor.classes is None else "predict_proba"
    values = getattr(predictor, method)(rows)
    assert np.array_equal(values[:50], list(map(getattr(predictor, f"{method}_one"), rows[:50])))
    return [predictor.apply(rows), values, predictor.shap_values(rows[:50])]


def compare(name: str, model: Any, rows: list[dict[str, Any]], folder: Path) -> None:
    file, record = folder / f"{name}.rtree", folder / f"{name}.npz"
    if not file.exists():
        model.save(file)
        np.savez(record, *outputs(model.predictor(), rows))
        return
    expected, found = list(np.load(record).values()), outputs(rtree_learn.Predictor.load(file), rows)
    assert np.array_equal(found[0], expected[0]), f"{name} sends a row to another leaf"
    np.testing.assert_allclose(found[1], expected[1], 1e-14, 1e-15, err_msg=name)
    np.testing.assert_allclose(found[2], expected[2], 1e-9, 1e-12, err_msg=name)
    facts = {
        "predictions": np.array_equal(found[1], expected[1]),
        "SHAP values": np.array_equal(found[2], expected[2]),
        "fitted bytes": model.to_bytes() == file.read_bytes(),
    }
    print(f"{name}:", ", ".join(f"{'identical' if same else 'other'} {what}" for what, same in facts.items()))


def main() -> None:
    for module in ("dask", "estimators", "plot", "serving"):
        assert import_module(f"rtree_learn.{module}") is getattr(rtree_learn, module)
    assert all(getattr(rtree_learn, name) for name in [*rtree_learn.__all__, "__version__"])
    rows, amounts = draw_table()
    labels = [("low", "middle", "high")[min(int(amount / 2), 2)] for amount in amounts]
    with TemporaryDirectory() as scratch:
        for kind, choices in OPTIONS.items():
            for number, options in enumerate(choices):
                model = getattr(rtree_learn, kind)(**options)
                model.fit(rows, labels if kind.endswith("Classifier") else amounts)
                model.save(file := Path(scratch, "model.rtree"))
                expected = model.predict(rows)
                for copy in (
                    pickle.loads(pickle.dumps(model)),
                    rtree_learn.load(file),
                    rtree_learn.Predictor.load(file),
                ):
                    assert np.array_equal(copy.predict(rows), expected)
                assert copy.predict_one(rows[0]) == expected[0]
                for folder in sys.argv[1:]:
                    compare(f"{kind}-{number}", model, rows, Path(folder))
    print("rtree_learn", rtree_learn.__version__, "works, from", Path(rtree_learn.__file__).parent)


if __name__ == "__main__":
    main()
