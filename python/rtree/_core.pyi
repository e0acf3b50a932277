from collections.abc import Sequence
from typing import Any, Self, TypeAlias, final

from typing_extensions import disjoint_base

from ._input.features import Encoder
from ._input.schema import Array, Table
from ._training import Settings, Targets

__all__ = ["RowPredictor", "Tree", "__version__", "fit", "read_model", "root_gains", "write_model"]
__version__: str

# A table with its number of rows.
_Rows: TypeAlias = tuple[Table, int]
# The feature, the kind, the threshold with its margin, and the level codes of each branch.
_Rule: TypeAlias = tuple[int, str, tuple[float, float] | None, list[list[int]]]
# The rule, the kind of missing route, its branch, and each surrogate's rule, branches and agreement.
_Split: TypeAlias = tuple[_Rule, str, int | None, list[tuple[_Rule, list[int], float]]]
# The chosen stage, then each stage's alpha, leaves, error and standard error.
_CvTable: TypeAlias = tuple[int, list[float], list[int], list[float], list[float]]

@final
class Tree:
    @property
    def node_count(self) -> int: ...
    @property
    def depth(self) -> int: ...
    @property
    def n_leaves(self) -> int: ...
    def used_features(self) -> list[int]: ...
    def importances(self) -> Array: ...
    def suits(self, n_classes: int, n_levels: Sequence[int | None]) -> bool:
        """Whether the tree could be for these classes (0 for numbers) and columns (None for a numeric one)."""

    # An entry for each node.
    def rows(self) -> Array: ...
    def weights(self) -> Array: ...
    def impurities(self) -> Array: ...
    def gains(self) -> Array: ...
    def majorities(self) -> Array: ...
    def features(self) -> Array: ...
    def predictions(self) -> Array:
        """Each node's class shares or mean, flattened."""
    def thresholds(self) -> Array:
        """-2 at a leaf, and NaN at a categorical split."""
    def missing_branches(self) -> Array:
        """-2 at a leaf, and -1 where missing values have no one branch."""
    def nth_children(self, branch: int) -> Array: ...

    # One node.
    def class_counts(self, node: int) -> tuple[list[float], list[float]]:
        """The rows and the weight of each class."""
    def split(self, node: int) -> tuple[_Split, list[tuple[int, float]]] | None:
        """The split, and each child with its share of the weight."""

    # An answer for each row.
    def nodes_of(self, rows: _Rows, n_jobs: int | None) -> Array: ...
    def classes_of(self, rows: _Rows, n_jobs: int | None) -> Array: ...
    def values_of(self, rows: _Rows, n_jobs: int | None) -> Array: ...
    def paths_of(self, rows: _Rows) -> tuple[Array, Array]: ...

    # Pruning.
    def pruning_path(self) -> tuple[Array, Array, Array]: ...
    def pruned_against(self, rows: _Rows, targets: Targets, alpha: float) -> Tree: ...
    def simplified(self) -> Tree: ...
    def collapsed(self, nodes: Sequence[Any]) -> Tree: ...

@disjoint_base
class RowPredictor:
    def __new__(
        cls,
        tree: Tree,
        labels: list[Any] | None,
        columns: list[tuple[str, str, dict[Any, float]]],
        accepts_missing: bool,
        encoder: Encoder,
    ) -> Self: ...
    def predict_one(self, row: object) -> Any:
        """The label or the number for one row: a list, a tuple, a 1-D array, or a dict by column name."""
    def predict_proba_one(self, row: object) -> tuple[float, ...]:
        """One row's probabilities, in the order of `classes`."""

def fit(
    table: Table, categorical: list[int], targets: Targets, settings: Settings
) -> tuple[Tree, _CvTable | None]: ...
def root_gains(table: Table, categorical: list[int], targets: Targets, settings: Settings) -> list[float]: ...
def write_model(description: str, trees: list[Tree]) -> bytes: ...
def read_model(data: bytes) -> tuple[str, list[Tree]]: ...
