"""Optimal trees as estimators: known optima, the time limit, threads, and what they share with others."""

import pickle
import re
import sys
import warnings

import numpy as np
import pytest
import rtree
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from support import assert_mentions, run_python, table
from tables import mixed_frame

X, Y = mixed_frame(400, levels=(3, 20))

every_criterion = pytest.mark.parametrize("criterion", ["error", "gini", "squared_error"])


def make(criterion="error", **parameters):
    kind = rtree.OptimalTreeRegressor if criterion == "squared_error" else rtree.OptimalTreeClassifier
    return kind(criterion=criterion, **parameters)


def loss_of(model, criterion, X, y):
    if criterion == "gini":
        return np.mean(1 - model.predict_proba(X)[np.arange(len(y)), y])
    errors = model.predict(X) - y
    return np.mean(errors != 0 if criterion == "error" else errors**2)


def greedy(criterion, **parameters):
    return (rtree.DecisionTreeRegressor if criterion == "squared_error" else rtree.DecisionTreeClassifier)(
        **parameters
    )


@pytest.mark.parametrize(("depth", "n_errors"), [(2, 22), (3, 9)])
def test_the_published_optima_of_breast_cancer(depth, n_errors):
    X, y = load_breast_cancer(return_X_y=True)
    model = make(max_depth=depth).fit(X, y)
    assert (model.predict(X) != y).sum() == n_errors
    assert model.is_optimal_ and model.lower_bound_ == model.objective_ == pytest.approx(n_errors / len(y))


@every_criterion
@pytest.mark.parametrize("min_samples_leaf", [1, 30])
def test_threads_do_not_change_the_bytes(criterion, min_samples_leaf):
    models = [make(criterion, n_jobs=n, min_samples_leaf=min_samples_leaf).fit(X, Y) for n in (1, 2, 5)]
    assert len({model.to_bytes() for model in models}) == 1
    rival = greedy(criterion, max_depth=3, min_samples_leaf=min_samples_leaf).fit(X, Y)
    assert models[0].objective_ == pytest.approx(loss_of(models[0], criterion, X, Y))
    assert models[0].objective_ < loss_of(rival, criterion, X, Y)


@every_criterion
@pytest.mark.parametrize("time_limit", [1e-9, 0.2])
def test_out_of_time_it_warns_and_is_no_worse_than_the_greedy_tree(criterion, time_limit):
    X, y = table(3000)
    with pytest.warns(rtree.TimeLimitWarning, match="time_limit") as caught:
        model = make(criterion, max_depth=5, time_limit=time_limit).fit(X, y)
    assert caught[0].filename == __file__
    assert not model.is_optimal_ and 0 <= model.lower_bound_ < model.objective_
    assert model.objective_ == pytest.approx(loss_of(model, criterion, X, y))
    assert model.objective_ <= loss_of(greedy(criterion, max_depth=5).fit(X, y), criterion, X, y) + 1e-12


@every_criterion
def test_the_bound_is_true_wherever_the_search_stops(criterion):
    X, y = table(500, 4)
    least = make(criterion, ccp_alpha=0.002).fit(X, y).objective_
    for time_limit in np.geomspace(1e-3, 0.3, 12):
        with warnings.catch_warnings(action="ignore"):
            model = make(criterion, ccp_alpha=0.002, time_limit=time_limit).fit(X, y)
        assert model.lower_bound_ - 1e-12 <= least <= model.objective_ + 1e-12


def test_class_weights_are_row_weights():
    weights = np.array([1, 2.5, 7])
    by_class = make(max_depth=2, class_weight=dict(enumerate(weights))).fit(X, Y)
    assert by_class.objective_ == make(max_depth=2).fit(X, Y, weights[Y]).objective_
    assert by_class.objective_ == pytest.approx(1 - by_class.score(X, Y, weights[Y]))


@pytest.mark.parametrize(("scale", "shift"), [(1e-140, 0), (1e140, 0), (1, 1e9)])
def test_the_unit_of_a_target_changes_no_split(scale, shift):
    plain = make("squared_error", max_depth=2, ccp_alpha=0.02).fit(X, Y)
    other = make("squared_error", max_depth=2, ccp_alpha=0.02 * scale**2).fit(X, Y * scale + shift)
    assert_array_equal(other.apply(X), plain.apply(X))
    assert other.objective_ / scale**2 == pytest.approx(plain.objective_)


def test_a_sparse_matrix_gives_the_tree_of_its_array():
    X, y = table(300, 4)
    X[np.random.default_rng(0).random(X.shape) < 0.9] = 0
    assert make().fit(sparse.csr_array(X), y).to_bytes() == make().fit(X, y).to_bytes()


@every_criterion
def test_the_proof_describes_the_fit_in_a_file_and_after_an_edit(criterion, tmp_path):
    model = make(criterion, max_depth=2, time_limit=None).fit(X, Y)
    model.save(tmp_path / "model.rtree")
    copies = [rtree.load(tmp_path / "model.rtree"), pickle.loads(pickle.dumps(model)), model.collapse(0)]
    for other in [*copies, model.refit(X[:50], Y[:50]), model.prune(X[:50], Y[:50])]:
        assert (type(other), other.get_params()) == (type(model), model.get_params())
        assert (other.objective_, other.lower_bound_, other.is_optimal_) == (
            model.objective_,
            model.objective_,
            True,
        )


def test_it_has_the_methods_of_a_tree_but_those_of_greedy_growth():
    lacking = {name for name in dir(rtree.DecisionTreeClassifier) if name[0] != "_"} - set(dir(type(make())))
    assert lacking == {
        "candidate_splits",
        "resplit",
        "cost_complexity_pruning_path",
        "ccp_alpha_",
        "cv_table_",
    }


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_depth", None),
        ("max_depth", 21),
        ("criterion", "entropy"),
        ("ccp_alpha", "cv"),
        ("time_limit", 0),
        ("verbose", "yes"),
    ],
)
def test_a_wrong_parameter_is_named(name, value):
    with pytest.raises(ValueError) as caught:
        make().set_params(**{name: value}).fit(X, Y)
    assert_mentions(caught.value, name)


def test_verbose_shows_the_objective_and_the_bound_closing(capsys):
    model = make(verbose=1).fit(X, Y)
    shown = re.findall(r"objective ([\d.e-]+), lower bound ([\d.e-]+)", capsys.readouterr().err)
    objectives, bounds = np.array(shown, float).T
    assert (np.diff(objectives) <= 0).all() and (np.diff(bounds) >= 0).all()
    assert objectives[-1] == bounds[-1] == pytest.approx(model.objective_, 1e-5)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_the_search_and_leaves_the_earlier_fit_whole(n_jobs):
    source = f"""
        import os, signal, threading
        import rtree
        from support import table

        signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs inherit "ignore"
        model = rtree.OptimalTreeClassifier(max_depth=8, time_limit=None, n_jobs={n_jobs})
        model.fit([[0], [1]], [0, 1])
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            model.fit(*table(5000))
        except KeyboardInterrupt:
            print(model.predict([[1]]))
    """
    assert run_python(source) == "[1]"
