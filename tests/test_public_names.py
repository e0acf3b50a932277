"""What is public is a promise, so nothing becomes public by accident."""

import inspect
import pickle
import pickletools

import numpy as np
import pytest
import rtree
from sklearn import ensemble, tree
from support import table

ESTIMATORS = [name for name in rtree.__all__ if name.endswith(("Classifier", "Regressor"))]
OURS = {"evaluate", "predictor", "save", "to_bytes", "to_onnx", "used_features_", "categories_", "metadata_"}
OURS |= {"shap_values", "expected_value_", "explain", "to_dict"}
# scikit-learn has these on its trees and forests, but not on its boosting.
BORROWED = {
    "apply",
    "feature_importances_",
    "is_categorical_",
    "n_classes_",
    "n_outputs_",
    "predict_log_proba",
}
OF_TREES = {
    *("prune", "simplify", "collapse", "ccp_alpha_", "cv_table_"),
    *("objective_", "lower_bound_", "is_optimal_"),
    *("candidate_splits", "resplit", "refit", "round_thresholds", "segments"),
    *(f"to_{form}" for form in ("text", "rules", "svg", "html", "dot", "sql", "python")),
}

every_estimator = pytest.mark.parametrize("name", ESTIMATORS)


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_") and hasattr(thing, name)}


def fitted(kind):
    X, y = table(40, 2)
    model = kind()
    model.set_params(**dict.fromkeys(model.get_params().keys() & {"n_estimators", "max_iter"}, 2))
    return model.fit(X.round(), y)


def counterpart(name):
    return getattr(tree, name, None) or getattr(ensemble, name, tree.DecisionTreeClassifier)


@every_estimator
def test_an_estimator_adds_only_the_documented_names_to_scikit_learns(name):
    ours, theirs = fitted(getattr(rtree, name)), fitted(counterpart(name))
    allowed = OURS | BORROWED | set(ours.get_params()) | (OF_TREES if hasattr(ours, "tree_") else set())
    assert public(ours) - public(theirs) - allowed == set()
    assert {"set_fit_request", "set_score_request"} <= public(ours)


@every_estimator
def test_only_a_single_tree_takes_check_input(name):
    kind = getattr(rtree, name)
    for method in {"fit", "predict", "predict_proba", "apply", "decision_path"} & set(dir(kind)):
        takes_it = "check_input" in inspect.signature(getattr(kind, method)).parameters
        assert takes_it == hasattr(kind, "tree_"), method


@every_estimator
def test_a_used_estimator_and_its_predictor_pickle_under_public_modules(name):
    model = fitted(getattr(rtree, name))
    model.predict(np.zeros((1, 2)))
    parts = [getattr(rtree, name)(), model, model.predictor(), *getattr(model, "estimators_", ())]
    texts = {text for _, text, _ in pickletools.genops(pickle.dumps(parts, 4)) if isinstance(text, str)}
    assert {text for text in texts if text.startswith("rtree")} == {"rtree.estimators", "rtree.serving"}


def test_rules_and_explanations_have_only_their_fields():
    model = fitted(rtree.DecisionTreeClassifier)
    told = model.explain([0, 0])
    assert public(model.to_rules()[0]) == {"leaf", "conditions", "prediction", "support", "confidence"}
    assert public(told) == {"steps", "leaves", "prediction", "expected_value", "contributions"}
    assert public(told.steps[0]) == {"node", "child", "feature", "value", "surrogate", "share", "text"}


@pytest.mark.parametrize("name", ["confusion", "importances", "pruning", "regions"])
def test_a_plot_takes_its_axes_by_keyword(name):
    assert (
        inspect.signature(getattr(rtree.plot, name)).parameters["ax"].kind is inspect.Parameter.KEYWORD_ONLY
    )
