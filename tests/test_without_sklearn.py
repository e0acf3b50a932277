"""The package with only its required dependencies, each time in a fresh interpreter."""

import json
import pickle
import textwrap

import numpy as np
import pytest
from support import assert_same_tree, both_estimators, make, run_python, table

# None in sys.modules makes an import fail as if the package were absent.
BLOCK = "import sys; sys.modules.update(sklearn=None, scipy=None, pandas=None)\n"


def run_alone(source, *args):
    return run_python(BLOCK + textwrap.dedent(source), *args)


def test_import_loads_no_optional_package():
    loaded = run_python("import sys, rtree; print(*sys.modules)").split()
    assert "rtree" in loaded
    assert not {"sklearn", "scipy", "pandas", "narwhals"} & set(loaded)


@both_estimators
def test_fit_predict_and_score_are_unchanged(criterion):
    source = """
        import json
        import numpy as np
        from support import make, table

        X, y = table(missing_share=0.1)
        model = make(sys.argv[1], max_depth=4).fit(X, y)
        scores = [model.score(X, y), model.score(X, y, sample_weight=np.arange(len(y)))]
        print(json.dumps([model.predict(X).tolist(), scores, model.get_params()]))
    """
    predictions, scores, params = json.loads(run_alone(source, criterion))
    X, y = table(missing_share=0.1)
    model = make(criterion, max_depth=4).fit(X, y)
    assert predictions == model.predict(X).tolist()
    assert scores == pytest.approx([model.score(X, y), model.score(X, y, sample_weight=np.arange(len(y)))])
    assert params == model.get_params()


def test_r2_of_a_constant_target_is_as_in_sklearn():
    source = """
        import rtree

        model = rtree.DecisionTreeRegressor().fit([[0], [1]], [5, 5])
        print(model.score([[0], [1]], [5, 5]), model.score([[0], [1]], [6, 6]))
    """
    assert run_alone(source) == "1.0 0.0"


@both_estimators
def test_set_params_and_use_before_fit(criterion):
    source = """
        import pytest
        import rtree
        from support import make, table

        model = make(sys.argv[1])
        with pytest.raises(rtree.NotFittedError) as caught:
            model.predict([[1.0]])
        assert isinstance(caught.value, ValueError) and isinstance(caught.value, AttributeError)
        with pytest.raises(ValueError, match="max_dept"):
            model.set_params(max_dept=2)
        assert model.set_params(max_depth=2) is model
        print(model.get_params()["max_depth"], model.fit(*table()).get_depth())
    """
    assert run_alone(source, criterion) == "2 2"


@both_estimators
def test_pickles_pass_to_and_from_an_environment_with_sklearn(criterion, tmp_path):
    X, y = table(missing_share=0.1)
    model = make(criterion, max_depth=5).fit(X, y)
    file = tmp_path / "model.pickle"
    file.write_bytes(pickle.dumps(model))
    source = """
        import pathlib, pickle
        from support import table

        X, y = table(missing_share=0.1)
        file = pathlib.Path(sys.argv[1])
        model = pickle.loads(file.read_bytes())
        print(model.predict(X).tolist())
        file.write_bytes(pickle.dumps(model.fit(X, y)))
    """
    assert json.loads(run_alone(source, file)) == model.predict(X).tolist()
    assert_same_tree(pickle.loads(file.read_bytes()), model)


def test_scikit_learn_before_1_3_counts_as_absent(tmp_path):
    modules = {
        "__init__": "__version__ = '1.2.1'",
        "base": "class BaseEstimator: ...\nclass ClassifierMixin: ...\nclass RegressorMixin: ...",
        "exceptions": "class NotFittedError(ValueError): ...\nclass DataConversionWarning(UserWarning): ...",
        "utils/__init__": "",
    }
    (tmp_path / "sklearn" / "utils").mkdir(parents=True)
    for name, text in modules.items():
        (tmp_path / "sklearn" / f"{name}.py").write_text(text)
    source = """
        import pytest, rtree, sklearn

        for name in rtree.__all__:
            if name.endswith(("Classifier", "Regressor")):
                model = getattr(rtree, name)().set_params(n_jobs=1).fit([[0], [1]] * 50, [0, 1] * 50)
                assert model.predict([[0], [1]]).round().tolist() == [0, 1]
        with pytest.warns(rtree.DataWarning, match="column-vector"):
            rtree.C45Classifier().fit([[0], [1]], [[0], [1]])
        print(sklearn.__version__)
    """
    assert run_python(source, path=[tmp_path]) == "1.2.1"
