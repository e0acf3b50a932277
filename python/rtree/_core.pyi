from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, Self, TypeAlias, final

from typing_extensions import disjoint_base

from ._dask.binning import Bins
from ._estimators.boosting.parameters import Rates
from ._estimators.settings import Settings
from ._input.costs import Costs
from ._input.encoder import Encoder
from ._input.schema import Array, Table
from ._input.targets import Targets
from ._interop.foreign import Nodes

__all__ = [
    "MIN_HESSIAN",
    "TIE_TOLERANCE",
    "Booster",
    "DistributedBooster",
    "Model",
    "RowPredictor",
    "RowReader",
    "Shard",
    "Tree",
    "__version__",
    "apply_link",
    "bin_column",
    "bootstrap_rows",
    "candidate_splits",
    "choose_labels",
    "factorize",
    "fit",
    "fit_distributed",
    "fit_forest",
    "fit_optimal",
    "held_out",
    "learn_columns",
    "merge_replies",
    "pruning_path",
    "quantile_edges",
    "read_model",
    "refit",
    "resplit",
    "root_gains",
    "trees_from_arrays",
    "trim_heap",
    "write_model",
]
__version__: str
MIN_HESSIAN: float  # of a branch, in boosting
TIE_TOLERANCE: float  # relative

# A table with its number of rows.
_Rows: TypeAlias = tuple[Table, int]
# The table, its categorical columns, and the targets.
_Inputs: TypeAlias = tuple[Table, list[int], Targets]
# The number of rows, the number of draws, the rows' weights, and whether to balance each tree's classes.
_Sampling: TypeAlias = tuple[int, int, Array | None, bool]
# float64 numbers or class codes, and any weights.
_Outcomes: TypeAlias = tuple[Array, Array | None]
# The feature, the kind, the threshold with its margin, and the level codes of each branch.
_Rule: TypeAlias = tuple[int, str, tuple[float, float] | None, list[list[int]]]
# The rule, the kind of missing route, its branch, each surrogate's rule, branches and agreement, and the
# majority's agreement.
_Split: TypeAlias = tuple[_Rule, str, int | None, list[tuple[_Rule, list[int], float]], float | None]
# "number", "boolean", "text" or "category"; the sorted levels; and their codes in an ordered type's order.
_Description: TypeAlias = tuple[str, tuple[str, ...], tuple[int, ...] | None]
# Whether the metric counts labels and no split changes one, the chosen stage, and then each stage's alpha,
# leaves, error and standard error.
_CvTable: TypeAlias = tuple[bool, int, list[float], list[int], list[float], list[float]]

@final
class Tree:
    @property
    def node_count(self) -> int: ...
    @property
    def depth(self) -> int: ...
    @property
    def n_leaves(self) -> int: ...
    @property
    def n_outputs(self) -> int: ...
    @property
    def spreads_rows(self) -> bool: ...

    # An entry for each node.
    def rows(self) -> Array: ...
    def weights(self) -> Array: ...
    def impurities(self) -> Array: ...
    def gains(self) -> Array: ...
    def labels(self, costs: Costs | None) -> Array: ...
    def parents(self) -> Array: ...
    def missing_seen(self) -> Array: ...
    def are_ends(self) -> Array:
        """Whether a row can end at the node."""
    def own_values(self) -> Array:
        """Each node's number, or its class weights in some unit, before any constraint. Flattened."""
    def features(self) -> Array: ...
    def constrained(self) -> Array:
        """Whether a monotonic constraint changed the prediction."""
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

    # The nodes that the rows enter, one row after another, and where each row's nodes end.
    def paths_of(self, rows: _Rows) -> tuple[Array, Array]: ...
    def endings_of(self, rows: _Rows) -> tuple[Array, Array, Array]:
        """For each part of a row: the row, the node at which it ends, and its share."""
    def rounded(self, kinds: Sequence[str]) -> Tree: ...
    def recoded(self, features: dict[int, list[int]]) -> Tree:
        """A copy with new level codes. `features` maps a column to the new code of each old level."""

    # Pruning.
    def pruned_against(
        self, rows: _Rows, targets: Targets, alpha: float, uses_brier: bool, costs: Costs | None
    ) -> tuple[Tree, bool]:
        """Also whether the metric counts labels and no split changes one."""
    def simplified(self, costs: Costs | None) -> Tree: ...
    def collapsed(self, nodes: Sequence[Any]) -> Tree: ...

@final
class Model:
    def __new__(
        cls, trees: Sequence[Tree], boosting: tuple[Sequence[float], str] | None, costs: Costs | None
    ) -> Self:
        """Averages the trees, or else adds them in turn to a baseline's scores and applies a link:
        "identity", "exp", "sigmoid" or "softmax"."""
    @property
    def n_trees(self) -> int: ...
    @property
    def n_leaves(self) -> int: ...
    def trees(self) -> list[Tree]: ...
    def prepare(self) -> None:
        """Make the layouts for prediction now."""
    def for_serving(self) -> Model:
        """A prepared copy. A large one has no trees, and `trees` makes others that predict the same."""
    def used_features(self) -> list[int]: ...
    def importances(self) -> Array: ...
    def suits(self, n_classes: Sequence[int], n_levels: Sequence[int | None]) -> bool:
        """Whether the trees fit each target's classes and each column's levels (None if numeric)."""

    # Each returns a flat array in row-major order.
    def nodes_of(self, rows: _Rows, n_jobs: int | None) -> Array:
        """A node for each tree."""
    def classes_of(self, rows: _Rows, n_jobs: int | None) -> Array:
        """A class code for each target."""
    def values_of(self, rows: _Rows, n_jobs: int | None) -> Array:
        """For each target, the number or the class shares, padded to the most classes of any."""
    def scores_of(self, rows: _Rows, n_jobs: int | None) -> Array:
        """Boosting's raw scores, padded to the number of classes."""

    def shap_of(self, rows: _Rows, n_jobs: int | None) -> Array:
        """Rows x columns, with a last axis if there are several outputs."""
    def expected_values(self, n_jobs: int | None) -> list[float]: ...

@final
class Booster:
    def __new__(
        cls,
        rows: _Rows,
        categorical: list[int],
        outcomes: _Outcomes,
        settings: Settings,
        loss: tuple[str, float],
        rates: Rates,
        max_bins: int | None,
    ) -> Self:
        """`loss` is the name, with the quantile, the Tweedie power or the number of classes."""
    def baseline(self, outcomes: _Outcomes) -> list[float]: ...
    def rounds(self, first: int, count: int, rows: _Rows, outcomes: _Outcomes, scores: Array) -> list[Tree]:
        """Grow `count` rounds of a tree for each score, and add them to the flat, row-major `scores`."""
    def mean_loss(self, outcomes: _Outcomes, scores: Array) -> float: ...

# Sends a request to every shard, and gives their replies, or None if one needs the earlier rounds.
_Exchange: TypeAlias = Callable[[bytes], list[bytes] | None]
# Each column's bins, with the least and the largest value of each in turn.
_Columns: TypeAlias = list[tuple[Bins, Array]]
# Each column's ranks, the labels and any weights, and the scores with their number of rounds.
_Contents: TypeAlias = tuple[list[Array], Array, Array | None, tuple[Array, int]]

def quantile_edges(sample: Array, weights: Array | None, max_bins: int) -> list[float]: ...
def bin_column(values: Array, bins: Bins) -> tuple[Array, Array] | None:
    """Each row's bin, and the least and largest value of each bin in turn. None for an unexpected NaN."""

def held_out(rows: Array, strata: list[tuple[int, int, int]], seed: int) -> Array:
    """`rows` has each row's stratum. `strata` has their rows, those to hold out, and those before these."""

def merge_replies(replies: list[bytes]) -> bytes: ...
def fit_distributed(
    columns: _Columns,
    task: tuple[int, int],
    largest: tuple[float, float | None],
    settings: Settings,
    exchange: _Exchange,
) -> Tree:
    """`task` is the number of targets and of classes. `largest` is of a label's size, and of a weight."""

@final
class Shard:
    def __new__(cls, contents: _Contents, bins: list[Bins], n_trained: int, is_boosted: bool) -> Self: ...
    def contents(self) -> _Contents: ...
    def answer(self, request: bytes, n_before: int) -> bytes | None: ...

@final
class DistributedBooster:
    def __new__(
        cls,
        columns: _Columns,
        rows: tuple[int, tuple[float, float, float, float]],
        settings: Settings,
        loss: tuple[str, float],
        rates: Rates,
        watches_losses: bool,
        exchange: _Exchange,
    ) -> Self: ...
    @property
    def baseline(self) -> list[float]: ...
    @property
    def losses(self) -> list[float]:
        """The mean loss of the training rows and of those held out, if they are watched."""
    def round(self, exchange: _Exchange) -> list[Tree]: ...

@final
class RowReader:
    def __new__(
        cls,
        columns: list[tuple[str, str, Any]],
        accepts_missing: bool,
        fills_absent: bool,
        has_underscores: bool,
    ) -> Self: ...
    def read_matrix(self, matrix: Array, accepts_unseen: Container[int]) -> Array | None:
        """A copy of a float array with codes for levels. None unless that is all that it needs."""
    def read_rows(self, rows: list[Any], accepts_unseen: Container[int]) -> Array | None:
        """None unless every row and value is plain. There must be a row."""
    def read_columns(
        self, buffers: Iterable[object], accepts_unseen: Container[int], n_jobs: int | None
    ) -> list[Array | None]:
        """A table, from a buffer for each checked column in turn. It has None for one left to Python."""

@disjoint_base
class RowPredictor:
    def __new__(
        cls,
        model: Model,
        labels: list[Any] | None,
        reader: RowReader,
        encoder: Encoder,
        nodes_shape: Sequence[int],
    ) -> Self: ...
    def predict_one(self, row: object) -> Any:
        """The label or the number for one row: a list, a tuple, a 1-D array, or a dict by column name."""
    def predict_proba_one(self, row: object) -> tuple[float, ...]:
        """One row's probabilities, in the order of `classes`."""
    def apply_one(self, row: object) -> Any:
        """The id of the node at which one row ends. For an ensemble a list, shaped like a row of `apply`."""
    def shap_values_one(self, row: object) -> Array:
        """One row's SHAP values, shaped like a row of `shap_values`."""

def fit(inputs: _Inputs, settings: Settings) -> tuple[Tree, _CvTable | None]: ...
def pruning_path(inputs: _Inputs, settings: Settings) -> tuple[Array, Array, Array]: ...
def refit(tree: Tree, inputs: _Inputs, settings: Settings) -> Tree: ...
def resplit(tree: Tree, node: int, inputs: _Inputs, settings: Settings) -> Tree: ...
def candidate_splits(
    tree: Tree, node: int, inputs: _Inputs, settings: Settings
) -> list[tuple[_Split, float]]: ...
def fit_forest(
    inputs: _Inputs,
    settings: Settings,
    seeds: Sequence[int],
    sampling: _Sampling | None,
    on_progress: Callable[[int], object] | None,
) -> list[Tree]:
    """`on_progress` is told the number of trees done now and then, but not at the end."""

def fit_optimal(
    inputs: _Inputs,
    settings: Settings,
    counts_errors: bool,
    seconds: float | None,
    on_progress: Callable[[float, float], object] | None,
) -> tuple[Tree, float, float, bool]:
    """Also the objective, the lower bound, and whether the search finished."""

def apply_link(scores: Array, n_scores: int, link: str) -> Array: ...
def bootstrap_rows(sampling: _Sampling, seed: int) -> Array: ...
def choose_labels(shares: Array, n_classes: int, costs: Costs | None) -> Array: ...
def factorize(buffer: object, sorted: bool) -> tuple[list[str], Array] | None:
    """The distinct texts, and each row's position among them or -1. None unless there is text and no more."""

def learn_columns(
    buffers: Iterable[object], n_jobs: int | None
) -> tuple[list[_Description | None], list[Array | None]]:
    """Each column's description and floats. Both are None for one that is left to Python."""

def root_gains(inputs: _Inputs, settings: Settings) -> list[float]: ...
def trees_from_arrays(
    trees: Sequence[Nodes], n_features: int, codes: dict[int, list[int]], has_classes: bool, is_boosted: bool
) -> list[Tree]: ...
def trim_heap() -> None: ...
def write_model(description: str, has_costs: bool, trees: Sequence[Tree]) -> bytes: ...
def read_model(data: bytes) -> tuple[str, list[Tree]]: ...
