"""Writes a model file, a pickle and the expected predictions for each kind of model.

Run `python tests/models/make.py` after adding a kind or a format version. A file that exists is never
rewritten: it is the proof that what an earlier release wrote still loads.
"""

import json
import pickle
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import rtree
from rtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier

FOLDER = Path(__file__).parent
N_ROWS, N_KEPT = 240, 16


def records():
    """Rows of numbers, text, booleans, dates and missing values, and a number that depends on all."""
    rng = np.random.RandomState(0)
    rows, target = [], []
    for cause in rng.normal(size=N_ROWS):
        size, colour, grade, flag, day = (cause + rng.normal(size=5)).tolist()
        row = {
            "size": round(size, 2),
            "colour": ["red", "añil", "green", "blue"][int(np.clip(colour + 2, 0, 3))],
            "grade": 10 * int(np.clip(grade + 2, 1, 3)),
            "flag": flag > 0,
            "day": date(2020, 1, 15) + timedelta(round(day)),
        }
        rows.append({name: None if rng.rand() < 0.1 else value for name, value in row.items()})
        target.append(round(size + colour + grade + flag + day, 2))
    return rows, np.array(target)


def kinds():
    """Each kind's name, unfitted model, rows and targets."""
    rows, numbers = records()
    codes = np.digitize(numbers, [-2, 2])
    words = np.array(["low", "middle", "high"])[codes]
    matrix = [[row["size"], row["grade"]] for row in rows]
    levels = [{name: value for name, value in row.items() if name != "size"} for row in rows]
    small = {"max_depth": 3, "categorical_features": ["colour", "grade"], "handle_unknown": "ignore"}
    multiway = {**small, "categorical_split": "multiway"}
    forest = {**small, "n_estimators": 3, "random_state": 0}
    scored = {**forest, "max_samples": 10, "oob_score": True, "missing": "surrogate"}
    boosting = {**small, "max_iter": 2, "random_state": 0}
    guarded = {
        **boosting,
        "interaction_cst": [["size", "colour"]],
        "max_delta_step": 2.0,
        "min_child_weight": 1.0,
    }
    costs = {**small, "cost_matrix": {"high": {"low": 6, "middle": 4}}}
    shaped = {
        **small,
        "ordinal_features": {"colour": ["red", "añil", "pink", "green", "blue"]},
        "forced_splits": {"feature": "size", "threshold": 0.5, "children": [None, {"feature": "colour"}]},
    }
    optimal = {**small, "ccp_alpha": 0.01}
    amounts = np.exp(numbers / 4)
    return [
        ("numeric", DecisionTreeClassifier(max_depth=3), matrix, codes),
        ("separate", DecisionTreeClassifier(class_weight="balanced", **multiway), rows, words),
        ("surrogate", DecisionTreeClassifier(missing="surrogate", ccp_alpha="cv", **small), rows, words),
        ("fractional", DecisionTreeRegressor(missing="fractional", **small), rows, numbers),
        ("id3", ID3Classifier(max_depth=2, handle_unknown="ignore"), levels, numbers > 0),
        ("c45", C45Classifier(**small), rows, words),
        ("forest-classes", rtree.RandomForestClassifier(class_weight="balanced", **forest), rows, words),
        ("forest-numbers", rtree.RandomForestRegressor(**scored), rows, numbers),
        ("boosting-classes", rtree.HistGradientBoostingClassifier(**boosting), rows, words),
        ("boosting-numbers", rtree.HistGradientBoostingRegressor(**boosting), rows, numbers),
        ("boosting-gamma", rtree.HistGradientBoostingRegressor(loss="gamma", **guarded), rows, amounts),
        ("boosting-tweedie", rtree.HistGradientBoostingRegressor(loss="tweedie", **guarded), rows, amounts),
        ("shaped", DecisionTreeClassifier(ccp_alpha="cv", cv_metric="brier", **shaped), rows, words),
        ("refitted", DecisionTreeRegressor(missing="fractional", **shaped), rows, numbers),
        ("optimal-classes", rtree.OptimalTreeClassifier(**optimal), rows, words),
        ("optimal-numbers", rtree.OptimalTreeRegressor(**optimal), rows, numbers),
        ("costs", DecisionTreeClassifier(**costs), rows, words),
        ("forest-costs", rtree.RandomForestClassifier(**forest | costs), rows, words),
        ("boosting-costs", rtree.HistGradientBoostingClassifier(**boosting | costs), rows, words),
    ]


def imported():
    """Each kind's name, its model from another library, and rows for it."""
    import lightgbm
    import xgboost

    rows, numbers = records()
    rows = [{"size now": row["size"], "colour": row["colour"] and row["colour"][-1]} for row in rows]
    X, codes = pd.DataFrame(rows).astype({"colour": "category"}), np.digitize(numbers, [-2, 2])
    light = lightgbm.LGBMClassifier(n_estimators=2, min_data_per_group=5, verbose=-1).fit(X, codes)
    extreme = xgboost.XGBRegressor(n_estimators=2, max_depth=3, enable_categorical=True).fit(X, numbers)
    models = {"lightgbm": rtree.from_lightgbm(light), "xgboost": rtree.from_xgboost(extreme)}
    return [(kind, model.set_params(handle_unknown="ignore"), rows) for kind, model in models.items()]


def fitted():
    for kind, model, rows, target in kinds():
        model.fit(rows, target)
        # A refit is on so few rows that some nodes have none.
        yield kind, model.refit(rows[:3], target[:3]) if kind == "refitted" else model, rows


def expected(model, rows):
    """The rows are kept too, so that the test does not depend on this script."""
    rows = rows[:N_KEPT]
    if isinstance(rows[0], dict):
        rows += [dict.fromkeys(rows[0]), rows[0] | {"colour": "unseen", "grade": 99}]
    return {
        "estimator": type(model).__name__,
        "rows": rows,
        "predictions": model.predict(rows).tolist(),
        "probabilities": model.predict_proba(rows).tolist() if hasattr(model, "predict_proba") else None,
    }


def main():
    for kind, model, rows in [*fitted(), *imported()]:
        data = model.to_bytes()
        stem = f"v{int.from_bytes(data[12:16], 'little')}-{kind}"
        if any(FOLDER.glob(f"{stem}.*")):
            continue
        facts = {"written_by": rtree.__version__, **expected(model, rows)}
        contents = {
            "rtree": data,
            "pickle": pickle.dumps((model, model.predictor()), protocol=4),
            "json": (json.dumps(facts, default=date.isoformat) + "\n").encode(),
        }
        for suffix, content in contents.items():
            with open(FOLDER / f"{stem}.{suffix}", "xb") as file:
                file.write(content)
        print("wrote", stem)


if __name__ == "__main__":
    main()
