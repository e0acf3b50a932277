"""What the trees that grow one best split at a time share: CART, ID3 and C4.5."""

from typing import Self

import numpy as np

from .. import _core
from .._export.conditions import split_text
from .._export.methods import describe_model
from .._input.schema import Array
from .._model.fitted import CV_COLUMNS, Fitted
from .new_rows import with_unseen_as_missing
from .settings import Settings
from .single_tree import SingleTree, warn_of_one_leaf
from .training_data import TrainingData


class GreedyTree(SingleTree):
    def fit(self, X: object, y: object, sample_weight: object = None, check_input: bool = True) -> Self:
        """Learn to predict `y` from `X`: an array, nested lists, a data frame or a list of dicts."""
        handle_unknown = self._unknown_policy()
        data, settings = self._prepare(X, y, sample_weight)
        tree, scores = _core.fit(data.inputs, settings)
        record = self._new_record(data, settings, handle_unknown)
        if scores is not None:
            is_blind, chosen, *columns = scores
            if is_blind and tree.n_leaves == 1:
                warn_of_one_leaf("cv_metric")
            table = dict(zip(CV_COLUMNS, map(np.array, columns), strict=True))
            alpha = float(table["alpha"][chosen])
            record = record._replace(ccp_alpha=alpha, cv_table=table, n_folds=len(settings.folds))
        self._state = Fitted([tree], data.schema, data.target_classes, record)
        return self

    def candidate_splits(
        self, X: object, y: object, node: int = 0, *, sample_weight: object = None
    ) -> dict[str, Array]:
        """Each column's best split of the rows at `node`, best first: `feature`, `rule` and `gain`."""
        fitted = self._fitted
        fitted.require_one_target("candidate_splits")
        node, tree = self._node_id("node", node), describe_model(self)
        data, settings = self._prepare_search(X, y, sample_weight)
        settings = settings._replace(random_splitter=False, max_features=None, max_depth=None)
        found = sorted(
            _core.candidate_splits(fitted.tree, node, data.inputs, settings), key=lambda it: -it[1]
        )
        return {
            "feature": np.array([fitted.schema.name(split[0][0]) for split, _ in found], object),
            "rule": np.array([split_text(tree, split) for split, _ in found], object),
            "gain": np.array([gain for _, gain in found], np.float64),
        }

    def _prepare_search(self, X: object, y: object, sample_weight: object) -> tuple[TrainingData, Settings]:
        data, settings = self._prepare_edit(X, y, sample_weight, range(self.n_features_in_))
        return with_unseen_as_missing(data, settings.is_multiway), settings
