"""Pickles whatever is public, other than a model, and records its repr. Run it with a release installed.

A file that exists is never rewritten: it is the proof that what that release wrote still loads.
"""

import json
import pickle
from pathlib import Path

import rtree

X = [[0, "a"], [1, "b"], [2, "a"], [None, "b"], [4, "a"], [5, "c"]]
LABELS, NUMBERS = ["no", "no", "yes", "no", "yes", "no"], [1.0, 2.0, 4.0, 2.0, 8.0, 3.0]


def results():
    """`tree_` and the staged predictions cannot be pickled."""
    classifier = rtree.DecisionTreeClassifier(max_depth=1).fit(X, LABELS)
    regressor = rtree.DecisionTreeRegressor(max_depth=1).fit(X, NUMBERS)
    forest = rtree.RandomForestClassifier(2, random_state=0).fit(X, LABELS)
    raised = [rtree.DataWarning, rtree.UnknownLevelWarning, rtree.NotFittedError, rtree.ModelFileError]
    functions = [getattr(rtree, name) for name in rtree.__all__ if name.islower()]
    functions += [getattr(module, name) for module in (rtree.plot, rtree.dask) for name in module.__all__]
    # The lazy result of `rtree.dask.predict` names these two.
    functions += [rtree.dask._predict_block, rtree.dask._predict_partition]
    return {
        "reports": [classifier.evaluate(X, ["maybe", *LABELS[1:]]), regressor.evaluate(X, NUMBERS)],
        "segments": [classifier.segments(X, LABELS), regressor.segments(X), rtree.plot.segments],
        "path": [regressor.cost_complexity_pruning_path(X, NUMBERS)],
        "rules": classifier.to_rules(),
        "explanation": [classifier.explain(X[3])],
        "errors": [kind("message") for kind in raised],
        "functions": functions,
        "time-limit": [rtree.TimeLimitWarning("message")],
        "reasons": [forest.explain(X[3])],
        "importers": [rtree.from_lightgbm, rtree.from_xgboost],
    }


def facts(item):
    """Its name if it is a function, or else its type and its public contents, as text."""
    if callable(item):
        return {"name": item.__name__}
    contents = item if isinstance(item, dict) else vars(item) or {"args": item.args}
    public = {name: value for name, value in contents.items() if not name.startswith("_")}
    plain = {name: value.tolist() if hasattr(value, "tolist") else value for name, value in public.items()}
    return {"type": type(item).__name__} | {name: repr(value) for name, value in plain.items()}


def main():
    for name, items in results().items():
        stem = Path(__file__).parent / f"{rtree.__version__}-{name}"
        if not Path(f"{stem}.pickle").exists():
            Path(f"{stem}.pickle").write_bytes(pickle.dumps(items, protocol=4))
            Path(f"{stem}.json").write_text(json.dumps(list(map(facts, items))) + "\n")
            print("wrote", stem.name)


if __name__ == "__main__":
    main()
