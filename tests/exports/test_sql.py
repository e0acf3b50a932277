"""`to_sql` on the real engines."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import rtree
from awkward import SETTINGS, Case, assert_predictions, chain_case, random_case
from engines import DIALECTS, Database
from numpy.testing import assert_allclose


@pytest.fixture(scope="module", params=DIALECTS)
def database(request):
    with Database.open(request.param) as opened:
        yield opened


def check(database, case):
    database.load(case.columns, case.kinds)
    model = case.model
    assert_predictions(database.select(model.to_sql(database.dialect)), case)
    if hasattr(model, "classes_"):
        shares = database.select(model.to_sql(database.dialect, proba=model.classes_[-1]))
        assert_allclose(shares, model.predict_proba(case.rows)[:, -1], rtol=1e-12, atol=0)


def fitted(columns, y, kind, estimator=rtree.DecisionTreeClassifier, **parameters):
    model = estimator(handle_unknown="ignore", **parameters).fit(pd.DataFrame(columns), y)
    return Case(model, dict.fromkeys(columns, kind), columns)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("setting", SETTINGS)
def test_random_tables(database, setting, seed):
    check(database, random_case(setting, seed))


@pytest.mark.parametrize("setting", ["classes separate subset", "values surrogate multiway", "ID3"])
def test_zones_times_and_durations(database, setting):
    case = random_case(setting, 0, all_dates=True)
    if database.dialect != "sqlite":
        return check(database, case)
    with pytest.raises(ValueError, match="SQLite cannot compare exactly") as caught:
        case.model.to_sql()
    assert any(repr(name) in str(caught.value) for name in list(case.kinds)[:3])


@pytest.mark.parametrize("missing", ["separate", "surrogate", "fractional"])
@pytest.mark.parametrize("n_classes", [0, 3])
def test_depth_40(database, missing, n_classes):
    check(database, chain_case(40, missing, n_classes))


def test_depth_5000(database):
    case = chain_case(5000)
    database.load(case.columns, case.kinds)
    assert_predictions(database.select(case.model.to_sql(database.dialect)), case)


def test_the_deepest_weighted_sum_runs_and_a_deeper_one_is_refused(database):
    case = chain_case(200, "fractional")
    database.load(case.columns, case.kinds)
    assert_predictions(database.select(case.model.to_sql(database.dialect)), case)
    with pytest.raises(ValueError, match=r"depth of 5000.*max_depth=200"):
        chain_case(5000, "fractional").model.to_sql(database.dialect)


def test_a_balanced_tree_stays_within_the_parser_of_sqlite():
    steps = np.arange(2.0**13)
    case = fitted(
        {"x": steps, "echo": -steps}, steps, "float64", rtree.DecisionTreeRegressor, missing="surrogate"
    )
    with Database.open("sqlite") as database:
        check(database, case._replace(columns={"x": [*steps, *[None] * len(steps)], "echo": [*-steps] * 2}))


def test_every_literal_is_read_exactly(database):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=300) * 10.0 ** rng.integers(-320, 300, 300)
    numbers = np.unique([*numbers, *rng.random(300), *rng.random(200).round(5), 0.0, 1e15, 1e16, 2.0**53])
    pairs = np.column_stack([numbers, np.nextafter(numbers, np.inf)]).ravel()
    check(database, fitted({"x": pairs.tolist()}, [0, 1] * len(numbers), "float64"))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_tie_between_fractions_goes_to_the_first_class(database, n_classes):
    # The weights of each class have the same sum, but not in floating point.
    weights = [0.3, 0.1, 0.2] * 5 + [0.01] * (n_classes - 2)
    y = [0, 1, 1] * 5 + [2] * (n_classes - 2)
    model = rtree.DecisionTreeClassifier(missing="fractional").fit(
        np.arange(len(y)).reshape(-1, 1), y, weights
    )
    database.load({"x0": [None, 1.0]}, {"x0": "float64"})
    assert database.select(model.to_sql(database.dialect)) == [0, 1]


def test_a_single_leaf(database):
    check(database, fitted({"x": [1.0, 1.0, None]}, ["b", "b", "b"], "float64"))


def test_more_surrogates_and_classes_than_a_function_takes():
    steps = np.arange(260.0)
    columns = {f"c{index}": steps.tolist() for index in range(130)}
    stump = fitted(columns, steps > 99, "float64", missing="surrogate", max_surrogates=130)
    spread = fitted({"x": [*steps, None]}, [*steps // 2, 7], "float64", missing="fractional", max_depth=3)
    with Database.open("sqlite") as database:
        check(database, stump._replace(columns=dict.fromkeys(columns, [None] * 260) | {"c129": steps}))
        check(database, spread)


def test_an_enum_column_may_lack_a_level(database):
    case = fitted({"c": ["a", "b", "c", "A"]}, [0, 1, 0, 1], "text")
    kind = "text COLLATE NOCASE" if database.dialect == "sqlite" else "letter"
    if kind == "letter":
        database.connection.execute("CREATE TYPE letter AS ENUM ('a', 'b', 'A')")
    database.connection.execute("DROP TABLE IF EXISTS t")
    database.connection.execute(f"CREATE TABLE t (position integer, c {kind})")
    database.connection.execute("INSERT INTO t VALUES (0, 'a'), (1, 'b'), (2, 'A')")
    assert database.select(case.model.to_sql(database.dialect)) == [0, 1, 1]


def test_a_level_with_a_nul(database):
    case = fitted({"c": pd.Series(["a", "a\0b", "a", "z"], dtype=object)}, [0, 1, 0, 0], "text")
    check(database, case._replace(columns={"c": ["a", "z", *["a\0b"] * (database.dialect != "postgresql")]}))


def test_dates_as_labels(database):
    days = [date(2024, 2, 29), date(1999, 1, 1)]
    case = fitted({"x": [0.0, 1.0]}, days, "float64")
    database.load(case.columns, case.kinds)
    assert list(map(str, database.select(case.model.to_sql(database.dialect)))) == list(map(str, days))
    assert database.select(case.model.to_sql(database.dialect, proba=days[0])) == [1, 0]


def test_an_absent_column_is_an_error(database):
    database.load({"other": [1.0]}, {"other": "float64"})
    with pytest.raises(Exception, match="wanted"):
        database.select(fitted({"wanted": [0.0, 1.0]}, [0, 1], "float64").model.to_sql(database.dialect))


@pytest.mark.parametrize(
    ("names", "refusers"),
    [
        (["a", "A"], ["sqlite", "duckdb"]),
        (["é" * 32 + "1", "é" * 31 + "è"], ["postgresql"]),
        (["é", "É"], []),
    ],
)
def test_names_that_collide_are_refused_where_they_do(database, names, refusers):
    case = fitted({names[0]: [5.0, 5.0], names[1]: [0.0, 1.0]}, [0, 1], "float64")
    if database.dialect not in refusers:
        return check(database, case)
    with pytest.raises(ValueError, match="cannot tell") as caught:
        case.model.to_sql(database.dialect)
    assert all(repr(name) in str(caught.value) for name in names)


@pytest.mark.parametrize("dialect", ["postgresql", "duckdb"])
def test_a_cut_within_a_microsecond_is_refused(dialect):
    spans = {"lag": pd.to_timedelta([1100, 1300], unit="ns")}
    with pytest.raises(ValueError, match="'lag' is split within a microsecond"):
        fitted(spans, [0, 1], "duration").model.to_sql(dialect)


def test_neighbouring_microseconds_are_told_apart(database):
    start = datetime(2024, 5, 6, 7, 8, 9, 999_998, None if database.dialect == "sqlite" else UTC)
    moments = [start + timedelta(microseconds=step) for step in range(4)]
    check(database, fitted({"at": moments}, [0, 1, 0, 1], "zoned" if start.tzinfo else "datetime"))


def test_bad_arguments():
    X = [[0], [1]]
    with pytest.raises(ValueError, match=r"dialect must be one of 'sqlite'.*'mysql'"):
        rtree.DecisionTreeClassifier().fit(X, [0, 1]).to_sql("mysql")
    with pytest.raises(ValueError, match=r"proba names '1', which is not one of the classes \(0, 1\)"):
        rtree.DecisionTreeClassifier().fit(X, [0, 1]).to_sql(proba="1")
    with pytest.raises(ValueError, match="proba must be None for a regressor"):
        rtree.DecisionTreeRegressor().fit(X, [0, 1]).to_sql(proba=0)


def fill(database, kind, values):
    """The table t, with a column c of this SQL type."""
    database.connection.execute("DROP TABLE IF EXISTS t")
    database.connection.execute(f"CREATE TABLE t (position integer, c {kind})")
    rows = ", ".join(f"({position}, '{value}')" for position, value in enumerate(values))
    database.connection.execute(f"INSERT INTO t VALUES {rows}")


@pytest.mark.parametrize("split", ["subset", "multiway"])
@pytest.mark.parametrize("letters", ["a", "ab", "abcdef"])  # each is another form of comparison
def test_a_collation_does_not_merge_levels(database, letters, split):
    if database.dialect == "postgresql":
        database.connection.execute(
            "CREATE COLLATION IF NOT EXISTS nocase "
            "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        )
    levels = [*letters, *letters.upper()]
    y = [int(level.isupper()) for level in levels]
    fill(database, "text COLLATE nocase", levels)
    assert sum(database.select("c = 'a'")) == 2
    model = fitted({"c": levels}, y, "text", categorical_split=split).model
    assert database.select(model.to_sql(database.dialect)) == y


@pytest.mark.parametrize(
    ("kind", "values", "reading"),
    [("char(4)", ["a", "bb"], "CAST(c AS text)"), ("float4", [0.1, 0.2], "CAST(c AS float8)")],
)
def test_padded_and_narrow_levels_match_when_read_as_the_docs_say(database, kind, values, reading):
    fill(database, kind, values)
    model = fitted({"c": database.select(reading)}, [0, 1], "text", categorical_features=["c"]).model
    assert database.select(model.to_sql(database.dialect)) == [0, 1]
