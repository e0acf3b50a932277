"""ID3, and the gains that it would see at the root."""

from dataclasses import dataclass
from fractions import Fraction

from .cart import Cart
from .criteria import entropy
from .rows import TIE_TOLERANCE, weight_of


@dataclass(kw_only=True)
class Id3(Cart):
    criterion: str = "entropy"
    categorical_split: str = "multiway"
    min_gain: float = 0.0

    def grow(self):
        self.categorical_features = self.features
        super().grow()

    def gains_enough(self, best, node):
        return best.decrease / weight_of(node.rows) >= Fraction(self.min_gain) - TIE_TOLERANCE


def information_gain(X, y, sample_weight=None, *, criterion="entropy", categorical_features=()):
    root = Cart(
        criterion=criterion,
        max_depth=0,
        categorical_features=categorical_features,
        categorical_split="multiway",
    ).fit(X, y, sample_weight)
    gains = {}
    for feature in root.features:
        best = root.best_in(feature, root.root, root.tolerance * root.root_weight)
        gain = float(best.decrease / root.root_weight) if best else 0.0
        gains[f"x{feature}"] = gain / entropy(best.weights) if best and criterion == "gain_ratio" else gain
    return gains
