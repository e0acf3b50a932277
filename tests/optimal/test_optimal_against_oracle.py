"""Optimal trees against brute force, on seeded small tables. RTREE_OPTIMAL_CASES sets how many."""

import os

import numpy as np
import pandas as pd
import pytest
import rtree
from oracle.optimal import leaf_loss, least_objective, numeric_cuts, subset_cuts

N_CASES, N_PARTS = int(os.environ.get("RTREE_OPTIMAL_CASES", 2000)), 8

pytestmark = pytest.mark.filterwarnings("ignore::rtree.DataWarning")


class Case:
    def __init__(self, seed, many_levels=False):
        rng = np.random.default_rng(seed)

        def pick(*options):
            return options[rng.integers(len(options))]

        depth = pick(1, 2, 2) if many_levels else pick(1, 2, 2, 3, 3, 4)
        n_rows = int(rng.integers(20 if many_levels else 2, {1: 60, 2: 60, 3: 26, 4: 16}[depth]))
        self.columns, orders = {}, {}
        for name in "abc"[: pick(1, 2, 2, 3)]:
            kind = pick("number", "number", "text", "ordinal") if name > "a" or not many_levels else "many"
            n_values = {"number": pick(2, 4, 9, 30), "many": pick(8, 10)}.get(kind, pick(2, 3, 6))
            codes = (rng.random(n_rows) ** pick(1, 1, 3) * n_values).astype(int)
            codes = np.where(rng.random(n_rows) < pick(0, 0, 0.2, 0.6), None, codes).tolist()
            self.columns[name] = kind, codes
            if kind == "ordinal":
                orders[name] = [self.spelt(code) for code in range(n_values)]
        self.X = pd.DataFrame(
            {
                name: pd.Series(codes, dtype=float) if kind == "number" else list(map(self.spelt, codes))
                for name, (kind, codes) in self.columns.items()
            }
        )
        self.criterion, self.costs = pick("error", "error", "gini", "squared_error"), None
        self.y = np.unique(rng.integers(0, pick(2, 2, 3, 5), n_rows), return_inverse=True)[1]
        self.weights = pick(
            np.ones(n_rows), rng.integers(0, 4, n_rows) * pick(1, 20_000), rng.uniform(0.1, 2, n_rows)
        )
        self.weights[0] = 1
        parameters = {"max_depth": depth, "criterion": self.criterion, "ordinal_features": orders or None}
        parameters |= {"ccp_alpha": pick(0, 0, 0.003, 0.05), "min_samples_leaf": pick(1, 1, 2, 3, 5)}
        if self.criterion == "squared_error":
            self.y = self.y + pick(0, 1) * rng.normal(size=n_rows)
            self.model = rtree.OptimalTreeRegressor(**parameters)
        else:
            if rng.random() < 0.4:
                self.costs = rng.integers(0, 6, (self.y.max() + 1,) * 2) * pick(1, 0.3)
            self.model = rtree.OptimalTreeClassifier(cost_matrix=self.costs, **parameters)
        self.model.set_params(n_jobs=pick(1, 2)).fit(self.X, self.y, self.weights)

    @staticmethod
    def spelt(code):
        """In an order that is not that of the codes."""
        return None if code is None else f"v{code * 7 % 11}"

    def loss_of(self, rows):
        return leaf_loss(self.criterion, self.y[rows], self.weights[rows], self.costs)

    def least(self, most_levels=None, most_at_last=None):
        def cuts(most):
            return [
                cut
                for kind, codes in self.columns.values()
                for cut in (
                    numeric_cuts(codes)
                    if kind in ("number", "ordinal")
                    else subset_cuts(codes, most if len(set(codes) - {None}) > 6 else None)
                )
            ]

        limits = self.model.max_depth, self.model.ccp_alpha, self.model.min_samples_leaf
        return least_objective(cuts(most_levels), cuts(most_at_last), self.loss_of, self.weights, *limits)

    def objective_of(self, model):
        """From the leaves that the rows reach, which must be large enough."""
        leaves = np.where(self.weights > 0, model.apply(self.X), -1)
        groups = [np.flatnonzero(leaves == leaf) for leaf in set(leaves) - {-1}]
        assert len(groups) == model.get_n_leaves() and model.get_depth() <= model.max_depth
        assert len(groups) == 1 or min(map(len, groups)) >= model.min_samples_leaf
        return sum(map(self.loss_of, groups)) / self.weights.sum() + model.ccp_alpha * len(groups)

    def check_tree(self):
        model = self.model
        assert model.is_optimal_ and model.lower_bound_ == model.objective_
        assert model.objective_ == pytest.approx(self.objective_of(model), abs=1e-11)
        for node in np.flatnonzero(model.tree_.children_left > 0):
            assert self.objective_of(model.collapse(node)) > model.objective_ + 1e-13


@pytest.mark.parametrize("part", range(N_PARTS))
def test_the_objective_is_that_of_brute_force(part):
    for seed in range(part, N_CASES, N_PARTS):
        case = Case(seed)
        assert case.model.objective_ == pytest.approx(case.least(), abs=1e-11), seed
        case.check_tree()


def test_many_levels_are_tried_one_by_one_and_in_the_last_split_in_any_subset():
    for seed in range(N_CASES // 20):
        case = Case(seed, many_levels=True)
        most_at_last = None if case.model.min_samples_leaf == 1 else 1
        assert case.model.objective_ <= case.least(1, most_at_last) + 1e-11, seed
        case.check_tree()
