"""`information_gain`: how well each column alone would split the root."""

from .. import _checks, _core
from .settings import Settings
from .training_data import CLASS_CRITERIA, NUMBER_CRITERIA, check_counts, read_training_data


def information_gain(
    X: object, y: object, *, criterion: str = "entropy", sample_weight: object = None
) -> dict[str, float]:
    """Each column's gain at the root, by its name: with a branch for each level, or at its best cut.

    Missing values are treated as by `missing="separate"`.

    Parameters
    ----------
    X, y, sample_weight
        As in `fit`, with one target.
    criterion : str
        Any that a CART tree takes. "gain_ratio" gives the ratio.

    Examples
    --------
    >>> import rtree
    >>> rtree.information_gain([["sunny", 1], ["rain", 1]], ["yes", "no"])
    {'x0': 1.0, 'x1': 0.0}
    """
    criteria = CLASS_CRITERIA | NUMBER_CRITERIA
    criterion = criteria[_checks.choice("criterion", criterion, criteria)]
    has_classes = criterion not in NUMBER_CRITERIA
    data = read_training_data(X, y, sample_weight, has_classes=has_classes, one_target="information_gain")
    if criterion == "poisson":
        check_counts(data, "criterion='poisson'")
    gains = _core.root_gains(data.inputs, Settings(criterion, is_multiway=True))
    return {data.schema.name(index): gain for index, gain in enumerate(gains)}


information_gain.__module__ = "rtree.estimators"
